"""A STAND-IN for the scheduler and the kubelet."""

import base64
import io
import json
import zipfile

from rayhelm.api import labels
from rayhelm.api.times import timestamp
from rayhelm.manifests.serve_code import KEY as CODE_KEY
from rayhelm.manifests.serve_code import VOLUME as CODE_VOLUME
from simulation import machines, tls
from simulation.api_server import owner_of, with_metadata
from simulation.builds import Builds
from simulation.waker import Waker
from support.start_script import plan_of

MISSING_IMAGE, TYPO = "missing:1", "typo"


class Pod:
    """What really goes on in a pod, whatever the API server shows of it."""

    def __init__(self, manifest, world):
        self._api, self.spec, now = world.api, manifest["spec"], world.now
        metadata, self.container = manifest["metadata"], manifest["spec"]["containers"][0]
        self.namespace, self.name, self.created = metadata["namespace"], metadata["name"], now
        self.owner, self.notes = owner_of(manifest), metadata["annotations"]
        self.labels, self.hostname = metadata["labels"], manifest["spec"].get("hostname")
        self.group = self.labels.get(labels.HOST_GROUP)
        self.is_gated, self.marks = bool(manifest["spec"].get("schedulingGates")), []
        self.role = metadata["labels"][labels.ROLE]
        self.type_name = metadata["labels"].get(labels.POD_TYPE)
        self.session, self.image = self.notes.get(labels.SESSION), self.container["image"]
        self.env = {each["name"]: each for each in self.container.get("env", [])}
        self.identity = self.tls_files = None
        self.token = self.node = self.state = self.deadline = self.waker = self.left = None
        self.builds = Builds(world, self) if labels.BUILD_ORDER in self.notes else None
        self.is_scheduled = self.is_running = self.has_ended = self.is_gone = False
        self.is_ready, self.answered = False, 0
        self.files = {}
        self.ip = f"{self.name}.{self.namespace}"
        self.probe = self.container.get("readinessProbe", {})
        self.has_proxy_probe = bool(self.probe.keys() & {"httpGet", "exec"})
        self.has_proxy_port = any(
            x["name"] == "proxy-serve" for x in self.container.get("ports", [])
        )
        self.is_harmed = False
        """Something other than the operator has done it harm."""
        self.is_silent = False
        """Its node no longer reports."""
        self.machine, self.is_unheard = None, False
        self.has_stopped = self.is_fenced = False
        """On a machine that is cut off, its processes outlast its removal."""
        self.unreported_end = self.claim = None

    @property
    def stored(self):
        return self._api.get("pods", self.namespace, self.name)

    @property
    def is_reachable(self):
        return self.machine.is_connected if self.machine else not self.is_silent

    @property
    def is_head(self):
        return self.role == labels.HEAD

    @property
    def keeps_state(self):
        return bool(self.env.keys() & {"RAY_REDIS_ADDRESS", "RAY_gcs_storage"})

    @property
    def is_live(self):
        return not (self.has_ended or self.deadline)

    @property
    def resources(self):
        return json.loads(self.env["RAY_OVERRIDE_RESOURCES"]["value"])

    def __repr__(self):
        return self.name


class Kubelet:
    def __init__(self, world):
        self.world = world
        self.history = []
        self.unschedulable = set()
        """Pod types for which there is no node."""
        self.nodes = {}
        """How many pods of a type have a node at once, where that is limited."""
        self.start_seconds, self.join_seconds = (0.2, 2), (0.1, 3)
        self.machines = []
        """Without any, each pod has a node to itself that never fails whole."""
        self._pods = {}

    def add_machines(self, count):
        self.machines = [machines.Machine(self.world, f"node-{n + 1}") for n in range(count)]
        return self.machines

    def pods(self, owner=None):
        return [pod for pod in self._pods.values() if owner in (None, pod.owner)]

    def find(self, namespace, name):
        return self._pods.get((namespace, name))

    def admit(self, manifest):
        pod = self._pods[manifest["metadata"]["namespace"], manifest["metadata"]["name"]] = Pod(
            manifest, self.world
        )
        self.history.append(pod)
        others = (each for each in self.pods(pod.owner) if each is not pod)
        if pod.hostname and any(each.hostname == pod.hostname for each in others):
            self.world.checks.broken(f"two pods are named {pod.hostname}")
        if pod.is_gated:
            self.world.kueue.enqueue(pod)
            self._show(pod, None)
        else:
            self.world.later(0.05, self._schedule, pod)

    def ungate(self, pod):
        stored = self.world.api.get("pods", pod.namespace, pod.name)
        self.world.api.put("pods", {**stored, "spec": {**stored["spec"], "schedulingGates": []}})
        pod.is_gated = False
        self.world.later(0.05, self._schedule, pod)

    def mark(self, pod, condition):
        pod.marks.append(condition | {"status": "True"})
        stored = self.world.api.get("pods", pod.namespace, pod.name)
        status = stored.get("status", {})
        conditions = [*status.get("conditions", []), pod.marks[-1]]
        self.world.api.put("pods", {**stored, "status": status | {"conditions": conditions}})

    def hosts_of(self, pod):
        return [each for each in self.history if pod.group and each.group == pod.group]

    def delete(self, manifest, grace):
        pod = self.find(manifest["metadata"]["namespace"], manifest["metadata"]["name"])
        if pod is None:
            return
        if grace == 0 or not pod.is_scheduled or pod.has_ended:
            self.remove(pod)
        elif not pod.deadline:
            pod.deadline = self.world.now + grace
            marks = {
                "deletionTimestamp": timestamp(pod.deadline),
                "deletionGracePeriodSeconds": grace,
            }
            self.world.api.put("pods", with_metadata(manifest, **marks))
            if not pod.is_silent:
                is_busy = self.world.ray.begin_shutdown(pod)
                stop = grace if is_busy else self.world.random.uniform(0.1, min(grace, 2))
                self.world.later(stop, lambda: pod.is_silent or self.remove(pod))

    def end(self, pod, code=1, message="rayhelm: Ray's raylet has ended."):
        if pod.has_ended or pod.is_gone:
            return
        if pod.is_silent:
            pod.unreported_end = pod.unreported_end or (code, message)
            pod.is_harmed |= code != 0
            if pod.is_reachable:
                pod.has_stopped = True
                self.world.ray.leave(pod)
            return
        pod.has_stopped = True
        pod.has_ended, pod.is_running, pod.left = True, False, self.world.now
        pod.is_harmed |= code != 0
        self.world.ray.leave(pod)
        state = {"terminated": {"exitCode": code, "message": message if code else ""}}
        state["terminated"]["finishedAt"] = timestamp(pod.left)
        self._show(pod, state, phase="Failed" if code else "Succeeded")

    def set_ready(self, pod, is_ready):
        if pod.is_silent and pod.is_head and not pod.is_gone:
            self.world.later(1, self.set_ready, pod, is_ready)
        elif pod.is_running and pod.is_ready != is_ready:
            pod.is_ready = is_ready
            self._show(pod, pod.state, phase="Running", is_up=True)

    def silence(self, pod):
        """Its node is cut off: nothing of it is heard again."""
        pod.is_silent = pod.is_harmed = True
        self.world.ray.freeze(pod)
        self.world.later(30, self.world.ray.leave, pod)

    def take_back_readiness(self, pod):
        """All that the node controller does to a pod."""
        status, pod.is_unheard = pod.stored["status"], True
        conditions = [
            x | {"status": "False"} if x["type"] == "Ready" else x for x in status["conditions"]
        ]
        self.world.api.put("pods", {**pod.stored, "status": status | {"conditions": conditions}})

    def hear_again(self, pod, has_rebooted):
        was_silent, pod.is_silent, pod.is_unheard = pod.is_silent, False, False
        if pod.is_gone:
            pod.has_stopped = True
            self.world.ray.leave(pod)
        elif not was_silent or pod.has_ended:
            return
        elif pod.deadline:
            self.world.later(1, self.remove, pod)
        elif not pod.is_running:
            self._show(pod, {"waiting": {"reason": "ContainerCreating"}})
            self.world.later(1, self._start, pod)
        elif has_rebooted:
            self.end(pod, 255, "")
        elif pod.unreported_end or pod.is_fenced or (pod.node and pod.node.is_dead):
            self.end(pod, *pod.unreported_end or ())
        else:
            self._show(pod, pod.state, phase="Running", is_up=pod.is_ready or not pod.is_head)
            self.world.ray.thaw(pod)

    def remove(self, pod):
        if not pod.is_gone:
            pod.has_stopped |= not (pod.machine and pod.is_silent and pod.machine.is_on)
            pod.is_gone, pod.is_running, pod.left = True, False, pod.left or self.world.now
            self.world.ray.leave(pod)
            del self._pods[pod.namespace, pod.name]
            api = self.world.api
            stored = api.get("pods", pod.namespace, pod.name)
            if is_held := bool(stored["metadata"].get("finalizers")):
                now = timestamp(self.world.now)
                stored = with_metadata(stored, deletionTimestamp=now, deletionGracePeriodSeconds=0)
            api.put("pods", stored, exists=is_held)

    def _schedule(self, pod):
        if pod.is_gone:
            return
        most = 0 if pod.type_name in self.unschedulable else self.nodes.get(pod.type_name)
        alike = (each for each in self._pods.values() if each.type_name == pod.type_name)
        machine = machines.choose(self.machines, pod) if self.machines else None
        is_full = most is not None and sum(each.is_scheduled for each in alike) >= most
        if is_full or (self.machines and not machine) or not self.world.volumes.can_mount(pod):
            pod.is_harmed = True
            self._show(pod, None)
            self.world.later(2, self._schedule, pod)
        else:
            pod.is_scheduled, pod.scheduled = True, self.world.now
            self._bind(pod, machine)
            self.world.later(self.world.random.uniform(*self.start_seconds), self._start, pod)

    def _bind(self, pod, machine):
        if machine:
            pod.machine = machine
            machine.take(pod)
        name = machine.name if machine else pod.spec.get("nodeName", f"node-of-{pod.name}")
        bound = {**pod.stored, "spec": pod.stored["spec"] | {"nodeName": name}}
        if pod.is_silent:
            since = timestamp(pod.scheduled)
            scheduled = {"type": "PodScheduled", "status": "True", "lastTransitionTime": since}
            self.world.api.put("pods", {**bound, "status": {"conditions": [scheduled]}})
        else:
            self._show(pod, {"waiting": {"reason": "ContainerCreating"}}, stored=bound)

    def _start(self, pod):
        if pod.is_gone or pod.is_silent or pod.is_running or not pod.is_live:
            return
        if not self.world.volumes.can_mount(pod):
            self.world.later(1, self._start, pod)
            return
        if pod.image == MISSING_IMAGE:
            pod.is_harmed = True
            self._show(pod, {"waiting": {"reason": "ImagePullBackOff"}})
            return
        if pod.role == labels.IMAGE_CHECK and not pod.builds:
            self.end(pod, code=0)
            return
        if source := pod.env.get("RAY_AUTH_TOKEN", {}).get("valueFrom", {}).get("secretKeyRef"):
            secret = self.world.api.get("secrets", pod.namespace, source["name"])
            if secret is None:
                pod.is_harmed = True
                self._show(pod, {"waiting": {"reason": "CreateContainerConfigError"}})
                self.world.later(3, self._start, pod)
                return
            pod.token = base64.b64decode(secret["data"][source["key"]]).decode()
        if tls.secret_of(pod):
            pod.tls_files = tls.mounted(pod, self.world.api)
            if not pod.tls_files:
                self.world.later(1, self._start, pod)
                return
        for volume in (
            x["secret"] for x in pod.spec.get("volumes", []) if x["name"] == CODE_VOLUME
        ):
            if not (secret := self.world.api.get("secrets", pod.namespace, volume["secretName"])):
                self.world.later(1, self._start, pod)
                return
            with zipfile.ZipFile(io.BytesIO(base64.b64decode(secret["data"][CODE_KEY]))) as packed:
                pod.files = {name: packed.read(name).decode() for name in packed.namelist()}
        pod.is_running, pod.state = True, {"running": {"startedAt": timestamp(self.world.now)}}
        pod.is_ready = not (pod.is_head or pod.has_proxy_probe)
        self._show(pod, pod.state, phase="Running", is_up=not pod.is_head)
        if pod.role == labels.WAKER:
            pod.waker = Waker(self.world, pod)
        elif pod.builds:
            pod.builds.build(lambda: self._start_ray(pod) if pod.is_head else self.end(pod, 0))
        elif pod.role != labels.GUARD:
            self.world.later(self.world.random.uniform(*self.join_seconds), self._start_ray, pod)

    def _start_ray(self, pod, tries=0):
        if not pod.is_running or pod.deadline:
            return
        if plan_of(pod.notes).setup_commands[:1] == [[TYPO, TYPO]]:
            self.end(pod, 127, "rayhelm: setup command 1 failed with exit code 127")
        elif self._lacks_a_peer(pod) or not pod.is_reachable:
            self.world.later(1, self._start_ray, pod, tries)
        elif pod.tls_files and not self._has_certificate(pod):
            self.world.later(0.3, self._start_ray, pod, tries)
        elif verdict := self.world.volumes.open(pod):
            self.end(pod, 1, verdict)
        elif self.world.ray.join(pod):
            if pod.is_head:
                self.world.later(0.3, self.set_ready, pod, True)
        elif tries < 20:
            self.world.later(3, self._start_ray, pod, tries + 1)
        else:
            self.end(pod, 1, "rayhelm: start command 1 failed with exit code 1")

    def _has_certificate(self, pod):
        pod.tls_files = tls.mounted(pod, self.world.api) or pod.tls_files
        pod.identity = pod.identity or tls.identity_of(pod, pod.tls_files)
        return pod.identity

    def _lacks_a_peer(self, pod):
        """The start script waits until each peer's name is known, as it is once that one runs."""
        known = sum(bool(each.state) for each in self.hosts_of(pod))
        return pod.group and known < int(pod.labels[labels.HOSTS])

    def _show(self, pod, state, phase="Pending", is_up=False, stored=None):
        scheduled = {"type": "PodScheduled", "status": str(pod.is_scheduled), "message": "no node"}
        if pod.is_gated:
            scheduled["reason"] = "SchedulingGated"
        if pod.is_scheduled:
            scheduled["lastTransitionTime"] = timestamp(pod.scheduled)
        status = {
            "phase": phase,
            "conditions": [scheduled, {"type": "Ready", "status": str(is_up and pod.is_ready)}],
        }
        status["conditions"] += [{**status["conditions"][1], "type": "ContainersReady"}, *pod.marks]
        if state:
            container = {"name": pod.container["name"], "image": pod.image, "started": is_up}
            status["containerStatuses"] = [container | {"state": state}]
        if phase != "Pending":
            status |= {"podIP": pod.ip, "podIPs": [{"ip": pod.ip}]}
        stored = stored or pod.stored
        if stored.get("status") != status and not pod.is_silent:
            self.world.api.put("pods", {**stored, "status": status})
