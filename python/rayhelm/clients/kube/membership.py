"""Which replicas of an operator are alive, in one Lease that they all write."""

import hashlib
import json
import time
from collections.abc import Callable, Mapping

from rayhelm.clients.kube.client import Kube
from rayhelm.clients.kube.kinds import Json
from rayhelm.clients.kube.lease import Lease
from rayhelm.errors import RayhelmError

_MEMBERS, _SEAT = "cluster.ray.io/members", "cluster.ray.io/seat"
SECONDS, LONGEST_SECONDS = 10, 45
_BEAT_SECONDS = 2


class Membership(Lease):
    """Call `renew` twice a second. It is `held` while no other replica may strike this one off.

    Each member has a number that is never given again, so a Lease that names a number which is
    no longer listed has no holder, however old the list is.
    """

    def __init__(
        self,
        kube: Kube,
        namespace: str,
        name: str,
        identity: str,
        labels: Mapping[str, str],
        owners: Callable[[], list[Json]] = list,
        monotonic: Callable[[], float] = time.monotonic,
    ) -> None:
        super().__init__(kube, namespace, name, identity, labels, SECONDS, monotonic)
        self.is_fit = True
        """Whether it is to have a share."""
        self._owners = owners
        self._roll: tuple[str, int, dict[str, Json]] = "", 0, {}
        """The Lease's uid, the last number given, and the members. Other threads read it."""
        self._unchanged_since: dict[str, float] = {}
        self._found_at = self._written_at = 0.0
        self._is_leaving = False

    @property
    def seat(self) -> str | None:
        uid, _, members = self._roll
        own = members.get(self.identity)
        return f"{self._place}/{uid}/{own['number']}" if own and self.held else None

    @property
    def sharers(self) -> list[str]:
        """If none is fit, all try, and so say in the statuses what is wrong."""
        members = self._roll[2]
        return sorted([name for name, each in members.items() if each["fit"]] or members)

    def has_share_in(self, key: str) -> bool:
        """By rendezvous hashing, so a member that comes or goes moves only its own share."""

        def weight(name: str) -> bytes:
            return hashlib.sha256(f"{name} {key}".encode()).digest()

        return max(self.sharers, key=weight, default=None) == self.identity

    def knows(self, seat: str) -> bool:
        return seat.startswith(f"{self._place}/")

    def has_ended(self, seat: str, seen_at: float) -> bool:
        """Whether the member that had this seat at `seen_at` can no longer act."""
        if not self.knows(seat):
            return False
        uid, last, members = self._roll
        its_uid, _, number = seat.split("/", 2)[2].partition("/")
        if its_uid == uid:
            return int(number) <= last and all(x["number"] != int(number) for x in members.values())
        # It was a member of an earlier Lease of this name, which went before we found ours.
        return self._written_at > max(seen_at, self._found_at + LONGEST_SECONDS)

    def release(self) -> None:
        """Leave, so that the others need not wait. The Lease stays, and goes with its owner."""
        self._is_leaving, self._held_until = True, 0.0
        self.renew()

    @property
    def _place(self) -> str:
        return f"{self.namespace}/{self.name}"

    def _failed(self, error: RayhelmError) -> None:
        super()._failed(error)
        # The others may not get through either, and are given their time anew.
        self._unchanged_since = dict.fromkeys(self._unchanged_since, float("inf"))

    def _exchange(self) -> None:
        for _ in range(3):
            self._read()
            self._take_roll()
            began, members = self.monotonic(), self._roll[2]
            is_same = self._next_members().keys() == members.keys()
            if is_same and (self._is_leaving or began - self._written_at < _BEAT_SECONDS):
                return
            if self._write():
                self._take_roll()
                self._written_at = began
                return

    def _take_roll(self) -> None:
        metadata, now = (self._seen or {}).get("metadata", {}), self.monotonic()
        uid, (old_uid, _, before) = metadata.get("uid", ""), self._roll
        last, members = json.loads(metadata.get("annotations", {}).get(_MEMBERS, "[0, {}]"))
        if uid != old_uid:
            self._found_at, before = now, {}
        self._unchanged_since = {
            name: min(self._unchanged_since[name], now) if before.get(name) == each else now
            for name, each in members.items()
        }
        self._roll = uid, last, members

    def _next_members(self) -> dict[str, Json]:
        (_, last, members), now = self._roll, self.monotonic()
        alive = {
            name: each
            for name, each in members.items()
            if name != self.identity and now - self._unchanged_since[name] < each["seconds"]
        }
        # A restarted container has its number, and so its namespaces, back at once.
        own = members.get(self.identity, {"number": last + 1, "beat": 0})
        own = own | {"beat": own["beat"] + 1, "seconds": self.duration_seconds, "fit": self.is_fit}
        return alive if self._is_leaving else alive | {self.identity: own}

    def _claim(self) -> Json:
        claim, members = super()._claim(), self._next_members()
        last = max([self._roll[1], *(each["number"] for each in members.values())])
        claim["metadata"] |= {
            "annotations": {_MEMBERS: json.dumps([last, members])},
            "ownerReferences": self._owners(),
        }
        return claim


class MemberLease(Lease):
    """A Lease that is renewed seldom. It counts only while its holder is a member.

    Fellow members take it as soon as the holder is struck off. Others wait out its duration.
    """

    def __init__(
        self, kube: Kube, namespace: str, name: str, membership: Membership, duration_seconds: int
    ) -> None:
        identity, labels, clock = membership.identity, membership.labels, membership.monotonic
        super().__init__(kube, namespace, name, identity, labels, duration_seconds, clock)
        self._membership = membership
        self._seat: str | None = None
        self._claimed_seat = ""

    @property
    def held(self) -> bool:
        return super().held and self._seat is not None and self._seat == self._membership.seat

    @property
    def seconds_left(self) -> float:
        return min(super().seconds_left, self._membership.seconds_left)

    @property
    def epoch(self) -> object:
        return super().epoch, self._seat

    @property
    def has_foreign_holder(self) -> bool:
        return self.holder is not None and not self._membership.knows(self._holders_seat)

    def renew(self, duration_seconds: int | None = None) -> bool:
        self._claimed_seat = self._membership.seat or ""
        return bool(self._claimed_seat) and super().renew(duration_seconds)

    @property
    def _holders_seat(self) -> str:
        return str((self._seen or {}).get("metadata", {}).get("annotations", {}).get(_SEAT, ""))

    def _is_free(self) -> bool:
        has_ended = self._membership.has_ended(self._holders_seat, self._seen_since)
        return has_ended or super()._is_free()

    def _write(self) -> bool:
        if is_written := super()._write():
            self._seat = self._claimed_seat
        return is_written

    def _claim(self) -> Json:
        claim = super()._claim()
        claim["metadata"]["annotations"] = {_SEAT: self._claimed_seat}
        return claim
