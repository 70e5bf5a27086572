# GPU workers on GKE, only while work asks for one. GKE adds the toleration for its GPU nodes.
image: rayproject/ray:2.61.0-py311
podTypes:
  cpu:
    CPU: 4
    memory: 16Gi
    maxWorkers: 10
  l4:
    # The same Ray and Python as the head, with CUDA.
    image: rayproject/ray:2.61.0-py311-gpu
    CPU: 6
    memory: 24Gi
    GPU: 1
    maxWorkers: 4
    # Lets @ray.remote(accelerator_type="L4") start this type from zero.
    rayResources: {"accelerator_type:L4": 1}
    nodeSelector: {cloud.google.com/gke-accelerator: nvidia-l4}
