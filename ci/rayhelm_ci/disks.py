"""A STAND-IN for a storage provisioner, which the local cluster lacks.

One pod, the *holder*, has a folder for each disk, and shows them in /disks. The disks are of a
StorageClass that is named after the namespace. They take no `fsGroup`, and attach to no node.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from rayhelm.api.merge import Json
from rayhelm_ci.common import run

HOLDER = "disks"


@contextmanager
def disks(namespace: str, image: str, count: int = 1, source: Json | None = None) -> Iterator[str]:
    """Gives the class. `source` is the holder's volume, by default an `emptyDir` on its node."""
    kubectl, source = ("kubectl", "--namespace", namespace), source or {"emptyDir": {}}
    run(*kubectl, "create", "--filename=-", input=json.dumps(_holder(image, source)))
    run(*kubectl, "wait", f"pod/{HOLDER}", "--for=condition=Ready", "--timeout=200s")
    in_holder = (*kubectl, "exec", HOLDER, "--")
    run(*in_holder, "mkdir", "--mode=777", *(f"/disks/{number}" for number in range(count)))
    uid = run(*kubectl, "get", f"pod/{HOLDER}", "--output=jsonpath={.metadata.uid}")
    empty_dir = f"/var/lib/kubelet/pods/{uid}/volumes/kubernetes.io~empty-dir/{HOLDER}"
    root = source["hostPath"]["path"] if "hostPath" in source else empty_dir
    items = [_storage_class(namespace), *(_disk(namespace, root, n) for n in range(count))]
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
    run("kubectl", "create", "--filename=-", input=listed)
    try:
        yield namespace
    finally:
        run("kubectl", "delete", "--filename=-", "--wait=false", input=listed)
        if "hostPath" in source:
            run(*in_holder, "find", "/disks", "-mindepth", "1", "-delete")


def _holder(image: str, source: Json) -> Json:
    # The kubelet makes a folder of the node's for root alone.
    user = {"runAsUser": 0} if "hostPath" in source else {"runAsNonRoot": True}
    # And root must be able to remove what the heads have written there.
    rights = {"drop": ["ALL"], "add": ["DAC_OVERRIDE"] if "hostPath" in source else []}
    container = {
        "name": HOLDER,
        "image": image,
        "command": ["sleep", "infinity"],
        "volumeMounts": [{"name": HOLDER, "mountPath": "/disks"}],
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": rights},
    }
    spec = {
        "containers": [container],
        "volumes": [{"name": HOLDER, **source}],
        "securityContext": {**user, "seccompProfile": {"type": "RuntimeDefault"}},
        "terminationGracePeriodSeconds": 0,
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": HOLDER}, "spec": spec}


def _storage_class(name: str) -> Json:
    kind = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": name}}
    return {**kind, "provisioner": "kubernetes.io/no-provisioner", "allowVolumeExpansion": True}


def _disk(storage_class: str, root: str, number: int) -> Json:
    spec = {
        "storageClassName": storage_class,
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "10Gi"},
        "hostPath": {"path": f"{root}/{number}"},
    }
    metadata = {"name": f"{storage_class}-{number}"}
    return {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": metadata, "spec": spec}
