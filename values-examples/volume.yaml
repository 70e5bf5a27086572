# Workers and detached actors outlive the head, whose state is kept on a claim that the operator makes.
image: rayproject/ray:2.61.0-py311
faultTolerance:
  volume: {size: 10Gi}
podTypes:
  worker: {CPU: 2, memory: 8Gi, minWorkers: 2, maxWorkers: 10}
