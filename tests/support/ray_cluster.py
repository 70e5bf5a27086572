"""One RayCluster, as its user sees it."""

import sys

from rayhelm.api import labels
from support import api
from support.pods import is_leaving, is_ready, name_of, ray_labels
from support.script import Script
from support.shell import run, wait_until

RESOURCE = "rayclusters.cluster.ray.io"


class RayCluster:
    def __init__(self, namespace, name):
        self.namespace, self.name = namespace, name

    def status(self):
        return self.namespace.get("rayclusters", self.name).get("status", {})

    def condition(self, kind):
        """The condition of that type, or an empty dict."""
        return next((x for x in self.status().get("conditions", []) if x["type"] == kind), {})

    def screen(self):
        """What `rayhelm status` shows."""
        status = ("status", self.name, f"--namespace={self.namespace.name}")
        return run(sys.executable, "-m", "rayhelm", *status).stdout

    def events(self):
        about = f"involvedObject.kind={labels.KIND},involvedObject.name={self.name}"
        return api.read(self.namespace.name, "events", fieldSelector=about)["items"]

    def wait_told(self, reason, *texts):
        """Returns the first Event with all the texts. It is written after what it tells of."""

        def event():
            told = (each for each in self.events() if each["reason"] == reason)
            return next((x for x in told if all(text in x["message"] for text in texts)), None)

        return wait_until(event, f"an Event {reason} with {texts}")

    def pods(self, role=None, pod_type=None):
        """All that exist, with those that are being deleted."""
        wanted = ray_labels(self.name, role, pod_type)
        return self.namespace.list("pods", ",".join(map("=".join, wanted.items())))

    def workers(self, pod_type=None):
        return self.pods(labels.WORKER, pod_type)

    def head(self):
        return next((pod for pod in self.pods(labels.HEAD) if not is_leaving(pod)), None)

    def token(self):
        return self.namespace.secret(labels.token_secret_name(self.name), labels.TOKEN_KEY)

    def wait_ready(self):
        """Waits until the operator has seen the latest spec and Ray can be reached."""

        def ready():
            cluster, head = self.namespace.get("rayclusters", self.name), self.head()
            status = cluster.get("status", {})
            conditions = {x["type"]: x["status"] for x in status.get("conditions", [])}
            return (
                status.get("observedGeneration") == cluster["metadata"]["generation"]
                and conditions.get("Ready") == "True"
                and head
                and is_ready(head)
                and status["head"].get("pod") == name_of(head)
            )

        wait_until(ready, f"{self.name} ready")
        return self

    def wait_workers(self, count, pod_type=None):
        """Waits until there are just `count` worker pods, all ready, and returns them."""
        workers = []

        def settled():
            workers[:] = self.workers(pod_type)
            return len(workers) == count and all(map(is_ready, workers))

        wait_until(settled, f"{count} ready workers in {self.name}")
        return workers

    def wait_joined(self, count):
        """Waits until `count` workers are Ray nodes. Their pods are ready sooner than that."""
        wait_until(
            lambda: self.status().get("workers", {}).get("ready") == count,
            f"{count} workers to join {self.name}",
        )

    def run(self, code, **options):
        """Runs `code` to its end as `start` does, and returns what it assigned to `result`."""
        with self.start(code, **options) as script:
            return script.result()

    def start(self, code, *, in_head=False, address=None, env=None, connect=True):
        """Starts Python code in the background, with `ray` imported and connected.

        It runs in a client pod with the head's image and goes through Ray Client and the head's
        Service, with the cluster's token. With `in_head` it is a driver on the head, which starts
        sooner. In `env`, None unsets a variable.
        """
        roles = [labels.HEAD] if in_head else [labels.HEAD, labels.WAKER]

        def entrance():
            return next((x for role in roles for x in self.pods(role) if not is_leaving(x)), None)

        head = wait_until(entrance, f"a head for {self.name}")
        if in_head:
            pod, settings = name_of(head), {"RAY_ADDRESS": address or "auto"}
        else:
            pod, settings = self._client_pod(head), self._client_settings(address)
        return Script(self.namespace, pod, code, settings | (env or {}), connect)

    def _client_pod(self, head):
        image = head["spec"]["containers"][0]["image"]
        name = f"client-{image.rpartition(':')[2]}".replace(".", "-")
        if not self.namespace.get("pods", name):
            self.namespace.start_pod(name, image)
        return name

    def _client_settings(self, address):
        auth = self.namespace.get("rayclusters", self.name)["spec"].get("auth", {})
        settings = {
            "RAY_ADDRESS": address or f"ray://{labels.head_service_name(self.name)}:10001",
            "RAY_AUTH_MODE": "disabled",
            "RAY_USAGE_STATS_ENABLED": "0",
        }
        if auth.get("enabled", True):
            secret = auth.get("existingSecret") or labels.token_secret_name(self.name)
            token = self.namespace.secret(secret, auth.get("existingSecretKey", labels.TOKEN_KEY))
            settings |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": token}
        return settings
