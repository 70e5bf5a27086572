"""Puts a question to clusters' heads without waking any, and keeps those that gave no answer."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeVar

from rayhelm.api import labels
from rayhelm.api.service_status import ServiceStatus
from rayhelm.api.status import ClusterStatus
from rayhelm.clients.dashboard import Dashboard
from rayhelm.clients.kube import PODS, RAYCLUSTERS, Json
from rayhelm.errors import UserError
from rayhelm.jobs.output import Output
from rayhelm.sdk.head import Head
from rayhelm.sdk.reach import DashboardLink, reach
from rayhelm.sdk.readiness import why_no_head
from rayhelm.sdk.target import Target, status_of

T = TypeVar("T")
_AT_REST = {"Sleeping": "is asleep", "Suspended": "is suspended"}


@dataclass(frozen=True)
class Unasked:
    cluster: str
    why: str
    """Whole sentences, which name the cluster."""
    may_have_work: bool
    """False only where it is known that no Ray pod runs."""


@dataclass(frozen=True)
class Survey:
    """Of the cluster that is named, or else of all in the namespace."""

    target: Target
    only: str | None
    output: Output
    patience_seconds: float = math.inf
    unasked: list[Unasked] = field(default_factory=list, init=False)

    @property
    def doubts(self) -> list[Unasked]:
        return [each for each in self.unasked if each.may_have_work]

    def ask(self, question: Callable[[Dashboard], T]) -> Iterator[tuple[str, DashboardLink, T]]:
        """Each head's answer, with its cluster and a link that lasts until the next answer."""
        target = self.target
        for listed in [target.cluster(self.only)] if self.only else target.listed():
            name = listed["metadata"]["name"]
            for part in self._parts_of(listed):
                head = Head(target, part, 0, brings_work=False)
                try:
                    with reach(head, self.output, self.patience_seconds) as link:
                        yield name, link, question(link.dashboard)
                except UserError as error:
                    self.unasked.append(self._explain(name, head, error))

    def _parts_of(self, listed: Json) -> list[str]:
        """A service may have several clusters, and jobs on each. One may just have been deleted."""
        status, target = status_of(listed), self.target
        members = status.serve.clusters if isinstance(status, ServiceStatus) else []
        found = [x.name for x in members if target.kube.get(RAYCLUSTERS, target.namespace, x.name)]
        return found or [listed["metadata"]["name"]]

    def _explain(self, name: str, head: Head, error: UserError) -> Unasked:
        with suppress(UserError):
            status = head.status()
            if self._is_empty(head.cluster, status):
                return Unasked(name, _why_empty(head.cluster, status), may_have_work=False)
        why = f"The head of {head.cluster} cannot be asked. {error}"
        return Unasked(name, why, may_have_work=True)

    def _is_empty(self, cluster: str, status: ClusterStatus) -> bool:
        if status.phase in _AT_REST and not status.head.pod:
            return True
        selector = f"{labels.CLUSTER}={cluster},{labels.ROLE} in ({labels.HEAD},{labels.WORKER})"
        pods = self.target.kube.list(PODS, self.target.namespace, selector)
        return not any(map(_may_run, pods))


def work_of(target: Target, cluster: Json, output: Output) -> list[str]:
    """What a suspension would end. Work that cannot be ruled out counts."""
    status = status_of(cluster)
    if isinstance(status, ServiceStatus) and (serve := status.serve).proxies:
        return [f"the application {each.name}" for each in serve.applications] or ["its requests"]
    survey = Survey(target, cluster["metadata"]["name"], output)
    work = [each for _, _, found in survey.ask(work_in) for each in found]
    return [*work, *(f"whatever runs there. {each.why}" for each in survey.doubts)]


def work_in(dashboard: Dashboard) -> list[str]:
    return [
        *(f"the job {job.id}" for job in dashboard.jobs() if not job.is_over),
        *(f"the driver or client {job_id}" for job_id in dashboard.drivers()),
        *(f"the actor {name}" for name in dashboard.actors()),
    ]


def _may_run(pod: Json) -> bool:
    """A pod whose node is silent may too."""
    return pod.get("status", {}).get("phase") not in ("Pending", "Succeeded", "Failed")


def _why_empty(cluster: str, status: ClusterStatus) -> str:
    if state := _AT_REST.get(status.phase or ""):
        return (
            f"Cluster {cluster} {state}: it runs nothing, and has no head to ask about past runs."
        )
    return f"Cluster {cluster} runs nothing, and has no head to ask yet. {why_no_head(status)}"
