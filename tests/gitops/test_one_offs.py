"""A job without a schedule runs once, whatever the tool does."""

from support.chart import remains
from support.faults import COUNT
from support.gitops.app import HEALTHY, NAME
from support.images import image
from support.jobs import Job, Recorder, runs
from support.shell import wait_until

SUCCEEDED = ("Complete", 0, "Succeeded", 1)


def test_by_default_it_runs_once_through_a_new_pod_ten_syncs_and_a_revert(app, namespace):
    recorder = Recorder(namespace)
    entry = recorder.job("train")
    app.install({"jobs": {"train": entry}}, defaults=True)
    recorder.wait("train", 1)
    job = Job(namespace, "train")

    app.change({"operator": {"baseImage": image("ray-next")}})
    wait_until(lambda: image("ray-next") in str(namespace.list("deployments")), "the new image")
    if app.tool.name == "flux":
        app.wait(HEALTHY)  # So no timeout, however short, could have failed it.
    else:
        wait_until(lambda: app.verdict().message.startswith("Synced, Progressing"), "the sync")
    job.wait_for("train waits")
    assert recorder.events("train") == ["began"]
    recorder.end("train")
    assert job.result() == SUCCEEDED
    app.wait(HEALTHY)

    for _ in range(10):
        app.sync()
    app.change({"jobs": {"train": {"entrypoint": "true"}}})
    wait_until(lambda: Job.all_of(namespace, "train") not in ([], [job.name]), "the changed entry")
    wait_until(lambda: job.name not in Job.all_of(namespace, "train"), "the old Job to go")
    app.change({"jobs": {"train": entry}})
    wait_until(lambda: Job.all_of(namespace, "train") == [job.name], "the revert")
    assert job.result() == SUCCEEDED
    app.wait(HEALTHY)
    assert recorder.events("train") == runs(1)

    namespace.kubectl("delete", "pod", "recorder")
    app.delete()
    wait_until(lambda: not remains(namespace), "an empty namespace")


def test_the_tools_own_rollback_runs_nothing_again_and_keeps_the_pods(app, namespace):
    recorder = Recorder(namespace)
    recorder.end("train")
    app.install({"jobs": {"train": recorder.job("train")}}).wait(HEALTHY)
    cluster, job = namespace.cluster(NAME), Job(namespace, "train")
    assert (job.result(), cluster.run(COUNT, in_head=True)) == (SUCCEEDED, 1)

    bad = {"train": {"entrypoint": "exit 5", "wait": True}}
    app.fail_and_roll_back({"jobs": bad, "maxWorkers": 1})

    wait_until(lambda: Job.all_of(namespace, "train") == [job.name], "the first Job alone")
    assert "maxWorkers" not in namespace.get("rayclusters", NAME)["spec"]
    assert (job.result(), cluster.run(COUNT, in_head=True)) == (SUCCEEDED, 2)
    assert recorder.events("train") == runs(1)
