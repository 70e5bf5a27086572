"""A namespace that belongs to one test, or to one file of tests."""

import base64
import json
import secrets
from typing import ClassVar

import yaml

from support import api
from support.pods import PodHistory, is_ready, name_of
from support.ray_cluster import RayCluster
from support.release import Release
from support.shell import kubectl, wait_until


class Namespace:
    """Made on entering a `with` block, and removed on leaving it."""

    # A failed test's report describes these.
    live: ClassVar[list["Namespace"]] = []

    def __init__(self, prefix="test", labels=None):
        self.name = f"{prefix}-{secrets.token_hex(3)}"
        self._labels = labels or {}

    def __enter__(self):
        metadata = {"name": self.name, "labels": self._labels}
        manifest = {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}
        kubectl("create", "--filename=-", input=json.dumps(manifest))
        wait_until(lambda: self.get("serviceaccounts", "default"), "its account", interval=0.05)
        self.history = PodHistory(self.name)
        self.live.append(self)
        return self

    def __exit__(self, *_):
        self.live.remove(self)
        self.history.stop()
        kubectl("delete", "namespace", self.name, "--wait=false", "--ignore-not-found")
        # The namespace controller would let them use the CPU for another half minute.
        # And it would wait for ever on the pod of a Job that chart 0.2.0 made.
        self.kubectl("delete", "jobs,pods", "--all", "--now", "--wait=false", check=False)

    def kubectl(self, *arguments, **options):
        return kubectl("--namespace", self.name, *arguments, **options)

    def get(self, plural, name):
        return api.read(self.name, plural, name)

    def list(self, plural, selector=""):
        return api.read(self.name, plural, labelSelector=selector)["items"]

    def names(self, plural, selector=""):
        return sorted(name_of(item) for item in self.list(plural, selector))

    def apply(self, *manifests):
        self.kubectl("apply", "--filename=-", input=yaml.safe_dump_all(manifests))

    def secret(self, name, key):
        return base64.b64decode(self.get("secrets", name)["data"][key]).decode()

    def exec(self, pod, *command, **options):
        """Takes no input, since a command may never be told that kubectl's has ended."""
        return self.kubectl("exec", "--quiet", pod, "--", *command, **options)

    def write(self, pod, path, text):
        self.exec(pod, "sh", "-c", 'mkdir -p "${1%/*}" && printf %s "$2" >"$1"', "sh", path, text)

    def logs(self, pod):
        return self.kubectl("logs", pod, "--all-containers").stdout

    def start_pod(
        self, name, image, command=("sleep", "infinity"), labels=None, node=None, **container
    ):
        """Starts a pod that Pod Security `restricted` admits, and returns it once it is ready."""
        container = {
            "name": "main",
            "image": image,
            "command": list(command),
            "resources": {"requests": {"cpu": "20m"}},
            "securityContext": {
                "runAsNonRoot": True,
                "allowPrivilegeEscalation": False,
                "capabilities": {"drop": ["ALL"]},
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            **container,
        }
        self.apply(
            {
                "apiVersion": "v1",
                "kind": "Pod",
                "metadata": {"name": name, "labels": labels or {}},
                "spec": {
                    "containers": [container],
                    "terminationGracePeriodSeconds": 0,
                    "nodeName": node,
                },
            }
        )
        wait_until(lambda: is_ready(self.get("pods", name)), f"pod {name} ready", interval=0.2)
        return self.get("pods", name)

    def release(self, name="demo", helm="helm"):
        """A release of the chart, not yet installed. `helm` is Helm 4 and `helm3` is Helm 3."""
        return Release(self, name, helm)

    def install(self, *values, name="demo", helm="helm", flags=()):
        release = self.release(name, helm)
        release.install(*values, flags=flags)
        return release

    def cluster(self, name):
        return RayCluster(self, name)

    def describe(self):
        """What one would look at after a failure: statuses, pods, Events and logs."""

        def shown(*arguments):
            done = self.kubectl(*arguments, check=False, errors="replace")
            return f"$ kubectl {' '.join(arguments)}\n{done.stdout}{done.stderr}"

        parts = [
            yaml.safe_dump({name_of(cluster): cluster.get("status")}, sort_keys=False)
            for cluster in (*self.list("rayclusters"), *self.list("rayservices"))
        ]
        parts.append(shown("get", "rayruns.cluster.ray.io", "--output=wide"))
        parts.append(shown("get", "pods,services,secrets,jobs,leases", "--output=wide"))
        parts.append("\n".join(shown("events").splitlines()[-50:]))
        parts += [shown("logs", pod, "--tail=40") for pod in self.names("pods")[:12]]
        return "\n".join(parts)
