# The chart from your copy of this repository. Argo CD applies the CRD with each sync.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: ray
  namespace: argocd
  # Deleting the Application deletes the cluster. Without this it keeps running.
  finalizers: [resources-finalizer.argocd.argoproj.io]
spec:
  project: default
  destination:
    server: https://kubernetes.default.svc
    namespace: ray
  source:
    repoURL: https://git.example/rayhelm.git
    targetRevision: main
    path: charts/rayhelm
    helm:
      # Whichever Application holds the CRD takes every RayCluster along when it is deleted. Leave
      # this false only if there is no other; otherwise use application-no-admin.yaml.
      skipCrds: false
      valuesObject:
        operator:
          image: registry.example/rayhelm:0.1.0
        image: rayproject/ray:2.61.0-py311
        podTypes:
          worker: {CPU: 2, memory: 8Gi, maxWorkers: 10}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true]
