"""STAND-INS for one operator's connections, with what goes wrong on them."""

import asyncio
import math
from collections import Counter
from types import SimpleNamespace
from weakref import WeakKeyDictionary

from rayhelm.clients.gcs import GcsError, GcsTokenRefused, Owned, RayletUnreachable
from rayhelm.clients.gcs.use import Use
from rayhelm.clients.kube import ApiError
from rayhelm.in_pod.supervisor.plan import BUILDS_PORT
from rayhelm.operator.cluster.controller import ClusterController
from simulation import tls
from simulation.api_server import RefusalError
from simulation.dashboard import Dashboard

RAY_WITHOUT_AUTH = "trainer:old"
_GCS_TIMEOUT = 10
# The watch by which the clusters' controller learns of a spec.
_OF_CLUSTERS = ("rayclusters", "")


class Transport:
    """Takes the place of HTTP under the real client. It runs in the operator's threads."""

    def __init__(self, process):
        self.process, self.world = process, process.world
        self.credentials = SimpleNamespace(namespace="default")

    def decode(self, action, data):
        return data

    def send(self, action, path, *, query=None, body=None, timeout=30, tolerate=(), **_):
        process, loop = self.process, self.world.loop
        if path == "/apis/karpenter.sh":
            return SimpleNamespace(status=200 if self.world.has_karpenter else 404, data=None)
        within = path.partition("/v1/")[2].removeprefix(f"namespaces/{action.namespace}/")
        plural, name, *_ = [*within.split("/"), None]
        call = SimpleNamespace(
            process=process,
            verb=action.verb,
            plural=plural,
            namespace=action.namespace,
            name=name or (body or {}).get("metadata", {}).get("name"),
            body=body,
            query=query or {},
            sent=self.world.now,
        )
        fate = process.fate_of(call)
        # The server works on for a minute, unless the call says otherwise.
        patience = int(call.query.get("timeout", "60000ms").removesuffix("ms")) / 1000
        if fate.seconds > timeout:
            if fate.seconds <= patience and not fate.status:
                self.world.later(fate.seconds, self._land_unheard, call)
            loop.block(timeout)
            raise ApiError(0, "Cannot reach the API server: timed out.", action.verb, plural)
        loop.block(fate.seconds)
        try:
            if fate.status is not None:
                raise RefusalError(fate.status, fate.message)
            answer = self._land(call)
            if fate.answer is not None:
                raise RefusalError(fate.answer, "the answer was lost")
        except RefusalError as refusal:
            loop.block(0.002)
            if refusal.status in tolerate:
                return SimpleNamespace(status=refusal.status, data=None)
            raise action.refused(refusal.status, refusal.message) from None
        if fate.crashes:
            loop.call_soon(process.crash)
        loop.block(fate.answer_seconds)
        return SimpleNamespace(status=200, data=answer)

    def _land_unheard(self, call):
        try:
            self._land(call)
        except RefusalError:
            return

    def _land(self, call):
        api, process = self.world.api, self.process
        # The kernel closes a dead process's sockets, and the server then drops its calls.
        if process.sockets_closed and self.world.now > process.sockets_closed + 0.5:
            raise RefusalError(0, "the caller has gone")
        plural, place = call.plural, (call.namespace, call.name)
        if call.verb == "list":
            selector = call.query.get("labelSelector", "")
            items = [x for x in api.list(plural, call.namespace) if _selected(selector, x)]
            # The runs' controller makes the same call.
            process.saw(items if (plural, selector) == _OF_CLUSTERS and not process.runs else [])
            return {"items": items, "metadata": {"resourceVersion": str(api.version)}}
        if call.verb == "get":
            if found := api.get(plural, *place):
                return found
            raise RefusalError(404, "not found")
        if self.world.redis.is_for(call):
            return self.world.redis.land(call)
        self.world.checks.before_write(call)
        if call.verb == "create":
            answer = api.create(plural, call.body, "dryRun" in call.query)
        elif call.verb == "update":
            answer = api.replace(plural, call.body)
        elif call.verb == "delete":
            answer = api.delete(plural, *place, call.body)
        elif isinstance(call.body, dict):
            answer = api.patch_metadata(*place, call.body, plural)
        else:
            answer = api.set_status(plural, *place, call.body)
        self.world.checks.after_write(call, answer)
        return answer


class Watch:
    """Delivers in order, however late, and lists again after a break."""

    def __init__(self, process, plural, namespace, selector, sink):
        self.process, self.world = process, process.world
        self.plural, self.namespace, self.sink = plural, namespace, sink
        self.selector = selector
        self.is_open = self.is_stopped = False
        self.frozen_until = self._last_delivery = 0
        self._stream = 0
        self.world.api.watchers.append(self)
        self.world.later(0.01, self._list)

    def stop(self):
        if not self.is_stopped:
            self.is_stopped = True
            self.world.api.watchers.remove(self)

    def notify(self, plural, exists, obj, before):
        in_scope = self.namespace in (None, obj["metadata"]["namespace"])
        if self.is_open and plural == self.plural and in_scope:
            is_selected = _selected(self.selector, obj)
            if is_selected or (before and _selected(self.selector, before)):
                self._deliver([obj], self.sink.on_event, exists and is_selected, obj)

    def drop(self, seconds):
        """What was on its way is lost."""
        if self.is_open:
            self.is_open, self._stream = False, self._stream + 1
            self._fail(0)
            self.world.later(seconds, self._list)

    def _list(self):
        if self.is_stopped:
            return
        process, api = self.process, self.world.api
        if self.plural in process.may_not_list or self.world.now < process.cut_until:
            self._fail(403 if self.plural in process.may_not_list else 0)
            self.world.later(4, self._list)
            return
        items = [
            each for each in api.list(self.plural, self.namespace) if _selected(self.selector, each)
        ]
        self.is_open = True
        self._deliver(items, self._on_list, items, api.version)

    def _on_list(self, items, version):
        self.sink.on_list([self.sink.read(each) for each in items], version)
        self.sink.on_health(None)

    def _fail(self, status):
        error = ApiError(status, f"It may not list {self.plural}.", "list", self.plural)
        self._deliver([], self.sink.on_health, error)

    def _deliver(self, shown, callback, *arguments):
        loop, stream = self.world.loop, self._stream

        def arrive():
            if stream == self._stream and not self.is_stopped:
                self.process.saw(shown if self.sink.watch is ClusterController.watches[0] else [])
                if callback == self.sink.on_event:
                    callback(arguments[0], self.sink.read(arguments[1], arguments[0]))
                else:
                    callback(*arguments)

        soonest = loop.time() + self.world.random.uniform(0.001, 0.02)
        self._last_delivery = max(soonest, self.frozen_until, self._last_delivery + 1e-6)
        loop.call_at(self._last_delivery, arrive, context=self.process.context)


class Connections:
    def __init__(self, process):
        self.process = process

    def gcs(self, host, port, token, identify):
        return Gcs(self.process, host, token, identify)

    def dashboard(self, host, port, token):
        return Dashboard(self.process, host, token)

    async def tally(self, host, port, has_tls, service_uid):
        pod = _pod_at(self.process.world, host)
        is_there = bool(pod and self.process.reaches(pod))
        await asyncio.sleep(0.002 if is_there else 3)
        serve = is_there and pod.is_running and pod.node and pod.node.session.serve
        return serve.tally(pod, service_uid) if serve else None

    async def open(self, host, port):
        pod = _pod_at(self.process.world, host)
        if pod and not self.process.reaches(pod):
            await asyncio.sleep(5)
            raise TimeoutError
        if pod and pod.is_running and pod.builds and port == BUILDS_PORT:
            return pod.builds.connect()
        if not (pod and pod.is_running and pod.waker) or self.process.world.wakers_are_unreachable:
            raise ConnectionRefusedError
        return pod.waker.connect()

    async def is_listening(self, host, port):
        pod = _pod_at(self.process.world, host)
        is_there = bool(pod and self.process.reaches(pod))
        await asyncio.sleep(0.001 if is_there else 3.5)
        return (pod.is_head and bool(pod.node) and not pod.has_stopped) if is_there else None

    async def hold(self, host, port, on_open):
        await self.process.world.ray.hold_dashboard(_pod_at(self.process.world, host), on_open)


class Gcs:
    def __init__(self, process, host, token, identify=None):
        self.process, self.world, self.host, self.token = process, process.world, host, token
        self._identify = identify
        self._jobs_asked = WeakKeyDictionary()
        """When each task last had the jobs counted."""

    async def state(self):
        return await self._call(self.world.ray.state)

    async def use(self, with_all_jobs=False):
        def found(session):
            self._jobs_asked[asyncio.current_task()] = self.world.now
            ends = session.serve.jobs if session.serve else ()
            jobs = [f"job-{n}" for n, end in enumerate(ends) if end > self.world.now]
            jobs += [name for name, x in session.submitted.items() if x.task in session.work]
            actors = ["an actor" for x in session.work if x.is_detached and x.shape.resources]
            drivers, history = int(session.has_driver), (session.jobs, 0)
            return Use(jobs, drivers, actors, bool(session.serve), history)

        if self.world.ray.hides_its_users:
            raise GcsError("the list of actors took too long")
        return await self._call(found)

    async def job_ids(self):
        return await self._call(
            lambda session: list(session.submitted), is_aside=not self.process.runs
        )

    async def jobs(self, ids):
        def found(session):
            return [session.submitted[each].record for each in ids if each in session.submitted]

        return await self._call(found)

    async def connected_jobs(self):
        return await self._call(
            lambda session: {x for x, job in session.submitted.items() if job.mib}
        )

    async def cancel_job(self, job_id):
        await self._call(lambda session: self.world.jobs.cancel(session, job_id))

    async def jobs_on(self, node_id):
        return await self._call(
            lambda session: Counter(x.job for x in _node(session, node_id).tasks if not x.on_placed)
        )

    async def kills(self):
        def found(session):
            return {node.id: node.kills for node in session.nodes.values() if node.kills}, 0

        return await self._call(found)

    async def owned_on(self, node_id):
        node = await self._call(lambda session: _node(session, node_id))
        if not (node.session.has_driver or node.session.work):
            node.asked_what_it_owns = self.world.now
            return Owned(0, 0)
        if node.is_frozen or node.is_dead or self.world.raylets_are_unreachable:
            await asyncio.sleep(2)
            raise RayletUnreachable("the raylet did not answer")
        node.asked_what_it_owns = self.world.now
        return Owned(len(node.owned), 0)

    async def hosts_of_starting_actors(self):
        return await self._call(lambda _: set())

    async def drain_idle(self, node_id, message):
        asked = self._jobs_asked.get(asyncio.current_task(), math.inf)
        if (await self._call(lambda session: _node(session, node_id))).is_frozen:
            await asyncio.sleep(_GCS_TIMEOUT)
            raise GcsError("no answer")
        drain = self.world.ray.drain
        return await self._call(lambda session: drain(_node(session, node_id), asked))

    async def declare_dead(self, node_id, message):
        def declare(session):
            pod = _node(session, node_id).pod
            self.world.checks.declared_dead(pod)
            pod.has_stopped |= pod.is_reachable
            self.world.ray.leave(pod)

        await self._call(declare)

    async def was_drained(self, node_id):
        return await self._call(lambda session: _node(session, node_id).is_drained)

    async def versions(self):
        pod = _pod_at(self.world, self.host)
        return "2.10.0" if pod and pod.image == RAY_WITHOUT_AUTH else "2.61.0", "3.11.0"

    async def report(self, *_):
        pass

    async def report_config(self, *_):
        pass

    async def close(self):
        pass

    async def _call(self, answer, is_aside=False):
        """One that is aside draws no dice, so that seeds without runs keep their stories."""
        identity = self._identify and await self._identify()
        there, back = (0, 0) if is_aside else self.process.gcs_delays()
        if there:
            await asyncio.sleep(min(there, _GCS_TIMEOUT))
        pod = _pod_at(self.world, self.host)
        if pod and not self.process.reaches(pod):
            await asyncio.sleep(_GCS_TIMEOUT)
            raise GcsError("no answer")
        session = pod.node.session if pod and pod.node else None
        if self.process.is_dead or not session or session.head is not pod or there > _GCS_TIMEOUT:
            raise GcsError("no answer")
        if pod in self.world.unreachable_heads:
            raise GcsError("no route")
        if not tls.shake_hands(identity, pod.identity, self.host, self.world.now):
            raise GcsError("the handshake failed")
        if self.token != pod.token:
            raise GcsTokenRefused("it refused the token")
        result = answer(session)
        if back:
            await asyncio.sleep(min(back, _GCS_TIMEOUT))
        if back > _GCS_TIMEOUT:
            raise GcsError("no answer")
        return result


def _selected(selector, obj):
    if selector.startswith("!"):
        return not _selected(selector[1:], obj)
    key, _, value = selector.partition("=")
    found = obj["metadata"].get("labels", {}).get(key)
    return not selector or (found is not None and value in ("", found))


def _pod_at(world, host):
    name, _, namespace = host.partition(".")
    return world.kubelet.find(namespace, name)


def _node(session, node_id):
    return session.nodes[bytes.fromhex(node_id).decode()]
