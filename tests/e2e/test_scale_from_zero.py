"""A cluster whose head takes no tasks grows with work, and only as far as it may."""

from collections import Counter

import pytest

from support import scale_from_zero
from support.pods import name_of, type_of
from support.shell import wait_until

SECOND_TYPE = {
    "maxWorkers": 3,
    "podTypes": {"licensed": {"memory": "1500Mi", "maxWorkers": 5, "rayResources": {"licence": 1}}},
}


@pytest.fixture(scope="module")
def release(module_namespace):
    return module_namespace.install(*scale_from_zero.VALUES, SECOND_TYPE, flags=["--wait"])


@pytest.fixture
def cluster(release):
    release.cluster.wait_workers(0)
    release.namespace.history.clear()
    return release.cluster


def made(release):
    return release.namespace.history.created(role="worker")


def test_helm_waits_until_ray_can_be_reached(release):
    cluster = release.cluster
    assert cluster.condition("Ready")["status"] == "True"
    assert cluster.status()["phase"] == "Running"
    assert "Running" in release.namespace.kubectl("get", "rayclusters.cluster.ray.io").stdout


def test_a_ready_head_has_the_dashboard_that_it_started_after_its_raylet(release):
    order = """
        import psutil

        def pid_of(ending):
            found = psutil.process_iter(["cmdline"])
            return next(x.pid for x in found if any(y.endswith(ending) for y in x.info["cmdline"]))

        url = ray._private.services.get_webui_url_from_internal_kv()
        result = [pid_of("/raylet/raylet") < pid_of("/dashboard/dashboard.py"), url]
    """
    address = release.cluster.head()["status"]["podIP"]

    assert release.cluster.run(order, in_head=True) == [True, f"{address}:8265"]


def test_client_tasks_start_workers_and_the_cluster_returns_to_zero(release, cluster):
    scale_from_zero.check_growth_from_zero_and_back(cluster)

    for worker in map(name_of, made(release)):
        wait_until(
            lambda worker=worker: sum(worker in x["message"] for x in cluster.events()) == 2,
            f"one Event for the launch of {worker} and one for its removal",
        )


def test_ray_job_submit_shows_the_log_of_a_short_job_on_a_new_worker(release, cluster):
    submit = "ray job submit --address=http://127.0.0.1:8265 --entrypoint-num-cpus=1 -- hostname"

    done = release.namespace.exec(name_of(cluster.head()), *submit.split())

    assert name_of(made(release)[0]) in done.stdout


def test_without_a_timeout_a_worker_waits_for_a_notebook_and_not_for_nobody(namespace):
    unset = {"idleTimeoutMinutes": None}
    cluster = namespace.install(*scale_from_zero.VALUES, unset).cluster.wait_ready()
    two_cells = """
        host = ray.remote(lambda: socket.gethostname())
        first = ray.get(host.remote())
        time.sleep(20)  # The break between two cells, and twice what a deserted worker waits.
        result = [first, ray.get(host.remote())]
    """

    first, second = cluster.run(two_cells)

    assert first == second
    cluster.wait_told("Removed", first, "nothing has used the cluster for 10 s")
    cluster.wait_workers(0)


def test_an_actor_that_declares_nothing_starts_one_worker(release, cluster):
    host = cluster.run("""
        @ray.remote
        class Plain:
            def host(self):
                return socket.gethostname()

        actor = Plain.remote()
        result = ray.get(actor.host.remote())
    """)

    assert [(name_of(pod), type_of(pod)) for pod in made(release)] == [(host, "rayWorkerType")]


def test_a_custom_resource_gets_the_type_that_has_it(release, cluster):
    host = cluster.run("""
        task = ray.remote(resources={"licence": 1})(lambda: socket.gethostname())
        result = ray.get(task.remote())
    """)

    assert [(name_of(pod), type_of(pod)) for pod in made(release)] == [(host, "licensed")]


def test_a_backlog_grows_the_cluster_to_its_limits_and_no_further(release, cluster):
    backlog = """
        @ray.remote
        def double(number):
            while not os.path.exists("/tmp/go"):
                time.sleep(0.1)
            return 2 * number

        answers = [double.remote(number) for number in range(5000)]
        print("all submitted")
        result = ray.get(answers)
    """
    with cluster.start(backlog, in_head=True) as script:
        script.wait_for("all submitted")
        workers = cluster.wait_workers(3)
        wait_until(
            lambda: any(
                waiting["reason"] == "Held" and waiting["count"] > 4000
                for waiting in cluster.status().get("waiting", [])
            ),
            "the status to say that a limit holds the backlog",
        )
        for worker in workers:
            release.namespace.exec(name_of(worker), "touch", "/tmp/go")
        assert script.result() == [2 * number for number in range(5000)]

    # The cheaper type is held by its own limit, and the other by the cluster's.
    assert Counter(map(type_of, made(release))) == {"rayWorkerType": 2, "licensed": 1}


@pytest.mark.parametrize(
    "env",
    [
        {"RAY_AUTH_MODE": "disabled", "RAY_AUTH_TOKEN": None},
        {"RAY_AUTH_TOKEN": "0123456789abcdef" * 4},
    ],
    ids=["no token", "wrong token"],
)
def test_a_client_without_the_token_is_refused(release, env):
    attempt = """
        import urllib.error, urllib.request
        token = os.environ.get("RAY_AUTH_TOKEN")
        jobs = urllib.request.Request(
            "http://demo-ray-head:8265/api/jobs/",
            headers={"Authorization": "Bearer " + token} if token else {},
        )
        try:
            print("dashboard:", urllib.request.urlopen(jobs).status)
        except urllib.error.HTTPError as error:
            print("dashboard:", error.code)
        ray.init()
    """
    with release.cluster.start(attempt, env=env, connect=False) as script:
        assert script.wait() != 0
        assert "dashboard: 401" in script.output or "dashboard: 403" in script.output
        assert "authentication" in script.output.lower()
