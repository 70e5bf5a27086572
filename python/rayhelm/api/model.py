"""`RayCluster.spec` as users write it. `cluster.resolve` applies the defaults that are None."""

from typing import Annotated, Any, Literal

from pydantic import Field, StrictBool, model_validator

from rayhelm.api.api_types import typed
from rayhelm.api.changes import IN_THE_POD, NOTHING, PATCH, replaces_head, replaces_pod
from rayhelm.api.fields import Amount, Count, CountOrPercent, Integer, Model, Port, Quantity, Text
from rayhelm.api.labels import TOKEN_KEY
from rayhelm.api.packages import Requirements
from rayhelm.api.podconfig import (
    EnvSource,
    EnvVar,
    Named,
    OpenModel,
    PodConfig,
    Resources,
    VolumeMount,
)
from rayhelm.api.schedule import Schedule

# Never move this: a move would restart people's clusters and break their clients.
DEFAULT_IMAGE = "rayproject/ray:2.61.0-py311"
DEFAULT_HEAD_TYPE = "rayHeadType"
DEFAULT_WORKER_TYPE = "rayWorkerType"


class PodSettings(Model):
    """The keys of a pod type, and of `podDefaults`."""

    cpu: Annotated[Quantity | None, IN_THE_POD] = Field(None, alias="CPU")
    """CPU request and limit. 1, unless `resources` or `podConfig` names CPU. A type's own `CPU`,
    `memory` and `GPU` win over `podDefaults.resources`, as request and as limit."""
    memory: Annotated[Quantity | None, IN_THE_POD] = None
    """Memory request and limit. 2Gi on the head and 1Gi on a worker, unless `resources` or
    `podConfig` names memory."""
    gpu: Annotated[Count | None, IN_THE_POD] = Field(None, alias="GPU")
    """Number of `nvidia.com/gpu`. Name other GPUs, TPUs and Neuron cores in `resources`."""
    min_workers: Annotated[Count | None, NOTHING] = None
    """Workers kept even when idle. 0 by default."""
    max_workers: Annotated[Count | None, NOTHING] = None
    """Most workers of this type. By default the cluster's `maxWorkers` where that is set, else 3
    pods or 3 groups, and never below `minWorkers`. Above 0 on the head's type, it makes that a
    worker type too."""
    spare_workers: Annotated[Count | None, NOTHING] = None
    """Idle workers kept beyond what work uses, while the cluster is awake. 0 by default."""
    hosts: Annotated[
        Annotated[Count, Field(ge=1, le=1024)] | None, replaces_pod("pod_type.hosts")
    ] = None
    """Start and remove workers in groups of this many pods. `cost` and all counts stay in pods,
    and the type's counts must be multiples of it. 1 by default."""
    topology_key: Annotated[str | None, replaces_pod("pod_type.topology_key")] = None
    """A node label, such as `topology.kubernetes.io/zone`, whose value all hosts of a group must
    share."""
    queue: Annotated[Text | None, replaces_pod("pod_type.queue")] = None
    """The Kueue LocalQueue that admits these pods, a group as one gang. `""` is none."""
    ray_resources: Annotated[dict[str, Amount] | None, replaces_pod("pod_type.ray_resources")] = (
        None
    )
    """Resources as Ray sees them, custom ones included. They win over those taken from the pod's
    size."""
    node_selector: Annotated[dict[str, Text] | None, IN_THE_POD] = None
    """The pod's node selector."""
    tolerations: Annotated[list[dict[str, Any]] | None, IN_THE_POD] = None
    """The pod's tolerations."""
    image: Annotated[str | None, IN_THE_POD] = None
    """This type's image, in place of the cluster's. It needs the head's Ray and Python."""
    image_pull_secrets: Annotated[list[str | Named] | None, IN_THE_POD] = None
    """Pull Secrets, added to the cluster's."""
    env: Annotated[dict[str, Text | EnvSource] | list[EnvVar] | None, IN_THE_POD] = None
    """Environment of the Ray container: a Kubernetes `env` list, or a map whose values are literal
    text or a reference such as `{secretKeyRef: {name: db, key: password}}`."""
    env_from: Annotated[list[dict[str, Any]] | None, IN_THE_POD] = None
    """Secrets and ConfigMaps whose keys all become variables, as in `[{secretRef: {name: db}}]`.
    A type's are added to those of `podDefaults`."""
    volumes: Annotated[list[Named] | None, IN_THE_POD] = None
    """The pod's volumes. They merge by name over those of `podDefaults`."""
    volume_mounts: Annotated[list[VolumeMount] | None, IN_THE_POD] = None
    """Where the Ray container mounts them. They merge by `mountPath`."""
    labels: Annotated[dict[str, Text] | None, PATCH] = None
    """The pod's labels."""
    annotations: Annotated[dict[str, Text] | None, PATCH] = None
    """The pod's annotations."""
    resources: Annotated[Resources | None, IN_THE_POD] = None
    """Requests and limits of the Ray container, merged over `CPU`, `memory` and `GPU`."""
    ray_labels: Annotated[dict[str, Text] | None, replaces_pod("pod_type.ray_labels")] = None
    """Node labels, for Ray's label selectors."""
    ray_start_params: Annotated[dict[str, Text] | None, replaces_pod("pod_type.start_flags")] = None
    """Flags for `ray start`, without the dashes. Unused where the role has start commands."""
    setup_commands: Annotated[list[Text] | None, replaces_pod("pod_type.setup_commands")] = None
    """Run once in each pod of this type before Ray starts, each in a login shell of its own."""
    worker_setup_commands: Annotated[list[Text] | None, replaces_pod("pod_type.setup_commands")] = (
        None
    )
    """Like `setupCommands`, and run after them, but never on the head."""
    cost: Annotated[Amount | None, NOTHING] = None
    """Price of one pod for an hour, in any unit. Set it on all worker types or on none.
    By default 1 a CPU, 0.125 a GiB and 30 for each GPU, TPU or Neuron core."""
    priority: Annotated[Integer | None, NOTHING] = None
    """Work goes to the highest type that can take it, whatever the cost. 0 by default."""
    idle_timeout_minutes: Annotated[Amount | None, NOTHING] = None
    """This type's idle time, in place of the cluster's."""
    pod_config: Annotated[PodConfig | None, IN_THE_POD] = None
    """A Pod, merged over all the other keys. Its first container is Ray's."""
    image_pull_secret: Annotated[str | None, IN_THE_POD] = None
    """One more pull Secret, as forks of the 1.x chart name it."""
    num_cpu: Annotated[Quantity | None, IN_THE_POD] = Field(None, alias="numCPU")
    """An early name of `CPU`."""
    num_gpu: Annotated[Count | None, IN_THE_POD] = Field(None, alias="numGPU")
    """An early name of `GPU`."""


class PodType(PodSettings):
    name: Text
    """The type's name."""


class ServicePort(OpenModel):
    name: str
    """Ports merge by name over `client`, `dashboard` and `ray-serve`."""
    port: Port
    """The Service's port."""
    target_port: Port | str | None = None
    """The head's port. By default where Ray listens for a known name, else `port`."""

    @model_validator(mode="before")
    @classmethod
    def _with_numbers(cls, data: Any) -> Any:
        """To Kubernetes a quoted number is a port's name, and not a valid one."""
        if not isinstance(data, dict):
            return data
        return {
            **data,
            **{k: typed(data[k], "port") for k in ("targetPort", "nodePort") if k in data},
        }


class HeadService(Model):
    type: Literal["ClusterIP", "NodePort", "LoadBalancer"] = "ClusterIP"
    """The head Service's type."""
    annotations: dict[str, Text] = {}
    """The head Service's annotations."""


class Auth(Model):
    enabled: bool = True
    """Require a token for the GCS, the dashboard and Ray Client. Ray before 2.52 ignores it,
    and gets a NetworkPolicy that admits only its namespace and the operator."""
    existing_secret: str | None = None
    """Your own Secret with the token, in place of the one that the operator makes."""
    existing_secret_key: str = TOKEN_KEY
    """The token's key in `existingSecret`."""
    allow_unauthenticated_exposure: bool = False
    """Allow an Ingress, a Route or an outside Service to a cluster that checks no token, and give
    it no default NetworkPolicy. Whoever reaches it can run code in it."""


class Upgrade(Model):
    deadline_minutes: Amount | None = None
    """Replace an outdated pod after this long even if it is busy, which loses its work. By default
    it waits until it is idle."""
    max_unavailable: CountOrPercent = "25%"
    """How many busy workers are replaced at a time once that deadline has passed: a count, or a
    percentage of the workers. At least one."""


class SecretKey(Model):
    name: str
    """The Secret's name."""
    key: str = "password"
    """The key in the Secret."""


class Redis(Model):
    address: Annotated[str, Field(min_length=1)]
    """`host:port`, or `rediss://host:port` for TLS."""
    username: Text | None = None
    """The user, for a Redis with access control lists. It needs Ray 2.41 or later."""
    password_secret: SecretKey | None = None
    """Where the password is."""


class GcsVolume(Model):
    size: Quantity = "10Gi"
    """The claim's size. Raising it restarts nothing, and needs a class that can expand volumes."""
    storage_class_name: str | None = None
    """Its StorageClass. By default the Kubernetes cluster's. Another starts from empty state."""


class FaultTolerance(Model):
    redis: Redis | None = None
    """Keep the head's state in your Redis, so that workers and detached actors outlive the head."""
    volume: Annotated[GcsVolume | None, replaces_head("cluster.fixed_volume")] = None
    """Keep it on a claim that the operator makes, in place of Redis. It needs Ray 2.57 or later."""


class Tls(Model):
    enabled: bool = True
    """False is as `tls: false`."""
    existing_secret: str | None = None
    """Your own Secret with an authority's certificate and key, in place of the operator's."""
    days: Annotated[Amount, Field(gt=0, le=36500)] = 1095
    """How long the certificates hold. After a third of that, the head is replaced once it is
    idle, and all are made anew."""

    @property
    def seconds(self) -> float:
        return self.days * 86400


class History(Model):
    days: Count = 31
    """How long the record of a finished run is kept."""
    runs: Count = 200
    """The most such records that are kept for this cluster. The oldest go first."""


class Storage(Model):
    claim: Text | None = None
    """A PersistentVolumeClaim that all Ray pods can mount and write at once."""
    url: str | None = None
    """`s3://`, `gs://` or `az://`, a bucket and a folder. The pods use their own credentials."""


class ClusterSettings(Model):
    """The cluster keys that a values file and a `RayCluster` write alike."""

    image: Annotated[str, replaces_head("pod_type.fixed_pod")] = DEFAULT_IMAGE
    """The Ray image of every pod type that names none. It needs `bash` and `ray[default]`."""
    packages: Annotated[Requirements, replaces_head("cluster.spec.packages")] = []
    """Python packages for every pod: a list of requirements, or the text of a requirements file.
    They are built once for each image, and the pods copy the result."""
    image_pull_policy: Annotated[Literal["Always", "IfNotPresent", "Never"] | None, IN_THE_POD] = (
        None
    )
    """Pull policy of the Ray containers."""
    image_pull_secrets: Annotated[list[str | Named], IN_THE_POD] = []
    """Pull Secrets of the Ray pods."""
    image_pull_secret: Annotated[str | None, IN_THE_POD] = None
    """One more pull Secret, as forks of the 1.x chart name it."""
    service_account_name: Annotated[str | None, IN_THE_POD] = None
    """The Ray pods' ServiceAccount. Without one they hold no Kubernetes credentials."""
    head_pod_type: Annotated[Text, replaces_head("pod_type.name")] = DEFAULT_HEAD_TYPE
    """The head's pod type."""
    pod_defaults: PodSettings | None = None
    """Pod type keys that every type inherits. The counts, `hosts` and `queue` skip the head."""
    max_workers: Annotated[Count | None, NOTHING] = None
    """Most workers of all types together. By default only the types' own limits hold."""
    upscaling_speed: Annotated[Amount | None, NOTHING] = None
    """A type may have at most this many starting pods for each running one, and always 5. No
    limit by default."""
    idle_timeout_minutes: Annotated[Amount | None, NOTHING] = None
    """How long a worker stays idle before it is removed. Fractions are allowed. By default 5
    minutes, and about 10 s once no driver, job or actor is left."""
    sleep_after_minutes: Annotated[Annotated[Amount, Field(gt=0)] | None, NOTHING] = None
    """Remove the head too after this long without work. A connection wakes it. Never by default."""
    schedules: Annotated[dict[str, Schedule], NOTHING] = {}
    """Hours in which the cluster is awake and has higher minimums, by name."""
    max_cost: Annotated[Amount | None, NOTHING] = None
    """The most that all workers together may cost. Work beyond it waits."""
    downsize: Annotated[bool, NOTHING] = True
    """Replace a worker by cheaper ones when all that it did for an idle timeout would fit them."""
    unschedulable_timeout_minutes: Annotated[Amount, NOTHING] = 10
    """How long a pod may wait for a node before its work goes to another type."""
    queue_timeout_minutes: Annotated[Amount | None, NOTHING] = None
    """How long a pod may wait in a queue before its work goes to another type, if one can take it.
    By default `unschedulableTimeoutMinutes`."""
    join_timeout_minutes: Annotated[Annotated[Amount, Field(gt=0)], NOTHING] = 15
    """How long a running pod may take over its setup commands and Ray's start before it is
    replaced."""
    max_concurrent_runs: Annotated[Annotated[Count, Field(ge=1)] | None, NOTHING] = None
    """The most runs at a time. By default as many as the head has memory for."""
    history: Annotated[History, NOTHING] = Field(default_factory=History)
    """What is kept of finished runs."""
    storage: Annotated[Storage | None, replaces_head("cluster.spec.storage")] = None
    """Where whole logs and large working directories are kept: a `claim` or a `url`."""
    head_service_ports: Annotated[list[ServicePort], PATCH] = []
    """Ports of the head Service."""
    head_service: Annotated[HeadService, PATCH] = Field(default_factory=HeadService)
    """The Service `<cluster>-ray-head`."""
    head_start_ray_commands: Annotated[list[Text], replaces_head("pod_type.start_commands")] = []
    """Commands that start Ray on the head, in place of the default `ray start`."""
    worker_start_ray_commands: Annotated[list[Text], replaces_pod("pod_type.start_commands")] = []
    """Commands that start Ray on a worker. `$RAY_HEAD_IP` is the head's address."""
    auth: Annotated[Auth, replaces_head("cluster.token_secret")] = Field(default_factory=Auth)
    """Token authentication."""
    tls: Annotated[StrictBool | Tls, replaces_head("cluster.tls_authority")] = False
    """Encrypt Ray's own traffic, with both ends verified: `true`, or a map."""
    restricted: Annotated[bool, replaces_pod("cluster.spec.restricted")] = False
    """Make Ray pods meet Pod Security `restricted` and run under any UID."""
    usage_stats: Annotated[bool, replaces_pod("cluster.spec.usage_stats")] = False
    """Let Ray send usage reports and probe cloud metadata."""
    suspend: Annotated[bool, NOTHING] = False
    """Remove all pods, busy ones too, and keep the Service and the token."""
    upgrade: Annotated[Upgrade, NOTHING] = Field(default_factory=Upgrade)
    """How outdated pods are replaced."""
    fault_tolerance: Annotated[
        FaultTolerance, replaces_head("cluster.spec.fault_tolerance.redis")
    ] = Field(default_factory=FaultTolerance)
    """What survives the head's death."""


class Serving(Model):
    service: str
    """The RayService's name."""
    uid: str = ""
    """Its uid."""
    http_port: Port = 8000
    """Where Serve's proxies take HTTP."""
    grpc_port: Port | None = None
    """Where they take gRPC."""
    tls: bool = False
    """They speak HTTPS."""
    workers_have_proxies: bool = True
    """A worker is then ready only while its proxy is healthy."""
    code: str = ""
    """A digest of the service's files, which the cluster has in a Secret of its own."""
    capacity_percent: Annotated[Count, Field(le=100)] = 100
    """The cluster's share of the replicas, and of each `minWorkers`. Below 100 it keeps no idle
    worker."""


class ClusterSpec(ClusterSettings):
    pod_types: list[PodType] = []
    """The kinds of pod in the cluster."""
    worker_default_pod_type: Annotated[str | None, NOTHING] = None
    """Accepted from early 1.x files and ignored. Use `priority` to name a default type."""
    serving: Annotated[Serving | None, replaces_pod("cluster.fixed_serving")] = None
    """A RayService sets this on its own clusters. Their workers outlive the head, and go on
    answering requests."""
