"""The steps of a translation: read, adapt, check, write."""

from dataclasses import dataclass

from rayhelm.api.labels import kebab
from rayhelm.api.merge import Json
from rayhelm.api.values import CLUSTER_KEYS
from rayhelm.convert import verify
from rayhelm.convert.draft import Draft
from rayhelm.convert.image import move_to_image, raise_small_head
from rayhelm.convert.job_files import note_config_map, take_in_files
from rayhelm.convert.kuberay_labels import follow_our_labels
from rayhelm.convert.readers.documents import Found, read_clusters
from rayhelm.convert.report import Note, Report
from rayhelm.convert.shorten import shorten, shorten_release
from rayhelm.convert.start_commands import tidy_start_commands
from rayhelm.convert.writers.kuberay import write_kuberay
from rayhelm.convert.writers.kuberay_job import runs_only_jobs, write_kuberay_job
from rayhelm.convert.writers.kuberay_service import with_serve
from rayhelm.convert.writers.pods import write_pods
from rayhelm.convert.writers.raycluster import write_raycluster
from rayhelm.convert.writers.values import write_jobs, write_values
from rayhelm.convert.writers.yaml_text import yaml_text
from rayhelm.validation.rules.placeholders import placeholder
from rayhelm.validation.source import Document

FORMATS = ("values", "raycluster", "pods", "kuberay")
_DEFAULT_NAME = "ray"
_RENAMED = "Renamed to {}: it must be unique, and fit in a DNS name."
_NO_ACCOUNT_TOKEN = (
    "Pods that name no ServiceAccount now get no Kubernetes token. If your code needs one, set "
    "`serviceAccountName`."
)


@dataclass(frozen=True)
class Translation:
    text: str
    notes: list[Note]


def translate(
    documents: list[Document],
    file: str,
    to: str = "values",
    *,
    image: str | None = None,
    name: str | None = None,
    namespace: str | None = None,
) -> Translation:
    """Raises a RayhelmError that names every fault for which the file cannot be translated."""
    report = Report(file)
    found = read_clusters(documents, file, report)
    _name(found.drafts, name, namespace)
    verify.check_release(found.release)
    _prepare_jobs(found, to)
    for draft in found.drafts:
        if image:
            move_to_image(draft, image)
        tidy_start_commands(draft)
        verify.check_types(draft.values)
        verify.check_head(draft)
        if to != "values" or draft.is_entry or len(found.drafts) > 1:
            verify.check_names(draft)
    if to != "values" and found.release.get("operatorOnly"):
        place = found.release.place_of("operatorOnly")
        report.refuse("no-cluster", place, "These values make no cluster.", "Use `--to values`.")
    if not (found.drafts or found.jobs or found.release) and found.is_foreign:
        message = "The file has no cluster of its own, and no job that this output can hold."
        fix = "A RayJob needs an entrypoint, and `--to values` or `--to kuberay`."
        report.refuse("no-cluster", found.release.place, message, fix)
    report.check()
    follow_our_labels(found.drafts, found.strangers if to != "kuberay" else [])
    taken = take_in_files(found.jobs, found.config_maps) if to == "values" else set()
    shorten_release(found.release)
    for draft in found.drafts:
        if image:
            raise_small_head(draft)
        shorten(draft)
        verify.check_rules(draft, for_kuberay=to == "kuberay")
    verify.check_jobs(found.jobs, found.drafts)
    report.check()
    users = [*(draft.values for draft in found.drafts), *(job.entry for job in found.jobs)]
    for map_name, config_map in found.config_maps.items():
        note_config_map(config_map, map_name, users, is_taken=map_name in taken)
    if found.is_foreign and found.drafts and to != "kuberay":
        report.note("From Ray 2.52 on, clients need the cluster's token: see `rayhelm connect`.")
        if any(map(_loses_its_account_token, found.drafts)):
            report.note(_NO_ACCOUNT_TOKEN)
    return Translation(yaml_text(_write(found, to, namespace)), report.notes)


def _loses_its_account_token(draft: Draft) -> bool:
    cluster = draft.resolved()
    asks_for_one = {"serviceAccountName", "serviceAccount", "automountServiceAccountToken"}
    pod_types = (cluster.head, *(each for each in cluster.workers.values() if each.max_workers))
    return any(not asks_for_one & each.pod["spec"].keys() for each in pod_types)


def _name(drafts: list[Draft], name: str | None, namespace: str | None) -> None:
    taken: set[str] = set()
    for draft in drafts:
        metadata = draft.metadata
        given = metadata.get("name", _DEFAULT_NAME)
        if name and not draft.is_entry and (len(drafts) == 1 or "name" not in metadata):
            metadata.drop("name", "Replaced by --name.")
            metadata.places.pop("name", None)
            given = name
        stem = given
        if given != name and not draft.is_entry and not placeholder((), given):
            stem = kebab(given.lower())
        chosen = _unused(stem, taken)
        if chosen != given:
            metadata.note("name", _RENAMED.format(chosen))
        metadata["name"] = chosen
        if namespace:
            metadata.drop("namespace", "Replaced by --namespace.")
            metadata.put("namespace", namespace, metadata.place)


def _prepare_jobs(found: Found, to: str) -> None:
    report = found.release.report
    if to not in ("values", "kuberay"):
        for job in found.jobs:
            report.note("Not carried: only the chart makes jobs. Use `--to values`.", job.place)
        found.jobs.clear()
    taken: set[str] = set()
    for job in found.jobs:
        verify.check_job_types(job)
        stem = job.name if placeholder((), job.name) else kebab(job.name.lower()) or "job"
        chosen = _unused(stem, taken)
        if chosen != job.name:
            report.note(_RENAMED.format(chosen), job.place)
        job.name = chosen


def _unused(stem: str, taken: set[str]) -> str:
    """Return a name that is not taken, and take it."""
    candidates = (stem, *(f"{stem}-{n}" for n in range(2, len(taken) + 2)))
    chosen = next(candidate for candidate in candidates if candidate not in taken)
    taken.add(chosen)
    return chosen


def _write(found: Found, to: str, namespace: str | None) -> list[Json]:
    if to == "values":
        return [write_values(found.drafts, found.release) | write_jobs(found.jobs, found.drafts)]
    why = "Not carried: only the chart reads it."
    found.release.drop_all(found.release, why)
    for draft in found.drafts:
        if draft.values.section("networkPolicy").get("enabled"):
            draft.values.drop("networkPolicy", f"{why} The pods are open until you apply one.")
        draft.values.drop_all((key for key in draft.values if key not in CLUSTER_KEYS), why)
    if to == "pods":
        return [manifest for draft in found.drafts for manifest in write_pods(draft)]
    if to == "raycluster":
        return [write_raycluster(draft) for draft in found.drafts]
    for job in found.jobs:
        job.owns_cluster |= job.cluster is not None and runs_only_jobs(job.cluster)
    owned = {job.cluster.name for job in found.jobs if job.cluster and job.owns_cluster}
    clusters = {
        draft.name: write_kuberay(draft, for_jobs=draft.name in owned) for draft in found.drafts
    }
    jobs = (write_kuberay_job(job, clusters, namespace) for job in found.jobs)
    manifests = [manifest for written in jobs for manifest in written]
    standing = (draft for draft in found.drafts if draft.name not in owned)
    return [*(with_serve(draft, clusters[draft.name]) for draft in standing), *manifests]
