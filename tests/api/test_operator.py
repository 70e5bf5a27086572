"""The operator as a process against the real API server. Its heads stay Pending."""

import contextlib
import json
import os
import random
import subprocess

import pytest

from rayhelm.api import labels
from rayhelm.api.values import cluster_specs
from rayhelm.clients.kube import PODS, RAYCLUSTERS, SERVICES, Kube, label
from rayhelm.manifests.head import noted_cluster
from rayhelm.manifests.placement import with_preferences
from rayhelm.validation.check_values import check_values
from rayhelm_hooks import checks
from support.api_proxy import ApiProxy
from support.faults import patch_spec, wait_new_head
from support.namespace import Namespace
from support.objects import account, create, hook_rules, made_by_operator, pod_spec
from support.pods import name_of
from support.shell import wait_until

PENDING = {"spec": {"schedulerName": "none"}}


@pytest.fixture
def operate(namespace, tmp_path):
    """Starts an operator, and returns its process with the path of its log as `log`."""
    with contextlib.ExitStack() as stack:

        def start(*flags, kubeconfig=None, name="operator", home=""):
            log = tmp_path / f"{name}.log"
            process = subprocess.Popen(
                ["rayhelm", "operator", "--port=0", *(flags or ["-n", namespace.name])],
                env={**os.environ, "POD_NAME": name, "POD_NAMESPACE": home}
                | ({"KUBECONFIG": kubeconfig} if kubeconfig else {}),
                stderr=stack.enter_context(log.open("w")),
            )
            stack.callback(lambda: (process.kill(), process.wait(), print(log.read_text())))
            process.log = log
            return process

        yield start


def add_cluster(namespace, name="demo", pod_config=PENDING, **spec):
    create(namespace, RAYCLUSTERS, name, spec={"podDefaults": {"podConfig": pod_config}, **spec})
    return namespace.cluster(name)


def check_replaces_the_head(cluster):
    head = wait_until(cluster.head, "a head")
    wait_until(lambda: cluster.status().get("head", {}).get("pod") == name_of(head), "its status")
    cluster.namespace.kubectl("delete", "pod", name_of(head))
    wait_new_head(cluster, head)
    assert cluster.namespace.history.most_at_once(cluster=cluster.name) == 1


def test_it_survives_an_outage_overload_and_watches_that_expire_or_fall_silent(
    namespace, operate, tmp_path
):
    cluster = add_cluster(namespace)
    with ApiProxy(tmp_path) as proxy:
        operator = operate(kubeconfig=proxy.kubeconfig)
        head = wait_until(cluster.head, "a head")
        token = cluster.token()

        proxy.cut()
        namespace.kubectl("delete", f"pod/{name_of(head)}", "secret/demo-ray-token")
        wait_until(lambda: "Cannot reach" in operator.log.read_text(), "the outage told")
        proxy.expire_watches(3)
        proxy.refuse(10)
        proxy.restore()
        wait_new_head(cluster, head)
        assert cluster.token() == token

        proxy.freeze()
        check_replaces_the_head(cluster)

    assert len(namespace.history.created()) == 3
    assert "Traceback" not in operator.log.read_text()


def test_a_standby_takes_over_from_a_killed_leader(namespace, operate):
    cluster = add_cluster(namespace)
    leader = operate(name="first")
    wait_until(cluster.head, "a head")
    standby = operate("-n", namespace.name, "--log-format=json", name="second")
    wait_until(lambda: "Standing by" in standby.log.read_text(), "the standby")
    check_replaces_the_head(cluster)
    wait_until(lambda: cluster.status()["autoscalerRetries"] == 1, "the count")

    leader.kill()
    check_replaces_the_head(cluster)

    wait_until(lambda: cluster.status()["autoscalerRetries"] == 2, "the count carried on")
    wait_until(lambda: "Launched" in standby.log.read_text(), "the launch told")
    lines = map(json.loads, standby.log.read_text().splitlines())
    told = [(line["cluster"], line["reason"]) for line in lines if "reason" in line]
    assert told == [("demo", "Deleted"), ("demo", "Launched")]


@pytest.mark.alone
def test_a_cluster_wide_operator_leaves_a_served_namespace_alone(namespace, operate):
    cluster = add_cluster(namespace)
    local = operate(name="local")
    wait_until(cluster.head, "a head")
    wide = operate("--all-namespaces", name="wide")

    with Namespace() as elsewhere:
        wait_until(add_cluster(elsewhere).head, "a head in another namespace")
    wait_until(lambda: f"serves the namespace {namespace.name}" in wide.log.read_text(), "standby")
    check_replaces_the_head(cluster)
    assert f"{namespace.name}/demo" not in wide.log.read_text()

    local.terminate()
    assert local.wait(60) == 0
    check_replaces_the_head(cluster)


@pytest.mark.alone
def test_replicas_share_namespaces_and_one_takes_over_from_the_other(namespace, operate):
    def holders():
        leases = (each.get("leases", labels.OPERATOR_LEASE) for each in teams)
        return [each and each["spec"]["holderIdentity"].partition("/")[2] for each in leases]

    flags = "--all-namespaces", "--replicas-lease=replicas"
    replicas = {name: operate(*flags, name=name, home=namespace.name) for name in ("one", "two")}
    with contextlib.ExitStack() as stack:
        teams = []
        # Names are random, so more are added until each replica has one.
        while set(holders()) != {"one", "two"}:
            teams.append(stack.enter_context(Namespace()))
            wait_until(add_cluster(teams[-1]).head, "a head")
            wait_until(lambda: all(holders()), "holders")
            assert len(teams) < 30
        orphan = teams[holders().index("one")].cluster("demo")

        replicas["one"].kill()

        check_replaces_the_head(orphan)
        wait_until(lambda: set(holders()) == {"two"}, "the takeover")
        replicas["two"].terminate()
        assert replicas["two"].wait(60) == 0
        assert not any(holders())
    assert "Traceback" not in replicas["two"].log.read_text()


def test_an_invalid_cluster_keeps_its_pods_and_disturbs_no_other(namespace, operate):
    broken, sound = add_cluster(namespace, "broken"), add_cluster(namespace, "sound")
    operate()
    head = wait_until(broken.head, "a head")

    patch_spec(broken, image="other", podTypes=[{"name": "w", "minWorkers": 4, "maxWorkers": 2}])

    assert broken.status()["phase"] == "Error"
    assert "minWorkers" in broken.condition("Stalled")["message"]
    broken.wait_told("InvalidSpec")
    check_replaces_the_head(sound)
    assert name_of(broken.head()) == name_of(head)

    patch_spec(broken, podTypes=[])
    assert wait_new_head(broken, head)["spec"]["containers"][0]["image"] == "other"
    assert broken.condition("Stalled")["status"] == "False"


def test_the_preflight_tries_the_head_that_the_operator_makes(
    namespace, operate, monkeypatch, tmp_path
):
    # Thirty times this is more than a pod's annotations may hold.
    env = {"LONG": random.Random(0).randbytes(4500).hex()}
    types = {f"t{n}": {"env": env} for n in range(30)}
    values = {"podDefaults": {"podConfig": PENDING}, "podTypes": types}
    spec = cluster_specs(values, "demo")["demo"]
    create(namespace, RAYCLUSTERS, "demo", {labels.RELEASE: "demo"}, spec=spec)
    operate()
    kube, tried = Kube.connect(kubeconfig=account(namespace, tmp_path, hook_rules("preflight"))), []
    monkeypatch.setattr(checks, "dry_run", lambda _, kind, obj, *__: tried.append(obj) or [])

    made = checks.Checks(kube, "demo", 1, values, is_flux=False)
    for _, check in made.all(check_values(values, "demo")[0]):
        list(check())

    def essence(pod):
        metadata = pod["metadata"]
        notes = {**metadata["annotations"], labels.SESSION: None}
        notes[labels.HEAD_SPEC] = noted_cluster("demo", notes[labels.HEAD_SPEC]).spec
        owners = [{**each, "uid": None} for each in metadata["ownerReferences"]]
        return metadata["labels"], notes, owners, pod["spec"]

    head = next(x for x in tried if label(x, labels.ROLE) == labels.HEAD)
    # The operator drops these where they are refused, so they must not fail a preflight.
    head = with_preferences(head, has_karpenter=False, avoids_lost=False)
    made = wait_until(namespace.cluster("demo").head, "a head")
    assert essence(kube.create(PODS, head, dry_run=True)) == essence(made)


def test_a_missing_right_is_reported_with_verb_and_resource(namespace, operate, tmp_path):
    rules = [
        {**rule, "verbs": [verb for verb in rule["verbs"] if verb != "create"]}
        if rule["resources"] == ["services"]
        else rule
        for rule in hook_rules("operator")
    ]
    cluster = add_cluster(namespace)

    operate(kubeconfig=account(namespace, tmp_path, rules))

    wait_until(lambda: cluster.status().get("phase") == "Error", "the error")
    assert "may not create services" in cluster.condition("Ready")["message"]


def test_a_cluster_reaches_nothing_that_is_not_its_own(namespace, operate):
    theirs = create(namespace, SERVICES, "taken-ray-head", spec={"ports": [{"port": 80}]})
    tags = made_by_operator("demo", "demo") | {labels.ROLE: "worker", labels.POD_TYPE: "w"}
    lookalike = create(namespace, PODS, "lookalike", tags, spec=pod_spec())
    metadata = {
        "name": "lookalike",
        "namespace": "default",
        "finalizers": ["example.com/hold"],
        "labels": {labels.CLUSTER: "taken", labels.RELEASE: "another"},
    }
    cluster = add_cluster(namespace, pod_config={**PENDING, "metadata": metadata})
    taken = add_cluster(namespace, "taken")
    operate()

    head = wait_until(cluster.head, "a head")["metadata"]
    assert head["name"].startswith("demo-ray-head-type-")
    assert "finalizers" not in head
    assert labels.RELEASE not in head["labels"]
    assert "taken-ray-head" in taken.wait_told("ServiceTaken")["message"]
    patch_spec(cluster, suspend=True)
    wait_until(lambda: cluster.status()["phase"] == "Suspended", "its own pods gone")

    assert namespace.names("pods") == ["lookalike"]
    assert namespace.get("pods", "lookalike")["metadata"] == lookalike["metadata"]
    assert namespace.get("services", "taken-ray-head")["metadata"] == theirs["metadata"]


def test_the_users_own_secret_is_awaited_and_never_made(namespace, operate):
    cluster = add_cluster(namespace, auth={"existingSecret": "mine"})
    operate()

    assert "mine" in cluster.wait_told("SecretMissing")["message"]
    assert (cluster.pods(), namespace.names("secrets")) == ([], [])

    namespace.kubectl("create", "secret", "generic", "mine", "--from-literal=token=0123456789")
    wait_until(cluster.head, "a head")
    assert namespace.names("secrets") == ["mine"]
