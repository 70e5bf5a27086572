"""Whatever the order of stale views, faults and edits: limits hold, and no busy pod is removed."""

from collections import Counter

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from rayhelm.operator.decision.pod import UNSCHEDULABLE, Fault
from support.world import World

PICK = st.integers(0, 50)
REVISION = st.integers(0, 1).map(lambda number: {"REVISION": str(number)})


@st.composite
def specs(draw):
    types = [{"name": "head", "rayResources": {"CPU": 0}, "env": draw(REVISION)}]
    for name, cpus in (("small", 1), ("large", 3))[: draw(st.integers(1, 2))]:
        least = draw(st.integers(0, 1))
        limits = {"minWorkers": least, "maxWorkers": draw(st.integers(least, 4))}
        types.append({"name": name, "CPU": cpus, "env": draw(REVISION), **limits})
    return {
        "headPodType": "head",
        "podTypes": types,
        "maxWorkers": draw(st.none() | st.integers(2, 5)),
        "idleTimeoutMinutes": draw(st.sampled_from([0, 0.2])),
        "unschedulableTimeoutMinutes": 0.2,
    }


class Operated(RuleBasedStateMachine):
    @initialize(spec=specs(), tasks=st.integers(0, 9))
    def begin(self, spec, tasks):
        self.world = World(**spec)
        self.world.waiting = tasks
        self.world.run(6)

    def pick(self, number, condition):
        names = [name for name, pod in self.world.pods.items() if condition(pod)]
        return names[number % len(names) :][:1] if names else []

    @rule(spec=specs())
    def edit(self, spec):
        self.world.edit(**spec)

    @rule(count=st.integers(1, 9))
    def submit(self, count):
        self.world.waiting += count

    @rule(number=PICK)
    def finish(self, number):
        for name in self.pick(number, lambda pod: self.world.running[pod.name]):
            self.world.finish_tasks(name)

    @rule(number=PICK, is_schedulable=st.booleans())
    def schedule(self, number, is_schedulable):
        for name in self.pick(number, lambda pod: pod.started is None and pod.is_live):
            if is_schedulable:
                self.world.start(name)
                self.world.place_tasks()
            else:
                self.world.change(name, blocked=Fault(UNSCHEDULABLE, "no node"))

    @rule(number=PICK, is_deleted=st.booleans())
    def fault(self, number, is_deleted):
        for name in self.pick(number, lambda pod: True):
            (self.world.vanish if is_deleted else self.world.crash)(name)

    @rule(count=st.integers(1, 5))
    def deliver(self, count):
        self.world.deliver(count)

    @rule(answers=st.booleans())
    def gcs(self, answers):
        self.world.gcs_answers = answers

    @rule()
    def restart(self):
        self.world.restart_operator()

    @rule(seconds=st.sampled_from([0.1, 2, 15, 100]), sudden=st.sampled_from([None, 0, 9]))
    def reconcile(self, seconds, sudden):
        """Unless `sudden` is None, that many tasks come, and work lands, after the decision."""
        world = self.world
        world.now += seconds

        def meanwhile():
            if sudden is not None:
                world.waiting += sudden
                world.place_tasks()

        steps = world.reconcile(meanwhile)
        counts = Counter(pod.type_name for pod in world.workers() if not pod.is_overdue(world.now))
        for name in steps.launch:
            assert counts[name] <= world.cluster.workers[name].max_workers
            assert counts.total() <= (world.spec["maxWorkers"] or counts.total())
        if not world.gcs_answers:
            assert {x.reason for x in steps.removals if not x.pod.is_head} <= {
                "Replaced",
                "Stranded",
                "Terminating",
            }

    @invariant()
    def no_busy_pod_is_removed(self):
        assert [removal for removal, busy in self.world.removed if busy] == []

    @invariant()
    def there_is_one_head_at_most(self):
        assert sum(pod.is_head and pod.is_live for pod in self.world.pods.values()) <= 1

    def teardown(self):
        """Once the faults stop and the work is done, just what the spec asks for is left."""
        world = self.world
        world.gcs_answers, world.waiting = True, 0
        for _ in range(4):
            for name in list(world.running):
                world.finish_tasks(name)
            world.run(8)
            world.now += 4000
        wanted = {name: each.min_workers for name, each in world.cluster.workers.items()}
        assert Counter(pod.type_name for pod in world.workers()) == +Counter(wanted)
        assert (world.status.phase, world.status.outdated) == ("Running", [])


TestOperated = Operated.TestCase
TestOperated.settings = settings(
    max_examples=100, stateful_step_count=60, derandomize=True, deadline=None, database=None
)
