"""Which argument is completed with what, judged by its dest and its metavar."""

import argparse
import re
from collections.abc import Callable, Iterable
from functools import partial

Completer = Callable[..., Iterable[str]]

# The function in `names` for each dest.
_LOOKUPS = {
    "context": "contexts",
    "namespace": "namespaces",
    "name": "clusters",
    "cluster": "clusters",
    "serve": "clusters",
    "release": "releases",
    "state": "states",
    "id": "runs",
    "ids": "unfinished_runs",
    "job": "jobs",
}
_START_OF_A_NAME = re.compile(r"([a-z0-9][a-z0-9.-]*)?")


def attach(parser: argparse.ArgumentParser, files: Completer, folders: Completer) -> None:
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                attach(command, files, folders)
        elif action.choices is None:
            completer = _for_path(action, files, folders) or _for_name(action, parser)
            action.completer = completer  # type: ignore[attr-defined]


def _for_path(action: argparse.Action, files: Completer, folders: Completer) -> Completer | None:
    if "FILE" in str(action.metavar) or action.dest == "kubeconfig":
        return files
    if action.metavar in ("SOURCE", "DESTINATION"):
        return partial(_file_or_pod, files)
    return folders if action.metavar == "FOLDER" else None


def _for_name(action: argparse.Action, parser: argparse.ArgumentParser) -> Completer:
    # A command that works without Kubernetes is completed without it too.
    is_online = any(each.dest == "context" for each in parser._actions)
    is_new = "--name" in action.option_strings
    if is_new or not is_online or action.dest not in _LOOKUPS:
        return lambda **_: []
    takes_worker = action.dest == "name" and parser.prog.endswith(" shell")
    return partial(_names, "clusters_and_workers" if takes_worker else _LOOKUPS[action.dest])


def _file_or_pod(
    files: Completer, prefix: str, parsed_args: argparse.Namespace, **_: object
) -> list[str]:
    """For `cp`: a path here, or the NAME: before a path in a pod."""
    pods = _names("clusters_and_workers", parsed_args) if _START_OF_A_NAME.fullmatch(prefix) else []
    return [*files(prefix=prefix), *(f"{name}:" for name in pods)]


def _names(lookup: str, parsed_args: argparse.Namespace, **_: object) -> list[str]:
    # Only here, because the Kubernetes client would slow the completion of commands and flags.
    from rayhelm.cli.support.completion import names

    return names.find(getattr(names, lookup), parsed_args)
