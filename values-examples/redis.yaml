# Workers and detached actors outlive the head, whose state is kept in a Redis that you run.
image: rayproject/ray:2.61.0-py311
faultTolerance:
  redis:
    address: redis:6379
    passwordSecret: {name: redis, key: password}
podTypes:
  worker: {CPU: 2, memory: 8Gi, minWorkers: 2, maxWorkers: 10}
