# From no worker to 800, each filling a node of 64 CPUs and 256 GB.
image: rayproject/ray:2.61.0-py311
idleTimeoutMinutes: 2
# A node pool that grows by hundreds is slow. Keep waiting for it.
unschedulableTimeoutMinutes: 30
podTypes:
  rayHeadType:
    # The head keeps every node's and actor's state, so it grows with the cluster.
    CPU: 16
    memory: 64Gi
    rayResources: {CPU: 0}
    nodeSelector: {role: head}
  worker:
    CPU: 62
    memory: 230Gi
    maxWorkers: 800
    nodeSelector: {role: worker}
