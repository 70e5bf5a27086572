"""Values for rayhelm's chart."""

from rayhelm.api.fields import types_by_key
from rayhelm.api.jobs import Job
from rayhelm.api.merge import Json
from rayhelm.api.model import PodSettings
from rayhelm.api.release import ClusterValues, Values
from rayhelm.convert.draft import Draft, JobDraft
from rayhelm.convert.fields import Fields

_LONG_KEYS = ("podDefaults", "podTypes", "headStartRayCommands", "workerStartRayCommands", "serve")


def write_values(drafts: list[Draft], release: Fields) -> Json:
    for draft in drafts:
        _note_metadata(draft, alone=len(drafts) == 1 and not draft.is_entry)
    own = {draft.name: in_order(draft) for draft in drafts}
    values = release.picked(types_by_key(Values))
    if len(drafts) == 1 and not drafts[0].is_entry:
        return own[drafts[0].name] | values
    if len(drafts) > 1:
        first, *others = own.values()
        shared = {k: v for k, v in first.items() if all(each.get(k) == v for each in others)}
        own = {
            name: {k: v for k, v in each.items() if k not in shared} for name, each in own.items()
        }
        values = shared | values
    return values | ({"clusters": own} if own else {})


def write_jobs(jobs: list[JobDraft], drafts: list[Draft]) -> Json:
    elsewhere = {str(job.entry.get("cluster")) for job in jobs if job.cluster is None}
    for job in jobs:
        entry = job.entry
        if job.cluster is None and "cluster" in entry:
            name = entry["cluster"]
            message = f"Merge the entry jobs.{job.name} into the values of the cluster {name}."
            # Beside other clusters the key keeps the job from running on the wrong one.
            if not drafts and len(elsewhere) == 1:
                message += f" If they have several clusters, add `cluster: {entry.pop('cluster')}`."
            entry.note("cluster", message)
        elif job.cluster and len(drafts) > 1:
            entry["cluster"] = job.cluster.name
        elif job.cluster:
            entry.omit("cluster")
        entry.drop("reattachSeconds", "Left out: a run does not depend on its pod.")
        entry.omit_defaults({"retries": 0, "suspend": False, "concurrencyPolicy": "Forbid"})
        entry.omit_empty()
    written = {job.name: job.entry.picked(types_by_key(Job)) for job in jobs}
    return {"jobs": written} if written else {}


def in_order(draft: Draft) -> Json:
    """Return a cluster's keys in one order, whatever the input's was."""
    keys = [key for key in types_by_key(ClusterValues) if key not in _LONG_KEYS]
    values = draft.values.picked((*keys, *_LONG_KEYS))
    if types := draft.pod_types:
        names = sorted(types, key=lambda name: name != draft.head_type)
        values["podTypes"] = {name: types[name].picked(types_by_key(PodSettings)) for name in names}
    return values


def _note_metadata(draft: Draft, *, alone: bool) -> None:
    metadata = draft.metadata
    if alone and "name" in metadata.places:
        metadata.note("name", f"The release names the cluster: install it as {draft.name}.")
    if "namespace" in metadata.places:
        metadata.note("namespace", f"Pass this to Helm: --namespace {metadata['namespace']}.")
    for key in ("labels", "annotations"):
        metadata.drop(key, "Not carried: values have no place for it. `--to raycluster` keeps it.")
