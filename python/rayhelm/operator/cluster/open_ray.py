"""Closes a cluster whose Ray ignores the token with a NetworkPolicy, and says so.

Policies add up. So the default one leaves out each pod that another policy selects: there it could
only admit more.
"""

import asyncio
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from rayhelm.api import labels
from rayhelm.api.cluster import Cluster
from rayhelm.api.images import FIRST_RAY_WITH_AUTH, Image, Version, version_text
from rayhelm.api.status import AUTHENTICATED, ClusterStatus, Condition
from rayhelm.clients.kube import NETWORK_POLICIES, Json
from rayhelm.errors import RayhelmError
from rayhelm.manifests import HeadLink, ray_pod
from rayhelm.manifests.network_policy import default_policy, selects
from rayhelm.manifests.waker import waker_pod
from rayhelm.operator.cluster.head.gcs_watch import HeadWatch
from rayhelm.operator.runtime.api import is_transient
from rayhelm.operator.runtime.controller import Context
from rayhelm.operator.runtime.environment import Environment
from rayhelm.operator.runtime.informer import Informer, Watch, without_managed_fields
from rayhelm.operator.runtime.retry import Retry
from rayhelm.operator.shared.conditions import condition
from rayhelm.operator.shared.writes import Settled, needed_write, settled_as
from rayhelm.state.faults import Fault
from rayhelm.state.pod import owner_uid
from rayhelm.state.target import Target

_FIRST_LIST_SECONDS = 0.25
_OPEN = "Whoever reaches its head can run code in it."
_SWITCH = "auth.allowUnauthenticatedExposure"


def _concerns(policy: Json) -> str:
    """A default policy concerns only its cluster's uid, and any other one its whole namespace."""
    is_default = policy["metadata"].get("labels", {}).get(labels.MANAGED_BY) == labels.MANAGER
    return owner_uid(policy) if is_default else str(policy["metadata"]["namespace"])


class PolicyCache:
    """All NetworkPolicies. Their watch begins when a cluster first needs one, and may fail."""

    def __init__(self, env: Environment, scope: str | None) -> None:
        watch = Watch(NETWORK_POLICIES, "", without_managed_fields, _concerns)
        self.informer = Informer(env, watch, scope, self._on_change)
        self._readers: dict[str, dict[Callable[[], None], None]] = {}
        self._is_started = False

    def read(self, subject: str, wake: Callable[[], None]) -> Mapping[str, Json]:
        """Those that concern a namespace or a uid. Each change calls `wake`, until `leave`."""
        if not self._is_started:
            self._is_started = True
            self.informer.start()
        self._readers.setdefault(subject, {})[wake] = None
        return self.informer.owned_by(subject)

    def leave(self, subject: str, wake: Callable[[], None]) -> None:
        readers = self._readers.get(subject, {})
        readers.pop(wake, None)
        if not readers:
            self._readers.pop(subject, None)

    def _on_change(self, _: str, subject: str) -> None:
        for wake in self._readers.get(subject, ()):
            wake()


@dataclass(frozen=True)
class _Plan:
    policy: Json | None
    state: Fault
    """What guards the cluster once that is done."""


class OpenRayGuard:
    def __init__(self, context: Context, cache: PolicyCache) -> None:
        self._context = context
        self._cache = cache
        self._subjects = [context.resource["metadata"][key] for key in ("namespace", "uid")]
        self._retry = Retry(context.env.monotonic)
        self._plan: tuple[object, _Plan] | None = None
        self._settled: Settled = {}

    async def keep(
        self, wanted: Cluster, target: Target, watch: HeadWatch | None, before: ClusterStatus
    ) -> Condition | None:
        """Return the condition of a cluster without authentication."""
        context, informer = self._context, self._cache.informer
        reported = watch.versions[0] if watch and watch.versions else before.ray_version
        version = _ray_version(reported, target.cluster)
        is_open = bool(target.cluster.token_secret and version and version < FIRST_RAY_WITH_AUTH)
        said = before.condition(AUTHENTICATED)
        if not (is_open or said):
            return None
        others, own = (self._cache.read(each, context.wake) for each in self._subjects)
        if not (informer.has_listed or informer.error):
            asyncio.get_running_loop().call_later(_FIRST_LIST_SECONDS, context.wake)
            return said
        plan = self._plan_for(wanted, target, others)
        trouble = informer.error
        if informer.has_listed:
            live = own.get(labels.default_policy_name(wanted.name))
            trouble = await self._write(plan.policy if is_open else None, live)
        if not (is_open and version):
            # The condition is what tells a later operator that there is a policy to remove.
            return said if trouble and (own or is_transient(trouble)) else None
        state = plan.state
        if trouble and (plan.policy or own):
            state = Fault("Open", f"{_OPEN} The operator cannot keep its NetworkPolicy: {trouble}")
        message = (
            f"The cluster has no authentication: Ray {version_text(version)} ignores the token, "
            f"which needs Ray {version_text(FIRST_RAY_WITH_AUTH)}. {state.message}"
        )
        if said is None or said.reason != state.reason:
            context.events.record("NoAuthentication", message, warning=True)
        return condition(before, AUTHENTICATED, False, state.reason, message, context.env.now())

    def close(self) -> None:
        for subject in self._subjects:
            self._cache.leave(subject, self._context.wake)

    def _plan_for(self, wanted: Cluster, target: Target, policies: Mapping[str, Json]) -> _Plan:
        others = {
            name: policy["spec"].get("podSelector", {})
            for name, policy in policies.items()
            if "Ingress" in policy["spec"]["policyTypes"]
        }
        inputs = wanted, target, others
        if self._plan is None or self._plan[0] != inputs:
            self._plan = inputs, _plan(wanted, target, others, self._context.env.kube.namespace)
        return self._plan[1]

    async def _write(self, wanted: Json | None, live: Json | None) -> RayhelmError | None:
        """Make the default policy as wanted, or return what prevents that."""
        api = self._context.api
        write = needed_write(wanted, live, _with_spec, self._settled) if wanted else None
        if not write and (wanted or not live):
            return None
        if self._retry.is_due:
            with self._retry.attempt():
                if write:
                    written = await api.put(NETWORK_POLICIES, write.manifest, write.is_new)
                    self._cache.informer.remember(written)
                    self._settled = settled_as(wanted, written)
                elif live:
                    name, uid = live["metadata"]["name"], live["metadata"]["uid"]
                    await api.delete(NETWORK_POLICIES, name, uid, None, None)
        return self._retry.error


def _with_spec(live: Json, wanted: Json) -> Json:
    return {**(live or wanted), "spec": wanted["spec"]}


def _plan(
    wanted: Cluster, target: Target, others: Mapping[str, Json], operator_namespace: str
) -> _Plan:
    cluster = target.cluster
    # From the spec as it is now: a running head keeps the rest of its old `auth`.
    if wanted.spec.auth.allow_unauthenticated_exposure:
        return _Plan(None, Fault("Exposed", f"{_OPEN} {_SWITCH} accepts that."))
    pods = list(_pod_labels(target))
    left_out = [pod for pod in pods if any(selects(by, pod) for by in others.values())]
    own = ", ".join(n for n, by in sorted(others.items()) if any(selects(by, x) for x in pods))
    if left_out == pods:
        policy, state = None, Fault("OwnPolicy", f"Your NetworkPolicy {own} says who may reach it.")
    else:
        policy = default_policy(cluster, target.owner, operator_namespace, left_out)
        message = (
            f"The NetworkPolicy {policy['metadata']['name']} admits only its namespace and the "
            f"operator{', and anyone to Serve' if cluster.spec.serving else ''}. "
            f"To admit others, use networkPolicy, or set {_SWITCH}."
        )
        if left_out:
            message += f" It leaves out the pods that your NetworkPolicy {own} selects."
        state = Fault("DefaultPolicy", message)
    types = cluster.types
    if any(each.pod["spec"].get("hostNetwork") for each in types):
        state = Fault("Open", f"{_OPEN} No NetworkPolicy applies to its pods with hostNetwork.")
    return _Plan(policy, state)


def _pod_labels(target: Target) -> Iterator[dict[str, str]]:
    """Of each kind of pod that listens."""
    cluster, owner = target.cluster, target.owner
    types = cluster.types
    pods = [ray_pod(cluster, each, owner, HeadLink("")) for each in types]
    for pod in (*pods, waker_pod(cluster, owner, waker_id="")):
        yield pod["metadata"]["labels"]


def _ray_version(reported: str | None, cluster: Cluster) -> Version | None:
    """The tag counts only until a head has run, since it may be an application's own version."""
    if numbers := re.match(r"\d+(\.\d+)*", reported or ""):
        return tuple(map(int, numbers[0].split(".")))
    image = Image.parse(cluster.head.image)
    return image.ray if image else None
