"""The jobs of one release, which a tenant installs under `restricted`, through every fault.

All begin together and meet their faults early, since Kubernetes takes its time over each.
"""

import json
import time

import pytest

from rayhelm.clients.kube import RAYRUNS
from support.chart import remains
from support.faults import evict
from support.images import image
from support.jobs import SMALL_PODS, Job, Recorder, listed, rayhelm, runs
from support.namespace import Namespace
from support.pods import name_of
from support.shell import TIMEOUT, kubectl, run, wait_until
from support.tenant import RESTRICTED, add_tenant

TEXT = "$(HOME) {{ .x }} <no value> 'é\" \\n \x85: #"
SHOW = """
import os, pathlib, sys, ray
ray.init()
print(ascii([sys.argv[1], os.environ["COUNT"], pathlib.Path("data/a text").read_text("utf-8")]))
print(pathlib.Path("mounted").read_text(), ray.get(ray.remote(lambda: 6 * 7).remote()))
sys.stdout.buffer.write(b"1 not UTF-8: \\xff, and no newline")
"""
# Nothing inside a container can signal its first process, but the kernel does at this limit.
SIGKILL = "import resource; resource.prlimit(1, resource.RLIMIT_CPU, (0, 0))"

# The operator needs a second or two. The rest is for a machine that other tests keep busy.
STOP_SECONDS = 15


@pytest.fixture(scope="module")
def project(crd):
    with Namespace(labels=RESTRICTED) as namespace:
        yield namespace


@pytest.fixture(scope="module")
def recorder(project):
    return Recorder(project)


@pytest.fixture(scope="module")
def as_tenant(project):
    return f"--kube-as-user={add_tenant(project)}"


@pytest.fixture(scope="module")
def release(project, recorder, as_tenant):
    project.kubectl("create", "configmap", "mine", "--from-literal=mounted=from a ConfigMap")
    jobs = {
        "success": {
            "entrypoint": "python show.py '$(HOME) a  b'",
            "files": {"show.py": SHOW, "data/a text": TEXT},
            "filesFrom": "mine",
            "runtimeEnv": "env_vars: {COUNT: 1000000}",
        },
        "seven": recorder.job("seven"),
        "retry": recorder.job("retry", retries=2),
        "evicted": recorder.job("evicted"),
        "killed": recorder.job("killed"),
        "unstarted": recorder.job("unstarted", filesFrom="late"),
        "deleted": recorder.job("deleted", entrypointResources={"CPU": 1}),
        "paused": recorder.job("paused"),
        "cron": recorder.job("cron", schedule="* * * * *"),
        "survivor": recorder.job("survivor", retries=1),
        "victim": recorder.job("victim"),
        "slow": recorder.job("slow", timeoutMinutes=0.25, retries=1, suspend=True),
    }
    values = {
        "restricted": True,
        "idleTimeoutMinutes": 0.1,
        "networkPolicy": {"enabled": True, "clients": []},
        "podTypes": {
            "rayHeadType": {"memory": "4Gi", "rayResources": {"CPU": 0}},
            "cpu": {"maxWorkers": 1},
        },
        "jobs": jobs,
    }
    return project.install(SMALL_PODS, values, flags=[as_tenant, "--skip-crds"])


@pytest.fixture(scope="module")
def job(project, release, recorder):
    """Finds a Job by its entry, once the faults have struck."""
    found = {name: Job(project, name) for name in release.values["jobs"] if name != "cron"}
    [unstarted] = wait_until(found["unstarted"].pods, "a pod that waits for its ConfigMap")
    wait_until(lambda: project.get("pods", name_of(unstarted))["status"].get("startTime"), "a node")
    project.kubectl("delete", "pod", name_of(unstarted))
    project.kubectl("create", "configmap", "late")
    evict(project, found["evicted"].wait_for("evicted waits"))
    killed = name_of(found["killed"].wait_for("killed waits"))
    project.exec(killed, "python", "-c", SIGKILL, check=False)
    wait_until(lambda: project.get("pods", killed)["status"]["phase"] == "Failed", "its end")
    return found


def suspend(project, job, value):
    patch = json.dumps({"spec": {"suspend": value}})
    project.kubectl("patch", "job", job.name, "--patch", patch, "--field-manager=helm")


def seconds_until_stopped(recorder, name):
    began = time.monotonic()
    assert recorder.wait(name, 2) == runs(1)
    return time.monotonic() - began


def outcome(job):
    status = job.record()["status"]
    return status["state"], status["exitCode"], status["tries"]


def test_deleting_the_job_stops_it_in_ray_and_its_worker_goes(project, release, job, recorder):
    job["deleted"].wait_for("deleted waits")
    project.kubectl("delete", "job", job["deleted"].name)

    assert seconds_until_stopped(recorder, "deleted") < STOP_SECONDS
    job["success"].result()  # which has waited for the only worker
    release.cluster.wait_workers(0)
    assert project.get("rayruns", job["deleted"].name)["status"]["state"] == "Stopped"


def test_a_job_gets_its_files_and_text_and_a_worker(job):
    assert job["success"].result() == ("Complete", 0, "Succeeded", 1)
    log = job["success"].log()
    assert log.count(ascii(["$(HOME) a  b", "1000000", TEXT])) == 1
    assert "from a ConfigMap 42\n1 not UTF-8: \ufffd, and no newline" in log
    spec = job["success"].pods()[0]["spec"]
    assert not any("projected" in volume for volume in spec["volumes"]), "It has credentials."


def test_the_pod_ends_with_the_jobs_exit_code(job, recorder):
    recorder.end("seven", 7)

    assert job["seven"].result() == ("Failed", 7, "Failed", 1)
    assert outcome(job["seven"]) == ("Failed", 7, 1)
    assert recorder.events("seven") == runs(1)


def test_a_failure_is_retried_also_with_the_code_of_a_killed_pod(job, recorder):
    recorder.end("retry", 137)
    recorder.wait("retry", 3)
    recorder.end("retry", 0)

    assert job["retry"].result() == ("Complete", 0, "Succeeded", 2)
    assert recorder.events("retry") == runs(2)
    assert job["retry"].printed() == ["retry waits", "retry is done"] * 2


@pytest.mark.parametrize("name", ["evicted", "killed"])
def test_the_next_pod_shows_the_whole_log_and_spends_no_retry(job, recorder, name):
    job[name].wait_for(f"{name} waits")
    assert recorder.events(name) == ["began"]
    recorder.end(name)

    assert job[name].result() == ("Complete", 0, "Succeeded", 1)
    assert recorder.events(name) == runs(1)
    assert job[name].printed() == [f"{name} waits", f"{name} is done"]


def test_a_pod_that_goes_before_it_has_started_spends_no_retry(job, recorder):
    recorder.end("unstarted")

    assert job["unstarted"].result() == ("Complete", 0, "Succeeded", 1)
    assert recorder.events("unstarted") == runs(1)


def test_suspending_stops_it_and_resuming_spends_no_retry(project, job, recorder):
    job["paused"].wait_for("paused waits")
    suspend(project, job["paused"], True)

    assert seconds_until_stopped(recorder, "paused") < STOP_SECONDS
    suspend(project, job["paused"], False)
    recorder.wait("paused", 3)
    recorder.end("paused")

    assert job["paused"].result() == ("Complete", 0, "Succeeded", 1)
    assert recorder.events("paused") == runs(2)


def test_a_timeout_stops_it_for_good_and_keeps_the_log(project, job, recorder):
    # Only now, since a head that starts a dozen jobs at once may take longer than the timeout.
    suspend(project, job["slow"], False)

    assert job["slow"].result() == ("Failed", 124, "TimedOut", 1)
    assert recorder.events("slow") == runs(1)
    assert "slow waits" in job["slow"].log()


def test_runs_of_a_schedule_and_by_hand_do_not_overlap(project, job, recorder):
    first = Job(project, "cron")
    first.wait_for("cron waits")
    started = run(*rayhelm(project, "run", "--job=cron", "--detach")).stdout.strip()
    by_hand = Job(project, "cron", started)
    by_hand.wait_for(first.name)

    def held_back():
        return "JobAlreadyActive" in project.kubectl("events", "--for=cronjob/" + series).stdout

    series = first.name.rpartition("-")[0]
    wait_until(held_back, "the next minute", interval=2)
    project.kubectl(
        "patch", "cronjob", series, '--patch={"spec":{"suspend":true}}', "--field-manager=helm"
    )
    assert recorder.events("cron") == ["began"]
    recorder.end("cron")
    by_hand.wait_for("cron waits")
    run(*rayhelm(project, "stop", by_hand.name))

    assert first.result() == ("Complete", 0, "Succeeded", 1)
    assert by_hand.result() == ("Failed", 130, "Stopped", 1)
    assert recorder.events("cron") == runs(2)


def test_a_lost_head_costs_one_retry_even_when_the_pod_goes_with_it(
    project, release, job, recorder
):
    job["survivor"].wait_for("survivor waits")
    victim = job["victim"].wait_for("victim waits")
    head = name_of(release.cluster.head())
    project.kubectl("delete", "pod", head, name_of(victim), "--now")
    recorder.wait("survivor", 3)
    recorder.end("survivor")

    assert job["survivor"].result() == ("Complete", 0, "Succeeded", 2)
    assert recorder.events("survivor") == runs(2)
    lost, second = job["survivor"].record()["status"]["attempts"]
    assert (lost["head"], lost["reason"]) == (head, "HeadLost")
    assert "head" in lost["message"]
    assert (second["head"], second["exitCode"]) == (name_of(release.cluster.head()), 0)
    assert job["victim"].result() == ("Failed", 1, "Failed", 1)
    assert job["victim"].record()["status"]["reason"] == "HeadLost"
    assert recorder.events("victim") == runs(1)


def test_results_and_logs_outlive_the_head(project, job):
    shown = listed(project)

    seven, retry = shown[job["seven"].name], shown[job["retry"].name]
    assert (seven["job"], seven["state"], seven["exitCode"]) == ("seven", "Failed", 7)
    assert (retry["state"], retry["attempts"]) == ("Succeeded", 2)
    assert "seven is done" in run(*rayhelm(project, "logs", job["seven"].name)).stdout


def test_only_a_changed_entry_runs_again(project, release, job, recorder, as_tenant):
    def uids():
        return {name_of(each): each["metadata"]["uid"] for each in project.list("jobs")}

    project.kubectl("delete", "job", job["seven"].name, "--cascade=foreground")
    before = uids()
    changes = {"retry": {"retries": 3}, "deleted": None, "cron": None, "slow": {"suspend": False}}
    changes["victim"] = {"priority": 1}
    other_image = {"operator": {"image": image("operator")}}
    release.upgrade(other_image, {"jobs": changes}, flags=[as_tenant, "--force-conflicts"])
    recorder.wait("retry", 5)

    after = uids()
    new = {name.rpartition("-")[0] for name in after.keys() - before}
    assert new == {"demo-ray-job-retry", "demo-ray-job-seven"}
    assert job["retry"].name not in after
    assert all(before.get(name, uid) == uid for name, uid in after.items())


def test_a_finished_one_off_whose_job_was_deleted_only_shows_its_result(job, recorder):
    assert job["seven"].result() == ("Failed", 7, "Failed", 1)
    assert job["seven"].printed() == ["seven waits", "seven is done"]
    assert recorder.events("seven") == runs(1)


def test_a_rollback_runs_no_finished_one_off_again(project, release, job, recorder, as_tenant):
    # It was made anew with the other image, and Kubernetes lets nobody change a Job back.
    project.kubectl("delete", "job", job["seven"].name)
    release.helm("rollback", "demo", "1", as_tenant, "--force-conflicts")

    assert job["retry"].result() == ("Complete", 0, "Succeeded", 2)
    assert job["retry"].printed() == ["retry waits", "retry is done"]
    assert job["deleted"].result() == ("Failed", 130, "Stopped", 1)
    assert recorder.wait("retry", 6) == runs(3), "The changed entry's run is stopped."
    assert recorder.events("deleted") == runs(1)


def test_uninstalling_ends_a_run_and_leaves_no_record(project, release, recorder, as_tenant):
    spec = recorder.job("applied", cluster="demo")
    project.apply(RAYRUNS.manifest({"name": "applied"}, spec))
    recorder.wait("applied", 1)

    release.uninstall(flags=[as_tenant])

    assert project.names("rayruns") == []
    assert recorder.wait("applied", 2) == runs(1)
    mine = {"pods/recorder", "configmaps/mine", "configmaps/late"}
    wait_until(lambda: set(remains(project)) == mine, "an empty namespace")


def test_helm_waits_for_a_job_and_a_namespace_goes_during_another(namespace):
    values = {"jobs": {"quick": {"entrypoint": "true"}}}
    release = namespace.install(
        SMALL_PODS, values, helm="helm3", flags=["--wait", "--wait-for-jobs"]
    )
    assert outcome(Job(namespace, "quick")) == ("Succeeded", 0, 1)

    endless = {"entrypoint": "echo endless waits; sleep infinity"}
    release.upgrade({"jobs": {"endless": endless}}, flags=["--no-hooks"])
    Job(namespace, "endless").wait_for("\nendless waits")

    kubectl("delete", "namespace", namespace.name, f"--timeout={TIMEOUT}s")
