"""A release of chart 0.2.0 upgrades to the work tree and rolls back, and no Ray pod restarts."""

import json

from rayhelm.api import labels
from rayhelm_ci import released
from support.faults import COUNT, evict, wait_joined
from support.jobs import SMALL_PODS, Job, Recorder, runs
from support.pods import is_leaving, name_of
from support.release import Release, small_values
from support.shell import wait_until

VALUES = {
    "podDefaults": {"podConfig": {"metadata": {"labels": {"team": "a"}}}},
    "podTypes": {"worker": {"minWorkers": 1}},
    **SMALL_PODS,
}
# A pod of that chart which is told to end leaves a job in Ray that is to stop its attempt later.
TIMERS_HAVE_ENDED = """
from ray.job_submission import JobSubmissionClient
jobs = JobSubmissionClient("http://127.0.0.1:8265").list_jobs()
timers = [job for job in jobs if "-timer-" in (job.submission_id or "")]
result = bool(timers) and all(timer.status.is_terminal() for timer in timers)
"""


def test_the_pods_an_actor_and_a_job_live_through_an_upgrade_and_a_rollback(namespace, tmp_path):
    old = Release(namespace, "demo", chart=released.unpack("0.2.0", tmp_path) / "charts/rayhelm")
    recorder = Recorder(namespace)
    jobs = {name: recorder.job(name, reattachSeconds=10) for name in ("done", "going")}
    values = VALUES | {"jobs": jobs}
    old.install(values, flags=["--skip-crds", "--no-hooks"])
    cluster = namespace.cluster("demo")
    wait_joined(cluster.wait_ready(), 1)
    pods = [name_of(pod) for pod in namespace.history.created()]
    assert cluster.run(COUNT, in_head=True) == 1
    done, going = Job(namespace, "done"), Job(namespace, "going")
    recorder.end("done")
    assert done.result() == ("Complete", 0, "Succeeded", 1)
    first_pod = going.wait_for("going waits")

    def check_it_serves(shift):
        """A label that reaches the pods shows that the operator which is left has judged them."""

        def is_alone():
            operators = namespace.list("pods", "app.kubernetes.io/component=operator")
            return len(operators) == 1 and not is_leaving(operators[0])

        namespace.kubectl("rollout", "status", "deployment/demo-ray-operator")
        wait_until(is_alone, "one operator")
        patch = {"spec": {"podDefaults": {"labels": {"shift": shift}}}}
        namespace.kubectl(
            "patch",
            "rayclusters.cluster.ray.io",
            "demo",
            "--type=merge",
            "--field-manager=helm",
            "-p",
            json.dumps(patch),
        )
        wait_until(lambda: len(namespace.names("pods", f"shift={shift}")) == 2, "the new label")
        assert cluster.condition("UpToDate")["status"] == "True"

    new = Release(namespace, "demo")
    new.upgrade(small_values(), values)
    check_it_serves("new")

    def state_of(job):
        status = job.record()["status"]
        return status.get("state"), status.get("tries")

    wait_until(lambda: state_of(going) == ("Running", 1), "the adopted run")
    evict(namespace, first_pod)
    wait_until(lambda: state_of(done) == ("Succeeded", 1), "a record of the finished run")
    namespace.kubectl("delete", "job", done.name, "--cascade=foreground")
    new.upgrade(flags=["--no-hooks"])
    assert done.result() == ("Complete", 0, "Succeeded", 1)

    going.wait_for("going waits")
    wait_until(lambda: cluster.run(TIMERS_HAVE_ENDED, in_head=True, connect=False), "no timer")
    assert recorder.events("going") == ["began"]
    recorder.end("going")
    assert going.result() == ("Complete", 0, "Succeeded", 1)
    wait_until(lambda: "going is done" in going.record()["status"].get("log", ""), "its log")
    assert state_of(going) == ("Succeeded", 1)
    assert recorder.events("going") == recorder.events("done") == runs(1)

    stamped = namespace.list("pods", "team=a")
    assert [labels.RESTAMPED_HASH in pod["metadata"]["annotations"] for pod in stamped] == [
        True
    ] * 2
    assert cluster.run(COUNT, in_head=True) == 2

    # This one is now of the new chart, and Kubernetes lets nobody change a Job back.
    namespace.kubectl("delete", "job", done.name)
    old.helm("rollback", "demo", "1", "--no-hooks")
    check_it_serves("old")

    assert cluster.run(COUNT, in_head=True) == 3
    assert [name_of(pod) for pod in namespace.history.created()] == pods
