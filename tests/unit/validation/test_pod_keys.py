"""Values as people write them: the short keys, and what passed although it could not work."""

# The tables read best with one case a line.
# ruff: noqa: E501

import json

import pytest
import yaml

from rayhelm.manifests import manifests
from rayhelm.planner.catalog import ACCELERATORS, node_types
from rayhelm.sdk.files import load
from rayhelm.validation.check_values import check_values
from rayhelm.validation.rules.start_flags import FLAGS, NUMBERS
from rayhelm.validation.source import read_documents
from support.release import CASES, ROOT
from support.start_script import plan_of

W = "podTypes.w"
POD = f"{W}.podConfig.spec"


def worker(keys):
    return f"podTypes: {{w: {{{keys}}}}}"


def pod(keys):
    return worker(f"podConfig: {{spec: {{{keys}}}}}")


def case(name):
    return (CASES / f"faults/{name}.values.yaml").read_text()


def checked(text):
    return check_values(yaml.safe_load(text), "demo")


def objects(text):
    (cluster,), _ = checked(text)
    return manifests(cluster, "ml")


def ray_env(manifest):
    return {each.pop("name"): each for each in manifest["spec"]["containers"][0]["env"]}


def start_command(manifest):
    return plan_of(manifest["metadata"]["annotations"]).start_commands[-1][1]


def test_the_short_keys_add_to_the_defaults():
    made = objects("""
      podDefaults:
        labels: {team: a, tier: 1}
        envFrom: [{secretRef: {name: all}}]
        volumes: [{name: data, emptyDir: {}}]
        volumeMounts: [{name: data, mountPath: /data}]
      podTypes:
        w:
          labels: {team: b}
          annotations: {port: 80}
          envFrom: [{configMapRef: {name: own}}]
          volumes: [{name: data, persistentVolumeClaim: {claimName: big}}]
          env:
            A: {secretKeyRef: {name: db, key: 1}}
            B: {valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
    """)[-1]
    ray, env = made["spec"]["containers"][0], ray_env(made)

    assert made["metadata"]["labels"].items() >= {"team": "b", "tier": "1"}.items()
    assert made["metadata"]["annotations"]["port"] == "80"
    assert ray["envFrom"] == [{"secretRef": {"name": "all"}}, {"configMapRef": {"name": "own"}}]
    assert ray["volumeMounts"][0] == {"name": "data", "mountPath": "/data"}
    assert made["spec"]["volumes"][0] == {
        "name": "data",
        "persistentVolumeClaim": {"claimName": "big"},
    }
    assert env["A"] == {"valueFrom": {"secretKeyRef": {"name": "db", "key": "1"}}}
    assert env["B"] == {"valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}


def test_a_types_cpu_wins_over_the_default_resources():
    made = objects("podDefaults: {resources: {requests: {cpu: 100m}}}\n" + worker("CPU: 4"))[-1]
    assert made["spec"]["containers"][0]["resources"]["requests"]["cpu"] == "4"


def test_the_redis_user_reaches_the_heads_start():
    head = objects("faultTolerance: {redis: {address: 'r:6379', username: ray}}")[1]
    assert ray_env(head)["REDIS_USERNAME"] == {"value": "ray"}
    assert '--redis-username="$REDIS_USERNAME"' in start_command(head)


# fmt: off
FINDINGS = [
    ("podDefaults: {env: {RAY_USE_TLS: 1}}", "error ray-tls", "podDefaults.env.RAY_USE_TLS", "in a Secret"),
    ("{tls: true, podDefaults: {env: {RAY_TLS_CA_CERT: /a}}}", "error ray-tls", "podDefaults.env.RAY_TLS_CA_CERT", "Remove one"),
    ("tls: 'true'", "error wrong-type", "tls", "true or false"),
    ("tls: {days: 0}", "error bad-value", "tls.days", "0"),
    ("tls: {existingSecrt: a}", "error misspelled-key", "tls.existingSecrt", "existingSecret"),
    (worker("env: [{name: RAY_USE_TLS, value: true}]"), "error ray-tls", f"{W}.env", "podDefaults"),
    ("workerStartRayCommands: ['RAY_USE_TLS=1 ray start --address=h:6379']", "error ray-tls", "workerStartRayCommands", "Move it to env"),
    (worker("rayStartParams: {object-store-memory: 1000}"), "error bad-flag", f"{W}.rayStartParams.object-store-memory", "at least"),
    (worker("rayStartParams: {node-manager-port: $PORT}"), "error bad-flag", f"{W}.rayStartParams.node-manager-port", "no shell"),
    ("workerStartRayCommands: ['ray start --address=h:6379 --object-store-memory 1G']", "error bad-flag", "workerStartRayCommands", "1000000000"),
    (worker("rayStartParams: {num_cpus: 1}"), "warning unknown-flag", f"{W}.rayStartParams.num_cpus", "num-cpus"),
    (case("api-refuses"), "warning null-type", "podTypes.gpu", "{}"),
    (pod("hostPID: sure"), "error wrong-type", f"{POD}.hostPID", "true or false"),
    (pod("tolerations: {key: a}"), "error wrong-type", f"{POD}.tolerations", "a list"),
    (pod("afinity: {}"), "warning unknown-field", f"{POD}.afinity", "affinity"),
    (pod("volumeMounts: []"), "warning unknown-field", f"{POD}.volumeMounts", "container"),
    (pod("fromTheFuture: 1"), "warning unknown-field", f"{POD}.fromTheFuture", "newer"),
    ("operator: {tolerations: [{tolerationSeconds: long}]}", "error wrong-type", "operator.tolerations[0].tolerationSeconds", "whole"),
    (worker("env: {A: {secretKeyRef: db}}"), "error wrong-type", f"{W}.env.A.secretKeyRef", "a map"),
    (worker("env: {A: {name: db}}"), "error bad-value", f"{W}.env.A", "secretKeyRef"),
    (worker("volumes: [{name: a, emptyDir: {}}]"), "warning volume-mismatch", f"{W}.volumes[0]", "volumeMounts"),
    (worker("volumeMounts: [{name: a, mountPath: /a}]"), "warning volume-mismatch", f"{W}.volumeMounts", "volumes"),
    (worker("labels: {a: b c}"), "error bad-name", f"{W}.labels.a", "label"),
    (worker("labels: {ray-node-type: head}"), "warning ignored-key", f"{W}.labels.ray-node-type", "operator"),
    (worker("label: {a: b}"), "error misspelled-key", f"{W}.label", "labels"),
    (worker("pip: [numpy]"), "warning unknown-key", f"{W}.pip", "setupCommands"),
]
SOUND = [
    case("tls"),
    "tls: true",
    "tls: {}",
    "{tls: {enabled: false}, podDefaults: {env: {RAY_TLS_CA_CERT: /a}}}",
    worker("env: {RAY_USE_TLS: 0}"),
    worker("maxWorkers: 0, rayStartParams: {num-cpus: 500m}"),
    worker("rayStartParams: {object-store-memory: 12000000000, plasma-directory: /big}"),
    "workerStartRayCommands: ['ray start --address=h:6379 --num-cpus=$(nproc)']",
    "podTypes: {rayWorkerType: null, w: {}}\nclusters: {a: {podTypes: {w: null}}}",
    worker("volumes: [{name: dshm, emptyDir: {sizeLimit: 1000000}}]"),
]
# fmt: on


@pytest.mark.parametrize(("text", "kind", "path", "hint"), FINDINGS)
def test_a_mistake_gives_one_finding_that_the_manual_lists(text, kind, path, hint):
    (finding,) = checked(text)[1]
    assert (f"{finding.severity} {finding.code}", finding.path) == (kind, path)
    assert hint in f"{finding.message} {finding.fix}"
    assert f"| `{finding.code}` |" in (ROOT / "docs/validation.md").read_text()


@pytest.mark.parametrize("text", SOUND)
def test_a_sound_neighbour_gives_none(text):
    assert checked(text)[1] == []


def test_a_wrong_type_that_reaches_no_pod_only_warns():
    assert [each.severity for each in checked(pod("restartPolicy: [Never]"))[1]] == ["warning"]


def test_each_bad_start_parameter_is_named():
    findings = load([str(CASES / "faults/start-params.values.yaml")]).findings
    assert [(each.line, each.severity, each.keys[-1]) for each in findings] == [
        (2, "error", "object-store-memory"),
        (3, "error", "object-store-memory"),
        (3, "error", "num-cpus"),
        (3, "warning", "no-such-flag"),
    ]


def test_the_flags_are_those_of_the_installed_ray():
    from ray.scripts.scripts import start

    kinds = {each.opts[-1].removeprefix("--"): each.type.name for each in start.params}
    assert sorted(kinds) == FLAGS
    assert {flag for flag, kind in kinds.items() if kind in ("integer", "float")} == set(NUMBERS)


def test_fields_get_the_types_that_kubernetes_wants():
    service, _, made = objects(case("api-refuses"))
    assert service["spec"]["ports"][0]["targetPort"] == 8002
    assert made["spec"]["tolerations"] == [{"key": "a", "value": "1"}]

    probe = "livenessProbe: {httpGet: {port: '80'}}, readinessProbe: {httpGet: {port: web}}"
    keys = f"hostPID: 'false', securityContext: {{runAsUser: '7'}}, containers: [{{{probe}}}]"
    spec = objects(pod(keys))[-1]["spec"]
    ray = spec["containers"][0]
    assert (spec["hostPID"], spec["securityContext"]) == (False, {"runAsUser": 7})
    assert [ray[key]["httpGet"]["port"] for key in ("livenessProbe", "readinessProbe")] == [
        80,
        "web",
    ]


@pytest.mark.parametrize(
    ("device", "name"),
    [("aws.amazon.com/neuroncore", "neuron_cores"), ("google.com/tpu", "TPU"), ("volcano.sh/vgpu", "GPU")],
)  # fmt: skip
def test_an_accelerator_is_rays_resource_and_is_priced(device, name):
    text = case("neuron").replace("aws.amazon.com/neuroncore", device)
    (node_type,) = node_types(checked(text)[0][0])

    assert json.loads(ray_env(objects(text)[-1])["RAY_OVERRIDE_RESOURCES"]["value"])[name] == 2
    assert (node_type.resources[name], node_type.cost) == (2, 4 + 2 + 60)
    assert name in ACCELERATORS


def test_a_stated_count_of_accelerators_wins():
    text = worker(
        "resources: {limits: {aws.amazon.com/neuroncore: 2}}, rayResources: {neuron_cores: 1}"
    )
    assert checked(text)[0][0].workers["w"].ray_resources["neuron_cores"] == 1


def test_workers_on_the_hosts_network_take_free_ports_and_the_clusters_dns():
    _, head, made = objects(case("host-network"))

    assert {head["spec"]["dnsPolicy"], made["spec"]["dnsPolicy"]} == {"ClusterFirstWithHostNet"}
    for flag in ("dashboard-agent-listen-port", "min-worker-port", "max-worker-port"):
        assert f"--{flag}=0" in start_command(made)
        assert f"--{flag}" not in start_command(head)
    assert "--node-ip-address=$RAY_HEAD_IP" in start_command(head)


def test_a_fixed_port_on_the_hosts_network_is_declared_and_a_dns_policy_stays():
    keys = "rayStartParams: {node-manager-port: 6380}, podConfig: {spec: {hostNetwork: true, dnsPolicy: Default}}"
    spec = objects(worker(keys))[-1]["spec"]
    assert (spec["containers"][0]["ports"], spec["dnsPolicy"]) == (
        [{"containerPort": 6380}],
        "Default",
    )


@pytest.mark.parametrize(
    ("key", "read"), [("y", "true"), ("on", "true"), ("No", "false"), ("010", "8"), ("1.10", "1.1")]
)
def test_a_bare_key_that_helm_changes_is_named(key, read):
    (document,) = read_documents(f"a:\n  {key}: 1\nb: {{'{key}': 1, 7: 1, true: 1}}".encode(), "f")
    (finding,) = document.findings
    assert (finding.code, finding.line, finding.keys) == ("changed-key", 2, ("a", read))
    assert finding.fix == f'Write "{key}".'
