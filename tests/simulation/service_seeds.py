"""One seed's story of a RayService: changes and faults at random, then calm."""

from types import MappingProxyType

from simulation.kubelet import MISSING_IMAGE
from simulation.seeds import PERIODS, Story
from simulation.serve import BROKEN_CODE, BROKEN_IMAGE, OLD_IMAGE
from simulation.service import Service, config, put_code, record_of
from simulation.world import World

STORM_SECONDS, CALM_SECONDS = 120, 2000
FIRST_WITH_FILES = 100_000


def play(seed):
    """Raise if a request would fail or a rule is broken. Return a digest of all that was done."""
    with World(seed, PERIODS) as world:
        (FilesStory if seed >= FIRST_WITH_FILES else ServiceStory)(world).play()
        return world.checks.trace.hexdigest()


class ServiceStory(Story):
    ray_services = True
    serve_keys = MappingProxyType({})
    further_changes = ()

    def play(self):
        world, random = self.world, self.random
        self.count, self.surge = random.choice([1, 2, 4]), random.choice([25, 50, 100])
        serve = {"config": config(replicas=self.count), "surgePercent": self.surge}
        self.supervise()
        service = Service(
            world, serve=serve | self.serve_keys | {"deadlineMinutes": 1.5}
        ).wait_settled()
        world.rules, world.gcs_delays = [self.fate], self.gcs_delays
        events = [*random.sample(_FAULTS, random.randint(1, 4)), *_CHANGES, *self.further_changes]
        end = world.now + STORM_SECONDS
        while world.now < end:
            random.choice(events)(self, service)
            world.run(random.choice([0.3, 4, 20, 40]) * random.random())
            self.check_capacity(service)
            self.supervise()
        self.calm_down(service)
        service.delete()
        world.until(lambda: not any(world.api.objects.values()), 120, step=2)

    def check_capacity(self, service):
        able = [each for each in service.clusters if not record_of(each)["isLost"]]
        shares = [each.spec["serving"]["capacityPercent"] for each in able]
        assert sum(shares) <= 100 + self.surge, f"{shares} pass the surge"

    def change_image(self, service):
        service.edit(image=self.random.choice(["ray:1", "ray:2", "ray:3", OLD_IMAGE]))

    def change_config(self, service):
        path = self.random.choice(["v1:Model", "v2:Model", "v3:Renamed"])
        service.edit({"config": config(path, self.count)})

    def change_badly(self, service):
        bad_import = {"serve": {"config": config("missing:Model", self.count)}}
        images = [{"image": MISSING_IMAGE}, {"image": BROKEN_IMAGE}]
        service.edit(**self.random.choice([bad_import, *images]))

    def lose_head(self, service):
        """Only one that no client reaches, since its own requests go with it."""
        for cluster in self.random.sample(service.clusters, 1):
            head, is_serving = cluster.head, record_of(cluster)["secured"]
            if not (head and head.is_running) or service.is_reached(head):
                continue
            if not (is_serving and service.may_need(head)):
                self.world.kubelet.end(head)

    def kill_worker(self, service):
        for pod in self.some_pod(service, lambda pod: pod.is_running and not pod.is_head):
            service.is_excused = True
            self.world.kubelet.end(pod)

    def calm_down(self, service):
        world = self.world
        world.rules, world.gcs_delays = [], lambda: (0, 0)
        world.run(11)
        self.supervise()
        image = self.random.choice(["ray:1", "ray:2"])
        # A change ends a stall, which faults that outlast the deadline may have caused.
        service.edit({"config": config("v2:Model", self.count), "deadlineMinutes": 30}, image=image)
        service.wait_settled(CALM_SECONDS)
        world.until(lambda: len(service.endpoints()) == self.count, 120, about=service)
        assert service.answers() == {(image, "v2:Model")}
        assert {"Ready", "UpToDate"} <= set(service.holds()), service


class FilesStory(ServiceStory):
    """Its code is in a ConfigMap, which is edited, broken and deleted too."""

    serve_keys = MappingProxyType({"filesFrom": "code", "files": {"v2.py": "", "v3.py": ""}})

    def play(self):
        put_code(self.world, "one")
        super().play()

    def edit_code(self, _):
        put_code(self.world, self.random.choice(["one", "two", "three", BROKEN_CODE]))

    def delete_code(self, _):
        if self.world.api.get("configmaps", "team", "code"):
            self.world.api.delete("configmaps", "team", "code")

    further_changes = (edit_code, edit_code, delete_code)

    def calm_down(self, service):
        put_code(self.world, "last")
        super().calm_down(service)
        assert service.texts() == {"last"}
        self.delete_code(service)


_CHANGES = [ServiceStory.change_image, ServiceStory.change_config]
_FAULTS = [
    ServiceStory.change_badly,
    ServiceStory.lose_head,
    ServiceStory.lose_head,
    ServiceStory.kill_worker,
    Story.crash_operator,
    Story.stop_operator,
    Story.cut_operator_off,
    Story.disturb_watch,
]
