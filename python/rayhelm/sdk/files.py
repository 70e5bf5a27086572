"""Loads values files and manifests, which it tells apart by their content."""

import json
import os
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rayhelm.api import labels
from rayhelm.api.cluster import Cluster
from rayhelm.api.keys import Keys, entries, value_at
from rayhelm.api.values import merge_values
from rayhelm.validation.check import NAME_KEYS, check_cluster
from rayhelm.validation.check_values import check_values
from rayhelm.validation.findings import Finding, error, has_errors, quoted, warning
from rayhelm.validation.rules import release_size
from rayhelm.validation.source import MAX_BYTES, Document, SourceError, read_documents
from rayhelm.validation.unknown_keys import near_miss

# A file, or values that a program gives as a dict.
Source = str | os.PathLike[str] | Mapping[str, Any]

DEFAULT_RELEASE = "ray"
_KINDS = (labels.KIND, labels.SERVICE_KIND)
_JOB_KINDS = ("RayJob", "RayCronJob")
# Quoting makes a text at most 34 times as long, so no pod of a spec this small is too large.
SMALL_SPEC_BYTES = 4 * 2**10
_MANIFEST_KEYS = {"apiVersion", "kind", "metadata", "spec", "status"}
_KUBERAY_GROUP = {"rayStartParams", "initArgs", "resources", "containerEnv", "volumes"}
_KUBERAY_SIGNS = {
    "head": {*_KUBERAY_GROUP, "enableInTreeAutoscaling", "autoscalerOptions", "rayVersion"},
    "worker": {*_KUBERAY_GROUP, "groupName", "replicas", "minReplicas", "maxReplicas", "disabled"},
    "image": {"repository"},
}


@dataclass
class Checked:
    clusters: list[Cluster] = field(default_factory=list)
    """Those without an error of their own."""
    findings: list[Finding] = field(default_factory=list)
    """With file and line, in the order of both."""
    values: dict[str, Any] = field(default_factory=dict)
    """All values files, merged."""


def read_file(path: str) -> list[Document]:
    """Read a file, or standard input for `-`. Raises SourceError, which is a RayhelmError."""
    try:
        if path == "-":
            return read_documents(sys.stdin.buffer.read(MAX_BYTES + 1), _shown(path))
        with Path(path).open("rb") as stream:
            return read_documents(stream.read(MAX_BYTES + 1), path)
    except OSError as fault:
        message = f"Cannot read the file: {fault.strerror}."
        raise SourceError("unreadable-file", path, None, message, "Check the path.") from None


def load(
    paths: Sequence[Source],
    release_name: str = DEFAULT_RELEASE,
    lenient: Collection[str] = (),
    *,
    for_helm: bool = False,
) -> Checked:
    """Check each manifest by itself, and all values merged. `lenient` codes only warn.

    With `for_helm`, the values must also make a release that Helm can store.
    """
    checked = Checked()
    layers: list[Document] = []
    has_empty_file = False
    for path in paths:
        try:
            documents = _read(path)
        except SourceError as fault:
            checked.findings.append(fault.finding)
            continue
        has_empty_file |= not documents
        layers += _sort_file(documents, checked, lenient)
    if layers or has_empty_file:
        checked.values = values = merge_values(*(layer.data for layer in layers))
        clusters, findings = check_values(values, release_name, lenient)
        findings += _oversized(clusters, values)
        if for_helm and not has_errors(findings):
            findings += release_size.check(values, clusters, release_name)
        checked.clusters += clusters
        checked.findings += (_locate(finding, layers) for finding in findings)
    order = {_shown(path): place for place, path in enumerate(paths)}
    checked.findings.sort(key=lambda each: (order.get(each.file or "", 0), each.line or 0))
    return checked


def _read(source: Source) -> list[Document]:
    if isinstance(source, Mapping):
        return [
            Document(_shown(source), json.loads(json.dumps(dict(source), default=str)), {(): 0})
        ]
    return read_file(os.fspath(source))


def _shown(source: Source) -> str:
    if isinstance(source, Mapping):
        return "values"
    return "<stdin>" if source == "-" else os.fspath(source)


def _sort_file(
    documents: list[Document], checked: Checked, lenient: Collection[str]
) -> list[Document]:
    """Check a file's manifests, and return its values."""
    layers = []
    manifests = []
    for document in documents:
        if isinstance(document.data, dict) and not {"apiVersion", "kind"} <= document.data.keys():
            if refusal := _not_values(document.data):
                checked.findings.append(document.locate(refusal))
                continue
            layers.append(document)
        else:
            manifests += [(document, keys) for keys in _ray_clusters(document.data, ())]
        checked.findings += document.findings
    for extra in layers[1:]:
        message = "Helm 3 reads only a values file's first document, and Helm 4 merges all."
        finding = warning("several-documents", (), message, "Put each in a file of its own.")
        checked.findings.append(extra.locate(finding))
    seen: set[tuple[str, str]] = set()
    for document, keys in manifests:
        for finding in _check_manifest(value_at(document.data, keys), checked, seen, lenient):
            checked.findings.append(document.locate(finding.moved_to((*keys, *finding.keys))))
    if documents and not (layers or manifests or _has_refusal(checked, documents[0].file)):
        message = "The file holds neither values nor a RayCluster or RayService."
        finding = error("nothing-to-check", (), message, "Pass a values file or a manifest.")
        checked.findings.append(documents[0].locate(finding))
    return layers


def _has_refusal(checked: Checked, file: str) -> bool:
    return any(finding.file == file and finding.is_error for finding in checked.findings)


def _ray_clusters(data: Any, keys: Keys) -> Iterator[Keys]:
    kind = value_at(data, (*keys, "kind"))
    if kind in (*_KINDS, *_JOB_KINDS):
        yield keys
    elif str(kind).endswith("List"):
        for item, _ in entries(data, (*keys, "items")):
            yield from _ray_clusters(data, item)


def _not_values(data: dict[str, Any]) -> Finding | None:
    if data.get("kind") in _KINDS:
        message = f"This {data['kind']} has no apiVersion."
        return error("missing-key", ("apiVersion",), message, f"Add {labels.API_VERSION}.")
    if "podTypes" in data or "clusters" in data:
        return None
    if "provider" in data and {"cluster_name", "available_node_types", "head_node"} & data.keys():
        return _needs_converting(("provider",), "a `ray up` file")
    if "additionalWorkerGroups" in data:
        return _needs_converting(("additionalWorkerGroups",), "a values file for KubeRay's chart")
    for key, signs in _KUBERAY_SIGNS.items():
        if isinstance(data.get(key), dict) and signs & data[key].keys():
            return _needs_converting((key,), "a values file for KubeRay's chart")
    return None


def _needs_converting(keys: Keys, what: str) -> Finding:
    return error("needs-converting", keys, f"This is {what}.", "Run `rayhelm convert` on it.")


def _check_manifest(
    manifest: dict[str, Any], checked: Checked, seen: set[tuple[str, str]], lenient: Collection[str]
) -> Iterator[Finding]:
    version, kind, spec = manifest.get("apiVersion"), manifest["kind"], manifest.get("spec")
    if str(version).startswith("ray.io/") or kind in _JOB_KINDS:
        yield _needs_converting(("apiVersion",), f"KubeRay's {kind}")
        return
    if version != labels.API_VERSION:
        message = f"rayhelm does not serve {quoted(version)}."
        yield error("bad-value", ("apiVersion",), message, f"Write {labels.API_VERSION}.")
    for key in manifest.keys() - _MANIFEST_KEYS:
        message = f"{quoted(key)} is not a key of a {kind}, so it would be ignored."
        if meant := near_miss(key, _MANIFEST_KEYS):
            yield error("misspelled-key", (key,), message, f"Write {meant}.")
        else:
            yield warning("unknown-key", (key,), message, "Move it under spec, or remove it.")
    name = value_at(manifest, NAME_KEYS)
    if not isinstance(name, str):
        yield error("missing-key", NAME_KEYS, f"The {kind} needs a name, as text.", "Add one.")
        name = DEFAULT_RELEASE
    elif (identity := (str(value_at(manifest, ("metadata", "namespace"))), name)) in seen:
        message = f"Two clusters are named {quoted(name)}, and only one of them can run."
        yield error("name-collision", NAME_KEYS, message, "Rename one of them.")
    else:
        seen.add(identity)
    cluster, findings = check_cluster(name, spec, lenient)
    if (value_at(spec, ("serve",)) is None) == (kind == labels.SERVICE_KIND):
        yield _wrong_kind(kind)
    elif cluster:
        checked.clusters.append(cluster)
        findings += _oversized([cluster], {})
    for finding in findings:
        yield finding if finding.keys == NAME_KEYS else finding.moved_to(("spec", *finding.keys))


def _wrong_kind(kind: str) -> Finding:
    keys = ("spec", "serve")
    if kind == labels.KIND:
        message = "A RayCluster has no `serve`, so its applications would never start."
        return error("conflicting-keys", keys, message, "Write `kind: RayService`.")
    fix = "Add it, or write `kind: RayCluster`."
    return error("missing-key", keys, "A RayService needs `serve`.", fix)


def _locate(finding: Finding, layers: list[Document]) -> Finding:
    """Point at the last file that sets the key, since that is the value that counts."""
    if not layers:
        return finding
    return max(reversed(layers), key=lambda layer: layer.depth_of(finding.keys)).locate(finding)


def _oversized(clusters: Sequence[Cluster], values: dict[str, Any]) -> Iterator[Finding]:
    specs = (each.spec.model_dump_json(exclude_unset=True) for each in clusters)
    if any(len(spec.encode()) > SMALL_SPEC_BYTES for spec in specs):
        # Only here, because building pods would slow the start of every check.
        from rayhelm.manifests.size import oversized_in_values

        yield from oversized_in_values(clusters, values)
