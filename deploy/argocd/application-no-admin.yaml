# For a project that may touch nothing outside its namespace. An administrator has made the
# namespace and applied deploy/admin.yaml.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: ray
  namespace: argocd
  finalizers: [resources-finalizer.argocd.argoproj.io]
spec:
  project: my-team
  destination:
    server: https://kubernetes.default.svc
    namespace: my-team
  source:
    repoURL: https://git.example/rayhelm.git
    targetRevision: main
    path: charts/rayhelm
    helm:
      skipCrds: true
      valuesObject:
        image: rayproject/ray:2.61.0-py311
        restricted: true
        podTypes:
          worker: {CPU: 2, memory: 8Gi, maxWorkers: 10}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
