"""A soak on three nodes that are powered off, cut off and drained, under tasks, runs and requests.

Its clients are on a fourth, which never fails.
"""

import random
import time
from collections import Counter

from rayhelm_ci.bench.serve.load import CODE, WITH_CODE, config
from rayhelm_ci.nodes import API_PORT
from support.chart import remains
from support.images import image
from support.jobs import SMALL_PODS, Job
from support.machines import is_tainted, processes_on
from support.pods import is_leaving
from support.ray_runs import Runs
from support.serving import PATIENT_SERVE, Load, RayService
from support.shell import wait_until

_HEAD = {"rayHeadType": {"memory": "3Gi", "rayResources": {"CPU": 0}}}
_MOST_WORKERS = 2
# Outside Ray, it prints what each attempt tells it.
_LEDGER = """
import socketserver, sys
class Line(socketserver.StreamRequestHandler):
    timeout = 2
    def handle(self):
        sys.stdout.write(self.rfile.readline().decode())
socketserver.ThreadingTCPServer(("", 9000), Line).serve_forever()
"""
_RUN = """
import json, os, socket, sys, time, ray
name, ledger = sys.argv[1:]
attempt = json.loads(os.environ["RAY_JOB_CONFIG_JSON_ENV_VAR"])["metadata"]["rayhelm/attempt"]
def note(what):
    with socket.create_connection((ledger, 9000)) as line:
        line.sendall(f"{name} {attempt} {what}\\n".encode())
@ray.remote(max_retries=-1)
def square(number):
    time.sleep(1)
    return number * number
note("began")
ray.init()
squares = ray.get([square.remote(number) for number in range(40)])
note("right" if squares == [number * number for number in range(40)] else "wrong")
"""
# How long each lasts. Kubernetes never notices the short ones.
_FAULTS = [
    ("power-off", 80),
    ("power-off", 80),
    ("reboot", 5),
    ("cut-off", 90),
    ("short cut", 25),
    ("cut from the API", 70),
    ("drain", 0),
]
# Requests fail until Kubernetes has marked the node, and its Service has followed.
_MARK_SECONDS = 60
# The client's node remembers a connection that hung for this long. A new one that gets its source
# port follows it to the dead pod, whatever the Service says. Only a few find a follower.
_CONNTRACK_SECONDS, _MOST_FOLLOWERS = 120, 0.15


class MachineSoak:
    def __init__(self, namespace, machines, seed):
        self.namespace, self.machines, self.random = namespace, machines, random.Random(seed)
        command = ["python", "-uc", _LEDGER]
        ledger = namespace.start_pod("ledger", image("ray"), command, node=machines.steady)
        self._address = ledger["status"]["podIP"]
        self._install()
        self.runs, self.specs = Runs(namespace, "batch"), {}
        self.faults, self.requests, self.failed = Counter(), Counter(), Counter()
        self.excused, self.late = [], []
        """The requests that failed while a node was dead and unnoticed, and the others."""

    def _install(self):
        tick = {"entrypoint": "sleep 20", "schedule": "* * * * *", "retries": 5, "keepRuns": 100}
        batch = {
            "operator": {"rayServices": True},
            "podTypes": _HEAD | {"cpu": {"maxWorkers": _MOST_WORKERS}},
            "jobs": {"tick": tick},
        }
        served = {
            "clusterOnly": True,
            "podTypes": _HEAD | {"cpu": {"memory": "2Gi", "maxWorkers": 3}},
            "podDefaults": {"podConfig": WITH_CODE, "env": PATIENT_SERVE},
            "serve": {"config": config(num_replicas=2), "drainSeconds": 5},
        }
        self.namespace.apply(CODE)
        self.releases = [
            self.namespace.install(SMALL_PODS, batch, name="batch"),
            self.namespace.install(served),
        ]
        self.cluster, self.service = self.releases[0].cluster, RayService(self.namespace, "demo")
        self._wait_whole()
        self.load = Load(self.service, 24 * 3600, self.machines.steady)

    def run(self, minutes):
        began, deck = time.monotonic(), []
        while (minute := (time.monotonic() - began) / 60) < minutes:
            deck = deck or self.random.sample(_FAULTS, len(_FAULTS))
            (fault, seconds), node = deck.pop(), self.random.choice(self._nodes_in_use())
            print(
                f"{minute:5.1f} min  {fault} of {node.name}: {self._on(node)}", end="", flush=True
            )
            self._round(fault, seconds, node)

    def _round(self, fault, seconds, node):
        names = self._submit()
        wait_until(lambda: set(names) <= {line[0] for line in self._ledger()}, "the runs to begin")
        self.late += [each for each in self.load.take() if each.error]
        struck, is_gentle = time.time(), fault in ("drain", "cut from the API")
        self._strike(fault, seconds, node)
        self.machines.bring_back()
        node.uncordon()
        self.runs.results(names, timeout=420)
        self._wait_whole()
        requests = self.load.take()
        failed = [each.began - struck for each in requests if each.error]
        self.faults[fault] += 1
        self.requests[fault] += len(requests)
        self.failed[fault] += len(failed)
        last = f", the last at {max(failed):.0f} s" if failed else ""
        print(f"; whole after {time.time() - struck:.0f} s; {len(failed)} requests failed{last}")
        excused_until = struck + (0 if is_gentle else _MARK_SECONDS)
        for each in (each for each in requests if each.error):
            (self.late if each.began > excused_until else self.excused).append(each)

    def _strike(self, fault, seconds, node):
        if fault == "drain":
            node.drain()
        elif fault in ("power-off", "reboot"):
            self.machines.power_off(node)
        else:
            self.machines.cut_off(node, API_PORT if fault == "cut from the API" else None)
        time.sleep(seconds)

    def _submit(self):
        specs = {}
        for retries in (3, 0):
            name = f"run-{len(self.specs) + len(specs)}"
            command = f"python - {name} {self._address} <<'END'\n{_RUN}\nEND"
            specs[name] = {"entrypoint": command, "retries": retries}
        self.specs |= specs
        return self.runs.create(specs)

    def _ray_pods(self):
        return self.namespace.list("pods", "ray-node-type in (head,worker)")

    def _nodes_in_use(self):
        used = {self.machines.of(pod) for pod in self._ray_pods() if "nodeName" in pod["spec"]}
        return [node for node in self.machines.mortal if node in used]

    def _on(self, node):
        pods = (x for x in self.namespace.list("pods") if x["spec"].get("nodeName") == node.name)
        running = (x["metadata"] for x in pods if x["status"]["phase"] == "Running")
        return ", ".join(sorted(each["name"].rsplit("-", 1)[0] for each in running))

    def _ledger(self):
        return [line.split() for line in self.namespace.logs("ledger").splitlines()]

    def _wait_whole(self):
        def has_no_strays():
            pods, nodes = self._ray_pods(), self.machines.mortal
            raylets = sum(len(processes_on(node, "/raylet/raylet ")) for node in nodes)
            return raylets == len(pods) and not any(map(is_leaving, pods))

        wait_until(lambda: not any(map(is_tainted, self.machines.mortal)), "all nodes")
        self.cluster.wait_ready()
        self.service.wait_settled()
        wait_until(lambda: len(self.service.in_service()) == 2, "two workers to serve")
        wait_until(has_no_strays, "no stray pod or process", interval=1)

    def check_requests(self):
        """Returns how many followed a connection that had hung, on its very source port."""
        hung = [each for each in self.excused + self.late if each.port]

        def follows(late, other):
            return 0 <= late.began - (other.began + other.seconds) <= _CONNTRACK_SECONDS

        lost = [
            late
            for late in self.late
            if not any(late.port == other.port and follows(late, other) for other in hung)
        ]
        assert not lost, f"{len(lost)} of {len(self.late)} were lost in calm: {lost[:20]}"
        assert len(self.late) <= _MOST_FOLLOWERS * len(self.excused), self.late
        return len(self.late)

    def check_records(self):
        """Each is held against what its attempts noted outside Ray."""
        statuses, ledger = self.runs.statuses(), self._ledger()
        assert not [line for line in ledger if line[2] == "wrong"], "A result was wrong."
        for name, spec in self.specs.items():
            status, lives = statuses[name], [int(x[1]) for x in ledger if x[0] == name]
            assert lives == sorted(lives), f"Two attempts of {name} overlapped."
            assert len(set(lives)) <= min(spec["retries"] + 1, len(status["attempts"])), name
            if status["state"] == "Succeeded":
                assert [name, str(lives[-1]), "right"] in ledger, f"{name} never finished."
            else:
                assert not spec["retries"], f"{name} was lost: {status}"
                assert status["reason"] == "HeadLost", status
        return Counter(statuses[name]["state"] for name in self.specs)

    def check_schedule(self):
        """With `Forbid`, one Job that hung would have kept all later ones from starting."""
        before = Job.all_of(self.namespace, "tick")
        ends = {wait_until(Job(self.namespace, "tick", x).condition, f"{x} to end") for x in before}
        assert ends == {"Complete"}
        return len(before)

    def check_nothing_leaks(self):
        history = self.namespace.history
        assert max(history.ready_counts("batch", "head")) == 1, "Two heads were ready at once."
        self.namespace.kubectl("delete", "pod", "load", "ledger")
        for release in reversed(self.releases):
            release.uninstall()
        wait_until(lambda: set(remains(self.namespace)) <= {"configmaps/greeter"}, "nothing left")
