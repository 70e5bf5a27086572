"""Whether Helm can store the release. It says so only as "Too long", before any hook runs.

Helm keeps the chart, the values and all that they render in one Secret, as base64 of gzip of JSON.
The estimate compresses each copy of the user's text in the same way, and adds figures for the
rest. tests/chart/test_release_size.py holds it a little above what Helm stores.
"""

import base64
import json
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rayhelm.api.cluster import Cluster
from rayhelm.api.keys import Keys, entries, value_at
from rayhelm.api.merge import Json
from rayhelm.api.values import cluster_spec, cluster_values
from rayhelm.validation.findings import Finding, error
from rayhelm.validation.rules.chart_sizes import SIZES
from rayhelm.validation.rules.room import worker_ports

MOST_BYTES = 2**20

# Stored bytes for each byte of the chart's files, of an archive, and of the user's compressed text.
_PER_CHART_BYTE = 0.35
_PER_ARCHIVE_BYTE = 1.375
_PER_TEXT_BYTE = 1.37
# Stored bytes for what the templates write around the user's text.
_PER_RELEASE = 13_700
_PER_CLUSTER = 250
_PER_JOB = 150
_PER_MESH_PORT = 8
# gzip finds a repeat only within 32 KiB. So the templates' own texts matter as distance too.
_MANIFEST = " " * 400
_TEST_SCRIPT = " " * 14_000
_JOB_POD = " " * 5_000

_CODE = "the chart's code"
_DOORS = ("ingress", "route", "networkPolicy")
_JOB_POD_KEYS = ("env", "imagePullSecrets", "nodeSelector", "podSecurityContext", "tolerations")


def check(values: Json, clusters: Sequence[Cluster], release_name: str) -> Iterator[Finding]:
    """For values without an error."""
    shares = estimate(values, clusters, release_name)
    if shares.total() <= MOST_BYTES:
        return
    causes = ", ".join(f"{what} {_kib(size)}" for what, size in shares.most_common(4))
    message = (
        f"Helm would need about {_kib(shares.total())} to store this release, and has room for "
        f"{_kib(MOST_BYTES)}: {causes}. Each cluster repeats the top-level keys."
    )
    fix = (
        "Move long texts to a ConfigMap or an image, or move clusters and their jobs to another "
        "release with clusterOnly."
    )
    if shares.total() - shares[_CODE] <= MOST_BYTES:
        fix += " With operator.image the release carries no code, and would fit."
    yield error("release-too-large", _heaviest(values), message, fix)


def estimate(values: Json, clusters: Sequence[Cluster], release_name: str) -> Counter[str]:
    """The bytes in Helm's Secret, by what they hold."""
    by_name = cluster_values(values, release_name)
    own_values = list(by_name.values())
    jobs = [job for _, job in entries(values, ("jobs",))]
    meshed = [each for each in clusters if value_at(by_name, (each.name, "mesh", "enabled"))]
    sizes = {
        "the chart": _PER_RELEASE + _PER_CHART_BYTE * SIZES["chart"],
        _CODE: _PER_ARCHIVE_BYTE * sum(SIZES[name] for name in _programs(values, bool(jobs))),
        "the values": sum(_stored([copy]) for copy in _whole_copies(values)),
        "the clusters": _PER_CLUSTER * len(own_values) + _stored(_cluster_texts(own_values)),
        "the mesh's ports": _PER_MESH_PORT * sum(map(_port_count, meshed)),
        "the jobs": _PER_JOB * len(jobs) + _stored(_job_texts(jobs, values)),
    }
    return Counter({what: round(size) for what, size in sizes.items()})


def _programs(values: Json, has_jobs: bool) -> list[str]:
    if value_at(values, ("operator", "image")):
        return []
    wanted = {"operator": not values.get("clusterOnly"), "jobs": has_jobs}
    wanted |= {hook: _runs(values, hook) for hook in ("preflight", "cleanup")}
    return [name for name, is_wanted in wanted.items() if is_wanted]


def _runs(values: Json, hook: str) -> bool:
    return value_at(values, ("hooks", hook)) is not False


def _whole_copies(values: Json) -> Iterator[str]:
    """Helm's own copy, the preflight's Secret, and the settings of the pods that run our code."""
    yield (text := _json(values))
    if _runs(values, "preflight"):
        yield base64.b64encode(text.encode()).decode()
    yield _rendered(values.get("operator"))
    yield from (_rendered(_shared_by_pods(values)) for hook in ("preflight", "cleanup"))


def _cluster_texts(own_values: list[Json]) -> Iterator[str]:
    """In Helm's order, which is by kind."""
    for door in _DOORS:
        yield from (_rendered(own[door]) for own in own_values if value_at(own, (door, "enabled")))
    yield from (_MANIFEST + _rendered(cluster_spec(own)) for own in own_values)
    yield from (_TEST_SCRIPT for own in own_values)


def _job_texts(jobs: list[Json], values: Json) -> Iterator[str]:
    yield from (_json(_json(job)) for job in jobs)
    pod = _rendered(_shared_by_pods(values)) + _JOB_POD
    # A one-off has a second copy of its pod in an annotation.
    yield from (pod * (1 if job.get("schedule") else 2) for job in jobs)


def _shared_by_pods(values: Json) -> list[Any]:
    return [values.get("hooks"), *(value_at(values, ("operator", key)) for key in _JOB_POD_KEYS)]


def _port_count(cluster: Cluster) -> int:
    return len(set().union(*map(worker_ports, cluster.types)))


def _rendered(value: Any) -> str:
    """As a manifest stands within the release's JSON."""
    return _json(_yaml(value, "\n  "))


def _yaml(value: Any, new_line: str) -> str:
    """Near enough to Helm's YAML in its length, and far quicker than a real writer."""
    if isinstance(value, dict):
        items = sorted(value.items())
        return "".join(f"{new_line}{key}: {_yaml(item, new_line + '  ')}" for key, item in items)
    if isinstance(value, list):
        return "".join(f"{new_line[:-2]}- {_yaml(item, new_line).lstrip()}" for item in value)
    return str(value).replace("\n", new_line)


def _json(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, sort_keys=True, separators=(",", ":"))
    # As Go writes it.
    return text.replace("<", r"\u003c").replace(">", r"\u003e").replace("&", r"\u0026")


def _stored(texts: Iterable[str]) -> float:
    # Like Go's gzip, this strategy passes over the shortest repeats.
    stream = zlib.compressobj(9, strategy=zlib.Z_FILTERED)
    size = sum(len(stream.compress(text.encode())) for text in texts)
    return _PER_TEXT_BYTE * (size + len(stream.flush()))


def _heaviest(values: Json, keys: Keys = ()) -> Keys:
    """The deepest key that holds most of the values' text."""
    half = len(_json(values)) / 2
    for place, value in entries(values, keys):
        if len(_json(value)) > half:
            return _heaviest(values, place)
    return keys


def _kib(size: int) -> str:
    return f"{-(-size // 2**10):,} KiB"
