"""Serve's replicas, held against the pods that the cluster may have.

Every bound here is generous, so that an error means that the replicas can never all run.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial

from rayhelm.api.cluster import Cluster, ResolvedType
from rayhelm.api.keys import Keys, entries
from rayhelm.api.merge import Json
from rayhelm.api.serve import ServeConfig
from rayhelm.validation.findings import Finding, error, has_errors, warning
from rayhelm.validation.rules.room import DETECTED, room, shown, types_that_start

Bundle = tuple[tuple[str, float], ...]
"""Resources that one pod must hold together."""

_OPTIONS = {"num_cpus": "CPU", "num_gpus": "GPU", "memory": "memory"}
_MORE_ROOM = "Raise maxWorkers, or ask for less."
# So that ten times 0.1 CPU fit in one.
_SLACK = 1 + 1e-9


def check(cluster: Cluster, config: ServeConfig) -> Iterator[Finding]:
    capacity = config.data.get("target_capacity")
    share = 1 if capacity is None else capacity / 100
    total: defaultdict[str, float] = defaultdict(float)
    for application, _ in entries(config.data, ("applications",)):
        for keys, deployment in entries(config.data, (*application, "deployments")):
            found = list(_deployment(cluster, keys, deployment, share))
            yield from found
            if _is_sized(deployment) and not has_errors(found):
                least = math.floor(share * _counts(deployment)[0][1])
                for name, amount in (part for each in _bundles(deployment) for part in each):
                    total[name] += least * amount
    for name, amount in total.items():
        if amount > _SLACK * (most := _in_all_pods(cluster, partial(room, name=name))):
            message = (
                f"The deployments together need {shown(name, amount)} {name}, and all pods that "
                f"may start have {shown(name, most)}."
            )
            yield error("too-many-replicas", ("applications",), message, _MORE_ROOM)


def _deployment(cluster: Cluster, keys: Keys, deployment: Json, share: float) -> Iterator[Finding]:
    name, is_sized = deployment["name"], _is_sized(deployment)
    report = error if is_sized else warning
    unless = "" if is_sized else " That assumes 1 CPU for each, unless its code says otherwise."
    per_pod = float(deployment.get("max_replicas_per_node", math.inf))
    fitting = math.inf
    for bundle, count in Counter(_bundles(deployment)).items():
        if not any(_times(each, bundle) for each in types_that_start(cluster)):
            message = f"A replica of {name} {_unmet_need(cluster, bundle)}.{unless}"
            fix = "Ask for less, or add a pod type that has enough."
            yield report("replica-too-large", keys, message, fix)
            return
        slots = _in_all_pods(cluster, partial(_times, bundle=bundle, most=per_pod))
        fitting = min(fitting, slots / count)
    for number, (key, wanted) in enumerate(_counts(deployment)):
        if math.floor(share * wanted) > fitting:
            message = (
                f"{name} is to have {'up to ' * number}{math.floor(share * wanted)} replicas, and "
                f"all pods that may start hold {math.floor(fitting)}.{unless}"
            )
            # Below its upper bound a deployment still runs.
            report = warning if number else report
            yield report("too-many-replicas", (*keys, *key), message, _MORE_ROOM)
            return


def _unmet_need(cluster: Cluster, bundle: Bundle) -> str:
    most = {name: max(room(each, name) for each in types_that_start(cluster)) for name, _ in bundle}
    asked = ", ".join(f"{shown(name, amount)} {name}" for name, amount in bundle)
    short = [f"{shown(name, most[name])} {name}" for name, amount in bundle if most[name] < amount]
    cause = f"the most that Ray has in one is {', '.join(short)}" if short else "no type has all"
    return f"needs {asked} in one pod, but {cause}"


def _is_sized(deployment: Json) -> bool:
    """Without these keys the application's code decides."""
    return "ray_actor_options" in deployment or bool(deployment.get("placement_group_bundles"))


def _counts(deployment: Json) -> list[tuple[Keys, float]]:
    """The fewest replicas and then the most, each with its place."""
    if isinstance(fixed := deployment.get("num_replicas"), int):
        return [(("num_replicas",), fixed)]
    scaling = deployment.get("autoscaling_config") or {}
    keys = ("min_replicas", "max_replicas")
    return [(("autoscaling_config", key), float(scaling.get(key, 0))) for key in keys]


def _bundles(deployment: Json) -> list[Bundle]:
    options = {"num_cpus": 1, **deployment.get("ray_actor_options", {})}
    actor = {name: options.get(key) or 0 for key, name in _OPTIONS.items()}
    bundles = deployment.get("placement_group_bundles") or [options.get("resources", {}) | actor]
    if deployment.get("placement_group_strategy") == "STRICT_PACK":
        names = {name for each in bundles for name in each}
        bundles = [{name: sum(float(each.get(name, 0)) for each in bundles) for name in names}]
    return [
        tuple(
            (k, float(n))
            for k, n in sorted(each.items())
            if float(n) and not k.startswith(DETECTED)
        )
        for each in bundles
    ]


def _times(pod_type: ResolvedType, bundle: Bundle, most: float = math.inf) -> float:
    times = min([most, *(_SLACK * room(pod_type, name) / amount for name, amount in bundle)])
    return times if math.isinf(times) else math.floor(times)


def _in_all_pods(cluster: Cluster, in_one: Callable[[ResolvedType], float]) -> float:
    total, left = in_one(cluster.head), min(cluster.most_workers, 2**63)
    for worker in sorted(cluster.workers.values(), key=in_one, reverse=True):
        if count := min(worker.max_workers, left):
            total, left = total + count * float(in_one(worker)), left - count
    return total
