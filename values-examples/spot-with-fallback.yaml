# Spot nodes first, because they cost less. When a spot pod finds no node for three minutes, its
# work goes to on-demand nodes. The label is Karpenter's; use your own node pools'.
image: rayproject/ray:2.61.0-py311
unschedulableTimeoutMinutes: 3
maxWorkers: 50
podTypes:
  rayHeadType:
    memory: 4Gi
    rayResources: {CPU: 0}
    nodeSelector: {karpenter.sh/capacity-type: on-demand}
  spot:
    CPU: 7
    memory: 28Gi
    cost: 0.12
    nodeSelector: {karpenter.sh/capacity-type: spot}
  onDemand:
    CPU: 7
    memory: 28Gi
    cost: 0.38
    maxWorkers: 10
    nodeSelector: {karpenter.sh/capacity-type: on-demand}
