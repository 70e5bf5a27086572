"""A STAND-IN for claims, and for the stores that heads keep on them. It has no lock to rely on."""

from rayhelm.api import labels
from rayhelm.api.times import timestamp
from simulation.api_server import CLAIMS, RefusalError, with_metadata

DAMAGED = "rayhelm: [StoreDamaged] found its store damaged."
FULL = "rayhelm: [StoreFull] has no room left on its volume."


def claim_name(pod):
    claims = (x["persistentVolumeClaim"] for x in pod.spec.get("volumes", []) if _is_ours(x))
    return next(claims, {}).get("claimName")


def _is_ours(volume):
    return volume["name"] == "rayhelm-gcs"


def size_of(claim):
    return claim["spec"]["resources"]["requests"]["storage"]


class Disk:
    def __init__(self):
        self.heads, self.session = [], None
        self.is_damaged, self.full_at = False, None


class Volumes:
    def __init__(self, world):
        self.world = world
        self.given_up = set()
        """The clusters whose claim a user has deleted."""
        self._disks, self._images = {}, {}

    def claim_of(self, cluster):
        return self.world.api.get(CLAIMS, cluster.namespace, labels.gcs_claim_name(cluster.name))

    def disk_of(self, claim):
        return self._disks.setdefault(claim["metadata"]["uid"], Disk())

    def can_mount(self, pod):
        """Neither the scheduler nor the kubelet takes a claim that is being deleted."""
        if not (name := claim_name(pod)):
            return True
        claim = self.world.api.get(CLAIMS, pod.namespace, name)
        if claim and "deletionTimestamp" not in claim["metadata"]:
            pod.claim = claim
            return True
        pod.is_harmed = True
        return False

    def delete(self, claim):
        """It stays for as long as a pod on a node names it."""
        if "deletionTimestamp" not in claim["metadata"]:
            leaving = with_metadata(claim, deletionTimestamp=timestamp(self.world.now))
            self._release(self.world.api.put(CLAIMS, leaving))

    def check_growth(self, claim, patch):
        if claim["spec"].get("storageClassName") == "fixed":
            raise RefusalError(403, "the storageclass must support resize")
        if int(size_of(patch)[:-2]) < int(size_of(claim)[:-2]):
            raise RefusalError(422, "field can not be less than previous value")

    def open(self, head):
        """Returns the supervisor's verdict, if the store is of no use."""
        if not head.claim:
            return None
        disk, broken = self.disk_of(head.claim), self.world.checks.broken
        for old in disk.heads:
            if not (old.has_stopped or old.is_fenced or (old.machine and not old.machine.is_on)):
                broken(f"{old} and {head} have one claim open")
        if head.session in self._images and head.session != disk.session:
            broken(f"{head} asks for a store that is gone")
        if self._images.setdefault(head.session, head.image) != head.image:
            broken(f"{head} opens the store of another image")
        if head.session != disk.session:
            disk.session, disk.is_damaged, disk.full_at = head.session, False, None
        disk.heads = [head]
        claim = self.world.api.get(CLAIMS, head.namespace, claim_name(head))
        return DAMAGED if disk.is_damaged else FULL if disk.full_at == size_of(claim) else None

    def give_up(self, cluster):
        if claim := self.claim_of(cluster):
            self.given_up.add(cluster.uid)
            if cluster.head:
                cluster.head.is_harmed = True
            self.delete(claim)

    def _release(self, claim):
        namespace, name = claim["metadata"]["namespace"], claim["metadata"]["name"]
        pods = (x for x in self.world.kubelet.pods() if x.is_scheduled and not x.has_ended)
        if any((pod.namespace, claim_name(pod)) == (namespace, name) for pod in pods):
            self.world.later(1, self._release, claim)
        else:
            self.world.api.put(CLAIMS, claim, exists=False)
