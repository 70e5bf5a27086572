# Values for KubeRay's ray-cluster chart that lean on its defaults.
image: {tag: 2.53.0}
common:
  containerEnv: [{name: STAGE, value: test}]
head:
  enableInTreeAutoscaling: true
  serviceAccountName: ranker
worker:
  maxReplicas: 9
  resources:
    limits: {cpu: 4}
  sidecarContainers:
    - name: shipper
      image: registry.example/shipper:1
      volumeMounts: [{name: log-volume, mountPath: /logs}]
additionalWorkerGroups:
  smallGroup: {maxReplicas: 2}
  gpu:
    minReplicas: 0
    maxReplicas: 2
    resources:
      limits: {cpu: 8, memory: 32Gi, nvidia.com/gpu: 1}
    tolerations: [{key: nvidia.com/gpu, operator: Exists}]
service: {type: NodePort}
