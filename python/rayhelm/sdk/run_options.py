"""What a caller may say about a new run, checked and turned into a request."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict

from rayhelm.api.quantity import parse_quantity
from rayhelm.errors import InvalidInput
from rayhelm.jobs.output import Output
from rayhelm.sdk.inputs import Inputs
from rayhelm.sdk.new_run import Request
from rayhelm.sdk.times import Duration, duration

StrPath = str | os.PathLike[str]
Command = str | Sequence[StrPath | float]
Variables = Mapping[str, str | float]
Values = StrPath | Mapping[str, Any]

_NAME = re.compile(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?")
_MOST = 999_999_999


class RunOptions(TypedDict, total=False):
    """The flags of `rayhelm run`."""

    name: str | None
    working_dir: StrPath | None
    pip: str | Sequence[str]
    requirements: StrPath | Sequence[StrPath]
    env: Variables
    runtime_env: StrPath | Mapping[str, Any] | None
    resources: Mapping[str, str | float]
    retries: int | None
    deadline: Duration | None
    priority: int | None


def request_of(
    command: Command,
    options: RunOptions,
    output: Output,
    cluster: str | None = None,
    values: Values | Sequence[Values] | None = None,
    linger_seconds: int | None = None,
) -> Request:
    """With `values` the run gets a cluster of its own, which `cluster` picks among theirs.

    Until the RayRun exists, each import delays the job. So what an option needs is loaded for it.
    """
    if unknown := options.keys() - RunOptions.__annotations__.keys():
        known = ", ".join(RunOptions.__annotations__)
        raise TypeError(f"A run has no option {min(unknown)}. It has: {known}.")
    name, deadline = checked_name(options.get("name")), options.get("deadline")
    settings = {
        "entrypoint": _entrypoint(command),
        "entrypointResources": dict(resource(*x) for x in options.get("resources", {}).items()),
        "retries": _whole("retries", options.get("retries"), 0),
        "timeoutMinutes": None if deadline is None else duration(deadline) / 60,
        "priority": _whole("priority", options.get("priority"), -_MOST),
    }
    settings = {key: value for key, value in settings.items() if value}
    if values is None:
        return Request(settings, _inputs(options, output), name, cluster)
    from rayhelm.sdk.own_cluster import spec_from

    own = spec_from(_several(values), cluster, output.warn)
    return Request(settings, _inputs(options, output), name, None, own, linger_seconds)


def checked_name(name: str | None) -> str | None:
    if name is not None and not _NAME.fullmatch(name):
        rule = "use up to 63 of a-z, 0-9 and -, with no - at either end"
        raise InvalidInput(f"{name!r} cannot name a run: {rule}")
    return name


def resource(name: str, amount: str | float) -> tuple[str, str]:
    try:
        is_valid = bool(name) and parse_quantity(str(amount)) >= 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise InvalidInput(f"{name}={amount} is not like CPU=2 or memory=4Gi")
    return name, str(amount).strip()


def variables(given: Variables) -> dict[str, str]:
    for name, value in given.items():
        if not name or "=" in name or not isinstance(value, str | int | float):
            raise InvalidInput(f"env: {name!r} needs a name without =, and a text or a number.")
    return {name: str(value) for name, value in given.items()}


def _entrypoint(command: Command) -> str:
    """A text is for the shell as it is. The words of a list stay words."""
    line = command if isinstance(command, str) else shlex.join(map(str, command))
    if not line.strip():
        raise InvalidInput("The command is empty. Give one such as ['python', 'train.py'].")
    return line


def _whole(name: str, number: int | None, least: int) -> int | None:
    if number is not None and not (type(number) is int and least <= number <= _MOST):
        raise InvalidInput(f"{name} is {number!r}. Give a whole number from {least} to {_MOST}.")
    return number


def _inputs(options: RunOptions, output: Output) -> Inputs:
    env = variables(options.get("env", {}))
    if not any(map(options.get, ("working_dir", "pip", "requirements", "runtime_env"))):
        return Inputs(env)
    from rayhelm.sdk.local_inputs import gather

    folder = options.get("working_dir")
    return gather(
        output,
        env,
        Path(folder).expanduser() if folder else None,
        _several(options.get("pip", ())),
        [Path(each).expanduser() for each in _several(options.get("requirements", ()))],
        options.get("runtime_env"),
    )


def _several(given: Any) -> list[Any]:
    return [given] if isinstance(given, str | os.PathLike | Mapping) else list(given)
