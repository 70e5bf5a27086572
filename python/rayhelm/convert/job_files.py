"""Moves a job's code from a ConfigMap of the same file into the job's `files`."""

import json
import re

from rayhelm.convert.draft import Draft, JobDraft, mounts_of, pod_spec, ray_container
from rayhelm.convert.fields import Fields
from rayhelm.convert.report import Place
from rayhelm.validation.rules.files import MOST_FILE_BYTES

_KEEP = "Values cannot hold this ConfigMap, which is still needed. Apply it before the install."
_CHANGES_FOLDER = re.compile(r"\b(cd|pushd)\s")


def take_in_files(jobs: list[JobDraft], config_maps: dict[str, Fields]) -> set[str]:
    """Return the names of the ConfigMaps that were taken in."""
    taken = set()
    room = MOST_FILE_BYTES - sum(_size(job.entry.section("files")) for job in jobs)
    for job in jobs:
        is_alone = sum(other.cluster is job.cluster for other in jobs) == 1
        for name, config_map in config_maps.items():
            files = config_map.get("data")
            if not isinstance(files, Fields) or "binaryData" in config_map or _size(files) > room:
                continue
            if _replace_source(job, name, files) or (is_alone and _replace_mount(job, name, files)):
                room -= _size(files)
                taken.add(name)
    return taken


def note_config_map(config_map: Fields, name: str, users: object, *, is_taken: bool) -> None:
    """`users` is all of the output that may still name it."""
    if _is_named(users, name):
        message = _KEEP
    elif is_taken:
        message = "This ConfigMap is now the job's `files`, which are its working directory."
    else:
        message = "This ConfigMap is not a Ray cluster, and is not converted."
    config_map.report.note(message, config_map.place)


def _is_named(data: object, name: str) -> bool:
    if isinstance(data, list):
        return any(_is_named(item, name) for item in data)
    if not isinstance(data, dict):
        return False
    references = (data.get(key) for key in ("configMap", "configMapRef", "configMapKeyRef"))
    return (
        data.get("filesFrom") == name
        or any(isinstance(each, dict) and each.get("name") == name for each in references)
        or _is_named(list(data.values()), name)
    )


def _size(files: Fields) -> int:
    return sum(len(str(text).encode()) for text in files.values())


def _replace_source(job: JobDraft, name: str, files: Fields) -> bool:
    if job.entry.get("filesFrom") != name or "files" in job.entry:
        return False
    del job.entry["filesFrom"]
    job.entry["files"] = files.clone()
    return True


def _replace_mount(job: JobDraft, name: str, files: Fields) -> bool:
    """Only where the entrypoint alone knows the folder, since the files will lie elsewhere."""
    entry, cluster = job.entry, job.cluster
    has_code = entry.keys() & {"files", "filesFrom"} or "working_dir" in entry.section("runtimeEnv")
    if cluster is None or not job.owns_cluster or has_code:
        return False
    trial = Draft(cluster.values.clone(), cluster.metadata)
    folders, places = _unmount(trial, name, files)
    if len(folders) != 1 or _CHANGES_FOLDER.search(entry["entrypoint"]):
        return False
    (folder,) = folders
    moved = re.sub(rf"(?<![\w./-]){re.escape(folder)}/", "./", entry["entrypoint"])
    rest = json.dumps([moved, entry.get("runtimeEnv"), files, trial.values], ensure_ascii=False)
    if moved == entry["entrypoint"] or folder in rest or _is_named(trial.values, name):
        return False
    entry.report.note("Left out: the code is now in the job's `files`.", *places)
    cluster.values = trial.values
    entry.note("entrypoint", f"It now starts in the folder of its `files`, which was {folder}.")
    entry.update(entrypoint=moved, files=files.clone())
    return True


def _unmount(draft: Draft, name: str, files: Fields) -> tuple[set[str], list[Place]]:
    """Remove each volume that shows Ray alone the whole ConfigMap. Return folders and places."""
    folders, places = set(), []
    for pod_type in draft.layers():
        spec = pod_spec(pod_type)
        ray = ray_container(spec)
        others = json.dumps([spec.sections("containers")[1:], spec.get("initContainers")])
        for volume in spec.sections("volumes"):
            mounts = mounts_of(volume, ray)
            is_plain = all(mount.keys() <= {"name", "mountPath", "readOnly"} for mount in mounts)
            is_shared = json.dumps(volume.get("name")) in others
            if _shows_whole(volume, name, files) and is_plain and not is_shared:
                folders |= {str(mount.get("mountPath")).rstrip("/") for mount in mounts}
                places += [each.place for each in (volume, *mounts)]
                _remove(spec, "volumes", [volume])
                _remove(ray, "volumeMounts", mounts)
    return folders, places


def _shows_whole(volume: Fields, name: str, files: Fields) -> bool:
    source = volume.section("configMap")
    as_they_are = [{"key": key, "path": key} for key in files]
    items = source.sections("items") or as_they_are
    is_same = len(items) == len(files) and all(item in items for item in as_they_are)
    return source.get("name") == name and source.keys() <= {"name", "items"} and is_same


def _remove(holder: Fields, key: str, entries: list[Fields]) -> None:
    holder[key] = [each for each in holder.sections(key) if each not in entries]
    if not holder[key]:
        del holder[key]
