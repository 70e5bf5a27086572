"""What `surgePercent` and `canaryPercent` cannot do for these replicas and proxies."""

from collections.abc import Iterator

from rayhelm.api.cluster import Cluster
from rayhelm.api.merge import Json
from rayhelm.api.replicas import Replicas, scarce_counts
from rayhelm.api.serve import ServeConfig
from rayhelm.validation.findings import Finding, warning

_SURGE, _CANARY = ("serve", "surgePercent"), ("serve", "canaryPercent")


def check(cluster: Cluster, config: ServeConfig) -> Iterator[Finding]:
    assert cluster.serve
    has_canary = cluster.serve.canary_percent < 100
    if has_canary and config.proxy_location != "EveryNode":
        message = (
            "A canary gets its requests by its share of the proxies. With `proxy_location: "
            f"{config.proxy_location}` that is not this percentage."
        )
        yield warning("canary-share", _CANARY, message, "Remove proxy_location.")
    if cluster.serve.surge_percent:
        return
    if has_lone_replica(config):
        outcome = (
            "a canary needs room for a second"
            if has_canary
            else "each upgrade has a gap in which requests fail"
        )
        message = f"With one replica and no surge, {outcome}."
        if not _states_counts(config):
            message += " That assumes one replica, unless the code says otherwise."
        fix = "Set num_replicas to 2 or more, or surgePercent above 0."
        yield warning("upgrade-gap", _SURGE, message, fix)
    elif cluster.most_workers == 1:
        message = "All replicas share one worker, so an upgrade needs room for a second."
        yield warning("upgrade-gap", _SURGE, message, "Spread them over smaller workers.")


def has_lone_replica(config: ServeConfig) -> bool:
    """As far as the config says."""
    return min(scarce_counts(map(Replicas.of, _deployments(config))), default=1) == 1


def _states_counts(config: ServeConfig) -> bool:
    found = _deployments(config)
    return bool(found) and all(x.keys() & {"num_replicas", "autoscaling_config"} for x in found)


def _deployments(config: ServeConfig) -> list[Json]:
    applications = config.data.get("applications") or []
    return [each for app in applications for each in app.get("deployments") or []]
