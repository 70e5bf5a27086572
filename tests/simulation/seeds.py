"""One seed's story: edits, work and faults at random, then calm, in which all must come right."""

import math
from collections import Counter
from itertools import pairwise
from unittest import mock

from rayhelm.api import kueue, labels
from rayhelm.operator.cluster.controller import Periods
from rayhelm.operator.cluster.scale_up import planning
from simulation.api_server import owner_of, with_metadata
from simulation.checks import resolved
from simulation.kubelet import MISSING_IMAGE, TYPO
from simulation.process import Fate
from simulation.volume_seeds import FIRST_VOLUME_SEED, with_a_volume
from simulation.world import World

# Timers are looked at less often than in the product, so that a seed takes fewer reconciles.
PERIODS = Periods(busy=1, usual=3, shortest_poll=1)
STORM_SECONDS = 60
# The longest back-off, that of a type that found no node, twice over.
CALM_SECONDS = 1300
# Lower seeds tell the stories that they always have, since some have found a race.
FIRST_BILL_SEED, FIRST_GROUP_SEED, FIRST_STRAIN_SEED = 100_000, 200_000, 300_000
SEEDS_OF_CI = [
    *range(405),
    *range(FIRST_GROUP_SEED, FIRST_GROUP_SEED + 75),
    *range(FIRST_STRAIN_SEED, FIRST_STRAIN_SEED + 15),
    *range(FIRST_VOLUME_SEED, FIRST_VOLUME_SEED + 15),
]
_TYPES = {"small": {"CPU": 1}, "large": {"CPU": 3}, "gpu": {"CPU": 2, "GPU": 1}}


def play(seed):
    """Raise if the operator breaks a rule. Return a digest of all that it did."""
    with World(seed, PERIODS) as world:
        stories = {
            FIRST_VOLUME_SEED: with_a_volume(Story),
            FIRST_STRAIN_SEED: StrainStory,
            FIRST_GROUP_SEED: GroupStory,
            FIRST_BILL_SEED: BillStory,
        }
        next((story for first, story in stories.items() if seed >= first), Story)(world).play()
        return world.checks.trace.hexdigest()


class Story:
    ray_services = shares = ray_runs = False
    standing_tasks = ("main", "manager", "Redis sweeper")

    def __init__(self, world):
        self.world, self.random = world, world.random
        self.undeletable = set()
        self.names = iter(range(1000))
        chance = self.random.choice
        self.replicas = chance([1, 2])
        self.error_rate, self.slow_rate = chance([0, 0.03, 0.2]), chance([0, 0.02, 0.15])
        self.crash_rate, self.gcs_rate = chance([0, 0, 0.03]), chance([0, 0.03, 0.15])

    def play(self):
        world, random = self.world, self.random
        world.kubelet.join_seconds = (0.1, random.choice([1, 6]))
        self.add_clusters()
        self.supervise()
        world.rules = [self.refuse_deletion, self.fate]
        world.gcs_delays = self.gcs_delays
        # Each seed has only some kinds of event, so that rare pairs of them meet.
        events = [*random.sample(_FAULTS, random.randint(1, 5)), *_USES, *self.own_events()]
        while world.loop.time() < STORM_SECONDS:
            world.run(random.choice([0.02, 0.3, 2, 7]) * random.random())
            event = getattr(self, random.choice(events).__name__)
            event(random.choice(list(world.clusters.values())))
            self.supervise()
        self.calm()
        self.clean_up()

    def add_clusters(self):
        for number in range(self.random.choice([1, 1, 1, 2])):
            self.world.add_cluster(f"c{number}", self.random.choice("ab"), **self.first_spec())

    def own_events(self):
        return []

    def supervise(self):
        """Start what a Deployment would. A restarted container keeps its name."""
        if len(self.world.operators) < self.replicas:
            taken = {each.identity for each in self.world.operators}
            free = [
                each.identity
                for each in self.world.processes[-2:]
                if each.identity not in taken and self.world.now - (each.sockets_closed or 9e9) > 1
            ]
            keeps_name = free and self.random.random() < 0.6
            name = free[-1] if keeps_name else f"operator-{next(self.names)}"
            self.world.start_operator(
                name, ray_services=self.ray_services, shares=self.shares, ray_runs=self.ray_runs
            )

    def first_spec(self):
        random = self.random
        spec = {
            "image": "ray:1",
            "podTypes": self.pod_types(),
            "idleTimeoutMinutes": random.choice([0, 0.1]),
            "unschedulableTimeoutMinutes": 0.2,
            "upgrade": random.choice([{}, {"deadlineMinutes": 0.3}]),
        }
        if random.random() < 0.25:
            spec["faultTolerance"] = {"redis": {"address": "redis:6379"}}
        return spec

    def pod_types(self):
        random, types = self.random, []
        for name in list(_TYPES)[: random.randint(1, 3)]:
            least = random.choice([0, 0, 1])
            limits = {"minWorkers": least, "maxWorkers": max(least, random.choice([1, 2, 3, 12]))}
            revision = {"env": {"REVISION": str(random.randint(0, 1))}}
            types.append({"name": name, **_TYPES[name], **limits, **revision})
        return types

    def fate(self, call):
        random, roll = self.random, self.random.random()
        if roll < self.error_rate:
            if random.random() < 0.35:
                return Fate(answer=random.choice([0, 500, 504]))
            # A conflict is an answer to a write, and on a deletion it means that the pod has gone.
            conflict = [409] if call.verb in ("create", "update") else []
            return Fate(status=random.choice([403, 429, 500, 0, *conflict]))
        if roll > 1 - self.slow_rate:
            late = random.choice([1, 4, 25]) * random.random()
            return (
                Fate(seconds=late) if random.random() < 0.7 else Fate(answer_seconds=min(late, 4))
            )
        is_crash = call.plural != "leases" and random.random() < self.crash_rate
        return Fate(seconds=random.uniform(0.002, 0.1), crashes=is_crash)

    def refuse_deletion(self, call):
        is_refused = call.verb == "delete" and call.name in self.undeletable
        return Fate(status=403) if is_refused else None

    def gcs_delays(self):
        if self.random.random() >= self.gcs_rate:
            return 0, 0
        late = self.random.choice([0.5, 3, 14]) * self.random.random()
        return self.random.choice([(late, 0), (0, late)])

    def some_pod(self, cluster, condition=lambda pod: True):
        pods = [pod for pod in cluster.pods if pod.is_live and condition(pod)]
        return self.random.sample(pods, min(len(pods), 1))

    def some_operator(self):
        return self.random.sample(self.world.operators, min(len(self.world.operators), 1))

    def submit(self, cluster):
        random = self.random
        # The Service leads to a head only once it is ready.
        if cluster.session and cluster.head.is_ready:
            cluster.submit(
                random.choice([1, 2, 3, 12]),
                random.choice([{"CPU": 1}, {"CPU": 1}, {"CPU": 3}, {"GPU": 1}, {"CPU": 8}]),
                seconds=random.choice([1, 6, 500]),
                is_detached=random.random() < 0.2,
                owned_seconds=random.choice([0, 0, 15]),
            )

    def edit(self, cluster):
        random = self.random
        cluster.edit(
            **random.choice(
                [
                    {"podTypes": self.pod_types()},
                    {"podTypes": self.pod_types(), "maxWorkers": random.choice([None, 3, 5])},
                    {"image": f"ray:{random.randint(1, 2)}"},
                    {"podDefaults": {"env": {"ALL": str(random.randint(0, 1))}}},
                ]
            )
        )

    def end_work(self, cluster):
        cluster.end_work()

    def edit_badly(self, cluster):
        typo = {"podDefaults": {"workerSetupCommands": [TYPO]}}
        cluster.edit(**self.random.choice([{"image": MISSING_IMAGE}, typo, {"podDefaults": None}]))

    def edit_invalidly(self, cluster):
        cluster.edit(headPodType=None if "headPodType" in cluster.spec else "nothing")

    def suspend_or_resume(self, cluster):
        cluster.edit(suspend=None if "suspend" in cluster.spec else True)

    def crash_pod(self, cluster):
        for pod in self.some_pod(cluster, lambda pod: pod.is_running):
            self.world.kubelet.end(pod)

    def delete_pod(self, cluster):
        for pod in self.some_pod(cluster):
            cluster.delete_pod(pod)

    def lose_node(self, cluster):
        for pod in self.some_pod(cluster, lambda pod: pod.node and not pod.is_head):
            self.world.kubelet.silence(pod)

    def protect_a_crashed_pod(self, cluster):
        for pod in self.some_pod(cluster, lambda pod: pod.is_running and not pod.is_silent):
            self.undeletable.add(pod.name)
            self.world.kubelet.end(pod)

    def run_out_of_nodes(self, cluster):
        self.world.kubelet.unschedulable ^= {self.random.choice(list(_TYPES))}

    def set_quota(self, cluster):
        self.world.api.pod_quota = self.random.choice([None, 2, 4])

    def change_token(self, cluster):
        self.random.choice([cluster.change_token, cluster.delete_secret])()

    def spoil_service(self, cluster):
        api, name = self.world.api, labels.head_service_name(cluster.name)
        if service := api.get("services", cluster.namespace, name):
            if self.random.random() < 0.5:
                api.delete("services", cluster.namespace, name)
            else:
                spec = {**service["spec"], "selector": {}}
                api.put("services", {**with_metadata(service, labels={}), "spec": spec})

    def overwrite_status(self, cluster):
        self.world.api.put("rayclusters", {**cluster.resource, "status": {"phase": "Updating"}})

    def end_dashboard(self, cluster):
        if session := cluster.session:
            self.world.ray.end_dashboard(session)
            self.world.later(4, setattr, session, "dashboard_is_up", True)

    def crash_operator(self, cluster):
        for process in self.some_operator():
            process.crash(closes_sockets=self.random.random() < 0.7)

    def stop_operator(self, cluster):
        for process in self.some_operator():
            process.stop()

    def cut_operator_off(self, cluster):
        for process in self.some_operator():
            process.cut(self.random.choice([3, 12, 25]))

    def blind_operator(self, cluster):
        for process in self.some_operator():
            process.may_not_list.add("pods")
            for watch in process.watches:
                if watch.plural == "pods":
                    watch.drop(1)

    def disturb_watch(self, cluster):
        for process in self.some_operator():
            for watch in self.random.sample(process.watches, min(len(process.watches), 1)):
                seconds = self.random.choice([2, 10, 30])
                if self.random.random() < 0.5:
                    watch.drop(seconds)
                else:
                    watch.frozen_until = self.world.loop.time() + seconds

    def calm(self):
        """All faults stop, but for those that the operator must live with."""
        world = self.world
        world.rules, world.gcs_delays = [self.refuse_deletion], lambda: (0, 0)
        world.api.pod_quota, world.kubelet.unschedulable = None, set()
        world.run(11)
        self.replicas = 1 + sum(bool(each.may_not_list) for each in world.operators)
        self.supervise()
        for cluster in world.clusters.values():
            repaired = {"suspend": None, "headPodType": None}
            if cluster.spec["image"] == MISSING_IMAGE:
                repaired["image"] = "ray:1"
            if TYPO in str(cluster.spec.get("podDefaults")):
                repaired["podDefaults"] = None
            cluster.edit(**repaired)
        self.converge()
        for cluster in world.clusters.values():
            if "headPodType" in str(cluster.history):
                cluster.edit(headPodType="nothing")
                world.until(lambda c=cluster: c.status.phase == "Error", 60, step=1)
                cluster.delete_pod(cluster.head)
                world.until(lambda c=cluster: c.session, 400, step=1)
                cluster.edit(headPodType=None)
            elif self.random.random() < 0.5:
                cluster.end_work()
                cluster.submit(2, seconds=1)
                world.until(lambda c=cluster: not c.session.work, CALM_SECONDS, step=1)
        self.converge()

    def converge(self):
        world = self.world
        end = world.now + CALM_SECONDS
        while wrong := next(filter(None, map(self.what_is_wrong, world.clusters.values())), None):
            assert world.now < end, f"It did not converge: {wrong}. {list(world.clusters.values())}"
            for cluster in world.clusters.values():
                cluster.end_work()
                self.give_up_a_lost_token(cluster)
            world.run(2)

    def give_up_a_lost_token(self, cluster):
        """As the status asks, where the token changed before any operator could copy it."""
        head, ready = cluster.head, cluster.status.condition("Ready")
        if head and ready and ready.reason == "TokenChanged" and head.name in ready.message:
            cluster.delete_pod(head)

    def what_is_wrong(self, cluster):
        spec, hashes = resolved(cluster, cluster.spec)
        if self.world.leader(cluster.namespace) not in (p.identity for p in self.world.operators):
            return "no operator serves it"
        pods = self.ray_pods(cluster)
        if not all(pod.is_live and pod.node and not pod.node.is_draining for pod in pods):
            return "a pod is not a node"
        if any(
            pod.is_silent or pod.notes[labels.TEMPLATE_HASH] != hashes.get(pod.type_name)
            for pod in pods
        ):
            return "a pod is outdated"
        wanted = self.workers_at_rest(spec)
        if Counter(pod.type_name for pod in pods) != +wanted + Counter([spec.head.name]):
            return "the pods are not the minimum"
        api, head = self.world.api, cluster.head
        secret = api.get("secrets", cluster.namespace, labels.token_secret_name(cluster.name))
        if not secret or secret["stringData"]["token"] != head.token:
            return "the Secret is not the head's"
        service = api.get("services", cluster.namespace, labels.head_service_name(cluster.name))
        if not service or not service["spec"]["selector"]:
            return "the Service leads nowhere"
        status = cluster.status
        told = (
            (status.observed_generation, status.phase, status.head.pod),
            {each.name: (each.ready, each.starting, each.draining) for each in status.pod_types},
            [each.type for each in status.conditions if each.status == "True"],
            (status.waiting, status.outdated, status.kept),
        )
        true = (
            (len(cluster.history), "Running", head.name),
            {name: (count, 0, 0) for name, count in wanted.items()},
            ["Ready", "UpToDate", "MinWorkersReady"],
            ([], [], []),
        )
        return None if told == true else f"the status is not true: {told}"

    def ray_pods(self, cluster):
        return [pod for pod in cluster.pods if pod.name not in self.undeletable]

    def workers_at_rest(self, spec):
        return Counter({name: each.min_workers for name, each in spec.workers.items()})

    def clean_up(self):
        world = self.world
        self.undeletable.clear()
        for cluster in world.clusters.values():
            cluster.delete()
        silent = [pod for pod in world.kubelet.pods() if pod.is_silent]
        assert not silent, f"{silent} leaked"
        world.until(lambda: not any(world.api.objects.values()), 120, 2, world.api.objects)
        assert not world.redis.sessions(), "keys were left in Redis"
        # One that is cut off, or whose watch is stale, has yet to learn of it.
        standing = len(self.standing_tasks)

        def is_at_rest(process):
            return (len(process.tasks), process.threads) == (standing, 0)

        world.until(lambda: all(map(is_at_rest, world.operators)), 40, step=1)
        for process in world.operators:
            assert (process.threads, process.controller.served) == (0, 0), "leaked"


class BillStory(Story):
    """With a cost limit, spares, a schedule, and work that invites a downsizing."""

    def first_spec(self):
        always = {"always": {"minWorkers": {"small": self.random.choice([0, 1])}}}
        keys = {"maxCost": self.max_cost(), "schedules": always, "idleTimeoutMinutes": 0.1}
        return super().first_spec() | keys

    def max_cost(self):
        # The least pays for the minimums of all types.
        return self.random.choice([9, 12, 20])

    def pod_types(self):
        return [
            each | {"cost": cost, "spareWorkers": self.random.choice([0, 0, 1])}
            for each, cost in zip(super().pod_types(), (1, 3, 5), strict=False)
        ]

    def edit(self, cluster):
        if self.random.random() < 0.4:
            cluster.edit(maxCost=self.max_cost())
        else:
            super().edit(cluster)

    def submit(self, cluster):
        def drip():
            if cluster.session and cluster.head.is_ready:
                cluster.submit(seconds=0.5)

        super().submit(cluster)
        for delay in range(2, self.random.choice([0, 24]), 2):
            self.world.later(delay, drip)

    def workers_at_rest(self, spec):
        """A minimum is at most 1 here, so it doubles as the spare, and all can be paid for."""
        raised = spec.spec.schedules["always"].min_workers
        return Counter(
            {
                name: max(each.min_workers, each.spare_workers, raised.get(name, 0))
                for name, each in spec.workers.items()
            }
        )


class GroupStory(Story):
    """With groups of hosts, too few nodes for them, and a queue that admits and preempts."""

    def pod_types(self):
        types = []
        for each in super().pod_types():
            hosts = self.random.choice([1, 2, 3])
            counts = {key: each[key] * hosts for key in ("minWorkers", "maxWorkers")}
            queue = self.random.choice(["", "research"])
            types.append(each | counts | {"hosts": hosts, "queue": queue})
        return types

    def edit(self, cluster):
        world, roll = self.world, self.random.random()
        if roll < 0.15:
            world.kueue.quota = self.random.choice([0, 3, math.inf])
        elif roll < 0.3:
            world.kubelet.nodes = {self.random.choice(list(_TYPES)): self.random.choice([1, 4])}
        elif roll < 0.45:
            for pod in self.some_pod(cluster, lambda x: kueue.QUEUE in x.labels and not x.is_gated):
                world.kueue.preempt(pod)
        else:
            super().edit(cluster)

    def calm(self):
        self.world.kueue.quota, self.world.kubelet.nodes = math.inf, {}
        for cluster in self.world.clusters.values():
            # It may be below the minimums, which are larger here.
            cluster.edit(maxWorkers=None)
        super().calm()

    def what_is_wrong(self, cluster):
        stored = (x for x in self.world.api.list("pods") if owner_of(x) == cluster.uid)
        if sum(1 for _ in stored) > len(cluster.pods):
            return "a finalizer holds a pod"
        hosts = Counter(pod.group for pod in cluster.pods if pod.name not in self.undeletable)
        for pod in cluster.pods:
            if pod.group and pod.is_live and hosts[pod.group] != int(pod.labels[labels.HOSTS]):
                return "a group is not whole"
        return super().what_is_wrong(cluster)


class StrainStory(Story):
    """After the storm comes one of the strains that chance alone would hardly bring about."""

    def calm(self):
        super().calm()
        strains = [self.plan_slowly, self.lose_token_and_lease, self.outgrow_an_annotation]
        self.random.choice(strains)(self.random.choice(list(self.world.clusters.values())))
        self.converge()
        # No change of the cluster will repair it in passing.
        self.world.run(90)
        for cluster in self.world.clusters.values():
            self.overwrite_status(cluster)
        self.converge()

    def plan_slowly(self, cluster):
        world, plan = self.world, planning.plan
        spec = {"image": "ray:1", "podTypes": [{"name": "small", "maxWorkers": 1}]}
        others = [world.add_cluster(f"slow{n}", cluster.namespace, **spec) for n in range(7)]
        self.converge()

        def slowly(*arguments):
            world.loop.compute(self.random.uniform(2, 4))
            return plan(*arguments)

        renewed = [world.now]
        world.rules.append(
            lambda x: (
                renewed.append(world.now) if x.plural == "leases" and x.verb == "update" else None
            )
        )
        with mock.patch.object(planning, "plan", slowly):
            for each in others:
                each.submit(seconds=1)
            world.run(30)
        gap = max(after - before for before, after in pairwise([*renewed, world.now]))
        assert gap < 6, f"plans held up the Lease for {gap:.0f} s"

    def lose_token_and_lease(self, cluster):
        """Only the process knows the head's token then."""
        world, head = self.world, cluster.head
        world.refuse_token_copies()
        world.api.delete("secrets", cluster.namespace, labels.token_copy_name(head.name))
        leader = next(x for x in world.operators if x.identity == world.leader(cluster.namespace))
        for standby in [each for each in world.operators if each is not leader]:
            standby.stop()
        cluster.submit(seconds=500)
        cluster.change_token()
        world.until(lambda: cluster.status.outdated, 60, step=1)
        leader.cut(self.random.uniform(11, 14))
        world.run(60)
        cluster.end_work()
        world.until(lambda: not head.is_live, 120, step=1)

    def outgrow_an_annotation(self, cluster):
        long = {"LONG": f"{self.random.getrandbits(36_000):x}"}
        more = [{"name": f"t{n}", "env": long} for n in range(self.random.randint(30, 34))]
        cluster.edit(podTypes=cluster.spec["podTypes"] + more, podDefaults={"env": {"ALL": "3"}})


_USES = [Story.submit, Story.submit, Story.edit, Story.end_work]
_FAULTS = [
    Story.edit_badly,
    Story.edit_invalidly,
    Story.suspend_or_resume,
    Story.crash_pod,
    Story.delete_pod,
    Story.lose_node,
    Story.protect_a_crashed_pod,
    Story.run_out_of_nodes,
    Story.set_quota,
    Story.change_token,
    Story.spoil_service,
    Story.overwrite_status,
    Story.end_dashboard,
    Story.crash_operator,
    Story.stop_operator,
    Story.cut_operator_off,
    Story.blind_operator,
    Story.disturb_watch,
]
