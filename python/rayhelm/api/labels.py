"""Names of labels, annotations and objects. Users' scripts rely on them."""

import re

GROUP = "cluster.ray.io"
API_VERSION = f"{GROUP}/v1"
KIND = "RayCluster"
SERVICE_KIND = "RayService"
RUN_KIND = "RayRun"

# On every pod, Service and Secret that the operator makes.
CLUSTER = "ray-cluster-name"
MANAGED_BY = "app.kubernetes.io/managed-by"
MANAGER = "rayhelm"
# The chart puts it on a RayCluster and the operator hands it down, so that cleanup can tell whose
# an object is once its owner reference is gone. Argo CD may overwrite app.kubernetes.io/instance.
RELEASE = f"{GROUP}/release"

ROLE = "ray-node-type"
HEAD = "head"
WORKER = "worker"
IMAGE_CHECK = "image-check"
WAKER = "waker"
GUARD = "guard"
REDIS_SWEEP = "redis-sweep"
POD_TYPE = "ray-user-node-type"
COMPONENT = f"{GROUP}/component"
LEGACY_COMPONENT = "component"
WAKER_ID = f"{GROUP}/waker-id"
# With a RayService's name: on all its clusters and pods, and on the pods that may take requests.
SERVICE = f"{GROUP}/service"
SERVES = f"{GROUP}/serves"
# On the hosts of a group, and on their nodes in Ray.
HOST_GROUP = f"{GROUP}/group"
GROUP_INDEX = f"{GROUP}/group-index"
HOST_INDEX = f"{GROUP}/host-index"
HOSTS = f"{GROUP}/hosts"
# On a pod whose node is lost: since when it has been silent, in seconds since the epoch.
LOST = f"{GROUP}/lost"
# Those of a pod that are the operator's, beside all under GROUP.
OWN_LABELS = (CLUSTER, MANAGED_BY, ROLE, POD_TYPE)

# Annotations on pods.
TEMPLATE_HASH = f"{GROUP}/template-hash"
# Beside an older hash and not in its place, so that a rollback restarts no pod either.
RESTAMPED_HASH = f"{GROUP}/restamped-hash"
SESSION = f"{GROUP}/session"  # Only workers of a head's session can join it.
HEAD_SPEC = f"{GROUP}/spec"  # The last spec that the head fitted.
BUILD_ORDER = f"{GROUP}/build-order"  # What a head needs to know of earlier builds of `packages`.
START_SCRIPT = f"{GROUP}/start-script"
CERTIFICATE = f"{GROUP}/certificate"  # With `tls`. It is empty until the pod has an address.
SERVICE_UID = f"{GROUP}/service-uid"
PROXY_HOOK = f"{GROUP}/proxy-hook"
OUTDATED_SINCE = f"{GROUP}/outdated-since"  # When its deadline began to run.
REPLACES = f"{GROUP}/replaces"  # The busy outdated worker whose place it takes.
DRAINED_AT = f"{GROUP}/drained-at"  # When the drain of its group began.
BRIEF_TOLERATIONS = f"{GROUP}/brief-tolerations"  # We have shortened them until it runs.
SPENT = f"{GROUP}/spent"
METADATA = f"{GROUP}/metadata"  # Its hash, and the labels and annotations that it was given.
# What the Cluster Autoscaler and Karpenter go by.
EVICTABLE = "cluster-autoscaler.kubernetes.io/safe-to-evict"
NO_DISRUPTION = "karpenter.sh/do-not-disrupt"
# Kubernetes refuses to change these on a pod.
APPARMOR_PREFIX = "container.apparmor.security.beta.kubernetes.io/"

# On the head Service: the annotations that came from the spec, so that a removed one goes.
OWN_ANNOTATIONS = f"{GROUP}/own-annotations"
# There too, for as long as the cluster has a claim for its GCS.
GCS_CLAIM = f"{GROUP}/gcs-claim"
# On a RayService's cluster: what it runs, and how far it has come.
RECORD = f"{GROUP}/record"
PROMOTED = f"{GROUP}/promoted"  # From `rayhelm promote`: the `canary` of that record.
INHERITED_BUILDS = f"{GROUP}/inherited-builds"

# On the record of a session in Redis. The label has the RayCluster's uid.
REDIS_KEYS_OF = f"{GROUP}/redis-keys-of"
REDIS_ADDRESS = f"{GROUP}/redis-address"
ABANDONED = f"{GROUP}/abandoned"
ORIGINAL_UID = f"{GROUP}/original-uid"

OPERATOR_LEASE = "rayhelm-operator"
SERVICES_LEASE = "rayhelm-services"
RUNS_LEASE = "rayhelm-runs"
TOKEN_KEY = "token"
RAY_CONTAINER = "ray-node"


def head_service_name(cluster: str) -> str:
    return f"{cluster}-ray-head"


def hosts_service_name(cluster: str) -> str:
    return f"{cluster}-ray-pods"


def code_secret_name(cluster: str) -> str:
    return f"{cluster}-ray-code"


def gcs_claim_name(cluster: str) -> str:
    return f"{cluster}-ray-gcs"


def waker_component(cluster: str) -> str:
    return f"{cluster}-ray-wake"


def token_secret_name(cluster: str) -> str:
    return f"{cluster}-ray-token"


def tls_secret_name(cluster: str) -> str:
    return f"{cluster}-ray-tls"


def authority_secret_name(cluster: str) -> str:
    return f"{cluster}-ray-authority"


def token_copy_name(head_pod: str) -> str:
    return f"{head_pod}-token"


def serve_service_name(service: str) -> str:
    return f"{service[:53]}-serve-svc"


def disruption_budget_name(service: str) -> str:
    return f"{service}-ray-serve"


def default_policy_name(cluster: str) -> str:
    return f"{cluster}-ray-default"


def proxy_port(service_port: str) -> str:
    """The name on a pod of the port that the Serve Service calls `serve` or `grpc`."""
    return f"proxy-{service_port}"


def kebab(type_name: str) -> str:
    """Turn `rayWorkerType` or `gpu_large` into words that fit in an object's name."""
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "-", type_name)
    return re.sub(r"[^a-z0-9]+", "-", spaced.lower()).strip("-")


def pod_name_prefix(cluster: str, type_name: str) -> str:
    """Leave room for five random characters in a host name of 63."""
    return f"{cluster}-{kebab(type_name)}"[:57].rstrip("-.") + "-"


def group_name_prefix(cluster: str, type_name: str) -> str:
    """Leave room for a host's index too."""
    return pod_name_prefix(cluster, type_name)[:52].rstrip("-") + "-"


def hostname(type_name: str, group_index: int, host_index: int) -> str:
    return f"{kebab(type_name)[:50]}-{group_index}-{host_index}"
