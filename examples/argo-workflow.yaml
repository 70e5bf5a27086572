# An Argo Workflow with one step on the cluster `demo`: kubectl create -f argo-workflow.yaml
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  generateName: train-
spec:
  serviceAccountName: rayhelm-runs
  entrypoint: train
  templates:
    - name: train
      # With the same --name, a step that is tried again attaches to its run and starts no second.
      retryStrategy: {limit: 2, retryPolicy: OnError}
      container:
        image: registry.example/rayhelm:0.2.0 # built from this project's Dockerfile
        command: [rayhelm, run, demo, "--name={{workflow.name}}", --retries=1, --deadline=4h, --]
        args: [python, -c, "print('trained')"]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: rayhelm-runs
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: rayhelm-runs
rules:
  - {apiGroups: [cluster.ray.io], resources: [rayruns], verbs: [create, get, list, watch, patch]}
  - {apiGroups: [cluster.ray.io], resources: [rayclusters], verbs: [get, list]}
  # For variables, packages and a folder.
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
  # For the log while the run goes on. Without these three, its end comes afterwards.
  - {apiGroups: [""], resources: [secrets], resourceNames: [demo-ray-token], verbs: [get]}
  - {apiGroups: [""], resources: [pods], verbs: [get]}
  - {apiGroups: [""], resources: [pods/portforward], verbs: [get, create]}
  # Argo's own.
  - {apiGroups: [argoproj.io], resources: [workflowtaskresults], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: rayhelm-runs
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: rayhelm-runs}
subjects:
  - {kind: ServiceAccount, name: rayhelm-runs}
