"""A RayService as its user sees it, and a pod that sends it requests all the while."""

import time

from rayhelm.api import labels
from rayhelm_ci.bench.serve import load
from support.images import image
from support.pods import is_leaving, name_of
from support.shell import wait_until

# On a loaded machine Serve's proxy takes longer to start than Serve waits by default.
PATIENT_SERVE = {
    "RAY_SERVE_PROXY_READY_CHECK_TIMEOUT_S": "120",
    "RAY_SERVE_PROXY_HEALTH_CHECK_TIMEOUT_S": "120",
}


class RayService:
    def __init__(self, namespace, name):
        self.namespace, self.name = namespace, name

    def status(self):
        """Empty until the operator has seen the latest spec."""
        found = self.namespace.get("rayservices", self.name)
        is_current = found["status"]["observedGeneration"] == found["metadata"]["generation"]
        return found["status"] if is_current else {}

    def condition(self, kind):
        return next((x for x in self.status().get("conditions", []) if x["type"] == kind), {})

    def clusters(self):
        return self.namespace.names("rayclusters", f"{labels.SERVICE}={self.name}")

    def pods(self, role):
        return self.namespace.list("pods", f"{labels.SERVICE}={self.name},{labels.ROLE}={role}")

    def in_service(self):
        """The names of the pods that new connections go to."""
        of_service = f"kubernetes.io/service-name={labels.serve_service_name(self.name)}"
        return sorted(
            endpoint["targetRef"]["name"]
            for each in self.namespace.list("endpointslices", of_service)
            for endpoint in each["endpoints"] or []
            if each["ports"] and endpoint["conditions"]["ready"]
        )

    def wait_rollout(self, **fields):
        def found():
            rollout = self.status().get("serve", {}).get("rollout", {})
            return fields.items() <= rollout.items() and rollout

        return wait_until(found, f"a rollout with {fields}")

    def wait_settled(self, stalled=False):
        """Waits for one cluster that serves, with no pod of another left, and returns its name."""

        def alone():
            serve = self.status().get("serve", {})
            pods = [*self.pods("head"), *self.pods("worker")]
            owners = {pod["metadata"]["labels"][labels.CLUSTER] for pod in pods}
            return (
                self.condition("Ready").get("status") == "True"
                and self.condition("Stalled").get("status") == str(stalled)
                and "rollout" not in serve
                and not any(map(is_leaving, pods))
                and self.clusters() == list(owners) == [serve.get("activeCluster")]
                and serve["activeCluster"]
            )

        return wait_until(alone, f"one cluster of {self.name}")


class Load:
    def __init__(self, service, seconds=1200, node=None):
        self._namespace = service.namespace
        command = load.client_command(labels.serve_service_name(service.name), seconds)
        self._pod = name_of(self._namespace.start_pod("load", image("ray"), command, node=node))
        self._taken = 0

    def take(self):
        """The requests since the last call, and those of a second from now on."""
        until = time.time() + 1

        def ended():
            requests = load.unbroken(load.ended(self._namespace.logs(self._pod)))
            is_whole = requests and requests[0].number == 0 and requests[-1].began > until
            return requests if is_whole else None

        requests = wait_until(ended, "the requests under way to end", interval=1)
        new, self._taken = requests[self._taken :], len(requests)
        return new
