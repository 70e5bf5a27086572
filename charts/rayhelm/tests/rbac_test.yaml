suite: the operator's rights
release: {name: demo, namespace: ml}
set: {operator.image: "registry.example/rayhelm:1"}
templates: [operator/role.yaml, operator/rolebinding.yaml]
tests:
  - it: cover claims where a cluster has a volume
    template: operator/role.yaml
    set: {clusters: {kept: {faultTolerance: {volume: {}}}, plain: {}}}
    asserts:
      - contains:
          path: rules
          content: {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, create, patch, delete]}
  - it: are what it uses and no more
    template: operator/role.yaml
    asserts:
      - isKind: {of: Role}
      - equal:
          path: rules
          value:
            - {apiGroups: [cluster.ray.io], resources: [rayclusters], verbs: [get, list, watch]}
            - {apiGroups: [cluster.ray.io], resources: [rayclusters/status], verbs: [patch]}
            - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, patch, delete]}
            - {apiGroups: [""], resources: [services], verbs: [get, list, watch, create, update]}
            - {apiGroups: [""], resources: [secrets], verbs: [get, create]}
            - {apiGroups: [""], resources: [events], verbs: [create]}
            - {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch, create, patch, delete]}
            - apiGroups: [networking.k8s.io]
              resources: [networkpolicies]
              verbs: [list, watch, create, update, delete]
            - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
            - apiGroups: [coordination.k8s.io]
              resources: [leases]
              resourceNames: [rayhelm-operator]
              verbs: [get, update, delete]
            - {apiGroups: [""], resources: [configmaps], verbs: [get]}
            - apiGroups: [cluster.ray.io]
              resources: [rayruns]
              verbs: [get, list, watch, create, patch, delete]
            - {apiGroups: [cluster.ray.io], resources: [rayruns/status], verbs: [patch]}
            - {apiGroups: [batch], resources: [cronjobs], verbs: [get, list, watch]}
            - {apiGroups: [""], resources: [secrets], verbs: [delete]}
            - apiGroups: [coordination.k8s.io]
              resources: [leases]
              resourceNames: [rayhelm-runs]
              verbs: [get, update, delete]
  - it: are named by namespace and release when they are cluster-wide
    set: {namespacedOperator: false}
    asserts:
      - matchRegex: {path: kind, pattern: ^ClusterRole}
      - equal: {path: metadata.name, value: "rayhelm:ml:demo"}
      - notExists: {path: metadata.namespace}
  - it: let the replicas of a cluster-wide operator use their Lease
    template: operator/role.yaml
    set: {namespacedOperator: false}
    asserts:
      - contains:
          path: rules
          content:
            apiGroups: [coordination.k8s.io]
            resources: [leases]
            resourceNames: [demo-ray-operator]
            verbs: [get, update, delete]
  - it: follow an operator that is moved
    template: operator/rolebinding.yaml
    set: {operatorOnly: true, operatorNamespace: system}
    asserts:
      - equal: {path: roleRef.name, value: "rayhelm:ml:demo"}
      - equal:
          path: subjects
          value: [{kind: ServiceAccount, name: demo-ray-operator, namespace: system}]
  - it: are absent with clusterOnly
    set: {clusterOnly: true, namespacedOperator: false}
    asserts:
      - hasDocuments: {count: 0}
