"""The steps of a translation: read, adapt, check, write."""

from dataclasses import dataclass

from rayhelm.convert import verify
from rayhelm.convert.draft import Draft
from rayhelm.convert.image import move_to_image, raise_small_head
from rayhelm.convert.readers.documents import Found, read_clusters
from rayhelm.convert.report import Note, Report
from rayhelm.convert.shorten import shorten, shorten_release
from rayhelm.convert.start_commands import tidy_start_commands
from rayhelm.convert.writers.kuberay import write_kuberay
from rayhelm.convert.writers.pods import write_pods
from rayhelm.convert.writers.raycluster import write_raycluster
from rayhelm.convert.writers.values import write_values
from rayhelm.convert.writers.yaml_text import yaml_text
from rayhelm.spec.labels import kebab
from rayhelm.spec.merge import Json
from rayhelm.spec.rules.placeholders import placeholder
from rayhelm.spec.source import Document
from rayhelm.spec.values import CLUSTER_KEYS

FORMATS = ("values", "raycluster", "pods", "kuberay")
_DEFAULT_NAME = "ray"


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
    """Raises a UserError that names every fault for which the file cannot be translated."""
    report = Report(file)
    found = read_clusters(documents, file, report)
    _name(found.drafts, name, namespace)
    verify.check_release(found.release)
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
    report.check()
    shorten_release(found.release)
    for draft in found.drafts:
        if image:
            raise_small_head(draft)
        shorten(draft)
        verify.check_rules(draft)
    report.check()
    if found.is_foreign and to != "kuberay":
        report.note("From Ray 2.52 on, clients need the cluster's token: see `rayhelm connect`.")
    return Translation(yaml_text(_write(found, to)), report.notes)


def _name(drafts: list[Draft], name: str | None, namespace: str | None) -> None:
    taken = set()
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
        chosen = next(
            candidate
            for candidate in (stem, *(f"{stem}-{n}" for n in range(2, len(drafts) + 2)))
            if candidate not in taken
        )
        if chosen != given:
            metadata.note("name", f"Renamed to {chosen}: it must be unique, and fit in a DNS name.")
        taken.add(chosen)
        metadata["name"] = chosen
        if namespace:
            metadata.drop("namespace", "Replaced by --namespace.")
            metadata.put("namespace", namespace, metadata.place)


def _write(found: Found, to: str) -> list[Json]:
    if to == "values":
        return [write_values(found.drafts, found.release)]
    why = "Not carried: only the chart reads it."
    for key in list(found.release):
        found.release.drop(key, why)
    for draft in found.drafts:
        for key in [key for key in draft.values if key not in CLUSTER_KEYS]:
            draft.values.drop(key, why)
    if to == "pods":
        return [manifest for draft in found.drafts for manifest in write_pods(draft)]
    write = write_kuberay if to == "kuberay" else write_raycluster
    return [write(draft) for draft in found.drafts]
