import json

import pytest
import yaml

from rayhelm.api.status import ClusterStatus
from support.chart import documents
from support.objects import create_run
from support.ray_cluster import RESOURCE
from support.release import CASES

RUNS = "rayruns.cluster.ray.io"


def resource(spec, name="demo"):
    metadata = {"name": name}
    return {
        "apiVersion": "cluster.ray.io/v1",
        "kind": "RayCluster",
        "metadata": metadata,
        "spec": spec,
    }


def dry_run(namespace, manifest, *flags, **options):
    return namespace.kubectl(
        *(
            "apply",
            "--dry-run=server",
            "--validate=strict",
            "--output=json",
            "--filename=-",
            *flags,
        ),
        input=json.dumps(manifest),
        **options,
    )


@pytest.mark.parametrize("flags", [[], ["--server-side"]], ids=["client-side", "server-side"])
@pytest.mark.parametrize("case", sorted(CASES.glob("*.raycluster.yaml")), ids=lambda x: x.stem)
def test_a_1x_manifest_applies_unchanged(module_namespace, case, flags):
    spec = documents(case.read_text())[0]["spec"]
    assert json.loads(dry_run(module_namespace, resource(spec), *flags).stdout)["spec"] == spec


def test_quoted_numbers_fractions_and_both_forms_of_a_key_are_kept(module_namespace):
    spec = yaml.safe_load("""
        maxWorkers: "5"
        idleTimeoutMinutes: "0.5"
        imagePullSecrets: [one, {name: two}]
        headServicePorts: [{name: a, port: "80", targetPort: web, nodePort: 30080}]
        podTypes:
          - {name: a, CPU: 0.5, GPU: "1", env: {A: 1}, nodeSelector: {b: true}, cost: 0.1}
          - {name: b, CPU: 500m, env: [{name: A, value: x}], rayResources: {CPU: "0"}}
    """)
    stored = json.loads(dry_run(module_namespace, resource(spec), "--server-side").stdout)
    assert stored["spec"] == spec


def test_a_misspelt_key_is_refused_by_name(module_namespace):
    spec = {"podTypes": [{"name": "a", "nodeselector": {}}]}
    refused = dry_run(module_namespace, resource(spec), check=False)
    assert 'unknown field "spec.podTypes[0].nodeselector"' in refused.stderr


def test_the_status_starts_unobserved_and_fills_the_columns(namespace):
    namespace.apply(resource({}) | {"status": {"phase": "Running"}})
    assert namespace.cluster("demo").status() == {"observedGeneration": -1}

    ready = {"type": "Ready", "status": "True", "reason": "Up", "lastTransitionTime": "now"}
    status = ClusterStatus.model_validate(
        {
            "observedGeneration": 1,
            "phase": "Running",
            "conditions": [ready | {"message": "Reachable."}],
            "autoscalerRetries": 4,
            "rayVersion": "2.61.0",
            "cost": 1.5,
            "workers": {"ready": 2, "starting": 3, "maxWorkers": 9},
            "podTypes": [{"name": "worker"}],
        }
    ).model_dump(by_alias=True, exclude_none=True)
    patch = f"--patch={json.dumps({'status': status})}"
    namespace.kubectl("patch", RESOURCE, "demo", "--subresource=status", "--type=merge", patch)

    assert namespace.cluster("demo").status() == status
    table = namespace.kubectl("get", RESOURCE, "--output=wide").stdout.splitlines()
    row = dict(zip(*map(str.split, table), strict=True))
    del row["AGE"]
    assert row == {
        "NAME": "demo",
        "STATUS": "Running",
        "WORKERS": "2",
        "STARTING": "3",
        "MAX": "9",
        "RESTARTS": "4",
        "RAY": "2.61.0",
        "COST": "1.5",
        "MESSAGE": "Reachable.",
    }


def test_a_runs_status_fills_its_columns(namespace):
    status = {"state": "Pending", "reason": "Queued", "place": 3, "exitCode": 7, "tries": 2}
    create_run(namespace, "train", status=status | {"cost": 1.5, "message": "Waits."})

    narrow, wide = (
        dict(zip(*map(str.split, table.splitlines()), strict=True))
        for table in (namespace.kubectl("get", RUNS, *x).stdout for x in ([], ["--output=wide"]))
    )

    assert list(narrow) == ["NAME", "CLUSTER", "STATE", "REASON", "PLACE", "EXIT", "TRIES", "AGE"]
    del wide["AGE"]
    assert list(wide.values()) == [
        *("train", "demo", "Pending", "Queued", "3", "7", "2"),
        *("1.5", "true", "Waits."),
    ]


def test_a_run_needs_a_cluster_and_an_entrypoint_and_cannot_move(module_namespace):
    def refusal(**spec):
        manifest = resource(spec, "train") | {"kind": "RayRun"}
        return dry_run(
            module_namespace, manifest, "--server-side", "--force-conflicts", check=False
        )

    assert "spec.cluster: Required" in refusal(entrypoint="true").stderr
    assert "spec.entrypoint: Required" in refusal(cluster="demo").stderr
    create_run(module_namespace, "train")
    assert "A run cannot move" in refusal(cluster="other", entrypoint="true").stderr
    assert refusal(cluster="demo", entrypoint="true", priority=1).returncode == 0
