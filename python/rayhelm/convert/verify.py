"""Holds a draft against the rules, and points what they find at the input's lines."""

import re
from collections.abc import Iterable

from rayhelm.api.keys import value_at
from rayhelm.api.merge import without_nulls
from rayhelm.api.release import ClusterValues, Values
from rayhelm.convert.draft import Draft, JobDraft
from rayhelm.convert.fields import Fields
from rayhelm.validation.check_values import check_values
from rayhelm.validation.findings import Finding, quoted
from rayhelm.validation.parsing import parse
from rayhelm.validation.rules.placeholders import placeholder
from rayhelm.validation.rules.serve import CONFIG
from rayhelm.validation.rules.syntax import CLUSTER_NAME, DNS_LABEL

# The translation is right all the same, and the file's owner may have their own way to mend them.
_CAN_WAIT = (
    "ray-too-old",
    "head-too-small",
    "version-mismatch",
    "unauthenticated-exposure",
    "ray-tls",
    "slice-size",
)
# Serve takes such a config, so it may well be running elsewhere.
_SERVE_TAKES = ("replica-too-large", "too-many-replicas", "misspelled-key", "duplicate-key")
_UNREADABLE = ("bad-schedule", "bad-time-zone", "wrong-type", "invalid-yaml", "placeholder")
_IGNORED_HERE = "rayhelm ignores this, and KubeRay may not."
# As in NAMESPACE-writer, which a script was to fill in.
_SHOUTED = re.compile(r"[A-Z]{4}")


def check_types(fields: Fields, model: type[ClusterValues] = ClusterValues) -> None:
    _refuse_errors(fields, parse(model, without_nulls(fields)).findings)


def check_head(draft: Draft) -> None:
    if "headPodType" in draft.values and draft.head_type not in draft.pod_types:
        check_rules(draft)


def check_rules(draft: Draft, *, for_kuberay: bool = False) -> None:
    for finding in check_values(without_nulls(draft.values), "ray")[1]:
        serve_takes = finding.keys[:2] == CONFIG and finding.code in _SERVE_TAKES
        if finding.code in _CAN_WAIT or (serve_takes and finding.is_error):
            fix = "`--image` raises it." if finding.code == "head-too-small" else finding.fix
            message = f"The install will refuse this. {finding.message} {fix}"
            draft.values.report.note(message, draft.values.place_of(*finding.keys))
        elif finding.is_error:
            _refuse(draft.values, finding)
        elif finding.code == "ignored-key":
            effect = _IGNORED_HERE if for_kuberay else "This has no effect."
            message = f"{effect} {finding.message} {finding.fix}"
            draft.values.report.note(message, draft.values.place_of(*finding.keys))


def check_release(release: Fields) -> None:
    check_types(release, Values)
    _refuse_errors(release, check_values(without_nulls(release), "ray")[1])


def check_jobs(jobs: list[JobDraft], drafts: list[Draft]) -> None:
    """A job that has the right shape is converted, and what else is wrong with it is noted."""
    by_name = {job.name: job for job in jobs}
    clusters = {draft.name: draft.values for draft in drafts}
    entries = {
        job.name: job.entry | ({"cluster": job.cluster.name} if job.cluster else {}) for job in jobs
    }
    values = without_nulls({"clusters": clusters, "jobs": entries})
    for finding in check_values(values, drafts[0].name if drafts else "ray")[1]:
        if not finding.is_error or finding.keys[:1] != ("jobs",):
            continue
        job, keys = by_name[str(finding.keys[1])], finding.keys[2:]
        if job.cluster is None and finding.code in ("unknown-cluster", "entrypoint-too-large"):
            continue
        place = job.entry.place_of(*keys) if keys else job.place
        if finding.code in _UNREADABLE:
            job.entry.report.refuse(finding.code, place, finding.message, finding.fix)
        else:
            message = f"The install will refuse this. {finding.message} {finding.fix}"
            job.entry.report.note(message, place)


def check_job_types(job: JobDraft) -> None:
    findings = parse(Values, {"jobs": {"": without_nulls(job.entry)}}).findings
    _refuse_errors(job.entry, (each.moved_to(each.keys[2:]) for each in findings))


def check_names(draft: Draft) -> None:
    metadata = draft.metadata
    for key, form, what in (
        ("name", CLUSTER_NAME, "cluster"),
        ("namespace", DNS_LABEL, "namespace"),
    ):
        if key in metadata:
            for finding in form.check((key,), f"a {what}'s name", metadata[key]):
                _refuse(metadata, finding, f" Or pass --{key}.")


def _refuse_errors(fields: Fields, findings: Iterable[Finding]) -> None:
    for finding in findings:
        if finding.is_error:
            _refuse(fields, finding)


def _refuse(fields: Fields, finding: Finding, other_fix: str = "") -> None:
    value = value_at(fields, finding.keys)
    code, message, fix = finding.code, finding.message, finding.fix
    # Braces in Serve's config are YAML's own.
    if (
        isinstance(value, str)
        and finding.keys != CONFIG
        and (placeholder((), value) or (code.startswith("bad-") and _SHOUTED.search(value)))
    ):
        code, message = "placeholder", f"{quoted(value)} holds an unfilled placeholder."
        fix = "Put the real value in its place."
    fields.report.refuse(code, fields.place_of(*finding.keys), message, fix + other_fix)
