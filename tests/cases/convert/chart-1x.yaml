# Values for a fork of the Ray 1.x chart, with its defaults written out.
image: rayproject/ray:1.13.0
headPodType: rayHeadType
imagePullSecret: team-pull
licenseKey: abc
podTypes:
  rayHeadType:
    CPU: 1
    memory: 512Mi
    GPU: 0
    rayResources: {}
    nodeSelector: {}
    tolerations: []
  rayWorkerType:
    minWorkers: 2
    maxWorkers: 6
    memory: 8Gi
    numCPU: 4
    GPU: 0
  gpuType:
    maxWorkers: 2
    memory: 30G
    CPU: "8"
    GPU: 1
    image: rayproject/ray:1.13.0-gpu
    rayResources: {accelerated: 1}
    nodeSelector: {pool: gpu}
    volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
    volumeMounts: [{name: data, mountPath: /data}]
operatorOnly: false
clusterOnly: false
namespacedOperator: false
operatorNamespace: default
operatorImage: rayproject/ray:1.13.0
