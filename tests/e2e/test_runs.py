"""RayRuns from manifests on the default head: their queue, their reasons and their records."""

import pytest

from support.faults import patch_spec, send_signal
from support.jobs import SMALL_PODS, Recorder, runs
from support.pods import name_of
from support.ray_runs import Runs, python
from support.release import CASES
from support.shell import wait_until

HEAVY = (CASES / "faults/heavy-driver.py").read_text()
HOLDS_CPU = (CASES / "faults/driver-holds-cpu.py").read_text()
PASSWORD = "correct horse battery staple"
ONE_CPU = {"entrypointResources": {"CPU": 1}}


@pytest.fixture(scope="module")
def recorder(module_namespace):
    return Recorder(module_namespace)


@pytest.fixture(scope="module")
def release(module_namespace):
    module_namespace.kubectl("create", "secret", "generic", "db", f"--from-literal=key={PASSWORD}")
    values = {
        "idleTimeoutMinutes": 0.1,
        "podDefaults": {"env": {"DB": {"secretKeyRef": {"name": "db", "key": "key"}}}},
        "podTypes": {"cpu": {"maxWorkers": 2, "cost": 3600}},
    }
    return module_namespace.install(SMALL_PODS, values)


@pytest.fixture(scope="module")
def queue(release):
    return Runs(release.namespace)


def test_a_record_has_the_result_and_the_logs_end_but_no_secret(queue, recorder):
    child = f"setsid bash -c '{recorder.script('child')}' &"
    script = (
        f"{child} seq 100000; echo $DB $RAY_AUTH_TOKEN; until test -e /tmp/go; do sleep .1; done"
    )
    queue.create({"seven": f"{script}; exit 7"})
    recorder.wait("child", 1)
    queue.namespace.exec(queue.status("seven")["attempts"][0]["head"], "touch", "/tmp/go")

    queue.namespace.kubectl("wait", "rayrun/seven", "--for=condition=Failed", "--timeout=200s")

    status = queue.result("seven")
    assert (status["exitCode"], status["message"]) == (7, "It failed with exit code 7.")
    assert status["by"] == "kubectl-create"
    assert "\n99999\n100000\n" in status["log"]
    assert "\n[secret] [token]\n" in status["log"]
    assert 20_000 < len(status["log"]) <= 32 * 1024
    assert recorder.wait("child", 2) == runs(1)


def test_failures_are_told_in_plain_words(queue):
    names = queue.create(
        {
            "greedy": python("table = [b'x' * 2**26 for _ in range(100)]"),
            "packages": {"entrypoint": "true", "runtimeEnv": {"py_modules": ["file:///no.zip"]}},
            "late": {"entrypoint": "sleep 1000", "timeoutMinutes": 0.05, "retries": 3},
            "typo": {"entrypoint": "true", "runtimeEnv": "pips: [emoji]"},
            "gpu": {"entrypoint": "true", "entrypointResources": {"GPU": 1}},
        }
    )

    queue.wait_for("gpu", "message", "no pod that may start has any")
    greedy, packages, late, typo = queue.results(names[:4])

    assert greedy["message"].startswith("It ran out of memory on the head."), greedy
    assert packages["reason"] == "PackagesFailed", packages
    assert (late["state"], late["exitCode"]) == ("TimedOut", 124)
    assert "spec.runtimeEnv.pips" in typo["message"]


def test_entrypoints_leave_a_cpu_for_their_tasks_and_share_the_workers_cost(queue):
    script = python(HOLDS_CPU.replace("sleep(5)", "sleep(1)"))
    names = queue.create({f"holder-{n}": {"entrypoint": script, **ONE_CPU} for n in range(3)})

    queue.wait_for("holder-2", "message", "It waits for CPU")
    results = queue.results(names)

    assert [(x["state"], x["tries"]) for x in results] == [("Succeeded", 1)] * 3
    assert all(0.5 < x["cost"] < 240 and "done" in x["log"] for x in results)


def test_a_worker_is_charged_to_the_run_whose_tasks_it_ran(queue):
    task = python("import ray, time; ray.get(ray.remote(lambda: time.sleep(4)).remote())")
    queue.create({"bystander": "sleep infinity", "user": task})

    assert 2 < queue.result("user")["cost"] < 240

    queue.namespace.kubectl("annotate", "rayrun", "bystander", "cluster.ray.io/stop=")
    assert "cost" not in queue.result("bystander")


def test_deleting_or_suspending_stops_it_also_while_it_waits_for_a_node(queue, recorder, release):
    queue.create({name: recorder.job(name) for name in ("deleted", "paused")})
    queue.wait_for("deleted", "log", "deleted waits")
    recorder.wait("paused", 1)

    queue.namespace.kubectl("delete", "rayrun", "deleted")
    queue.edit("paused", suspend=True)

    assert recorder.wait("deleted", 2) == recorder.wait("paused", 2) == runs(1)
    queue.wait_for("paused", "state", "Suspended")
    queue.edit("paused", suspend=False)
    recorder.end("paused")
    status = queue.result("paused")
    assert [x["reason"] for x in status["attempts"]] == ["Suspended", "Succeeded"]
    assert status["tries"] == 1

    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "full"}}
    release.cluster.wait_workers(0)
    queue.namespace.apply(quota | {"spec": {"hard": {"pods": 1}}})
    wait_until(lambda: queue.namespace.kubectl("get", "quota", "-ojsonpath={..used}").stdout, "it")
    queue.create({"unplaced": {"entrypoint": "true", **ONE_CPU}})
    queue.wait_for("unplaced", "message", "The entrypoint needs CPU=1")
    queue.namespace.kubectl("annotate", "rayrun", "unplaced", "cluster.ray.io/stop=ops")
    assert queue.result("unplaced")["message"] == "It was stopped by ops."
    wait_until(lambda: not release.cluster.status().get("waiting"), "its demand to go")
    queue.namespace.kubectl("delete", "quota", "full")


def test_a_killed_head_costs_one_retry_and_the_record_outlives_a_sleep(queue, recorder, release):
    queue.create(
        {"survivor": recorder.job("survivor", retries=1), "victim": recorder.job("victim")}
    )
    queue.wait_for("victim", "log", "victim waits")
    recorder.wait("survivor", 1)

    send_signal(queue.namespace, release.cluster.head(), "SIGKILL", "gcs_server")
    recorder.wait("survivor", 3)
    recorder.end("survivor")
    queue.results(["survivor", "victim"])
    release.cluster.wait_ready()
    patch_spec(release.cluster, sleepAfterMinutes=0.1)
    wait_until(lambda: not release.cluster.pods("head"), "a sleep")

    survivor, victim = queue.results(["survivor", "victim"])
    assert [x["reason"] for x in survivor["attempts"]] == ["HeadLost", "Succeeded"]
    assert "survivor is done" in survivor["log"]
    assert (victim["state"], victim["reason"], victim["tries"]) == ("Failed", "HeadLost", 1)
    assert "victim waits" in victim["log"]
    assert (recorder.events("survivor"), recorder.events("victim")) == (runs(2), runs(1))


@pytest.mark.parametrize("count", [12, pytest.param(200, marks=pytest.mark.long)])
@pytest.mark.timeout(1200)
def test_a_burst_wakes_the_cluster_and_runs_once_each_and_in_order_through_two_crashes(
    namespace, count
):
    values = {"sleepAfterMinutes": 0.1, "history": {"runs": 1000}}
    cluster, queue = namespace.install(SMALL_PODS, values).cluster, Runs(namespace)
    [operator] = namespace.names("pods", "app.kubernetes.io/component=operator")
    wait_until(lambda: cluster.status().get("sleep", {}).get("waker"), "a waker")
    wait_until(lambda: not cluster.pods("head"), "a sleep")
    note = "import ray, sys; ray.init(); print(sys.argv[1], file=open('/tmp/ran', 'a'))"
    # It keeps the head awake, and with it the file.
    queue.create({"keeper": "sleep infinity"})

    names = queue.create({f"run-{n}": python(note, n) for n in range(count)})

    for crashes, number in enumerate((count // 6, count // 2)):
        wait_until(lambda n=number: queue.status(names[n]).get("attempts"), "progress", 900, 0.1)
        crash(namespace, operator, crashes)
    results = queue.results(names, timeout=900)
    assert {(x["state"], len(x["attempts"])) for x in results} == {("Succeeded", 1)}
    head = name_of(cluster.head())
    assert sorted(map(int, namespace.exec(head, "cat", "/tmp/ran").stdout.split())) == [
        *range(count)
    ]
    in_ray = cluster.run(JOBS_IN_ORDER, in_head=True)
    assert in_ray == ["keeper", *names]


JOBS_IN_ORDER = """
from ray.job_submission import JobSubmissionClient
jobs = [job for job in JobSubmissionClient().list_jobs() if job.submission_id]
result = [job.submission_id for job in sorted(jobs, key=lambda job: job.start_time)]
"""


def crash(namespace, pod, earlier):
    """Nothing in a container can signal its first process, but the kernel does at this limit."""

    def container():
        return namespace.get("pods", pod)["status"]["containerStatuses"][0]

    wait_until(lambda: "running" in container()["state"], "the operator")
    kill = "import resource; resource.prlimit(1, resource.RLIMIT_CPU, (0, 0))"
    namespace.exec(pod, "python", "-c", kill, check=False)
    wait_until(lambda: container()["restartCount"] > earlier, "its restart")


@pytest.mark.parametrize(
    ("count", "seconds"), [(4, 3), pytest.param(8, 30, marks=pytest.mark.long)]
)
def test_heavy_drivers_take_turns_on_the_default_head(namespace, count, seconds):
    namespace.install(SMALL_PODS)
    queue, script = Runs(namespace), python(HEAVY.replace("sleep(30)", f"sleep({seconds})"))

    names = queue.create({f"heavy-{n}": script for n in range(count)})

    queue.wait_for(names[-1], "message", "It waits for room on the head")
    assert [x["state"] for x in queue.results(names)] == ["Succeeded"] * count


@pytest.mark.long
def test_an_entrypoint_finds_the_minimum_of_workers(namespace):
    small = {"podTypes": {"cpu": {"resources": {"requests": {"cpu": "20m"}}}}}
    namespace.install(SMALL_PODS, CASES / "faults/early-start.values.yaml", small)

    [name] = wait_until(lambda: namespace.names("rayruns"), "its record")

    assert Runs(namespace).result(name)["state"] == "Succeeded"
