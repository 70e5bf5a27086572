"""The tool's verdict on a cluster, a service and a run is true, good or bad."""

import yaml

from rayhelm_ci.bench.serve.load import CODE, WITH_CODE, config
from support.chart import remains
from support.gitops.app import FAILED, HEALTHY, NAME, UNDER_WAY
from support.jobs import SMALL_PODS, Job, Recorder
from support.serving import PATIENT_SERVE, Load, RayService
from support.shell import wait_until


def test_a_cluster_whose_head_fails_and_then_a_job_that_is_waited_for(app, namespace):
    cluster = namespace.cluster(NAME)
    app.install({"headStartRayCommands": ["exit 3"]}).wait(FAILED)
    assert cluster.condition("Stalled")["status"] == "True"

    app.change({"headStartRayCommands": None})
    app.wait(HEALTHY)
    assert cluster.condition("Ready")["status"] == "True"

    for code, verdict in ((5, FAILED), (0, HEALTHY)):
        app.change({"jobs": {"check": {"entrypoint": f"exit {code}", "wait": True}}})
        app.wait(verdict)
        assert Job(namespace, "check").result()[1] == code

    app.delete()
    wait_until(lambda: not remains(namespace), "an empty namespace")


def test_a_run_in_a_chart_of_ones_own(app, namespace, repository, tmp_path):
    namespace.install(SMALL_PODS, flags=["--no-hooks"])
    recorder = Recorder(namespace)
    chart = tmp_path / "own"
    (chart / "templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text("{apiVersion: v2, name: own, version: 1.0.0}")

    for name, code, verdict in (("good", 0, HEALTHY), ("bad", 5, FAILED)):
        spec = {"cluster": "demo", **recorder.job(name)}
        run = {"apiVersion": "cluster.ray.io/v1", "kind": "RayRun", "metadata": {"name": name}}
        (chart / f"templates/{name}.yaml").write_text(yaml.safe_dump(run | {"spec": spec}))
        repository.publish(chart)
        app.fetch() if app.values else app.install()
        recorder.wait(name, 1)
        assert app.verdict().state == UNDER_WAY
        recorder.end(name, code)
        app.wait(verdict)
        assert namespace.get("rayruns", name)["status"]["exitCode"] == code


def test_a_service_changes_fails_and_rolls_back_under_load(app, namespace):
    namespace.apply(CODE)
    values = {
        "podDefaults": {"podConfig": WITH_CODE, "env": PATIENT_SERVE},
        "podTypes": {
            "rayHeadType": {"memory": "4Gi", "rayResources": {"CPU": 0}},
            "worker": {"memory": "2Gi"},
        },
        "serve": {"config": config(), "drainSeconds": 5},
    }
    app.install(values).wait(HEALTHY)
    service = RayService(namespace, NAME)
    assert service.condition("Ready")["status"] == "True"
    load = Load(service)

    def greetings():
        requests = load.take()
        assert [each for each in requests if each.error] == []
        return [each.answer.split()[0] for each in requests]

    assert set(greetings()) == {"hello"}
    app.change({"serve": {"config": config("hi")}})
    app.wait(HEALTHY)
    assert greetings()[-1] == "hi"

    app.change({"serve": {"config": config("never", "no_such_module:app")}})
    app.wait(FAILED)
    wait_until(lambda: service.condition("Stalled").get("status") == "True", "the failed rollout")
    app.change({"serve": {"config": config("hi")}})
    app.wait(HEALTHY)
    assert set(greetings()) == {"hi"}
    assert app.drift() == ""
