"""A cluster for one run, which Kubernetes removes even if this process is killed.

Its owner is a Job without pods. We keep moving that Job's deadline. Once we stop, it fails, its
time to live of zero deletes it, and the cluster goes with its owner.
"""

import secrets
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial

from rayhelm.clients.kube import JOBS, NETWORK_POLICIES, RAYCLUSTERS, Json
from rayhelm.errors import UserError
from rayhelm.jobs import names
from rayhelm.sdk.target import Target


@dataclass(frozen=True)
class OwnSpec:
    cluster: Json
    """The RayCluster's spec."""
    policy: Callable[[Json], Json] | None
    """With `networkPolicy`, makes that from the RayCluster's metadata."""


def spec_from(paths: Sequence[str], wanted: str | None, say: Callable[[str], object]) -> OwnSpec:
    # Only here, because the rules would slow the start of every run.
    from rayhelm.api.release import ClusterValues
    from rayhelm.api.values import cluster_values
    from rayhelm.manifests.network_policy import policy_from_values
    from rayhelm.sdk.files import DEFAULT_RELEASE, load
    from rayhelm.validation.parsing import parse

    checked = load(paths)
    if errors := [str(finding) for finding in checked.findings if finding.is_error]:
        raise UserError("\n".join(["The values have errors.", *errors]))
    clusters = [each for each in checked.clusters if wanted in (None, each.name)]
    if len(clusters) != 1:
        has = ", ".join(each.name for each in checked.clusters) or "none"
        raise UserError(f"Give one of the values' clusters as NAME. They have: {has}.")
    if clusters[0].serve:
        say("The run's cluster leaves out `serve`, so no application runs on it.")
    spec = clusters[0].spec
    values = cluster_values(checked.values, DEFAULT_RELEASE).get(clusters[0].name, {})
    settings = parse(ClusterValues, values).model.network_policy
    return OwnSpec(
        spec.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude={"serve"}),
        partial(policy_from_values, spec, settings) if settings.enabled else None,
    )


@contextmanager
def own_cluster(target: Target, spec: OwnSpec, user: str, linger_seconds: int) -> Iterator[str]:
    """Gives its name."""
    name = f"run-{secrets.token_hex(4)}"
    metadata = {
        "name": name,
        "namespace": target.namespace,
        "annotations": {names.STARTED_BY: user},
    }
    began = time.time()
    done = threading.Event()

    def keep() -> None:
        while not done.wait(min(linger_seconds / 4, 15)):
            deadline = int(time.time() - began) + linger_seconds
            with suppress(UserError):
                patch = {"spec": {"activeDeadlineSeconds": deadline}}
                target.kube.patch(JOBS, target.namespace, name, patch)

    owner = target.kube.create(JOBS, _owner(metadata, linger_seconds))
    try:
        threading.Thread(target=keep, daemon=True).start()
        owned = {**metadata, "ownerReferences": [JOBS.reference(owner)]}
        if spec.policy:
            # First, so that no pod is ever open.
            target.kube.create(NETWORK_POLICIES, spec.policy(owned))
        target.kube.create(RAYCLUSTERS, RAYCLUSTERS.manifest(owned, spec.cluster))
        yield name
    finally:
        done.set()
        # Should this fail, the deadline does the same, and the job's result matters more.
        with suppress(UserError):
            target.kube.delete(JOBS, target.namespace, name)


def _owner(metadata: Json, linger_seconds: int) -> Json:
    # No pod is ever made of this, but Pod Security would warn of it.
    security = {
        "runAsNonRoot": True,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    container = {"name": "none", "image": "never.invalid/pulled:0", "securityContext": security}
    spec = {
        "parallelism": 0,
        "completions": 1,
        "activeDeadlineSeconds": linger_seconds,
        "ttlSecondsAfterFinished": 0,
        "template": {"spec": {"restartPolicy": "Never", "containers": [container]}},
    }
    return JOBS.manifest(metadata, spec)
