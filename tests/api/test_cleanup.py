"""The post-delete hook, with the chart's own Role, and `rayhelm cleanup`."""

import threading

import pytest

from rayhelm.api import labels
from rayhelm.cli.main import main
from rayhelm.clients.kube import (
    DISRUPTION_BUDGETS,
    JOBS,
    LEASES,
    PODS,
    SECRETS,
    SERVICES,
    ApiError,
    Kube,
)
from rayhelm.clients.kube.errors import Action
from rayhelm.clients.kube.lease import Lease
from rayhelm.sdk.leftovers import PART
from rayhelm_hooks.cleanup import Cleanup
from support.objects import (
    account,
    admin,
    create,
    create_cluster,
    create_member,
    create_run,
    create_service,
    grant,
    hook_rules,
    made_by_operator,
    owned_by,
    pod_spec,
    rule,
)
from support.shell import wait_until

PLURALS = ("pods", "services", "secrets", "jobs", "leases", "poddisruptionbudgets")
PLURALS += ("rayclusters", "rayruns")


def everything(namespace):
    return {f"{plural}/{name}" for plural in PLURALS for name in namespace.names(plural)}


def add_pod(namespace, name, tags, phase=None, metadata=None):
    create(namespace, PODS, name, tags, metadata, spec=pod_spec())
    if phase:
        admin().transport.send(
            Action("patch", "pods/status", namespace.name),
            PODS.path(namespace.name, name) + "/status",
            body={"status": {"phase": phase}},
            content_type="application/merge-patch+json",
        )


def service_spec(**selector):
    return {"clusterIP": "None", "selector": selector}


def add_orphans(namespace, cluster, release):
    """What the operator made, without its owner references."""
    tags = made_by_operator(cluster, release)
    add_pod(namespace, f"{cluster}-pending", tags)
    add_pod(namespace, f"{cluster}-failed", tags, "Failed")
    create(namespace, SERVICES, labels.head_service_name(cluster), tags, spec=service_spec())
    create(namespace, SECRETS, labels.token_secret_name(cluster), tags)


def add_job(namespace, name, part, release="demo"):
    tags = {labels.RELEASE: release, PART: part}
    template = {"spec": pod_spec(restartPolicy="Never")}
    spec = {"template": template, "parallelism": 0, "activeDeadlineSeconds": 1}
    create(namespace, JOBS, name, tags, spec=spec)


def operator_lease(namespace, release, seconds, name=labels.OPERATOR_LEASE):
    tags = {labels.RELEASE: release}
    lease = Lease(admin(), namespace.name, name, "operator", tags, seconds)
    wait_until(lease.renew, "the lease")
    return lease


@pytest.fixture
def hook(namespace, tmp_path, capsys):
    kube = Kube.connect(kubeconfig=account(namespace, tmp_path, hook_rules("cleanup")))

    def run():
        Cleanup(kube, "demo", ["demo-ray-token"], clusters=["demo"]).run()
        return capsys.readouterr().out

    return run


@pytest.fixture
def command(namespace, capsys):
    def run(*arguments):
        code = main(["cleanup", "-n", namespace.name, *arguments])
        return code, *capsys.readouterr()

    return run


def test_the_hook_removes_its_release_and_nothing_else(namespace, hook):
    add_orphans(namespace, "other", "other")
    add_job(namespace, "other-preflight", "preflight", "other")
    add_job(namespace, "itself", "cleanup")
    users = {labels.RELEASE: "demo", labels.CLUSTER: "demo", "app.kubernetes.io/instance": "demo"}
    add_pod(namespace, "notebook", users)
    keeper = create(namespace, SERVICES, "users-own", users, spec=service_spec())
    add_pod(namespace, "adopted", made_by_operator("demo", "demo"), metadata=owned_by(keeper))
    operator_lease(namespace, "other", 1)
    spared = everything(namespace)
    add_orphans(namespace, "demo", "demo")
    add_pod(namespace, "of-an-earlier-entry", made_by_operator("gone", "demo"), "Running")
    add_job(namespace, "demo-preflight", "preflight")
    add_job(namespace, "demo-smoke", "smoke")

    said = hook()

    assert everything(namespace) == spared
    assert len(said.splitlines()) == 7
    assert "Removed pod/demo-failed (Failed)\n" in said
    assert "Removed secret/demo-ray-token\n" in said
    assert hook() == "Release demo left nothing to remove.\n"


def test_the_hook_spares_a_users_secret_of_the_tokens_name(namespace, hook):
    create(namespace, SECRETS, "demo-ray-token")
    hook()
    assert namespace.names("secrets") == ["demo-ray-token"]


def test_the_hook_spares_a_live_cluster_and_its_operators_lease(namespace, hook):
    create_cluster(namespace, "demo", "demo")
    add_orphans(namespace, "demo", "demo")
    lease, done = operator_lease(namespace, "demo", 30), threading.Event()
    before = everything(namespace)

    def keep_renewing():
        while not done.wait(0.2):
            lease.renew()

    threading.Thread(target=keep_renewing, daemon=True).start()
    try:
        said = hook()
    finally:
        done.set()
    assert everything(namespace) == before
    assert "Kept cluster demo: its RayCluster still exists." in said
    assert "Kept lease/rayhelm-operator" in said


def test_the_hook_removes_a_killed_operators_lease(namespace, hook):
    operator_lease(namespace, "demo", 1)
    operator_lease(namespace, "demo", 1, labels.SERVICES_LEASE)
    operator_lease(namespace, "demo", 1, labels.RUNS_LEASE)
    assert sorted(hook().splitlines()) == [
        "Removed lease/rayhelm-operator",
        "Removed lease/rayhelm-runs",
        "Removed lease/rayhelm-services",
    ]
    assert everything(namespace) == set()


def test_the_hook_outwaits_a_lease_that_lasts_longer_than_an_operator_takes_to_end(
    namespace, hook, monkeypatch
):
    monkeypatch.setattr("rayhelm_hooks.cleanup._TERMINATION_SECONDS", 1)
    operator_lease(namespace, "demo", 3)
    assert hook() == "Removed lease/rayhelm-operator\n"


def test_the_hook_removes_the_records_of_its_release_but_not_of_a_live_cluster(namespace, hook):
    create_cluster(namespace, "live", "demo")
    create_run(namespace, "of-a-live-cluster", "live", "demo")
    create_run(namespace, "of-another-release", "demo", "other")
    create_run(namespace, "of-another-cluster", "other")
    spared = everything(namespace)
    create_run(namespace, "finished", "demo", "demo", {"state": "Failed"})
    create_run(namespace, "running", "demo")
    create_run(namespace, "of-an-earlier-entry", "gone", "demo")

    assert hook().splitlines() == [
        "Kept cluster live: its RayCluster still exists.",
        "Removed 2 record(s) of runs on demo",
        "Removed 1 record(s) of runs on gone",
    ]
    assert everything(namespace) == spared


def test_the_command_spares_records_for_as_long_as_they_are_somebodys_history(namespace, command):
    create_cluster(namespace, "live", "live")
    create_service(namespace, "api", "live")
    create_run(namespace, "of-a-live-cluster", "live")
    create_run(namespace, "of-a-live-service", "api")
    create_run(namespace, "of-a-live-release", "earlier", "live")
    spared = everything(namespace)
    create_run(namespace, "by-hand", "own")
    create_run(namespace, "named", "named", "live")
    create_run(namespace, "uninstalled", "demo", "demo", {"state": "Succeeded"})
    operator_lease(namespace, "live", 30, labels.RUNS_LEASE)

    assert command("--yes")[1] == "Removed rayrun/uninstalled (Succeeded)\n"
    assert command("named", "--yes")[1] == "Removed rayrun/named\n"
    admin().delete(LEASES, namespace.name, labels.RUNS_LEASE)
    assert command("--yes")[1] == "Removed rayrun/by-hand\n"
    assert everything(namespace) == spared


def add_service_parts(namespace, name, owner=None, suspended=False):
    tags, metadata = made_by_operator(name, "demo"), owner and owned_by(owner)
    create(namespace, SERVICES, f"{name}-serve-svc", tags, metadata, spec=service_spec())
    create(namespace, SECRETS, labels.token_secret_name(name), tags, metadata)
    create(namespace, DISRUPTION_BUDGETS, f"{name}-ray-serve", tags, metadata, spec={})
    if not suspended:
        member = create_member(namespace, name, owner)
        tags = made_by_operator(member["metadata"]["name"], "demo")
        add_pod(namespace, f"{name}-worker", tags, metadata=owned_by(member))


def test_a_live_service_is_spared_and_a_deleted_one_leaves_nothing(
    namespace, hook, command, tmp_path
):
    add_service_parts(namespace, "live", create_service(namespace, "live"))
    add_service_parts(namespace, "asleep", create_service(namespace, "asleep"), suspended=True)
    spared = everything(namespace)
    assert "Kept cluster asleep: its RayService may still exist" in hook()
    assert command("--yes")[:2] == (0, "")
    assert "its RayService still exists" in command("asleep")[2]
    assert everything(namespace) == spared

    add_service_parts(namespace, "demo")
    admin().set_status(namespace.get("rayclusters", "demo-0a1b2"), {"phase": "Running"})
    assert "demo: raycluster/demo-0a1b2 (Running)" in command()[1]
    assert command("--yes")[:2] == (1, ""), "It may still answer requests."
    serving = account(namespace, tmp_path, hook_rules("cleanup", serve=True), "serving")
    Cleanup(Kube.connect(kubeconfig=serving), "demo", ["demo-ray-token"]).run()
    assert everything(namespace) == spared


def test_what_a_sleeping_cluster_keeps_is_left_over_only_once_that_is_gone(namespace, command):
    sleeping = create_cluster(namespace, "live", status={"phase": "Sleeping"})
    for name, metadata in (("live", owned_by(sleeping)), ("gone", None)):
        tags = made_by_operator(name, "demo") | {labels.ROLE: "waker"}
        add_pod(namespace, f"{name}-waker", tags, "Running", metadata)

    assert command("--yes")[:2] == (0, "Removed pod/gone-waker (Running)\n")


def test_the_hook_names_a_pod_that_a_finalizer_holds(namespace, hook):
    held = {"finalizers": ["example.com/hold"]}
    add_pod(namespace, "held", made_by_operator("demo", "demo"), metadata=held)
    try:
        assert (
            "pod/held is still terminating: it waits for the finalizer example.com/hold" in hook()
        )
    finally:
        admin().patch(PODS, namespace.name, "held", {"metadata": {"finalizers": None}})


def test_the_hook_waits_for_its_rights_but_not_for_ever(namespace, tmp_path):
    add_orphans(namespace, "demo", "demo")
    kubeconfig = account(namespace, tmp_path)
    with pytest.raises(ApiError, match="may not list"):
        Cleanup(Kube.connect(kubeconfig=kubeconfig), "demo", []).run(retry_seconds=0)
    late = Kube.connect(
        kubeconfig=kubeconfig, on_error=lambda _: grant(namespace, hook_rules("cleanup"))
    )
    Cleanup(late, "demo", ["demo-ray-token"]).run()
    assert everything(namespace) == set()


def add_ray_up(namespace, cluster, head_phase, service=None):
    """What `ray up` made. Its client's name shows in the Service's managedFields."""
    name = service or labels.head_service_name(cluster)
    head = {labels.CLUSTER: cluster, labels.ROLE: "head", "component": name}
    add_pod(namespace, f"{cluster}-head", head, head_phase)
    add_pod(namespace, f"{cluster}-worker", {labels.CLUSTER: cluster, labels.ROLE: "worker"})
    admin().transport.send(
        Action("create", "services", namespace.name),
        SERVICES.path(namespace.name),
        query={"fieldManager": "OpenAPI-Generator" if service else "kubectl"},
        body={"metadata": {"name": name}, "spec": service_spec(component=name)},
    )


def test_the_command_lists_until_yes_and_spares_what_is_not_left_over(namespace, command):
    create_cluster(namespace, "live", "live")
    add_orphans(namespace, "live", "live")
    add_job(namespace, "live-preflight", "preflight", "live")
    keeper = create(namespace, SERVICES, "dashboard", spec=service_spec(component="old-ray-head"))
    create(namespace, SERVICES, "my-ray-dash-head", spec=service_spec(component="my-ray-dash-head"))
    by_helm = {labels.MANAGED_BY: "Helm"}
    create(namespace, SERVICES, "h-ray-head", by_helm, spec=service_spec(component="h-ray-head"))
    create(namespace, SERVICES, "own-ray-head", spec=service_spec(component="own-ray-head"))
    add_pod(namespace, "own-head", {"component": "own-ray-head"})
    add_pod(namespace, "client", {labels.CLUSTER: "old"})
    ray_node = {labels.CLUSTER: "old", labels.ROLE: "worker"}
    add_pod(namespace, "has-an-owner", ray_node, metadata=owned_by(keeper))
    spared = everything(namespace)
    add_orphans(namespace, "demo", "demo")
    add_job(namespace, "demo-cleanup", "cleanup")
    add_ray_up(namespace, "old", "Pending")
    add_ray_up(namespace, "older", "Failed", service="ray-head")
    before = everything(namespace)

    wait_until(lambda: "demo: job/demo-cleanup (Failed)" in command()[1], "the Job's failure")
    code, listed, note = command()
    assert (code, len(listed.splitlines()), everything(namespace)) == (0, 11, before)
    assert "older: service/ray-head\n" in listed
    assert "--yes" in note

    assert command("old", "--yes")[0] == 0
    gone = {"pods/old-head", "pods/old-worker", "services/old-ray-head"}
    assert everything(namespace) == before - gone
    assert command("--yes")[0] == 0
    assert everything(namespace) == spared
    assert command("--yes") == (0, "", f"Nothing is left behind in namespace {namespace.name}.\n")
    code, _, refusal = command("live", "--yes", "--force")
    assert (code, everything(namespace)) == (1, spared)
    assert "still has its RayCluster" in refusal


def test_the_command_refuses_a_running_head_until_force(namespace, command):
    add_ray_up(namespace, "busy", "Running")
    busy = everything(namespace)
    add_ray_up(namespace, "dead", "Failed")
    create(namespace, LEASES, labels.OPERATOR_LEASE, {labels.RELEASE: "demo"})
    code, _, note = command("--yes")
    assert (code, everything(namespace)) == (1, busy)
    assert "Cluster busy is kept" in note
    assert command("--yes", "--force")[0] == 0
    assert everything(namespace) == set()


def test_the_command_skips_what_it_may_not_list_but_never_the_clusters(
    namespace, command, tmp_path
):
    add_orphans(namespace, "demo", "demo")
    some = [rule("pods services", "list delete")]
    code, _, note = command("--yes", "--kubeconfig", account(namespace, tmp_path, some))
    assert (code, len(everything(namespace))) == (1, 4)
    assert "may not list rayclusters.cluster.ray.io" in note
    more = [*some, rule("rayclusters", "list", labels.GROUP)]
    code, _, note = command("--yes", "--kubeconfig", account(namespace, tmp_path, more, "more"))
    assert (code, everything(namespace)) == (0, {"secrets/demo-ray-token"})
    assert "Skipped secrets" in note
