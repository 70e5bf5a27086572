"""A STAND-IN for Redis, and for the pods that run our real choice of keys against it."""

from rayhelm.api import labels
from rayhelm.in_pod.redis_program import is_key_of
from simulation.api_server import RefusalError, with_metadata


class Redis:
    """It breaks a rule to remove keys that a head has, or that a later one asks for."""

    def __init__(self, world):
        self.world = world
        self.keys = {}
        """By address."""
        self.unreachable = set()
        self._removed = set()

    def sessions(self, address="redis:6379"):
        return {key.decode()[3:].partition("@")[0] for key in self.keys.get(address, ())}

    def store(self, head):
        if address := head.env.get("RAY_REDIS_ADDRESS"):
            key = f"RAY{head.session}@KV".encode()
            if key in self._removed and self.world.clusters[head.owner].resource:
                self.world.checks.broken(f"{head} asks for keys that were removed")
            self.keys.setdefault(address["value"], set()).add(key)

    def is_for(self, call):
        """These writes take no Lease."""
        return call.plural in ("jobs", "pods") and "-ray-redis-" in (call.name or "")

    def land(self, call):
        api, place = self.world.api, (call.plural, call.namespace, call.name)
        stored = api.get(*place)
        if call.verb == "create":
            if stored:
                raise RefusalError(409, "already exists")
            uid = f"{call.plural}-{api.version}"
            if call.plural == "pods":
                self.world.later(self.world.random.uniform(1, 8), self._run, place, uid)
            return api.put(call.plural, with_metadata(call.body, uid=uid))
        uid = call.body["preconditions" if call.verb == "delete" else "metadata"]["uid"]
        if not stored or stored["metadata"]["uid"] != uid:
            raise RefusalError(409 if stored else 404, "it is not that object")
        if call.verb == "patch":
            notes = stored["metadata"]["annotations"] | call.body["metadata"]["annotations"]
            return api.put(call.plural, with_metadata(stored, annotations=notes))
        self.world.later(1, self._collect, call.namespace, call.name)
        return api.put(call.plural, stored, exists=False)

    def _collect(self, namespace, name):
        api = self.world.api
        if (pod := api.get("pods", namespace, name)) and not api.get("jobs", namespace, name):
            api.put("pods", pod, exists=False)

    def _run(self, place, uid):
        self._collect(*place[1:])
        pod = self.world.api.get(*place)
        if not pod or pod["metadata"]["uid"] != uid:
            return
        [container] = pod["spec"]["containers"]
        [address] = [x["value"] for x in container["env"] if x["name"] == "RAY_REDIS_ADDRESS"]
        if address in self.unreachable:
            end = {"exitCode": 1, "message": "timed out\n"}
        else:
            end = {"exitCode": 0}
            self._remove(address, *container["args"])
        statuses = [{"name": labels.REDIS_SWEEP, "state": {"terminated": end}}]
        self.world.api.put("pods", {**pod, "status": {"containerStatuses": statuses}})

    def _remove(self, address, scope, name):
        keys = self.keys.get(address, set())
        doomed = {key for key in keys if is_key_of(key, name, scope == "cluster")}
        for pod in self.world.kubelet.pods():
            is_using = pod.is_head and pod.node and not pod.node.is_dead
            if is_using and f"RAY{pod.session}@KV".encode() in doomed:
                self.world.checks.broken(f"the keys of {pod} were removed under it")
        keys -= doomed
        self._removed |= doomed
