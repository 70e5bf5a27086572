# Three clusters in one release, served by the operator of shared-operator.yaml.
clusterOnly: true
image: rayproject/ray:2.61.0-py311
podTypes:
  worker: {CPU: 2, memory: 8Gi, maxWorkers: 10}
# Each entry is merged over the keys above.
clusters:
  research: {}
  batch:
    idleTimeoutMinutes: 0.5
    podTypes:
      worker: {maxWorkers: 100}
  serving:
    podTypes:
      worker: {minWorkers: 2}
