"""Real installs, with no hook and no operator pod: what they create, and who may do so."""

import pytest

from support.chart import HELMS, remains
from support.namespace import Namespace
from support.ray_cluster import RESOURCE
from support.shell import kubectl, wait_until
from support.tenant import RESTRICTED, add_tenant, can

IDLE = {"operator": {"replicas": 0}, "image": None, "podDefaults": None}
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

        release.uninstall(flags=flags)
        wait_until(lambda: not remains(namespace), "an empty namespace")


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
