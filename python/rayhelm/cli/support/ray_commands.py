"""Ray's own commands, few of which understand the Ray Client address that `connect` gives."""

import shlex
from collections.abc import Callable
from pathlib import PurePath

from rayhelm.errors import RayhelmError

# Up to Ray 2.44 these read only RAY_ADDRESS.
_OF_THE_DASHBOARD = {"job", "list", "get", "summary"}
# These ask the GCS for other addresses, which are the pods' own.
_ONLY_IN_A_POD = {"logs", "memory", "timeline", "debug", "kill-actor", "health-check", "drain-node"}
_RUNNERS = {"uv", "poetry", "pipenv", "pdm", "pixi", "hatch", "conda"}


def settings(command: list[str], dashboard: str, forward_gcs: Callable[[], str]) -> dict[str, str]:
    """Return the variables that this command needs in place of the usual ones, or beside them."""
    match _ray_words(command):
        case ["ray", "status", *_]:
            # Or else Ray puts this machine's outward address in the place of loopback.
            return {"RAY_ADDRESS": forward_gcs(), "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
        case ["ray", name, *_] if name in _OF_THE_DASHBOARD:
            return {"RAY_ADDRESS": dashboard}
        case ["serve", *_] | ["ray", "serve", *_]:
            return {"RAY_DASHBOARD_ADDRESS": dashboard}
    return {}


def refuse_if_only_in_a_pod(command: list[str], exec_in_head: list[str]) -> None:
    match words := _ray_words(command):
        case ["ray", name, *_] if name in _ONLY_IN_A_POD and "--help" not in words:
            raise RayhelmError(
                f"`ray {name}` dials the pods' own addresses, which a forwarded port cannot "
                f"reach. Run it in the head:\n  {shlex.join([*exec_in_head, '--', *words])}"
            )


def advice(cluster: str) -> str:
    return (
        "`ray status`, `ray logs`, and `ray job` up to Ray 2.44 do not take a ray:// address. "
        f"Put them after `rayhelm connect {cluster} --`."
    )


def _ray_words(command: list[str]) -> list[str]:
    """The program's bare name and its arguments, also behind `uv run` and its like."""
    words = command[2:] if command[1:2] == ["run"] and command[0] in _RUNNERS else command
    return [PurePath(words[0]).name, *words[1:]] if words else []
