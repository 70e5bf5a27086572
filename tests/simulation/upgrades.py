"""A release in the simulation: real `helm template`, and STAND-INS for Helm's apply and for `Kube`.

The stand-in for `Kube` can only read, so `diff` cannot change anything unnoticed.
"""

import copy
import json
import re

from rayhelm.api import labels
from rayhelm.api import run_marks as marks
from rayhelm.clients.kube import MissingRight
from rayhelm.sdk.diff import diff, load_values
from rayhelm.sdk.target import Target
from simulation.api_server import with_metadata
from support.chart import hook_of, render

NAMESPACE, RELEASE = "team", "demo"
_PLURALS = {
    "ConfigMap": "configmaps",
    "RayCluster": "rayclusters",
    "RayService": "rayservices",
    "Job": "jobs",
    "CronJob": "cronjobs",
}
_TERM = re.compile(r"(!?)([\w./-]+)(?:=([\w.-]+)| in \(([^)]*)\))?")


class ReadOnlyKube:
    def __init__(self, api):
        self._api, self.forbidden = api, set()

    def get(self, kind, namespace, name):
        self._allow("get", kind)
        return copy.deepcopy(self._api.get(kind.plural, namespace, name))

    def list(self, kind, namespace, selector=""):
        self._allow("list", kind)
        found = self._api.list(kind.plural, namespace)
        return copy.deepcopy([each for each in found if _is_selected(each, selector)])

    def _allow(self, verb, kind):
        if kind.plural in self.forbidden:
            raise MissingRight(403, f"ann may not {verb} {kind.plural}.", verb, kind.resource)


def _is_selected(obj, selector):
    own = obj["metadata"].get("labels", {})
    for negated, key, value, choices in _TERM.findall(selector):
        allowed = (value or choices).split(",") if value or choices else None
        if (key in own and (allowed is None or own[key] in allowed)) == bool(negated):
            return False
    return True


class Release:
    def __init__(self, world, folder):
        self.world, self.file, self.values = world, folder / "values.yaml", {}
        self.target = Target(ReadOnlyKube(world.api), NAMESPACE)
        self._installed = set()
        world.start_operator(ray_services=True, ray_runs=True)

    def write(self, values):
        self.file.write_text(json.dumps(values))
        return str(self.file)

    def diff(self, values):
        checked = load_values([self.write(values)], RELEASE)
        assert not [str(each) for each in checked.findings if each.is_error]
        return diff(self.target, checked, RELEASE)[0]

    def upgrade(self, values):
        rendered = render(values, "--namespace", NAMESPACE, name=RELEASE)
        objects = {
            (_PLURALS[each["kind"]], each["metadata"]["name"]): each
            for each in rendered
            if each["kind"] in _PLURALS and not hook_of(each)
        }
        for (plural, _), each in objects.items():
            packages = each.get("spec", {}).get("packages", [])
            self.world.index |= dict.fromkeys(packages, "1")
            self._apply(plural, each)
        for plural, name in self._installed - objects.keys():
            self._delete(plural, name)
        self._installed, self.values = set(objects), values

    def _apply(self, plural, obj):
        api = self.world.api
        if not (stored := api.get(plural, NAMESPACE, obj["metadata"]["name"])):
            made = api.create(plural, obj)
            if plural == "rayclusters":
                self.world.adopt(made)
        elif plural == "rayclusters":
            api.replace(plural, stored | {"spec": obj["spec"]})
        else:
            body = {key: obj[key] for key in ("spec", "data") if key in obj}
            generation = stored["metadata"].get("generation", 0) + (stored | body != stored)
            notes = stored["metadata"].get("annotations", {}) | obj["metadata"].get(
                "annotations", {}
            )
            api.put(plural, with_metadata(stored, generation=generation, annotations=notes) | body)

    def _delete(self, plural, name):
        api = self.world.api
        gone = api.delete(plural, NAMESPACE, name)["metadata"]["uid"]
        for job in api.list("jobs"):
            if any(x["uid"] == gone for x in job["metadata"].get("ownerReferences", [])):
                api.delete("jobs", NAMESPACE, job["metadata"]["name"])

    @property
    def resources(self):
        """Those that Helm has made, by name."""
        kinds = ("rayclusters", "rayservices")
        return {
            x: self.world.api.get(kind, NAMESPACE, x)
            for kind, x in self._installed
            if kind in kinds
        }

    @property
    def pods(self):
        """The heads and the workers that are not leaving, by name."""
        roles = (labels.HEAD, labels.WORKER)
        return {x.name: x for x in self.world.kubelet.pods() if x.role in roles and x.is_live}

    @property
    def runs(self):
        """The status of each record of an entry of `jobs`, by name."""
        records = self.world.api.list("rayruns")
        of_jobs = (each for each in records if marks.JOB in each["metadata"].get("labels", {}))
        return {each["metadata"]["name"]: each.get("status", {}) for each in of_jobs}

    def settle(self, seconds=900):
        """Returns the strategy of each rollout that a status showed meanwhile, by service."""
        strategies = {}

        def is_settled():
            for name, each in self.resources.items():
                if rollout := each.get("status", {}).get("serve", {}).get("rollout"):
                    strategies[name] = rollout["strategy"]
            return all(map(_is_settled, self.resources.values()))

        self.world.run(1)
        self.world.until(is_settled, seconds, step=0.5, about=self.resources)
        self.world.run(8)
        return strategies


def _is_settled(resource):
    status = resource.get("status", {})
    holding = {each["type"] for each in status.get("conditions", []) if each["status"] == "True"}
    serve = status.get("serve", {})
    if status.get("observedGeneration") != resource["metadata"]["generation"]:
        return False
    if resource["spec"].get("suspend"):
        return status["phase"] == "Suspended"
    is_alone = not serve.get("rollout") and len(serve.get("clusters", [])) <= 1
    return is_alone and holding >= {"Ready", "UpToDate", "MinWorkersReady"}
