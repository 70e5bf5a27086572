"""Reads a runtime environment as `ray job submit --runtime-env` takes it, in YAML or JSON."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from rayhelm.api.keys import Keys, entries
from rayhelm.api.merge import without_nulls
from rayhelm.errors import InvalidInput
from rayhelm.validation.findings import Finding, error, quoted
from rayhelm.validation.rules.runtime_env import check_keys
from rayhelm.validation.source import Document, read_documents


def read(path: str) -> dict[str, Any]:
    """Its local paths start at the current folder, as they do for Ray."""
    return _settings_in(_only_map(path))


def checked(name: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """The same for one that a program gives as a dict."""
    return _settings_in(Document(name, json.loads(json.dumps(dict(given), default=str)), {(): 0}))


def _settings_in(document: Document) -> dict[str, Any]:
    findings = [*document.findings, *map(document.locate, _check(document.data))]
    if errors := [str(finding) for finding in findings if finding.is_error]:
        raise InvalidInput("\n".join(errors))
    env: dict[str, Any] = without_nulls(document.data)
    if isinstance(conda := env.get("conda"), str) and conda.endswith((".yml", ".yaml")):
        env["conda"] = _only_map(conda).data
    # YAML has dates, and JSON has none.
    return dict(json.loads(json.dumps(env, default=str)))


def _only_map(path: str) -> Document:
    try:
        data = Path(path).read_bytes()
        if path.lower().endswith(".json"):
            documents = [Document(path, json.loads(data), {(): 0})]  # No line is known.
        else:
            # Our reader has the lines, but takes `N` for false, as Helm does and Ray does not.
            found = read_documents(data, path) or [Document(path, {}, {(): 1})]
            loaded = [each for each in yaml.safe_load_all(data) if each is not None] or [{}]
            documents = [replace(x, data=y) for x, y in zip(found, loaded, strict=True)]
    except OSError as fault:
        raise InvalidInput(f"{path}: Cannot read the file: {fault.strerror}.") from fault
    except (ValueError, yaml.YAMLError) as fault:
        raise InvalidInput(f"{path} is not valid: {' '.join(str(fault).split())}") from fault
    if len(documents) > 1 or not isinstance(documents[0].data, dict):
        raise InvalidInput(f"{path} must hold one map in YAML or JSON, with keys such as `pip`.")
    return documents[0]


def _check(written: dict[str, Any]) -> Iterator[Finding]:
    env = {str(key): value for key, value in without_nulls(written).items()}
    yield from check_keys((), env)
    for key in env.keys() & {"runtime_env", "runtimeEnv", "runtimeEnvYAML"}:
        message = "The file itself is the runtime environment, so Ray would ignore this."
        yield error("unknown-key", (key,), message, "Move what it holds one level up.")
    yield from _text(("working_dir",), env.get("working_dir", ""))
    for key in ("excludes", "py_modules"):
        yield from _texts((key,), env.get(key, []))
    for key in ("pip", "uv"):
        packages = env.get(key, [])
        keys: Keys = (key, "packages") if isinstance(packages, dict) else (key,)
        packages = packages.get("packages") if isinstance(packages, dict) else packages
        if not isinstance(packages, str):
            yield from _texts(keys, packages)
    if not isinstance(variables := env.get("env_vars", {}), dict):
        message = f"This must be a map, not {quoted(variables)}."
        yield error("wrong-type", ("env_vars",), message, "Write `NAME: value` lines under it.")
    elif "env_vars" in env:
        # As for Ray. YAML would make 1.1 of 1.10, and false of NO.
        for name, value in written["env_vars"].items():
            yield from (*_text(("env_vars",), name), *_text(("env_vars", str(name)), value))
    for keys, module in entries(env, ("py_modules",)):
        if "://" not in str(module):
            message = f"{quoted(module)} is not a URL, and only the working directory goes up."
            yield error("bad-value", keys, message, "Put the module there, or give its URL.")


def _texts(keys: Keys, values: object) -> Iterator[Finding]:
    if not isinstance(values, list):
        message = f"This must be a list, not {quoted(values)}."
        yield error("wrong-type", keys, message, "Write `- entry` lines under it.")
        return
    for index, value in enumerate(values):
        yield from _text((*keys, index), value)


def _text(keys: Keys, value: object) -> Iterator[Finding]:
    if not isinstance(value, str):
        message = f"This must be text, not {quoted(value)}."
        yield error("wrong-type", keys, message, "Put it in quotes.")
