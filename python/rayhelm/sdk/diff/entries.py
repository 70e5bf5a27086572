"""The entries of `jobs`, named as templates/jobs/_jobs.tpl names them.

The command has no chart to render. No chart may ever name the same entry differently, since a new
name is a new run, and tests/chart/test_diff_names.py holds this file to `helm template`.
"""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from rayhelm.api.merge import Json, without_nulls
from rayhelm.validation.source import read_documents

_DIGESTED = (
    *("entrypoint", "cluster", "runtimeEnv", "files", "filesFrom", "entrypointResources"),
    *("metadata", "retries", "timeoutMinutes"),
)
_LONGEST_SERIES = 52
_ESCAPED_BY_GO = re.compile("[<>&\u2028\u2029]")


@dataclass(frozen=True)
class Entry:
    key: str
    settings: Json
    """Without nulls, with its `cluster`, and with `runtimeEnv` as a map."""
    series: str
    """What its objects are named after."""
    digest: str | None
    """None with a schedule."""

    @property
    def name(self) -> str:
        """Of its ConfigMap, and of its Job or CronJob."""
        return f"{self.series}-{self.digest}" if self.digest else self.series


def entries_of(values: Json, release: str, clusters: Sequence[str]) -> Iterator[Entry]:
    """For values without an error."""
    for key, job in sorted(without_nulls(values.get("jobs") or {}).items()):
        cluster = job.get("cluster", clusters[0])
        job["cluster"] = cluster if isinstance(cluster, str) else _go_json(cluster)
        if isinstance(text := job.get("runtimeEnv"), str):
            parsed = (each.data for each in read_documents(text.encode(), "runtimeEnv"))
            job["runtimeEnv"] = without_nulls(next(parsed, None) or {})
        definition = {name: job[name] for name in _DIGESTED if name in job}
        digest = None if job.get("schedule") else _short_hash(_go_json(definition))
        yield Entry(key, job, _series(release, key), digest)


def _series(release: str, key: str) -> str:
    name = f"{release}-ray-job-{key}"
    if len(name) <= _LONGEST_SERIES and re.fullmatch("[a-z0-9-]*[a-z0-9]", name):
        return name
    short = re.sub("[^a-z0-9]+", "-", f"{release[:16]}-ray-job-{key[:18]}".lower())
    return f"{short.removesuffix('-')}-{_short_hash(name)}"


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def _go_json(value: Any) -> str:
    """What Helm's `toJson` writes."""
    if isinstance(value, dict):
        pairs = (f"{_go_json(key)}:{_go_json(item)}" for key, item in sorted(value.items()))
        return f"{{{','.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{','.join(map(_go_json, value))}]"
    if isinstance(value, int | float) and not isinstance(value, bool):
        # Helm holds every number as a float.
        number = float(value)
        if number and not 1e-6 <= abs(number) < 1e21:
            return repr(number).replace("e-0", "e-")
        return format(Decimal(repr(number)).normalize(), "f")
    text = json.dumps(value, ensure_ascii=False)
    return _ESCAPED_BY_GO.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
