"""Whose an object is, what it was made from, and which head it can join."""

import hashlib
import json
from dataclasses import dataclass
from operator import attrgetter, methodcaller
from types import SimpleNamespace

from rayhelm.api import labels
from rayhelm.api.changes import changes_of
from rayhelm.api.cluster import Cluster, ResolvedType
from rayhelm.api.merge import Json
from rayhelm.api.model import ClusterSpec, FaultTolerance, PodSettings
from rayhelm.api.tls import is_encrypted

HASH_VERSION = "2-"
_MODELS = PodSettings, ClusterSpec, FaultTolerance
_HASHED = {x.hashed for of in _MODELS for x in changes_of(of).values()} - {""}


@dataclass(frozen=True)
class Owner:
    """The RayCluster or RayService that objects are made for. It has no uid before it exists."""

    name: str
    namespace: str
    uid: str = ""
    release: str | None = None
    kind: str = labels.KIND

    @property
    def place(self) -> tuple[str, str]:
        return self.namespace, self.name

    def metadata(self) -> Json:
        own_labels = {labels.CLUSTER: self.name, labels.MANAGED_BY: labels.MANAGER}
        if self.release:
            own_labels[labels.RELEASE] = self.release
        if self.kind == labels.SERVICE_KIND:
            own_labels[labels.SERVICE] = self.name
        metadata: Json = {"namespace": self.namespace, "labels": own_labels}
        if self.uid:
            # No blockOwnerDeletion: it would need a right on rayclusters/finalizers.
            metadata["ownerReferences"] = [{**self.reference(), "controller": True}]
        return metadata

    def reference(self) -> Json:
        return {
            "apiVersion": labels.API_VERSION,
            "kind": self.kind,
            "name": self.name,
            "uid": self.uid,
        }


def template_hash(cluster: Cluster, pod_type: ResolvedType) -> str:
    """Digest what the user asked of a pod, not what we built: a new operator restarts nothing.

    Empty settings are left out, so that a new key changes no existing hash.
    """
    subject = SimpleNamespace(cluster=cluster, pod_type=pod_type)
    return HASH_VERSION + digest({x: value for x in _HASHED if (value := attrgetter(x)(subject))})


def session_of(cluster: Cluster, owner: Owner, head_id: str, claim_uid: str = "") -> str:
    """Name the state that a head serves. Only workers of the same session can join it.

    With Redis or a volume it also names the state there: it outlives a head, but neither the
    RayCluster, nor its claim, nor a change of Ray.
    """
    if not cluster.keeps_state:
        return head_id
    redis = cluster.spec.fault_tolerance.redis
    place = redis.address if redis else claim_uid
    joined_by = [cluster.head.image, cluster.token_secret, cluster.ports.gcs, place]
    if is_encrypted(cluster):
        joined_by.append(cluster.tls_authority)
    return f"{owner.uid}-{digest(joined_by)}"


def next_session(cluster: Cluster, owner: Owner, last: str, generation: int, claim_uid: str) -> str:
    """Name the stored state that the next head takes over, after the session `last`.

    The generation keeps a return to an earlier image from finding that image's state again.
    """
    first = session_of(cluster, owner, "", claim_uid)
    if not first or not last:
        return first
    return last if last.startswith(first) else f"{first}-{generation}"


def digest(value: object) -> str:
    text = json.dumps(value, sort_keys=True, default=methodcaller("model_dump", exclude_none=True))
    return hashlib.sha256(text.encode()).hexdigest()[:16]
