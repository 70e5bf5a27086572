"""Real installs, with no hook and no operator pod: what they create, and who may do so."""

import base64

import pytest

from rayhelm_ci import released
from support.chart import HELMS, as_list, remains, render
from support.namespace import Namespace
from support.objects import SERVE, grant, rule
from support.ray_cluster import RESOURCE
from support.release import CHART, Release
from support.shell import kubectl, wait_until
from support.stored_release import grown_chart, large_values, stored_size
from support.tenant import RESTRICTED, add_tenant, can

RBAC = "rbac.authorization.k8s.io"
IDLE = {"operator": {"replicas": 0}} | dict.fromkeys(["image", "podDefaults", "idleTimeoutMinutes"])
# Each program that pods run brings its own code.
EVERY_PROGRAM = {
    "jobs": {"once": {"entrypoint": "true", "suspend": True}},
    "monitoring": {"dashboard": True},
}
ROUGH = {
    "forked": {"a": 1},
    "maxWorkers": "7",
    "podTypes": {"gone": None, "worker": {"CPU": 0.5, "memory": None, "forked": True}},
    "ingress": {"enabled": True, "host": "ray.example"},
    "networkPolicy": {"enabled": True},
}


@pytest.mark.parametrize("helm", HELMS)
def test_a_namespace_admin_installs_upgrades_and_uninstalls_rough_values(crd, helm):
    with Namespace(labels=RESTRICTED) as namespace:
        flags = [f"--kube-as-user={add_tenant(namespace)}", "--no-hooks"]
        release = namespace.release(helm=helm)

        installed = release.install(IDLE, ROUGH, flags=[*flags, "--skip-crds"])
        assert installed.stderr == ""
        assert namespace.get("rayclusters", "demo")["spec"] == {
            "maxWorkers": "7",
            "podTypes": [{"name": "worker", "CPU": 0.5}],
        }
        assert namespace.names("ingresses") == ["demo-ray-head"]
        assert namespace.names("networkpolicies") == ["demo-ray"]

        release.upgrade({"maxWorkers": None, "podTypes": {"worker": None}}, flags=flags)
        assert namespace.get("rayclusters", "demo")["spec"] == {"podTypes": []}

        release.upgrade(SERVE, flags=flags)
        assert namespace.get("rayservices", "demo")["spec"] == {"podTypes": [], **SERVE}

        release.uninstall(flags=flags)
        wait_until(lambda: not remains(namespace), "an empty namespace")


@pytest.fixture(scope="module")
def released_chart(tmp_path_factory):
    return released.unpack("0.2.0", tmp_path_factory.mktemp("tree")) / "charts/rayhelm"


@pytest.mark.parametrize("helm", HELMS)
def test_a_released_one_off_keeps_all_that_cannot_change(namespace, released_chart, helm):
    def deploy(chart, **more):
        entry = {"entrypoint": "true", "suspend": True, "timeoutMinutes": 5, "reattachSeconds": 9}
        values = {"operator": {"replicas": 0}, "jobs": {"once": entry | more}}
        flags = ["--install", "--skip-crds", "--no-hooks"]
        Release(namespace, "demo", helm, chart).upgrade(values, flags=flags)
        [job] = namespace.list("jobs")
        return job["metadata"]["uid"], job["spec"]

    uid, spec = deploy(released_chart)

    assert deploy(CHART) == (uid, spec)
    assert deploy(CHART, priority=1) == (uid, spec)


@pytest.mark.parametrize("helm", HELMS)
def test_whoever_has_no_rights_on_runs_is_told_what_to_do_before_any_change(namespace, helm):
    everything_else = [
        {"apiGroups": groups, "resources": resources, "verbs": ["*"]}
        for groups, resources in (
            (["cluster.ray.io"], ["rayclusters", "rayclusters/status"]),
            (["", "apps", "batch", "coordination.k8s.io", "networking.k8s.io"], ["*"]),
        )
    ]
    roles = rule("roles rolebindings", "get create patch delete list watch", RBAC)
    grant(namespace, [*everything_else, roles])
    flags = [f"--kube-as-user=system:serviceaccount:{namespace.name}:limited", "--skip-crds"]
    release = namespace.release(helm=helm)

    refused = release.install(IDLE, EVERY_PROGRAM, flags=flags, check=False)

    assert "kubectl apply --server-side --force-conflicts -f deploy/admin.yaml" in refused.stderr
    assert namespace.names("rayclusters") == namespace.names("jobs") == []
    release.upgrade(IDLE, {"operator": {"rayRuns": False}}, flags=[*flags, "--no-hooks"])


def test_viewers_only_read_and_editors_cannot_forge_a_status(namespace):
    viewer, editor = add_tenant(namespace, "view"), add_tenant(namespace, "edit")
    assert can(namespace, viewer, "watch", RESOURCE)
    assert not can(namespace, viewer, "create", RESOURCE)
    assert can(namespace, editor, "delete", RESOURCE)
    assert not can(namespace, editor, "patch", RESOURCE, "--subresource=status")


def test_an_operators_rights_end_at_its_namespace_unless_it_is_cluster_wide(crd):
    with Namespace() as one, Namespace() as two:
        shared = {"operatorOnly": True}
        releases = [each.install(IDLE, shared, flags=["--no-hooks"]) for each in (one, two)]
        account = f"system:serviceaccount:{one.name}:demo-ray-operator"
        try:
            wait_until(lambda: can(two, account, "create", "services"), "rights next door")
            assert not can(one, account, "list", "secrets")
            assert not can(one, account, "create", "pods", "--subresource=exec")

            releases[0].upgrade({"namespacedOperator": True}, flags=["--no-hooks"])
            wait_until(lambda: not can(two, account, "create", "services"), "no rights next door")
            assert can(one, account, "create", "services")
        finally:
            for release in releases:
                release.uninstall(flags=["--no-hooks"])
        assert two.name not in kubectl("get", "clusterroles,clusterrolebindings").stdout


@pytest.mark.parametrize("helm", HELMS)
def test_a_large_release_with_half_as_much_code_again_is_stored(namespace, helm, tmp_path):
    chart = grown_chart(tmp_path, 1.5)
    release = Release(namespace, "demo", helm, chart)
    release.install(IDLE, large_values(), flags=["--no-hooks"])
    record = namespace.get("secrets", "sh.helm.release.v1.demo.v1")
    size = len(base64.b64decode(record["data"]["release"]))
    assert "demo-ray-operator-code-2" in namespace.names("configmaps")
    # The chart's tests take their figures from a stand-in for the API server.
    assert size == pytest.approx(stored_size(release.values, helm, chart), rel=0.01)


def test_each_object_fits_client_side_apply_with_half_as_much_code_again(namespace, tmp_path):
    chart = grown_chart(tmp_path, 1.5)
    objects = render(EVERY_PROGRAM, f"--namespace={namespace.name}", chart=chart, carried=True)
    # The test's pod is refused without its account, which a dry run does not create.
    namespace.kubectl("create", "serviceaccount", "demo-ray-smoke", "--save-config")
    applied = namespace.kubectl("apply", "--dry-run=server", "-f-", input=as_list(objects))
    assert "configmap/demo-ray-operator-code-2 created" in applied.stdout
