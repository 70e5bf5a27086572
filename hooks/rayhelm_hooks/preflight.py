"""The pre-install and pre-upgrade hook: the rules of `rayhelm validate`, then the cluster's say."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rayhelm.api.cluster import Cluster
from rayhelm.clients.kube import ApiError, Json, Kube
from rayhelm.errors import RayhelmError
from rayhelm.manifests.size import oversized_in_values
from rayhelm.validation.check_values import check_values
from rayhelm.validation.findings import Finding, has_errors
from rayhelm_hooks import flux
from rayhelm_hooks.checks import Checks
from rayhelm_hooks.orphans import remove_orphans
from rayhelm_hooks.outdated_jobs import remove_outdated_jobs


class Preflight:
    def __init__(self, values: Json, release: str) -> None:
        self._values, self._release = values, release
        self.findings: list[Finding] = []
        self.remarks: list[str] = []
        """On what was done, and on what could not be checked."""

    def run(self) -> None:
        valid, self.findings = check_values(self._values, self._release)
        self.findings += oversized_in_values(valid, self._values)
        try:
            self._with_kubernetes(Kube.connect(), valid)
        except RayhelmError as fault:
            self.remarks.append(f"not checked: all else that needs Kubernetes: {fault}")

    def told(self, *, errors: bool) -> list[str]:
        return list(dict.fromkeys(str(x) for x in self.findings if x.is_error == errors))

    def _with_kubernetes(self, kube: Kube, valid: list[Cluster]) -> None:
        helm_release = None
        with self._unless_refused("not checked: whether Flux installs it"):
            helm_release = flux.find_helm_release(kube, os.environ["RAYHELM_HOOK"])
        revision, is_flux = int(os.environ["RAYHELM_REVISION"]), bool(helm_release)
        checks = Checks(kube, self._release, revision, self._values, is_flux=is_flux)
        for subject, check in checks.all(valid):
            with self._unless_refused(f"not checked: {subject}"):
                self.findings.extend(check())
        if not has_errors(self.findings):
            with self._unless_refused("not checked: the Jobs that exist"):
                wanted = json.loads(os.environ["RAYHELM_WANTED_PODS"])
                self.remarks.extend(remove_outdated_jobs(kube, wanted))
            with self._unless_refused("not checked: what a failed upgrade has left"):
                self.remarks.extend(remove_orphans(kube, self._release, revision))
        elif helm_release:
            with self._unless_refused("Flux was not told"):
                flux.tell(kube, helm_release, self.told(errors=True))

    @contextmanager
    def _unless_refused(self, remark: str) -> Iterator[None]:
        try:
            yield
        except ApiError as refusal:
            if refusal.status == 0:  # each further call would wait in vain too
                raise
            self.remarks.append(f"{remark}: {refusal}")


def main() -> int:
    values = json.loads(Path(os.environ["RAYHELM_VALUES"]).read_bytes())
    release = os.environ["RAYHELM_RELEASE"]
    preflight = Preflight(values, release)
    preflight.run()
    errors, warnings = preflight.told(errors=True), preflight.told(errors=False)
    # Errors come last: Kubernetes keeps only the log's end as the pod's termination message.
    for line in (*dict.fromkeys(preflight.remarks), *warnings, *errors):
        print(line)
    verdict = "refused, and nothing was changed" if errors else "passed"
    print(f"Preflight of {release}: {verdict}. Errors: {len(errors)}, warnings: {len(warnings)}.")
    return 1 if errors else 0


if __name__ == "__main__":
    sys.exit(main())
