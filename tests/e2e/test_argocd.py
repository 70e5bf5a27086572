"""The chart without Helm's release machinery."""

from support.argocd import Application, health
from support.chart import remains
from support.jobs import SMALL_PODS, Job, Recorder, runs
from support.pods import name_of, running_pods
from support.release import merged, small_values
from support.shell import wait_until

WHERE = "result = ray.get(ray.remote(lambda: socket.gethostname()).remote())"


def test_syncs_cause_no_drift_and_both_kinds_of_delete_are_safe(namespace):
    recorder = Recorder(namespace)
    jobs = {"once": recorder.job("once"), "apart": {"entrypoint": "id", "wait": False}}
    values = small_values() | SMALL_PODS | {"jobs": jobs}
    app = Application(namespace, "demo", values)
    cluster = namespace.cluster("demo")

    def checked():
        return health(namespace.get("rayclusters", "demo"))

    app.sync()
    assert checked()["status"] == "Progressing"
    cluster.wait_ready()
    assert checked()["status"] == "Healthy"

    worker = cluster.run(WHERE, in_head=True)
    cluster.wait_workers(1)
    once = Job(namespace, "once")
    first = name_of(once.wait_for("once waits"))
    app.values = values = merged(values, {"hooks": {"podLabels": {"new": "pod"}}})
    app.sync()
    wait_until(lambda: not namespace.get("pods", first), "the first pod to go")
    assert once.wait_for("once waits")["metadata"]["labels"]["new"] == "pod"
    recorder.end("once")
    assert once.result() == Job(namespace, "apart").result() == ("Complete", 0, "Succeeded", 1)
    assert recorder.wait("once", 2) == runs(1)
    namespace.kubectl("delete", "pod", "recorder")
    ran = namespace.names("pods", "cluster.ray.io/job")
    before = running_pods(namespace)
    assert worker in before
    assert app.drift() == ""
    app.sync()
    assert namespace.get("rayclusters", "demo")["metadata"]["generation"] == 1
    assert namespace.get("deployments", "demo-ray-operator")["metadata"]["generation"] == 1
    assert running_pods(namespace) == before
    assert Job.all_of(namespace, "once") == [once.name]
    assert namespace.names("pods", "cluster.ray.io/job") == ran
    assert checked()["status"] == "Healthy"

    assert "Kept cluster demo" in app.delete(cascade=False)
    assert running_pods(namespace) == before
    assert cluster.run(WHERE, in_head=True) == worker

    app.values = merged(values, {"headPodType": "missing"})
    assert "headPodType" in app.drift()
    app.apply()
    wait_until(lambda: checked()["status"] == "Degraded", "Degraded")
    assert "missing" in checked()["message"]

    app.values = merged(values, {"suspend": True})
    app.apply()
    wait_until(lambda: checked()["status"] == "Suspended", "Suspended")

    app.delete(cascade=True, forgets=True)
    wait_until(lambda: not remains(namespace), "an empty namespace")
