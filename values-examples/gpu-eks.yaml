# GPU workers on EKS, only while work asks for one. The nodes need NVIDIA's device plugin.
image: rayproject/ray:2.61.0-py311
podTypes:
  cpu:
    CPU: 4
    memory: 16Gi
    maxWorkers: 10
  a10g:
    # The same Ray and Python as the head, with CUDA.
    image: rayproject/ray:2.61.0-py311-gpu
    CPU: 7
    memory: 26Gi
    GPU: 1
    maxWorkers: 4
    # The image is large, so keep a started worker for longer.
    idleTimeoutMinutes: 15
    nodeSelector: {node.kubernetes.io/instance-type: g5.2xlarge}
    tolerations:
      - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
