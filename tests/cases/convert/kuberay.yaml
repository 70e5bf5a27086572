# A KubeRay cluster. Its requests fit the tests' small machine.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: ranker
  labels: {team: search}
spec:
  rayVersion: 2.9.0
  enableInTreeAutoscaling: true
  autoscalerOptions: {idleTimeoutSeconds: 120, upscalingMode: Conservative, image: scaler:1}
  headGroupSpec:
    rayStartParams: {dashboard-host: 0.0.0.0, num-cpus: "0", block: "true"}
    template:
      spec:
        containers:
          - name: ray-head
            image: rayproject/ray:2.9.0
            ports:
              - {name: dashboard, containerPort: 8265}
              - {name: board, containerPort: 6006}
            resources: {requests: {cpu: 20m, memory: 1Gi}, limits: {cpu: 2, memory: 2Gi}}
  workerGroupSpecs:
    - groupName: scorers
      replicas: 0
      minReplicas: 0
      maxReplicas: 7
      rayStartParams:
        resources: '"{\"shard\": 2}"'
        node-ip-address: $POD_IP
        object-store-memory: "100000000"
      template:
        spec:
          initContainers:
            - name: await-head
              image: busybox:1.36
              command: [sh, -c, "until nslookup $RAY_IP; do sleep 1; done"]
          containers:
            - name: scorer
              image: rayproject/ray:2.9.0
              args: [echo worker > /tmp/setup]
              env:
                - name: CLUSTER
                  valueFrom: {fieldRef: {fieldPath: "metadata.labels['ray.io/cluster']"}}
                - name: CORES
                  valueFrom: {resourceFieldRef: {containerName: scorer, resource: limits.cpu}}
              lifecycle: {preStop: {exec: {command: [/bin/sh, -c, ray stop]}}}
              resources: {requests: {cpu: 20m, memory: 512Mi}, limits: {cpu: 3, memory: 1Gi}}
