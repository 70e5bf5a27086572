"""Argo CD's application controller, repo server and API server, with its default settings."""

import json
import os

import urllib3
import yaml

from support import api
from support.chart import DEPLOY, as_list
from support.gitops.app import FAILED, HEALTHY, NAME, NO_FINALIZERS, UNDER_WAY, App, Verdict
from support.gitops.processes import LOOPBACK, free_port
from support.shell import kubectl, run, wait_until

HOME = "argocd"
_ANYWHERE = {"sourceRepos": ["*"], "destinations": [{"namespace": "*", "server": "*"}]}
# `my-team` may touch nothing outside its namespace.
_PROJECTS = {
    "default": _ANYWHERE | {"clusterResourceWhitelist": [{"group": "*", "kind": "*"}]},
    "my-team": _ANYWHERE,
}


class ArgoCD:
    name = "argocd"

    def __init__(self, folder, processes):
        self.processes, self._program = processes, folder / "argocd"
        self._install(folder)
        redis, repository, self._port, metrics = (free_port() for _ in range(4))
        processes.start(
            "redis", "redis-server", "--bind", LOOPBACK, "--port", redis, "--save", "", port=redis
        )
        settings = json.loads(kubectl("config", "view", "--raw", "--output=json").stdout)
        settings["contexts"][0]["context"]["namespace"] = HOME
        (kubeconfig := processes.folder / "kubeconfig").write_text(json.dumps(settings))
        self._env = {
            "KUBECONFIG": str(kubeconfig),
            "PATH": f"{os.environ['PATH']}:{folder}",
            "ARGOCD_FAKE_IN_CLUSTER": "true",
            "ARGOCD_GPG_ENABLED": "false",
            "ARGOCD_PLUGINSOCKFILEPATH": str(processes.folder),
            "REDIS_SERVER": f"{LOOPBACK}:{redis}",
        }
        uses_it = f"--repo-server={LOOPBACK}:{repository}"
        self._start("repo-server", repository, *self._listening_on(repository))
        self._start("application-controller", metrics, uses_it, f"--metrics-port={metrics}")
        open_to_tests = ("--insecure", "--disable-auth")
        self._start("server", self._port, uses_it, *open_to_tests, *self._listening_on(self._port))

    def app(self, namespace, repository):
        return Application(self, namespace, repository)

    def call(self, method, path, body=None):
        """As its page and its command do."""
        url = f"http://{LOOPBACK}:{self._port}/api/v1/applications/{path}"
        answer = urllib3.request(method, url, json=body or {}, timeout=120)
        assert answer.status == 200, answer.data
        return answer.json()

    def _install(self, folder):
        run("kubectl", "apply", "--filename=-", input=as_list([_object("v1", "Namespace", HOME)]))
        kubectl("apply", "--server-side", "-n", HOME, "--filename", folder / "argocd-manifests")
        wait_until(lambda: not kubectl("get", "appprojects", check=False).returncode, "the CRDs")
        projects = [
            _object("argoproj.io/v1alpha1", "AppProject", name) | {"spec": spec}
            for name, spec in _PROJECTS.items()
        ]
        kubectl("apply", "-n", HOME, "--filename=-", input=as_list(projects))
        kubectl(
            "patch",
            "-n",
            HOME,
            "configmap/argocd-cm",
            "--patch-file",
            DEPLOY / "argocd/health.yaml",
        )

    def _listening_on(self, port):
        metrics = (f"--metrics-address={LOOPBACK}", f"--metrics-port={free_port()}")
        return f"--address={LOOPBACK}", f"--port={port}", *metrics

    def _start(self, role, port, *flags):
        env = self._env | {"ARGOCD_BINARY_NAME": f"argocd-{role}"}
        self.processes.start(role, self._program, *flags, port=port, env=env)


def _object(api_version, kind, name):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}


def _values_in(part):
    return part.get("source", {}).get("helm", {}).get("valuesObject")


class Application(App):
    EXAMPLE = "argocd/application{}.yaml"

    def _adapt(self, objects, defaults):
        [self._application] = objects
        self.name = self._application["metadata"]["name"] = self.namespace.name
        self.spec = self._application["spec"]
        self.spec["destination"]["namespace"] = self.namespace.name
        self.spec["source"]["repoURL"] = self.repository.url
        self.spec["source"]["helm"]["releaseName"] = NAME
        if defaults:
            del self.spec["source"]["helm"]["valuesObject"]["operator"]
            self.spec["syncPolicy"] = {"automated": {"prune": True}}
        return self.spec["source"]["helm"]["valuesObject"]

    def apply(self):
        self.spec["source"]["helm"]["valuesObject"] = self.values
        kubectl("apply", "--filename=-", input=yaml.safe_dump(self._application))

    def change(self, values):
        """Argo CD would first try a failed sync five times more."""
        if "Retrying" in self._status().get("operationState", {}).get("message", ""):
            self.tool.call("DELETE", f"{self.name}/operation")
        super().change(values)

    def fetch(self):
        return self.tool.call("GET", f"{self.name}?refresh=normal")

    def sync(self):
        """Syncs once more, though nothing has changed."""
        last = self._status()["history"][-1]["id"]
        self.tool.call("POST", f"{self.name}/sync", {"prune": True})
        wait_until(lambda: self._status()["history"][-1]["id"] > last, "one more sync")
        return self.wait(HEALTHY)

    def verdict(self):
        application = api.read(HOME, "applications", self.name)
        status = application.get("status", {})
        sync, operation = status.get("sync", {}), status.get("operationState", {})
        health = status.get("health", {}).get("status")
        errors = [x["message"] for x in status.get("conditions", []) if "Error" in x["type"]]
        message = f"{sync.get('status')}, {health}: {operation.get('message')} {errors}"
        if _values_in(sync.get("comparedTo", {})) != _values_in(application["spec"]):
            return Verdict(UNDER_WAY, message)
        if sync.get("revision") != self.repository.head:
            return Verdict(FAILED if errors else UNDER_WAY, message)
        if errors or self._has_failed(application):
            return Verdict(FAILED, message)
        if "operation" in application or sync["status"] != "Synced":
            return Verdict(UNDER_WAY, message)
        return Verdict({"Healthy": HEALTHY, "Degraded": FAILED}.get(health, UNDER_WAY), message)

    def _has_failed(self, application):
        """Also while it waits to try again."""
        operation = application["status"].get("operationState", {})
        if _values_in(operation.get("syncResult", {})) != _values_in(application["spec"]):
            return False
        return operation["phase"] == "Failed" or "Retrying" in operation.get("message", "")

    def shown(self):
        """The messages on the Application's page."""
        nodes = self.tool.call("GET", f"{self.name}/resource-tree")["nodes"]
        messages = [each.get("health", {}).get("message", "") for each in nodes]
        return "\n".join([self.verdict().message, *messages])

    def drift(self):
        """Self-heal would hide it, so that is turned off."""
        self.spec["syncPolicy"]["automated"]["selfHeal"] = False
        self.apply()
        resources = self.fetch()["status"]["resources"]
        return " ".join(x["kind"] for x in resources if x.get("status") == "OutOfSync")

    def fail_and_roll_back(self, values):
        """As `argocd app rollback` does, for which automatic syncs must be off."""
        good = self._status()["history"][-1]["id"]
        self.change(values)
        self.wait(FAILED)
        del self.spec["syncPolicy"]["automated"]
        self.apply()
        self.tool.call("POST", f"{self.name}/rollback", {"id": good, "prune": True})
        wait_until(lambda: self._status()["history"][-1]["id"] == good + 2, "the rollback")

    def delete(self, *, cascade=True):
        self.tool.call("DELETE", f"{self.name}?cascade={json.dumps(cascade)}")
        wait_until(lambda: not api.read(HOME, "applications", self.name), "its deletion")

    def abandon(self):
        own = ("-n", HOME, f"application/{self.namespace.name}")
        kubectl("delete", *own, "--wait=false", "--ignore-not-found")
        kubectl("patch", *own, "--type=merge", "-p", NO_FINALIZERS, check=False)

    def _status(self):
        return api.read(HOME, "applications", self.name)["status"]
