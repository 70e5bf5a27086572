"""The rules on `serve`, by values that break one alone, and by their sound neighbours."""

# The tables read best with one case a line.
# ruff: noqa: E501

import copy
import json
import random
import re

import pytest

from rayhelm.cli.main import main
from rayhelm.manifests import Owner, manifests
from rayhelm.manifests.ray_service import member_name, member_spec
from rayhelm.manifests.script import agent_ports
from rayhelm.sdk.files import load
from rayhelm.validation.check import check_cluster
from rayhelm.validation.check_values import check_values
from rayhelm.validation.rules.serve import MOST_CONFIG_BYTES
from rayhelm.validation.rules.serve_pods import AGENT_PORTS
from rayhelm.validation.serve_reader import read_serve_config
from rayhelm.validation.source import read_documents
from support.random_values import ODD_VALUES, careless_values, places
from support.release import ROOT
from support.serve_values import FULL_SERVE

C = "serve.config"
A = f"{C}.applications[0]"
D = f"{A}.deployments[0]"
TYPES = "podTypes: {big: {CPU: 8, memory: 10Gi, maxWorkers: 2}, gpu: {GPU: 2, maxWorkers: 2}}\n"
ONE = "applications: [{import_path: 'a:b'}]"
LONG = "a" * 53
HAPROXY = "RAY_SERVE_ENABLE_HA_PROXY"
PROBE = "podConfig: {spec: {containers: [{readinessProbe: {tcpSocket: {port: 1}}}]}}"
GRPC = "grpc_servicer_functions: [a.b]"


def serve(keys="", before=""):
    return f"{before}\nserve: {{config: {{{ONE}}}, {keys}}}"


def no_surge(replicas, keys="", before=""):
    model = f"{{name: d, num_replicas: {replicas}, ray_actor_options: {{num_gpus: 1}}}}"
    config = f"{{applications: [{{import_path: a.b, deployments: [{model}]}}]}}"
    return f"podTypes: {{gpu: {{CPU: 2, GPU: 2, maxWorkers: 2}}}}\n{before}\nserve: {{config: {config}, surgePercent: 0, {keys}}}"


def config(keys, before=""):
    return f"{before}\nserve: {{config: {{{ONE}, {keys}}}}}"


def text(written):
    return f"serve: {{config: {json.dumps(written)}}}"


def apps(*entries, before=""):
    return f"{before}\nserve: {{config: {{applications: [{', '.join(entries)}]}}}}"


def app(keys, before=""):
    return apps(f"{{import_path: 'a:b', {keys}}}", before=before)


def deployment(keys, before=TYPES):
    return app(f"deployments: [{{name: d, {keys}}}]", before)


def actor(options, keys="", before=TYPES):
    return deployment(f"ray_actor_options: {{{options}}}, {keys}", before)


def findings_of(values):
    return check_values(read_documents(values.encode(), "f")[0].data, "demo")[1]


# Code, path, words of the message or the fix, values.
ERRORS = [
    ("missing-key", C, "required", "serve: {surgePercent: 5}"),
    ("misspelled-key", "serving", "Write serve", "serving: {config: x}"),
    ("misspelled-key", "server", "Write serve", "server: {config: x}"),
    ("invalid-yaml", C, "In line 2 of this text", text("a: 1\n\tb: 2")),
    ("wrong-type", C, "several YAML documents", text(f"{ONE}\n---\n{ONE}")),
    ("wrong-type", C, "a map, not", text("serve.yaml")),
    ("duplicate-key", f"{C}.applications", "In line 2 of this text", text(f"{ONE}\n{ONE}")),
    ("missing-key", f"{C}.applications", "required", text("# nothing")),
    ("bad-value", f"{C}.applications", "an empty one", apps()),
    ("wrong-type", A, "a map, not null", text("applications: [null]")),
    ("missing-key", f"{A}.import_path", "In line 3 of this text", text("#\napplications:\n- name: a")),
    ("bad-value", f"{A}.import_path", "greeter:app", apps("{import_path: greeter}")),
    ("bad-value", f"{A}.import_path", "greeter:app", apps("{import_path: 'a:b:c'}")),
    ("bad-value", f"{A}.import_path", "greeter:app", apps("{import_path: 'src/a:b'}")),
    ("bad-value", f"{A}.import_path", "greeter:app", apps("{import_path: 'a.py:app'}")),
    ("wrong-type", f"{A}.name", "a name, not 7", app("name: 7")),
    ("serve-haproxy", f"podDefaults.env.{HAPROXY}", HAPROXY, serve(before=f"podDefaults: {{env: {{{HAPROXY}: 1}}}}")),
    ("serve-haproxy", "headStartRayCommands", HAPROXY, serve(before=f"headStartRayCommands: [{HAPROXY}=1 ray start --head --dashboard-host=0.0.0.0]")),
    ("serve-haproxy", f"{C}.controller_options.runtime_env.env_vars.{HAPROXY}", HAPROXY, config(f"controller_options: {{runtime_env: {{env_vars: {{{HAPROXY}: 1}}}}}}")),
    ("bad-value", f"{A}.route_prefix", "starts with /", app("route_prefix: /a/")),
    ("name-collision", f"{C}.applications[1].name", '"default"', apps("{import_path: a.b}", "{import_path: a.b, route_prefix: /b}")),
    ("name-collision", f"{C}.applications[1].route_prefix", '"/"', apps("{import_path: a.b}", "{import_path: a.b, name: b}")),
    ("name-collision", f"{A}.deployments[1].name", "Two deployments", app("deployments: [{name: d}, {name: d}]")),
    ("missing-key", f"{D}.name", "required", app("deployments: [{num_replicas: 1}]")),
    ("misspelled-key", f"{A}.routePrefix", "Write route_prefix", app("routePrefix: /a")),
    ("misspelled-key", f"{D}.num_replica", "Write num_replicas", deployment("num_replica: 2")),
    ("misspelled-key", f"{D}.ray_actor_options.num_gpu", "Write num_gpus", actor("num_gpu: 1")),
    ("misspelled-key", f"{A}.runtime_env.envVars", "Write env_vars", app("runtime_env: {envVars: {}}")),
    ("conflicting-keys", f"{A}.port", "http_options", app("port: 8000")),
    ("conflicting-keys", f"{D}.num_replicas", "auto", deployment("num_replicas: 2, autoscaling_config: {}")),
    ("conflicting-keys", f"{D}.max_replicas_per_node", "Remove one", deployment("max_replicas_per_node: 1, placement_group_bundles: [{CPU: 1}]")),
    ("bad-value", f"{D}.num_replicas", "or auto", deployment("num_replicas: 0")),
    ("bad-value", f"{D}.num_replicas", "without quotes", deployment("num_replicas: '2'")),
    ("min-above-max", f"{D}.autoscaling_config.min_replicas", "above max_replicas (1)", deployment("autoscaling_config: {min_replicas: 2, max_replicas: 1}")),
    ("bad-value", f"{D}.ray_actor_options.memory", "bytes", actor("memory: 2Gi")),
    ("bad-value", f"{A}.runtime_env.working_dir", "not a URL", app("runtime_env: {working_dir: .}")),
    ("bad-value", f"{D}.ray_actor_options.runtime_env.py_modules[0]", "not a URL", actor("runtime_env: {py_modules: [lib]}")),
    ("bad-value", f"{C}.target_capacity", "0 to 100", config("target_capacity: 101")),
    ("wrong-type", f"{C}.target_capacity", "0 to 100", config("target_capacity: '50'")),
    ("bad-value", f"{C}.proxy_location", "HeadOnly", config("proxy_location: headOnly")),
    ("bad-value", f"{C}.http_options.host", "0.0.0.0", config("http_options: {host: 127.0.0.1}")),
    ("bad-value", f"{C}.http_options.host", "0.0.0.0", config("http_options: {host: '::1'}")),
    ("bad-value", f"{C}.http_options.port", "65535", config("http_options: {port: 0}")),
    ("port-collision", f"{C}.http_options.port", "dashboard", config("http_options: {port: 8265}")),
    ("port-collision", f"{C}.http_options.port", "--metrics-export-port", config("http_options: {port: 8080}")),
    ("port-collision", f"{C}.http_options.port", "--node-manager-port", serve(before="podDefaults: {rayStartParams: {node-manager-port: 8000}}")),
    ("port-collision", f"{C}.grpc_options.port", "for HTTP", config(f"grpc_options: {{port: 8000, {GRPC}}}")),
    ("input-too-large", C, "102,400", app(f"args: {{a: {'é' * 18_000}}}")),
    ("bad-name", "serve.service.name", "a letter first", serve("service: {name: 1st}")),
    ("bad-name", 'serve.service.annotations["a b"]', "annotation", serve("service: {annotations: {a b: c}}")),
    ("name-collision", "serve.service.name", "demo-ray-head", serve("service: {name: demo-ray-head}")),
    ("name-collision", "serve.service.name", "In the cluster b: The cluster a", serve("service: {name: x}", "clusters: {a: {}, b: {}}")),
    ("name-collision", "clusters.a.serve.service.name", "The cluster b", serve(before="clusters: {a: {serve: {service: {name: b-ray-head}}}, b: {}}")),
    ("name-collision", "serve.service.name", f"{LONG}-serve-svc", serve(before=f"clusters: {{{LONG}1: {{}}, {LONG}2: {{}}}}")),
    ("replica-too-large", D, "in one is 8 CPU", actor("num_cpus: 9")),
    ("replica-too-large", D, "in one is 7Gi memory", actor(f"memory: {8 * 2**30}")),
    ("replica-too-large", D, "no type has all", actor("num_cpus: 2, num_gpus: 1")),
    ("replica-too-large", D, "0 licence", actor("resources: {licence: 1}")),
    ("replica-too-large", D, "needs 1 CPU", actor("", before="maxWorkers: 0")),
    ("replica-too-large", D, "3 GPU", deployment("placement_group_bundles: [{CPU: 1}, {GPU: 3}]")),
    ("replica-too-large", D, "4 GPU", deployment("placement_group_bundles: [{GPU: 2}, {GPU: 2}], placement_group_strategy: STRICT_PACK")),
    ("too-many-replicas", f"{D}.num_replicas", "hold 2", actor("num_gpus: 1", "num_replicas: 3")),
    ("too-many-replicas", f"{D}.num_replicas", "hold 4", actor("", "num_replicas: 5, max_replicas_per_node: 1")),
    ("too-many-replicas", f"{D}.autoscaling_config.min_replicas", "hold 8", actor("", "autoscaling_config: {min_replicas: 9, max_replicas: 9}", f"{TYPES}maxWorkers: 1")),
    ("too-many-replicas", f"{C}.applications", "together need 4 CPU", app("deployments: [{name: a, num_replicas: 2, ray_actor_options: {}}, {name: b, num_replicas: 2, ray_actor_options: {}}]")),
]  # fmt: skip
WARNINGS = [
    ("no-proxy", f"{C}.proxy_location", "Service is empty", config("proxy_location: Disabled")),
    ("unknown-key", f"{D}.max_concurrent_queries", "max_ongoing_requests", deployment("max_concurrent_queries: 5")),
    ("unknown-key", "serve.applications", "config.applications", serve("applications: []")),
    ("unknown-key", "serving", "the operator sets it", "serving: {service: a}"),
    ("unknown-key", "server", "no effect", "server: {port: 80}"),
    ("ignored-key", "podTypes.w.podConfig.spec.containers[0].readinessProbe", "Serve's proxy", serve(before=f"podTypes: {{w: {{{PROBE}}}}}")),
    ("short-grace", "podDefaults.podConfig.spec.terminationGracePeriodSeconds", "these 59 s", serve(before="podDefaults: {podConfig: {spec: {terminationGracePeriodSeconds: 59}}}")),
    ("upgrade-gap", "serve.surgePercent", "unless the code", serve("surgePercent: 0")),
    ("upgrade-gap", "serve.surgePercent", "a gap in which requests fail.", no_surge(1)),
    ("upgrade-gap", "serve.surgePercent", "room for a second", no_surge(1, "canaryPercent: 5")),
    ("upgrade-gap", "serve.surgePercent", "share one worker", no_surge(2, before="maxWorkers: 1")),
    ("canary-share", "serve.canaryPercent", "HeadOnly", f"serve: {{canaryPercent: 5, config: {{{ONE}, proxy_location: HeadOnly}}}}"),
    ("port-collision", f"{C}.http_options.port", "worker process", config("http_options: {port: 10080}")),
    ("replica-too-large", D, "unless its code", deployment("", "maxWorkers: 0")),
    ("too-many-replicas", f"{D}.num_replicas", "unless its code", deployment("num_replicas: 19")),
    ("too-many-replicas", f"{D}.autoscaling_config.max_replicas", "up to 19", actor("", "autoscaling_config: {max_replicas: 19}")),
]  # fmt: skip
SOUND = [
    json.dumps({"serve": FULL_SERVE}),
    no_surge(4, "canaryPercent: 25"),
    text("applications: [{import_path: a.b, route_prefix: null}, {name: b, import_path: a.b, route_prefix: null}]"),
    app("runtime_env: {working_dir: 'local:///app', pip: /app/requirements.txt, env_vars: {A: 1}}"),
    app("args: {numReplicas: 1}"),
    config("http_options: {port: '8001'}, grpc_options: {port: 8001}"),
    config("http_options: {port: 8080}", "podDefaults: {rayStartParams: {metrics-export-port: 8081}}"),
    config("proxy_location: HeadOnly", f"podDefaults: {{{PROBE}}}"),
    serve(before=f"podTypes: {{rayHeadType: {{memory: 2Gi, rayResources: {{CPU: 0}}, {PROBE}}}}}"),
    deployment("num_replicas: auto, autoscaling_config: {min_replicas: 0, max_replicas: 18}"),
    deployment("placement_group_bundles: [{GPU: 2}, {GPU: 2}]"),
    actor("num_cpus: 0.1", "num_replicas: 180"),
    actor("num_cpus: 0", "num_replicas: 1000"),
    actor("num_cpus: '8', accelerator_type: L4, resources: {TPU: 4}"),
    text("target_capacity: 50\napplications: [{import_path: a.b, deployments: [{name: d, num_replicas: 6, ray_actor_options: {}}]}]"),
]  # fmt: skip


@pytest.mark.parametrize(
    ("severity", "code", "path", "words", "values"),
    [*(("error", *case) for case in ERRORS), *(("warning", *case) for case in WARNINGS)],
    ids=lambda each: each[:40],
)
def test_one_mistake_gives_one_finding(severity, code, path, words, values):
    findings = findings_of(values)
    assert [(f.severity, f.code, f.path) for f in findings] == [(severity, code, path)]
    assert words in str(findings[0])


@pytest.mark.parametrize("values", SOUND, ids=range(len(SOUND)))
def test_sound_values_give_none(values):
    assert findings_of(values) == []


@pytest.mark.parametrize("door", ["ingress", "route"])
def test_only_the_serve_service_may_be_exposed_without_a_token(door):
    def errors(port, more):
        values = f"auth: {{enabled: false}}\n{door}: {{enabled: true, port: {port}}}\n{more}"
        return [each.code for each in findings_of(values) if each.is_error]

    own_port = "headServicePorts: [{name: http, port: 8000}]"
    assert errors("ray-serve", serve("service: {type: LoadBalancer}", own_port)) == []
    assert errors("dashboard", serve()) == ["unauthenticated-exposure"]
    assert errors("ray-serve", "") == ["unauthenticated-exposure"]


def test_the_ports_called_rays_are_those_of_the_start_script():
    assert agent_ports(check_cluster("demo", {})[0].head) == AGENT_PORTS


def manifest_file(tmp_path, kind, spec, version="cluster.ray.io/v1"):
    manifest = {"apiVersion": version, "kind": kind, "metadata": {"name": "api"}, "spec": spec}
    (path := tmp_path / "manifest.yaml").write_text(json.dumps(manifest))
    return str(path)


@pytest.mark.parametrize(
    ("kind", "spec", "expected"),
    [
        ("RayService", {"serve": FULL_SERVE}, []),
        ("RayService", {}, [("missing-key", "spec.serve")]),
        ("RayService", {"serve": {"config": {}}}, [("missing-key", "spec.serve.config.applications")]),
        ("RayService", {"serve": FULL_SERVE, "serving": {"service": "a"}}, [("conflicting-keys", "spec.serving")]),
        ("RayCluster", {"serve": FULL_SERVE}, [("conflicting-keys", "spec.serve")]),
        ("RayCluster", {"serving": {"service": "a"}}, []),
    ],
)  # fmt: skip
def test_a_manifest_is_judged_by_its_kind(tmp_path, kind, spec, expected):
    checked = load([manifest_file(tmp_path, kind, spec)])
    assert [(each.code, each.path) for each in checked.findings] == expected
    assert len(checked.clusters) == (not expected)


def test_kuberays_rayservice_needs_converting(tmp_path):
    findings = load([manifest_file(tmp_path, "RayService", {}, "ray.io/v1")]).findings
    assert [each.code for each in findings] == ["needs-converting"]


def test_plan_reads_a_rayservice_whose_replicas_do_not_fit(tmp_path, capsys):
    path = manifest_file(tmp_path, "RayService", {"serve": FULL_SERVE, "maxWorkers": 1})
    assert load([path]).clusters == []
    assert main(["plan", path, "--demand", "1:CPU=1", "-o", "json"]) == 0
    assert json.loads(capsys.readouterr().out)["launch"] == {"rayWorkerType": 1}


def test_what_passes_is_safe_for_the_operator():
    odd = [*ODD_VALUES, float("nan"), float("inf"), 10**400, 1e-320, "\ud800", "8e3", "²", "9.0"]
    passed = 0
    for seed in range(1500):
        rng = random.Random(seed)
        settings = copy.deepcopy(FULL_SERVE)
        for _ in range(rng.choice([1, 1, 2])):
            parent, key = rng.choice(list(places(settings)))
            parent[key] = copy.deepcopy(rng.choice(odd))
        if rng.random() < 0.5:
            written = json.dumps(settings["config"])
            cut = rng.randrange(len(written) * 4)
            settings["config"] = written[:cut] + written[cut + 1 :]
        cluster, findings = check_cluster("demo", {"serve": settings})
        assert {each.keys[0] for each in findings} <= {"serve"}, seed
        if cluster:
            passed += 1
            assert_safe(cluster)
    assert passed > 100


def test_serve_beside_careless_values_never_crashes():
    served = 0
    for seed in range(200):
        clusters, _ = check_values(careless_values(seed) | {"serve": FULL_SERVE}, "demo")
        for cluster in clusters:
            served += manifests(cluster, "ml")[-1]["metadata"]["name"] == "front"
    assert served > 20


def assert_safe(cluster):
    served = read_serve_config(cluster.serve)
    applications = served.data["applications"]
    assert applications
    assert list(served.applications.values()) == applications
    for each in applications:
        assert all(isinstance(named["name"], str) for named in (each, *each.get("deployments", [])))
    capacity = served.data.get("target_capacity")
    assert capacity is None or (type(capacity) in (int, float) and 0 <= capacity <= 100)
    assert len(json.dumps(served.data, allow_nan=False)) < MOST_CONFIG_BYTES
    assert served.startup.keys() <= served.data.keys()
    member, findings = check_cluster(member_name(Owner("demo", "ml"), 1), member_spec(cluster, ""))
    assert (member.spec.serving.http_port, findings) == (served.http_port, [])
    assert manifests(cluster, "ml")[-1]["spec"]["ports"][0]["port"] == served.http_port


def test_the_manual_lists_each_code():
    listed = re.findall(r"^\| `([a-z-]+)`", (ROOT / "docs/validation.md").read_text(), re.MULTILINE)
    assert {code for code, *_ in (*ERRORS, *WARNINGS)} <= set(listed)


def test_an_operator_that_may_not_run_its_own_releases_serve_is_named():
    def codes(**more):
        serve = {"config": {"applications": [{"import_path": "a:app"}]}}
        values = {"clusters": {"api": {"serve": serve}}, "operator": {"rayServices": False}}
        return [each.code for each in check_values(values | more, "demo")[1]]

    assert (codes(), codes(clusterOnly=True)) == (["no-operator"], [])
