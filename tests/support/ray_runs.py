"""RayRuns, as a workflow engine makes and reads them."""

import json
import shlex

import yaml

from rayhelm.api import labels
from support.pods import name_of
from support.shell import TIMEOUT, wait_until


def python(code, *arguments):
    return shlex.join(["python", "-c", code, *map(str, arguments)])


class Runs:
    def __init__(self, namespace, cluster="demo"):
        self.namespace, self._cluster = namespace, cluster

    def create(self, specs):
        """From names and specs, in their order. A spec may be just the entrypoint."""
        manifests = [
            {
                "apiVersion": labels.API_VERSION,
                "kind": labels.RUN_KIND,
                "metadata": {"name": name},
                "spec": {"cluster": self._cluster}
                | ({"entrypoint": spec} if isinstance(spec, str) else spec),
            }
            for name, spec in specs.items()
        ]
        self.namespace.kubectl("create", "--filename=-", input=yaml.safe_dump_all(manifests))
        return list(specs)

    def edit(self, name, **spec):
        patch = json.dumps({"spec": spec})
        self.namespace.kubectl("patch", "rayrun", name, "--type=merge", "--patch", patch)

    def status(self, name):
        return self.namespace.get("rayruns", name).get("status", {})

    def statuses(self):
        return {name_of(each): each.get("status", {}) for each in self.namespace.list("rayruns")}

    def wait_for(self, name, key, text):
        """Returns the status once that field holds the text."""

        def found():
            status = self.status(name)
            assert text in status.get(key, "") or not status.get("ended"), status
            return text in status.get(key, "") and status

        return wait_until(found, f"{text!r} in the {key} of {name}", interval=0.2)

    def results(self, names, timeout=TIMEOUT):
        """Their statuses, once they are history."""

        def have_ended():
            return not {*names} & {*self.namespace.names("rayruns", "!cluster.ray.io/finished")}

        wait_until(have_ended, f"the end of {len(names)} runs", timeout)
        statuses = self.statuses()
        return [statuses[name] for name in names]

    def result(self, name):
        return self.results([name])[0]
