# No worker runs until there is work, and none stays a minute after it.
image: rayproject/ray:2.61.0-py311
idleTimeoutMinutes: 1
podTypes:
  rayHeadType:
    CPU: 1
    memory: 2Gi
    # With no CPU for Ray to give out, every task and actor needs a worker.
    rayResources: {CPU: 0}
  rayWorkerType:
    CPU: 1
    memory: 1Gi
    minWorkers: 0
    maxWorkers: 3
