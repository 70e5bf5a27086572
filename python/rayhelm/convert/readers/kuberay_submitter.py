"""What a RayJob's submitter really sent to Ray, which may not be what the RayJob's keys say."""

import json
import posixpath
import re
from collections.abc import Sequence

from rayhelm.api.capacity import RESOURCE_FLAGS
from rayhelm.api.images import Image, Version, version_text
from rayhelm.convert.draft import ray_container
from rayhelm.convert.fields import Fields
from rayhelm.convert.kuberay_script import for_shell
from rayhelm.convert.readers.kuberay_start import take_json, take_script
from rayhelm.convert.submitter_shell import FIRST_RAY_THAT_QUOTES, Token, expansions, tokens

_SUBMITS = ["ray", "job", "submit"]
_KEYS_OF_THE_DEFAULT_COMMAND = (
    *("entrypoint", "runtimeEnvYAML", "runtimeEnv", "metadata"),
    *("entrypointNumCpus", "entrypointNumGpus", "entrypointResources"),
)
_SWITCHES = ("--no-wait", "-v", "--verbose")
_ONLY_FOR_THE_CALL = (
    *_SWITCHES,
    *("--address", "--submission-id", "--job-id", "--verify", "--headers"),
    *("--log-style", "--log-color"),
)
_RESOURCE_FLAGS = {f"--entrypoint-{flag}": name for flag, name in RESOURCE_FLAGS.items()}
_JOINS_COMMANDS = (";", "&&", "||")
_QUOTING_RAY = f"Ray {version_text(FIRST_RAY_THAT_QUOTES)}"


def read_submitter(spec: Fields) -> dict[str, str]:
    """Rewrite the RayJob's keys to what Ray was sent. Return the variables that the job needs."""
    if spec.get("submissionMode") in ("HTTPMode", "InteractiveMode"):
        return {}
    container = ray_container(spec.clone().section("submitterPodTemplate", "spec"))
    variables = _variables(container)
    if container.get("command"):
        if not _read_own_command(spec, container):
            return {}
    else:
        _note_expanded_keys(spec)
        if isinstance(entrypoint := spec.get("entrypoint"), str):
            spec["entrypoint"] = _as_kubernetes_expands(entrypoint.strip(), container)
    if not isinstance(spec.get("entrypoint"), str):
        return {}
    found = tokens(spec["entrypoint"])
    _read_second_shell(spec, found, _rays_version(spec, container))
    return _read_first_shell(spec, found, variables)


def _variables(container: Fields) -> dict[str, str]:
    env = container.sections("env")
    return {str(each.get("name")): str(each["value"]) for each in env if "value" in each}


def _as_kubernetes_expands(text: str, container: Fields) -> str:
    values = _variables(container)
    text = re.sub(r"\$\$|\$\((\w+)\)", lambda match: values.get(match[1], match[0]), text)
    names = [str(each.get("name")) for each in container.sections("env")]
    return for_shell(text, [*names, "RAY_DASHBOARD_ADDRESS", "RAY_JOB_SUBMISSION_ID"])


def _rays_version(spec: Fields, container: Fields) -> Version | None:
    """By default the submitter has the head's image."""
    cluster = spec.clone().section("rayClusterSpec")
    head = ray_container(cluster.section("headGroupSpec", "template", "spec"))
    names = (container.get("image") or head.get("image"), f"ray:{cluster.get('rayVersion')}")
    images = filter(None, (Image.parse(str(name)) for name in names))
    return next(filter(None, (image.ray for image in images)), None)


def _note_expanded_keys(spec: Fields) -> None:
    for key in ("runtimeEnvYAML", "metadata"):
        if found := expansions(str(spec.get(key, ""))):
            message = (
                f"Check this: the submitter's shell replaced {', '.join(found)} in its own pod, "
                "and now nothing does. Write the value, or give the variable to the Ray pods."
            )
            spec.note(key, message)


def _read_first_shell(spec: Fields, found: list[Token], known: dict[str, str]) -> dict[str, str]:
    if operator := next((each.text for each in found if not each.is_word), None):
        what = "line break" if operator.isspace() else f"`{operator.strip()}`"
        message = (
            f"Check this: the submitter's own shell read the {what}, so Ray was sent only what "
            "stands before it. Now all of it runs on the cluster, and decides the job's result."
        )
        spec.note("entrypoint", message)
    expanded = [each for each in found if each.is_expanded]
    if expanded:
        message = (
            f"Check this: the submitter's bash expanded {', '.join(each.text for each in expanded)}"
            " in its own pod. Now the job's `sh` does, on the cluster. Plain values of the "
            "submitter's variables are in `runtimeEnv.env_vars`, unless that had its own."
        )
        spec.note("entrypoint", message)
    names = (name for each in expanded for name in re.findall(r"\$\{?(\w+)", each.unescaped))
    return {name: known[name] for name in names if name in known}


def _read_second_shell(spec: Fields, found: list[Token], version: Version | None) -> None:
    """Take away the quotes that only served to get a word past the first shell."""
    twice = [each for each in found if each.is_read_twice]
    if version and version < FIRST_RAY_THAT_QUOTES:
        unquoted = [each for each in twice if re.search(r"[$`;&|<>*?]", str(each.literal))]
        message = "It went through two shells, and now through one: {} lost a level of quotes."
    else:
        unquoted = [each for each in twice if _joins_commands(each, found)]
        message = (
            "Check this: {} now joins two commands, as it did under KubeRay before "
            f"{_QUOTING_RAY}. If it is a plain argument, as it was since, quote it again."
        )
    for word in reversed(unquoted):
        text = spec["entrypoint"]
        spec["entrypoint"] = f"{text[: word.start]}{word.requoted}{text[word.end :]}"
    if unquoted:
        spec.note("entrypoint", message.format(_listed(unquoted)))
    is_newer = version and version >= FIRST_RAY_THAT_QUOTES
    doubtful = [
        each
        for each in twice
        if each not in unquoted
        and (not is_newer or re.fullmatch(r"\d?[;&|<>]+\d?", str(each.literal)))
    ]
    if doubtful:
        message = (
            f"Check this: {_listed(doubtful)} is plain text now. Under KubeRay before "
            f"{_QUOTING_RAY} a second shell read it. If you relied on that, remove its quotes."
        )
        spec.note("entrypoint", message)


def _joins_commands(word: Token, found: list[Token]) -> bool:
    """Not so in `--separator ';' --more`, nor at the end of `find -exec`."""
    place = found.index(word)
    following = found[place + 1 : place + 2]
    is_before_a_command = any(each.is_word and each.text[0] != "-" for each in following)
    ends_exec = word.literal == ";" and any(each.text.startswith("-exec") for each in found[:place])
    is_operator = word.literal in _JOINS_COMMANDS or word.text.endswith("\\;")
    return is_operator and is_before_a_command and not ends_exec


def _listed(words: Sequence[Token]) -> str:
    return ", ".join(dict.fromkeys(f"`{word.text}`" for word in words))


def _read_own_command(spec: Fields, container: Fields) -> bool:
    """Return whether it could be read. KubeRay runs it in place of all that the keys say."""
    place = container.place_of("args" if "args" in container else "command")
    script = take_script(container.clone(), as_written=True)
    calls = _submissions(tokens(script))
    flags, words = _flags_and_entrypoint(calls[0]) if len(calls) == 1 else ({}, [])
    if not words:
        message = (
            "Not carried: KubeRay ran this command, and ignored the RayJob's own entrypoint and "
            "runtime environment. Write what it submits, and any `--working-dir`, into the job."
        )
        spec.report.note(message, place)
        return False
    for key in _KEYS_OF_THE_DEFAULT_COMMAND:
        spec.drop(key, "Left out: KubeRay ignored it, since the submitter has its own command.")
    spec.put("entrypoint", script[words[0].start : words[-1].end], place)
    message = "The job is now what this `ray job submit` sent. The rest of the command is left out."
    spec.report.note(message, place)
    env = take_json(flags, "--runtime-env-json", may_be_quoted=False)
    if folder := flags.get("--working-dir"):
        del flags["--working-dir"]
        spec.report.note(f"Its `--working-dir {folder}` is now the job's own.", place)
        if "://" not in folder and not re.search(r"\b(cd|pushd)\s", script):
            start = str(container.get("workingDir", ""))
            folder = posixpath.normpath(posixpath.join(start, folder))
        env["working_dir"] = folder
    resources = take_json(flags, "--entrypoint-resources", may_be_quoted=False)
    resources |= {
        name: flags.pop(flag) for flag, name in _RESOURCE_FLAGS.items() if flags.get(flag)
    }
    for key, value in (("runtimeEnvYAML", env), ("entrypointResources", resources)):
        if value:
            spec.put(key, json.dumps(value), place)
    if metadata := take_json(flags, "--metadata-json", may_be_quoted=False):
        spec.put("metadata", spec.blank(**metadata), place)
    for flag in sorted(flags.keys() - _ONLY_FOR_THE_CALL):
        message = f"Not carried: the value of its `{flag}` is not in this file. Add it to the job."
        spec.report.note(message, place)
    return True


def _submissions(found: list[Token]) -> list[list[Token]]:
    """The arguments of each `ray job submit`."""
    commands: list[list[Token]] = [[]]
    for token in found:
        if token.is_word:
            commands[-1].append(token)
        else:
            commands.append([])
    return [
        words[start + len(_SUBMITS) :]
        for words in commands
        for start in range(len(words))
        if [posixpath.basename(each.text) for each in words[start:][: len(_SUBMITS)]] == _SUBMITS
    ]


def _flags_and_entrypoint(words: list[Token]) -> tuple[dict[str, str | None], list[Token]]:
    """A flag's value is None where the submitter's shell made it."""
    flags: dict[str, str | None] = {}
    rest = list(words)
    while rest and (rest[0].literal or rest[0].text.lstrip("\"'")).startswith("-"):
        word = rest.pop(0)
        flag, equals, value = (word.literal or word.text.lstrip("\"'")).partition("=")
        if flag == "--":
            break
        if equals:
            flags[flag] = value if word.literal else None
        else:
            flags[flag] = rest.pop(0).literal if rest and flag not in _SWITCHES else None
    return flags, rest
