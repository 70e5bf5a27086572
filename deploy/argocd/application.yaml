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
      # Set it in all Applications but one, or they would undo each other's CRD upgrades.
      skipCrds: false
      valuesObject:
        # By default this depends on which CRDs exist, and the same sync changes that.
        operator: {rayRuns: true}
        image: rayproject/ray:2.61.0-py311
        podTypes:
          worker: {CPU: 2, memory: 8Gi, maxWorkers: 10}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true]
