"""The forms that Kubernetes asks of names and labels."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from rayhelm.api.keys import Keys, entries
from rayhelm.api.merge import Json
from rayhelm.api.quantity import scalar_text
from rayhelm.validation.findings import Finding, error, quoted
from rayhelm.validation.rules.placeholders import placeholder

_DNS = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_WORD = r"[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?"
_ENDS = "with a letter or digit at each end"


@dataclass(frozen=True)
class Form:
    pattern: str
    longest: int
    description: str
    free_text: bool = False
    """A valid one may mean what it says, like the label `owner: TBD`."""

    def check(self, keys: Keys, what: str, value: str | float | bool) -> Iterator[Finding]:
        text = scalar_text(value)
        valid = len(text) <= self.longest and re.fullmatch(self.pattern, text, re.ASCII)
        if not (valid and self.free_text) and (unfilled := placeholder(keys, text)):
            yield unfilled
        elif not valid:
            message = f"{quoted(text)} is not valid as {what}."
            fix = f"Use at most {self.longest} {self.description}."
            yield error("bad-name", keys, message, fix)


# The head Service's name adds `-ray-head`, and must be a DNS label that starts with a letter.
CLUSTER_NAME = Form(
    rf"(?=[a-z]){_DNS}", 54, "lower-case letters, digits and '-': a letter first, and no '-' last"
)
SERVICE_NAME = Form(CLUSTER_NAME.pattern, 63, CLUSTER_NAME.description)
DNS_LABEL = Form(_DNS, 63, f"lower-case letters, digits and '-', {_ENDS}")
OBJECT_NAME = Form(rf"{_DNS}(\.{_DNS})*", 253, f"lower-case letters, digits, '-' and '.', {_ENDS}")
QUEUE_NAME = Form(OBJECT_NAME.pattern, 63, OBJECT_NAME.description)
WORD = Form(_WORD, 63, f"letters, digits, '-', '_' and '.', {_ENDS}")
LABEL_VALUE = Form(f"({_WORD})?", 63, WORD.description, free_text=True)
LABEL_KEY = Form(
    rf"({OBJECT_NAME.pattern}/)?{_WORD}",
    317,
    "characters: an optional domain and '/', then up to 63 letters, digits, '-', '_' and '.'",
    free_text=True,
)
SECRET_KEY = Form(r"[-\w.]+", 253, "letters, digits, '-', '_' and '.'")
FILE_PATH = Form(
    # Ray would not unpack what Windows takes for a path of its own.
    r"(?![A-Za-z]:)(?!(.*/)?\.\.?(/|$))[^/\\\x00-\x1f]+(/[^/\\\x00-\x1f]+)*",
    1024,
    "characters, as a relative path such as src/app.py, with no '.', '..' or backslash as a step",
    free_text=True,
)


def check_labels(data: Json, place: Keys) -> Iterator[Finding]:
    for keys, value in entries(data, place):
        yield from LABEL_KEY.check(keys, "a label's key", keys[-1])
        yield from LABEL_VALUE.check(keys, "a label's value", value)


def check_annotations(data: Json, place: Keys) -> Iterator[Finding]:
    for keys, _ in entries(data, place):
        yield from LABEL_KEY.check(keys, "an annotation's key", str(keys[-1]).lower())


def check_pull_secrets(data: Json, place: Keys) -> Iterator[Finding]:
    for keys, secret in entries(data, place):
        if name := secret["name"] if isinstance(secret, dict) else secret:
            yield from OBJECT_NAME.check(keys, "a Secret's name", name)
