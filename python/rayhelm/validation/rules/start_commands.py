"""Start commands and flags that will not do what their author expects."""

import re
from collections.abc import Iterator

from rayhelm.api.capacity import resources_in_flags
from rayhelm.api.cluster import ResolvedType
from rayhelm.api.commands import ray_start_flags
from rayhelm.api.keys import Keys, entries
from rayhelm.api.quantity import scalar_text
from rayhelm.validation.findings import Finding, warning
from rayhelm.validation.rules.subject import Subject, start_commands_key

_CODE = "start-command"
_ONLY_FOR_ITS_SHELL = re.compile(r"\s*(export\s+\w+=|cd\s|conda activate\s)[^;&|>\n]*\n?")


def check(subject: Subject) -> Iterator[Finding]:
    for pod_type in subject.cluster.types:
        yield from _setup(subject, pod_type)
        if not pod_type.start_commands:
            continue
        role = start_commands_key(pod_type)
        if pod_type.ray_start_params:
            message = f"rayStartParams has no effect beside {role}."
            fix = "Move the flags into the `ray start` there."
            yield warning(_CODE, subject.where(pod_type, ("rayStartParams",)), message, fix)
        commands = {keys: scalar_text(text) for keys, text in entries(subject.written, (role,))}
        starts = [keys for keys, text in commands.items() if ray_start_flags([text]) is not None]
        if not starts:
            message = "No command here has `ray start`, and these replace the default one."
            fix = "Unless one of them starts Ray, move them to setupCommands."
            yield warning(_CODE, (role,), message, fix)
            continue
        keys = starts[-1]
        if "block" in pod_type.start_flags and keys != list(commands)[-1]:
            message = "`ray start --block` never returns, so the commands after it never run."
            yield warning(_CODE, keys, message, "Remove --block.")
        yield from _head(keys, pod_type) if pod_type.is_head else _worker(keys, pod_type, subject)
        yield from _resources(keys, pod_type)


def _setup(subject: Subject, pod_type: ResolvedType) -> Iterator[Finding]:
    for key in ("setupCommands", "workerSetupCommands"):
        if place := subject.find(pod_type, (key,)):
            for keys, text in entries(subject.written, place):
                if _ONLY_FOR_ITS_SHELL.fullmatch(str(text)):
                    message = "Each command has a shell of its own, so this one's effect is lost."
                    fix = "Use `env` for a variable, or join the commands with &&."
                    yield warning(_CODE, keys, message, fix)


def _head(keys: Keys, head: ResolvedType) -> Iterator[Finding]:
    flags = head.start_flags
    if "head" not in flags:
        yield warning(_CODE, keys, "Without --head this starts no head.", "Add --head.")
    if "autoscaling-config" in flags:
        message = "--autoscaling-config is for Ray's own autoscaler; here the operator scales."
        yield warning(_CODE, keys, message, "Remove it.")
    if flags.get("dashboard-host", "localhost") in ("localhost", "127.0.0.1", "::1"):
        message = "The dashboard listens on localhost only, so the Service cannot reach it."
        yield warning(_CODE, keys, message, "Add --dashboard-host=0.0.0.0.")
    for flag in ("port", "ray-client-server-port", "dashboard-port"):
        if not flags.get(flag, "1").isdecimal():
            message = f"--{flag} is not a plain number, so the Service and probes cannot follow it."
            yield warning(_CODE, keys, message, "Write the port's number.")


def _worker(keys: Keys, worker: ResolvedType, subject: Subject) -> Iterator[Finding]:
    flags = worker.start_flags
    gcs = subject.cluster.ports.gcs
    fix = f"Use --address=$RAY_HEAD_IP:{gcs}."
    port = flags.get("address", "").rpartition(":")[2]
    if "head" in flags:
        yield warning(_CODE, keys, "With --head each worker starts a cluster of its own.", fix)
    elif "address" not in flags:
        yield warning(_CODE, keys, "Without --address a worker cannot find the head.", fix)
    elif port.isdecimal() and port != str(gcs):
        yield warning(_CODE, keys, f"Workers dial port {port}, but the head is on {gcs}.", fix)


def _resources(keys: Keys, pod_type: ResolvedType) -> Iterator[Finding]:
    for name, asked in resources_in_flags(pod_type.start_flags).items():
        if (given := pod_type.ray_resources.get(name, asked)) != asked:
            message = (
                f"The command gives Ray {asked:.15g} {name}, but {pod_type.name} gets "
                f"{given:.15g}: a pod's size and its rayResources win over the flags."
            )
            yield warning(_CODE, keys, message, f"Set rayResources.{name}, and remove the flag.")
