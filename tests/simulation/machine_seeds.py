"""A seed's story with runs, on three machines that die, are cut off, return and are drained."""

from rayhelm.api import labels
from simulation.run_seeds import RunStory
from simulation.seeds import PERIODS
from simulation.volume_seeds import FIRST_VOLUME_SEED, with_a_volume
from simulation.world import World


def play(seed):
    with World(seed, PERIODS) as world:
        (with_a_volume(MachineStory) if seed >= FIRST_VOLUME_SEED else MachineStory)(world).play()
        return world.checks.trace.hexdigest()


class MachineStory(RunStory):
    def __init__(self, world):
        super().__init__(world)
        self.machines = world.kubelet.add_machines(3)
        world.has_karpenter = self.random.random() < 0.3

    def own_events(self):
        faults = [MachineStory.lose_machine, MachineStory.lose_machine, MachineStory.drain_machine]
        return [*super().own_events(), *faults]

    def pod_types(self):
        hosts = self.random.choice([1, 1, 2])
        return [
            each
            | {key: each[key] * hosts for key in ("minWorkers", "maxWorkers")}
            | {"hosts": hosts}
            for each in super().pod_types()
        ]

    def lose_node(self, cluster):
        self.lose_machine(cluster)

    def some_machine(self):
        """One always stays sound."""
        sound = [each for each in self.machines if each.is_heard and not each.is_cordoned]
        return self.random.sample(sound, len(sound) > 1)

    def lose_machine(self, cluster):
        for machine in self.some_machine():
            self.random.choice([machine.power_off, machine.cut_off, machine.silence_kubelet])()
            self.world.later(self.random.choice([10, 35, 58, 70, 200]), machine.come_back)

    def drain_machine(self, cluster):
        for machine in self.some_machine():
            self.random.choice([machine.drain, machine.get_notice])()
            self.world.later(self.random.choice([5, 60]), setattr, machine, "is_cordoned", False)

    def calm(self):
        """The faults of the API server go on while machines are being missed."""
        end = self.world.now + self.random.choice([0, 70])
        while self.world.now < end:
            self.world.run(5)
            self.supervise()
        for cluster in self.world.clusters.values():
            # It may be below the minimums of groups.
            cluster.edit(maxWorkers=None)
        super().calm()

    def what_is_wrong(self, cluster):
        if not all(each.is_heard for each in self.machines):
            return "a machine is away"
        if any(pod.is_gone and not pod.has_stopped for x in self.machines for pod in x.pods):
            return "a removed pod runs on"
        rates = cluster.status.bill.rates if cluster.status.bill else []
        if sum(rate.pods for rate in rates) != sum(pod.is_live for pod in self.ray_pods(cluster)):
            return "the bill is not true"
        return super().what_is_wrong(cluster)

    def ray_pods(self, cluster):
        return [pod for pod in super().ray_pods(cluster) if pod.role != labels.GUARD]
