"""Rounds with a release of their own: a job, a service, sleep and a group, each under a fault.

The soak's operator serves them. Each checks its results, and that its uninstall leaves nothing.
"""

import contextlib

from rayhelm_ci.bench.serve.load import CODE, WITH_CODE, config
from soak.work import Work
from support import training
from support.chart import remains
from support.faults import evict, send_signal
from support.images import image
from support.jobs import SMALL_PODS, Job, Recorder, runs
from support.namespace import Namespace
from support.pods import name_of
from support.serving import PATIENT_SERVE, Load, RayService
from support.shell import wait_until

_HEAD = {"memory": "4Gi", "rayResources": {"CPU": 0}}
_OWN = ("pods/recorder", "pods/load", "pods/client-", "configmaps/greeter")


@contextlib.contextmanager
def _installed(namespace, pod_types, **values):
    common = {"clusterOnly": True, "idleTimeoutMinutes": 0.05}
    types = {"podTypes": {"rayHeadType": _HEAD, **pod_types}}
    release = namespace.install(SMALL_PODS, common, types, values)
    yield release
    release.uninstall()
    wait_until(lambda: all(x.startswith(_OWN) for x in remains(namespace)), "nothing left")


def job(namespace, random):
    """A lost pod costs no run, and a lost head one."""
    recorder = Recorder(namespace)
    with _installed(namespace, {}, jobs={"once": recorder.job("once", retries=1)}) as release:
        found, attempts = Job(namespace, "once"), random.choice([1, 2])
        evict(namespace, found.wait_for("once waits"))
        if attempts == 2:
            namespace.kubectl("delete", "pod", name_of(release.cluster.head()))
            recorder.wait("once", 3)
        recorder.end("once")
        assert found.result() == ("Complete", 0, "Succeeded", attempts)
        assert recorder.events("once") == runs(attempts), "The job ran too often."
    return f"{attempts} run(s), as due"


def service(namespace, random):
    """No request fails in a change, or in an eviction."""
    namespace.apply(CODE)
    with _installed(
        namespace,
        {"cpu": {"memory": "2Gi", "maxWorkers": 2, "rayResources": {"CPU": 2}}},
        podDefaults={"podConfig": WITH_CODE, "env": PATIENT_SERVE},
        serve={"config": config(), "drainSeconds": 10},
    ) as release:
        served = RayService(namespace, release.name)
        served.wait_settled()
        [worker] = served.pods("worker")
        wait_until(lambda: served.in_service() == [name_of(worker)], "the worker alone to serve")
        load = Load(served)
        change = random.choice([{"image": image("ray-next")}, {"serve": {"config": config("hi")}}])
        release.upgrade(change, flags=["--no-hooks"])
        served.wait_settled()
        [worker] = served.pods("worker")
        evict(namespace, worker)
        wait_until(lambda: not namespace.get("pods", name_of(worker)), "the worker to end")
        requests = load.take()
        assert [each for each in requests if each.error] == [], "A request failed."
        assert len({each.answer for each in requests}) >= 3, "A version never answered."
        namespace.kubectl("delete", "pod", "load")
    return f"{len(requests)} requests, none failed"


def sleep(namespace, _random):
    """A client wakes it, gets its results, and it sleeps again."""
    with _installed(namespace, {"cpu": {"maxWorkers": 1}}, sleepAfterMinutes=0.15) as release:
        cluster = release.cluster

        def is_asleep():
            return cluster.condition("Ready").get("reason") == "Sleeping" and not cluster.head()

        wait_until(is_asleep, "sleep")
        with Work(cluster, retries=False) as work:
            work.wait_for_answer()
            work.finish()
            results = len(work.answers())
        wait_until(is_asleep, "sleep again")
        assert namespace.history.most_at_once(role="head") == 1, "There were two heads at once."
    return f"{results} results after a wake"


def group(namespace, random):
    """It is replaced whole, and the next step runs on the new one."""
    with _installed(namespace, {"train": training.TRAIN}) as release:
        cluster = release.cluster.wait_ready()
        program = training.PROGRAM.format(placement=training.SPREAD)
        with cluster.start(program, in_head=True) as steps:
            steps.wait_for("stepped")
            old = cluster.workers()
            send_signal(namespace, random.choice(old), "SIGKILL", "raylet")
            new = training.wait_replacement(cluster, old)
            steps.resume()
            assert steps.result() == training.steps_on(*map(training.group_of, (old, new)))
        assert len(namespace.history.created(role="worker")) == 4, "A host was made twice."
    return "2 steps on 2 groups"


def play(scene, random):
    """Returns a line on what it saw."""
    with Namespace("soak") as namespace:
        try:
            return scene(namespace, random)
        except AssertionError:
            print(f"\n{namespace.describe()}")
            raise


SCENES = [job, service, sleep, group]
