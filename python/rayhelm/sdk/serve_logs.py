"""What the replicas of a Serve application have printed. Asking wakes no cluster."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial

from rayhelm.clients.kube import Json
from rayhelm.errors import NotFound, RayhelmError
from rayhelm.jobs.output import Output
from rayhelm.sdk.heads import Heads
from rayhelm.sdk.status import status_report
from rayhelm.sdk.target import Target

# Serve's own lines and tracebacks go to the first, and `print` to the second.
_STREAMS = ("err", "out")
_MARKS_OF_RAY = (b":job_id:", b":actor_name:", b":task_name:")
_LOOK_SECONDS = 2.0
_LONGEST_LINE = 2**20


@dataclass(frozen=True)
class Replica:
    id: str
    application: str
    deployment: str
    state: str
    cluster: str
    """The RayCluster, which for a RayService is one of its own."""
    node: str
    actor: str

    @property
    def title(self) -> str:
        return f"{self.application}/{self.deployment} {self.id}"


@dataclass(frozen=True)
class ServeLogs:
    """Of a RayService in all its clusters, or of a RayCluster on which `serve.run` was called."""

    target: Target
    name: str
    application: str | None = None
    deployment: str | None = None
    replica: str | None = None

    def replicas(self) -> list[Replica]:
        """Those that have been started, and the last ones that have died where Ray lists them."""
        with closing(Heads(self.target)) as heads:
            return self._replicas(heads, lambda _: None)

    def copy(
        self,
        output: Output,
        follow: bool = False,
        tail: int | None = None,
        closed: threading.Event | None = None,
    ) -> None:
        """Each line begins with its replica. `tail` counts for each of its two streams.

        With `follow` it takes in later replicas too, until `closed` is set.
        """
        with closing(Heads(self.target)) as heads:
            found = self._replicas(heads, output.warn)
            if not found and not follow:
                output.say("No replica has started. `rayhelm status` says why.")
            copy_of = partial(_StreamCopy, heads, output, labelled=not self.replica)
            copies = {(x.actor, name): copy_of(x, name) for x in found for name in _STREAMS}
            for each in copies.values():
                each.catch_up(tail)
            if follow:
                self._follow(heads, copies, copy_of, closed or threading.Event())
            for each in copies.values():
                each.flush()

    def _follow(
        self,
        heads: Heads,
        copies: dict[tuple[str, str], "_StreamCopy"],
        copy_of: Callable[[Replica, str], "_StreamCopy"],
        closed: threading.Event,
    ) -> None:
        while not closed.is_set():
            found: list[Replica] = []
            # An upgrade, a lost head or an outage passes, and each stream then carries on.
            with suppress(RayhelmError):
                found = self._replicas(heads, lambda _: None)
            for replica in found:
                for name in _STREAMS:
                    if (replica.actor, name) not in copies:
                        copies[replica.actor, name] = copy_of(replica, name)
                    copies[replica.actor, name].follow()
            if any(each.reader_has_left for each in copies.values()):
                raise BrokenPipeError
            closed.wait(_LOOK_SECONDS)

    def _replicas(self, heads: Heads, warn: Callable[[str], object]) -> list[Replica]:
        serve = status_report(self.target.cluster(self.name)).serve
        clusters = [each.name for each in serve.clusters] if serve else [self.name]
        found: list[Replica] = []
        known: set[str] = set()
        failures: list[RayhelmError] = []
        for cluster in clusters:
            try:
                applications = heads(cluster).serve_details()["applications"]
            except RayhelmError as error:
                failures.append(error)
                continue
            for application, details in applications.items():
                known |= {application, *(f"{application}/{x}" for x in details["deployments"])}
                found += _replicas_in(cluster, application, details["deployments"])
        if failures and len(failures) == len(clusters):
            raise failures[0]
        for failure in failures:
            warn(f"Some replicas may be missing. {failure}")
        wanted = "/".join(filter(None, (self.application, self.deployment)))
        if not known or (wanted and wanted not in known):
            has = f"It has: {', '.join(sorted(known))}." if known else "See `rayhelm status`."
            raise NotFound(f"{self.name} has no Serve application{wanted and ' '}{wanted}. {has}")
        return list(filter(self._is_wanted, found))

    def _is_wanted(self, replica: Replica) -> bool:
        wanted = self.application, self.deployment, self.replica
        has = replica.application, replica.deployment, replica.id
        return all(not one or one == other for one, other in zip(wanted, has, strict=True))


def _replicas_in(cluster: str, application: str, deployments: Json) -> Iterator[Replica]:
    for name, details in deployments.items():
        for each in (*details.get("recent_dead_replicas", ()), *details["replicas"]):
            node, actor = each.get("node_id"), each.get("actor_id")
            if node and actor:
                yield Replica(
                    each["replica_id"], application, name, each["state"], cluster, node, actor
                )


class _StreamCopy:
    """Ray serves a log only from its start, so a reader skips what has been copied."""

    def __init__(
        self, heads: Heads, output: Output, replica: Replica, name: str, labelled: bool
    ) -> None:
        self._heads, self._output, self._replica, self._name = heads, output, replica, name
        self._label = f"[{replica.title}] ".encode() if labelled else b""
        self._position = 0
        self._begun = b""
        self._reader: threading.Thread | None = None
        self.reader_has_left = False

    def catch_up(self, tail: int | None) -> None:
        last: deque[bytes] = deque(maxlen=tail)
        try:
            for lines in self._new_lines(follow=False):
                if tail is None:
                    self._write(lines)
                else:
                    last += lines
        except RayhelmError as error:
            if self._name == _STREAMS[0]:
                self._output.warn(f"The log of {self._replica.title} is missing. {error}")
        self._write(last)

    def follow(self) -> None:
        if self._replica.state != "STOPPED" and not (self._reader and self._reader.is_alive()):
            self._reader = threading.Thread(target=self._keep_reading, daemon=True)
            self._reader.start()

    def flush(self) -> None:
        self._write([self._begun] if self._begun else [])

    def _keep_reading(self) -> None:
        try:
            with suppress(RayhelmError):
                for lines in self._new_lines(follow=True):
                    self._write(lines)
        except OSError:
            self.reader_has_left = True

    def _new_lines(self, follow: bool) -> Iterator[list[bytes]]:
        replica, position = self._replica, 0
        dashboard = self._heads(replica.cluster)
        for chunk in dashboard.actor_log(replica.node, replica.actor, self._name, follow):
            new = chunk[max(self._position - position, 0) :]
            position += len(chunk)
            self._position += len(new)
            *lines, self._begun = (self._begun + new).split(b"\n")
            if len(self._begun) > _LONGEST_LINE:
                lines, self._begun = [*lines, self._begun], b""
            yield [each for each in lines if not each.startswith(_MARKS_OF_RAY)]

    def _write(self, lines: Iterable[bytes]) -> None:
        self._output.write(b"".join(self._label + line + b"\n" for line in lines))
