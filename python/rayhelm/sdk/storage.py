"""Whole logs and large folders in a cluster's `storage`."""

import io
import json
import re
import shutil
import time
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress

from rayhelm.api.run import Attempt, RunStatus, StorageAccess
from rayhelm.api.times import seconds_of
from rayhelm.clients.kube import PODS, Json
from rayhelm.errors import RayhelmError
from rayhelm.in_pod.storage.layout import SHIP_SECONDS, job_folder, part_name, workers_folder
from rayhelm.jobs.output import Output
from rayhelm.jobs.package import MIB
from rayhelm.manifests.head import noted_cluster
from rayhelm.manifests.storage_reader import storage_access
from rayhelm.sdk.head import Head
from rayhelm.sdk.storage_link import NoAnswer, PodLink, reader_pod, root_in
from rayhelm.sdk.target import Target, status_of

# Time for a node to come and to pull the image.
_READER_SECONDS = 600
# Where a record's text may differ from the log: a mask, no UTF-8, or a part that is withheld.
_ALTERED = re.compile(r"\]|\ufffd|The rest is withheld.*")


def show_log(target: Target, run: Json, output: Output, only_last_words: bool = False) -> bool:
    """Each attempt's whole log, and then its workers' last words. It wakes nothing.

    False, with the reason said and nothing written, if the storage cannot be read.
    """
    with _StoredLogs(target, run, output) as stored:
        begun = [each for each in stored.status.attempts if each.started]
        try:
            if begun:
                _await_last_round(begun[-1])
            files = [stored.files_of(each) for each in begun]
        except RayhelmError as error:
            output.warn(f"The storage cannot be read. {error}")
            return False
        for attempt, names in zip(begun, files, strict=True):
            if not only_last_words:
                stored.show_parts(attempt, names)
            stored.show_last_words(attempt, names)
    return bool(begun)


class _StoredLogs(ExitStack):
    """Reads through the cluster's head while that is up, and else through a new pod."""

    def __init__(self, target: Target, run: Json, output: Output) -> None:
        super().__init__()
        self._target, self._output = target, output
        self._cluster: str = run["spec"]["cluster"]
        self.status = RunStatus.model_validate(run["status"])
        self._links = self._ways_in()
        self._link: PodLink | None = None

    def files_of(self, attempt: Attempt) -> list[str]:
        return self._names(_folder_of(attempt))

    def show_parts(self, attempt: Attempt, names: list[str]) -> None:
        """Says so where the beginning is missing, or the end that the record has."""
        say, warn, status = self._output.say, self._output.warn, self.status
        later = len(status.attempts) - 1 - status.attempts.index(attempt)
        if status.last_number > 1:
            say(f"Attempt {status.last_number - later} is Ray job {attempt.id}.")
        parts = [name for name in names if name.endswith(".log")]
        # `ray job delete` frees an id, and the next job of that id may run on another pod.
        parts = [name for name in parts if name.startswith(f"{attempt.pod}.")] or parts
        if not parts:
            warn("The storage lacks this log: it has expired, or has not been written.")
        elif parts[0] != part_name(parts[0].rsplit(".", 2)[0], 0):
            warn("The beginning of this log has expired.")
        recorded = (status.log or "") if attempt.ended and not later else ""
        end, part = _ALTERED.split(recorded)[-1][-200:].encode(), b""
        has_end = not recorded
        for name in parts:
            before, part = part, self._get("file", f"{_folder_of(attempt)}/{name}")
            has_end = has_end or end in before + part
            self._output.write(part)
        if not has_end:
            warn("The end of the log is from the run's record. It may repeat or leave out lines.")
            self._output.write(recorded.encode())
        if later and attempt.message:
            say(f"That attempt has ended. {attempt.message}")

    def show_last_words(self, attempt: Attempt, names: list[str]) -> None:
        for driver in (x.removesuffix(".driver") for x in names if x.endswith(".driver")):
            workers = workers_folder(attempt.cluster, attempt.session, driver)
            for name in self._names(workers):
                self._output.write(b"\n" + self._get("file", f"{workers}/{name}"))

    def _names(self, folder: str) -> list[str]:
        return sorted(json.loads(self._get("names", folder)))

    def _get(self, route: str, key: str) -> bytes:
        self._link = self._link or next(self._links)
        try:
            return self._link.get(route, key)
        except NoAnswer:
            # The head may fall asleep at any time.
            if (link := next(self._links, None)) is None:
                raise
            self._link = link
            return self._get(route, key)

    def _ways_in(self) -> Iterator[PodLink]:
        access, through_head = self.status.storage, None
        assert access
        # The cluster may be gone, or its head, or the right to its token.
        with suppress(RayhelmError):
            cluster = self._target.cluster(self._cluster)
            access = _current_access(cluster, access)
            if (head := status_of(cluster).head).ready and head.pod:
                looker = Head(self._target, self._cluster, 0, brings_work=False)
                looker.pod = head.pod
                through_head = _link_to(self._target, looker, only_to=access.root)
        if through_head:
            yield self.enter_context(closing(through_head))
        self._output.say("No head can read the storage now, so a pod is started for that.")
        self._output.show_progress("Waiting")
        yield self.enter_context(reader_pod(self._target, access, _READER_SECONDS))


def _current_access(cluster: Json, recorded: StorageAccess) -> StorageAccess:
    """Today's credentials, if the cluster still has that storage."""
    resolved = noted_cluster(cluster["metadata"]["name"], json.dumps(cluster.get("spec", {})))
    current = resolved and storage_access(resolved, for_a_record=False)
    return current if current and current.root == recorded.root else recorded


def _folder_of(attempt: Attempt) -> str:
    return job_folder(attempt.cluster, attempt.session, attempt.id)


def _await_last_round(attempt: Attempt) -> None:
    """Workers ship on their own clocks. A record's times are in whole seconds."""
    if ended := seconds_of(attempt.ended):
        left = ended + SHIP_SECONDS + 2 - time.time()
        time.sleep(min(max(left, 0), SHIP_SECONDS + 2))


def put_folder(
    target: Target, head: Head, archive: bytes, on_sent: Callable[[int], object], output: Output
) -> str | None:
    """Stores a `Package`'s archive through the head, and returns the URL for `working_dir`.

    None where the head has no storage, or it cannot be written.
    """
    head.dial("dashboard").close()
    if (link := _link_to(target, head)) is None:
        return None
    stored = _in_one_folder(archive)

    def pieces() -> Iterator[bytes]:
        for start in range(0, len(stored), MIB):
            yield stored[start : start + MIB]
            on_sent(min(start + MIB, len(stored)) * len(archive) // len(stored))

    with closing(link):
        try:
            link.wait_until_it_listens()
            return link.put_folder(pieces(), len(stored))
        except RayhelmError as error:
            output.warn(f"The folder cannot be stored. {error}")
            return None


def _link_to(target: Target, head: Head, only_to: str | None = None) -> PodLink | None:
    pod = target.kube.get(PODS, target.namespace, head.pod)
    if not (root := pod and root_in(pod)) or only_to not in (None, root):
        return None
    return PodLink(target, head.pod, head.token(), root)


def _in_one_folder(archive: bytes) -> bytes:
    """Ray takes the top folder off an archive that it gets from a URL."""
    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(archive)) as old, zipfile.ZipFile(packed, "w") as new:
        for entry in old.infolist():
            moved = zipfile.ZipInfo(f"folder/{entry.filename}")
            moved.compress_type, moved.external_attr = entry.compress_type, entry.external_attr
            with old.open(entry) as reader, new.open(moved, "w", force_zip64=True) as writer:
                shutil.copyfileobj(reader, writer)
    return packed.getvalue()
