"""Builds the objects that the operator creates, as plain dicts. No I/O."""

from rayhelm.api import labels
from rayhelm.api.cluster import Cluster
from rayhelm.api.labels import head_service_name
from rayhelm.api.merge import Json
from rayhelm.manifests.gcs_volume import gcs_claim
from rayhelm.manifests.group import hosts_service
from rayhelm.manifests.head import head_pod
from rayhelm.manifests.head_service import head_service
from rayhelm.manifests.identity import Owner, session_of, template_hash
from rayhelm.manifests.pod import HeadLink, ray_pod
from rayhelm.manifests.ray_service import first_member, serve_service, stable_head_service
from rayhelm.manifests.secret import token_secret
from rayhelm.validation.serve_reader import read_serve_config

__all__ = [
    "HeadLink",
    "Owner",
    "head_pod",
    "head_service",
    "manifests",
    "ray_pod",
    "session_of",
    "template_hash",
    "token_secret",
]


def manifests(
    cluster: Cluster, namespace: str, release: str | None = None, uid: str = ""
) -> list[Json]:
    """Return the Service, the head and one worker of each type, for a cluster that is not yet made.

    The Service's name stands where the operator will put the head's address. The head's claim and
    the Service of the groups' hosts follow. For a RayService the pods are its first cluster's, and
    the Serve Service comes last.
    """
    if cluster.serve:
        parent = Owner(cluster.name, namespace, uid, release, labels.SERVICE_KIND)
        member = first_member(cluster, parent)
        return [
            stable_head_service(cluster, parent, member.name),
            *manifests(member, namespace, release, uid)[1:],
            serve_service(cluster, parent, read_serve_config(cluster.serve)),
        ]
    owner = Owner(cluster.name, namespace, uid, release)
    link = HeadLink(session_of(cluster, owner, head_id=""), head_service_name(cluster.name))
    workers = (ray_pod(cluster, each, owner, link) for each in cluster.workers.values())
    pods = [head_pod(cluster, owner, link.session), *workers]
    claim = gcs_claim(cluster.volume, owner) if cluster.volume else None
    others = claim, hosts_service(cluster, owner)
    return [head_service(cluster, owner), *pods, *filter(None, others)]
