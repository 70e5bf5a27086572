"""Drops start commands that only do the default, and fits the others to the operator."""

import re

from rayhelm.api.commands import RAY_START, ray_start_flags, with_start_flags
from rayhelm.convert.draft import Draft
from rayhelm.convert.fields import Fields

HEAD_KEY, WORKER_KEY = "headStartRayCommands", "workerStartRayCommands"

_VALUE = r"""(?:(?:=|[ \t]+(?![-&|;<>]|\d>))(?:'[^']*'|"[^"]*"|\$\([^()]*\)|[^\s;&|<>'"()])+)?"""
_BARE_START = re.compile(
    r"\s*(?:ulimit -n \S+?\s*(?:;|&&|\n)\s*)?ray start"
    rf"(?:[ \t]+--[\w-]+(?![\w-])(?>{_VALUE}))*(?:\s*&>\s*/tmp/raylogs)?\s*;?\s*"
)
_DEFAULT_FLAGS = {
    HEAD_KEY: {"head": "true", "no-monitor": "true", "port": "6379", "dashboard-host": "0.0.0.0"},
    WORKER_KEY: {"address": "$RAY_HEAD_IP:6379"},
}
RENAMED_FLAGS = {
    "webui-host": "dashboard-host",
    "include-webui": "include-dashboard",
    "redis-port": "port",
    "redis-address": "address",
}
REMOVED_FLAGS = (
    *("gcs-server-port", "huge-pages", "include-java", "internal-config", "java-worker-options"),
    *("load-code-from-local", "lru-evict", "no-redirect-worker-output", "num-redis-shards"),
    *("plasma-store-socket-name", "raylet-socket-name", "redis-max-clients", "redis-max-memory"),
    "storage",
)


def is_bare_start(command: str) -> bool:
    """Tell whether a command is one `ray start` and nothing else of note."""
    return bool(_BARE_START.fullmatch(command.replace("\\\n", " ")))


def tidy_start_commands(draft: Draft) -> None:
    values = draft.values
    why = "Removed --autoscaling-config: the operator does the scaling."
    _replace_flag(values, HEAD_KEY, "autoscaling-config", None, why)
    # Without start commands, these would begin to count.
    has_params = any(layer.get("rayStartParams") for layer in draft.layers())
    gcs_moved = (ray_start_flags(_commands(values, HEAD_KEY)) or {}).get("port", "6379") != "6379"
    for key in (HEAD_KEY, WORKER_KEY):
        if not has_params and not gcs_moved and _does_the_default(key, _commands(values, key)):
            values.drop(key, "Left out: the default start does the same.")
    commands = _commands(values, HEAD_KEY)
    if (completed := with_start_flags(commands, {"no-monitor": "--no-monitor"})) != commands:
        values[HEAD_KEY] = completed
        values.note(HEAD_KEY, "Added --no-monitor: the operator does the scaling.")


def update_flags(draft: Draft) -> None:
    """Rename or remove the flags that today's `ray start` would refuse."""
    for old, new in {**RENAMED_FLAGS, **dict.fromkeys(REMOVED_FLAGS)}.items():
        why = f"--{old} is now --{new}." if new else f"Removed --{old}, which Ray no longer has."
        for key in (HEAD_KEY, WORKER_KEY):
            _replace_flag(draft.values, key, old, new, why)
        for layer in draft.layers():
            params = layer.section("rayStartParams")
            if old in params:
                params.note(old, why)
                params.move(old, params, new) if new else params.pop(old)


def _commands(values: Fields, key: str) -> list[str]:
    commands = values.get(key)
    is_text = isinstance(commands, list) and all(isinstance(each, str) for each in commands)
    return list(commands) if commands and is_text else []


def _does_the_default(key: str, commands: list[str]) -> bool:
    starts = [each for each in commands if not re.fullmatch(r"\s*ray stop( --force)?\s*", each)]
    if len(starts) != 1 or not is_bare_start(starts[0]):
        return False
    flags = (ray_start_flags(starts) or {}).items()
    # Without --dashboard-host the dashboard is closed to the Service, which may be on purpose.
    needed = {"head", "dashboard-host", "address"} & _DEFAULT_FLAGS[key].keys()
    return flags <= _DEFAULT_FLAGS[key].items() and needed <= dict(flags).keys()


def _replace_flag(values: Fields, key: str, old: str, new: str | None, why: str) -> None:
    flag = re.compile(rf"([ \t]+)--{old}(?![\w-])({_VALUE})")

    def replaced(command: str) -> str:
        if not (start := RAY_START.search(command)):
            return command
        flags = flag.sub(rf"\1--{new}\2" if new else "", command[start.end() :])
        return command[: start.end()] + flags

    commands = _commands(values, key)
    if (changed := [replaced(command) for command in commands]) != commands:
        values[key] = changed
        values.note(key, why)
