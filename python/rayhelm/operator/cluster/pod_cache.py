"""One cluster's pods: those in the informer, and our own calls that it has yet to show."""

import math
from collections.abc import Mapping
from dataclasses import replace

from rayhelm.api import labels
from rayhelm.clients.kube import PODS, SERVICES
from rayhelm.operator.runtime.informer import Watch, without_managed_fields
from rayhelm.state.pod import Pod, owner_uid, read_pod

# Only the owner reference makes an object ours. Anyone can copy a label.
OWN_PODS = Watch(PODS, labels.CLUSTER, read_pod, owner_uid)
OWN_SERVICES = Watch(SERVICES, labels.CLUSTER, without_managed_fields, owner_uid)


class PodCache:
    def __init__(self) -> None:
        self.removing: set[str] = set()
        """Pods whose drain or deletion is under way."""
        self._expected: dict[str, tuple[Pod, float]] = {}
        self._deleted: dict[str, tuple[float, bool]] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._expected

    def pods(self, watched: Mapping[str, Pod]) -> list[Pod]:
        self._deleted = {name: mark for name, mark in self._deleted.items() if name in watched}
        for name in self._expected.keys() & watched.keys():
            del self._expected[name]
        pods = {**watched, **{name: pod for name, (pod, _) in self._expected.items()}}
        for name, (deadline, forced) in self._deleted.items():
            pod = pods[name]
            if not pod.deadline or (forced and not pod.is_forced):
                pods[name] = replace(pod, deadline=pod.deadline or deadline, is_forced=forced)
        return list(pods.values())

    def expect(self, pod: Pod) -> None:
        """Call before creating it, so that it counts even if the answer is lost."""
        self._expected[pod.name] = pod, math.inf

    def doubt(self, name: str, ask_at: float) -> None:
        """Its creation failed in a way that leaves open whether it exists, or will."""
        if name in self._expected:
            self._expected[name] = self._expected[name][0], ask_at

    def settle(self, name: str) -> None:
        """The informer has it, or it was never made."""
        self._expected.pop(name, None)

    def in_doubt(self, now: float) -> list[str]:
        return [name for name, (_, ask_at) in self._expected.items() if now >= ask_at]

    def deleted(self, name: str, deadline: float, *, forced: bool) -> None:
        self._deleted[name] = deadline, forced
