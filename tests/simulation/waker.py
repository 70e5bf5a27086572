"""A STAND-IN for the waker's program, and for a client that goes through the head Service."""

import asyncio

from rayhelm.api import labels


class Waker:
    def __init__(self, world, pod):
        self.world, self.pod = world, pod
        self.state, self.head = "waiting", None
        self.held, self.readers = [], []
        self.has_lasting_client = False

    def connect(self):
        self.readers.append(reader := asyncio.StreamReader(loop=self.world.loop))
        reader.feed_data(f"{self.state}\n".encode())
        return reader, self

    def write(self, line):
        _, address = line.decode().split()
        self.head = self.world.kubelet.find(*reversed(address.split(".")))
        self._tell("relaying")
        while self.held:
            self.held.pop()(self.head)
        if not self.has_lasting_client:
            self.world.later(10, self.world.kubelet.end, self.pod, 0)

    def close(self):
        pass

    def ask(self, arrive):
        if self.head:
            arrive(self.head)
        else:
            self.held.append(arrive)
            self._tell("asked")

    def end(self):
        while self.readers:
            self.readers.pop().feed_eof()

    def _tell(self, state):
        self.state = state
        for reader in self.readers:
            reader.feed_data(f"{state}\n".encode())


def through_the_service(cluster, arrive):
    """Calls `arrive` with the head that the connection reaches. False if it is refused."""
    api = cluster.world.api
    service = api.get("services", cluster.namespace, labels.head_service_name(cluster.name))
    for pod in cluster.pods:
        own = api.get("pods", pod.namespace, pod.name)["metadata"]["labels"]
        is_up = pod.is_running and pod.is_ready and pod.is_reachable
        if is_up and service["spec"]["selector"].items() <= own.items():
            if pod.waker:
                pod.waker.ask(arrive)
            else:
                arrive(pod)
            return True
    return False
