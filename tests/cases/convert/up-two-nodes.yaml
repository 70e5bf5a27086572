# A `ray up` file with head_node and worker_nodes.
cluster_name: old_style
min_workers: 1
max_workers: 5
initial_workers: 2
provider: {type: kubernetes, namespace: ray}
head_node:
  spec:
    containers:
      - name: ray-node
        image: rayproject/ray:1.0.1
        resources: {requests: {cpu: 2, memory: 4Gi}, limits: {cpu: 2, memory: 4Gi}}
worker_nodes:
  pod:
    spec:
      nodeSelector: {pool: cheap}
      containers:
        - name: ray-node
          image: rayproject/ray:1.0.1
          resources: {requests: {cpu: 1500m, memory: 3Gi}, limits: {memory: 6Gi}}
  ingress: {kind: Ingress}
head_start_ray_commands: [ray start --head --num-cpus=0 --dashboard-host 0.0.0.0]
worker_start_ray_commands: [ray stop, "ray start --address=$RAY_HEAD_IP:6379"]
