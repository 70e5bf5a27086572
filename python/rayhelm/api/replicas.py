"""How a deployment's replicas divide between two clusters that have no spare room."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

MOST_AUTO_REPLICAS = 100


@dataclass(frozen=True)
class Replicas:
    """One deployment's, at full capacity."""

    count: int = 1
    """The most, if it scales by itself."""
    has_accelerator: bool = False

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Replicas":
        """From a deployment in a config, or as Serve reports it."""
        actor, count = options.get("ray_actor_options") or {}, options.get("num_replicas")
        most = (options.get("autoscaling_config") or {}).get("max_replicas")
        count = most or (MOST_AUTO_REPLICAS if count == "auto" else count)
        bundles = [actor.get("resources") or {}, *(options.get("placement_group_bundles") or ())]
        asked = {name for each in bundles for name in each} - {"CPU", "memory"}
        return cls(int(float(1 if count is None else count)), bool(actor.get("num_gpus") or asked))


def scarce_counts(deployments: Iterable[Replicas]) -> list[int]:
    """Of those that must fit: the deployments with accelerators, or else all that can be divided.

    Any other runs in both clusters for a while, as an ingress of one replica does.
    """
    found = [each for each in deployments if each.count]
    with_accelerator = [each.count for each in found if each.has_accelerator]
    return with_accelerator or [each.count for each in found if each.count > 1]


def stops(counts: list[int], per_pod: int = 1) -> list[int]:
    """The capacities, in percent, at which a shrinking cluster has freed another pod.

    There are none for a lone replica, which must end before its successor starts.
    """
    fewest, found = min(counts, default=1), []
    per_pod = per_pod if per_pod < fewest else 1
    for kept in range(fewest - per_pod, 0, -per_pod):
        percent = 100 * kept // fewest
        # Serve rounds half a replica up, and would do so in both clusters.
        while any(count * percent % 100 == 50 for count in counts):
            percent -= 1
        found.append(percent)
    return sorted(set(found) - {0}, reverse=True)
