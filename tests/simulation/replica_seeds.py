"""One seed's story of replicas that share namespaces, beside tenants' operators."""

from unittest import mock

from rayhelm.operator.runtime import leadership
from simulation.process import REPLICAS_LEASE
from simulation.seeds import PERIODS, Story
from simulation.world import World

NAMESPACES = "abcd"


def play(seed):
    """Raise if two operators act on one namespace. Return a digest of all that was done."""
    # Four namespaces are then renewed as seldom as 160 would be.
    with World(seed, PERIODS) as world, mock.patch.object(leadership, "_RENEWALS_PER_SECOND", 0.2):
        ReplicaStory(world).play()
        return world.checks.trace.hexdigest()


class ReplicaStory(Story):
    shares = True

    def __init__(self, world):
        super().__init__(world)
        self.replicas = self.random.choice([2, 2, 3])

    def add_clusters(self):
        for namespace in NAMESPACES:
            self.world.add_cluster("c", namespace, **self.first_spec())

    def own_events(self):
        of_operators = [Story.crash_operator, Story.stop_operator, Story.cut_operator_off]
        return [*of_operators, self.start_tenant, self.work_everywhere]

    def start_tenant(self, cluster):
        tenant = self.world.start_operator(f"tenant-{next(self.names)}", cluster.namespace)
        self.world.later(self.random.uniform(5, 40), tenant.stop)

    def work_everywhere(self, _):
        for cluster in self.world.clusters.values():
            self.submit(cluster)

    def calm(self):
        world = self.world
        world.rules = [self.refuse_deletion]
        world.until(lambda: all(each.replica for each in world.operators), 60, step=2)
        super().calm()

    def what_is_wrong(self, cluster):
        fit = [each for each in self.world.operators if not each.may_not_list]
        owners = [x.identity for x in fit if x.replica.membership.has_share_in(cluster.namespace)]
        if owners != [self.world.leader(cluster.namespace)]:
            return f"it is the share of {owners}"
        return super().what_is_wrong(cluster)

    def clean_up(self):
        world = self.world
        for cluster in world.clusters.values():
            cluster.delete()
        world.until(lambda: list(world.api.objects["leases"]) == [REPLICAS_LEASE], 120, step=2)
