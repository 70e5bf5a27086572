"""One cluster's pods: what the watch has shown, and our own writes that it has yet to show."""

from dataclasses import replace

from rayhelm.operator.decision.pod import Pod

_RECHECK_SECONDS = 5


class PodCache:
    def __init__(self) -> None:
        self._watched: dict[str, Pod] = {}
        self._expected: dict[str, tuple[Pod, float]] = {}
        self._deleted: dict[str, tuple[float, bool]] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._watched or name in self._expected

    def pods(self) -> list[Pod]:
        pods = self._watched | {name: pod for name, (pod, _) in self._expected.items()}
        for name, (deadline, forced) in self._deleted.items():
            pod = pods[name]
            pods[name] = replace(
                pod, deadline=pod.deadline or deadline, is_forced=pod.is_forced or forced
            )
        return list(pods.values())

    def watched(self, pod: Pod) -> None:
        self._watched[pod.name] = pod
        self._expected.pop(pod.name, None)

    def gone(self, name: str) -> None:
        for known in (self._watched, self._expected, self._deleted):
            known.pop(name, None)

    def listed(self, pods: list[Pod]) -> None:
        """Expected pods stay: the list may have begun before they were made."""
        for name in self._watched.keys() - {pod.name for pod in pods}:
            self.gone(name)
        for pod in pods:
            self.watched(pod)

    def expect(self, pod: Pod, now: float) -> None:
        """Call before creating it, so that it counts even if the answer is lost."""
        self._expected[pod.name] = pod, now

    def confirm(self, name: str, found: Pod | None, now: float) -> None:
        """Take the API server's own word on an expected pod, unless the watch was quicker."""
        if name not in self._expected:
            return
        if found:
            self._expected[name] = found, now
        else:
            self.gone(name)

    def unconfirmed(self, now: float) -> list[str]:
        return [name for name, (_, at) in self._expected.items() if now - at > _RECHECK_SECONDS]

    def deleted(self, name: str, deadline: float, *, forced: bool) -> None:
        if name in self:
            self._deleted[name] = deadline, forced
