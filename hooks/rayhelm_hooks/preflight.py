"""The pre-install and pre-upgrade hook: the rules of `rayhelm validate`, then the cluster's say."""

import json
import os
import sys
from pathlib import Path

from rayhelm.clients.kube import ApiError, Json, Kube
from rayhelm.errors import UserError
from rayhelm.manifests.size import oversized_in_values
from rayhelm.validation.check_values import check_values
from rayhelm.validation.findings import Finding
from rayhelm_hooks.checks import Checks


def examine(values: Json, release: str, revision: str) -> tuple[list[Finding], list[str]]:
    """Returns the findings, and a line on each check that could not be made."""
    valid, findings = check_values(values, release)
    findings += oversized_in_values(valid, values)
    skipped = []
    try:
        for subject, check in Checks(Kube.connect(), release, revision, values).all(valid):
            try:
                findings.extend(check())
            except ApiError as refusal:
                if refusal.status == 0:  # each further check would wait in vain too
                    raise
                skipped.append(f"not checked: {subject}: {refusal}")
    except UserError as fault:
        skipped.append(f"not checked: all else that needs Kubernetes: {fault}")
    return list(dict.fromkeys(findings)), list(dict.fromkeys(skipped))


def main() -> int:
    values = json.loads(Path(os.environ["RAYHELM_VALUES"]).read_bytes())
    release = os.environ["RAYHELM_RELEASE"]
    findings, skipped = examine(values, release, os.environ["RAYHELM_REVISION"])
    errors = [finding for finding in findings if finding.is_error]
    warnings = [finding for finding in findings if not finding.is_error]
    # Errors come last: Kubernetes keeps only the log's end as the pod's termination message.
    for line in (*skipped, *warnings, *errors):
        print(line)
    verdict = "refused, and nothing was changed" if errors else "passed"
    print(f"Preflight of {release}: {verdict}. Errors: {len(errors)}, warnings: {len(warnings)}.")
    return 1 if errors else 0


if __name__ == "__main__":
    sys.exit(main())
