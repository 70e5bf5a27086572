"""Tries what the operator will create with a dry run, and judges the server's answer.

What may yet appear, such as an object of the same sync or room in a quota, is only a warning.
"""

import re
from collections.abc import Iterator
from copy import deepcopy
from decimal import Decimal

from rayhelm.api import kueue, labels
from rayhelm.api.keys import Keys
from rayhelm.api.quantity import parse_quantity
from rayhelm.clients.kube import PODS, ApiError, Json, Kind, Kube, label
from rayhelm.manifests.pod import START_COMMAND
from rayhelm.validation.findings import Finding, error, warning
from rayhelm.validation.rules.sizes import SMALLEST_HEAD_CPU_LIMIT, SMALLEST_HEAD_MEMORY

_NO_ACCOUNT = re.compile(r'serviceaccount ".*" not found')
_NOT_THERE_YET = re.compile(
    r'no PriorityClass with name|RuntimeClass ".*" not found|status unknown for quota'
    f"|{_NO_ACCOUNT.pattern}"
)
_OVER_QUOTA = re.compile(r"exceeded quota: .*requested: (\S+), used: \S+, limited: (\S+)")
# Such as: pods "demo-gpu-x7k2p" is forbidden:
_PREAMBLE = re.compile(r'^\S+ "[^"]*" is (forbidden|invalid): ')


def dry_run(kube: Kube, kind: Kind, obj: Json, keys: Keys, needed_now: bool) -> Iterator[Finding]:
    """`needed_now` is for the head and Service of a new cluster, which cannot wait for room."""
    try:
        obj, remarks = _dry_run(kube, kind, obj)
        if kind is PODS and label(obj, labels.ROLE) == labels.HEAD:
            yield from judge_head(obj, kube.create(kind, obj, dry_run=True), keys, needed_now)
        if kind is PODS and (queue := label(obj, kueue.QUEUE)):
            yield from _judge_queue(queue, kube.create(kind, obj, dry_run=True), keys)
    except ApiError as refusal:
        yield judge(refusal, kind, keys, needed_now)
        return
    for remark in remarks:
        message = f"Kubernetes warns about its {kind.name}: {remark}."
        yield warning("server-warning", keys, message, _fix_for(remark))


def _dry_run(kube: Kube, kind: Kind, obj: Json) -> tuple[Json, list[str]]:
    """Return the object that passed, and the server's warnings."""
    try:
        return obj, kube.dry_run(kind, obj)
    except ApiError as refusal:
        if kind is not PODS or not _NO_ACCOUNT.search(refusal.message):
            raise
    # The missing account has a finding of its own, and would hide every later refusal.
    obj = deepcopy(obj)
    for key in ("serviceAccountName", "serviceAccount"):
        obj["spec"].pop(key, None)
    return obj, kube.dry_run(kind, obj)


def judge_head(sent: Json, admitted: Json, keys: Keys, needed_now: bool) -> Iterator[Finding]:
    """Judge the limits that a LimitRange or a webhook gave it. The rules have seen the others."""
    name = next(x["name"] for x in sent["spec"]["containers"] if x.get("command") == START_COMMAND)
    asked, given = _limits(sent, name), _limits(admitted, name)

    def is_lowered(resource: str, least: Decimal | int) -> bool:
        before, after = (parse_quantity(each.get(resource, 0)) for each in (asked, given))
        return 0 < after < least and after != before

    cause = "A LimitRange or a webhook limits the head to"
    if is_lowered("cpu", SMALLEST_HEAD_CPU_LIMIT):
        message = f"{cause} {given['cpu']} CPU, which is too slow for Ray Client to connect."
        fix = "Set `resources.limits.cpu` to 1 on the head's type."
        yield warning("head-cpu-limit", keys, message, fix)
    if is_lowered("memory", SMALLEST_HEAD_MEMORY):
        message = f"{cause} {given['memory']} of memory, and Ray's head needs at least 1Gi."
        report = error if needed_now else warning
        yield report("head-too-small", keys, message, "Set `memory` to 2Gi on the head's type.")


def _judge_queue(queue: str, admitted: Json, keys: Keys) -> Iterator[Finding]:
    if {"name": kueue.GATE} not in admitted["spec"].get("schedulingGates", []):
        message = f"Nothing holds its pods for the queue {queue}, so they would start at once."
        fix = "Install Kueue, with its `pod` integration on for this namespace."
        yield warning("no-kueue", keys, message, fix)


def _limits(pod: Json, container: str) -> Json:
    named = (each for each in pod["spec"]["containers"] if each["name"] == container)
    return next((each.get("resources", {}).get("limits", {}) for each in named), {})


def judge(refusal: ApiError, kind: Kind, keys: Keys, needed_now: bool) -> Finding:
    """Raises the refusal again when it says nothing about the object."""
    # A webhook may deny with any status.
    is_verdict = refusal.status in (400, 403, 413, 422) or "denied the request" in refusal.message
    if not is_verdict or refusal.missing_right or "does not support dry run" in refusal.message:
        raise refusal
    reason = _PREAMBLE.sub("", refusal.message).rstrip(".")
    if _NOT_THERE_YET.search(reason):
        message = f"Kubernetes would refuse its {kind.name} for now: {reason}."
        return warning("not-there-yet", keys, message, "It starts once that exists.")
    if (quota := _OVER_QUOTA.search(reason)) and not needed_now:
        requested, limited = map(_amounts, quota.groups())
        if all(amount <= limited[name] for name, amount in requested.items()):
            message = f"The quota has no room for one more {kind.name} now: {reason}."
            return warning("quota-full", keys, message, "A new one waits until there is.")
    message = f"Kubernetes refuses its {kind.name}: {reason}."
    return error("server-refusal", keys, message, _fix_for(reason))


def _amounts(text: str) -> dict[str, Decimal]:
    pairs = (each.split("=") for each in text.split(","))
    return {name: parse_quantity(amount) for name, amount in pairs}


def _fix_for(reason: str) -> str:
    if 'PodSecurity "restricted' in reason:
        return "Set `restricted: true`, and remove from podConfig whatever still breaks it."
    if "quota" in reason:
        return "Fit the values to the quota, or have the quota raised."
    return "Change the values that it names."
