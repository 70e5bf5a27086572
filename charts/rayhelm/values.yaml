# docs/values.md lists every key. Cluster keys have no defaults here: the operator applies them,
# so that a values file and a RayCluster mean the same, and nobody inherits a pod type.

# The Ray image. It needs bash and ray[default].
# image: rayproject/ray:2.61.0-py311

# Python packages for every pod, built once. Or use --set-file packages=requirements.txt.
# packages: [emoji==2.14.0]

# The kinds of pod. Without any you get a head that takes no tasks, and 0 to 3 small workers.
podTypes: {}
#  rayHeadType:
#    memory: 4Gi
#    rayResources: {CPU: 0}
#  cpu:
#    CPU: 4
#    memory: 16Gi
#    minWorkers: 0
#    maxWorkers: 20

# Several clusters by name, each merged over the cluster keys above.
# With none there is one cluster, named after the release.
# clusters:
#   team-a: {}
#   team-b: {maxWorkers: 5}

# Serve applications to keep running, which make the cluster a RayService: see docs/serve.md.
# serve:
#   config:
#     applications: [{name: greeter, import_path: "greeter:app"}]

# Work to run on a cluster, once or on a schedule: see docs/jobs.md.
# jobs:
#   nightly: {entrypoint: python -m team.train, schedule: "0 2 * * *", retries: 2}

# Install only an operator, which then serves all namespaces.
operatorOnly: false
# Install only clusters, for another release's operator to serve.
clusterOnly: false

operator:
  # The chart carries the code of the operator and the hooks, and runs it on this stock image.
  # Name a mirror of it if your nodes cannot pull it.
  # baseImage: rayproject/ray:2.61.0-py311
  # Or a small image of your own, built from the project's Dockerfile, which holds the code itself.
  image: ""
  replicas: 1
  logFormat: text
  # The limits hold 8,000 workers or 1,000 clusters: see docs/performance.md.
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {cpu: "1", memory: 512Mi}

hooks:
  # Validate the values, and try the pods with a dry run, before an install or an upgrade.
  preflight: true
  # Remove what the release left behind after an uninstall.
  cleanup: true
  # Room for a new node and its first pull of the image. Helm's own --timeout holds too.
  timeoutSeconds: 600
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {cpu: "1", memory: 256Mi}

# The first three need the Prometheus Operator.
monitoring:
  operatorMonitor: false
  rayMonitor: false
  alerts: false
  dashboard: false
