"""With the tools' default settings, a job without a schedule runs once and fails no release."""

from support.chart import remains
from support.gitops.app import HEALTHY
from support.images import image
from support.jobs import Job, Recorder, runs
from support.shell import wait_until

SUCCEEDED = ("Complete", 0, "Succeeded", 1)


def test_it_runs_once_through_a_new_pod_ten_syncs_and_a_revert(app, namespace):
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
