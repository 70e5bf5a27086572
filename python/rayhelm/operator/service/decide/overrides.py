"""What the operator adds to the user's config, so that a change costs no request or replica."""

from collections.abc import Mapping

from rayhelm.api.merge import Json, overlay
from rayhelm.api.replicas import MOST_AUTO_REPLICAS
from rayhelm.api.serve import ServeConfig
from rayhelm.clients.dashboard.serve import ServeApplication, ServeDeployment
from rayhelm.manifests.identity import digest
from rayhelm.state.member import Record, Sizes

_AUTOSCALING, _SHUTDOWN = "autoscaling_config", "graceful_shutdown_timeout_s"
_SERVES_SHUTDOWN_SECONDS = 20


def with_overrides(config: Json, record: Record) -> Json:
    """The config as this member is to run it."""
    overrides = record.overrides if config == record.config else {}
    revisions, applications = revisions_of(config, record), []
    for name, application in ServeConfig(config).applications.items():
        given, ours = _deployments(application), overrides.get(name, {})
        running = {*ours, *(record.deployments or {}).get(name, [])}
        deployments = [
            _sized(
                {"name": key, **given.get(key, {}), **ours.get(key, {})},
                record.sizes.get(name, {}).get(key, 0),
                is_running=key in running,
            )
            for key in dict.fromkeys([*given, *ours])
        ]
        if deployments:
            application = {**application, "deployments": deployments}
        if name in revisions:
            variables = {"env_vars": {"RAYHELM_USER_CONFIG": revisions[name]}}
            application = overlay(application, {"runtime_env": variables})
        applications.append(application)
    return {**config, "applications": applications} if applications else config


def revisions_of(config: Json, record: Record) -> dict[str, str]:
    """A digest for each application whose `user_config` has changed in this member.

    Serve gives a new one to the running replicas, and one that they refuse takes them down. As a
    variable, the digest makes it start new replicas first.
    """
    before, revisions = ServeConfig(record.config).applications, {}
    for name, application in ServeConfig(config).applications.items():
        if name in before and _user_configs(application) != _user_configs(before[name]):
            revisions[name] = digest(_user_configs(application))
        elif name in record.revisions:
            revisions[name] = record.revisions[name]
    return revisions


def learnt_overrides(
    record: Record, applications: Mapping[str, ServeApplication], capacity: int, drain_seconds: int
) -> dict[str, dict[str, Json]]:
    """Those that need what only Serve can tell: the deployments, and what their code sets."""
    # None is dropped: while Serve imports an application anew, it names no deployment.
    learnt = {name: dict(each) for name, each in record.overrides.items()}
    for name, application in ServeConfig(record.config).applications.items():
        for key, found in applications[name].deployments.items():
            given = _deployments(application).get(key, {})
            ours = dict(record.overrides.get(name, {}).get(key, {}))
            size = record.sizes.get(name, {}).get(key, 0)
            scales_by_code = found.autoscaling is not None and not (given | ours).get(_AUTOSCALING)
            # A config replaces the code's settings as a whole, and that starts the replicas anew.
            may_restart = not record.has_served or record.deployments is not None
            if scales_by_code and may_restart and _lacks_replicas(found, size, capacity):
                ours[_AUTOSCALING], scales_by_code = found.autoscaling, False
            # At any new setting Serve would go back to the code's initial count.
            would_shrink = record.has_served and scales_by_code and _has_initial_count(found)
            if _SHUTDOWN in ours or (_is_hasty(found, given, drain_seconds) and not would_shrink):
                ours[_SHUTDOWN] = max(drain_seconds, _SERVES_SHUTDOWN_SECONDS)
            if application.get("external_scaler_enabled"):
                # Each config that is sent sets the count anew.
                ours["num_replicas"] = max(ours.get("num_replicas", found.target), size, 1)
            if ours:
                learnt.setdefault(name, {})[key] = ours
    return learnt


def repeats_autoscaling(record: Record) -> bool:
    return any(_AUTOSCALING in each for app in record.overrides.values() for each in app.values())


def largest(*sizes: Sizes) -> Sizes:
    found: Sizes = {}
    for name, counts in (pair for each in sizes for pair in each.items()):
        for key, count in counts.items():
            if count > found.get(name, {}).get(key, 0):
                found.setdefault(name, {})[key] = count
    return found


def _lacks_replicas(found: ServeDeployment, size: int, capacity: int) -> bool:
    assert found.autoscaling
    wanted = min(size, found.autoscaling["max_replicas"])
    return wanted > found.autoscaling["min_replicas"] and found.target < wanted * capacity / 100


def _has_initial_count(found: ServeDeployment) -> bool:
    return (found.autoscaling or {}).get("initial_replicas") is not None


def _is_hasty(found: ServeDeployment, given: Json, drain_seconds: int) -> bool:
    """Whether only Serve's default would end a replica's requests before `drainSeconds` have."""
    is_default = _SHUTDOWN not in given and found.shutdown_seconds == _SERVES_SHUTDOWN_SECONDS
    return is_default and drain_seconds > _SERVES_SHUTDOWN_SECONDS


def _sized(deployment: Json, size: int, *, is_running: bool) -> Json:
    """With a minimum of `size`, if it scales by itself."""
    if not (autoscaling := dict(deployment.get(_AUTOSCALING) or {})):
        return deployment
    usual_most = MOST_AUTO_REPLICAS if deployment.get("num_replicas") == "auto" else 1
    floor = min(size, int(float(autoscaling.get("max_replicas", usual_most))))
    initial = autoscaling.get("initial_replicas")
    # Serve goes back to it at each change of a running deployment.
    if initial is not None and (is_running or int(float(initial)) < floor):
        autoscaling["initial_replicas"] = None
    if floor > int(float(autoscaling.get("min_replicas", 1))):
        autoscaling["min_replicas"] = floor
    return {**deployment, _AUTOSCALING: autoscaling}


def _deployments(application: Json) -> dict[str, Json]:
    return {each["name"]: each for each in application.get("deployments") or []}


def _user_configs(application: Json) -> Json:
    deployments = _deployments(application).items()
    return {name: each["user_config"] for name, each in deployments if "user_config" in each}
