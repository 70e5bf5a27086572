"""Flags with which `ray start` would not start."""

import re
from collections.abc import Callable, Iterator

from rayhelm.api.cluster import ResolvedType
from rayhelm.api.commands import SWITCHES
from rayhelm.api.keys import Keys
from rayhelm.api.quantity import parse_quantity
from rayhelm.validation.findings import Finding, error, quoted, warning
from rayhelm.validation.rules.room import types_that_start
from rayhelm.validation.rules.subject import Subject, start_commands_key
from rayhelm.validation.unknown_keys import near_miss

_WHOLE = """dashboard-agent-grpc-port dashboard-agent-listen-port dashboard-port max-worker-port
memory metrics-export-port min-worker-port node-manager-port num-cpus num-gpus object-manager-port
object-store-memory port ray-client-server-port runtime-env-agent-port system-reserved-memory"""
_OTHERS = """address autoscaling-config cgroup-path dashboard-host include-dashboard
include-log-monitor labels labels-file log-color log-style node-ip-address node-name
object-spilling-directory plasma-directory proxy-server-url redis-password redis-shard-ports
redis-username resources system-config temp-dir tracing-startup-hook verbose worker-port-list"""
NUMBERS: dict[str, Callable[[str], float]] = {
    **dict.fromkeys(_WHOLE.split(), int),
    "system-reserved-cpu": float,
}
FLAGS = sorted({*NUMBERS, *SWITCHES, *_OTHERS.split()})
_STORE = "object-store-memory"
_SMALLEST_STORE = 75 * 2**20


def check(subject: Subject) -> Iterator[Finding]:
    for pod_type in types_that_start(subject.cluster):
        for flag, value in pod_type.start_flags.items():
            keys = _where(subject, pod_type, flag)
            if flag not in FLAGS:
                meant = near_miss(flag, FLAGS)
                message = f"Ray 2.61 has no flag --{flag}, and does not start with one it lacks."
                fix = f"Write {meant}." if meant else "Remove it, unless your Ray has it."
                yield warning("unknown-flag", keys, message, fix)
            # In a command the shell may yet turn a word into a number.
            elif flag in NUMBERS and (
                not pod_type.start_commands or re.fullmatch(r"\d[\w.]*", value)
            ):
                yield from _number(keys, flag, value, pod_type)


def _where(subject: Subject, pod_type: ResolvedType, flag: str) -> Keys:
    if pod_type.start_commands:
        return (start_commands_key(pod_type),)
    return subject.where(pod_type, ("rayStartParams", flag), ("rayStartParams", f"--{flag}"))


def _number(keys: Keys, flag: str, value: str, pod_type: ResolvedType) -> Iterator[Finding]:
    try:
        number = NUMBERS[flag](value)
    except ValueError:
        kind = "a whole number" if NUMBERS[flag] is int else "a number"
        message = f"`ray start` needs {kind} for --{flag}, not {quoted(value)}."
        yield error("bad-flag", keys, message, _number_fix(flag, value))
        return
    # rayResources wins over the flag.
    if flag != _STORE or "object_store_memory" in pod_type.ray_resources:
        return
    limit = pod_type.limit("memory")
    # Ray does not hold a store in a folder of the user's against the memory.
    if 0 < parse_quantity(limit) < number and "plasma-directory" not in pod_type.start_flags:
        message = f"A store of {number:,} bytes is larger than {pod_type.name}'s memory ({limit})."
        yield error("bad-flag", keys, message, "Lower it, or remove it: Ray then takes 30%.")
    elif 0 < number < _SMALLEST_STORE:
        message = f"Ray does not start with a store of {number:,} bytes."
        yield error("bad-flag", keys, message, f"Give it at least {_SMALLEST_STORE} bytes.")


def _number_fix(flag: str, value: str) -> str:
    if "$" in value:
        return "Write the number: no shell expands rayStartParams."
    if flag.endswith("memory"):
        try:
            return f"Write it in bytes: {int(parse_quantity(value))}."
        except ValueError:
            return "Write it in bytes."
    return "Write one, with no unit."
