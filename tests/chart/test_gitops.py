import json

import pytest

from rayhelm.api import run_marks
from rayhelm.api.run import FINAL_STATES
from rayhelm.validation.check_values import check_values
from support.argocd import health
from support.chart import DEPLOY, documents, of_kind, render
from support.release import ROOT, SOURCE_CHART, merged


def argocd(application):
    source = application["spec"]["source"]
    return source["path"], source["helm"]["valuesObject"], source["helm"]["skipCrds"]


def flux(release):
    spec = release["spec"]
    assert spec["install"] == spec["upgrade"]
    return spec["chart"]["spec"]["chart"], spec["values"], spec["install"]["crds"] == "Skip"


@pytest.mark.parametrize("form", ["", "-no-admin"])
@pytest.mark.parametrize(
    ("stem", "read"), [("argocd/application", argocd), ("flux/helmrelease", flux)]
)
def test_each_manifest_installs_this_chart_with_sound_values(stem, read, form):
    path, values, skips_crds = read(documents((DEPLOY / f"{stem}{form}.yaml").read_text())[-1])

    assert ROOT / path == SOURCE_CHART
    assert skips_crds == bool(form)
    assert check_values(values, "ray")[1] == []
    assert "image" not in values.get("operator", {})
    objects = render(values, name="ray", carried=True)
    assert ("hook-output-log-policy" in str(objects)) == (read is argocd)
    assert list(of_kind(objects, "RayCluster")) == ["ray"]
    assert all("namespace" in each["metadata"] for each in objects)


def test_the_preflight_is_told_of_the_pod_that_each_one_off_is_to_have():
    jobs = {"a": {}, "apart": {"wait": False}, "cron": {"schedule": "@daily"}}
    values = {"jobs": {name: {"entrypoint": "id", **more} for name, more in jobs.items()}}

    def digests(changes):
        objects = render(merged(values, changes))
        found = of_kind(objects, "Job")
        [container] = found.pop("demo-ray-preflight")["spec"]["template"]["spec"]["containers"]
        [told] = [x["value"] for x in container["env"] if x["name"] == "RAYHELM_WANTED_PODS"]
        [(name, job)] = [(name, job) for name, job in found.items() if "-job-" in name]
        digest = job["spec"]["template"]["metadata"]["annotations"][run_marks.POD_DIGEST]
        template = of_kind(objects, "CronJob")["demo-ray-job-apart"]
        apart = template["metadata"]["annotations"][run_marks.MAKES_JOB]
        assert json.loads(told) == {name: digest, apart: ""}
        return digest

    assert digests({}) == digests({"image": "other:2"})
    assert digests({}) != digests({"operator": {"nodeSelector": {"pool": "other"}}})


def conditions(**holding):
    return [
        {"type": name, "status": str(holds), "message": f"about {name}"}
        for name, holds in holding.items()
    ]


def below_minimum(reason):
    short = {"type": "MinWorkersReady", "status": "False", "reason": reason, "message": "small"}
    return {"observedGeneration": 2, "conditions": [*conditions(Ready=True), short]}


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        (None, "Progressing"),
        ({"observedGeneration": -1}, "Progressing"),
        ({"observedGeneration": 1, "conditions": conditions(Ready=True)}, "Progressing"),
        ({"observedGeneration": 2}, "Progressing"),
        ({"observedGeneration": 2, "conditions": conditions(Ready=False)}, "Progressing"),
        ({"observedGeneration": 2, "conditions": conditions(Stalled=True)}, "Degraded"),
        (
            {"observedGeneration": 2, "conditions": conditions(Ready=True, UpToDate=False)},
            "Healthy",
        ),
        (
            {"observedGeneration": 2, "phase": "Sleeping", "conditions": conditions(Ready=True)},
            "Healthy",
        ),
        (below_minimum("WorkersStarting"), "Healthy"),
        (below_minimum("WorkersFailing"), "Degraded"),
    ],
)
def test_the_health_check_on_statuses_that_pass_too_quickly_to_catch(status, expected):
    resource = {"metadata": {"generation": 2}} | ({"status": status} if status else {})
    assert health(resource)["status"] == expected


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        ({"observedGeneration": 1}, "Progressing"),
        ({}, "Healthy"),
        ({"conditions": conditions(Ready=True, Reconciling=True)}, "Progressing"),
        ({"conditions": conditions(Ready=True, Stalled=True)}, "Degraded"),
        ({"serve": {"applications": [{"name": "a", "status": "UNHEALTHY"}]}}, "Degraded"),
        ({"phase": "Error", "conditions": conditions(Ready=False)}, "Degraded"),
        ({"phase": "Suspended"}, "Suspended"),
        ({"serve": {"rollout": {"isHeld": True}}}, "Healthy"),
    ],
)
def test_a_service_is_healthy_only_when_its_own_version_serves(status, expected):
    status = {"observedGeneration": 2, "conditions": conditions(Ready=True)} | status
    resource = {"kind": "RayService", "metadata": {"generation": 2}, "status": status}
    assert health(resource)["status"] == expected


@pytest.mark.parametrize(
    ("state", "generation", "expected"),
    [
        (None, -1, "Progressing"),
        ("Pending", 2, "Progressing"),
        ("Running", 2, "Progressing"),
        ("Suspended", 2, "Suspended"),
        ("Suspended", 1, "Progressing"),
        ("Succeeded", 1, "Healthy"),
        *((state, 2, "Degraded") for state in FINAL_STATES if state != "Succeeded"),
    ],
)
def test_a_run_is_healthy_once_it_has_succeeded(state, generation, expected):
    status = {"observedGeneration": generation} | ({"state": state} if state else {})
    resource = {"kind": "RayRun", "metadata": {"generation": 2}, "status": status}
    assert health(resource)["status"] == expected
