"""The hook Jobs under real Helm. No Ray has to start for these: see test_connect.py."""

import pytest

from rayhelm.api import labels
from rayhelm.clients.kube import CONFIGMAPS, PODS, RAYCLUSTERS, SECRETS, SERVICES
from rayhelm.sdk.leftovers import PART
from support.chart import hook_of, render
from support.objects import admin, create, pod_spec
from support.pods import name_of
from support.release import Release
from support.shell import wait_until

NO_NODE = {"podDefaults": {"nodeSelector": {"pool": "none"}}}
KINDS = "pods,services,secrets,jobs,leases,serviceaccounts,roles,rolebindings,configmaps"


def remains(namespace):
    return set(namespace.kubectl("get", KINDS, "--output=name").stdout.split())


def output(done):
    return done.stdout + done.stderr


@pytest.mark.parametrize("helm", ["helm3", "helm"])
def test_a_refused_install_shows_why_and_uninstall_leaves_nothing(namespace, helm):
    release = Release(namespace, "demo", helm)
    values = {
        "podTypes": {"cpu": {"minWorkers": 4, "maxWorkers": 2}},
        "headPodType": "$(RAYHELM_RELEASE) {{ 'x' }}",
        "forkKey": "x" * 300_000,
    }
    done = release.install(values, check=False)
    assert done.returncode != 0
    assert "error: podTypes.cpu.minWorkers: " in output(done)
    assert "$(RAYHELM_RELEASE) {{ 'x' }}" in output(done)
    assert "warning: forkKey: " in output(done)
    assert namespace.names("rayclusters") == namespace.history.created() == []

    assert "Removed job/demo-ray-preflight (Failed)" in output(release.uninstall())
    built_in = {"serviceaccount/default", "configmap/kube-root-ca.crt"}
    wait_until(lambda: remains(namespace) == built_in, "an empty namespace")


def test_what_a_failed_upgrade_added_goes_with_the_next_that_lacks_it(namespace):
    clusters = {name: {} for name in ("demo", "kept", "dropped", "owned")}
    release = namespace.install(NO_NODE, {"operator": {"replicas": 0}}, flags=["--no-hooks"])
    added = {"clusters": clusters, "jobs": {"a": {"entrypoint": "id", "cluster": "demo"}}}
    failing = ["--no-hooks", "--wait", "--timeout=1s"]
    assert release.upgrade(added, flags=failing, check=False).returncode == 1
    assert namespace.names("rayclusters") == sorted(clusters)

    owner = {"apiVersion": "v1", "kind": "ServiceAccount", "name": "default"}
    owner["uid"] = namespace.get("serviceaccounts", "default")["metadata"]["uid"]
    admin().patch(RAYCLUSTERS, namespace.name, "owned", {"metadata": {"ownerReferences": [owner]}})
    done = release.upgrade({"clusters": {"demo": {}, "kept": {}}})

    assert "Removed the RayCluster dropped" in output(done)
    assert namespace.names("rayclusters") == ["demo", "kept", "owned"]
    assert not [
        each for each in remains(namespace) if each.startswith(("job.", "configmap/demo-ray-job"))
    ]


def test_uninstall_removes_orphans_and_spares_the_neighbours(namespace):
    release = namespace.release("demo", "helm3")
    said = output(release.install(NO_NODE, {"imagePullSecrets": ["absent"]}))
    assert "Secret absent does not exist" in said
    assert "not checked" not in said
    neighbour = namespace.install(NO_NODE, {"clusterOnly": True}, name="other")
    head = wait_until(release.cluster.head, "a head")
    others_head = wait_until(neighbour.cluster.head, "the neighbour's head")
    for cluster in ("demo", "other"):
        wait_until(lambda name=cluster: namespace.get("services", f"{name}-ray-head"), "a Service")
    users = {labels.CLUSTER: "demo", "app.kubernetes.io/instance": "demo"}
    create(namespace, PODS, "notebook", users, spec=pod_spec())
    create(namespace, SERVICES, "users-own", users, spec={"clusterIP": "None"})
    passing = ("demo", "-preflight", labels.OPERATOR_LEASE)
    spared = {name for name in remains(namespace) if not any(part in name for part in passing)}
    assert {f"pod/{name_of(others_head)}", "service/other-ray-head", "pod/notebook"} < spared

    # The operator is stopped first, or it would replace the head that is no longer its own.
    namespace.kubectl("scale", "deployment/demo-ray-operator", "--replicas=0")
    operator = "app.kubernetes.io/component=operator"
    wait_until(lambda: not namespace.names("pods", operator), "no operator")
    orphans = [(PODS, name_of(head)), (SERVICES, "demo-ray-head"), (SECRETS, "demo-ray-token")]
    for kind, name in orphans:
        admin().patch(kind, namespace.name, name, {"metadata": {"ownerReferences": None}})

    # As an upgrade leaves it that is interrupted during the preflight.
    tags = {labels.RELEASE: "demo", PART: "preflight"}
    create(namespace, CONFIGMAPS, "demo-ray-preflight-code", tags)

    said = output(release.uninstall())
    for kind, name in [*orphans, (CONFIGMAPS, "demo-ray-preflight-code")]:
        assert f"Removed {kind.name.lower()}/{name}" in said
    wait_until(lambda: remains(namespace) == spared, "only the neighbours")


@pytest.mark.long
def test_a_hook_whose_account_gets_its_pull_secret_late_tries_another_pod(namespace):
    """The test plays OpenShift's controller. No pull is tried, so each pod waits as if refused."""
    internal = "image-registry.openshift-image-registry.svc:5000/ml/rayhelm:1"
    values = {
        "operator": {"image": internal, "imagePullPolicy": "Never"},
        "hooks": {"timeoutSeconds": 15},
    }
    objects = render(values, f"--namespace={namespace.name}")
    hooks = [each for each in objects if hook_of(each) == "post-delete"]
    [job] = [each for each in hooks if each["kind"] == "Job"]
    del job["spec"]["activeDeadlineSeconds"]  # so that a slow machine gets to the second pod
    namespace.apply(*hooks)

    def pull_secrets():
        return [pod["spec"].get("imagePullSecrets") for pod in namespace.list("pods")]

    assert wait_until(pull_secrets, "the first pod") == [None]
    late = '--patch={"imagePullSecrets": [{"name": "late"}]}'
    namespace.kubectl("patch", "serviceaccount/demo-ray-cleanup", late)
    wait_until(lambda: [{"name": "late"}] in pull_secrets(), "a pod with the pull Secret")
