"""Each rule, by values that break it alone, and by their nearest sound neighbours."""

# The tables read best with one case a line.
# ruff: noqa: E501

import re

import pytest

from rayhelm.manifests import manifests
from rayhelm.validation.check_values import check_values
from rayhelm.validation.rules.environment import OPERATOR_VARIABLES
from rayhelm.validation.source import read_documents
from support.release import ROOT

W = "podTypes.w"
HEAD = "podTypes.rayHeadType"
POD = f"{W}.podConfig.spec"
START = "ray start --head --dashboard-host 0.0.0.0"
SPOT = "nodeSelector: {cloud.google.com/gke-spot: 'true'}"
STORAGE = "resources: {requests: {ephemeral-storage: 10Gi}}"
MESH = "mesh: {enabled: true}\n"
MANAGERS = "node-manager-port: 6380, object-manager-port: 6381"
JOIN = "ray start --address=$RAY_HEAD_IP:6379"


def worker(keys):
    return f"podTypes: {{w: {{{keys}}}}}"


def head(keys):
    return f"podTypes: {{rayHeadType: {{rayResources: {{CPU: 0}}, {keys}}}}}"


def pod(keys):
    return worker(f"podConfig: {{spec: {{{keys}}}}}")


def starts(role, *commands):
    return f"{role}StartRayCommands: {list(commands)}"


def findings_of(text, release="demo"):
    return check_values(read_documents(text.encode(), "f")[0].data, release)[1]


# Code, path, words of the message or the fix, values.
ERRORS = [
    ("min-above-max", f"{W}.minWorkers", "4, above", worker("minWorkers: 4, maxWorkers: 2")),
    ("min-above-max", "podDefaults.minWorkers", "of w", "podDefaults: {minWorkers: 1}\n" + worker("maxWorkers: 0")),
    ("minimums-above-limit", "maxWorkers", "to 4", "maxWorkers: 3\npodTypes: {a: {minWorkers: 2}, b: {minWorkers: 2}}"),
    ("partial-cost", "podTypes.b.cost", "a has one", "podTypes: {a: {cost: 0}, b: {}}"),
    ("unknown-head-type", "headPodType", "one of: w", "headPodType: boss\n" + worker("")),
    ("bad-quantity", f"{W}.memory", "Write 8Gi", worker("memory: 8GB")),
    ("bad-quantity", f"{W}.resources.limits.cpu", "500m", worker("resources: {limits: {cpu: two}}")),
    ("bad-value", f"{W}.CPU", "can count", worker("CPU: '1e99'")),
    ("memory-unit", f"{W}.memory", "512Mi", worker("memory: 512")),
    ("memory-unit", f"{W}.memory", "8Gi", worker("memory: '8'")),
    ("memory-unit", f"{HEAD}.memory", "milli-bytes", head("memory: 512m")),
    ("memory-unit", f"{POD}.containers[1].resources.limits.memory", "64Mi", pod("containers: [{}, {name: s, resources: {limits: {memory: 64m}}}]")),
    ("memory-unit", "operator.resources.limits.memory", "bytes", "operator: {resources: {limits: {memory: 512}}}"),
    ("cpu-unit", f"{W}.CPU", "500m", worker("CPU: 500M")),
    ("negative-number", f"{W}.minWorkers", "-1 is negative", worker("minWorkers: -1")),
    ("negative-number", f"{W}.CPU", "negative", worker("CPU: -1")),
    ("negative-number", f"{W}.rayResources.x", "negative", worker("rayResources: {x: -1}")),
    ("negative-number", "idleTimeoutMinutes", "negative", "idleTimeoutMinutes: -0.5"),
    ("fractional-resource", f"{W}.rayResources.CPU", "0.5 CPU", worker("rayResources: {CPU: 0.5}")),
    ("fractional-resource", f'{W}.resources.limits["amd.com/gpu"]', "whole", worker("resources: {limits: {amd.com/gpu: 0.5}}")),
    ("bad-value", f"{W}.rayResources.x", "10^14", worker("rayResources: {x: 1e15}")),
    ("request-above-limit", f"{W}.resources.requests.memory", "4Gi, above its limit (2Gi)", worker("memory: 2Gi, resources: {requests: {memory: 4Gi}}")),
    ("request-above-limit", POD, "container s", pod("initContainers: [{name: s, resources: {requests: {cpu: 2}, limits: {cpu: 1}}}]")),
    ("request-without-limit", f'{W}.resources.requests["amd.com/gpu"]', "limit to 1", worker("resources: {requests: {amd.com/gpu: 1}}")),
    ("head-too-small", f"{HEAD}.memory", "512Mi", head("memory: 512Mi")),
    ("head-too-small", f"{HEAD}.memory", "954Mi", head("memory: 1G")),
    ("placeholder", "image", "<your-image>", "image: <your-image>"),
    ("placeholder", f"{W}.image", "TAG", worker("image: 'ray:${TAG}'")),
    ("placeholder", "image", "your-registry", "image: your-registry/app:1"),
    ("placeholder", "serviceAccountName", "changeme", "serviceAccountName: changeme"),
    ("placeholder", "operator.image", "{{", "operator: {image: '{{ image }}'}"),
    ("placeholder", f"{POD}.volumes[0].persistentVolumeClaim.claimName", "<pvc>", pod("volumes: [{name: v, persistentVolumeClaim: {claimName: <pvc>}}], containers: [{volumeMounts: [{name: v, mountPath: /v}]}]")),
    ("placeholder", "faultTolerance.redis.address", "<host>", "faultTolerance: {redis: {address: '<host>:6379'}}"),
    ("bad-value", "faultTolerance.redis.address", "host:port", "faultTolerance: {redis: {address: redis}}"),
    ("bad-image", "image", "lower case", "image: Team/App:1"),
    ("bad-image", f"{POD}.initContainers[0].image", "a b", pod("initContainers: [{name: i, image: a b}]")),
    ("ray-too-old", f"{W}.image", "2.9.3", "image: team/app:1\n" + worker("image: 'rayproject/ray:2.9.3'")),
    ("version-mismatch", f"{W}.image", "Ray 2.60.0", worker("image: 'rayproject/ray:2.60.0-py311'")),
    ("version-mismatch", f"{HEAD}.image", "Python 3.11", head("image: 'rayproject/ray:2.61.0-py312'")),
    ("bad-name", "clusters.Team_A", "lower-case", "clusters: {Team_A: {}}"),
    ("bad-name", "clusters.1st", "letter first", "clusters: {1st: {}}"),
    ("bad-name", f"clusters.{'a' * 55}", "at most 54", f"clusters: {{{'a' * 55}: {{}}}}"),
    ("bad-name", 'podTypes["big gpu"]', "pod type", "podTypes: {big gpu: {}}"),
    ("bad-name", f"{W}.rayLabels.zone", "label's value", worker("rayLabels: {zone: a b}")),
    ("bad-name", f'{W}.nodeSelector["a/b/c"]', "label's key", worker("nodeSelector: {a/b/c: x}")),
    ("bad-name", f"{W}.resources.limits.gpu", "nvidia.com/gpu", worker("resources: {limits: {gpu: 1}}")),
    ("bad-name", f"{W}.resources.limits.CPU", "Use cpu", worker("resources: {limits: {CPU: 1}}")),
    ("bad-name", "imagePullSecrets[0]", "Secret", "imagePullSecrets: [My_Secret]"),
    ("bad-name", f'{W}.env["A=B"]', "variable", worker("env: {A=B: x}")),
    ("bad-name", 'headService.annotations["a b"]', "annotation", "headService: {annotations: {a b: x}}"),
    ("bad-name", "ingress.host", "host name", "ingress: {enabled: true, host: 'https://ray.example'}"),
    ("name-collision", "podTypes.gpu_big", "gpu-big", "podTypes: {gpuBig: {}, gpu_big: {}}"),
    ("name-collision", "podTypes.ray-head-type", "rayHeadType", "podTypes: {ray-head-type: {}}"),
    ("name-collision", f"{POD}.volumes[1].name", "Two volumes", pod("volumes: [{name: v}, {name: v}], containers: [{volumeMounts: [{name: v, mountPath: /v}]}]")),
    ("name-collision", "headServicePorts[1].name", "Two ports", "headServicePorts: [{name: a, port: 1}, {name: a, port: 2}]"),
    ("name-collision", "ingress.host", "a and b", "ingress: {enabled: true, host: x}\nclusters: {a: {}, b: {}}"),
    ("port-collision", "headServicePorts[1].port", "a and b", "headServicePorts: [{name: a, port: 1}, {name: b, port: 1}]"),
    ("unknown-port", "route.port", "ray-serve", "route: {enabled: true, port: serve}"),
    ("misspelled-key", f"{W}.nodeselector", "Write nodeSelector", worker("nodeselector: {a: b}")),
    ("misspelled-key", f"{W}.cpu", "Write CPU", worker("cpu: 2")),
    ("misspelled-key", f"{W}.max_workers", "Write maxWorkers", worker("max_workers: 2")),
    ("misspelled-key", f"{W}.maxWrokers", "Write maxWorkers", worker("maxWrokers: 2")),
    ("misspelled-key", "clusters.a.podType", "Write podTypes", "clusters: {a: {podType: {}}}"),
    ("misspelled-key", f"{W}.resources.limit", "Write limits", worker("resources: {limit: {cpu: 1}}")),
    ("misspelled-key", f"{W}.rayResources.cpu", "Write CPU", worker("rayResources: {cpu: 0}")),
    ("wrong-type", "podTypes", "a map, not a list", "podTypes: [{name: w}]"),
    ("wrong-type", W, "a map", "podTypes: {w: big}"),
    ("wrong-type", f"{W}.maxWorkers", "whole number", worker("maxWorkers: 1.5")),
    ("wrong-type", f"{W}.env", "a map or a list", worker("env: A=1")),
    ("wrong-type", f"{W}.setupCommands[2]", "quotes", worker("setupCommands: [a, null, echo b: c]")),
    ("wrong-type", "operatorOnly", "without quotes", "operatorOnly: 'false'"),
    ("wrong-type", "auth.enabled", "without quotes", "auth: {enabled: 'no'}"),
    ("bad-value", "imagePullPolicy", "IfNotPresent", "imagePullPolicy: always"),
    ("missing-key", f"{W}.env[0].name", "required", worker("env: [{value: a}]")),
    ("missing-key", "operator.env[0].name", "required", "operator: {env: [{value: a}]}"),
    ("missing-key", "ingress.host", "tlsSecret", "ingress: {enabled: true, tlsSecret: tls}"),
    ("mesh-ports", "mesh.enabled", "set max-worker-port to", MESH + f"podDefaults: {{rayStartParams: {{{MANAGERS}}}}}\n" + worker("rayStartParams: {max-worker-port: 10100}")),
    ("mesh-ports", "mesh.enabled", "w has 1,001", MESH + f"podDefaults: {{rayStartParams: {{{MANAGERS}, max-worker-port: 11001}}}}\n" + worker("rayStartParams: {max-worker-port: 11002}")),
    ("mesh-ports", "mesh.enabled", "worker-port-list", MESH + f"podDefaults: {{rayStartParams: {{{MANAGERS}, max-worker-port: 10100}}}}\n" + worker("rayStartParams: {worker-port-list: '1,2'}")),
    ("conflicting-modes", "clusterOnly", "nothing", "operatorOnly: true\nclusterOnly: true"),
]  # fmt: skip

WARNINGS = [
    ("unknown-key", "license", "no effect", "license: x"),
    ("unknown-key", f"{W}.TPU", "no effect", worker("TPU: 1")),
    ("unknown-key", "nodeSelector", "podDefaults", "nodeSelector: {a: b}"),
    ("unknown-key", f"{W}.hostAliases", "podConfig.spec", worker("hostAliases: []")),
    ("unknown-key", f"{W}.podConfig.containers", "or spec", worker("podConfig: {containers: []}")),
    ("unknown-key", f"{W}.resources.cpu", "requests or limits", worker("resources: {cpu: 1}")),
    ("latest-tag", "image", "latest", "image: team/app"),
    ("latest-tag", f"{W}.image", "latest-gpu", worker("image: 'rayproject/ray:latest-gpu'")),
    ("head-cpu-limit", f"{HEAD}.CPU", "100m", head("CPU: 100m, rayResources: {CPU: 0}")),
    ("autopilot-spot", f"{W}.nodeSelector", "safe-to-evict", worker(f"{SPOT}, {STORAGE}")),
    ("autopilot-spot", f"{POD}.affinity", "w never", worker(STORAGE + ", podConfig: {spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: cloud.google.com/gke-spot, operator: In, values: ['true']}]}]}}}}}")),
    ("autopilot-storage", f"{W}.nodeSelector", "1Gi", worker("nodeSelector: {cloud.google.com/compute-class: Balanced}")),
    ("head-has-cpus", HEAD, "2 CPU", "podTypes: {rayHeadType: {CPU: 2}}"),
    ("no-memory-limit", f"{W}.resources.requests.memory", "w has no", worker("resources: {requests: {memory: 1Gi}}")),
    ("cluster-wide-operator", "operatorOnly", "all namespaces", "operatorOnly: true"),
    ("cluster-wide-operator", "namespacedOperator", "all namespaces", "namespacedOperator: false"),
    ("auth-off", "auth.enabled", "run code", "auth: {enabled: no}"),
    ("auth-unsupported", "image", "2.51.1", "image: rayproject/ray:2.51.1"),
    ("ignored-key", "operatorImage", "operator.image", "operatorImage: rayproject/ray"),
    ("ignored-key", "operatorNamespace", "cluster-wide", "operatorNamespace: default"),
    ("ignored-key", f"{W}.env.RAY_AUTH_MODE", "auth.enabled", worker("env: {RAY_AUTH_MODE: disabled}")),
    ("null-cluster", "clusters.a", "{}", "clusters: {a: , b: {}}"),
    ("start-command", "headStartRayCommands", "setupCommands", starts("head", "pip install x")),
    ("start-command", "headStartRayCommands[1]", "Add --head", starts("head", "ray stop", "ray start --dashboard-host=0.0.0.0")),
    ("start-command", "headStartRayCommands[0]", "0.0.0.0", starts("head", "ray start --head")),
    ("start-command", "headStartRayCommands[0]", "never run", starts("head", f"{START} --block", "serve run app")),
    ("start-command", "headStartRayCommands[0]", "--autoscaling-config", starts("head", f"{START} --autoscaling-config=c")),
    ("start-command", "headStartRayCommands[0]", "plain number", starts("head", f"{START} --port=$PORT")),
    ("start-command", "workerStartRayCommands[0]", "of its own", starts("worker", START)),
    ("start-command", "workerStartRayCommands[0]", "Without --address", starts("worker", "ray start")),
    ("start-command", "workerStartRayCommands[0]", "is on 6380", starts("head", f"{START} --port 6380") + "\n" + starts("worker", JOIN)),
    ("start-command", "workerStartRayCommands[0]", "8 CPU, but rayWorkerType gets 1", starts("worker", f"{JOIN} --num-cpus=8")),
    ("start-command", f"{W}.rayStartParams", "no effect", starts("worker", JOIN) + "\n" + worker("rayStartParams: {verbose: 1}")),
    ("start-command", f"{W}.setupCommands[0]", "shell of its own", worker("setupCommands: [export A=1, run]")),
]  # fmt: skip

SOUND = [
    "{}",
    worker("minWorkers: '4', maxWorkers: 4, CPU: 0.5, memory: 2147483648, priority: -1"),
    worker("memory: 1288490188800m"),
    worker("resources: {limits: {ephemeral-storage: 1Gi, hugepages-2Mi: 4Mi, a.example/b: 1}}"),
    worker("imagePullSecret: pull, nodeSelector: {owner: TBD, spot: yes}"),
    worker("setupCommands: ['cd /app && make', 'export A=1; run', echo <x>]"),
    worker("image: 'team/trainer:1.4.2'"),
    worker("image: 'rayproject/ray:2.61.0-py311-gpu'"),
    worker("podConfig: {apiVersion: v1, kind: Pod, spec: {hostIPC: true}}"),
    worker(
        f"{SPOT}, {STORAGE}, podConfig: {{metadata: {{annotations: {{cluster-autoscaler.kubernetes.io/safe-to-evict: 'true'}}}}}}"
    ),
    worker("nodeSelector: {cloud.google.com/gke-spot: 'false'}"),
    head("memory: 1Gi"),
    head("resources: {requests: {memory: 64Mi}, limits: {memory: 2Gi}}"),
    "podTypes: {a: {cost: 1}, b: {cost: 2}, rayWorkerType: null}",
    "podDefaults: {cost: 1}\npodTypes: {a: {cost: 2}, b: {}}",
    "maxWorkers: 4\npodTypes: {a: {minWorkers: 2}, b: {minWorkers: 2}}",
    "global: {anything: 1}\nenabled: true\ntags: {ray: true}",
    "clusters: {know-your-customer: {}}",
    f"clusters: {{{'a' * 54}: {{}}}}",
    "operatorOnly: true\nnamespacedOperator: true",
    "image: rayproject/ray:2.52.0\ningress: {enabled: true}",
    "route: {enabled: true}\nclusters: {a: {}, b: {}}",
    "faultTolerance: {redis: {passwordSecret: {name: r}}}\n"
    "clusters: {a: {faultTolerance: {redis: {address: 'rediss://r:6379'}}}}",
    starts("head", "ray stop", f"ulimit -n 65536; {START} --block") + "\n" + starts("worker", JOIN),
]


@pytest.mark.parametrize(
    ("severity", "code", "path", "words", "text"),
    [*(("error", *case) for case in ERRORS), *(("warning", *case) for case in WARNINGS)],
    ids=[f"{code}-{path[:40]}" for code, path, *_ in ERRORS + WARNINGS],
)
def test_a_mistake_gets_exactly_its_finding(severity, code, path, words, text):
    findings = findings_of(text)
    assert [(f.severity, f.code, f.path) for f in findings] == [(severity, code, path)]
    assert words in f"{findings[0].message} {findings[0].fix}"


@pytest.mark.parametrize("text", SOUND)
def test_sound_values_get_no_finding(text):
    assert findings_of(text) == []


@pytest.mark.parametrize(
    ("door", "path"),
    [
        ("headService: {type: LoadBalancer}", "headService.type"),
        ("headService: {type: NodePort}", "headService.type"),
        ("ingress: {enabled: true}", "ingress.enabled"),
        ("route: {enabled: true}", "route.enabled"),
    ],
)
@pytest.mark.parametrize(("ray", "auth"), [("2.61.0", "false"), ("2.51.0", "true")])
def test_an_open_cluster_is_exposed_only_when_the_user_says_so(door, path, ray, auth):
    def errors(allowed):
        text = (
            f"{door}\nimage: rayproject/ray:{ray}\n"
            f"auth: {{enabled: {auth}, allowUnauthenticatedExposure: {allowed}}}"
        )
        return [(each.code, each.path) for each in findings_of(text) if each.is_error]

    assert errors(allowed=False) == [("unauthenticated-exposure", path)]
    assert errors(allowed=True) == []


def test_the_oldest_supported_ray_is_no_error():
    assert [f.code for f in findings_of("image: rayproject/ray:2.10.0")] == ["auth-unsupported"]


def test_a_release_name_that_cannot_name_a_service_is_refused():
    (finding,) = findings_of("{}", release="my.ray")
    assert finding.code == "bad-name"
    assert "release" in finding.fix


def test_the_variables_called_ignored_do_not_reach_the_pod():
    values = {"podDefaults": {"env": dict.fromkeys([*OPERATOR_VARIABLES, "OWN"], "mine")}}
    _, *pods = manifests(check_values(values, "demo")[0][0], "default")
    for each in pods:
        env = each["spec"]["containers"][0]["env"]
        assert [variable["name"] for variable in env if variable.get("value") == "mine"] == ["OWN"]


@pytest.mark.parametrize(("heading", "cases"), [("Errors", ERRORS), ("Warnings", WARNINGS)])
def test_the_manual_lists_each_code(heading, cases):
    section = (ROOT / "docs/validation.md").read_text().split(f"## {heading}")[1].split("\n## ")[0]
    assert {code for code, *_ in cases} <= set(
        re.findall(r"^\| `([a-z-]+)`", section, re.MULTILINE)
    )
