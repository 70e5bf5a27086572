# The chart from your copy of this repository. From 2.8, Flux waits until Ray can be reached.
apiVersion: v1
kind: Namespace
metadata:
  name: ray
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: rayhelm
  namespace: ray
spec:
  interval: 1h
  url: https://git.example/rayhelm.git
  ref: {branch: main}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: ray
  namespace: ray
spec:
  interval: 10m
  # The first pull of a Ray image can take longer than the default. With `serve`, set it above
  # serve.deadlineMinutes.
  timeout: 15m
  chart:
    spec:
      chart: charts/rayhelm
      # The chart carries code, which a commit may change under the same version.
      reconcileStrategy: Revision
      sourceRef: {kind: GitRepository, name: rayhelm}
  # By default Flux would never upgrade the CRD.
  install: {crds: CreateReplace}
  upgrade: {crds: CreateReplace}
  values:
    hooks:
      # A request for a hook's log crashes helm-controller 1.4 to 1.6.
      showLogs: false
    image: rayproject/ray:2.61.0-py311
    podTypes:
      worker: {CPU: 2, memory: 8Gi, maxWorkers: 10}
