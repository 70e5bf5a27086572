"""Values of the Ray 1.x chart, of its forks, and of rayhelm's own."""

from rayhelm.api.fields import types_by_key
from rayhelm.api.jobs import Job
from rayhelm.api.model import DEFAULT_HEAD_TYPE, DEFAULT_WORKER_TYPE
from rayhelm.api.release import ClusterValues, Values
from rayhelm.convert.draft import Draft, JobDraft
from rayhelm.convert.fields import Fields
from rayhelm.convert.readers.known_keys import move_known, read_pod_type


def read_values(source: Fields, release: Fields) -> list[Draft]:
    """Return the clusters, and move the keys of the release as a whole to `release`."""
    values = move_known(Values, source)
    if "operatorImage" in values:
        _note_inherited_workers(values)
    _drop_old_defaults(values)
    entries = values.section("clusters")
    values.pop("clusters", None)
    of_clusters = types_by_key(ClusterValues)
    values.move_all((key for key in types_by_key(Values) if key not in of_clusters), release)
    if release.get("operatorOnly") is True:
        for unused in (values, entries):
            unused.drop_all(unused, "Left out: with `operatorOnly` the release has no cluster.")
        return []
    drafts = []
    for name in list(entries):
        entry = entries.section(name)
        own, metadata = values.clone(), entry.blank()
        known = move_known(ClusterValues, entry)
        known.nulls = entry.nulls
        own.merge(known)
        metadata.put("name", name, entry.place)
        drafts.append(Draft(own, metadata, is_entry=True))
    drafts = drafts or [Draft(values, values.blank())]
    for draft in drafts:
        for name, pod_type in draft.pod_types.items():
            draft.values["podTypes"][name] = read_pod_type(pod_type)
        if "podDefaults" in draft.values:
            draft.values["podDefaults"] = read_pod_type(draft.values.section("podDefaults"))
    return drafts


def read_jobs(release: Fields) -> list[JobDraft]:
    """Take the jobs out of the release's keys."""
    entries = release.section("jobs")
    release.pop("jobs", None)
    return [
        JobDraft(name, move_known(Job, entries.section(name)), entries.place_of(name))
        for name in list(entries)
    ]


def _drop_old_defaults(values: Fields) -> None:
    values.drop(
        "operatorImage", "Left out: it named a Ray image, and the chart brings its operator."
    )
    if values.get("namespacedOperator") is False:
        values.drop(
            "namespacedOperator",
            "Left out as the 1.x default. The operator now serves its own namespace, or all with "
            "`operatorOnly`. Put it back if you need a cluster-wide operator beside a cluster.",
        )
    if values.get("operatorNamespace") == "default":
        values.drop(
            "operatorNamespace",
            "Left out as the 1.x default. The operator now runs in the release's namespace.",
        )
    elif values.get("namespacedOperator") is True or values.get("clusterOnly") is True:
        values.drop("operatorNamespace", "Left out: it moves only a cluster-wide operator.")
    elif values.get("operatorNamespace") and not values.get("operatorOnly"):
        values.drop(
            "operatorNamespace",
            "Left out: it moves only a cluster-wide operator, and this one serves its own "
            "namespace. To keep it, also set `namespacedOperator: false`.",
        )


def _note_inherited_workers(values: Fields) -> None:
    types = values.section("podTypes")
    head = values.get("headPodType", DEFAULT_HEAD_TYPE)
    stated = "minWorkers" in types.section(DEFAULT_WORKER_TYPE)
    if not stated and DEFAULT_WORKER_TYPE not in {*types.nulls, str(head)}:
        values.report.note(
            f"The 1.x chart merged 2 to 3 workers of {DEFAULT_WORKER_TYPE} into all values. Here "
            f"none is kept idle unless you set podTypes.{DEFAULT_WORKER_TYPE}.minWorkers."
        )
