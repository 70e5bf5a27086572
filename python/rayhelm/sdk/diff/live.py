"""A release as it runs now. All that `diff` reads from Kubernetes is read here."""

from collections import defaultdict
from collections.abc import Collection, Iterator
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
from rayhelm.sdk.running import Running
from rayhelm.sdk.target import Target
from rayhelm.state.config_map import files_of
from rayhelm.state.member import Member, read_member
from rayhelm.state.pod import Pod, read_pod


class Live:
    """A read for which the user lacks the right gives None, and a line in `not_checked`."""

    def __init__(self, target: Target, owners: Owners, release: str) -> None:
        self.target, self.owners, self.release = target, owners, release
        self.running = Running(owners, release, target.namespace)
        self._not_checked: dict[str, None] = {}

    @property
    def not_checked(self) -> list[str]:
        return list(self._not_checked)

    def could_not_check(self, what: str, why: object) -> None:
        self._not_checked[f"{what}: {why}"] = None

    def members(self, service: str) -> list[Member]:
        """The oldest first."""
        own = (each for each in self.owners.members.values() if service_of(each) == service)
        return sorted(map(read_member, own), key=lambda each: each.record.serial)

    def pods(self, cluster: Json) -> list[Pod] | None:
        """A RayCluster's head and workers."""
        metadata = cluster["metadata"]
        roles = f"{labels.ROLE} in ({labels.HEAD},{labels.WORKER})"
        found = self._list(PODS, f"{labels.CLUSTER}={metadata['name']},{roles}", "which pods go")
        if found is None:
            return None
        return [x for x in map(read_pod, found) if x.is_live and x.owner_uid == metadata["uid"]]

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

    def unfinished_runs(self) -> Iterator[Json]:
        return (x for x in self._unlabelled_runs if not x.get("status", {}).get("ended"))

    @cached_property
    def _unlabelled_runs(self) -> list[Json]:
        return self._list(RAYRUNS, f"!{run_marks.FINISHED}", "which runs go on") or []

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
