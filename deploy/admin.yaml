# Written by ci/generate from python/rayhelm/api/.
# An administrator applies this once, and again with each new version:
#   kubectl apply --server-side --force-conflicts -f deploy/admin.yaml
# A namespace's admin can then install the chart with --skip-crds.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rayhelm-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: 'true'
rules:
- apiGroups:
  - cluster.ray.io
  resources:
  - rayclusters
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - cluster.ray.io
  resources:
  - rayclusters/status
  verbs:
  - get
- apiGroups:
  - cluster.ray.io
  resources:
  - rayservices
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - cluster.ray.io
  resources:
  - rayservices/status
  verbs:
  - get
- apiGroups:
  - cluster.ray.io
  resources:
  - rayruns
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - cluster.ray.io
  resources:
  - rayruns/status
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rayhelm-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: 'true'
rules:
- apiGroups:
  - cluster.ray.io
  resources:
  - rayclusters
  verbs:
  - create
  - update
  - patch
  - delete
  - deletecollection
- apiGroups:
  - cluster.ray.io
  resources:
  - rayservices
  verbs:
  - create
  - update
  - patch
  - delete
  - deletecollection
- apiGroups:
  - cluster.ray.io
  resources:
  - rayruns
  verbs:
  - create
  - update
  - patch
  - delete
  - deletecollection
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rayhelm-admin
  labels:
    rbac.authorization.k8s.io/aggregate-to-admin: 'true'
rules:
- apiGroups:
  - cluster.ray.io
  resources:
  - rayclusters/status
  verbs:
  - patch
- apiGroups:
  - cluster.ray.io
  resources:
  - rayclusters/finalizers
  verbs:
  - update
- apiGroups:
  - cluster.ray.io
  resources:
  - rayservices/status
  verbs:
  - patch
- apiGroups:
  - cluster.ray.io
  resources:
  - rayservices/finalizers
  verbs:
  - update
- apiGroups:
  - cluster.ray.io
  resources:
  - rayruns/status
  verbs:
  - patch
- apiGroups:
  - cluster.ray.io
  resources:
  - rayruns/finalizers
  verbs:
  - update
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rayclusters.cluster.ray.io
spec:
  group: cluster.ray.io
  scope: Namespaced
  names:
    kind: RayCluster
    listKind: RayClusterList
    plural: rayclusters
    singular: raycluster
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Status
      type: string
      jsonPath: .status.phase
    - name: Workers
      type: integer
      jsonPath: .status.workers.ready
    - name: Starting
      type: integer
      jsonPath: .status.workers.starting
    - name: Max
      type: integer
      jsonPath: .status.workers.maxWorkers
    - name: Restarts
      type: integer
      jsonPath: .status.autoscalerRetries
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Ray
      type: string
      jsonPath: .status.rayVersion
      priority: 1
    - name: Cost
      type: number
      jsonPath: .status.cost
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    schema:
      openAPIV3Schema:
        description: An autoscaling Ray cluster.
        type: object
        properties:
          spec:
            description: The cluster's pod types, limits and settings.
            type: object
            properties:
              image:
                description: The Ray image of every pod type that names none. It needs `bash` and `ray[default]`.
                type: string
              packages:
                description: 'Python packages for every pod: a list of requirements, or the text of a
                  requirements file. They are built once for each image, and the pods copy the result.'
                x-kubernetes-preserve-unknown-fields: true
              imagePullPolicy:
                description: Pull policy of the Ray containers.
                type: string
                enum:
                - Always
                - IfNotPresent
                - Never
              imagePullSecrets:
                description: Pull Secrets of the Ray pods.
                type: array
                items:
                  x-kubernetes-preserve-unknown-fields: true
              imagePullSecret:
                description: One more pull Secret, as forks of the 1.x chart name it.
                type: string
              serviceAccountName:
                description: The Ray pods' ServiceAccount. Without one they hold no Kubernetes credentials.
                type: string
              headPodType:
                description: The head's pod type.
                x-kubernetes-preserve-unknown-fields: true
              podDefaults:
                description: Pod type keys that every type inherits. The counts, `hosts` and `queue` skip
                  the head.
                type: object
                properties:
                  CPU:
                    description: CPU request and limit. 1, unless `resources` or `podConfig` names CPU.
                      A type's own `CPU`, `memory` and `GPU` win over `podDefaults.resources`, as request
                      and as limit.
                    x-kubernetes-preserve-unknown-fields: true
                  memory:
                    description: Memory request and limit. 2Gi on the head and 1Gi on a worker, unless
                      `resources` or `podConfig` names memory.
                    x-kubernetes-preserve-unknown-fields: true
                  GPU:
                    description: Number of `nvidia.com/gpu`. Name other GPUs, TPUs and Neuron cores in
                      `resources`.
                    x-kubernetes-int-or-string: true
                  minWorkers:
                    description: Workers kept even when idle. 0 by default.
                    x-kubernetes-int-or-string: true
                  maxWorkers:
                    description: Most workers of this type. By default the cluster's `maxWorkers` where
                      that is set, else 3 pods or 3 groups, and never below `minWorkers`. Above 0 on the
                      head's type, it makes that a worker type too.
                    x-kubernetes-int-or-string: true
                  spareWorkers:
                    description: Idle workers kept beyond what work uses, while the cluster is awake.
                      0 by default.
                    x-kubernetes-int-or-string: true
                  hosts:
                    description: Start and remove workers in groups of this many pods. `cost` and all
                      counts stay in pods, and the type's counts must be multiples of it. 1 by default.
                    x-kubernetes-int-or-string: true
                  topologyKey:
                    description: A node label, such as `topology.kubernetes.io/zone`, whose value all
                      hosts of a group must share.
                    type: string
                  queue:
                    description: The Kueue LocalQueue that admits these pods, a group as one gang. `""`
                      is none.
                    x-kubernetes-preserve-unknown-fields: true
                  rayResources:
                    description: Resources as Ray sees them, custom ones included. They win over those
                      taken from the pod's size.
                    type: object
                    additionalProperties:
                      x-kubernetes-preserve-unknown-fields: true
                  nodeSelector:
                    description: The pod's node selector.
                    type: object
                    additionalProperties:
                      x-kubernetes-preserve-unknown-fields: true
                  tolerations:
                    description: The pod's tolerations.
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  image:
                    description: This type's image, in place of the cluster's. It needs the head's Ray
                      and Python.
                    type: string
                  imagePullSecrets:
                    description: Pull Secrets, added to the cluster's.
                    type: array
                    items:
                      x-kubernetes-preserve-unknown-fields: true
                  env:
                    description: 'Environment of the Ray container: a Kubernetes `env` list, or a map
                      whose values are literal text or a reference such as `{secretKeyRef: {name: db,
                      key: password}}`.'
                    x-kubernetes-preserve-unknown-fields: true
                  envFrom:
                    description: 'Secrets and ConfigMaps whose keys all become variables, as in `[{secretRef:
                      {name: db}}]`. A type''s are added to those of `podDefaults`.'
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  volumes:
                    description: The pod's volumes. They merge by name over those of `podDefaults`.
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      required:
                      - name
                      properties:
                        name:
                          x-kubernetes-preserve-unknown-fields: true
                  volumeMounts:
                    description: Where the Ray container mounts them. They merge by `mountPath`.
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      required:
                      - name
                      - mountPath
                      properties:
                        name:
                          x-kubernetes-preserve-unknown-fields: true
                        mountPath:
                          type: string
                  labels:
                    description: The pod's labels.
                    type: object
                    additionalProperties:
                      x-kubernetes-preserve-unknown-fields: true
                  annotations:
                    description: The pod's annotations.
                    type: object
                    additionalProperties:
                      x-kubernetes-preserve-unknown-fields: true
                  resources:
                    description: Requests and limits of the Ray container, merged over `CPU`, `memory`
                      and `GPU`.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      requests:
                        description: What the scheduler reserves.
                        type: object
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                      limits:
                        description: What the container may use.
                        type: object
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                  rayLabels:
                    description: Node labels, for Ray's label selectors.
                    type: object
                    additionalProperties:
                      x-kubernetes-preserve-unknown-fields: true
                  rayStartParams:
                    description: Flags for `ray start`, without the dashes. Unused where the role has
                      start commands.
                    type: object
                    additionalProperties:
                      x-kubernetes-preserve-unknown-fields: true
                  setupCommands:
                    description: Run once in each pod of this type before Ray starts, each in a login
                      shell of its own.
                    type: array
                    items:
                      x-kubernetes-preserve-unknown-fields: true
                  workerSetupCommands:
                    description: Like `setupCommands`, and run after them, but never on the head.
                    type: array
                    items:
                      x-kubernetes-preserve-unknown-fields: true
                  cost:
                    description: Price of one pod for an hour, in any unit. Set it on all worker types
                      or on none. By default 1 a CPU, 0.125 a GiB and 30 for each GPU, TPU or Neuron core.
                    x-kubernetes-preserve-unknown-fields: true
                  priority:
                    description: Work goes to the highest type that can take it, whatever the cost. 0
                      by default.
                    x-kubernetes-int-or-string: true
                  idleTimeoutMinutes:
                    description: This type's idle time, in place of the cluster's.
                    x-kubernetes-preserve-unknown-fields: true
                  podConfig:
                    description: A Pod, merged over all the other keys. Its first container is Ray's.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  imagePullSecret:
                    description: One more pull Secret, as forks of the 1.x chart name it.
                    type: string
                  numCPU:
                    description: An early name of `CPU`.
                    x-kubernetes-preserve-unknown-fields: true
                  numGPU:
                    description: An early name of `GPU`.
                    x-kubernetes-int-or-string: true
              maxWorkers:
                description: Most workers of all types together. By default only the types' own limits
                  hold.
                x-kubernetes-int-or-string: true
              upscalingSpeed:
                description: A type may have at most this many starting pods for each running one, and
                  always 5. No limit by default.
                x-kubernetes-preserve-unknown-fields: true
              idleTimeoutMinutes:
                description: How long a worker stays idle before it is removed. Fractions are allowed.
                  By default 5 minutes, and about 10 s once no driver, job or actor is left.
                x-kubernetes-preserve-unknown-fields: true
              sleepAfterMinutes:
                description: Remove the head too after this long without work. A connection wakes it.
                  Never by default.
                x-kubernetes-preserve-unknown-fields: true
              schedules:
                description: Hours in which the cluster is awake and has higher minimums, by name.
                type: object
                additionalProperties:
                  type: object
                  properties:
                    days:
                      description: The days on which it begins, such as `[Mon, Tue]`. Every day by default.
                      type: array
                      items:
                        x-kubernetes-preserve-unknown-fields: true
                    from:
                      description: When it begins, such as `08:45`.
                      x-kubernetes-preserve-unknown-fields: true
                    to:
                      description: When it ends. At or before `from`, that is on the next day.
                      x-kubernetes-preserve-unknown-fields: true
                    timeZone:
                      description: Such as `Europe/Berlin`.
                      type: string
                    minWorkers:
                      description: The minimum of each of these pod types meanwhile, where that is above
                        its own.
                      type: object
                      additionalProperties:
                        x-kubernetes-int-or-string: true
              maxCost:
                description: The most that all workers together may cost. Work beyond it waits.
                x-kubernetes-preserve-unknown-fields: true
              downsize:
                description: Replace a worker by cheaper ones when all that it did for an idle timeout
                  would fit them.
                type: boolean
              unschedulableTimeoutMinutes:
                description: How long a pod may wait for a node before its work goes to another type.
                x-kubernetes-preserve-unknown-fields: true
              queueTimeoutMinutes:
                description: How long a pod may wait in a queue before its work goes to another type,
                  if one can take it. By default `unschedulableTimeoutMinutes`.
                x-kubernetes-preserve-unknown-fields: true
              joinTimeoutMinutes:
                description: How long a running pod may take over its setup commands and Ray's start before
                  it is replaced.
                x-kubernetes-preserve-unknown-fields: true
              maxConcurrentRuns:
                description: The most runs at a time. By default as many as the head has memory for.
                x-kubernetes-int-or-string: true
              history:
                description: What is kept of finished runs.
                type: object
                properties:
                  days:
                    description: How long the record of a finished run is kept.
                    x-kubernetes-int-or-string: true
                  runs:
                    description: The most such records that are kept for this cluster. The oldest go first.
                    x-kubernetes-int-or-string: true
              storage:
                description: 'Where whole logs and large working directories are kept: a `claim` or a
                  `url`.'
                type: object
                properties:
                  claim:
                    description: A PersistentVolumeClaim that all Ray pods can mount and write at once.
                    x-kubernetes-preserve-unknown-fields: true
                  url:
                    description: '`s3://`, `gs://` or `az://`, a bucket and a folder. The pods use their
                      own credentials.'
                    type: string
              headServicePorts:
                description: Ports of the head Service.
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  required:
                  - name
                  - port
                  properties:
                    name:
                      description: Ports merge by name over `client`, `dashboard` and `ray-serve`.
                      type: string
                    port:
                      description: The Service's port.
                      x-kubernetes-int-or-string: true
                    targetPort:
                      description: The head's port. By default where Ray listens for a known name, else
                        `port`.
                      x-kubernetes-int-or-string: true
              headService:
                description: The Service `<cluster>-ray-head`.
                type: object
                properties:
                  type:
                    description: The head Service's type.
                    type: string
                    enum:
                    - ClusterIP
                    - NodePort
                    - LoadBalancer
                  annotations:
                    description: The head Service's annotations.
                    type: object
                    additionalProperties:
                      x-kubernetes-preserve-unknown-fields: true
              headStartRayCommands:
                description: Commands that start Ray on the head, in place of the default `ray start`.
                type: array
                items:
                  x-kubernetes-preserve-unknown-fields: true
              workerStartRayCommands:
                description: Commands that start Ray on a worker. `$RAY_HEAD_IP` is the head's address.
                type: array
                items:
                  x-kubernetes-preserve-unknown-fields: true
              auth:
                description: Token authentication.
                type: object
                properties:
                  enabled:
                    description: Require a token for the GCS, the dashboard and Ray Client. Ray before
                      2.52 ignores it, and gets a NetworkPolicy that admits only its namespace and the
                      operator.
                    type: boolean
                  existingSecret:
                    description: Your own Secret with the token, in place of the one that the operator
                      makes.
                    type: string
                  existingSecretKey:
                    description: The token's key in `existingSecret`.
                    type: string
                  allowUnauthenticatedExposure:
                    description: Allow an Ingress, a Route or an outside Service to a cluster that checks
                      no token, and give it no default NetworkPolicy. Whoever reaches it can run code
                      in it.
                    type: boolean
              tls:
                description: 'Encrypt Ray''s own traffic, with both ends verified: `true`, or a map.'
                x-kubernetes-preserve-unknown-fields: true
              restricted:
                description: Make Ray pods meet Pod Security `restricted` and run under any UID.
                type: boolean
              usageStats:
                description: Let Ray send usage reports and probe cloud metadata.
                type: boolean
              suspend:
                description: Remove all pods, busy ones too, and keep the Service and the token.
                type: boolean
              upgrade:
                description: How outdated pods are replaced.
                type: object
                properties:
                  deadlineMinutes:
                    description: Replace an outdated pod after this long even if it is busy, which loses
                      its work. By default it waits until it is idle.
                    x-kubernetes-preserve-unknown-fields: true
                  maxUnavailable:
                    description: 'How many busy workers are replaced at a time once that deadline has
                      passed: a count, or a percentage of the workers. At least one.'
                    x-kubernetes-int-or-string: true
              faultTolerance:
                description: What survives the head's death.
                type: object
                properties:
                  redis:
                    description: Keep the head's state in your Redis, so that workers and detached actors
                      outlive the head.
                    type: object
                    required:
                    - address
                    properties:
                      address:
                        description: '`host:port`, or `rediss://host:port` for TLS.'
                        type: string
                      username:
                        description: The user, for a Redis with access control lists. It needs Ray 2.41
                          or later.
                        x-kubernetes-preserve-unknown-fields: true
                      passwordSecret:
                        description: Where the password is.
                        type: object
                        required:
                        - name
                        properties:
                          name:
                            description: The Secret's name.
                            type: string
                          key:
                            description: The key in the Secret.
                            type: string
                  volume:
                    description: Keep it on a claim that the operator makes, in place of Redis. It needs
                      Ray 2.57 or later.
                    type: object
                    properties:
                      size:
                        description: The claim's size. Raising it restarts nothing, and needs a class
                          that can expand volumes.
                        x-kubernetes-preserve-unknown-fields: true
                      storageClassName:
                        description: Its StorageClass. By default the Kubernetes cluster's. Another starts
                          from empty state.
                        type: string
              podTypes:
                description: The kinds of pod in the cluster.
                type: array
                items:
                  type: object
                  required:
                  - name
                  properties:
                    CPU:
                      description: CPU request and limit. 1, unless `resources` or `podConfig` names CPU.
                        A type's own `CPU`, `memory` and `GPU` win over `podDefaults.resources`, as request
                        and as limit.
                      x-kubernetes-preserve-unknown-fields: true
                    memory:
                      description: Memory request and limit. 2Gi on the head and 1Gi on a worker, unless
                        `resources` or `podConfig` names memory.
                      x-kubernetes-preserve-unknown-fields: true
                    GPU:
                      description: Number of `nvidia.com/gpu`. Name other GPUs, TPUs and Neuron cores
                        in `resources`.
                      x-kubernetes-int-or-string: true
                    minWorkers:
                      description: Workers kept even when idle. 0 by default.
                      x-kubernetes-int-or-string: true
                    maxWorkers:
                      description: Most workers of this type. By default the cluster's `maxWorkers` where
                        that is set, else 3 pods or 3 groups, and never below `minWorkers`. Above 0 on
                        the head's type, it makes that a worker type too.
                      x-kubernetes-int-or-string: true
                    spareWorkers:
                      description: Idle workers kept beyond what work uses, while the cluster is awake.
                        0 by default.
                      x-kubernetes-int-or-string: true
                    hosts:
                      description: Start and remove workers in groups of this many pods. `cost` and all
                        counts stay in pods, and the type's counts must be multiples of it. 1 by default.
                      x-kubernetes-int-or-string: true
                    topologyKey:
                      description: A node label, such as `topology.kubernetes.io/zone`, whose value all
                        hosts of a group must share.
                      type: string
                    queue:
                      description: The Kueue LocalQueue that admits these pods, a group as one gang. `""`
                        is none.
                      x-kubernetes-preserve-unknown-fields: true
                    rayResources:
                      description: Resources as Ray sees them, custom ones included. They win over those
                        taken from the pod's size.
                      type: object
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                    nodeSelector:
                      description: The pod's node selector.
                      type: object
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                    tolerations:
                      description: The pod's tolerations.
                      type: array
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    image:
                      description: This type's image, in place of the cluster's. It needs the head's Ray
                        and Python.
                      type: string
                    imagePullSecrets:
                      description: Pull Secrets, added to the cluster's.
                      type: array
                      items:
                        x-kubernetes-preserve-unknown-fields: true
                    env:
                      description: 'Environment of the Ray container: a Kubernetes `env` list, or a map
                        whose values are literal text or a reference such as `{secretKeyRef: {name: db,
                        key: password}}`.'
                      x-kubernetes-preserve-unknown-fields: true
                    envFrom:
                      description: 'Secrets and ConfigMaps whose keys all become variables, as in `[{secretRef:
                        {name: db}}]`. A type''s are added to those of `podDefaults`.'
                      type: array
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    volumes:
                      description: The pod's volumes. They merge by name over those of `podDefaults`.
                      type: array
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        required:
                        - name
                        properties:
                          name:
                            x-kubernetes-preserve-unknown-fields: true
                    volumeMounts:
                      description: Where the Ray container mounts them. They merge by `mountPath`.
                      type: array
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        required:
                        - name
                        - mountPath
                        properties:
                          name:
                            x-kubernetes-preserve-unknown-fields: true
                          mountPath:
                            type: string
                    labels:
                      description: The pod's labels.
                      type: object
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                    annotations:
                      description: The pod's annotations.
                      type: object
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                    resources:
                      description: Requests and limits of the Ray container, merged over `CPU`, `memory`
                        and `GPU`.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        requests:
                          description: What the scheduler reserves.
                          type: object
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                        limits:
                          description: What the container may use.
                          type: object
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                    rayLabels:
                      description: Node labels, for Ray's label selectors.
                      type: object
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                    rayStartParams:
                      description: Flags for `ray start`, without the dashes. Unused where the role has
                        start commands.
                      type: object
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                    setupCommands:
                      description: Run once in each pod of this type before Ray starts, each in a login
                        shell of its own.
                      type: array
                      items:
                        x-kubernetes-preserve-unknown-fields: true
                    workerSetupCommands:
                      description: Like `setupCommands`, and run after them, but never on the head.
                      type: array
                      items:
                        x-kubernetes-preserve-unknown-fields: true
                    cost:
                      description: Price of one pod for an hour, in any unit. Set it on all worker types
                        or on none. By default 1 a CPU, 0.125 a GiB and 30 for each GPU, TPU or Neuron
                        core.
                      x-kubernetes-preserve-unknown-fields: true
                    priority:
                      description: Work goes to the highest type that can take it, whatever the cost.
                        0 by default.
                      x-kubernetes-int-or-string: true
                    idleTimeoutMinutes:
                      description: This type's idle time, in place of the cluster's.
                      x-kubernetes-preserve-unknown-fields: true
                    podConfig:
                      description: A Pod, merged over all the other keys. Its first container is Ray's.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    imagePullSecret:
                      description: One more pull Secret, as forks of the 1.x chart name it.
                      type: string
                    numCPU:
                      description: An early name of `CPU`.
                      x-kubernetes-preserve-unknown-fields: true
                    numGPU:
                      description: An early name of `GPU`.
                      x-kubernetes-int-or-string: true
                    name:
                      description: The type's name.
                      x-kubernetes-preserve-unknown-fields: true
              workerDefaultPodType:
                description: Accepted from early 1.x files and ignored. Use `priority` to name a default
                  type.
                type: string
              serving:
                description: A RayService sets this on its own clusters. Their workers outlive the head,
                  and go on answering requests.
                type: object
                required:
                - service
                properties:
                  service:
                    description: The RayService's name.
                    type: string
                  uid:
                    description: Its uid.
                    type: string
                  httpPort:
                    description: Where Serve's proxies take HTTP.
                    x-kubernetes-int-or-string: true
                  grpcPort:
                    description: Where they take gRPC.
                    x-kubernetes-int-or-string: true
                  tls:
                    description: They speak HTTPS.
                    type: boolean
                  workersHaveProxies:
                    description: A worker is then ready only while its proxy is healthy.
                    type: boolean
                  code:
                    description: A digest of the service's files, which the cluster has in a Secret of
                      its own.
                    type: string
                  capacityPercent:
                    description: The cluster's share of the replicas, and of each `minWorkers`. Below
                      100 it keeps no idle worker.
                    x-kubernetes-int-or-string: true
          status:
            type: object
            properties:
              observedGeneration:
                type: integer
              phase:
                type: string
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type:
                      description: '`Ready`: Ray can be reached, or is suspended as asked. `Reconciling`:
                        the head is on its way. `Stalled`: it will not come without a change. `UpToDate`:
                        no pod is outdated. `MinWorkersReady`: each type has its minimum; the reason `WorkersFailing`
                        says that waiting will not mend it. `Authenticated`: only there, and false, where
                        Ray ignores the token.'
                      type: string
                    status:
                      type: string
                    reason:
                      type: string
                    message:
                      type: string
                    lastTransitionTime:
                      type: string
              autoscalerRetries:
                description: How often the head was replaced after a fault. The name is Ray 1.x's.
                type: integer
              head:
                type: object
                properties:
                  pod:
                    type: string
                  ready:
                    type: boolean
                  lastFailure:
                    type: object
                    properties:
                      time:
                        type: string
                      podType:
                        type: string
                      pod:
                        type: string
                      reason:
                        type: string
                      message:
                        type: string
              sleep:
                description: With `sleepAfterMinutes`.
                type: object
                properties:
                  keptAwakeBy:
                    description: The first thing found that keeps it from sleeping.
                    type: string
                  waker:
                    description: The pod that takes connections in the head's place. One that sends anything
                      wakes it.
                    type: string
              ports:
                type: object
                properties:
                  gcs:
                    type: integer
                  client:
                    type: integer
                  dashboard:
                    type: integer
              rayVersion:
                type: string
              pythonVersion:
                type: string
              packages:
                description: With `packages`.
                type: object
                properties:
                  state:
                    description: Of the spec's list. It is pending until a head with that list starts.
                    type: string
                  message:
                    type: string
                  builds:
                    description: A later head installs the same versions.
                    type: array
                    items:
                      type: object
                      properties:
                        listDigest:
                          type: string
                        id:
                          description: Pods that agree in their image, their platform and their installed
                            packages have the same.
                          type: string
                        image:
                          type: string
                        platform:
                          type: string
                        versions:
                          description: All that was installed, as `name==version`. The image has the rest.
                          type: array
                          items:
                            type: string
                  earlier:
                    description: Those of the last lists, for a rollback.
                    type: array
                    items:
                      type: object
                      properties:
                        listDigest:
                          type: string
                        id:
                          description: Pods that agree in their image, their platform and their installed
                            packages have the same.
                          type: string
                        image:
                          type: string
                        platform:
                          type: string
                        versions:
                          description: All that was installed, as `name==version`. The image has the rest.
                          type: array
                          items:
                            type: string
              tls:
                description: With `tls`.
                type: object
                properties:
                  expires:
                    type: string
                  renewal:
                    description: Why the certificates are to be made anew, which takes a new head.
                    type: string
              workers:
                type: object
                properties:
                  ready:
                    type: integer
                  starting:
                    type: integer
                  draining:
                    type: integer
                  outdated:
                    type: integer
                  minWorkers:
                    type: integer
                  maxWorkers:
                    type: integer
              cost:
                description: Of all workers that exist now.
                type: number
              bill:
                description: What all pods have cost in 31 days. `rayhelm cost` reads it.
                type: object
                properties:
                  since:
                    description: When `days` end and `rates` begin, in seconds since the epoch.
                    type: number
                  prices:
                    description: '`HeadEstimated`: the worker types have a `cost`, and the head''s is
                      derived from it.'
                    type: string
                  rates:
                    type: array
                    items:
                      type: object
                      properties:
                        podType:
                          type: string
                        pods:
                          description: Those on a node.
                          type: integer
                        idle:
                          type: integer
                        price:
                          description: Of one pod for an hour.
                          type: number
                  days:
                    type: array
                    items:
                      type: object
                      properties:
                        date:
                          description: In UTC.
                          type: string
                        podTypes:
                          description: Pod hours, their cost, and the idle part of that cost.
                          type: object
                          additionalProperties:
                            type: array
                            items:
                              type: number
              podTypes:
                type: array
                items:
                  type: object
                  properties:
                    ready:
                      type: integer
                    starting:
                      type: integer
                    draining:
                      type: integer
                    outdated:
                      type: integer
                    minWorkers:
                      type: integer
                    maxWorkers:
                      type: integer
                    name:
                      type: string
                    cost:
                      description: Of one pod.
                      type: number
                    hosts:
                      description: The pods in each of its groups, if it has groups.
                      type: integer
                    unavailable:
                      description: Why none can be launched now.
                      type: string
                    heldBack:
                      description: Which change to it waits for the next head.
                      type: string
              waiting:
                description: The first ten kinds of demand that wait.
                type: array
                items:
                  type: object
                  properties:
                    demand:
                      type: string
                    count:
                      type: integer
                    reason:
                      description: Pods are on their way; they wait for admission; a limit or an unavailable
                        type holds it; no type can ever hold it.
                      type: string
                    message:
                      type: string
              queued:
                description: The ten pods or groups that have waited longest for admission. They count
                  as starting.
                type: array
                items:
                  type: object
                  properties:
                    name:
                      description: A pod's, or a group's.
                      type: string
                    podType:
                      type: string
                    pods:
                      type: integer
                    queue:
                      description: Kueue's LocalQueue, or else the scheduling gate.
                      type: string
                    since:
                      type: string
              outdated:
                description: The first ten pods that wait to be replaced or removed.
                type: array
                items:
                  type: object
                  properties:
                    pod:
                      type: string
                    waitingFor:
                      type: string
              kept:
                description: The first ten idle workers that stay because they own live objects or actors.
                type: array
                items:
                  type: object
                  properties:
                    pod:
                      type: string
                    reason:
                      type: string
              outOfMemory:
                description: The ten pods that have lost the most processes for lack of memory, and still
                  run.
                type: array
                items:
                  type: object
                  properties:
                    pod:
                      type: string
                    kills:
                      type: integer
                    message:
                      type: string
              submittedJobs:
                description: How many jobs this head has been sent, by anybody.
                type: integer
              lastFailure:
                description: The latest failure of the head or of a worker.
                type: object
                properties:
                  time:
                    type: string
                  podType:
                    type: string
                  pod:
                    type: string
                  reason:
                    type: string
                  message:
                    type: string
            default:
              observedGeneration: -1
            description: What the operator last saw.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rayservices.cluster.ray.io
spec:
  group: cluster.ray.io
  scope: Namespaced
  names:
    kind: RayService
    listKind: RayServiceList
    plural: rayservices
    singular: rayservice
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Status
      type: string
      jsonPath: .status.phase
    - name: Proxies
      type: integer
      jsonPath: .status.serve.proxies
    - name: Cluster
      type: string
      jsonPath: .status.serve.activeCluster
    - name: Rollout
      type: string
      jsonPath: .status.conditions[?(@.type=="UpToDate")].reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Ray
      type: string
      jsonPath: .status.rayVersion
      priority: 1
    - name: Cost
      type: number
      jsonPath: .status.cost
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    schema:
      openAPIV3Schema:
        description: Ray Serve applications, on Ray clusters that are replaced without losing a request.
        type: object
        properties:
          spec:
            description: The cluster's pod types, limits and settings.
            type: object
            required:
            - serve
            properties:
              image:
                description: The Ray image of every pod type that names none. It needs `bash` and `ray[default]`.
                type: string
              packages:
                description: 'Python packages for every pod: a list of requirements, or the text of a
                  requirements file. They are built once for each image, and the pods copy the result.'
                x-kubernetes-preserve-unknown-fields: true
              imagePullPolicy:
                description: Pull policy of the Ray containers.
                type: string
                enum:
                - Always
                - IfNotPresent
                - Never
              imagePullSecrets:
                description: Pull Secrets of the Ray pods.
                type: array
                items:
                  x-kubernetes-preserve-unknown-fields: true
              imagePullSecret:
                description: One more pull Secret, as forks of the 1.x chart name it.
                type: string
              serviceAccountName:
                description: The Ray pods' ServiceAccount. Without one they hold no Kubernetes credentials.
                type: string
              headPodType:
                description: The head's pod type.
                x-kubernetes-preserve-unknown-fields: true
              podDefaults:
                description: Pod type keys that every type inherits. The counts, `hosts` and `queue` skip
                  the head.
                type: object
                properties:
                  CPU:
                    description: CPU request and limit. 1, unless `resources` or `podConfig` names CPU.
                      A type's own `CPU`, `memory` and `GPU` win over `podDefaults.resources`, as request
                      and as limit.
                    x-kubernetes-preserve-unknown-fields: true
                  memory:
                    description: Memory request and limit. 2Gi on the head and 1Gi on a worker, unless
                      `resources` or `podConfig` names memory.
                    x-kubernetes-preserve-unknown-fields: true
                  GPU:
                    description: Number of `nvidia.com/gpu`. Name other GPUs, TPUs and Neuron cores in
                      `resources`.
                    x-kubernetes-int-or-string: true
                  minWorkers:
                    description: Workers kept even when idle. 0 by default.
                    x-kubernetes-int-or-string: true
                  maxWorkers:
                    description: Most workers of this type. By default the cluster's `maxWorkers` where
                      that is set, else 3 pods or 3 groups, and never below `minWorkers`. Above 0 on the
                      head's type, it makes that a worker type too.
                    x-kubernetes-int-or-string: true
                  spareWorkers:
                    description: Idle workers kept beyond what work uses, while the cluster is awake.
                      0 by default.
                    x-kubernetes-int-or-string: true
                  hosts:
                    description: Start and remove workers in groups of this many pods. `cost` and all
                      counts stay in pods, and the type's counts must be multiples of it. 1 by default.
                    x-kubernetes-int-or-string: true
                  topologyKey:
                    description: A node label, such as `topology.kubernetes.io/zone`, whose value all
                      hosts of a group must share.
                    type: string
                  queue:
                    description: The Kueue LocalQueue that admits these pods, a group as one gang. `""`
                      is none.
                    x-kubernetes-preserve-unknown-fields: true
                  rayResources:
                    description: Resources as Ray sees them, custom ones included. They win over those
                      taken from the pod's size.
                    type: object
                    additionalProperties:
                      x-kubernetes-preserve-unknown-fields: true
                  nodeSelector:
                    description: The pod's node selector.
                    type: object
                    additionalProperties:
                      x-kubernetes-preserve-unknown-fields: true
                  tolerations:
                    description: The pod's tolerations.
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  image:
                    description: This type's image, in place of the cluster's. It needs the head's Ray
                      and Python.
                    type: string
                  imagePullSecrets:
                    description: Pull Secrets, added to the cluster's.
                    type: array
                    items:
                      x-kubernetes-preserve-unknown-fields: true
                  env:
                    description: 'Environment of the Ray container: a Kubernetes `env` list, or a map
                      whose values are literal text or a reference such as `{secretKeyRef: {name: db,
                      key: password}}`.'
                    x-kubernetes-preserve-unknown-fields: true
                  envFrom:
                    description: 'Secrets and ConfigMaps whose keys all become variables, as in `[{secretRef:
                      {name: db}}]`. A type''s are added to those of `podDefaults`.'
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  volumes:
                    description: The pod's volumes. They merge by name over those of `podDefaults`.
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      required:
                      - name
                      properties:
                        name:
                          x-kubernetes-preserve-unknown-fields: true
                  volumeMounts:
                    description: Where the Ray container mounts them. They merge by `mountPath`.
                    type: array
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      required:
                      - name
                      - mountPath
                      properties:
                        name:
                          x-kubernetes-preserve-unknown-fields: true
                        mountPath:
                          type: string
                  labels:
                    description: The pod's labels.
                    type: object
                    additionalProperties:
                      x-kubernetes-preserve-unknown-fields: true
                  annotations:
                    description: The pod's annotations.
                    type: object
                    additionalProperties:
                      x-kubernetes-preserve-unknown-fields: true
                  resources:
                    description: Requests and limits of the Ray container, merged over `CPU`, `memory`
                      and `GPU`.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      requests:
                        description: What the scheduler reserves.
                        type: object
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                      limits:
                        description: What the container may use.
                        type: object
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                  rayLabels:
                    description: Node labels, for Ray's label selectors.
                    type: object
                    additionalProperties:
                      x-kubernetes-preserve-unknown-fields: true
                  rayStartParams:
                    description: Flags for `ray start`, without the dashes. Unused where the role has
                      start commands.
                    type: object
                    additionalProperties:
                      x-kubernetes-preserve-unknown-fields: true
                  setupCommands:
                    description: Run once in each pod of this type before Ray starts, each in a login
                      shell of its own.
                    type: array
                    items:
                      x-kubernetes-preserve-unknown-fields: true
                  workerSetupCommands:
                    description: Like `setupCommands`, and run after them, but never on the head.
                    type: array
                    items:
                      x-kubernetes-preserve-unknown-fields: true
                  cost:
                    description: Price of one pod for an hour, in any unit. Set it on all worker types
                      or on none. By default 1 a CPU, 0.125 a GiB and 30 for each GPU, TPU or Neuron core.
                    x-kubernetes-preserve-unknown-fields: true
                  priority:
                    description: Work goes to the highest type that can take it, whatever the cost. 0
                      by default.
                    x-kubernetes-int-or-string: true
                  idleTimeoutMinutes:
                    description: This type's idle time, in place of the cluster's.
                    x-kubernetes-preserve-unknown-fields: true
                  podConfig:
                    description: A Pod, merged over all the other keys. Its first container is Ray's.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  imagePullSecret:
                    description: One more pull Secret, as forks of the 1.x chart name it.
                    type: string
                  numCPU:
                    description: An early name of `CPU`.
                    x-kubernetes-preserve-unknown-fields: true
                  numGPU:
                    description: An early name of `GPU`.
                    x-kubernetes-int-or-string: true
              maxWorkers:
                description: Most workers of all types together. By default only the types' own limits
                  hold.
                x-kubernetes-int-or-string: true
              upscalingSpeed:
                description: A type may have at most this many starting pods for each running one, and
                  always 5. No limit by default.
                x-kubernetes-preserve-unknown-fields: true
              idleTimeoutMinutes:
                description: How long a worker stays idle before it is removed. Fractions are allowed.
                  By default 5 minutes, and about 10 s once no driver, job or actor is left.
                x-kubernetes-preserve-unknown-fields: true
              sleepAfterMinutes:
                description: Remove the head too after this long without work. A connection wakes it.
                  Never by default.
                x-kubernetes-preserve-unknown-fields: true
              schedules:
                description: Hours in which the cluster is awake and has higher minimums, by name.
                type: object
                additionalProperties:
                  type: object
                  properties:
                    days:
                      description: The days on which it begins, such as `[Mon, Tue]`. Every day by default.
                      type: array
                      items:
                        x-kubernetes-preserve-unknown-fields: true
                    from:
                      description: When it begins, such as `08:45`.
                      x-kubernetes-preserve-unknown-fields: true
                    to:
                      description: When it ends. At or before `from`, that is on the next day.
                      x-kubernetes-preserve-unknown-fields: true
                    timeZone:
                      description: Such as `Europe/Berlin`.
                      type: string
                    minWorkers:
                      description: The minimum of each of these pod types meanwhile, where that is above
                        its own.
                      type: object
                      additionalProperties:
                        x-kubernetes-int-or-string: true
              maxCost:
                description: The most that all workers together may cost. Work beyond it waits.
                x-kubernetes-preserve-unknown-fields: true
              downsize:
                description: Replace a worker by cheaper ones when all that it did for an idle timeout
                  would fit them.
                type: boolean
              unschedulableTimeoutMinutes:
                description: How long a pod may wait for a node before its work goes to another type.
                x-kubernetes-preserve-unknown-fields: true
              queueTimeoutMinutes:
                description: How long a pod may wait in a queue before its work goes to another type,
                  if one can take it. By default `unschedulableTimeoutMinutes`.
                x-kubernetes-preserve-unknown-fields: true
              joinTimeoutMinutes:
                description: How long a running pod may take over its setup commands and Ray's start before
                  it is replaced.
                x-kubernetes-preserve-unknown-fields: true
              maxConcurrentRuns:
                description: The most runs at a time. By default as many as the head has memory for.
                x-kubernetes-int-or-string: true
              history:
                description: What is kept of finished runs.
                type: object
                properties:
                  days:
                    description: How long the record of a finished run is kept.
                    x-kubernetes-int-or-string: true
                  runs:
                    description: The most such records that are kept for this cluster. The oldest go first.
                    x-kubernetes-int-or-string: true
              storage:
                description: 'Where whole logs and large working directories are kept: a `claim` or a
                  `url`.'
                type: object
                properties:
                  claim:
                    description: A PersistentVolumeClaim that all Ray pods can mount and write at once.
                    x-kubernetes-preserve-unknown-fields: true
                  url:
                    description: '`s3://`, `gs://` or `az://`, a bucket and a folder. The pods use their
                      own credentials.'
                    type: string
              headServicePorts:
                description: Ports of the head Service.
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  required:
                  - name
                  - port
                  properties:
                    name:
                      description: Ports merge by name over `client`, `dashboard` and `ray-serve`.
                      type: string
                    port:
                      description: The Service's port.
                      x-kubernetes-int-or-string: true
                    targetPort:
                      description: The head's port. By default where Ray listens for a known name, else
                        `port`.
                      x-kubernetes-int-or-string: true
              headService:
                description: The Service `<cluster>-ray-head`.
                type: object
                properties:
                  type:
                    description: The head Service's type.
                    type: string
                    enum:
                    - ClusterIP
                    - NodePort
                    - LoadBalancer
                  annotations:
                    description: The head Service's annotations.
                    type: object
                    additionalProperties:
                      x-kubernetes-preserve-unknown-fields: true
              headStartRayCommands:
                description: Commands that start Ray on the head, in place of the default `ray start`.
                type: array
                items:
                  x-kubernetes-preserve-unknown-fields: true
              workerStartRayCommands:
                description: Commands that start Ray on a worker. `$RAY_HEAD_IP` is the head's address.
                type: array
                items:
                  x-kubernetes-preserve-unknown-fields: true
              auth:
                description: Token authentication.
                type: object
                properties:
                  enabled:
                    description: Require a token for the GCS, the dashboard and Ray Client. Ray before
                      2.52 ignores it, and gets a NetworkPolicy that admits only its namespace and the
                      operator.
                    type: boolean
                  existingSecret:
                    description: Your own Secret with the token, in place of the one that the operator
                      makes.
                    type: string
                  existingSecretKey:
                    description: The token's key in `existingSecret`.
                    type: string
                  allowUnauthenticatedExposure:
                    description: Allow an Ingress, a Route or an outside Service to a cluster that checks
                      no token, and give it no default NetworkPolicy. Whoever reaches it can run code
                      in it.
                    type: boolean
              tls:
                description: 'Encrypt Ray''s own traffic, with both ends verified: `true`, or a map.'
                x-kubernetes-preserve-unknown-fields: true
              restricted:
                description: Make Ray pods meet Pod Security `restricted` and run under any UID.
                type: boolean
              usageStats:
                description: Let Ray send usage reports and probe cloud metadata.
                type: boolean
              suspend:
                description: Remove all pods, busy ones too, and keep the Service and the token.
                type: boolean
              upgrade:
                description: How outdated pods are replaced.
                type: object
                properties:
                  deadlineMinutes:
                    description: Replace an outdated pod after this long even if it is busy, which loses
                      its work. By default it waits until it is idle.
                    x-kubernetes-preserve-unknown-fields: true
                  maxUnavailable:
                    description: 'How many busy workers are replaced at a time once that deadline has
                      passed: a count, or a percentage of the workers. At least one.'
                    x-kubernetes-int-or-string: true
              faultTolerance:
                description: What survives the head's death.
                type: object
                properties:
                  redis:
                    description: Keep the head's state in your Redis, so that workers and detached actors
                      outlive the head.
                    type: object
                    required:
                    - address
                    properties:
                      address:
                        description: '`host:port`, or `rediss://host:port` for TLS.'
                        type: string
                      username:
                        description: The user, for a Redis with access control lists. It needs Ray 2.41
                          or later.
                        x-kubernetes-preserve-unknown-fields: true
                      passwordSecret:
                        description: Where the password is.
                        type: object
                        required:
                        - name
                        properties:
                          name:
                            description: The Secret's name.
                            type: string
                          key:
                            description: The key in the Secret.
                            type: string
                  volume:
                    description: Keep it on a claim that the operator makes, in place of Redis. It needs
                      Ray 2.57 or later.
                    type: object
                    properties:
                      size:
                        description: The claim's size. Raising it restarts nothing, and needs a class
                          that can expand volumes.
                        x-kubernetes-preserve-unknown-fields: true
                      storageClassName:
                        description: Its StorageClass. By default the Kubernetes cluster's. Another starts
                          from empty state.
                        type: string
              podTypes:
                description: The kinds of pod in the cluster.
                type: array
                items:
                  type: object
                  required:
                  - name
                  properties:
                    CPU:
                      description: CPU request and limit. 1, unless `resources` or `podConfig` names CPU.
                        A type's own `CPU`, `memory` and `GPU` win over `podDefaults.resources`, as request
                        and as limit.
                      x-kubernetes-preserve-unknown-fields: true
                    memory:
                      description: Memory request and limit. 2Gi on the head and 1Gi on a worker, unless
                        `resources` or `podConfig` names memory.
                      x-kubernetes-preserve-unknown-fields: true
                    GPU:
                      description: Number of `nvidia.com/gpu`. Name other GPUs, TPUs and Neuron cores
                        in `resources`.
                      x-kubernetes-int-or-string: true
                    minWorkers:
                      description: Workers kept even when idle. 0 by default.
                      x-kubernetes-int-or-string: true
                    maxWorkers:
                      description: Most workers of this type. By default the cluster's `maxWorkers` where
                        that is set, else 3 pods or 3 groups, and never below `minWorkers`. Above 0 on
                        the head's type, it makes that a worker type too.
                      x-kubernetes-int-or-string: true
                    spareWorkers:
                      description: Idle workers kept beyond what work uses, while the cluster is awake.
                        0 by default.
                      x-kubernetes-int-or-string: true
                    hosts:
                      description: Start and remove workers in groups of this many pods. `cost` and all
                        counts stay in pods, and the type's counts must be multiples of it. 1 by default.
                      x-kubernetes-int-or-string: true
                    topologyKey:
                      description: A node label, such as `topology.kubernetes.io/zone`, whose value all
                        hosts of a group must share.
                      type: string
                    queue:
                      description: The Kueue LocalQueue that admits these pods, a group as one gang. `""`
                        is none.
                      x-kubernetes-preserve-unknown-fields: true
                    rayResources:
                      description: Resources as Ray sees them, custom ones included. They win over those
                        taken from the pod's size.
                      type: object
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                    nodeSelector:
                      description: The pod's node selector.
                      type: object
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                    tolerations:
                      description: The pod's tolerations.
                      type: array
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    image:
                      description: This type's image, in place of the cluster's. It needs the head's Ray
                        and Python.
                      type: string
                    imagePullSecrets:
                      description: Pull Secrets, added to the cluster's.
                      type: array
                      items:
                        x-kubernetes-preserve-unknown-fields: true
                    env:
                      description: 'Environment of the Ray container: a Kubernetes `env` list, or a map
                        whose values are literal text or a reference such as `{secretKeyRef: {name: db,
                        key: password}}`.'
                      x-kubernetes-preserve-unknown-fields: true
                    envFrom:
                      description: 'Secrets and ConfigMaps whose keys all become variables, as in `[{secretRef:
                        {name: db}}]`. A type''s are added to those of `podDefaults`.'
                      type: array
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    volumes:
                      description: The pod's volumes. They merge by name over those of `podDefaults`.
                      type: array
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        required:
                        - name
                        properties:
                          name:
                            x-kubernetes-preserve-unknown-fields: true
                    volumeMounts:
                      description: Where the Ray container mounts them. They merge by `mountPath`.
                      type: array
                      items:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        required:
                        - name
                        - mountPath
                        properties:
                          name:
                            x-kubernetes-preserve-unknown-fields: true
                          mountPath:
                            type: string
                    labels:
                      description: The pod's labels.
                      type: object
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                    annotations:
                      description: The pod's annotations.
                      type: object
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                    resources:
                      description: Requests and limits of the Ray container, merged over `CPU`, `memory`
                        and `GPU`.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      properties:
                        requests:
                          description: What the scheduler reserves.
                          type: object
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                        limits:
                          description: What the container may use.
                          type: object
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                    rayLabels:
                      description: Node labels, for Ray's label selectors.
                      type: object
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                    rayStartParams:
                      description: Flags for `ray start`, without the dashes. Unused where the role has
                        start commands.
                      type: object
                      additionalProperties:
                        x-kubernetes-preserve-unknown-fields: true
                    setupCommands:
                      description: Run once in each pod of this type before Ray starts, each in a login
                        shell of its own.
                      type: array
                      items:
                        x-kubernetes-preserve-unknown-fields: true
                    workerSetupCommands:
                      description: Like `setupCommands`, and run after them, but never on the head.
                      type: array
                      items:
                        x-kubernetes-preserve-unknown-fields: true
                    cost:
                      description: Price of one pod for an hour, in any unit. Set it on all worker types
                        or on none. By default 1 a CPU, 0.125 a GiB and 30 for each GPU, TPU or Neuron
                        core.
                      x-kubernetes-preserve-unknown-fields: true
                    priority:
                      description: Work goes to the highest type that can take it, whatever the cost.
                        0 by default.
                      x-kubernetes-int-or-string: true
                    idleTimeoutMinutes:
                      description: This type's idle time, in place of the cluster's.
                      x-kubernetes-preserve-unknown-fields: true
                    podConfig:
                      description: A Pod, merged over all the other keys. Its first container is Ray's.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    imagePullSecret:
                      description: One more pull Secret, as forks of the 1.x chart name it.
                      type: string
                    numCPU:
                      description: An early name of `CPU`.
                      x-kubernetes-preserve-unknown-fields: true
                    numGPU:
                      description: An early name of `GPU`.
                      x-kubernetes-int-or-string: true
                    name:
                      description: The type's name.
                      x-kubernetes-preserve-unknown-fields: true
              workerDefaultPodType:
                description: Accepted from early 1.x files and ignored. Use `priority` to name a default
                  type.
                type: string
              serve:
                description: The Serve applications to run.
                type: object
                required:
                - config
                properties:
                  config:
                    description: 'Serve''s own config, as `serve build` writes it: a map, or YAML text.
                      Only text keeps a `null`, but an application whose `route_prefix` is `null` or empty
                      has no route in either.'
                    x-kubernetes-preserve-unknown-fields: true
                  files:
                    description: The text of files, by path. They are the working directory of each application
                      that names none. A change of them starts a new cluster.
                    type: object
                    additionalProperties:
                      x-kubernetes-preserve-unknown-fields: true
                  filesFrom:
                    description: A ConfigMap of yours whose keys are further such files. An edit of it
                      is rolled out too.
                    x-kubernetes-preserve-unknown-fields: true
                  surgePercent:
                    description: How many more replicas may run during an upgrade, as a percentage. Below
                      100, they move to the new version in steps of that size. At 0 old replicas go first,
                      which needs no room.
                    x-kubernetes-int-or-string: true
                  canaryPercent:
                    description: Below 100, a new version is held at this share of the replicas until
                      `rayhelm promote`. It is rolled back if its requests fail clearly more often than
                      the old version's.
                    x-kubernetes-int-or-string: true
                  deadlineMinutes:
                    description: How long an upgrade, or one step of it, may take before it is given up.
                    x-kubernetes-preserve-unknown-fields: true
                  drainSeconds:
                    description: How long an old cluster stays after it has left the Service. Set it ten
                      seconds above your longest request, or more.
                    x-kubernetes-int-or-string: true
                  service:
                    description: The Service that takes the requests.
                    type: object
                    properties:
                      name:
                        description: The Service's name. By default `<cluster>-serve-svc`.
                        type: string
                      type:
                        description: Its type. Serve asks no token of a request.
                        type: string
                        enum:
                        - ClusterIP
                        - NodePort
                        - LoadBalancer
                      annotations:
                        description: Its annotations.
                        type: object
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
          status:
            type: object
            properties:
              observedGeneration:
                type: integer
              phase:
                type: string
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type:
                      description: '`Ready`: Ray can be reached, or is suspended as asked. `Reconciling`:
                        the head is on its way. `Stalled`: it will not come without a change. `UpToDate`:
                        no pod is outdated. `MinWorkersReady`: each type has its minimum; the reason `WorkersFailing`
                        says that waiting will not mend it. `Authenticated`: only there, and false, where
                        Ray ignores the token.'
                      type: string
                    status:
                      type: string
                    reason:
                      type: string
                    message:
                      type: string
                    lastTransitionTime:
                      type: string
              autoscalerRetries:
                description: How often the head was replaced after a fault. The name is Ray 1.x's.
                type: integer
              head:
                type: object
                properties:
                  pod:
                    type: string
                  ready:
                    type: boolean
                  lastFailure:
                    type: object
                    properties:
                      time:
                        type: string
                      podType:
                        type: string
                      pod:
                        type: string
                      reason:
                        type: string
                      message:
                        type: string
              sleep:
                description: With `sleepAfterMinutes`.
                type: object
                properties:
                  keptAwakeBy:
                    description: The first thing found that keeps it from sleeping.
                    type: string
                  waker:
                    description: The pod that takes connections in the head's place. One that sends anything
                      wakes it.
                    type: string
              ports:
                type: object
                properties:
                  gcs:
                    type: integer
                  client:
                    type: integer
                  dashboard:
                    type: integer
              rayVersion:
                type: string
              pythonVersion:
                type: string
              packages:
                description: With `packages`.
                type: object
                properties:
                  state:
                    description: Of the spec's list. It is pending until a head with that list starts.
                    type: string
                  message:
                    type: string
                  builds:
                    description: A later head installs the same versions.
                    type: array
                    items:
                      type: object
                      properties:
                        listDigest:
                          type: string
                        id:
                          description: Pods that agree in their image, their platform and their installed
                            packages have the same.
                          type: string
                        image:
                          type: string
                        platform:
                          type: string
                        versions:
                          description: All that was installed, as `name==version`. The image has the rest.
                          type: array
                          items:
                            type: string
                  earlier:
                    description: Those of the last lists, for a rollback.
                    type: array
                    items:
                      type: object
                      properties:
                        listDigest:
                          type: string
                        id:
                          description: Pods that agree in their image, their platform and their installed
                            packages have the same.
                          type: string
                        image:
                          type: string
                        platform:
                          type: string
                        versions:
                          description: All that was installed, as `name==version`. The image has the rest.
                          type: array
                          items:
                            type: string
              tls:
                description: With `tls`.
                type: object
                properties:
                  expires:
                    type: string
                  renewal:
                    description: Why the certificates are to be made anew, which takes a new head.
                    type: string
              workers:
                type: object
                properties:
                  ready:
                    type: integer
                  starting:
                    type: integer
                  draining:
                    type: integer
                  outdated:
                    type: integer
                  minWorkers:
                    type: integer
                  maxWorkers:
                    type: integer
              cost:
                description: Of all workers that exist now.
                type: number
              bill:
                description: What all pods have cost in 31 days. `rayhelm cost` reads it.
                type: object
                properties:
                  since:
                    description: When `days` end and `rates` begin, in seconds since the epoch.
                    type: number
                  prices:
                    description: '`HeadEstimated`: the worker types have a `cost`, and the head''s is
                      derived from it.'
                    type: string
                  rates:
                    type: array
                    items:
                      type: object
                      properties:
                        podType:
                          type: string
                        pods:
                          description: Those on a node.
                          type: integer
                        idle:
                          type: integer
                        price:
                          description: Of one pod for an hour.
                          type: number
                  days:
                    type: array
                    items:
                      type: object
                      properties:
                        date:
                          description: In UTC.
                          type: string
                        podTypes:
                          description: Pod hours, their cost, and the idle part of that cost.
                          type: object
                          additionalProperties:
                            type: array
                            items:
                              type: number
              podTypes:
                type: array
                items:
                  type: object
                  properties:
                    ready:
                      type: integer
                    starting:
                      type: integer
                    draining:
                      type: integer
                    outdated:
                      type: integer
                    minWorkers:
                      type: integer
                    maxWorkers:
                      type: integer
                    name:
                      type: string
                    cost:
                      description: Of one pod.
                      type: number
                    hosts:
                      description: The pods in each of its groups, if it has groups.
                      type: integer
                    unavailable:
                      description: Why none can be launched now.
                      type: string
                    heldBack:
                      description: Which change to it waits for the next head.
                      type: string
              waiting:
                description: The first ten kinds of demand that wait.
                type: array
                items:
                  type: object
                  properties:
                    demand:
                      type: string
                    count:
                      type: integer
                    reason:
                      description: Pods are on their way; they wait for admission; a limit or an unavailable
                        type holds it; no type can ever hold it.
                      type: string
                    message:
                      type: string
              queued:
                description: The ten pods or groups that have waited longest for admission. They count
                  as starting.
                type: array
                items:
                  type: object
                  properties:
                    name:
                      description: A pod's, or a group's.
                      type: string
                    podType:
                      type: string
                    pods:
                      type: integer
                    queue:
                      description: Kueue's LocalQueue, or else the scheduling gate.
                      type: string
                    since:
                      type: string
              outdated:
                description: The first ten pods that wait to be replaced or removed.
                type: array
                items:
                  type: object
                  properties:
                    pod:
                      type: string
                    waitingFor:
                      type: string
              kept:
                description: The first ten idle workers that stay because they own live objects or actors.
                type: array
                items:
                  type: object
                  properties:
                    pod:
                      type: string
                    reason:
                      type: string
              outOfMemory:
                description: The ten pods that have lost the most processes for lack of memory, and still
                  run.
                type: array
                items:
                  type: object
                  properties:
                    pod:
                      type: string
                    kills:
                      type: integer
                    message:
                      type: string
              submittedJobs:
                description: How many jobs this head has been sent, by anybody.
                type: integer
              lastFailure:
                description: The latest failure of the head or of a worker.
                type: object
                properties:
                  time:
                    type: string
                  podType:
                    type: string
                  pod:
                    type: string
                  reason:
                    type: string
                  message:
                    type: string
              serve:
                description: Here `Ready` says that requests are answered, `Reconciling` that a rollout
                  goes on, `Stalled` that it has failed, and `UpToDate` that the spec is what serves.
                  With a held canary, only `Ready` is true.
                type: object
                properties:
                  service:
                    description: The name of the Service that takes the requests.
                    type: string
                  httpPort:
                    type: integer
                  grpcPort:
                    type: integer
                  proxies:
                    description: How many pods stand ready in that Service.
                    type: integer
                  activeCluster:
                    description: The RayCluster behind `<name>-ray-head`, which the keys beside `serve`
                      describe.
                    type: string
                  clusters:
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          description: Of the RayCluster.
                          type: string
                        state:
                          description: It takes no requests yet; it does; its workers do, without their
                            head; it no longer does.
                          type: string
                        capacityPercent:
                          description: Its share of each deployment's replicas.
                          type: integer
                        waitingFor:
                          description: What keeps an old cluster whose requests have ended.
                          type: string
                        requests:
                          description: While there is a canary, those of the last five minutes. Renewed
                            every 15 s.
                          type: object
                          properties:
                            count:
                              type: integer
                            errors:
                              description: Those that got a server error, timed out, or were given up
                                by their client.
                              type: integer
                            medianMs:
                              type: integer
                            p95Ms:
                              type: integer
                  clustersMade:
                    type: integer
                  applications:
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          type: string
                        status:
                          description: 'Serve''s own: NOT_STARTED, DEPLOYING, RUNNING, UNHEALTHY, DEPLOY_FAILED
                            or DELETING.'
                          type: string
                        routePrefix:
                          type: string
                        message:
                          type: string
                        deployments:
                          type: array
                          items:
                            type: object
                            properties:
                              name:
                                type: string
                              status:
                                description: 'Serve''s own: UPDATING, HEALTHY, UNHEALTHY, DEPLOY_FAILED,
                                  UPSCALING or DOWNSCALING.'
                                type: string
                              replicas:
                                description: Those that run, in all clusters that take requests.
                                type: integer
                              targetReplicas:
                                type: integer
                              message:
                                type: string
                  rollout:
                    description: The first start, an upgrade, a way back, or the replacement of a lost
                      head.
                    type: object
                    properties:
                      strategy:
                        type: string
                      cluster:
                        description: The RayCluster that is to run the spec.
                        type: string
                      percent:
                        description: The share of the replicas that already take requests there.
                        type: integer
                      since:
                        description: When the present step began. `serve.deadlineMinutes` counts from
                          here.
                        type: string
                      waitingFor:
                        type: string
                      isHeld:
                        description: It is a canary at its share, and no deadline runs.
                        type: boolean
                  failedRollout:
                    type: object
                    properties:
                      generation:
                        description: Of the spec, which is not tried again until it changes.
                        type: integer
                      code:
                        description: A digest of its files. Other files are tried too.
                        type: string
                      time:
                        type: string
                      reason:
                        type: string
                      message:
                        type: string
            default:
              observedGeneration: -1
            description: What the operator last saw.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rayruns.cluster.ray.io
spec:
  group: cluster.ray.io
  scope: Namespaced
  names:
    kind: RayRun
    listKind: RayRunList
    plural: rayruns
    singular: rayrun
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Cluster
      type: string
      jsonPath: .spec.cluster
    - name: State
      type: string
      jsonPath: .status.state
    - name: Reason
      type: string
      jsonPath: .status.reason
    - name: Place
      type: integer
      jsonPath: .status.place
    - name: Exit
      type: integer
      jsonPath: .status.exitCode
    - name: Tries
      type: integer
      jsonPath: .status.tries
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Cost
      type: number
      jsonPath: .status.cost
      priority: 1
    - name: Command
      type: string
      jsonPath: .spec.entrypoint
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 1
    schema:
      openAPIV3Schema:
        description: 'One run of one entrypoint on a Ray cluster: its place in the queue, and its record.'
        type: object
        properties:
          spec:
            description: What to run, and where.
            type: object
            required:
            - entrypoint
            - cluster
            properties:
              entrypoint:
                description: The shell command that Ray runs, such as `python train.py --epochs 3`.
                x-kubernetes-preserve-unknown-fields: true
              runtimeEnv:
                description: Ray's runtime environment (`pip`, `env_vars`, `working_dir` and so on), as
                  a map or as YAML text.
                x-kubernetes-preserve-unknown-fields: true
              entrypointResources:
                description: 'What the entrypoint itself reserves: `CPU`, `GPU`, `memory` as a quantity,
                  or a custom Ray resource. With none it runs on the head.'
                type: object
                additionalProperties:
                  x-kubernetes-preserve-unknown-fields: true
              metadata:
                description: Text that Ray keeps with the job and shows in its dashboard.
                type: object
                additionalProperties:
                  x-kubernetes-preserve-unknown-fields: true
              retries:
                description: How many more attempts follow a failure or a lost head.
                x-kubernetes-int-or-string: true
              timeoutMinutes:
                description: Stop a run after this long, counting its waits and all its attempts. No limit
                  by default.
                x-kubernetes-preserve-unknown-fields: true
              priority:
                description: A run with a higher one leaves the queue first. It stops no other run.
                x-kubernetes-int-or-string: true
              cluster:
                description: The RayCluster or RayService of this namespace that runs it.
                type: string
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: A run cannot move. Create another.
              suspend:
                description: Stop it and keep it out of the queue. Once resumed it begins again, which
                  costs no retry.
                type: boolean
          status:
            type: object
            properties:
              observedGeneration:
                type: integer
              state:
                type: string
              reason:
                description: One word for `message`.
                type: string
              message:
                description: What the run waits for, or why it ended.
                type: string
              place:
                description: In its cluster's queue, from 1. Far back it is brought up to date less often.
                type: integer
              serial:
                description: Rises with the order in which runs were created.
                type: integer
              by:
                description: Who asked for it. It is a note, not proof.
                type: string
              queued:
                description: When it was created, or last resumed.
                type: string
              started:
                description: When its entrypoint first began.
                type: string
              ended:
                type: string
              exitCode:
                description: The entrypoint's own, 124 after a timeout, 130 after a stop, and otherwise
                  1.
                type: integer
              tries:
                description: Its attempts, but for those that a suspension ended.
                type: integer
              attempts:
                description: The last twenty, oldest first.
                type: array
                items:
                  type: object
                  properties:
                    id:
                      description: Ray's id. A later head may give the same to another job.
                      type: string
                    cluster:
                      description: The RayCluster, which for a RayService is one of its own.
                      type: string
                    head:
                      description: The pod that was sent it.
                      type: string
                    session:
                      description: Of that head. The attempt's tasks can run only on pods of the same.
                      type: string
                    sent:
                      type: string
                    accepted:
                      description: Ray has shown it.
                      type: boolean
                    started:
                      type: string
                    ended:
                      type: string
                    pod:
                      description: Where the entrypoint runs.
                      type: string
                    exitCode:
                      description: Only where the entrypoint ended by itself.
                      type: integer
                    reason:
                      description: Why it ended, or is being stopped.
                      type: string
                    message:
                      type: string
              earlierAttempts:
                description: How many more came before those.
                type: integer
              cost:
                description: Its share of the workers that it used.
                type: number
              costByDay:
                description: By the date in UTC.
                type: object
                additionalProperties:
                  type: number
              log:
                description: The last 32 KiB that its latest attempt printed, without the values of Secrets.
                type: string
              storage:
                description: Where the whole log of its latest attempt is.
                type: object
                properties:
                  root:
                    description: The URL, or where the claim is mounted.
                    type: string
                  pod:
                    description: The head's image, identity and references to credentials.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
              conditions:
                description: '`Reconciling` until it ends, unless it is suspended. Then `Finished`, with
                  either `Complete` or both `Failed` and `Stalled`.'
                type: array
                items:
                  type: object
                  properties:
                    type:
                      description: '`Ready`: Ray can be reached, or is suspended as asked. `Reconciling`:
                        the head is on its way. `Stalled`: it will not come without a change. `UpToDate`:
                        no pod is outdated. `MinWorkersReady`: each type has its minimum; the reason `WorkersFailing`
                        says that waiting will not mend it. `Authenticated`: only there, and false, where
                        Ray ignores the token.'
                      type: string
                    status:
                      type: string
                    reason:
                      type: string
                    message:
                      type: string
                    lastTransitionTime:
                      type: string
            default:
              observedGeneration: -1
            description: What the operator last saw.
        required:
        - spec
