# A cluster for notebooks that run in the namespace `jupyter`, with the same Ray and Python:
#   ray.init("ray://RELEASE-ray-head.NAMESPACE.svc:10001")
# A pod reads only its own namespace's Secrets, so create the same one in both:
#   kubectl create secret generic ray-token --from-literal=token=TOKEN
image: rayproject/ray:2.61.0-py311
auth:
  existingSecret: ray-token
# People think between cells.
idleTimeoutMinutes: 20
podTypes:
  rayHeadType:
    # Each connected notebook has a process of its own on the head.
    CPU: 2
    memory: 8Gi
    rayResources: {CPU: 0}
  worker: {CPU: 4, memory: 16Gi, maxWorkers: 8}
networkPolicy:
  enabled: true
  clients:
    - namespaceSelector:
        matchLabels: {kubernetes.io/metadata.name: jupyter}
