"""Reads and writes a cluster's claim by its name, which takes no right to list or watch."""

import math

from rayhelm.api import labels
from rayhelm.api.cluster import Cluster
from rayhelm.clients.kube import VOLUME_CLAIMS, ApiError, Json, annotations
from rayhelm.manifests.gcs_volume import gcs_claim, size_request
from rayhelm.operator.cluster.results import Results
from rayhelm.operator.cluster.seen import Seen
from rayhelm.operator.cluster.volume.claim import Claim, read_claim
from rayhelm.operator.cluster.volume.plan import ClaimPlan
from rayhelm.operator.runtime.api import is_transient
from rayhelm.operator.runtime.controller import Context
from rayhelm.state.faults import Fault
from rayhelm.state.pod import Pod

_USUAL_SECONDS = 60


class ClaimReader:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._claim, self._read_at, self._read_for = Claim(), -math.inf, object()

    async def look(self, cluster: Cluster, head: Pod | None, service: Json | None) -> Claim | None:
        """Afresh until a head has started on it, and then seldom."""
        is_noted = service is not None and labels.GCS_CLAIM in annotations(service)
        if not (cluster.volume or is_noted) and self._claim.is_lost:
            return None
        metadata, now = self._context.resource["metadata"], self._context.env.monotonic()
        is_urgent = cluster.volume and not (cluster.spec.suspend or (head and head.started))
        occasion = metadata["generation"], head and head.name
        if is_urgent or occasion != self._read_for or now > self._read_at + _USUAL_SECONDS:
            self._read_at, self._read_for = now, occasion
            self._claim = await self._read(labels.gcs_claim_name(cluster.name), metadata["uid"])
        return self._claim

    async def _read(self, name: str, cluster_uid: str) -> Claim:
        try:
            stored = await self._context.api.get(VOLUME_CLAIMS, name)
        except ApiError as error:
            refusal = None if is_transient(error) else _refusal("read", name, error)
            return Claim(is_unknown=True, refusal=refusal)
        return read_claim(stored, cluster_uid) if stored else Claim()


async def write_claim(context: Context, seen: Seen, plan: ClaimPlan, results: Results) -> None:
    api, volume, claim = context.api, seen.target.wanted.volume, seen.claim or Claim()
    name = labels.gcs_claim_name(seen.cluster.name)
    if plan.step == "warn" and claim.refusal:
        told = f"If the claim {name} is still there, delete it. {claim.refusal.message}"
        context.events.record(claim.refusal.reason, told, warning=True)
        return
    try:
        if plan.step == "delete" or volume is None:
            await api.delete(VOLUME_CLAIMS, name, claim.uid, None, None)
            notice = "ClaimDeleted", f"Deleted the claim {name}, which the spec no longer asks for."
        elif plan.step == "grow":
            await api.patch(VOLUME_CLAIMS, name, claim.uid, {}, size_request(volume))
            notice = "ClaimGrown", f"Asked for {volume.size} on the claim {name}."
        else:
            await api.create(VOLUME_CLAIMS, gcs_claim(volume, seen.target.owner))
            notice = "ClaimCreated", f"Created the claim {name}. The head starts with empty state."
    except ApiError as error:
        fault = _refusal(str(plan.step), name, error)
        if plan.is_awaited:
            results.upkeep_error = fault, is_transient(error)
        else:
            context.events.record(fault.reason, fault.message, warning=True)
    else:
        results.notices.append(notice)
        results.has_new_room = plan.step != "delete"
    context.wake()


def _refusal(verb: str, name: str, error: ApiError) -> Fault:
    fix = " Set operator.volumeClaims where the operator is installed." * error.missing_right
    return Fault("ClaimRefused", f"Could not {verb} the claim {name}: {error}{fix}")
