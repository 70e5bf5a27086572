"""The mistakes in a runtime environment that would show only when Ray sets it up."""

from collections.abc import Iterator

from rayhelm.api.jobs import Job
from rayhelm.api.keys import Keys, entries, value_at
from rayhelm.api.merge import Json, without_nulls
from rayhelm.validation.findings import Finding, error, quoted
from rayhelm.validation.source import SourceError, read_documents
from rayhelm.validation.unknown_keys import near_miss

# Plugins add keys of their own, so only a near miss of these is a mistake.
_RAYS_KEYS = (
    *("working_dir", "py_modules", "py_executable", "excludes", "pip", "uv", "conda"),
    *("env_vars", "image_uri", "container", "config", "worker_process_setup_hook"),
)
_INSTALLERS = ("pip", "uv", "conda")


def check(keys: Keys, job: Job) -> Iterator[Finding]:
    """`keys` is the place of `runtimeEnv`."""
    env = job.runtime_env or {}
    if isinstance(env, str):
        try:
            documents = read_documents(env.encode(), "runtimeEnv")
        except SourceError as fault:
            found = fault.finding
            message = f"In line {found.line or 1} of this text: {found.message}"
            yield error("invalid-yaml", keys, message, found.fix)
            return
        env = without_nulls(documents[0].data) if documents else {}
        if not isinstance(env, dict) or len(documents) > 1:
            message = "This text must hold one map in YAML."
            yield error("wrong-type", keys, message, "Write `key: value` lines under it.")
            return
    yield from check_keys(keys, env)
    yield from _code(keys, env, has_files=bool(job.files or job.files_from))
    yield from _variables((*keys, "env_vars"), env.get("env_vars", {}))


def check_for_serve(config: Json, keys: Keys) -> Iterator[Finding]:
    """`keys` is the place of a `runtime_env` in Serve's config."""
    env = {key: each for key, each in (value_at(config, keys) or {}).items() if each is not None}
    yield from check_keys(keys, env)
    for place, source in _local_sources(env):
        message = f"{quoted(source)} is not a URL, and Serve uploads no folder."
        fix = "Name an archive by its URL, or put the code in the image and remove this."
        yield error("bad-value", (*keys, *place), message, fix)
    yield from _variables((*keys, "env_vars"), env.get("env_vars", {}))


def _local_sources(env: Json) -> list[tuple[Keys, object]]:
    sources = [*entries(env, ("py_modules",)), (("working_dir",), env.get("working_dir"))]
    return [(keys, each) for keys, each in sources if each is not None and "://" not in str(each)]


def check_keys(keys: Keys, env: Json) -> Iterator[Finding]:
    for key in env:
        if key not in _RAYS_KEYS and (meant := near_miss(key, _RAYS_KEYS)):
            message = f"Ray does not know {quoted(key)}, so it would be ignored."
            yield error("misspelled-key", (*keys, key), message, f"Write {meant}.")
    first, *others = [key for key in _INSTALLERS if key in env] or [""]
    for key in others:
        message = f"Ray takes only one of {first} and {key}."
        yield error("conflicting-keys", (*keys, key), message, "List all packages under one.")


def _code(keys: Keys, env: Json, *, has_files: bool) -> Iterator[Finding]:
    if "working_dir" in env and has_files:
        message = "The job's files are its working directory, so it cannot have another."
        fix = "Remove one of the two, or name the archive in py_modules."
        yield error("conflicting-keys", (*keys, "working_dir"), message, fix)
        return
    for place, source in _local_sources(env):
        message = f"{quoted(source)} is not a URL, and the job's pod has no folder to upload."
        fix = "Name an archive by its URL, or use files or filesFrom."
        yield error("bad-value", (*keys, *place), message, fix)
    for key in ("pip", "uv"):
        if isinstance(env.get(key), str):
            message = f"The job's pod has no file {quoted(env[key])} to read packages from."
            yield error("bad-value", (*keys, key), message, "List the packages here.")


def _variables(keys: Keys, variables: object) -> Iterator[Finding]:
    if not isinstance(variables, dict):
        message = f"This must be a map, not {quoted(variables)}."
        yield error("wrong-type", keys, message, "Write `NAME: value` lines under it.")
        return
    for name, value in variables.items():
        if isinstance(value, dict | list | None):
            message = f"This must be text, not {quoted(value)}."
            yield error("wrong-type", (*keys, name), message, "Put it in quotes.")
