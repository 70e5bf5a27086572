"""A STAND-IN for the package index, and for a head that builds `packages` and reports on them."""

import asyncio
import json

from rayhelm.api import labels
from rayhelm.in_pod.supervisor.messages import LENGTH_BYTES, encoded

_BUILD_SECONDS = 4


class Builds:
    """Of one pod. The world's `index` has the newest version of each package."""

    def __init__(self, world, pod):
        self.world, self.pod = world, pod
        self.order = json.loads(pod.notes[labels.BUILD_ORDER])
        self.report = {"id": pod.image, "image": pod.image, "platform": "Python 3.11 on x86_64"}
        self._readers = []

    @property
    def versions(self):
        return self.report.get("versions")

    def build(self, then):
        self.world.later(_BUILD_SECONDS, self._finish, then)

    def connect(self):
        self._readers.append(reader := asyncio.StreamReader(loop=self.world.loop))
        return reader, self

    def write(self, request):
        if json.loads(request[LENGTH_BYTES:]) == {"token": self.pod.token or "", "ask": "watch"}:
            self._readers[-1].feed_data(encoded([self.report]))

    def close(self):
        pass

    def _finish(self, then):
        names, index = json.loads(self.pod.notes[labels.HEAD_SPEC])["packages"], self.world.index
        if missing := [name for name in names if name not in index]:
            said = f"rayhelm: cannot install packages: {missing[0]} was not found."
            return self.world.kubelet.end(self.pod, 3, said)
        pinned = (each["versions"] for each in self.order["builds"] if each["id"] == self.pod.image)
        versions = next(pinned, [f"{name}=={index[name]}" for name in names])
        self.report |= {"listDigest": self.order["listDigest"], "versions": versions}
        for reader in self._readers:
            reader.feed_data(encoded([self.report]))
        return then()
