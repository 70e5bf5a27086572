"""Brings one member, the goal, to serve the wanted version alone, or gives that version up."""

from rayhelm.api.serve import ServeConfig
from rayhelm.api.service_status import FailedRollout, Rollout
from rayhelm.api.times import timestamp
from rayhelm.manifests.identity import digest
from rayhelm.manifests.ray_service import member_name
from rayhelm.operator.service.decide import canary, capacity, no_surge, takeover
from rayhelm.operator.service.decide.config import Deploy
from rayhelm.operator.service.decide.draft import Draft
from rayhelm.operator.service.decide.error_rates import excess_errors
from rayhelm.operator.service.decide.overrides import (
    repeats_autoscaling,
    revisions_of,
    with_overrides,
)
from rayhelm.operator.service.decide.seen import Seen
from rayhelm.operator.service.decide.steps import Memory, Steps, Timers
from rayhelm.operator.service.decide.traffic import answers, could_answer
from rayhelm.operator.shared.writes import Write
from rayhelm.state.faults import Fault
from rayhelm.state.member import (
    Member,
    Record,
    baseline_among,
    goal_among,
    is_promoted,
    manifest_with,
    new_manifest,
)
from rayhelm.state.pod import live_head
from rayhelm.state.version import Version

# Serve can recover from a replica that died while it deployed, and Ray can find room after all.
_VERDICT_SECONDS = 15
_NO_SUCH_DEPLOYMENT = "does not exist. Available"


class Rollouts:
    """One decision's view of the members. It changes `drafts`, `memory` and `steps`."""

    def __init__(self, seen: Seen, memory: Memory, timers: Timers, steps: Steps) -> None:
        self._seen, self._memory, self._timers, self._steps = seen, memory, timers, steps
        self.drafts = [Draft(member) for member in seen.members]
        for draft in self.drafts:
            self._note_loss(draft)
        canary.note_promotions(self.drafts)
        completed = (each for each in seen.members if each.record.completed)
        self._last = max(completed, key=lambda each: each.record.completed, default=None)
        """The member that last served alone."""
        self._version = self._version_to_run()
        self._goal = goal_among(self.drafts, self._version)
        self.others = [each for each in self.drafts if each is not self._goal]
        self.deploys = {each.member.name: self._deploy(each) for each in self.drafts}
        if not seen.serve.surge_percent:
            no_surge.note_stops(self.others, seen)
            steps.fallback = self._last if self._last and not self._last.record.is_lost else None
        self._baseline = self._note_canary()
        self._limit = 100
        """The capacity that the goal is to reach."""
        if self._baseline:
            percent, surge = seen.serve.canary_percent, seen.serve.surge_percent
            self._limit = canary.share(percent, self._baseline, surge)
        steps.goal = self._goal.member if self._goal else None
        steps.applications = frozenset(ServeConfig(self._version.config).applications)

    def advance(self) -> None:
        goal, memory = self._goal, self._memory
        waiting_for = self._prove(goal) if goal else None
        is_answering = goal and answers(goal.member, self._seen)
        stored = goal.member.record if goal else Record()
        secured = stored.secured if is_answering else 0
        canary.withdraw(self.others, secured, memory.failure)
        capacity.lower(self.others, min(secured, self._limit))
        if goal and self._baseline and self._holds(goal, self._baseline, secured):
            return
        is_proven = stored.is_proven_with(self._version)
        if is_proven and not any(each.member.record.secured for each in self.others):
            memory.step_began = None
            if self._is_wanted(self._version):
                memory.failure = None
            return
        began = memory.step_began = memory.step_began or self._timers.now
        waiting_for = waiting_for or self._raise_capacity()
        self._judge(waiting_for)
        self._steps.rollout = Rollout(
            strategy="InPlace" if stored.secured == 100 and not is_proven else "NewCluster",
            cluster=goal.member.name if goal else self._next_name(),
            percent=stored.secured,
            since=timestamp(began),
            waiting_for=waiting_for,
        )

    def _note_canary(self) -> Draft | None:
        """Return the baseline, if the goal is a canary that nobody has promoted."""
        baseline = baseline_among(self.drafts, self._version)
        may_go_on = is_promoted(self.drafts, self._version)
        if baseline and self._goal:
            canary.mark(self._goal, may_go_on, self._timers.now)
        return None if may_go_on else baseline

    def _holds(self, goal: Draft, baseline: Draft, secured: int) -> bool:
        """Whether the canary is well and at its share, so that nothing is left to do."""
        seen, name = self._seen, goal.member.name
        if why := excess_errors(seen.counted.get(name), seen.counted.get(baseline.member.name)):
            self._give_up(Fault(canary.FAILED, why))
            return False
        canary.balance(goal, baseline, self.drafts, self._limit, seen.serve.surge_percent)
        if secured != self._limit or self.deploys[name].error:
            return False
        self._memory.step_began = None
        self._steps.rollout = Rollout(
            strategy="NewCluster",
            cluster=name,
            percent=secured,
            since=goal.record.canary,
            waiting_for=f"`rayhelm promote {seen.service.name}`",
            is_held=True,
        )
        return True

    def _note_loss(self, draft: Draft) -> None:
        member, seen = draft.member, self._seen
        # With its state kept, a cluster gets a new head, and Serve finds its replicas again.
        pods = seen.pods_of(member)
        has_workers = any(pod.is_running_worker for pod in pods)
        is_headless = has_workers and not member.keeps_head_state and not live_head(pods)
        # Its token has changed, or its dashboard is gone, and it will never be idle.
        must_go = any(each.pod == member.status.head.pod for each in member.status.outdated)
        if (is_headless or must_go) and not draft.record.is_lost:
            draft.note(is_lost=True)
            what = "has lost its head" if is_headless else "needs a new head"
            draft.tell("HeadLost", f"{member.name} {what}. Its workers serve until it is replaced.")

    def _version_to_run(self) -> Version:
        wanted, drafts, last = self._seen.wanted, self.drafts, self._last
        if self._memory.failure and last:
            return wanted if self._is_wanted(last.version) else last.version
        baseline = None if is_promoted(drafts, wanted) else baseline_among(drafts, wanted)
        if baseline and (self._memory.failure or not canary.can_begin(baseline, drafts, wanted)):
            return baseline.member.version
        return wanted

    def _is_wanted(self, version: Version) -> bool:
        wanted = self._seen.wanted
        return wanted.can_grow_from(version.templates) and wanted.config == version.config

    def _deploy(self, draft: Draft) -> Deploy:
        """A config that replaces replicas waits until the record says how."""
        member = draft.member
        is_trial = draft is self._goal and member.record.has_served and member.record.surges
        config = self._version.config if is_trial else member.record.config
        surge = self._seen.serve.surge_percent
        return Deploy.of(member, config, surge, self._seen.reading(member))

    def _prove(self, goal: Draft) -> str | None:
        """Return what the goal waits for, at the capacity that it has."""
        member, version, memory = goal.member, self._version, self._memory
        goal.spec = version.spec
        goal.note(spec_digest=version.spec_digest)
        if goal.record.stamps != version.templates:
            goal.note(restamped=version.templates)
        if goal.record.config != version.config:
            if not goal.record.has_served:
                goal.note(config=version.config, overrides={})
                return "Serve to take the config"
            goal.note(is_on_trial=True)
            if not goal.record.surges:
                goal.note(surges=True)
                return "Serve to take the config"
        deploy = self.deploys[member.name]
        if not member.capacity:
            # No old replica gives way to a version that cannot even be imported.
            waiting_for = None if self._seen.serve.surge_percent else deploy.waiting_for
            return waiting_for and (_obstacle_in(member) or waiting_for)
        takeover.hold_sizes(goal, self.others, memory, self._timers)
        takeover.learn_overrides(goal, deploy, self._seen)
        bodies = (with_overrides(version.config, each) for each in (goal.record, member.record))
        if next(bodies) != next(bodies):
            return "Serve to take the config"
        if waiting_for := deploy.waiting_for:
            return _obstacle_in(member) or waiting_for
        if not could_answer(member, self._seen):
            return "a healthy proxy. If none comes, see the log of Serve's controller"
        before = goal.record
        if before.config != version.config:
            goal.note(revisions=revisions_of(version.config, before), overrides={})
        goal.note(
            secured=member.capacity, has_served=True, config=version.config, is_on_trial=False
        )
        if (before.secured, before.config) != (member.capacity, version.config):
            goal.note(deployments=deploy.deployments)
            memory.step_began = None
            goal.tell("Serving", f"{member.name} serves with {member.capacity}% of the replicas.")
        latest = max((each.record.completed for each in self.others), default=0)
        if member.capacity == 100 and before.completed <= latest:
            goal.note(completed=latest + 1, predecessor=self._predecessor())
        if member.capacity == 100:
            goal.note(canary="", is_promoted=False)
        return None

    def _predecessor(self) -> str:
        """A version that was rolled back is none, so it would be a canary again."""
        last = self._last
        if last is None or last.record.predecessor == self._version.id:
            return ""
        is_same = last.record.runs(self._version)
        return last.record.predecessor if is_same else last.version.id

    def _raise_capacity(self) -> str:
        goal, seen, surge = self._goal, self._seen, self._seen.serve.surge_percent
        present = goal.capacity if goal else 0
        if goal and present and (present >= self._limit or not answers(goal.member, seen)):
            return "the requests to move"
        blocker = capacity.in_the_way(present, self.others, self.deploys, seen, self._timers)
        if surge:
            raised = capacity.next_capacity(present, self.others, surge)
        else:
            raised = no_surge.next_capacity(goal, self.others, self._limit)
            if goal and raised == present and not blocker:
                blocker = no_surge.make_room(goal, self.others, self._limit, seen)
        if blocker:
            if blocker.record.has_served:
                # That takes as long as it takes, and says nothing of the new version.
                self._memory.step_began = self._timers.now
            return f"{blocker.member.name} to give up its spare pods"
        if self._pods_of_removed_members() and surge < 100:
            return "the pods of a removed cluster to end"
        raised = min(raised, self._limit)
        if goal:
            goal.capacity = raised
        elif obstacle := self._steps.obstacle:
            return obstacle.message
        elif not seen.lacks_secret:
            self._create(raised)
        return f"{raised}% of the replicas"

    def _pods_of_removed_members(self) -> bool:
        uids = {member.uid for member in self._seen.members}
        left = (pod for pod in self._seen.pods if pod.owner_uid not in uids)
        now = self._timers.now
        return any(not (pod.ended or pod.is_unheard or pod.is_written_off(now)) for pod in left)

    def _next_name(self) -> str:
        return member_name(self._seen.owner, self._memory.clusters_made + 1)

    def _create(self, percent: int) -> None:
        version, name = self._version, self._next_name()
        record = Record(
            serial=self._memory.clusters_made + 1,
            spec_digest=version.spec_digest,
            templates=version.templates,
            config=version.config,
            sizes=takeover.sizes_to_take_over(self.others, self._memory),
        )
        blank = new_manifest(self._seen.owner, name, self._seen.known_builds)
        manifest = manifest_with(blank, version.spec, percent, record)
        told = ("Launched", f"Started the cluster {name} for {percent}% of the replicas.")
        self._steps.writes.append(Write(manifest, is_new=True, told=(told,)))

    def _judge(self, waiting_for: str) -> None:
        goal, memory, timers = self._goal, self._memory, self._timers
        deploy = self.deploys[goal.member.name] if goal else None
        error = deploy.error if deploy else None
        if goal and deploy and self._needs_own_cluster(goal, deploy):
            goal.note(refused=digest(self._version.config))
            goal.tell("NotInPlace", f"The config cannot replace the one in {goal.member.name}.")
            return
        minutes = self._seen.serve.deadline_minutes
        is_late = timers.now - (memory.step_began or timers.now) >= 60 * minutes
        lost = [each for each in self.others if each.record.is_lost and each.record.secured]
        if deploy and error and timers.seconds("failed", deploy.id) >= _VERDICT_SECONDS:
            # A config on trial is sent without our settings, so they are not to blame.
            if goal and not goal.record.is_on_trial and repeats_autoscaling(goal.record):
                takeover.give_up_sizes(goal, "Serve refuses the autoscaling settings of its code")
            else:
                self._give_up(Fault("DeployFailed", error))
        elif is_late and lost and goal and goal.record.secured and answers(goal.member, self._seen):
            # A cluster without a head gives its nodes up only as a whole.
            for draft in lost:
                capacity.retire(draft)
            memory.step_began = None
        elif is_late and lost and goal and self._is_enlarged(goal):
            takeover.give_up_sizes(goal, "there is no room for more beside the lost cluster")
            memory.step_began = None
        elif is_late:
            message = error or f"Waited {minutes:g} minutes for {waiting_for}"
            self._give_up(Fault("DeadlineExceeded", message))

    def _is_enlarged(self, goal: Draft) -> bool:
        config, unsized = self._version.config, goal.record.model_copy(update={"sizes": {}})
        return with_overrides(config, goal.record) != with_overrides(config, unsized)

    def _needs_own_cluster(self, goal: Draft, deploy: Deploy) -> bool:
        if not goal.record.has_served or goal.record.config == self._version.config:
            return False
        lacks_room = any(each.reason == "Held" for each in goal.member.status.waiting)
        if lacks_room and self._timers.seconds("held", deploy.id) >= _VERDICT_SECONDS:
            return True
        return _NO_SUCH_DEPLOYMENT in (deploy.error or "")

    def _give_up(self, fault: Fault) -> None:
        memory = self._memory
        if memory.failure is None:
            memory.failure = FailedRollout(
                generation=self._seen.generation,
                code=self._seen.wanted.code,
                time=timestamp(self._timers.now),
                reason=fault.reason,
                message=fault.message,
            )
            memory.step_began = None


def _obstacle_in(member: Member) -> str | None:
    """What the cluster itself says, which is nearer to the cause than that Serve is slow."""
    status = member.status
    if (ready := status.condition("Ready")) is None or ready.status != "True":
        return f"the cluster {member.name}" + (f": {ready.message}" if ready else "")
    for each in status.waiting:
        return f"room for {each.demand}: {each.message}"
    return None
