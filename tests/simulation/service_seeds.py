"""One seed's story of a RayService: changes and faults at random, then calm."""

from types import MappingProxyType

from simulation.kubelet import MISSING_IMAGE
from simulation.seeds import PERIODS, Story
from simulation.serve import BROKEN_CODE, BROKEN_IMAGE, FAILING_IMAGE, OLD_IMAGE
from simulation.service import Service, config, put_code, record_of
from simulation.world import World

STORM_SECONDS, CALM_SECONDS = 120, 2000
FIRST_WITH_FILES, FIRST_WITH_CANARIES, FIRST_WITHOUT_ROOM = 100_000, 200_000, 300_000


def play(seed):
    """Raise if a request would fail or a rule is broken. Return a digest of all that was done."""
    with World(seed, PERIODS) as world:
        stories = ServiceStory, FilesStory, CanaryStory, NoRoomStory
        stories[min(seed // FIRST_WITH_FILES, len(stories) - 1)](world).play()
        return world.checks.trace.hexdigest()


class ServiceStory(Story):
    ray_services = True
    serve_keys = MappingProxyType({})
    further_changes = ()
    storm_seconds = STORM_SECONDS
    counts, surges = (1, 2, 4), (25, 50, 100)

    def play(self):
        world, random = self.world, self.random
        self.count, self.surge = random.choice(self.counts), random.choice(self.surges)
        serve = {"config": config(replicas=self.count), "surgePercent": self.surge}
        self.supervise()
        service = Service(
            world, serve=serve | self.serve_keys | {"deadlineMinutes": 1.5}
        ).wait_settled()
        self.begin(service)
        world.rules, world.gcs_delays = [self.fate], self.gcs_delays
        events = [*random.sample(_FAULTS, random.randint(1, 4)), *_CHANGES, *self.further_changes]
        end = world.now + self.storm_seconds
        while world.now < end:
            getattr(self, random.choice(events).__name__)(service)
            world.run(random.choice([0.3, 4, 20, 40]) * random.random())
            self.check_capacity(service)
            self.supervise()
        self.calm_down(service)
        service.delete()
        world.until(lambda: not any(world.api.objects.values()), 120, step=2)

    def begin(self, service):
        """The service answers, and the storm is about to start."""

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
        self.settle(service)
        world.until(lambda: len(service.endpoints()) == self.count, 120, about=service)
        assert service.answers() == {(image, "v2:Model")}, service
        assert {"Ready", "UpToDate"} <= set(service.holds()), service

    def settle(self, service):
        service.wait_settled(CALM_SECONDS)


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


class CanaryStory(ServiceStory):
    """Its versions are held, promoted and rolled back. None passes its share unasked."""

    serve_keys = MappingProxyType({"canaryPercent": 25})
    storm_seconds = 2 * STORM_SECONDS
    counts, surges = (2, 4), (0, 25, 100)

    def begin(self, service):
        service.requests_a_second = 4
        self.approved = {version_of(service.cluster)}
        self.most_percent = 50 if (self.count, self.surge) == (2, 0) else 25
        self.watch_shares(service)

    def watch_shares(self, service):
        for cluster in service.clusters:
            is_within = cluster.spec["serving"]["capacityPercent"] <= self.most_percent + 1
            if not (is_within or version_of(cluster) in self.approved):
                self.world.checks.broken(f"nobody has promoted {cluster}")
        if service.resource:
            self.world.later(1, self.watch_shares, service)

    def promote(self, service):
        for cluster in service.clusters:
            if (record := record_of(cluster))["canary"] and record["secured"]:
                self.approved.add(version_of(cluster))
                service.promote(cluster)

    def change_share(self, service):
        percent = self.random.choice([25, 50])
        self.most_percent = max(self.most_percent, percent)
        service.edit({"canaryPercent": percent})

    def fail_requests(self, service):
        service.edit(image=FAILING_IMAGE)

    further_changes = (promote, promote, change_share, fail_requests)

    def settle(self, service):
        def is_settled():
            self.promote(service)
            return service.is_settled()

        self.world.until(is_settled, CALM_SECONDS, step=1, about=service)


class NoRoomStory(ServiceStory):
    """It has exactly as many nodes as replicas."""

    storm_seconds = 2 * STORM_SECONDS
    counts, surges = (2, 3, 4), (0,)

    def begin(self, service):
        self.world.kubelet.nodes["cpu"] = self.count

    def lose_head(self, service):
        """A cluster without its head would never give its nodes up."""


def version_of(cluster):
    return cluster.spec["image"], str(record_of(cluster)["config"])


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
