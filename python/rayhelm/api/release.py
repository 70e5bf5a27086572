"""A whole values file: the cluster keys, and the keys that only the chart reads."""

from typing import Annotated, Any, Literal

from pydantic import Field

from rayhelm.api.fields import Count, Model, Text
from rayhelm.api.jobs import Job
from rayhelm.api.model import ClusterSettings, PodSettings
from rayhelm.api.podconfig import EnvVar, Named, Resources
from rayhelm.api.serve import Serve


class Exposure(Model):
    enabled: bool = False
    """Create it."""
    host: str | None = None
    """The host name. Each cluster needs its own."""
    port: str = "dashboard"
    """The name of the head Service's port to expose: `dashboard` (which also takes jobs),
    `ray-serve` (with `serve`, the Serve Service), or one of `headServicePorts`."""
    annotations: dict[str, Text] = {}
    """Its annotations."""


class Ingress(Exposure):
    class_name: str | None = None
    """The IngressClass. By default the Kubernetes cluster's."""
    tls_secret: str | None = None
    """The Secret with the host's certificate. Without TLS the token travels in the clear."""


class NetworkPolicy(Model):
    enabled: bool = False
    """Close the Ray pods to all but each other, the operator and the peers below."""
    clients: list[dict[str, Any]] | None = None
    """NetworkPolicy peers that may reach the head Service's ports. By default all pods of the
    namespace. An ingress controller or a router must be listed."""
    scrapers: list[dict[str, Any]] = []
    """NetworkPolicy peers that may read Ray's metrics."""
    operator_namespace: str | None = None
    """The one namespace whose operator may reach the Ray pods. By default any."""


class Mesh(Model):
    enabled: bool = False
    """Create a headless Service that lists every port of the Ray pods, as Istio's strict mTLS
    needs. Ray's ports must then be fixed in `rayStartParams`."""


class ClusterValues(ClusterSettings):
    """The keys of one cluster: at the top of a values file, or in an entry of `clusters`."""

    pod_types: dict[str, PodSettings] = {}
    """The kinds of pod, by name. A missing `rayHeadType` is a head of 1 CPU and 2Gi that takes no
    tasks. A cluster with no worker type gets `rayWorkerType`."""
    serve: Serve | None = None
    """Serve applications to keep running. With it the cluster is a `RayService`."""
    ingress: Ingress = Field(default_factory=Ingress)
    """An Ingress to the head Service."""
    route: Exposure = Field(default_factory=Exposure)
    """An OpenShift Route to the head Service, with TLS at the router."""
    network_policy: NetworkPolicy = Field(default_factory=NetworkPolicy)
    """Who may connect to the Ray pods."""
    mesh: Mesh = Field(default_factory=Mesh)
    """What a service mesh needs to carry Ray's own traffic."""


class Operator(Model):
    image: str | None = None
    """An image of your own for the operator and the hook Jobs, built from the `Dockerfile`.
    Without it they run the code that the chart carries, on `baseImage`."""
    base_image: str | None = None
    """The stock Ray image that runs the carried code. Set it to use a mirror."""
    image_pull_policy: Literal["Always", "IfNotPresent", "Never"] | None = None
    """Its pull policy."""
    image_pull_secrets: list[str | Named] = []
    """Its pull Secrets."""
    replicas: Count = 1
    """One replica serves a namespace, and another takes over when it dies. Those of an operator
    for all namespaces each serve a share."""
    ray_services: bool | None = None
    """Serve `RayService`s too, which takes more rights. By default on where a cluster of the
    release has `serve`, or the operator serves all namespaces."""
    ray_runs: bool | None = None
    """Serve `RayRun`s, which `jobs` and `rayhelm run` need. On by default, except in a release
    without `jobs` where only an earlier version's CRDs are installed."""
    volume_claims: bool | None = None
    """Ask for the rights on PersistentVolumeClaims, which `faultTolerance.volume` needs. By default
    on where a cluster of the release has that key."""
    network_policies: bool = True
    """Ask for the rights on NetworkPolicies, with which it closes a cluster whose Ray is before
    2.52. Turn it off where you may not grant them."""
    log_format: Literal["text", "json"] = "text"
    """The form of the operator's log."""
    resources: Resources | None = None
    """Requests and limits, merged over those in the chart's `values.yaml`."""
    env: list[EnvVar] = []
    """More environment for the operator and the hook Jobs, as a Kubernetes `env` list."""
    node_selector: dict[str, Text] = {}
    """Node selector of the operator and the hook Jobs."""
    tolerations: list[dict[str, Any]] = []
    """Tolerations of the operator and the hook Jobs."""
    affinity: dict[str, Any] = {}
    """Affinity of the operator."""
    priority_class_name: str | None = None
    """PriorityClass of the operator."""
    pod_labels: dict[str, Text] = {}
    """More labels on the operator's pods."""
    pod_annotations: dict[str, Text] = {}
    """Annotations on the operator's pods."""
    pod_security_context: dict[str, Any] = {}
    """Merged over the security context of the operator's and the hook Jobs' pods, for a policy
    that asks for a certain `runAsUser`."""


class Hooks(Model):
    preflight: bool = True
    """Validate the values, and try the pods with a dry run, before an install or an upgrade."""
    cleanup: bool = True
    """Remove what the release left behind after an uninstall."""
    resources: Resources | None = None
    """Requests and limits of the hook Jobs, merged over those in the chart's `values.yaml`."""
    pod_labels: dict[str, Text] = {}
    """More labels on the pods of the hooks and of `helm test`."""
    pod_annotations: dict[str, Text] = {}
    """Annotations on those pods, for instance to keep out a sidecar that would never exit."""
    show_logs: bool | None = None
    """Have Helm print the hooks' logs. By default only Helm's own command is asked to, since the
    request crashes Flux's helm-controller."""
    timeout_seconds: Annotated[Count, Field(gt=0)] | None = None
    """How long a hook may take, with the wait for a node and for its image. The default is in the
    chart's `values.yaml`."""
    test_timeout_seconds: Count = 240
    """How long `helm test` waits for its task. Keep Helm's `--timeout` a minute above it."""


class Monitoring(Model):
    operator_monitor: bool = False
    """A PodMonitor for the operator's metrics."""
    ray_monitor: bool = False
    """A PodMonitor for Ray's own metrics."""
    alerts: bool = False
    """A PrometheusRule with alerts on the operator's metrics."""
    dashboard: bool = False
    """A ConfigMap with a Grafana dashboard, labelled for Grafana's sidecar."""
    labels: dict[str, Text] = {}
    """Labels on all of these, by which your Prometheus selects them."""
    interval: str | None = None
    """The scrape interval, such as `30s`. By default Prometheus's own."""


class Values(ClusterValues):
    operator_only: bool = False
    """Install the operator and no cluster."""
    cluster_only: bool = False
    """Install clusters and no operator. Another release's operator must serve them."""
    namespaced_operator: bool | None = None
    """Serve only the release's namespace, with a Role. By default true, unless `operatorOnly`."""
    operator_namespace: str | None = None
    """Where a cluster-wide operator runs; it must exist. By default the release's namespace."""
    operator_image: str | None = None
    """Named a Ray image in the 1.x chart. Ignored: see `operator.image`."""
    operator: Operator = Field(default_factory=Operator)
    """The operator's Deployment."""
    hooks: Hooks = Field(default_factory=Hooks)
    """The Jobs that Helm runs around an install, an uninstall and a test."""
    monitoring: Monitoring = Field(default_factory=Monitoring)
    """Objects for the Prometheus Operator and Grafana."""
    clusters: dict[str, ClusterValues] = {}
    """Clusters by name, each merged over the top-level cluster keys: maps key by key, lists whole,
    and a `null` removes. With none there is one cluster, named after the release."""
    jobs: dict[str, Job] = {}
    """Jobs by name, each run once or on a schedule. A `null` removes one."""
    global_values: dict[str, Any] = Field({}, alias="global")
    """Helm hands it to every subchart. Unused."""
    enabled: bool = True
    """For a parent chart's `condition`. Unused."""

    @property
    def cluster_wide(self) -> bool:
        """Whether the release runs an operator that serves all namespaces."""
        if self.cluster_only:
            return False
        if self.namespaced_operator is None:
            return self.operator_only
        return not self.namespaced_operator
