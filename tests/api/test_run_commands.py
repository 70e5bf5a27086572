"""`run`, `jobs`, `logs` and `stop` against the API server. The tests play the operator."""

import base64
import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from rayhelm.api import run_marks
from rayhelm.api.times import timestamp
from rayhelm.cli.main import main
from rayhelm.clients.kube import JOBS, RAYCLUSTERS, RAYRUNS, ApiError, Kube, annotations
from rayhelm.sdk import new_run, record_watch, records
from rayhelm.sdk.chart_jobs import CRON_JOBS
from support.api_proxy import ApiProxy
from support.jobs import rayhelm as command_line
from support.objects import account, admin, create, create_cluster, pod_spec, rule
from support.shell import run, wait_until

pytestmark = pytest.mark.timeout(90)

QUEUED = {"state": "Pending", "reason": "Queued", "place": 1}
NO_HEAD = QUEUED | {"reason": "AwaitingHead", "message": "It waits for the cluster to wake."}
FAILED = {"state": "Failed", "exitCode": 3, "message": "Why.", "ended": "2026-01-02T03:04:05Z"}
STOPPED = FAILED | {"state": "Stopped", "exitCode": 130}
READ_RUNS = rule("rayruns", "get list watch", "cluster.ray.io")


@pytest.fixture
def rayhelm(namespace, capfd):
    create_cluster(namespace, "demo", status={"phase": "Running"})
    return lambda verb, *words: (main([verb, "-n", namespace.name, *words]), *capfd.readouterr())


@pytest.fixture
def meanwhile():
    with ThreadPoolExecutor() as threads:
        yield threads.submit


def answer(namespace, status, name=None, when=lambda record: True):
    """Gives a RayRun that status, once it is there."""

    def found():
        named = (x for x in namespace.list("rayruns") if name in (None, x["metadata"]["name"]))
        return next(filter(when, named), None)

    record = wait_until(found, "a RayRun", timeout=30, interval=0.02)
    return admin().set_status(record, status, kind=RAYRUNS)


def add_run(namespace, name, status, notes=None, **spec):
    spec = {"cluster": "demo", "entrypoint": f"python {name}.py", **spec}
    record = create(namespace, RAYRUNS, name, metadata={"annotations": notes or {}}, spec=spec)
    return admin().set_status(record, status, kind=RAYRUNS)


def is_marked(record):
    return annotations(record).get(run_marks.STOP)


def refuse(*_):
    raise ApiError(403, "Over the quota.", "create", "secrets")


def test_a_run_whose_secret_is_refused_is_taken_back(namespace, rayhelm, monkeypatch):
    monkeypatch.setattr(new_run, "create", refuse)
    assert "Over the quota" in rayhelm("run", "--env=A=b", "--", "true")[2]
    assert is_marked(namespace.list("rayruns")[0])


def test_what_may_be_secret_is_in_a_secret_that_the_run_owns(namespace, rayhelm, meanwhile):
    meanwhile(answer, namespace, QUEUED)

    code, shown, _ = rayhelm("run", "--detach", "--env=A=hunter2", "--pip=hunter3", "--", "true")

    record = namespace.get("rayruns", shown.strip())
    assert (code, shown[:5], len(shown), "hunter" in json.dumps(record)) == (0, "demo-", 14, False)
    secret = namespace.get("secrets", annotations(record).get(run_marks.INPUT))
    assert secret["metadata"]["ownerReferences"] == [RAYRUNS.reference(record)]
    assert {key: json.loads(base64.b64decode(x)) for key, x in secret["data"].items()} == {
        "variables.json": {"A": "hunter2"},
        "runtime-env.json": {"pip": ["hunter3"]},
    }


def test_lost_answers_make_nothing_twice(namespace, rayhelm, meanwhile, monkeypatch, tmp_path):
    real, lost = Kube.create, set()

    def create_and_lose_the_first_answer(kube, kind, manifest):
        made = real(kube, kind, manifest)
        lost.add(kind.name)
        raise ApiError(0, f"No answer about {made['kind']}.", "create", kind.resource)

    (tmp_path / "values").write_text("networkPolicy: {enabled: true}")
    monkeypatch.setattr(Kube, "create", create_and_lose_the_first_answer)
    meanwhile(answer, namespace, QUEUED)

    assert rayhelm("run", "--detach", f"--values={tmp_path}/values", "--", "true")[0] == 0

    assert lost == {"RayRun", "Secret", "NetworkPolicy", "RayCluster"}
    kinds = ("rayruns", "secrets", "networkpolicies", "rayclusters")
    assert [len(namespace.names(each)) for each in kinds] == [1, 1, 1, 2]


def test_a_repeated_name_completes_the_run_unless_it_differs(namespace, rayhelm, monkeypatch):
    call = ["run", "--detach", "--name=mine", "--env=A=b", "--"]
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(new_run, "create", lambda *_: sys.exit("Killed."))
        rayhelm(*call, "true")
    answer(namespace, QUEUED)

    code, _, said = rayhelm(*call, "false")
    assert (code, "differs from this call in entrypoint" in said) == (0, True)
    assert not namespace.names("secrets")
    for _ in range(2):
        assert rayhelm(*call, "true") == (0, "mine\n", "")
        assert len(namespace.names("secrets")) == 1

    with monkeypatch.context() as patch:
        patch.setattr(new_run, "create", refuse)
        assert rayhelm(*call, "true")[0] == 1
    assert not is_marked(namespace.get("rayruns", "mine"))

    answer(namespace, FAILED | {"log": "kept\n"})
    admin().delete(RAYCLUSTERS, namespace.name, "demo")
    assert rayhelm("run", *call[2:], "true")[:2] == (3, "kept\n")


def test_bad_input_creates_nothing(namespace, rayhelm, monkeypatch):
    create(namespace, RAYCLUSTERS, "off", spec={"suspend": True})
    for words, complaint in {
        "": "Give the cluster as NAME. This namespace has: demo, off.",
        "dmeo": "has no Ray cluster dmeo. It has: demo, off.",
        "off": "Run `rayhelm resume off`",
        "demo --resource=gpu=1": "Write GPU, as Ray names it.",
    }.items():
        code, _, said = rayhelm("run", *words.split(), "--", "true")
        assert (code, complaint in said) == (1, True), said
    with monkeypatch.context() as patch:
        patch.setattr(new_run, "_OPERATOR_START_SECONDS", -10)
        assert "No operator serves the runs" in rayhelm("run", "demo", "--", "true")[2]
    assert not namespace.names("rayruns")


def test_a_missing_crd_is_named_with_the_command_that_adds_it(rayhelm, monkeypatch):
    # As if it were missing: other tests need the real one.
    for module in (new_run, records):
        monkeypatch.setattr(module, "RAYRUNS", replace(RAYRUNS, plural="absent"))
    for words in ("run -- true", "jobs", "logs a", "stop a"):
        code, _, said = rayhelm(*words.split())
        assert (code, "-f charts/rayhelm/crds/" in said) == (1, True), said


def test_the_commands_that_it_prints_grant_the_missing_rights(
    namespace, rayhelm, meanwhile, tmp_path
):
    config = account(namespace, tmp_path, [rule("rayclusters", "get", "cluster.ray.io")])
    call = ["run", "demo", f"--kubeconfig={config}", "--env=A=b", "--", "true"]
    user = f"--as=system:serviceaccount:{namespace.name}:limited"
    for right in ("watch rayruns", "create secrets", "create rayruns"):
        code, _, said = rayhelm(*call)
        assert (code, f"may not {right}" in said, namespace.names("rayruns")) == (1, True, [])
        run("sh", "-c", said.splitlines()[-1])
        can = ["auth", "can-i", *right.split(), user]
        wait_until(lambda can=can: not namespace.kubectl(*can, check=False).returncode, "the right")

    meanwhile(answer, namespace, FAILED)
    assert rayhelm(*call)[0] == 3


@pytest.mark.parametrize(
    ("status", "flags", "why"),
    [(None, [], "No operator serves the runs"), (NO_HEAD, ["--timeout=1"], "the cluster to wake")],
)
def test_a_run_that_is_given_up_never_begins(
    namespace, rayhelm, meanwhile, monkeypatch, status, flags, why
):
    if status:
        meanwhile(answer, namespace, status)
    else:
        monkeypatch.setattr(record_watch, "_OPERATOR_SECONDS", 1)

    code, _, said = rayhelm("run", *flags, "--", "true")

    assert (code, why in said, "It had not begun" in said) == (1, True, True)
    assert is_marked(namespace.list("rayruns")[0])


def test_the_timeout_spares_a_wait_in_the_queue_and_a_run_out_of_sight(namespace, tmp_path):
    add_run(namespace, "a", QUEUED | {"message": "It waits for memory."}, entrypoint="true")
    with ApiProxy(tmp_path) as network:
        flags = ["--name=a", "--timeout=0", f"--kubeconfig={network.kubeconfig}"]
        call = command_line(namespace, "run", *flags, "--", "true")
        with subprocess.Popen(call, stderr=subprocess.PIPE, text=True) as process:
            assert "Attached to a" in process.stderr.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(3)
            network.cut()
            assert "Try `rayhelm logs -f a`" in process.stderr.read()
            assert process.wait() == 1
    assert not is_marked(namespace.get("rayruns", "a"))


def test_a_run_that_is_deleted_ends_its_follower(namespace, rayhelm, meanwhile):
    def delete():
        answer(namespace, QUEUED)
        admin().delete(RAYRUNS, namespace.name, "a")

    meanwhile(delete)
    code, _, said = rayhelm("run", "--name=a", "--", "true")
    assert (code, "was deleted" in said) == (1, True)


@pytest.fixture
def run_job(namespace, rayhelm, tmp_path):
    """With the documented rights. The Job's pod is never scheduled."""
    template = {"spec": {"template": {"spec": pod_spec(restartPolicy="Never")}}}
    spec = {"schedule": "@yearly", "suspend": True, "jobTemplate": template}
    create(namespace, CRON_JOBS, "train", {run_marks.JOB: "train"}, spec=spec)
    rights = [rule("cronjobs", "list", "batch"), rule("jobs", "create get list delete", "batch")]
    rights += [rule("pods", "list"), rule("pods/log", "get"), rule("secrets", "create"), READ_RUNS]
    config = f"--kubeconfig={account(namespace, tmp_path, rights)}"
    return lambda *flags: rayhelm("run", "--job=train", "--name=a", config, *flags)


def record_job(namespace, status):
    job = wait_until(lambda: namespace.get("jobs", "a"), "the Job", interval=0.02)
    notes = {"annotations": {run_marks.OF_JOB: job["metadata"]["uid"]}}
    spec = {"cluster": "demo", "entrypoint": "true"}
    create(namespace, RAYRUNS, "a", {run_marks.JOB: "train"}, notes, spec=spec)
    answer(namespace, status)
    return job


def test_a_jobs_result_needs_no_pod(namespace, run_job, meanwhile, monkeypatch):
    monkeypatch.setattr("rayhelm.sdk.job_logs._LATE_POD_SECONDS", 0)
    job = meanwhile(record_job, namespace, FAILED | {"log": "kept\n"})

    assert run_job("--env=A=b")[:2] == (3, "kept\n")

    secret = namespace.get("secrets", annotations(job.result()).get(run_marks.INPUT))
    assert secret["metadata"]["ownerReferences"] == [JOBS.reference(job.result())]
    admin().delete(JOBS, namespace.name, "a")
    assert run_job("--env=A=b")[:2] == (3, "kept\n")
    assert not namespace.names("jobs")


def test_a_job_that_cannot_begin_is_taken_back(namespace, run_job, meanwhile):
    meanwhile(record_job, namespace, NO_HEAD)
    code, _, said = run_job("--timeout=2")
    assert (code, "It had not begun" in said, namespace.names("jobs")) == (1, True, [])


def test_stop_marks_all_first_and_finds_a_record_that_is_late(namespace, rayhelm, meanwhile):
    def operate():
        answer(namespace, QUEUED, "a", is_marked)
        add_run(namespace, "made-up", QUEUED, {run_marks.RAY_JOB: "By/Hand"})
        answer(namespace, STOPPED, "made-up", is_marked)
        answer(namespace, STOPPED, "a")

    add_run(namespace, "a", QUEUED)
    add_run(namespace, "over", FAILED)
    meanwhile(operate)

    code, shown, said = rayhelm("stop", "a", "By/Hand", "none", "over")

    assert shown.splitlines() == ["over had already ended.", "Stopped a.", "Stopped By/Hand."]
    assert (code, "no record of a run none" in said) == (1, True)


def test_jobs_gives_exact_places_and_filters(namespace, rayhelm):
    stale = QUEUED | {"place": 9, "message": "Number 9 in the queue."}
    add_run(namespace, "a", stale | {"serial": 1, "by": "ann"})
    add_run(namespace, "b", stale | {"serial": 2, "by": "bo"}, priority=1)
    add_run(namespace, "c", stale | {"serial": 3}, cluster="gone")
    ran = {"serial": 4, "started": "2026-01-02T03:03:00Z", "message": "A\x1b[2J\nB"}
    add_run(namespace, "d", FAILED | ran)

    def shown(*flags, key="id"):
        return [each[key] for each in json.loads(rayhelm("jobs", "-ojson", *flags)[1])["runs"]]

    assert shown(key="place") == [2, 1, 1, None]
    assert shown(key="seconds") == [0, 0, 0, 65]
    assert shown("--user=ann", key="message") == ["Number 2 in the queue."]
    assert shown("gone") == ["c"]
    assert shown("--state=failed,Stopped") == ["d"]
    today = timestamp(time.time() + 60)[:10]
    assert shown("--since=1h", f"--until={today}") == list("abcd")
    assert shown("--until=1h") == shown("--since=2999-01-01T00:00+02:00") == []
    row = rayhelm("jobs", "--state=Failed")[1].splitlines()[1]
    assert row.split()[-4:] == ["python", "d.py", "A[2J", "B"]


def test_jobs_lists_200_records_with_their_logs_in_under_a_second(namespace):
    status = FAILED | {"log": "".join(f"step {n}: loss 0.{n}\n" for n in range(9999))[: 32 * 2**10]}
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda n: add_run(namespace, f"run-{n}", status), range(200)))

    def seconds():
        began = time.monotonic()
        assert len(run(*command_line(namespace, "jobs")).stdout.splitlines()) == 201
        return time.monotonic() - began

    # Other tests share the machine, so the best of a few counts.
    assert any(seconds() < 1 for _ in range(20))
