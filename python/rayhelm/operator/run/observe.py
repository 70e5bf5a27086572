"""Gathers what a decision needs. It reads Kubernetes and Ray, and writes nothing."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from rayhelm.api import labels
from rayhelm.api import run_marks as marks
from rayhelm.clients.kube import PODS, SERVICES, ApiError, Json
from rayhelm.operator.run.decide import Decision
from rayhelm.operator.run.decide.seen import Job, Member, Run, Seen
from rayhelm.operator.run.log_ends import Key, LogEnds, Source
from rayhelm.operator.run.masks import Masks
from rayhelm.operator.run.members import MemberLink
from rayhelm.operator.run.watches import CHART_JOBS, CLUSTERS, RUNS, cluster_of
from rayhelm.operator.runtime.api import Api
from rayhelm.operator.runtime.controller import LoopContext
from rayhelm.operator.shared.connections import RayConnections
from rayhelm.operator.shared.tokens import Tokens
from rayhelm.state.pod import Pod, read_pod

_PODS_SECONDS, _PODS_PER_SECOND = 0.5, 100
_ENTRANCE_SECONDS = 1
_CATCH_UP_SECONDS = 1


async def selected_member(api: Api, name: str) -> str | None:
    """The RayCluster whose head the Service leads to. None while it is about to lose that head."""
    service = await api.get(SERVICES, labels.head_service_name(name)) or {}
    component = service.get("spec", {}).get("selector", {}).get(labels.COMPONENT, "")
    member = component.removesuffix(labels.head_service_name(""))
    return member if member != component else None


@dataclass(eq=False)
class Observer:
    context: LoopContext
    connections: RayConnections
    tokens: Tokens
    poll_seconds: Callable[[], float]

    def __post_init__(self) -> None:
        self.name = cluster_of(self.context.key)
        self.links: dict[str, MemberLink] = {}
        """By the RayCluster's uid."""
        self.masks = Masks(self.context)
        self.logs = LogEnds(self.context, self.masks)
        self._pods: dict[str, tuple[list[Pod], float]] = {}
        self._entrance: tuple[str | None, float] = None, 0
        self._job_results: dict[str, Json] = {}

    async def observe(self, last: Decision) -> Seen | None:
        """Return None if it is too early to tell."""
        context, views = self.context, list(self.context.owned(CLUSTERS).values())
        for uid in self.links.keys() - {view.uid for view in views}:
            self.links.pop(uid).close()
        for view in views:
            link = self.links.setdefault(
                view.uid, MemberLink(context, self.connections, self.tokens)
            )
            await link.refresh(view)
        if any(link.watch and not link.watch.has_tried for link in self.links.values()):
            return None
        # The Jobs after the runs, so that no run's Job is missed for being newer.
        runs = list(context.owned(RUNS).values())
        jobs = {job.uid: job for job in context.owned(CHART_JOBS).values()}
        members = {view.name: self.links[view.uid].member(view) for view in views}
        return Seen(
            name=self.name,
            runs=runs,
            jobs=jobs,
            members=members,
            logs=await self._log_ends(runs, members),
            entrance=await self._entrance_among(members),
            pods_beside=await self._pods_beside(last),
            job_results=await self._results_of(jobs, runs),
            now=context.env.now(),
        )

    def steer(self, seen: Seen, decision: Decision) -> None:
        """Tells each head's watch what the next decision needs."""
        attempts = [attempt for each in decision.runs if (attempt := each.status.open_attempt)]
        for name, member in seen.members.items():
            if not (watch := self.links[member.view.uid].watch):
                continue
            expected = {each.id for each in attempts if each.cluster == name}
            is_awaited = member is seen.entrance and bool(decision.queued)
            ray = member.ray
            is_behind = not ray or ray.unfinished or len(ray.jobs) != member.view.submitted_jobs
            idle = _CATCH_UP_SECONDS if is_behind else math.inf
            watch.steer(
                self.poll_seconds() if expected or is_awaited else idle, expected, is_awaited
            )

    def close(self) -> None:
        self.logs.close()
        for link in self.links.values():
            link.close()

    async def _log_ends(self, runs: Sequence[Run], members: Mapping[str, Member]) -> dict[Key, str]:
        sources, unreached = {}, set()
        for run in (each for each in runs if each.status.attempts):
            attempt, is_masked = run.status.attempts[-1], await self.masks.learn_variables(run)
            member = members.get(attempt.cluster)
            watch = self.links[member.view.uid].watch if member else None
            if not (watch and member and watch.head.session == attempt.session):
                continue
            if not member.ray:
                unreached.add(attempt.key)
                continue
            job = member.ray.jobs.get(attempt.id)
            # The Secret of a finished run goes only once its log is stored.
            is_done = run.status.is_final and not is_masked
            if job and run.owns(job) and (job.node or job.is_over) and not is_done:
                node = job.node or member.ray.head_node or ""
                sources[attempt.key] = Source(run, job, node, watch.dashboard)
        await self.logs.read(sources, unreached)
        clusters = filter(None, (member.cluster for member in members.values()))
        await self.masks.learn(clusters, runs, self.logs.ended)
        return self.logs.texts(runs)

    async def _entrance_among(self, members: Mapping[str, Member]) -> Member | None:
        if len(members) <= 1:
            return next(iter(members.values()), None)
        if (now := self.context.env.monotonic()) >= self._entrance[1]:
            found = await selected_member(self.context.api, self.name)
            self._entrance = found, now + _ENTRANCE_SECONDS
        return members.get(self._entrance[0] or "")

    async def _pods_beside(self, last: Decision) -> dict[str, list[Pod]]:
        """Listed only where an attempt may be lost, since a watch of all pods would cost more."""
        before, self._pods, now = self._pods, {}, self.context.env.monotonic()
        for head, cluster in last.doubted_heads.items():
            if head in before and now < before[head][1]:
                self._pods[head] = before[head]
                continue
            with suppress(ApiError):
                found = await self.context.api.list(PODS, f"{labels.CLUSTER}={cluster}")
                due = now + max(_PODS_SECONDS, len(found) / _PODS_PER_SECOND)
                self._pods[head] = list(map(read_pod, found)), due
        return {head: pods for head, (pods, _) in self._pods.items()}

    async def _results_of(self, jobs: Mapping[str, Job], runs: Sequence[Run]) -> dict[str, Json]:
        going = (run.job_uid for run in runs if run.job_uid and not run.status.is_final)
        ended = [uid for uid in going if uid in jobs and jobs[uid].end]
        known = self._job_results
        self._job_results = {x: known[x] if x in known else await self._result_of(x) for x in ended}
        return self._job_results

    async def _result_of(self, job_uid: str) -> Json:
        pods = await self.context.api.list(PODS, f"{marks.JOB_UID}={job_uid}")
        last = max(pods, key=lambda pod: pod["metadata"]["creationTimestamp"], default={})
        # After a crash, Kubernetes puts the log's end there instead.
        with suppress(KeyError, ValueError, TypeError):
            statuses = {each["name"]: each for each in last["status"]["containerStatuses"]}
            return dict(json.loads(statuses[marks.CONTAINER]["state"]["terminated"]["message"]))
        return {}
