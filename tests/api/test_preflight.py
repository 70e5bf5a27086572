"""The pre-install hook's program, with the chart's own Role, against the real API server."""

import itertools
import json
import os
import secrets

import pytest
import yaml

from rayhelm.api import labels
from rayhelm.clients.kube import (
    DEPLOYMENTS,
    PODS,
    RAYCLUSTERS,
    RAYRUNS,
    SECRETS,
    SERVICE_ACCOUNTS,
    SERVICES,
    ApiError,
    Kind,
)
from rayhelm.sdk.leftovers import PART
from rayhelm_hooks import checks, preflight
from support.api_proxy import ApiProxy
from support.namespace import Namespace
from support.objects import (
    SERVE,
    account,
    admin,
    create,
    create_cluster,
    create_member,
    create_service,
    hook_rules,
    owned_by,
    pod_spec,
)
from support.release import CHART
from support.shell import kubectl, run, wait_until

LIMIT_RANGES = Kind("v1", "LimitRange", "limitranges")
JOBS = {"jobs": {"once": {"entrypoint": "true"}}}
QUOTAS = Kind("v1", "ResourceQuota", "resourcequotas")


@pytest.fixture
def hook(namespace, tmp_path, monkeypatch, capsys):
    """Runs the hook for the release `demo`. Returns its exit code and its lines but the last."""
    limited = account(namespace, tmp_path, hook_rules("preflight", jobs=True))

    def run(values=None, kubeconfig=limited, wanted_pods=None):
        path = tmp_path / "values.json"
        path.write_text(json.dumps({"operator": {"image": "rayhelm:1"}, **(values or {})}))
        with monkeypatch.context() as patch:
            patch.setenv("KUBECONFIG", kubeconfig)
            patch.setenv("RAYHELM_VALUES", str(path))
            patch.setenv("RAYHELM_RELEASE", "demo")
            patch.setenv("RAYHELM_REVISION", "1")
            patch.setenv("RAYHELM_HOOK", "demo-ray-preflight")
            patch.setenv("RAYHELM_WANTED_PODS", json.dumps(wanted_pods or {}))
            code = preflight.main()
        return code, capsys.readouterr().out.splitlines()[:-1]

    admin()  # connects while KUBECONFIG is still the administrator's
    return run


def codes(lines):
    """Such as `error server-refusal`."""
    return [f"{line.split(':')[0]} {line.rpartition('[')[2].rstrip(']')}" for line in lines]


def under_quota(namespace, hard, hook, values=None):
    """Sets a quota, and returns the hook's outcome once admission's cache has it."""
    create(namespace, QUOTAS, "quota", spec={"hard": hard})
    changes = itertools.count(1)

    def is_in_force():
        # A count that missed a new pod stands for five minutes, unless some limit changes.
        unrelated = {"spec": {"hard": {"persistentvolumeclaims": next(changes)}}}
        admin().patch(QUOTAS, namespace.name, "quota", unrelated)
        return "exceeded quota" in str(hook(values))

    wait_until(is_in_force, "the quota in force")
    return hook(values)


def test_a_limit_that_the_namespace_gives_the_head_is_judged(namespace, hook):
    limits = [{"type": "Container", "default": {"cpu": "100m"}}]
    create(namespace, LIMIT_RANGES, "small", spec={"limits": limits})
    head = {"resources": {"requests": {"cpu": "50m"}}, "rayResources": {"CPU": 0}}
    values = {"podTypes": {"rayHeadType": head}}

    lines = wait_until(lambda: hook(values)[1], "the LimitRange in force")

    assert codes(lines) == ["warning head-cpu-limit"]
    assert "100m" in lines[0]


def test_good_values_pass_in_silence_and_create_nothing(namespace, hook):
    assert hook({"clusters": {"a": {}, "b": {"podTypes": {"big": {"CPU": 64}}}}}) == (0, [])
    assert hook({"podTypes": {"gpu": {"GPU": 8, "nodeSelector": {"pool": "empty"}}}}) == (0, [])
    assert [namespace.names(plural) for plural in ("pods", "services", "rayclusters")] == [[]] * 3


def test_flux_is_told_each_error_in_an_event_on_its_release(namespace, hook):
    origin = {"helm.toolkit.fluxcd.io/name": "ray", "helm.toolkit.fluxcd.io/namespace": "flux"}
    create(namespace, SECRETS, "demo-ray-preflight", origin)
    types = {"cpu": {"minWorkers": 4, "maxWorkers": 2}, "é" * 600: {}}

    code, lines = hook({"podTypes": types, "forkKey": 1})

    events = namespace.list("events")
    errors = [line for line in lines if line.startswith("error")]
    assert (code, len(events)) == (1, len(errors))
    assert all(any(x.startswith(each["message"]) for x in errors) for each in events)
    assert "podTypes.cpu.minWorkers" in str(events)
    about = {"kind": "HelmRelease", "name": "ray", "namespace": "flux"}
    assert all(about.items() <= each["involvedObject"].items() for each in events)


def test_the_rules_and_the_server_report_together(hook):
    mount = {"containers": [{"volumeMounts": [{"name": "absent", "mountPath": "/data"}]}]}
    code, lines = hook(
        {
            "clusters": {
                "a": {"podTypes": {"cpu": {"minWorkers": 4, "maxWorkers": 2}}},
                "b": {"podTypes": {"cpu": {"podConfig": {"spec": mount}}}},
                "c": {"podTypes": {"cpu": {"podConfig": {"spec": {"dnsPolicy": "Guess"}}}}},
            },
            "forkKey": "$(HOME)",
        }
    )
    said = "\n".join(lines)
    assert code == 1
    assert "warning: forkKey: " in said
    assert "error: clusters.a.podTypes.cpu.minWorkers: " in said
    assert "error: clusters.b.podTypes.cpu" in said
    assert "error: clusters.c.podTypes.cpu: Kubernetes refuses its Pod: spec.dnsPolicy" in said


@pytest.mark.parametrize("values", [{"clusters": [1]}, {"clusters": {"a": 1}}, {"podTypes": "x"}])
def test_values_of_a_wrong_shape_are_findings(hook, values):
    code, lines = hook(values)
    assert (code, codes(lines)) == (1, ["error wrong-type"])


@pytest.mark.parametrize(
    ("mode", "expected"),
    [("enforce", (1, ["error server-refusal"] * 2)), ("warn", (0, ["warning server-warning"] * 2))],
)
def test_pod_security(namespace, hook, mode, expected):
    kubectl("label", "namespace", namespace.name, f"pod-security.kubernetes.io/{mode}=restricted")
    wait_until(lambda: len(hook()[1]) == 2, "Pod Security in force")
    code, lines = hook()
    assert (code, codes(lines)) == expected
    assert "podTypes.rayHeadType" in lines[0]
    assert "Set `restricted: true`" in lines[0]
    assert hook({"restricted": True}) == (0, [])


def test_a_pod_that_kubernetes_takes_and_linux_cannot_start_is_refused(hook):
    code, lines = hook({"podTypes": {"worker": {"env": {"LONG": "x" * 2**17}}}})
    assert (code, codes(lines)) == (1, ["error pod-too-large"])


def test_a_missing_account_hides_no_refusal(hook):
    wrong = {"cpu": {"podConfig": {"spec": {"dnsPolicy": "Guess"}}}}
    _, lines = hook({"serviceAccountName": "absent", "podTypes": wrong})
    assert codes(lines) == ["warning missing-object", "error server-refusal"]


def test_a_pod_that_no_quota_could_hold_is_refused(namespace, hook):
    create_cluster(namespace, "demo", "demo")
    values = {"podTypes": {"big": {"memory": "8Gi"}}}
    code, (line,) = under_quota(namespace, {"requests.memory": "4Gi"}, hook, values)
    assert code == 1
    assert line.startswith("error: podTypes.big: Kubernetes refuses its Pod: exceeded quota")


def test_a_full_quota_refuses_a_new_head_but_no_upgrade(namespace, hook):
    create(namespace, PODS, "taken", spec=pod_spec())
    code, lines = under_quota(namespace, {"pods": "1"}, hook)
    assert (code, codes(lines)) == (1, ["warning quota-full", "error server-refusal"])
    create_cluster(namespace, "demo", "demo")
    code, lines = hook()
    assert (code, codes(lines)) == (0, ["warning quota-full"] * 2)


def test_what_may_yet_appear_is_named_and_no_error(namespace, hook):
    claim = {"name": "data", "persistentVolumeClaim": {"claimName": "claim"}}
    optional = {"name": "extra", "secret": {"secretName": "extra", "optional": True}}
    mounts = [{"name": name, "mountPath": f"/{name}"} for name in ("data", "extra")]
    pod = {"volumes": [claim, optional], "priorityClassName": "absent"}
    pod["containers"] = [{"volumeMounts": mounts}]
    values = {
        "serviceAccountName": "account",
        "imagePullSecrets": ["pull"],
        "auth": {"existingSecret": "token"},
        "podTypes": {"cpu": {"podConfig": {"spec": pod}}},
    }
    code, lines = hook(values)
    assert (code, len(lines)) == (0, 5)
    for name in ("ServiceAccount account", "Secret pull", "Secret token", "VolumeClaim claim"):
        assert sum(f"{name} does not exist" in line for line in lines) == 1
    create(namespace, SERVICE_ACCOUNTS, "account")
    create(namespace, SECRETS, "pull")
    create(namespace, SECRETS, "token")
    assert codes(hook(values)[1]) == ["warning not-there-yet", "warning missing-object"]


def test_a_service_in_the_way_is_named(namespace, hook):
    create(namespace, SERVICES, "demo-ray-head", spec={"clusterIP": "None"})
    assert codes(hook()[1]) == ["warning service-taken"]
    ours = {"metadata": owned_by(create_cluster(namespace, "demo", "demo"))}
    admin().patch(SERVICES, namespace.name, "demo-ray-head", ours)
    assert hook() == (0, [])


def test_cluster_only_needs_another_releases_operator(namespace, hook):
    def add_operator(release, *env):
        tags = {"app.kubernetes.io/name": "rayhelm", PART: "operator", labels.RELEASE: release}
        template = {"metadata": {"labels": tags}, "spec": pod_spec()}
        template["spec"]["containers"][0]["env"] = [{"name": x, "value": "true"} for x in env]
        spec = {"replicas": 0, "selector": {"matchLabels": tags}, "template": template}
        create(namespace, DEPLOYMENTS, release, tags, spec=spec)

    add_operator("demo")
    code, (line,) = hook({"clusterOnly": True})
    assert (code, codes([line])) == (0, ["warning no-operator"])
    assert "no right to look for a cluster-wide one" in line
    add_operator("other")
    assert hook({"clusterOnly": True}) == (0, [])
    assert "No operator with operator.rayServices" in hook({"clusterOnly": True} | SERVE)[1][-1]
    assert "No operator with operator.rayRuns" in hook({"clusterOnly": True} | JOBS)[1][-1]
    add_operator("third", "RAYHELM_RAY_RUNS")
    assert hook({"clusterOnly": True} | JOBS) == (0, [])


def test_a_hook_with_wider_rights_finds_a_cluster_wide_operator(hook):
    def deployment(*flags):
        idle = ["--set=operator.image=none,operator.replicas=0", *flags]
        only = "--show-only=templates/operator/deployment.yaml"
        return yaml.safe_load(run("helm", "template", "shared", CHART, only, *idle).stdout)

    assert not checks._is_cluster_wide(deployment())
    with Namespace() as elsewhere:
        elsewhere.apply(deployment("--set=operatorOnly=true", f"--namespace={elsewhere.name}"))
        assert hook({"clusterOnly": True}, os.environ["KUBECONFIG"]) == (0, [])


@pytest.mark.parametrize(
    ("release", "metadata"),
    [("demo", None), (None, {"annotations": {"meta.helm.sh/release-name": "demo"}})],
    ids=["ours", "of the 1.x chart"],
)
def test_a_first_entry_may_not_remove_the_releases_cluster(namespace, hook, release, metadata):
    create_cluster(namespace, "demo", release, metadata=metadata)
    create_cluster(namespace, "neighbour", "another")
    code, lines = hook({"clusters": {"a": {}}})
    assert (code, codes(lines)) == (1, ["error release-cluster-removed"])
    assert "add the entry `demo: {}`" in lines[0]
    assert hook({"clusters": {"a": {}, "demo": {}}}) == (0, [])


def test_a_cluster_at_work_is_not_removed_until_it_is_suspended(namespace, hook):
    def billed(idle):
        return {"bill": {"rates": [{"podType": "cpu", "pods": 2, "idle": idle, "price": 1}]}}

    waits = {"waiting": [{"demand": "CPU: 1", "count": 1, "reason": "Starting", "message": ""}]}
    for name, status in {"busy": billed(1), "idle": billed(2), "waits": waits}.items():
        create_cluster(namespace, name, "demo", status)

    code, lines = hook({"clusters": {"a": {}}})

    assert (code, codes(lines)) == (1, ["warning cluster-removed", *["error cluster-removed"] * 2])
    assert "delete rayclusters.cluster.ray.io busy" in lines[1]
    for name in ("busy", "waits"):
        admin().patch(RAYCLUSTERS, namespace.name, name, {"spec": {"suspend": True}})
    assert hook({"clusters": {"a": {}}})[0] == 0


def test_any_other_removal_is_a_warning(namespace, hook):
    for name in ("demo", "a", "b"):
        create_cluster(namespace, name, "demo")
    code, lines = hook({"clusters": {"a": {}}})
    assert (code, codes(lines)) == (0, ["warning cluster-removed"] * 2)
    assert "cluster b is being deleted" in lines[0]


def test_serve_is_added_only_to_a_cluster_that_is_suspended(namespace, hook, tmp_path):
    serving = account(namespace, tmp_path, hook_rules("preflight", serve=True), "serving")
    assert hook(SERVE, serving) == (0, [])
    create_cluster(namespace, "demo", "demo", {"workers": {"ready": 2}})
    create(namespace, SERVICES, "demo-serve-svc", spec={"clusterIP": "None"})
    code, lines = hook(SERVE, serving)
    assert (code, codes(lines)) == (1, ["warning service-taken", "error cluster-replaced"])
    assert "Set serve.service.name" in lines[0]
    assert "shows 2 worker(s)" in lines[1]
    assert hook(SERVE | {"suspend": True}, serving)[0] == 0
    admin().patch(RAYCLUSTERS, namespace.name, "demo", {"spec": {"suspend": True}})
    assert hook(SERVE, serving)[0] == 0


def test_a_running_service_is_known_by_its_clusters(namespace, hook, tmp_path):
    serving = account(namespace, tmp_path, hook_rules("preflight", serve=True), "serving")
    create_member(namespace, "demo", create_service(namespace, "demo"))
    assert hook(SERVE, serving) == (0, [])
    code, (line,) = hook()
    assert (code, codes([line])) == (1, ["error cluster-replaced"])
    assert "delete rayservices.cluster.ray.io demo" in line
    assert codes(hook({"clusters": {"a": {}}})[1]) == ["error release-cluster-removed"]
    admin().delete(RAYCLUSTERS, namespace.name, "demo-0a1b2")
    assert hook() == (0, [])


def test_what_it_cannot_check_it_says_and_skips(namespace, hook, tmp_path):
    code, lines = hook(kubeconfig=account(namespace, tmp_path, name="nobody"))
    assert code == 0
    assert all(line.startswith("not checked: ") for line in lines)
    assert sum("may not create pods" in line for line in lines) == 1
    with ApiProxy(tmp_path) as proxy:
        proxy.cut()
        code, lines = hook({"headPodType": "absent"}, proxy.kubeconfig)
    assert (code, len(proxy.calls)) == (1, 1)
    assert "Cannot reach" in lines[0]
    assert codes(lines[1:]) == ["error unknown-head-type"]


def old_crd(group):
    """Knows the keys of Ray 1.x's CRD that the test uses, and like it demands a podConfig."""
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    pod_type = {
        "type": "object",
        "required": ["podConfig"],
        "properties": {"name": {"type": "string"}, "podConfig": anything},
    }
    spec = {"type": "object", "properties": {"podTypes": {"type": "array", "items": pod_type}}}
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"oldclusters.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": "OldCluster", "plural": "oldclusters"},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }


@pytest.fixture
def stand_in_kind(namespace, tmp_path, monkeypatch):
    """Puts a kind under another name in place of ours, because all tests share the true CRDs.

    Returns the hook's kubeconfig, and a function that installs an old CRD of that kind.
    """
    group = f"g{secrets.token_hex(3)}.example"
    kind = Kind(f"{group}/v1", "OldCluster", "oldclusters")

    def served():
        try:
            return admin().list(kind, namespace.name) == []
        except ApiError:
            return False

    def install():
        kubectl("create", "--filename=-", input=json.dumps(old_crd(group)))
        wait_until(served, "the old CRD")

    def replace(ours):
        monkeypatch.setattr(checks, ours.plural.upper(), kind)
        own = hook_rules("preflight", jobs=True)
        rights = [
            each | {"apiGroups": [group], "resources": [kind.plural]}
            for each in own
            if each["resources"] == [ours.plural]
        ]
        return account(namespace, tmp_path, [*own, *rights], "old"), install

    yield replace
    kubectl("delete", "crd", kind.resource, "--wait=false", "--ignore-not-found")


def test_jobs_need_this_charts_crd_of_runs(namespace, hook, stand_in_kind):
    limited, install_old_crd = stand_in_kind(RAYRUNS)
    assert codes(hook(JOBS, limited)[1]) == ["warning no-crd"], "Argo CD installs it."
    create(namespace, SECRETS, "sh.helm.release.v1.demo.v1", {"status": "pending-install"})
    assert hook(kubeconfig=limited) == (0, [])
    absent = hook(JOBS, limited)
    install_old_crd()
    outdated = hook(JOBS, limited)

    for (code, lines), fault in ((absent, "no-crd"), (outdated, "outdated-crd")):
        assert (code, codes(lines)) == (1, [f"error {fault}"])
        assert "kubectl apply --server-side --force-conflicts -f deploy/admin.yaml" in lines[0]


def test_a_crd_that_is_absent_or_would_drop_fields(namespace, hook, stand_in_kind):
    limited, install_old_crd = stand_in_kind(RAYCLUSTERS)
    assert codes(hook(kubeconfig=limited)[1]) == ["warning no-crd"]

    install_old_crd()
    values = {"podTypes": {"cpu": {"priority": 1, "podConfig": {"spec": {}}}}, "forkKey": 1}
    code, lines = hook(values, limited)
    assert (code, codes(lines)[1:]) == (0, ["warning outdated-crd"]), "Argo CD mends it."
    create(namespace, SECRETS, "sh.helm.release.v1.demo.v1", {"status": "pending-install"})
    code, (_, line) = hook(values, limited)
    assert code == 1
    assert "drop these fields of cluster demo: suspend, podTypes[0].priority. " in line
    assert "kubectl apply --server-side --force-conflicts" in line
    _, (line,) = hook({"podTypes": {"cpu": {}}}, limited)
    assert "It would refuse cluster demo: spec.podTypes[0].podConfig: Required" in line
    assert "error outdated-crd" in codes(hook({"operatorOnly": True}, limited)[1])
    assert "serving" in hook(SERVE, limited)[1][-1]
