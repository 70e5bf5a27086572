"""A STAND-IN for the API server. Stored objects are never changed in place."""

import base64
import itertools

from rayhelm.api import labels
from rayhelm.api.times import timestamp

ANNOTATION_BYTES = 256 * 2**10
OUR_KINDS = ("rayclusters", "rayservices", "rayruns")
CLAIMS = "persistentvolumeclaims"
_OWNED = ("pods", "services", "secrets", "poddisruptionbudgets", "rayclusters", "networkpolicies")
_OWNED += (CLAIMS,)
_OF_RUNS = ("rayruns", "jobs", "cronjobs", "configmaps")


class RefusalError(Exception):
    def __init__(self, status, message):
        self.status, self.message = status, message


def with_metadata(obj, **changes):
    return {**obj, "metadata": {**obj["metadata"], **changes}}


def owner_of(obj):
    return next((owner["uid"] for owner in obj["metadata"].get("ownerReferences", [])), None)


class ApiServer:
    def __init__(self, world):
        self.world = world
        self.objects = {plural: {} for plural in (*_OWNED, *_OF_RUNS, "leases", "rayservices")}
        self.version = 1
        self.events = []
        self.watchers = []
        self.pod_quota = None
        self.refuses_affinities = False
        self._uids = itertools.count(1)

    def get(self, plural, namespace, name):
        return self.objects[plural].get((namespace, name))

    def list(self, plural, namespace=None):
        return [obj for key, obj in self.objects[plural].items() if namespace in (None, key[0])]

    def put(self, plural, obj, exists=True):
        self.version += 1
        obj = with_metadata(obj, resourceVersion=str(self.version))
        key = obj["metadata"]["namespace"], obj["metadata"]["name"]
        before = self.objects[plural].get(key)
        if exists:
            self.objects[plural][key] = obj
        else:
            del self.objects[plural][key]
            if plural == "pods" and self.get("secrets", key[0], labels.token_copy_name(key[1])):
                self.world.later(1, self.collect_garbage)
        for watcher in self.watchers:
            watcher.notify(plural, exists, obj, before)
        return obj

    def create(self, plural, obj, dry_run=False):
        metadata = obj["metadata"]
        if plural == "events":
            self.events.append(obj)
            return obj
        if plural == "pods":
            self._admit(obj)
            obj = _with_default_tolerations(self.world.kueue.mutate(obj))
        if self.get(plural, metadata["namespace"], metadata.get("name")):
            raise RefusalError(409, "already exists")
        if dry_run:
            return obj
        if text := obj.get("stringData"):
            data = {key: base64.b64encode(value.encode()).decode() for key, value in text.items()}
            obj = {**obj, "data": data}
        created = timestamp(self.world.now)
        obj = with_metadata(obj, uid=f"uid-{next(self._uids)}", creationTimestamp=created)
        obj = self.put(plural, with_metadata(obj, generation=1) if plural in OUR_KINDS else obj)
        if plural == "rayclusters" and owner_of(obj):
            self.world.adopt(obj)
        if plural == "pods":
            self.world.kubelet.admit(obj)
        if owner_of(obj):
            self.world.later(2, self.collect_garbage)
        return obj

    def replace(self, plural, obj):
        metadata = obj["metadata"]
        stored = self._existing(plural, metadata["namespace"], metadata["name"])
        if any(metadata[key] != stored["metadata"][key] for key in ("uid", "resourceVersion")):
            raise RefusalError(409, "the object has been modified")
        if plural == "rayclusters":
            self.world.clusters[metadata["uid"]].note_spec(obj["spec"])
            generation = stored["metadata"]["generation"] + (obj["spec"] != stored["spec"])
            obj = with_metadata(obj, generation=generation)
        return self.put(plural, obj)

    def patch_metadata(self, namespace, name, patch, plural="pods"):
        obj = self._existing(plural, namespace, name)
        if patch["metadata"].get("uid") not in (None, obj["metadata"]["uid"]):
            raise RefusalError(422, "uid is immutable")
        if patch["metadata"].get("resourceVersion") not in (
            None,
            obj["metadata"]["resourceVersion"],
        ):
            raise RefusalError(409, "the object has been modified")
        if plural == CLAIMS:
            self.world.volumes.check_growth(obj, patch)
        if "finalizers" in patch["metadata"]:
            if self.world.kubelet.find(namespace, name):
                self.world.checks.broken(f"{name} lost its finalizer before it had gone")
            self.lift_finalizers(namespace, name)
            return obj
        for key in ("annotations", "labels"):
            merged = obj["metadata"].get(key, {}) | patch["metadata"].get(key, {})
            obj = with_metadata(obj, **{key: {k: v for k, v in merged.items() if v is not None}})
        _check_annotations(obj)
        if "spec" in patch:
            obj = {**obj, "spec": obj["spec"] | patch["spec"]}
        return self.put(plural, obj)

    def lift_finalizers(self, namespace, name):
        if pod := self.get("pods", namespace, name):
            self.put("pods", pod, exists=False)

    def set_status(self, plural, namespace, name, operations):
        cluster = self._existing(plural, namespace, name)
        if operations[0]["value"] != cluster["metadata"]["uid"]:
            raise RefusalError(422, "the test of the uid failed")
        if operations[2:] and operations[2]["value"] != cluster["metadata"]["resourceVersion"]:
            raise RefusalError(409, "the object has been modified")
        return self.put(plural, {**cluster, "status": operations[1]["value"]})

    def delete(self, plural, namespace, name, options=None):
        obj = self._existing(plural, namespace, name)
        options = options or {}
        for key, value in options.get("preconditions", {}).items():
            if value not in (None, obj["metadata"][key]):
                raise RefusalError(409, "a precondition failed")
        if plural == "pods":
            grace = options.get("gracePeriodSeconds")
            self.world.kubelet.delete(obj, 30 if grace is None else grace)
        elif plural == CLAIMS:
            self.world.volumes.delete(obj)
        else:
            self.put(plural, obj, exists=False)
            self.world.later(self.world.random.uniform(0, 2), self.collect_garbage)
        return obj

    def collect_garbage(self):
        owners = {x["metadata"]["uid"] for kind in OUR_KINDS for x in self.list(kind)} | {None}
        owners |= {pod["metadata"]["uid"] for pod in self.list("pods")}
        owners |= {x["metadata"]["uid"] for kind in ("jobs", "configmaps") for x in self.list(kind)}
        for plural in _OWNED:
            for obj in self.list(plural):
                if owner_of(obj) not in owners and "deletionTimestamp" not in obj["metadata"]:
                    self.delete(plural, obj["metadata"]["namespace"], obj["metadata"]["name"])

    def _existing(self, plural, namespace, name):
        if obj := self.get(plural, namespace, name):
            return obj
        raise RefusalError(404, "not found")

    def _admit(self, pod):
        _check_annotations(pod)
        if pod["spec"].get("serviceAccountName") == "forbidden":
            raise RefusalError(403, "a policy forbids this account")
        if self.refuses_affinities and "affinity" in pod["spec"]:
            raise RefusalError(400, "a webhook allows no such key in a node affinity")
        if self.pod_quota is not None:
            others = self.list("pods", pod["metadata"]["namespace"])
            phases = [each.get("status", {}).get("phase") for each in others]
            if sum(phase not in ("Failed", "Succeeded") for phase in phases) >= self.pod_quota:
                raise RefusalError(403, f"exceeded quota: pods, limited: pods={self.pod_quota}")


def _with_default_tolerations(pod):
    own = pod["spec"].get("tolerations", [])
    keys = {"node.kubernetes.io/unreachable", "node.kubernetes.io/not-ready"}
    added = [
        {"key": key, "tolerationSeconds": 300} for key in sorted(keys - {x.get("key") for x in own})
    ]
    return {**pod, "spec": pod["spec"] | {"tolerations": [*own, *added]}}


def _check_annotations(pod):
    if sum(len(k) + len(v) for k, v in pod["metadata"]["annotations"].items()) > ANNOTATION_BYTES:
        raise RefusalError(422, "metadata.annotations: Too long")
