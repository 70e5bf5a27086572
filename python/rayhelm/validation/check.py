"""Runs every rule on a RayCluster, and reports all findings at once."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

from rayhelm.api.cluster import Cluster, resolve
from rayhelm.api.keys import Keys
from rayhelm.api.merge import Json
from rayhelm.api.model import DEFAULT_HEAD_TYPE, ClusterSpec
from rayhelm.api.serve import RayServiceSpec
from rayhelm.validation.findings import Finding, error, has_errors, quoted
from rayhelm.validation.parsing import parse
from rayhelm.validation.rules import (
    access,
    api_fields,
    autopilot,
    bill,
    environment,
    gcs_volume,
    groups,
    images,
    names,
    packages,
    scaling,
    serve,
    sizes,
    start_commands,
    start_flags,
    storage,
    tls,
    volumes,
)
from rayhelm.validation.rules.subject import Subject
from rayhelm.validation.rules.syntax import CLUSTER_NAME
from rayhelm.validation.source import MAX_DEPTH

NAME_KEYS: Keys = ("metadata", "name")
_TOPICS = (
    names,
    scaling,
    groups,
    bill,
    sizes,
    images,
    packages,
    access,
    environment,
    tls,
    start_commands,
    autopilot,
    serve,
    storage,
    gcs_volume,
)
_POD_TOPICS = (api_fields, volumes, start_flags)


def check_cluster(
    name: str, raw_spec: Any, lenient: Collection[str] = ()
) -> tuple[Cluster | None, list[Finding]]:
    """Return the cluster, or None where a finding is an error.

    A spec with `serve` is a RayService's. Paths are relative to `spec`, but for `NAME_KEYS`. The
    codes in `lenient` only warn.
    """
    raw_spec = {} if raw_spec is None else raw_spec
    if refusal := unreadable(raw_spec):
        return None, [refusal]
    cluster, findings = judge(name, raw_spec)
    findings = softened(findings, lenient)
    return None if has_errors(findings) else cluster, findings


def unreadable(raw: Any) -> Finding | None:
    if not isinstance(raw, dict):
        message = f"This must be a map, not {quoted(raw)}."
        return error("wrong-type", (), message, "Write `key: value` lines.")
    level: list[Any] = [raw]
    for _ in range(MAX_DEPTH + 1):
        nested = (each.values() if isinstance(each, dict) else each for each in level)
        level = [item for items in nested for item in items if isinstance(item, dict | list)]
    if level:
        message = f"This is nested deeper than {MAX_DEPTH} levels."
        return error("input-too-large", (), message, "Simplify it.")
    return None


def judge(name: str, raw_spec: Json) -> tuple[Cluster, list[Finding]]:
    parsed = parse(ClusterSpec if raw_spec.get("serve") is None else RayServiceSpec, raw_spec)
    spec = parsed.model
    findings = [*CLUSTER_NAME.check(NAME_KEYS, "a cluster's name", name), *parsed.findings]
    types = [pod_type.name for pod_type in spec.pod_types]
    if spec.head_pod_type not in (DEFAULT_HEAD_TYPE, *types):
        message = f"headPodType is {quoted(spec.head_pod_type)}, but no pod type has that name."
        fix = f"Add that type, or name one of: {', '.join(types or [DEFAULT_HEAD_TYPE])}."
        findings.append(error("unknown-head-type", ("headPodType",), message, fix))
        # Go on with the likeliest head, so that it is not judged as a worker.
        meant = [*get_close_matches(spec.head_pod_type, types, n=1), DEFAULT_HEAD_TYPE][0]
        spec = spec.model_copy(update={"head_pod_type": meant})
    subject = Subject(resolve(name, spec), parsed.data, parsed.dropped)
    findings += (finding for topic in (*_TOPICS, *_POD_TOPICS) for finding in topic.check(subject))
    return subject.cluster, unique(_said_once(findings))


def _said_once(findings: list[Finding]) -> list[Finding]:
    """The models and the table of Kubernetes' fields may both catch one slip."""
    slips = {each.keys for each in findings if each.code == "misspelled-key"}
    return [each for each in findings if each.code != "unknown-field" or each.keys not in slips]


def softened(findings: list[Finding], codes: Collection[str]) -> list[Finding]:
    return [replace(f, severity="warning") if f.code in codes else f for f in findings]


def unique(findings: Iterable[Finding]) -> list[Finding]:
    return list(dict.fromkeys(findings))
