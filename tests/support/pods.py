"""Questions about pods, and a record of all that a namespace has had."""

import json
import threading

from rayhelm.api import labels
from support import api


def name_of(item):
    return item["metadata"]["name"]


def type_of(pod):
    return pod["metadata"]["labels"][labels.POD_TYPE]


def is_ready(pod):
    conditions = pod["status"].get("conditions", [])
    return not is_leaving(pod) and any(
        (condition["type"], condition["status"]) == ("Ready", "True") for condition in conditions
    )


def is_leaving(pod):
    return "deletionTimestamp" in pod["metadata"]


def ray_labels(cluster=None, role=None, pod_type=None):
    wanted = {
        labels.MANAGED_BY: labels.MANAGER,
        labels.CLUSTER: cluster,
        labels.ROLE: role,
        labels.POD_TYPE: pod_type,
    }
    return {key: value for key, value in wanted.items() if value}


class PodHistory:
    """Watches a namespace, so that not even a pod that lived for a moment is missed."""

    def __init__(self, namespace):
        self._namespace = namespace
        self._changes = []
        self._forgotten = set()
        self._version = api.read(namespace, "pods")["metadata"]["resourceVersion"]
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def created(self, cluster=None, role=None, pod_type=None):
        """The Ray pods made so far, oldest first, each as it was last seen."""
        matching = self._matching(cluster, role, pod_type)
        return list({pod["metadata"]["uid"]: pod for _, pod in matching}.values())

    def most_at_once(self, cluster=None, role=None, pod_type=None):
        """The peak number of Ray pods that existed and were not being deleted."""
        alive, peak = set(), 0
        for change, pod in self._matching(cluster, role, pod_type):
            if change == "DELETED" or is_leaving(pod):
                alive.discard(pod["metadata"]["uid"])
            else:
                alive.add(pod["metadata"]["uid"])
            peak = max(peak, len(alive))
        return peak

    def ready_counts(self, cluster=None, role=None, pod_type=None):
        """How many Ray pods were ready after each change."""
        ready, counts = {}, []
        for change, pod in self._matching(cluster, role, pod_type):
            ready[pod["metadata"]["uid"]] = change != "DELETED" and is_ready(pod)
            counts.append(sum(ready.values()))
        return counts

    def clear(self):
        """Forgets the pods that are gone, for the next test on a shared cluster."""
        seen = {pod["metadata"]["uid"] for pod in self.created()}
        existing = {pod["metadata"]["uid"] for pod in api.read(self._namespace, "pods")["items"]}
        self._forgotten |= seen - existing

    def stop(self):
        self._stopped.set()

    def _matching(self, cluster, role, pod_type):
        assert self._thread.is_alive() or self._stopped.is_set(), "The pod watch broke."
        wanted = ray_labels(cluster, role, pod_type).items()
        return [
            (change, pod)
            for change, pod in list(self._changes)
            if wanted <= pod["metadata"].get("labels", {}).items()
            and pod["metadata"]["uid"] not in self._forgotten
        ]

    def _follow(self):
        while not self._stopped.is_set():
            for line in api.request(
                self._namespace,
                "pods",
                watch="true",
                resourceVersion=self._version,
                allowWatchBookmarks="true",
                timeoutSeconds=30,
            ):
                event = json.loads(line)
                assert event["type"] != "ERROR", event
                self._version = event["object"]["metadata"]["resourceVersion"]
                if event["type"] != "BOOKMARK":
                    self._changes.append((event["type"], event["object"]))


def running_pods(namespace):
    """The restarts of each one's containers, by its name."""
    return {
        name_of(pod): [each["restartCount"] for each in pod["status"]["containerStatuses"]]
        for pod in namespace.list("pods")
        if pod["status"]["phase"] == "Running" and not is_leaving(pod)
    }
