"""The short-lived pod that reads a cluster's storage when no head can."""

import copy
import re

from rayhelm.api import labels
from rayhelm.api.cluster import Cluster
from rayhelm.api.merge import Json
from rayhelm.api.run import StorageAccess
from rayhelm.api.template import literal_env
from rayhelm.in_pod.storage.layout import Settings
from rayhelm.in_pod.supervisor.plan import CODE_VARIABLE, LAUNCHER
from rayhelm.manifests.head import NEVER_READY, starting_spec
from rayhelm.manifests.parts import picked
from rayhelm.manifests.storage import mount_claim, root_of, settings_variable, storage_program

READER_OF = f"{labels.GROUP}/storage-reader"
_SIZE = {"requests": {"cpu": "10m", "memory": "128Mi"}, "limits": {"cpu": "1", "memory": "512Mi"}}
_MAY_HOLD_CREDENTIALS = {"secret", "configMap", "projected", "csi"}
_FOR_A_BUCKET = re.compile(r"(AWS|AZURE|GOOGLE|REQUESTS|SSL)_.*|(HTTPS?|NO)_PROXY", re.IGNORECASE)
# Of those, the ones that a record may show. Any other could be a key.
_PUBLIC = re.compile(
    r".*_(REGION|URL(_S3)?|PROFILE|FILE|BUNDLE|ARN|DISABLED|ACCOUNT|(CLIENT|TENANT)_ID"
    r"|PROJECT|CREDENTIALS|PROXY)=[^@{]*",
    re.IGNORECASE,
)
_LONGEST_SECONDS = 4 * 3600


def storage_access(cluster: Cluster, *, for_a_record: bool = True) -> StorageAccess | None:
    """The head's image and identity. Who may read a record must find no secret in it."""
    if (storage := cluster.spec.storage) is None:
        return None
    spec, head = starting_spec(cluster, cluster.head), copy.deepcopy(cluster.head.pod)
    container, ray = spec["containers"][0], head["spec"]["containers"][0]
    if storage.url:
        container["env"] = [x for x in ray.get("env", []) if not for_a_record or _is_recorded(x)]
        volumes = [x for x in head["spec"].get("volumes", []) if x.keys() & _MAY_HOLD_CREDENTIALS]
        names = {each["name"] for each in volumes}
        container["volumeMounts"] = [x for x in ray.get("volumeMounts", []) if x["name"] in names]
        spec |= {"volumes": volumes, **picked(head["spec"], ("dnsConfig", "hostAliases"))}
    else:
        container.pop("envFrom", None)
        container["env"] = []
        mount_claim(storage, spec)
    # A cloud may give an identity by these. Ours would have the operator take the pod for its own.
    metadata = {
        kind: {
            k: v for k, v in given.items() if k not in labels.OWN_LABELS and labels.GROUP not in k
        }
        for kind, given in picked(head["metadata"], ("labels", "annotations")).items()
    }
    return StorageAccess(root=root_of(storage), pod={"metadata": metadata, "spec": spec})


def _is_recorded(variable: Json) -> bool:
    name, value = variable["name"], variable.get("value")
    return bool(
        _FOR_A_BUCKET.fullmatch(name) and (value is None or _PUBLIC.fullmatch(f"{name}={value}"))
    )


def reader_job(access: StorageAccess, name: str, namespace: str, token_digest: str) -> Json:
    """A Job, because Kubernetes removes that by itself if the command is killed."""
    pod = copy.deepcopy(access.pod)
    own = {READER_OF: name}
    pod["metadata"]["labels"] = pod["metadata"].get("labels", {}) | own
    pod["spec"] |= {"restartPolicy": "Never", "terminationGracePeriodSeconds": 1, **NEVER_READY}
    container = pod["spec"]["containers"][0]
    container["env"] += [
        settings_variable(Settings(access.root, namespace, token_digest=token_digest)),
        *literal_env({CODE_VARIABLE: storage_program()}),
    ]
    container |= {
        "name": "reader",
        "command": ["python3", "-c", LAUNCHER],
        "resources": _SIZE,
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    limits = {"backoffLimit": 0, "activeDeadlineSeconds": _LONGEST_SECONDS}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, "namespace": namespace, "labels": own},
        "spec": {"template": pod, "ttlSecondsAfterFinished": 10, **limits},
    }
