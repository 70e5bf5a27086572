"""When a RayJob removes its cluster, which here goes to sleep instead."""

from rayhelm.convert.draft import JobDraft
from rayhelm.convert.fields import Fields

_KEYS = (
    "shutdownAfterJobFinishes",
    "ttlSecondsAfterFinished",
    "deletionStrategy",
    "deletionPolicy",
)
_REMOVE_THE_CLUSTER = ("DeleteCluster", "DeleteSelf")
# For "at once", since `sleepAfterMinutes` must be above 0.
_SOON_SECONDS = 60
_STAYS = (
    "Not carried: the head stays after the job, and idle workers go down to `minWorkers`. "
    "Set `sleepAfterMinutes` to remove the head too."
)
_SPARES = (
    "It is now `spareWorkers`, since a minimum would keep the cluster awake. That many are kept "
    "idle beside the busy ones, up to `maxWorkers`."
)


def read_shutdown(spec: Fields, job: JobDraft) -> None:
    spec.omit_defaults({"ttlSecondsAfterFinished": 0, "shutdownAfterJobFinishes": False})
    delays = _delays(spec.clone())
    why = _STAYS
    if delays and job.cluster and job.owns_cluster:
        # One time must serve every outcome. The longest forgets no log sooner than KubeRay did.
        minutes = (max(delays) or _SOON_SECONDS) / 60
        place = spec.place_of(next(key for key in _KEYS if key in spec))
        job.cluster.values.put("sleepAfterMinutes", minutes, place)
        why = (
            f"It is now `sleepAfterMinutes: {minutes:g}`. However the job ends, the cluster sleeps "
            "after that long without work, and the release stays."
        )
        for pod_type in job.cluster.pod_types.values():
            if pod_type.get("minWorkers"):
                pod_type.note("minWorkers", _SPARES)
                pod_type.move("minWorkers", pod_type, "spareWorkers")
    spec.drop_all(_KEYS, why)


def _delays(spec: Fields) -> list[int]:
    """Return the seconds after which each of its settings removes the cluster."""
    seconds = spec.take_count("ttlSecondsAfterFinished") or 0
    strategy = spec.section("deletionStrategy")
    if rules := strategy.sections("deletionRules"):
        first: dict[str, int] = {}
        for rule in rules:
            if rule.get("policy") in _REMOVE_THE_CLUSTER:
                condition = rule.section("condition")
                delay = condition.take_count("ttlSeconds") or 0
                outcome = str(sorted(condition.items()))
                first[outcome] = min(delay, first.get(outcome, delay))
        return list(first.values())
    policies = [strategy.section(key).get("policy") for key in ("onSuccess", "onFailure")]
    policies.append(spec.get("deletionPolicy"))
    if any(policies):
        return [seconds for policy in policies if policy in _REMOVE_THE_CLUSTER]
    return [seconds] if spec.take_flag("shutdownAfterJobFinishes") else []
