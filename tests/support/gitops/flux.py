"""Flux's source-controller and helm-controller."""

import json
import time

from support import api
from support.gitops.app import FAILED, HEALTHY, NAME, NO_FINALIZERS, UNDER_WAY, App, Verdict
from support.gitops.processes import LOOPBACK, free_port
from support.shell import kubectl, wait_until


class Flux:
    name = "flux"

    def __init__(self, folder, processes):
        self.processes = processes
        kubectl("apply", "--server-side", "--filename", folder / "flux-crds")
        kinds = "gitrepositories,helmcharts,helmreleases"
        wait_until(lambda: not kubectl("get", kinds, check=False).returncode, "Flux's CRDs")
        artifacts = f"{LOOPBACK}:{free_port()}"
        storage = [f"--storage-addr={artifacts}", f"--storage-adv-addr={artifacts}"]
        storage.append(f"--storage-path={processes.folder}")
        for name, flags in {"source-controller": storage, "helm-controller": []}.items():
            health = free_port()
            addresses = (f"--health-addr={LOOPBACK}:{health}", "--metrics-addr=0")
            processes.start(name, folder / name, *addresses, *flags, port=health)

    def app(self, namespace, repository):
        return HelmRelease(self, namespace, repository)


class HelmRelease(App):
    EXAMPLE = "flux/helmrelease{}.yaml"

    def _adapt(self, objects, defaults):
        *homes, self._source, self._release = objects
        for home in homes:
            self.namespace.apply(home | {"metadata": {"name": self.namespace.name}})
        for each in (self._source, self._release):
            each["metadata"]["namespace"] = self.namespace.name
        self._source["spec"]["url"] = self.repository.url
        self.spec = self._release["spec"]
        values = self.spec["values"]
        if defaults:
            del self.spec["chart"]["spec"]["reconcileStrategy"]
            self.spec = {key: self.spec[key] for key in ("interval", "chart")}
            values.pop("hooks", None)
        return values

    def apply(self):
        self.namespace.apply(
            self._source, self._release | {"spec": self.spec | {"values": self.values}}
        )

    def fetch(self):
        """As a webhook would have it do after a push."""
        self._request("gitrepositories", "rayhelm", "requestedAt")

    def sync(self):
        """Upgrades once more, though nothing has changed."""
        self._request("helmreleases", NAME, "requestedAt", "forceAt")
        return self.wait(HEALTHY)

    def verdict(self):
        release = self.namespace.get("helmreleases", NAME)
        status = release["status"]
        conditions = {each["type"]: each for each in status.get("conditions", [])}
        ready = conditions.get("Ready", {})
        follows_commits = self.spec["chart"]["spec"].get("reconcileStrategy") == "Revision"
        commit = self.repository.head[:12] if follows_commits else ""
        is_current = (
            status.get("lastAttemptedGeneration", 0) > 0
            and ready.get("observedGeneration") == release["metadata"]["generation"]
            and commit in status.get("lastAttemptedRevision", "")
        )
        if is_current and ready["status"] == "True" and "Reconciling" not in conditions:
            return Verdict(HEALTHY, ready["message"])
        has_failed = is_current and ready["status"] == "False"
        return Verdict(FAILED if has_failed else UNDER_WAY, ready.get("message", ""))

    def shown(self):
        """What `flux events --for HelmRelease/ray` lists."""
        about = f"involvedObject.kind=HelmRelease,involvedObject.name={NAME}"
        events = api.read(self.namespace.name, "events", fieldSelector=about)["items"]
        return "\n".join(each["message"] for each in events)

    def drift(self):
        """Flux looks for drift only when asked to, and here only reports it."""
        if "driftDetection" not in self.spec:
            self.spec["driftDetection"] = {"mode": "warn"}
            self.apply()
            self.wait(HEALTHY)
        self._request("helmreleases", NAME, "requestedAt")
        conditions = self.namespace.get("helmreleases", NAME)["status"]["conditions"]
        [drifted] = [each for each in conditions if each["type"] == "Drifted"]
        return drifted["message"] if drifted["status"] == "True" else ""

    def fail_and_roll_back(self, values):
        """Flux has Helm roll back by itself, if it is told to."""
        self.spec["upgrade"] |= {"remediation": {"remediateLastFailure": True}}
        self.change(values)
        wait_until(lambda: "rollback to previous release" in self.verdict().message, "a rollback")

    def delete(self, *, cascade=True):
        """Flux uninstalls nothing for a HelmRelease that is suspended."""
        patch = json.dumps({"spec": {"suspend": not cascade}})
        self.namespace.kubectl("patch", "helmrelease", NAME, "--type=merge", "-p", patch)
        self.namespace.kubectl("delete", "helmrelease", NAME)

    def abandon(self):
        for kind in ("helmrelease", "helmchart", "gitrepository"):
            self.namespace.kubectl("delete", kind, "--all", "--wait=false")
        for each in self.namespace.kubectl("get", "helmreleases", "-oname").stdout.split():
            self.namespace.kubectl("patch", each, "--type=merge", "-p", NO_FINALIZERS, check=False)

    def _request(self, plural, name, *what):
        token = str(time.time())
        notes = [f"reconcile.fluxcd.io/{each}={token}" for each in what]
        self.namespace.kubectl("annotate", "--overwrite", plural, name, *notes)

        def is_handled():
            return self.namespace.get(plural, name)["status"].get("lastHandledReconcileAt") == token

        wait_until(is_handled, f"Flux to reconcile {name}")
