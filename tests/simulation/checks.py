"""What must hold at every moment. It judges by what happens, not by what the operator saw."""

import functools
import hashlib
import json
import logging
import re

from rayhelm.api import labels
from rayhelm.api import run_marks as marks
from rayhelm.manifests import template_hash
from rayhelm.manifests.serve_code import KEY as CODE_KEY
from rayhelm.validation.check import check_cluster
from simulation.api_server import CLAIMS, owner_of

_OVERDUE_SECONDS = 30
_STATUS_PATCH = "patch", "rayclusters"
_FAILURE = re.compile(r"(?:Head|Worker) (\S+): (?!cannot be deleted)")


@functools.lru_cache(maxsize=256)
def _resolved(name, text):
    cluster, _ = check_cluster(name, json.loads(text))
    types = [cluster.head, *cluster.workers.values()] if cluster else []
    return cluster, {each.name: template_hash(cluster, each) for each in types}


def resolved(cluster, spec):
    """The spec with its defaults, or None if it is invalid; and its types' template hashes."""
    return _resolved(cluster.name, json.dumps(spec))


class Checks:
    def __init__(self, world):
        self.world = world
        self.violations = []
        self.trace = hashlib.sha256()
        """Of every write and its time, to show that a seed replays exactly."""
        self.log_handler = logging.Handler(logging.ERROR)
        self.log_handler.emit = lambda record: self.broken(logging.Formatter().format(record))

    def broken(self, what):
        self.violations.append(f"At {self.world.loop.time():.3f} s: {what}")
        self.world.loop.stop()

    def before_write(self, call):
        self.trace.update(f"{self.world.now} {call.verb} {call.plural} {call.name}".encode())
        leader = self.world.leader(call.namespace, _lease_of(call))
        if (
            call.plural != "leases"
            and leader != call.process.identity
            and not self._is_history(call)
        ):
            self.broken(f"{call.process.identity}: {call.verb} {call.plural} landed under {leader}")
        if (call.verb, call.plural) == ("delete", "pods"):
            self._check_deletion(call)
        if (call.verb, call.plural) == ("delete", CLAIMS):
            self._check_claims_deletion(call)

    def after_write(self, call, answer):
        if (call.verb, call.plural) == ("create", "pods") and "dryRun" not in call.query:
            self._check_creation(call, self.world.kubelet.find(call.namespace, call.name))
        if (call.verb, call.plural) == ("patch", "pods"):
            self._check_loss(call)
        self._check_no_token(call)
        if call.plural == "events" and answer["type"] == "Warning":
            self._check_failure(answer)

    def job_begins(self, job):
        world = self.world
        if job.run and any(each.is_running for each in world.jobs.of(job.run)):
            self.broken(f"two attempts of {job.run} overlap")
        series = job.record.id.rpartition("-")[0]
        others = [
            x
            for x in world.jobs.all
            if x.is_running and x.run and x.node.pod.owner == job.node.pod.owner
        ]
        records = (world.api.get("rayruns", job.node.pod.namespace, x.run) for x in others)
        # The attempt of a deleted record is beyond the queue once its head is lost. So is a last
        # try on a machine that is cut off.
        others = [
            x
            for x, record in zip(others, records, strict=True)
            if record and x.session is job.session and not x.node.pod.is_gone
        ]
        if series.endswith(("forbid", "replace")) and any(
            x.record.id.startswith(series) for x in others
        ):
            self.broken(f"two runs of {series} overlap")
        limit = world.clusters[job.node.pod.owner].spec.get("maxConcurrentRuns")
        if job.run and len(others) >= _or_all(limit):
            self.broken(f"{job.run} passes maxConcurrentRuns")

    def _is_history(self, call):
        """Its upkeep takes no Lease."""
        stored = call.plural == "rayruns" and self.world.api.get(
            "rayruns", call.namespace, call.name
        )
        return stored and marks.FINISHED in stored["metadata"].get("labels", {})

    def drained(self, node, jobs_asked):
        session, pod = node.session, node.pod
        # What begins between the operator's last look and the drain is beyond any operator.
        was_known = any(since < node.asked_what_it_owns for since in node.owned)
        was_not_asked = node.owned and node.asked_what_it_owns < self.world.now - 25
        if was_known or was_not_asked:
            self.broken(f"{pod} was drained while it owned an object")
        if pod.is_head and session.has_driver and session.job_began < jobs_asked:
            self.broken(f"the head {pod} was drained under a job")

    def declared_dead(self, pod):
        has_had_its_grace = pod.deadline and self.world.now > pod.deadline - 1
        if not (pod.is_gone or has_had_its_grace or _is_written_off(pod)):
            self.broken(f"Ray was told that {pod} is dead")

    def _check_loss(self, call):
        pod = self.world.kubelet.find(call.namespace, call.name)
        if pod and labels.LOST in call.body["metadata"].get("labels", {}):
            pod.is_harmed = True
            is_of_no_use = not pod.is_reachable or not pod.node or pod.node.is_dead
            if not (pod.deadline or (pod.is_silent and is_of_no_use)):
                self.broken(f"{pod} was called lost")

    def head_starts(self, pod, session):
        """With Redis, the last one must have stopped writing."""
        for old in (node.pod for node in session.nodes.values() if node.pod.is_head):
            if not (old.has_stopped or old.is_fenced or not old.machine.is_on):
                self.broken(f"{old} and {pod} share one state")

    def _specs_in_force(self, call, cluster):
        """Those that the caller may have gone by: the last it had heard of, and all later."""
        heard = call.process.generations.get(cluster.uid, [])
        generation = max((each for at, each in heard if at < call.sent - 0.5), default=1)
        specs = [resolved(cluster, spec)[0] for _, spec in cluster.history]
        return list(
            filter(None, specs[generation - 1 :] if all(specs[generation - 1 :]) else specs)
        )

    def _check_creation(self, call, pod):
        cluster, now = self.world.clusters[pod.owner], self.world.now
        alike = [
            other
            for other in cluster.pods
            if other.role == pod.role
            and not other.has_ended
            and not _is_written_off(other)
            and not (other.deadline and now > other.deadline + _OVERDUE_SECONDS - 1)
        ]
        if pod.is_head and len(alike) > 1:
            self.broken(f"two heads: {alike}")
        of_type = sum(other.type_name == pod.type_name for other in alike)

        # A call in flight may land among pods that a later spec allowed.
        specs = [spec for spec in self._specs_in_force(call, cluster) if not spec.spec.suspend]
        types = [spec.workers[pod.type_name] for spec in specs if pod.type_name in spec.workers]
        is_within = any(of_type <= each.max_workers for each in types) and any(
            len(alike) <= _or_all(spec.spec.max_workers) for spec in specs
        )
        if not (is_within if pod.role == labels.WORKER else specs):
            self.broken(f"{pod} passes a limit, beside {alike}")
        if pod.role == labels.WORKER and not any(_can_pay(spec, alike) for spec in specs):
            self.broken(f"{pod} passes maxCost, beside {alike}")

    def _check_deletion(self, call):
        pod = self.world.kubelet.find(call.namespace, call.name)
        stored = self.world.api.get("pods", call.namespace, call.name)
        if pod is None or pod.deadline or _is_written_off(pod):
            return
        if not pod.node or pod.node.is_dead or pod.node.is_drained:
            return
        if call.body["preconditions"]["resourceVersion"] not in (
            None,
            stored["metadata"]["resourceVersion"],
        ):
            return
        cluster, session = self.world.clusters[owner_of(stored)], pod.node.session
        # Ray's own helper actors ask for nothing.
        late = [each.task for each in session.submitted.values() if each.was_late]
        work = [x for x in session.work if (x.shape.resources or x.on_placed) and x not in late]
        is_busy = work or session.has_driver if pod.is_head else pod.node.tasks
        if not (is_busy or pod.node.owned) or not cluster.resource:
            return
        if not self._may_end_work(call, cluster, pod):
            self.broken(f"{pod} was deleted while it was busy")

    def _check_claims_deletion(self, call):
        claim = self.world.api.get(CLAIMS, call.namespace, call.name)
        if not claim or claim["metadata"]["uid"] != call.body["preconditions"]["uid"]:
            return
        specs = self._specs_in_force(call, self.world.clusters[owner_of(claim)])
        fitting = None, claim["spec"].get("storageClassName")
        if all(each.volume and each.volume.storage_class_name in fitting for each in specs):
            self.broken(f"the claim {call.name} was deleted unasked")

    def _may_end_work(self, call, cluster, pod):
        specs, head = self._specs_in_force(call, cluster), pod.node.session.head
        if any(spec.spec.suspend for spec in specs):
            return True
        others = (each for each in self.world.kubelet.hosts_of(pod) if each is not pod)
        if any(each.is_harmed and _is_lost(each) for each in others):
            return True
        if pod.is_head and not pod.is_ready:
            # All that it has is what Redis gave it, and that stays there.
            return True
        if head is None or head.deadline or _is_written_off(head) or head.node.is_drained:
            # With Redis it could have gone on, unless the next head starts afresh.
            lasting = (resolved(cluster, spec)[0] for _, spec in cluster.history)
            kinds = {_state_of(each) for each in lasting if each}
            is_given_up = cluster.uid in self.world.volumes.given_up
            return not pod.session.startswith(cluster.uid) or len(kinds) > 1 or is_given_up
        deadlines = [each.spec.upgrade.deadline_minutes for each in specs]
        waited = self.world.now - _first_unwanted(cluster, head if head.deadline else pod)
        return any(minutes is not None and waited >= 60 * minutes for minutes in deadlines)

    def _check_no_token(self, call):
        if (
            call.plural in ("events", "rayservices", "rayruns")
            or (call.verb, call.plural) == _STATUS_PATCH
        ):
            tokens, text = {pod.token for pod in self.world.kubelet.pods()}, str(call.body)
            if any(token in text for token in tokens if token and len(token) > 8):
                self.broken(f"a token stands in {text}")

    def _check_failure(self, event):
        named = _FAILURE.match(event["message"])
        if named is None or named[1] == "of":
            return
        pod = next((each for each in self.world.kubelet.history if each.name == named[1]), None)
        cluster = self.world.clusters[event["involvedObject"]["uid"]]
        if pod is None:
            self.broken(f"a pod that was never made has failed: {event['message']}")
        elif event["reason"] == "OutOfMemory":
            if not pod.node.kills:
                self.broken(f"no process of {pod} was killed: {event['message']}")
        elif not (pod.is_harmed or cluster.token_changed or not cluster.resource):
            self.broken(f"a sound pod is said to have failed: {event['message']}")


def _state_of(spec):
    return spec.head.image, str(spec.spec.fault_tolerance.redis), str(spec.fixed_volume)


def _lease_of(call):
    body = call.body if isinstance(call.body, dict) else {}
    own_labels = body.get("metadata", {}).get("labels", {})
    is_for_tls = str(call.name).endswith(("-ray-tls", "-ray-authority"))
    is_for_a_run = {
        "pods": marks.POD_NEWS in body.get("metadata", {}).get("annotations", {}),
        "secrets": call.verb == "delete" and not is_for_tls,
        "events": body.get("involvedObject", {}).get("kind") == labels.RUN_KIND,
    }.get(call.plural, call.plural in ("rayruns", "jobs"))
    if is_for_a_run:
        return labels.RUNS_LEASE
    is_for_a_service = {
        "pods": call.verb == "patch" and own_labels.keys() == {labels.SERVES},
        "rayclusters": call.verb != "patch",
        "rayservices": True,
        "secrets": labels.SERVICE in own_labels or CODE_KEY in body.get("data", {}),
        "networkpolicies": False,
        CLAIMS: False,
        "events": body.get("involvedObject", {}).get("kind") == labels.SERVICE_KIND,
    }.get(call.plural, labels.SERVICE in own_labels or call.verb == "delete")
    return labels.SERVICES_LEASE if is_for_a_service else labels.OPERATOR_LEASE


def _is_written_off(pod):
    """`_check_loss` has judged that. It is out of its Services too."""
    own = pod.stored["metadata"]["labels"] if pod.stored else {}
    return labels.LOST in own and not own.keys() & {
        labels.COMPONENT if pod.is_head else None,
        labels.SERVES,
    }


def _is_lost(pod):
    """And not drained by an operator, after which the rest of its group must be left to finish."""
    is_over = pod.is_gone or not pod.is_live or pod.is_silent
    return is_over and not (pod.node and pod.node.is_drained)


def _or_all(limit):
    return float("inf") if limit is None else limit


def _can_pay(spec, pods):
    cost = sum(spec.workers[pod.type_name].cost for pod in pods if pod.type_name in spec.workers)
    return cost <= _or_all(spec.spec.max_cost) + 1e-6


def _first_unwanted(cluster, pod):
    """The earliest that any reading of the specs could call the pod outdated."""
    times = [cluster.token_changed] if pod.is_head and cluster.token_changed else []
    for at, spec in cluster.history:
        valid, hashes = resolved(cluster, spec)
        differs = hashes.get(pod.type_name) != pod.notes[labels.TEMPLATE_HASH]
        ended = next((later for later, _ in cluster.history if later > at), float("inf"))
        # A stale operator may go by a spec for as long as a watch can stay silent.
        is_concerned = at > pod.created or ended > pod.created - 60
        if valid and is_concerned and (differs or not pod.is_head):
            times.append(max(at, pod.created))
    return min(times, default=float("inf"))
