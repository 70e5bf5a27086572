"""What the preflight and `rayhelm cleanup` do about the claim of `faultTolerance.volume`."""

from rayhelm.api.model import GcsVolume
from rayhelm.cli.main import main
from rayhelm.clients.kube import VOLUME_CLAIMS, Kube
from rayhelm.manifests import Owner
from rayhelm.manifests.gcs_volume import gcs_claim
from rayhelm_hooks.gcs_claim import check_claim
from support.objects import account, admin, create_cluster, grant, hook_rules, rule
from support.shell import wait_until

VOLUME = {"faultTolerance": {"volume": {}}}


def test_the_preflight_names_a_missing_class_and_a_claim_in_the_way(namespace, tmp_path):
    rules = hook_rules("preflight", volume=True)
    kube = Kube.connect(kubeconfig=account(namespace, tmp_path, rules))

    def claim(**keys):
        return gcs_claim(GcsVolume(**keys), Owner("demo", namespace.name))

    def codes(**keys):
        return [finding.code for finding in check_claim(kube, claim(**keys), ())]

    assert (codes(), codes(storageClassName="ssd")) == (["no-storage-class"], [])
    admin().create(VOLUME_CLAIMS, claim())
    assert codes() == ["claim-taken"]


def test_whoever_may_not_write_claims_is_told_so_before_any_change(namespace):
    usual = "pods services secrets serviceaccounts configmaps events"
    others = ["apps", "batch", "cluster.ray.io", "coordination.k8s.io", "networking.k8s.io"]
    roles = rule("roles rolebindings", "get create patch delete", "rbac.authorization.k8s.io")
    rules = [rule(usual, "*"), rule("persistentvolumeclaims", "get"), roles]
    grant(namespace, [*rules, *(rule("*", "*", group) for group in others)])
    flags = [f"--kube-as-user=system:serviceaccount:{namespace.name}:limited", "--skip-crds"]

    refused = namespace.release().install(VOLUME, flags=flags, check=False)

    assert "faultTolerance.volume needs these rights" in refused.stderr
    assert namespace.names("rayclusters") == []


def test_cleanup_removes_the_claim_of_a_deleted_cluster_only(namespace):
    create_cluster(namespace, "live", "live")
    for name in ("live", "gone"):
        admin().create(VOLUME_CLAIMS, gcs_claim(GcsVolume(), Owner(name, namespace.name)))

    assert main(["cleanup", "-n", namespace.name, "--yes"]) == 0

    wait_until(lambda: namespace.names("persistentvolumeclaims") == ["live-ray-gcs"], "one claim")
