"""A job of the values, as the chart hands it to the pod."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rayhelm.api.quantity import parse_quantity, scalar_text
from rayhelm.clients.dashboard import Submission
from rayhelm.jobs.package import ON_A_NODE, Package

_INCLUDE = re.compile(r"(-[rc]|--requirement|--constraint)[\s=]*(?:\./)?(\S+)")


@dataclass(frozen=True)
class Definition:
    series: str
    """Ray knows the attempts of all the job's runs as SERIES-1, SERIES-2 and so on."""
    submission: Submission
    package: Package | None = None
    retries: int = 0
    timeout_seconds: float | None = None
    concurrency_policy: str = "Forbid"
    digest: str = ""
    """Of a job without a schedule: its run replaces one of another digest."""
    reattach_seconds: float = 120

    @classmethod
    def read(cls, text: str, files_from: Path) -> "Definition":
        given = json.loads(text)
        runtime_env = given.get("runtimeEnv", {})
        if isinstance(runtime_env.get("env_vars"), dict):
            runtime_env["env_vars"] = _texts(runtime_env["env_vars"])
        resources = given.get("entrypointResources", {})
        submission = Submission(
            scalar_text(given["entrypoint"]),
            runtime_env,
            {name: float(parse_quantity(amount)) for name, amount in resources.items()},
            _texts(given.get("metadata", {})),
        )
        # The kubelet's own entries in a volume begin with two dots, which no key may.
        files: dict[str, Path | bytes] = {
            path.name: path for path in files_from.glob("*") if not path.name.startswith("..")
        }
        files |= {name: each.encode() for name, each in _texts(given.get("files", {})).items()}
        if isinstance(runtime_env.get("pip"), list):
            runtime_env["pip"] = [_among(files, line) for line in runtime_env["pip"]]
        minutes = given.get("timeoutMinutes")
        return cls(
            series=given["series"],
            submission=submission,
            package=Package.of(files) if files else None,
            retries=int(given.get("retries", cls.retries)),
            timeout_seconds=None if minutes is None else float(minutes) * 60,
            concurrency_policy=given.get("concurrencyPolicy", cls.concurrency_policy),
            digest=given.get("digest", ""),
            reattach_seconds=float(given.get("reattachSeconds", cls.reattach_seconds)),
        )


def _among(files: Collection[str], line: object) -> object:
    """Pip does not run in the working directory, so it would not find `-r requirements.txt`."""
    include = _INCLUDE.fullmatch(str(line))
    return f"{include[1]} {ON_A_NODE}/{include[2]}" if include and include[2] in files else line


def _texts(scalars: dict[str, Any]) -> dict[str, str]:
    return {name: scalar_text(value) for name, value in scalars.items()}
