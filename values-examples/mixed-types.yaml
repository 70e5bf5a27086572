# Work goes to `standard` while it fits and has room, and otherwise to the cheapest mix of the rest.
# Costs are per pod, in any one unit. Try it:
#   rayhelm plan values-examples/mixed-types.yaml --demand 70:CPU=1,memory=2G --demand 2:memory=30G
image: rayproject/ray:2.61.0-py311
maxWorkers: 40
podTypes:
  standard: {CPU: 4, memory: 16Gi, maxWorkers: 10, cost: 0.19, priority: 1}
  compute: {CPU: 16, memory: 32Gi, maxWorkers: 20, cost: 0.68}
  highmem: {CPU: 8, memory: 64Gi, maxWorkers: 10, cost: 0.50}
