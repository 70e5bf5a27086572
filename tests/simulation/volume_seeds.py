"""What any story gains from `faultTolerance.volume`: a claim that fills, breaks, grows and goes."""

from simulation.volumes import size_of

FIRST_VOLUME_SEED = 400_000


def with_a_volume(story):
    return type(f"{story.__name__}WithVolume", (WithVolume, story), {})


class WithVolume:
    def __init__(self, world):
        super().__init__(world)
        self.without_service = set()

    def spoil_service(self, cluster):
        self.without_service.add(cluster)
        super().spoil_service(cluster)

    def first_spec(self):
        return super().first_spec() | {"faultTolerance": {"volume": {}}}

    def own_events(self):
        rare = [WithVolume.edit_volume, WithVolume.spoil_store, WithVolume.delete_claim]
        chosen = self.random.sample(rare, self.random.randint(0, 3))
        return [*super().own_events(), WithVolume.crash_head, *chosen]

    def crash_head(self, cluster):
        if cluster.head and cluster.head.is_running and not cluster.head.is_silent:
            self.world.kubelet.end(cluster.head)

    def edit_volume(self, cluster):
        choice = self.random.choice
        volume = {"size": choice(["5Gi", "10Gi", "20Gi"])}
        other = {"volume": volume | {"storageClassName": choice(["fast", "slow"])}}
        redis = {"redis": {"address": "redis:6379"}}
        cluster.edit(faultTolerance=choice([{"volume": volume}] * 3 + [other, redis, None]))

    def spoil_store(self, cluster):
        if claim := self.world.volumes.claim_of(cluster):
            disk = self.world.volumes.disk_of(claim)
            if self.random.random() < 0.5:
                disk.is_damaged = True
            else:
                disk.full_at = size_of(claim)
            self.crash_head(cluster)

    def delete_claim(self, cluster):
        self.world.volumes.give_up(cluster)

    def calm(self):
        for cluster in self.world.clusters.values():
            self.follow_the_advice(cluster)
        super().calm()

    def what_is_wrong(self, cluster):
        claim = self.world.volumes.claim_of(cluster)
        volume = cluster.spec.get("faultTolerance", {}).get("volume")
        if claim and volume is None and cluster in self.without_service:
            # Only the Service tells a new operator of it. It still goes with the cluster.
            claim = None
        if (claim is None) != (volume is None):
            return "the claim is not as the spec asks"
        if claim and "deletionTimestamp" in claim["metadata"]:
            # It would go on for as long as its head lives.
            self.crash_head(cluster)
            return "the claim is being deleted"
        if claim and int(size_of(claim)[:-2]) < int(volume.get("size", "10Gi")[:-2]):
            return "the claim has not grown"
        if claim and volume.get("storageClassName") not in (None, _class_of(claim)):
            return "the claim is of another class"
        if claim and _is_spoilt(self.world.volumes.disk_of(claim), claim):
            self.crash_head(cluster)
            return "the store is of no use"
        return super().what_is_wrong(cluster)

    def follow_the_advice(self, cluster):
        """From now on, and only as the status tells it."""
        if not cluster.resource:
            return
        self.world.later(5, self.follow_the_advice, cluster)
        ready, volumes = cluster.status.condition("Ready"), self.world.volumes
        claim = volumes.claim_of(cluster)
        if not (ready and claim and _is_spoilt(volumes.disk_of(claim), claim)):
            return
        volume = cluster.spec.get("faultTolerance", {}).get("volume")
        if ready.reason == "StoreDamaged":
            volumes.give_up(cluster)
        elif ready.reason == "StoreFull" and volume is not None:
            size = f"{2 * int(size_of(claim)[:-2])}Gi"
            cluster.edit(faultTolerance={"volume": volume | {"size": size}})


def _class_of(claim):
    return claim["spec"].get("storageClassName")


def _is_spoilt(disk, claim):
    return disk.is_damaged or disk.full_at == size_of(claim)
