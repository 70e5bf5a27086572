"""`helm upgrade` on a busy cluster loses no work. Each test starts where the last one ended."""

import pytest
from prometheus_client.parser import text_string_to_metric_families

from support.faults import QUICK_HEAD, wait_joined, wait_new_head, wait_observed
from support.images import image
from support.pods import is_leaving, name_of, type_of
from support.shell import wait_until

NO_HOOKS = ["--no-hooks"]
TYPES = {
    "main": {"minWorkers": 1, "maxWorkers": 1, "rayResources": {"main": 1}, "env": {"V": "1"}},
    "other": {"minWorkers": 1, "maxWorkers": 1, "rayResources": {"other": 1}},
}


@pytest.fixture(scope="module")
def release(module_namespace):
    return module_namespace.install(QUICK_HEAD, {"podTypes": TYPES}, flags=NO_HOOKS)


@pytest.fixture
def cluster(release):
    return release.cluster.wait_ready()


def upgrade(release, values):
    release.upgrade(values, flags=NO_HOOKS)
    wait_observed(release.cluster)


def waits_for(cluster, pod):
    def reason():
        rows = cluster.status()["outdated"]
        return next((row["waitingFor"] for row in rows if row["pod"] == name_of(pod)), None)

    return wait_until(reason, f"{name_of(pod)} listed as outdated")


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
    token, service = cluster.token(), namespace.get("services", "demo-ray-head")

    upgrade(release, {"suspend": True})
    wait_until(lambda: cluster.status()["phase"] == "Suspended", "suspended")
    assert cluster.pods() == []

    upgrade(release, {"suspend": False})
    cluster.wait_ready()
    assert cluster.token() == token
    assert namespace.get("services", "demo-ray-head")["metadata"] == service["metadata"]
    assert cluster.status()["autoscalerRetries"] == 0
