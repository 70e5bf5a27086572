"""Whether the head of a cluster with `faultTolerance.volume` would get its claim."""

from collections.abc import Iterator

from rayhelm.api import labels
from rayhelm.api.keys import Keys
from rayhelm.clients.kube import VOLUME_CLAIMS, ApiError, Json, Kube, label
from rayhelm.validation.findings import Finding, warning
from rayhelm_hooks.dry_run import judge


def check_claim(kube: Kube, claim: Json, keys: Keys) -> Iterator[Finding]:
    name, cluster = claim["metadata"]["name"], label(claim, labels.CLUSTER)
    if found := kube.get(VOLUME_CLAIMS, kube.namespace, name):
        if not found["metadata"].get("ownerReferences") or label(found, labels.CLUSTER) != cluster:
            message = f"The claim {name} exists and is not {cluster}'s, which cannot start."
            fix = f"Rename the cluster, or run: kubectl -n {kube.namespace} delete pvc {name}"
            yield warning("claim-taken", keys, message, fix)
        return
    try:
        admitted = kube.create(VOLUME_CLAIMS, claim, dry_run=True)
    except ApiError as refusal:
        yield judge(refusal, VOLUME_CLAIMS, keys, needed_now=False)
        return
    if "storageClassName" not in admitted["spec"]:
        message = "There is no default StorageClass, so the head would wait for a volume."
        fix = "Set storageClassName to one that `kubectl get storageclass` lists."
        yield warning("no-storage-class", keys, message, fix)
