"""`helm upgrade` on a busy cluster loses no work. Each test starts where the last one ended."""

import random

import pytest
from prometheus_client.parser import text_string_to_metric_families

from rayhelm.api import labels
from support.faults import QUICK_HEAD, upgrade, wait_joined, wait_new_head, waits_for
from support.images import image
from support.pods import is_leaving, name_of, type_of
from support.shell import wait_until

NO_HOOKS = ["--no-hooks"]
TYPES = {
    "main": {"minWorkers": 1, "maxWorkers": 1, "rayResources": {"main": 1}, "env": {"V": "1"}},
    "other": {"minWorkers": 1, "maxWorkers": 1, "rayResources": {"other": 1}},
}

TASK = """
result = ray.get(ray.remote(resources={{"{resource}": 1}})(lambda: socket.gethostname()).remote())
"""


@pytest.fixture(scope="module")
def release(module_namespace):
    return module_namespace.install(QUICK_HEAD, {"podTypes": TYPES}, flags=NO_HOOKS)


@pytest.fixture
def cluster(release):
    return release.cluster.wait_ready()


def live(cluster):
    return {name_of(pod) for pod in cluster.pods() if not is_leaving(pod)}


def test_limits_costs_timeouts_and_a_new_operator_restart_nothing(release, cluster):
    wait_joined(cluster, 2)
    before = live(cluster)
    namespace = release.namespace
    holder = namespace.get("leases", "rayhelm-operator")["spec"]["holderIdentity"]

    upgrade(release, {"operator": {"logFormat": "json"}})
    wait_until(
        lambda: (
            (lease := namespace.get("leases", "rayhelm-operator"))
            and lease["spec"]["holderIdentity"] != holder
        ),
        "the new operator leading",
    )
    types = {"main": {"cost": 3, "priority": 2}, "other": {"cost": 1, "maxWorkers": 2}}
    limits = {"maxWorkers": 9, "idleTimeoutMinutes": 7, "joinTimeoutMinutes": 9}
    upgrade(release, {"podTypes": types, **limits})

    assert cluster.status()["cost"] == 4
    assert cluster.condition("UpToDate")["status"] == "True"
    assert live(cluster) == before == set(map(name_of, namespace.history.created()))
    assert cluster.status()["autoscalerRetries"] == 0


def test_a_changed_type_keeps_its_task_and_its_result(release, cluster):
    (old,), (neighbour,) = cluster.workers("main"), cluster.workers("other")
    work = """
        @ray.remote(resources={"main": 1}, max_retries=0)
        def produce():
            open("/tmp/began", "x").close()
            while not os.path.exists("/tmp/go"):
                time.sleep(0.1)
            return b"x" * 10_000_000

        made = produce.remote()
        ray.wait([made], fetch_local=False)
        print("made")
        input()
        size = len(ray.get(made))
        del made
        version = ray.remote(resources={"main": 1})(lambda: os.environ["V"])
        print("read")
        input()
        result = size, ray.get(version.remote())
    """
    in_old = release.namespace.exec
    with cluster.start(work, in_head=True) as script:
        began = ("test", "-e", "/tmp/began")
        wait_until(lambda: not in_old(name_of(old), *began, check=False).returncode, "the task")
        upgrade(release, {"podTypes": {"main": {"env": {"V": "2"}}}})
        assert "its pod type changed" in waits_for(cluster, old)
        assert cluster.condition("Ready")["status"] == "True"

        in_old(name_of(old), "touch", "/tmp/go")
        script.wait_for("made")
        wait_until(lambda: "object_store" in waits_for(cluster, old), "only the result holding it")
        script.resume()
        script.wait_for("read")
        wait_joined(cluster, 2, without=[old])
        script.resume()

        assert script.result() == [10_000_000, "2"]
    assert name_of(neighbour) in live(cluster)
    assert release.namespace.history.most_at_once(pod_type="main", role="worker") == 1


def test_the_metrics_tell_what_happened(release, cluster):
    namespace = release.namespace
    (operator,) = [name for name in namespace.names("pods") if "operator" in name]
    path = f"/api/v1/namespaces/{namespace.name}/pods/{operator}:8080/proxy/metrics"

    families = text_string_to_metric_families(namespace.kubectl("get", "--raw", path).stdout)

    samples = {
        (sample.name, sample.labels.get("pod_type"), sample.labels.get("state")): sample.value
        for family in families
        for sample in family.samples
        if sample.labels.get("cluster") == "demo"
    }
    assert samples["rayhelm_pods", "main", "ready"] == 1
    assert samples["rayhelm_launches_total", "main", None] == 1
    assert samples["rayhelm_join_seconds_count", "main", None] == 1
    assert samples["rayhelm_cost", None, None] == 4
    assert samples["rayhelm_cluster_ready", None, None] == 1
    assert samples["rayhelm_head_restarts_total", None, None] == 0


def test_a_lowered_limit_waits_for_an_actor_until_the_deadline(release, cluster):
    (busy,), (idle,) = cluster.workers("other"), cluster.workers("main")
    actor = """
        @ray.remote(resources={"other": 1})
        class Resident:
            def ping(self):
                return "resident"

        resident = Resident.remote()
        print(ray.get(resident.ping.remote()))
        input()
        print("still", ray.get(resident.ping.remote()))
        input()
    """
    with cluster.start(actor, in_head=True) as script:
        script.wait_for("resident")
        lowered = {"other": {"minWorkers": 0, "maxWorkers": 0}}
        upgrade(release, {"podTypes": {"main": None, **lowered}})

        wait_until(lambda: name_of(idle) not in live(cluster), "the removed type's worker gone")
        assert "maxWorkers was lowered" in waits_for(cluster, busy)
        script.resume()
        script.wait_for("still resident")

        upgrade(release, {"upgrade": {"deadlineMinutes": 0.02}})
        wait_until(lambda: name_of(busy) not in live(cluster), "the deadline enforced")
    upgrade(release, {"upgrade": None, "podTypes": {"other": {"maxWorkers": 2}}})
    cluster.wait_workers(0)


def test_busy_workers_roll_at_the_deadline_with_replacements_first(release, cluster):
    history = release.namespace.history
    # An actor never ends by itself, so its pod would use up all of the usual grace.
    brief = {"podConfig": {"spec": {"terminationGracePeriodSeconds": 1}}}
    rolled = {"cost": 1, "maxWorkers": 6, "rayResources": {"slot": 1}, "env": {"V": "1"}, **brief}
    upgrade(release, {"podTypes": {"rolled": rolled}})
    actors = """
        @ray.remote(resources={"slot": 1}, max_restarts=-1, max_task_retries=-1)
        class Resident:
            def version(self):
                return os.environ["V"]

        residents = [Resident.remote() for _ in range(3)]
        print("versions", *ray.get([each.version.remote() for each in residents]))
        input()
        result = ray.get([each.version.remote() for each in residents])
    """
    with cluster.start(actors, in_head=True) as script:
        script.wait_for("versions 1 1 1")
        old, start = wait_joined(cluster, 3), len(history.ready_counts(pod_type="rolled"))
        rules = {"deadlineMinutes": 0, "maxUnavailable": 2}
        upgrade(release, {"upgrade": rules, "podTypes": {"rolled": {"env": {"V": "2"}}}})
        assert sorted(waits_for(cluster, pod).partition(";")[0] for pod in old) == [
            "its replacement",
            "its replacement",
            "its turn under upgrade.maxUnavailable",
        ]
        wait_joined(cluster, 3, without=old)
        script.resume()

        assert script.result() == ["2"] * 3
    assert min(history.ready_counts(pod_type="rolled")[start:]) == 3
    assert history.most_at_once(pod_type="rolled") == 5
    assert len(history.created(pod_type="rolled")) == 6
    upgrade(release, {"upgrade": None, "podTypes": {"rolled": None}})
    cluster.wait_workers(0)


def test_a_mistyped_image_keeps_the_old_head_even_past_the_deadline(release, cluster):
    head = cluster.head()

    upgrade(release, {"image": "localhost/no-such-image:1", "upgrade": {"deadlineMinutes": 0}})

    wait_until(lambda: "no-such-image" in waits_for(cluster, head), "the failed pull named")
    assert cluster.run(TASK.format(resource="other"), in_head=True) in live(cluster)
    assert cluster.condition("Ready")["status"] == "True"
    assert "other is held back" in cluster.screen()

    upgrade(release, {"image": image("ray"), "upgrade": None})
    wait_until(lambda: cluster.pods("image-check") == [], "the image's check gone")
    assert cluster.condition("UpToDate")["status"] == "True"
    assert name_of(cluster.head()) == name_of(head)


@pytest.mark.long
def test_a_corrected_setup_command_takes_effect_while_the_head_is_busy(release, cluster):
    head = cluster.head()
    upgrade(release, {"podDefaults": {"workerSetupCommands": ["ehco ready"]}})
    cluster.wait_workers(0)

    with cluster.start(TASK.format(resource="other"), in_head=True) as script:
        wait_until(lambda: "ehco" in str(cluster.status().get("lastFailure")), "the typo's failure")
        corrected = {"workerSetupCommands": ["echo ready"], "env": {"ALL": "1"}}
        upgrade(release, {"podDefaults": corrected})
        assert waits_for(cluster, head)

        assert script.result() in live(cluster)
    assert name_of(cluster.head()) == name_of(head)
    upgrade(release, {"podDefaults": {"workerSetupCommands": None, "env": None}})


@pytest.mark.long
def test_work_that_cannot_run_holds_up_no_upgrade(release, cluster):
    head = cluster.head()
    work = """
        Huge = ray.remote(num_cpus=64)(type("Huge", (), {}))
        Huge.options(name="huge", lifetime="detached").remote()
        result = ray.get(ray.remote(num_cpus=8)(lambda: os.environ["ALL"]).remote())
    """

    def infeasible():
        return {
            row["demand"] for row in cluster.status()["waiting"] if row["reason"] == "Infeasible"
        }

    with cluster.start(work, in_head=True) as script:
        wait_until(lambda: infeasible() == {"CPU=8", "CPU=64"}, "both in the status")
        larger = {"other": {"rayResources": {"CPU": 8}}}
        upgrade(release, {"podTypes": larger, "podDefaults": {"env": {"ALL": "2"}}})

        assert script.result() == "2"
    assert infeasible() == {"CPU=64"}
    wait_new_head(cluster, head)
    assert cluster.status()["autoscalerRetries"] == 0


@pytest.mark.long
def test_a_spec_above_256_kib_works_and_one_that_cannot_changes_nothing(release, cluster):
    old, at_once = cluster.head(), {"upgrade": {"deadlineMinutes": 0}}
    hopeless = {"podTypes": {"rayHeadType": {"setupCommands": ["true " * 9999] * 6}}}

    refused = release.upgrade(hopeless, at_once, check=False)
    assert refused.returncode == 1
    assert "podTypes.rayHeadType: Its pod would carry" in refused.stderr
    upgrade(release, hopeless, at_once)
    assert "pod-too-large" in cluster.condition("Stalled")["message"]
    assert name_of(cluster.head()) == name_of(old)

    env = {"LONG": random.Random(0).randbytes(4500).hex()}
    types = {f"t{n}": {"cost": 1, "rayResources": {f"t{n}": 1}, "env": env} for n in range(30)}
    release.upgrade({"podTypes": {"rayHeadType": {"setupCommands": ["true"]}, **types}})
    wait_new_head(cluster, old)

    assert cluster.wait_ready().run(TASK.format(resource="t29"), in_head=True) in live(cluster)
    assert cluster.status()["autoscalerRetries"] == 0
    upgrade(release, {"podTypes": dict.fromkeys(types), "upgrade": None})


def test_a_head_with_another_ray_waits_for_idleness_and_rolls_back(release, cluster):
    old = cluster.head()
    job = """
        print("connected")
        input()
        result = ray.get(ray.remote(resources={"added": 1})(lambda: ray.__version__).remote())
    """
    with cluster.start(job, in_head=True) as script:
        script.wait_for("connected")
        added = {"added": {"cost": 1, "rayResources": {"added": 1}}}
        upgrade(release, {"image": image("ray-old"), "podTypes": added})
        wait_until(lambda: "1 running job" in waits_for(cluster, old), "the job named")
        script.resume()

        assert script.result().startswith("2.61")
    assert "added" in map(type_of, release.namespace.history.created(role="worker"))

    moved = wait_new_head(cluster, old)
    cluster.wait_ready()
    wait_until(lambda: cluster.status()["rayVersion"].startswith("2.10"), "the new Ray")

    release.helm("rollback", release.name, *NO_HOOKS)
    assert wait_new_head(cluster, moved)["spec"]["containers"][0]["image"] == image("ray")
    assert cluster.status()["autoscalerRetries"] == 0
    release.values |= {"image": image("ray")}


def test_suspend_keeps_the_service_and_the_token(release):
    cluster, namespace = release.cluster, release.namespace

    def open_service():
        """While a head is replaced, the Service selects a waker."""
        found = namespace.get("services", "demo-ray-head")
        return found["spec"]["selector"] == {labels.COMPONENT: "demo-ray-head"} and found

    token, service = cluster.token(), wait_until(open_service, "the Service to lead to the head")

    upgrade(release, {"suspend": True})
    wait_until(lambda: cluster.status()["phase"] == "Suspended", "suspended")
    assert cluster.pods() == []

    upgrade(release, {"suspend": False})
    cluster.wait_ready()
    assert cluster.token() == token
    assert namespace.get("services", "demo-ray-head")["metadata"] == service["metadata"]
    assert cluster.status()["autoscalerRetries"] == 0
