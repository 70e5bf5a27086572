"""Reads the flags of `ray start` out of users' start commands."""

import re
import shlex
from collections.abc import Iterable

WORKER_PORTS = range(10002, 20000)
"""Ray's default."""
RAY_START = re.compile(r"\bray\s+(?:--\S+\s+)*start\b")
# Flags of `ray start` that take no value.
SWITCHES = {
    "block",
    "disable-usage-stats",
    "enable-object-reconstruction",
    "enable-resource-isolation",
    "head",
    "no-monitor",
    "no-redirect-output",
    "ray-debugger-external",
}
_OPERATOR_CHARACTERS = set("();<>|&")


def ray_start_flags(commands: Iterable[str]) -> dict[str, str] | None:
    """Return the last `ray start`'s flags, without dashes, or None where no command has one.

    A flag without a value is "true".
    """
    script = "\n".join(commands).replace("\\\n", " ")
    starts = list(RAY_START.finditer(script))
    if not starts:
        return None
    words = _words(script[starts[-1].end() :].partition("\n")[0])
    flags = {}
    for word, following in zip(words, [*words[1:], "--"], strict=False):
        if word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            flags[name] = value if equals else "true" if following.startswith("-") else following
    return flags


def with_start_flags(commands: list[str], needed: dict[str, str]) -> list[str]:
    """Add to each `ray start` the needed flags, given as name and shell text, that it lacks."""

    def completed(command: str) -> str:
        present = ray_start_flags([command]) or {}
        missing = [text for name, text in needed.items() if name not in present]
        return RAY_START.sub(lambda start: " ".join([start[0], *missing]), command)

    return [completed(command) for command in commands]


def _words(line: str) -> list[str]:
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    words: list[str] = []
    depth = 0
    try:
        for word in lexer:
            if set(word) <= _OPERATOR_CHARACTERS and word:
                # `$(hostname -i)` is part of a value; any other operator ends the command.
                if depth == 0 and not word.startswith("("):
                    break
                depth += word.count("(") - word.count(")")
                if depth <= 0 and not word.endswith(")"):
                    break
            elif depth == 0:
                words.append(word)
    except ValueError:
        # The quote that closes `bash -c '... ray start ...'` was opened before this line began.
        words.append(lexer.token)
    return words
