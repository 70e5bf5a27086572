# A `ray up` file with available_node_types. Its requests fit the tests' small machine.
cluster_name: trainer
max_workers: 4
upscaling_speed: 2.0
idle_timeout_minutes: 3
provider:
  type: kubernetes
  use_internal_ips: true
  namespace: research
  autoscaler_service_account: {apiVersion: v1, kind: ServiceAccount, metadata: {name: scaler}}
  autoscaler_role:
    metadata: {name: scaler}
    rules: [{apiGroups: [""], resources: [pods, pods/exec], verbs: ["*"]}]
  services:
    - metadata: {name: trainer-head}
      spec:
        selector: {component: trainer-head}
        ports:
          - {name: client, port: 10001, targetPort: 10001}
          - {port: 6006}
    - metadata: {name: trainer-workers}
      spec: {selector: {component: trainer-worker}, ports: [{port: 9000}]}
head_node_type: boss
available_node_types:
  small_worker:
    min_workers: 0
    max_workers: 3
    resources: {shard: 2}
    node_config:
      apiVersion: v1
      kind: Pod
      metadata: {generateName: trainer-worker-, labels: {component: trainer-worker}}
      spec:
        restartPolicy: Never
        volumes: [{name: dshm, emptyDir: {medium: Memory}}]
        containers:
          - name: ray-node
            image: rayproject/ray:1.4.0
            command: [/bin/bash, -c, --]
            args: ["trap : TERM INT; sleep infinity & wait;"]
            env: [{name: GREETING, value: "it's {{ not }} a \"template\""}]
            volumeMounts: [{name: dshm, mountPath: /dev/shm}]
            resources: {requests: {cpu: 20m, memory: 1Gi}, limits: {memory: 1Gi}}
  boss:
    resources: {CPU: 0}
    node_config:
      metadata: {labels: {component: trainer-head}}
      spec:
        serviceAccountName: scaler
        containers:
          - name: ray-node
            image: rayproject/ray:1.4.0
            command: [/bin/bash, -c, --]
            args: ["trap : TERM INT; sleep infinity & wait;"]
            resources: {requests: {cpu: 20m, memory: 512Mi}, limits: {memory: 512Mi}}
file_mounts: {/home/ray/code: ./code}
setup_commands: [echo common >> /tmp/setup]
head_setup_commands: [echo head >> /tmp/setup]
worker_setup_commands: [echo worker >> /tmp/setup]
head_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --head --redis-port=6379 --object-manager-port=8076 --autoscaling-config=~/ray_bootstrap_config.yaml --webui-host 0.0.0.0
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379 --object-manager-port=8076
