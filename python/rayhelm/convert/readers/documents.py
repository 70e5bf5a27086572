"""Finds the clusters and jobs anywhere in a file, and tells their dialects apart by content."""

from dataclasses import dataclass, field
from typing import Any

from rayhelm.api import labels
from rayhelm.api.fields import types_by_key
from rayhelm.api.keys import value_at
from rayhelm.api.merge import Json, without_nulls
from rayhelm.api.release import Values
from rayhelm.convert.draft import Draft, JobDraft
from rayhelm.convert.fields import Fields
from rayhelm.convert.readers.kuberay import read_kuberay_spec
from rayhelm.convert.readers.kuberay_chart import read_kuberay_chart
from rayhelm.convert.readers.kuberay_job import JOB_KINDS, job_spec, read_kuberay_job
from rayhelm.convert.readers.kuberay_service import read_kuberay_service
from rayhelm.convert.readers.kuberay_shutdown import read_shutdown
from rayhelm.convert.readers.launcher import read_launcher
from rayhelm.convert.readers.metadata import read_metadata
from rayhelm.convert.readers.raycluster import read_raycluster
from rayhelm.convert.readers.values import read_jobs, read_values
from rayhelm.convert.report import Place, Report
from rayhelm.validation.source import Document, read_documents

_VALUES_SIGNS = {"podDefaults", "headPodType", "operatorImage", "operatorOnly"}
_KUBERAY_CHART_SIGNS = ("head", "worker", "additionalWorkerGroups")
_KUBERAY_GROUP_SIGNS = {"rayStartParams", "enableInTreeAutoscaling", "containerEnv", "groupName"}
_SERVICE_SIGNS = {"serveConfigV2", "rayClusterConfig"}
_LAUNCHER_SIGNS = {"cluster_name", "available_node_types", "head_node"}
_YAML_KEYS = ("values", ".yaml", ".yml")
_SIGNS_IN_TEXT = (
    *("RayCluster", "RayService", *JOB_KINDS),
    *("available_node_types", "podTypes", "rayStartParams", "head:"),
)


@dataclass
class Found:
    release: Fields
    """The values that belong to no one cluster."""
    drafts: list[Draft] = field(default_factory=list)
    jobs: list[JobDraft] = field(default_factory=list)
    config_maps: dict[str, Fields] = field(default_factory=dict)
    """Those that hold no cluster, by name. They have no note yet."""
    strangers: list[Fields] = field(default_factory=list)
    """The other objects, which are not converted."""
    is_foreign: bool = False
    """Whether any of it was written for a tool whose clusters ask for no token."""


def read_clusters(documents: list[Document], file: str, report: Report) -> Found:
    start = Place(1, ())
    search = _Search(Found(Fields(report, start)), report, file)
    recognised = [search.document(document) for document in documents]
    if search.values is not None:
        search.found.is_foreign |= "operatorImage" in search.values
        drafts = read_values(search.values, search.found.release)
        search.found.drafts += drafts
        for job in read_jobs(search.found.release):
            # The only cluster is named after a release that the file does not know.
            if len(drafts) == 1 and not (drafts[0].is_entry and "cluster" in job.entry):
                job.cluster = drafts[0]
            search.found.jobs.append(job)
    for job in search.found.jobs:
        if job.cluster is None and "cluster" in job.entry:
            name = str(job.entry["cluster"])
            named = (each for each in search.found.drafts if each.metadata.get("name") == name)
            job.cluster = next(named, None)
    if not any(recognised):
        fix = "Pass chart values, a RayCluster, a RayService, a RayJob, or a `ray up` file."
        report.refuse("nothing-to-convert", start, "The file describes no Ray cluster.", fix)
    return search.found


@dataclass
class _Search:
    found: Found
    report: Report
    file: str
    values: Fields | None = None
    kuberay_specs: list[tuple[Json, Draft]] = field(default_factory=list)
    """Each of KubeRay's RayClusters so far, as it was written and as it was read."""

    def document(self, document: Document, *, embedded: bool = False) -> bool:
        for duplicate in (each for each in document.findings if each.code == "duplicate-key"):
            message = f"{duplicate.message} The last one is kept."
            self.report.note(message, Place(duplicate.line or 1, duplicate.keys))
        root = Fields.of(document, self.report)
        recognised = self._search(root, None, "ray", embedded=embedded)
        if not recognised and not embedded and isinstance(root, Fields):
            recognised = self._read_sparse_values(root)
        if not recognised:
            self._note_stranger(root, Place(document.line_of(()), ()))
        for part in root if isinstance(root, list) else [root]:
            if recognised and isinstance(part, Fields):
                part.note_rest()
        return recognised

    def _search(self, node: Any, owner: Fields | None, key: str, *, embedded: bool) -> bool:
        """Look inside Lists, ConfigMaps, parent charts' values and the like."""
        if isinstance(node, list):
            found = [self._search(item, owner, key, embedded=embedded) for item in node]
            return any(found)
        if not isinstance(node, Fields) or node.get("kind") == "CustomResourceDefinition":
            return False
        owner = node if "kind" in node else owner
        if self._read(node, owner, key):
            node.opened = True
            return True
        holds_any = False
        for name, child in list(node.items()):
            if isinstance(child, str) and not embedded and (key == "data" or name == "values"):
                if self._read_text(child, node.place_of(name)):
                    del node[name]
                    holds_any = True
            elif name not in ("metadata", "status"):
                holds_any |= self._search(child, owner, name, embedded=embedded)
        if not holds_any and node is owner and "apiVersion" in node:
            self.found.strangers.append(node)
        if holds_any:
            node.opened = True
            if "kind" in node and not str(node["kind"]).endswith("List"):
                node.note("kind", f"Only the cluster in this {node['kind']} is converted.")
            node.omit("apiVersion", "kind")
        return holds_any

    def _read_text(self, text: str, place: Place) -> bool:
        has_kind = "kind: RayCluster" in text or "kind: RayService" in text
        is_yaml = has_kind or str(place.keys[-1]).endswith(_YAML_KEYS)
        if not is_yaml or not any(sign in text for sign in _SIGNS_IN_TEXT):
            return False
        # Blank lines in front make its line numbers those of the file.
        data = ("\n" * place.line + text).encode()
        found = [self.document(each, embedded=True) for each in read_documents(data, self.file)]
        return any(found)

    def _read(self, node: Fields, owner: Fields | None, key: str) -> bool:
        spec = node.get("spec")
        if node.get("kind") in JOB_KINDS and isinstance(spec, Fields):
            self._read_job(node)
            return True
        is_ours = not str(node.get("apiVersion")).startswith("ray")
        is_service = node.get("kind") == labels.SERVICE_KIND and isinstance(spec, Fields)
        has_kuberays_keys = isinstance(spec, Fields) and spec.keys() >= _SERVICE_SIGNS
        if (is_service and not is_ours) or (node is owner and has_kuberays_keys):
            draft = read_kuberay_service(node)
        elif node is owner and isinstance(spec, Fields) and "headGroupSpec" in spec:
            written = without_nulls(spec)
            draft = read_kuberay_spec(node.section("spec"), read_metadata(node))
            self.kuberay_specs.append((written, draft))
        elif "headGroupSpec" in node:
            draft = read_kuberay_spec(node, read_metadata(_identity(owner or node.blank())))
        elif is_ours and (is_service or node.get("kind") == labels.KIND):
            self.found.drafts.append(read_raycluster(node))
            self.found.is_foreign |= "headStartRayCommands" in self.found.drafts[-1].values
            return True
        elif node is owner:
            return False
        elif isinstance(node.get("provider"), Fields) and node.keys() & _LAUNCHER_SIGNS:
            draft = read_launcher(node)
        elif _is_values(node, key):
            self._add_values(node)
            return True
        elif _is_kuberay_chart(node, key):
            draft = read_kuberay_chart(node)
        else:
            return False
        self.found.drafts.append(draft)
        self.found.is_foreign = True
        return True

    def _read_job(self, node: Fields) -> None:
        kind, metadata = node["kind"], read_metadata(node)
        job = read_kuberay_job(node, kind, metadata)
        spec = job_spec(node, kind)
        self.found.jobs += [job] if job else []
        self.found.is_foreign = True
        twins = (draft for each, draft in self.kuberay_specs if each == spec.get("rayClusterSpec"))
        if job and "cluster" in job.entry:
            spec.drop("rayClusterSpec", "Left out: clusterSelector wins over it.")
        elif job and (twin := next(twins, None)):
            # As `--to kuberay` writes a job that KubeRay runs only on a cluster of its own.
            job.cluster = twin
            spec.drop("rayClusterSpec", "Left out: the job runs on the same cluster above.")
        elif "rayClusterSpec" in spec:
            draft = read_kuberay_spec(spec.section("rayClusterSpec"), metadata, is_generated=True)
            self.found.drafts.append(draft)
            if job:
                job.cluster, job.owns_cluster = draft, True
        if job:
            read_shutdown(spec, job)
        if job and not job.owns_cluster and "namespace" in metadata:
            metadata.note("namespace", "The job runs in the namespace of its cluster.")
            job.namespace = metadata["namespace"]

    def _read_sparse_values(self, root: Fields) -> bool:
        """Values that override little have none of the keys that mark a dialect."""
        if "kind" in root:
            return False
        if isinstance(root.get("image"), Fields) or isinstance(root.get("service"), Fields):
            self.found.drafts.append(read_kuberay_chart(root))
            self.found.is_foreign = True
        elif not root or root.keys() & types_by_key(Values).keys():
            self._add_values(root)
        else:
            return False
        return True

    def _add_values(self, node: Fields) -> None:
        if self.values is None:
            self.values = node.clone()
        else:
            self.report.note("Merged over the values above it.", node.place)
            self.values.merge(node)
        node.clear()

    def _note_stranger(self, root: Any, place: Place) -> None:
        kind = root.get("kind") if isinstance(root, Fields) else None
        name = value_at(root, ("metadata", "name"))
        if kind == "ConfigMap" and isinstance(name, str) and name not in self.found.config_maps:
            self.found.config_maps[name] = root
            return
        message = f"This {kind or 'document'} is not a Ray cluster, and is not converted."
        if kind == "Service":
            message += f" To select the head, use the label {labels.COMPONENT}=<cluster>-ray-head."
        elif kind in ("PodMonitor", "ServiceMonitor"):
            message += " `monitoring.rayMonitor` makes a monitor for Ray's pods."
        if "-head-svc" in str(root):
            message += " It names KubeRay's <cluster>-head-svc, which is now <cluster>-ray-head."
        self.report.note(message, place)


def _identity(owner: Fields) -> Fields:
    """The cluster inside another tool's object gets that object's name."""
    manifest = owner.blank()
    owner.section("metadata").move_all(("name", "namespace"), manifest.made("metadata"))
    return manifest


def _is_values(node: Fields, key: str) -> bool:
    entries = node["clusters"].values() if isinstance(node.get("clusters"), Fields) else ()
    if "podTypes" in node or any("ray" in key.lower() or "podTypes" in str(e) for e in entries):
        return True
    # Charts that moved from the 1.x operator to KubeRay kept keys such as `operatorImage`.
    return bool(node.keys() & _VALUES_SIGNS) and not _is_kuberay_chart(node, key)


def _is_kuberay_chart(node: Fields, key: str) -> bool:
    groups = [node[sign] for sign in _KUBERAY_CHART_SIGNS if isinstance(node.get(sign), Fields)]
    # Other charts and Compose files have a `head` or a `worker` too.
    return any("ray" in key.lower() or group.keys() & _KUBERAY_GROUP_SIGNS for group in groups)
