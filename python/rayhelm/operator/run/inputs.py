"""What a run brings beside its spec: the Secret that it owns, and the files of its Job."""

import base64
import json
import re
from collections.abc import Collection
from dataclasses import dataclass, field

from rayhelm.api import run_marks as marks
from rayhelm.api.quantity import scalar_text
from rayhelm.api.run import RunStatus
from rayhelm.api.times import seconds_of
from rayhelm.clients.dashboard import Submission
from rayhelm.clients.kube import SECRETS, Json
from rayhelm.errors import RayhelmError
from rayhelm.jobs.package import ON_A_NODE, Package
from rayhelm.operator.run.decide.seen import Job, Run
from rayhelm.operator.runtime.api import Api
from rayhelm.operator.shared.config_maps import files_in

_INCLUDE = re.compile(r"(-[rc]|--requirement|--constraint)[\s=]*(?:\./)?(\S+)")
_LOGIN = re.compile(r"(?<=://)[^/@\s]+(?=@)")


class InputMissing(RayhelmError):
    """It may yet come."""


@dataclass(frozen=True)
class Input:
    variables: dict[str, str] = field(default_factory=dict)
    runtime_env: Json = field(default_factory=dict)
    package: Package | None = None

    @property
    def logins(self) -> list[str]:
        """Those in URLs, as of a package index."""
        return _LOGIN.findall(json.dumps(self.runtime_env))


async def own_secret(api: Api, run: Run) -> Json | None:
    """Only one that names the run or its Job as owner. Anybody can name a Secret in a run."""
    name = run.notes.get(marks.INPUT)
    secret = await api.get(SECRETS, name) if name else None
    owners = {each["uid"] for each in (secret or {}).get("metadata", {}).get("ownerReferences", [])}
    return secret if owners & {run.uid, run.marker} else None


async def read_input(api: Api, run: Run) -> Input:
    if marks.INPUT not in run.notes:
        return Input()
    name = run.notes[marks.INPUT]
    if not (secret := await own_secret(api, run)):
        raise InputMissing(f"No Secret {name} with its variables and its folder is owned by it.")
    data = {key: base64.b64decode(value) for key, value in (secret.get("data") or {}).items()}
    try:
        variables = _texts(dict(json.loads(data.get(marks.VARIABLES_KEY, "{}"))))
        runtime_env = dict(json.loads(data.get(marks.RUNTIME_ENV_KEY, "{}")))
    except (ValueError, TypeError) as cause:
        raise RayhelmError(
            f"The Secret {name} must hold JSON objects. Make the run anew."
        ) from cause
    folder = data.get(marks.FOLDER_KEY)
    return Input(variables, runtime_env, Package(folder) if folder else None)


async def read_config_map(api: Api, name: str) -> dict[str, bytes]:
    if (files := await files_in(api, name)) is None:
        raise InputMissing(f"Its ConfigMap {name} does not exist. Create it.")
    return files


async def read_definition(api: Api, job: Job) -> Json:
    """The entry of `jobs`, as the chart wrote it."""
    data = await read_config_map(api, job.config_maps["job"])
    try:
        return dict(json.loads(data["job.json"]))
    except (KeyError, ValueError, TypeError) as cause:
        raise RayhelmError(f"The ConfigMap {job.config_maps['job']} holds no job.json.") from cause


async def read_files(api: Api, job: Job) -> dict[str, bytes]:
    own = _texts((await read_definition(api, job)).get("files", {}))
    source = job.config_maps.get("files")
    files = await read_config_map(api, source) if source else {}
    return files | {name: text.encode() for name, text in own.items()}


def submission_of(run: Run, status: RunStatus, given: Input, files: Collection[str]) -> Submission:
    assert not isinstance(run.spec.runtime_env, str)
    runtime_env = {**(run.spec.runtime_env or {}), **given.runtime_env}
    if variables := _texts(runtime_env.get("env_vars", {})) | given.variables:
        runtime_env["env_vars"] = variables
    if isinstance(runtime_env.get("pip"), list):
        runtime_env["pip"] = [_among(files, line) for line in runtime_env["pip"]]
    ours = {
        marks.RUN: run.name,
        marks.RUN_UID: run.marker,
        marks.RUN_BEGAN: str(seconds_of(status.queued)),
        marks.ATTEMPT: str(status.last_number),
        **({marks.HAS_RETRIES: "true"} if status.tries <= run.spec.retries else {}),
        **({marks.USER: run.by} if run.by else {}),
    }
    return Submission(run.spec.entrypoint, runtime_env, run.resources, run.spec.metadata | ours)


def _among(files: Collection[str], line: object) -> object:
    """Pip does not run in the working directory, so it would not find `-r requirements.txt`."""
    include = _INCLUDE.fullmatch(str(line))
    return f"{include[1]} {ON_A_NODE}/{include[2]}" if include and include[2] in files else line


def _texts(scalars: Json) -> dict[str, str]:
    return {name: scalar_text(value) for name, value in scalars.items()}
