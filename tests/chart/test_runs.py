"""What the chart gives the operator for runs, and what it asks of whoever installs it."""

import json

import pytest

from rayhelm.api import run_marks
from support.chart import HELMS, of_kind, render, template
from support.objects import SERVE

JOBS = {"jobs": {"once": {"entrypoint": "true"}}}
EARLIER_CRDS = ["--api-versions=cluster.ray.io/v1/RayCluster"]
TODAYS_CRDS = [*EARLIER_CRDS, "--api-versions=cluster.ray.io/v1/RayRun"]


@pytest.mark.parametrize(
    ("values", "flags", "serves"),
    [
        ({}, [], True),
        ({}, [*TODAYS_CRDS, "--is-upgrade"], True),
        ({}, [*EARLIER_CRDS, "--is-upgrade"], False),
        # Argo CD renders every sync as an install.
        ({}, EARLIER_CRDS, False),
        (JOBS, EARLIER_CRDS, True),
        ({"operatorOnly": True}, EARLIER_CRDS, True),
        ({"operator": {"rayRuns": False}}, TODAYS_CRDS, False),
    ],
)
def test_a_release_asks_for_rights_on_runs_only_where_it_can_or_must(values, flags, serves):
    objects = render(values, *flags)

    roles = of_kind(objects, "Role") | of_kind(objects, "ClusterRole")
    asks = ["rayruns" in str(role) for name, role in roles.items() if "smoke" not in name]
    assert asks == [serves] * 3
    assert ("RAYHELM_RAY_RUNS" in str(objects)) == serves


@pytest.mark.parametrize("helm", HELMS)
def test_an_upgrade_with_jobs_stops_without_the_crd(helm):
    refused = template(JOBS, *EARLIER_CRDS, "--is-upgrade", helm=helm, check=False)

    assert "the RayRun CRD is not installed" in refused.stderr
    assert "kubectl apply --server-side --force-conflicts -f deploy/admin.yaml" in refused.stderr


def test_the_operator_finds_a_jobs_definition_and_its_pod():
    objects = render({"jobs": {"once": {"entrypoint": "true", "priority": -2}}})

    [job] = [x for x in of_kind(objects, "Job").values() if run_marks.JOB in str(x["metadata"])]
    pod = job["spec"]["template"]
    for each in (job, pod):
        tags = each["metadata"]["labels"]
        assert (tags[run_marks.JOB], tags[run_marks.CLUSTER]) == ("once", "demo")
    volumes = {volume["name"]: volume for volume in pod["spec"]["volumes"]}
    definition = of_kind(objects, "ConfigMap")[volumes["job"]["configMap"]["name"]]
    assert json.loads(definition["data"]["job.json"])["priority"] == -2
    [news] = volumes["run"]["downwardAPI"]["items"]
    assert news["fieldRef"]["fieldPath"] == f"metadata.annotations['{run_marks.POD_NEWS}']"


def test_the_queues_keys_reach_both_kinds():
    keys = {"maxConcurrentRuns": 2, "history": {"days": 0, "runs": 5}}

    objects = render(keys | {"clusters": {"batch": {}, "api": SERVE}})

    assert keys.items() <= of_kind(objects, "RayCluster")["batch"]["spec"].items()
    assert keys.items() <= of_kind(objects, "RayService")["api"]["spec"].items()
