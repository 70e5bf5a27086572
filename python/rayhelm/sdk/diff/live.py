"""A release as it runs now. All that `diff` reads from Kubernetes is read here."""

import threading
from collections import defaultdict
from collections.abc import Collection
from functools import cached_property

from rayhelm.api import labels, run_marks
from rayhelm.clients.kube import (
    CONFIGMAPS,
    PODS,
    RAYRUNS,
    ApiError,
    Json,
    Kind,
    MissingRight,
    label,
)
from rayhelm.sdk.owners import Owners, service_of
from rayhelm.sdk.running import Running, releases_of
from rayhelm.sdk.target import Target
from rayhelm.state.config_map import files_of
from rayhelm.state.member import Member, read_member
from rayhelm.state.pod import Pod, read_pod


class Live:
    """A read for which the user lacks the right gives None, and a line in `not_checked`.

    Threads may share it.
    """

    def __init__(self, target: Target, owners: Owners, release: str) -> None:
        self.target, self.owners, self.release = target, owners, release
        self.running = Running(owners, release, target.namespace)
        self._not_checked: set[str] = set()
        self._lock = threading.Lock()

    @property
    def not_checked(self) -> list[str]:
        return sorted(self._not_checked)

    def could_not_check(self, what: str, why: object) -> None:
        self._not_checked.add(f"{what}: {why}")

    def members(self, service: str) -> list[Member]:
        """The oldest first."""
        own = (each for each in self.owners.members.values() if service_of(each) == service)
        return sorted(map(read_member, own), key=lambda each: each.record.serial)

    def pods(self, cluster: Json) -> list[Pod] | None:
        """A RayCluster's head and workers."""
        with self._lock:
            pods = self._pods
        uid = cluster["metadata"]["uid"]
        return None if pods is None else [pod for pod in pods if pod.owner_uid == uid]

    def files(self, config_map: str) -> dict[str, bytes] | None:
        """Raises KeyError if it does not exist."""
        try:
            found = self.target.kube.get(CONFIGMAPS, self.target.namespace, config_map)
        except MissingRight as error:
            self.could_not_check(f"the files in the ConfigMap {config_map}", error)
            return None
        if found is None:
            raise KeyError(config_map)
        return files_of(found)

    def of_jobs(self, kind: Kind) -> dict[str, list[Json]] | None:
        """The release's Jobs, CronJobs or definitions, by their key under `jobs`."""
        selector = f"{labels.RELEASE}={self.release},{run_marks.JOB}"
        if (found := self._list(kind, selector, f"the {kind.name}s of `jobs`")) is None:
            return None
        by_entry = defaultdict(list)
        for each in found:
            by_entry[label(each, run_marks.JOB)].append(each)
        return dict(by_entry)

    def records(self, entries: Collection[str]) -> dict[str, Json] | None:
        """Those of these entries of `jobs`, by name. Others would bring their logs for nothing."""
        selector = f"{run_marks.JOB} in ({','.join(sorted(entries))})"
        found = self._list(RAYRUNS, selector, "which one-offs have run") if entries else []
        return None if found is None else {each["metadata"]["name"]: each for each in found}

    def unfinished_runs(self) -> list[Json]:
        with self._lock:
            return self._unfinished_runs

    @cached_property
    def _pods(self) -> list[Pod] | None:
        """In one list, since the API server goes through all of a namespace's pods for each."""
        names = [*self.running.plain]
        names += (x for x, each in self.owners.members.items() if self.release in releases_of(each))
        roles = f"{labels.ROLE} in ({labels.HEAD},{labels.WORKER})"
        found = self._list(
            PODS, f"{labels.CLUSTER} in ({','.join(names)}),{roles}", "which pods go"
        )
        return None if found is None else [pod for pod in map(read_pod, found) if pod.is_live]

    @cached_property
    def _unfinished_runs(self) -> list[Json]:
        """A run gets the label only some seconds after its end."""
        found = self._list(RAYRUNS, f"!{run_marks.FINISHED}", "which runs go on") or []
        return [each for each in found if not each.get("status", {}).get("ended")]

    def _list(self, kind: Kind, selector: str, what: str) -> list[Json] | None:
        try:
            return self.target.kube.list(kind, self.target.namespace, selector)
        except MissingRight as error:
            self.could_not_check(what, error)
            return None
        except ApiError as error:
            if error.status != 404:
                raise
            return []  # without the CRD there are none
