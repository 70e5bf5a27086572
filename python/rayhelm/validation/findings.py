"""A finding: one mistake or doubt, with its place, its cause and its fix."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

from rayhelm.api.keys import Keys

Severity = Literal["error", "warning"]
_LONGEST_QUOTE = 120


@dataclass(frozen=True)
class Finding:
    severity: Severity
    code: str
    path: str
    line: int | None
    message: str
    fix: str
    file: str | None = None
    keys: Keys = field(default=(), compare=False, repr=False)
    """`path` in parts, from which a line can be looked up."""

    @property
    def is_error(self) -> bool:
        return self.severity == "error"

    def moved_to(self, keys: Keys) -> "Finding":
        return replace(self, keys=keys, path=path_text(keys))

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part)
        parts = (place, self.severity, self.path, f"{self.message} {self.fix}".strip())
        text = f"{': '.join(part for part in parts if part)} [{self.code}]"
        return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def error(code: str, keys: Keys, message: str, fix: str) -> Finding:
    return Finding("error", code, path_text(keys), None, message, fix, keys=keys)


def warning(code: str, keys: Keys, message: str, fix: str) -> Finding:
    return Finding("warning", code, path_text(keys), None, message, fix, keys=keys)


def has_errors(findings: Iterable[Finding]) -> bool:
    return any(finding.is_error for finding in findings)


def findings_json(findings: Iterable[Finding]) -> str:
    names = ("severity", "code", "path", "line", "message", "fix", "file")
    entries = [{name: getattr(finding, name) for name in names} for finding in findings]
    return json.dumps({"findings": entries}, indent=2)


def path_text(keys: Keys) -> str:
    """Write `podTypes.gpu.tolerations[0]`, or `limits["nvidia.com/gpu"]` for an odd key."""
    parts = (
        f".{key}" if isinstance(key, str) and re.fullmatch(r"[\w-]+", key) else f"[{quoted(key)}]"
        for key in keys
    )
    return "".join(parts).removeprefix(".")


def quoted(value: object) -> str:
    """Show a user's value in a message, on one short line."""
    if isinstance(value, dict | list):
        return "a map" if isinstance(value, dict) else "a list"
    text = json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}..."
