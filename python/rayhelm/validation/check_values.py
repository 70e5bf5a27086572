"""Runs every rule on a release's values. The operator sees none, and does not carry this."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from rayhelm.api.cluster import Cluster
from rayhelm.api.keys import Keys, value_at
from rayhelm.api.labels import head_service_name
from rayhelm.api.merge import Json
from rayhelm.api.release import ClusterValues, Values
from rayhelm.api.values import CLUSTER_KEYS, cluster_spec, cluster_values
from rayhelm.validation.check import NAME_KEYS, judge, softened, unique, unreadable
from rayhelm.validation.findings import Finding, has_errors
from rayhelm.validation.parsing import parse
from rayhelm.validation.rules import api_fields, jobs, release, serve


def check_values(
    values: Json, release_name: str, lenient: Collection[str] = ()
) -> tuple[list[Cluster], list[Finding]]:
    """Return the clusters that have no error of their own, and the whole release's findings."""
    if refusal := unreadable(values):
        return [], [refusal]
    parsed = parse(Values, values)
    whole = unique(
        finding
        for finding in (
            *parsed.findings,
            *release.check(parsed),
            *api_fields.check_release(parsed.data),
        )
        # One layer may lack what the next supplies. Each merged cluster is judged below.
        if finding.code != "missing-key" or finding.keys[0] not in {*CLUSTER_KEYS, "clusters"}
    )
    clusters: list[Cluster] = []
    own_findings: dict[str, list[Finding]] = {}
    hosts: dict[str, str] = {}
    modes = {"operatorOnly": parsed.model.operator_only}
    entries = cluster_values(values | modes, release_name)
    services = {head_service_name(name): name for name in entries}
    for name, own in entries.items():
        spec = cluster_spec(own)
        cluster, found = judge(name, spec)
        found += release.check_doors(parse(ClusterValues, own).model, cluster, hosts)
        found += serve.check_service_name(cluster, services)
        own_findings[name] = [_in_values(finding, name, spec, values) for finding in found]
        if not has_errors(softened(found, lenient)):
            clusters.append(cluster)
    valid = {cluster.name: cluster for cluster in clusters}
    whole += jobs.check(parsed, {name: valid.get(name) for name in own_findings})
    reported = {(finding.code, finding.path) for finding in whole}
    for finding in _naming_clusters(own_findings):
        if (finding.code, finding.path) not in reported:
            whole.append(finding)
    return clusters, softened(unique(whole), lenient)


def _in_values(finding: Finding, name: str, spec: Json, values: Json) -> Finding:
    """Move a finding from a rendered RayCluster to the key in the values that it came from."""
    entry = value_at(values, ("clusters", name))
    keys = finding.keys
    if keys == NAME_KEYS:
        if entry is not None:
            return finding.moved_to(("clusters", name))
        fix = f"{finding.fix} The cluster is named after the release, unless `clusters` names it."
        return replace(finding.moved_to(()), fix=fix)
    if keys[0] == "podTypes" and isinstance(keys[1], int):
        rest = () if keys[2:] == ("name",) else keys[2:]
        keys = ("podTypes", spec["podTypes"][keys[1]]["name"], *rest)
    in_entry = entry is not None and _depth(entry, keys) >= _depth(values, keys)
    return finding.moved_to(("clusters", name, *keys) if in_entry else keys)


def _depth(data: Any, keys: Keys) -> int:
    return sum(value_at(data, keys[: depth + 1]) is not None for depth in range(len(keys)))


def _naming_clusters(own_findings: dict[str, list[Finding]]) -> Iterator[Finding]:
    """Name the cluster where a shared key is at fault in only some."""
    counts = Counter(finding for found in own_findings.values() for finding in set(found))
    for name, found in own_findings.items():
        for finding in found:
            if counts[finding] == len(own_findings) or finding.keys[:1] == ("clusters",):
                yield finding
            else:
                yield replace(finding, message=f"In the cluster {name}: {finding.message}")
