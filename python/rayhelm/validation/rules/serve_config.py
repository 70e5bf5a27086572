"""What Serve would refuse in a config whose types are right, or could not be reached with."""

import re
from collections.abc import Iterator
from itertools import pairwise

from rayhelm.api.keys import Keys, entries, value_at
from rayhelm.api.merge import Json
from rayhelm.api.serve import ServeConfig
from rayhelm.validation.findings import Finding, error, quoted, warning
from rayhelm.validation.rules import runtime_env

_LOOPBACK = re.compile(r"localhost|127(\.\d+){1,3}|\[?[0:]+:0*1\]?", re.IGNORECASE)


def check(config: ServeConfig) -> Iterator[Finding]:
    data = config.data
    if config.proxy_location == "Disabled":
        message = "Serve then runs no proxy, so its Service is empty and takes no request."
        fix = "Remove it, unless all callers use Serve's handles."
        yield warning("no-proxy", ("proxy_location",), message, fix)
    elif _LOOPBACK.fullmatch(host := value_at(data, ("http_options", "host")) or ""):
        message = f"On {quoted(host)} the proxies take no request from outside their own pod."
        yield error("bad-value", ("http_options", "host"), message, "Write 0.0.0.0.")
    yield from _unique(data, ("applications",), "name", None)
    yield from _unique(data, ("applications",), "route_prefix", "/")
    for keys, application in entries(data, ("applications",)):
        for key in ("host", "port"):
            if key in application:
                message = f"Serve takes no {key} for one application."
                yield error("conflicting-keys", (*keys, key), message, "Move it to http_options.")
        yield from runtime_env.check_for_serve(data, (*keys, "runtime_env"))
        yield from _unique(data, (*keys, "deployments"), "name", None)
        for place, deployment in entries(data, (*keys, "deployments")):
            yield from _deployment(place, deployment)
            actor_env = (*place, "ray_actor_options", "runtime_env")
            yield from runtime_env.check_for_serve(data, actor_env)


def _unique(data: Json, place: Keys, key: str, default: str | None) -> Iterator[Finding]:
    seen = set()
    for keys, entry in entries(data, place):
        value = entry.get(key, default)
        if value is not None and value in seen:
            message = f"Two {place[-1]} have the {key} {quoted(value)}."
            yield error("name-collision", (*keys, key), message, f"Give each a {key} of its own.")
        seen.add(value)


def _deployment(keys: Keys, deployment: Json) -> Iterator[Finding]:
    scaling = deployment.get("autoscaling_config")
    if isinstance(deployment.get("num_replicas"), int) and scaling is not None:
        message = "Serve takes no fixed num_replicas beside an autoscaling_config."
        fix = "Remove one, or write `num_replicas: auto`."
        yield error("conflicting-keys", (*keys, "num_replicas"), message, fix)
    if {"max_replicas_per_node", "placement_group_bundles"} <= deployment.keys():
        message = "Serve takes no max_replicas_per_node beside placement_group_bundles."
        yield error("conflicting-keys", (*keys, "max_replicas_per_node"), message, "Remove one.")
    names = ("min_replicas", "initial_replicas", "max_replicas")
    bounds = [(key, n) for key in names if (n := value_at(scaling, (key,))) is not None]
    for (low, least), (high, most) in pairwise(bounds):
        if float(least) > float(most):
            message = f"{low} is {least}, above {high} ({most})."
            place = (*keys, "autoscaling_config", low)
            yield error("min-above-max", place, message, f"Lower it, or raise {high}.")
