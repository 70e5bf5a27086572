"""Which argument is completed with what, judged by its dest and its metavar."""

import argparse
from collections.abc import Callable, Iterable

Completer = Callable[..., Iterable[str]]


def attach(parser: argparse.ArgumentParser, files: Completer, folders: Completer) -> None:
    # A command that works without Kubernetes is completed without it too.
    is_online = any(action.dest == "context" for action in parser._actions)
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                attach(command, files, folders)
        elif action.choices is None:
            completer = _local(action, files, folders) or (_live if is_online else _nothing)
            action.completer = completer  # type: ignore[attr-defined]


def _local(action: argparse.Action, files: Completer, folders: Completer) -> Completer | None:
    metavar = str(action.metavar)
    if "FILE" in metavar or action.dest == "kubeconfig":
        return files
    if metavar == "FOLDER":
        return folders
    return _nothing if "--name" in action.option_strings else None  # It names something new.


def _live(action: argparse.Action, parsed_args: argparse.Namespace, **_: object) -> list[str]:
    # Only here, because the Kubernetes client would slow the completion of commands and flags.
    from rayhelm.cli.support.completion import names

    return names.find(action.dest, parsed_args)


def _nothing(**_: object) -> list[str]:
    return []
