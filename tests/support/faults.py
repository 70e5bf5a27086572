"""Faults that tests cause in their own pods."""

import json

from support.pods import name_of
from support.shell import wait_until

# For tests that go through many heads: the dashboard is most of a head's start.
QUICK_HEAD = {"headStartRayCommands": ["ray start --head --include-dashboard=false"]}
# So that a drain's outcome does not hang on the machine's load.
LONG_GRACE = {"podDefaults": {"podConfig": {"spec": {"terminationGracePeriodSeconds": 200}}}}
# Returns how often it has run since its actor, which lives on a worker, last started.
COUNT = """
@ray.remote(num_cpus=1)
class Counter:
    total = 0

    def add(self):
        self.total += 1
        return self.total

options = dict(name="counter", namespace="test", lifetime="detached", get_if_exists=True)
result = ray.get(Counter.options(**options).remote().add.remote())
"""
_DRAINED_TASK = """
@ray.remote(max_retries=0)
def finish():
    print("task began")
    while not os.path.exists("/tmp/go"):
        time.sleep(0.1)
    return socket.gethostname()

task = finish.remote()
while not ray._private.state.state.get_draining_nodes():
    time.sleep(0.2)
print("draining")
result = ray.get(task)
"""
# Ray's images have no pkill. The text must open one of the process's arguments.
_SIGNAL = """
import os, pathlib, signal, sys
name, text = sys.argv[1:3]
def matches(folder):
    try:
        words = (folder / "cmdline").read_text().split("\\0")
    except OSError:
        return False
    return any(os.path.basename(word).startswith(text) for word in words)
pids = [int(f.name) for f in pathlib.Path("/proc").glob("[0-9]*") if matches(f)]
pids = [pid for pid in pids if pid not in (1, os.getpid())]
assert pids, text
print("found", flush=True)
sys.stdin.readline()
for pid in pids:
    os.kill(pid, signal.Signals[name])
"""


def signal_command(name, process):
    """Prints `found`, and sends the signal once its input has a line, or at once without input."""
    return ["python", "-c", _SIGNAL, name, process]


def send_signal(namespace, pod, name, process):
    # The pod may end before the command has reported back.
    done = namespace.exec(name_of(pod), *signal_command(name, process), check=False)
    assert "found" in done.stdout or done.returncode == 137, done.stderr


def evict(namespace, pod):
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name_of(pod)}}
    path = f"/api/v1/namespaces/{namespace.name}/pods/{name_of(pod)}/eviction"
    namespace.kubectl("create", "--raw", path, "--filename=-", input=json.dumps(eviction))


def patch_spec(cluster, **spec):
    resource = f"rayclusters.cluster.ray.io/{cluster.name}"
    cluster.namespace.kubectl("patch", resource, "--type=merge", "-p", json.dumps({"spec": spec}))
    wait_observed(cluster)


def upgrade(release, *values):
    """Upgrades without the hooks, and waits until the operator has acted on it."""
    release.upgrade(*values, flags=["--no-hooks"])
    wait_observed(release.cluster)


def waits_for(cluster, pod):
    """Returns what an outdated pod waits for, once the status lists it."""

    def reason():
        rows = cluster.status()["outdated"]
        return next((row["waitingFor"] for row in rows if row["pod"] == name_of(pod)), None)

    return wait_until(reason, f"{name_of(pod)} listed as outdated")


def wait_observed(cluster):
    """Waits until the operator has acted on the latest spec."""

    def observed():
        resource = cluster.namespace.get("rayclusters", cluster.name)
        return resource["status"]["observedGeneration"] == resource["metadata"]["generation"]

    wait_until(observed, f"the spec of {cluster.name} observed", interval=0.2)


def wait_new_head(cluster, old):
    wait_until(lambda: name_of(cluster.head() or old) != name_of(old), "a new head", interval=0.2)
    return cluster.head()


def wait_joined(cluster, count, without=()):
    """Waits until just `count` workers exist and all have joined Ray, and returns them."""
    gone = set(map(name_of, without))

    def joined():
        workers, counts = cluster.workers(), cluster.status().get("workers", {})
        settled = (counts.get("ready"), counts.get("starting"), counts.get("draining"))
        fresh = len(workers) == count and gone.isdisjoint(map(name_of, workers))
        return fresh and settled == (count, 0, 0) and [workers]

    return wait_until(joined, f"{count} joined workers in {cluster.name}")[0]


def check_an_evicted_worker_finishes_its_task(cluster, *, has_room):
    with cluster.start(_DRAINED_TASK, in_head=True) as script:
        script.wait_for("task began")
        (worker,) = cluster.workers()
        evict(cluster.namespace, worker)
        script.wait_for("draining")
        if has_room:
            wait_until(lambda: len(cluster.workers()) == 2, "a successor")
        else:
            assert len(cluster.workers()) == 1, "A draining pod counts toward the limit."
        cluster.namespace.exec(name_of(worker), "touch", "/tmp/go", check=False)

        assert script.result() == name_of(worker)
