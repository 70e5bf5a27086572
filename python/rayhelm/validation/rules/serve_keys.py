"""The keys of Serve's config and their types, as Ray 2.61 has them."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from rayhelm.api.keys import Keys
from rayhelm.validation.findings import Finding, error, quoted, warning
from rayhelm.validation.unknown_keys import near_miss


@dataclass(frozen=True)
class Shape:
    description: str
    types: tuple[type, ...]
    is_allowed: Callable[[Any], object] = lambda _: True
    items: "Shape | None" = None
    """Of a list, or of a map with free keys."""
    keys: "Mapping[str, Shape | None] | None" = None
    """None stands for a value that only Serve judges."""
    required: str = ""


def _map(judged: dict[str, Shape], others: str, required: str = "", null: bool = False) -> Shape:
    keys = {**dict.fromkeys(others.split()), **judged}
    return Shape("a map", (dict, _NULL) if null else (dict,), keys=keys, required=required)


def _list(items: Shape) -> Shape:
    return Shape("a list", (list,), items=items)


def _number(description: str, least: int, most: float, pattern: str, null: bool = False) -> Shape:
    """Serve reads most numbers from text too."""

    def is_allowed(value: Any) -> object:
        text = str(value).removesuffix(".0")
        return re.fullmatch(pattern, text, re.ASCII) and least <= float(text) <= most

    return Shape(description, (int, float, str, *([_NULL] if null else [])), is_allowed)


_NULL = type(None)
_WHOLE, _DECIMAL = r"\d{1,18}", r"(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
_MOST = 10**18
_TEXT = Shape("text", (str,))
_NAME = Shape("a name", (str,), bool)
_ANY_MAP = Shape("a map", (dict,))
_PORT = _number("a port, 1 to 65535", 1, 65535, _WHOLE)
_POSITIVE = _number("a whole number above 0", 1, _MOST, _WHOLE)
_AMOUNT = _number("a number, 0 or more", 0, _MOST, _DECIMAL, null=True)
_AMOUNTS = Shape("a map", (dict,), items=_number(_AMOUNT.description, 0, _MOST, _DECIMAL))
_PERCENT = Shape("a number, 0 to 100", (int, float, _NULL), lambda n: 0 <= n <= 100)
_LOGGING = _map(
    {}, "encoding log_level logs_dir enable_access_log additional_log_standard_attrs", null=True
)
_ACTOR = _map(
    {
        "runtime_env": _ANY_MAP,
        "num_cpus": _AMOUNT,
        "num_gpus": _AMOUNT,
        "memory": _number("a number of bytes", 0, _MOST, _DECIMAL, null=True),
        "resources": _AMOUNTS,
    },
    "accelerator_type label_selector fallback_strategy",
)
_AUTOSCALING = _map(
    {
        "min_replicas": _number("a whole number", 0, _MOST, _WHOLE),
        "initial_replicas": _number("a whole number", 0, _MOST, _WHOLE, null=True),
        "max_replicas": _POSITIVE,
    },
    "target_ongoing_requests metrics_interval_s look_back_period_s smoothing_factor "
    "upscale_smoothing_factor downscale_smoothing_factor upscaling_factor downscaling_factor "
    "downscale_delay_s downscale_to_zero_delay_s upscale_delay_s aggregation_function policy",
    null=True,
)
_DEPLOYMENT = _map(
    {
        "name": _NAME,
        "num_replicas": Shape(
            "a whole number above 0, or auto",
            (int, str, _NULL),
            lambda n: n == "auto" if isinstance(n, str) else 0 < n <= _MOST,
        ),
        "max_ongoing_requests": _POSITIVE,
        "max_replicas_per_node": _POSITIVE,
        "max_surge_percent": _number("a whole number, 0 to 100", 0, 100, _WHOLE),
        "autoscaling_config": _AUTOSCALING,
        "ray_actor_options": _ACTOR,
        "placement_group_bundles": _list(_AMOUNTS),
        "placement_group_strategy": _TEXT,
        "logging_config": _LOGGING,
    },
    "max_queued_requests backpressure_config user_config graceful_shutdown_wait_loop_s "
    "graceful_shutdown_timeout_s health_check_period_s health_check_timeout_s "
    "placement_group_bundle_label_selector request_router_config gang_scheduling_config "
    "deployment_actors rolling_update_percentage",
    required="name",
)
_APPLICATION = _map(
    {
        "name": _NAME,
        "route_prefix": Shape(
            "a path that starts with /, with no / last and no braces",
            (str, _NULL),
            re.compile(r"/([^{}]*[^{}/])?").fullmatch,
        ),
        "import_path": Shape(
            "a module and a name in it, as in greeter:app",
            (str,),
            re.compile(r"(?!.*\.py:)[^\s:/.][^\s:/]*[:.][^\s:/]*[^\s:/.]").fullmatch,
        ),
        "runtime_env": _ANY_MAP,
        "args": _ANY_MAP,
        "deployments": _list(_DEPLOYMENT),
        "logging_config": _LOGGING,
    },
    "host port autoscaling_policy external_scaler_enabled",
    required="import_path",
)
CONFIG = _map(
    {
        "proxy_location": Shape(
            "EveryNode, HeadOnly or Disabled",
            (str,),
            ("EveryNode", "HeadOnly", "Disabled").__contains__,
        ),
        "http_options": _map(
            {"host": _TEXT, "port": _PORT, "ssl_certfile": Shape("text", (str, _NULL))},
            "root_path request_timeout_s keep_alive_timeout_s ssl_keyfile ssl_keyfile_password "
            "ssl_ca_certs",
        ),
        "grpc_options": _map(
            {"port": _PORT, "grpc_servicer_functions": _list(_TEXT)},
            "request_timeout_s enable_reflection",
        ),
        "logging_config": _LOGGING,
        "applications": Shape("a list of applications", (list,), bool, _APPLICATION),
        "target_capacity": _PERCENT,
    },
    "controller_options tracing_config config_id",
    required="applications",
)
_SUCCESSORS = {
    "max_concurrent_queries": "Use max_ongoing_requests.",
    "target_num_ongoing_requests_per_replica": "Use target_ongoing_requests.",
    **dict.fromkeys(("import_path", "route_prefix"), "Move it to an entry of `applications`."),
    **dict.fromkeys(("num_cpus", "num_gpus"), "Move it to a deployment's ray_actor_options."),
}


def check(value: Any, shape: Shape = CONFIG, keys: Keys = ()) -> Iterator[Finding]:
    has_type = type(value) in shape.types
    if not (has_type and (value is None or shape.is_allowed(value))):
        shown = "an empty one" if has_type and value == [] else quoted(value)
        message = f"This must be {shape.description}, not {shown}."
        is_quoted = int in shape.types and isinstance(value, str) and value.isdecimal()
        fix = "Write such a number without quotes." if is_quoted else "Correct it."
        yield error("bad-value" if has_type else "wrong-type", keys, message, fix)
    elif shape.items:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from check(item, shape.items, (*keys, key))
    elif shape.keys and value is not None:
        if shape.required and shape.required not in value:
            message = f"{shape.required} is required here."
            yield error("missing-key", (*keys, shape.required), message, "Add it.")
        for key, item in value.items():
            if key not in shape.keys:
                yield _unknown((*keys, key), key, shape.keys)
            elif inner := shape.keys[key]:
                yield from check(item, inner, (*keys, key))


def _unknown(keys: Keys, key: str, known: Mapping[str, object]) -> Finding:
    if meant := near_miss(key, known):
        message = f"Serve does not know {quoted(key)}, so it would have no effect."
        return error("misspelled-key", keys, message, f"Write {meant}.")
    message = f"Serve 2.61 has no key {quoted(key)} here."
    fix = _SUCCESSORS.get(key, "Remove it, unless your Ray has it.")
    return warning("unknown-key", keys, message, fix)
