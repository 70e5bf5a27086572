"""A release of chart 0.1.0 upgrades to the work tree, and no Ray pod restarts.

One release serves all tests: a rollback puts the released chart and operator back.
"""

import pytest
import yaml

from rayhelm_ci import released
from support.chart import DEPLOY
from support.faults import COUNT, QUICK_HEAD, wait_joined, wait_new_head
from support.images import image
from support.namespace import Namespace
from support.pods import is_leaving, is_ready, name_of
from support.release import CHART, Release, small_values
from support.shell import TIMEOUT, kubectl, wait_until
from support.tenant import RESTRICTED, add_tenant

# The released CRD and roles stand in for today's.
pytestmark = pytest.mark.alone

APPLY = ("apply", "--server-side", "--force-conflicts", "--filename")
SMALL = {"resources": {"requests": {"cpu": "20m"}}}


class Installed:
    """The release, with an actor in each cluster that counts the calls to it."""

    def __init__(self, namespace, tree):
        self.namespace = namespace
        self.as_tenant = f"--kube-as-user={add_tenant(namespace, deploy=tree / 'deploy')}"
        server = ["redis-server", "--save", "", "--protected-mode", "no"]
        redis = namespace.start_pod("redis", image("redis"), server)["status"]["podIP"]
        stored = {"faultTolerance": {"redis": {"address": f"{redis}:6379"}}}
        self.values = {
            **QUICK_HEAD,
            "image": image("ray"),
            "restricted": True,
            "podDefaults": SMALL,
            "podTypes": {"worker": {"minWorkers": 1}},
            "clusters": {"plain": {}, "stored": stored},
        }
        self.clusters = [namespace.cluster(name) for name in self.values["clusters"]]
        self.release = Release(namespace, "demo", chart=tree / "charts/rayhelm")
        operator = {"operator": {"image": image("operator-released"), **SMALL}}
        flags = ["--install", "--skip-crds", "--no-hooks", self.as_tenant]
        self.release.upgrade(self.values, operator, flags=flags)
        for cluster in self.clusters:
            wait_joined(cluster.wait_ready(), 1)
        self.pods, self._calls = self.ray_pods(), 0
        self.check_the_actors_count_on()

    def upgrade(self, operator, *flags):
        today = Release(self.namespace, "demo")
        done = today.upgrade(self.values, {"operator": operator}, flags=flags)
        self.wait_served(by_released=False)
        return done

    def roll_back(self):
        self.release.helm("rollback", "demo", "1", "--no-hooks")
        self.wait_served(by_released=True)

    def wait_served(self, by_released):
        for cluster in self.clusters:
            # Only the later operator writes this condition.
            wait_until(
                lambda cluster=cluster: bool(cluster.condition("MinWorkersReady")) != by_released,
                f"the other operator's status of {cluster.name}",
            )
            wait_joined(cluster.wait_ready(), 1)

    def ray_pods(self):
        return [(name_of(pod), is_ready(pod)) for pod in self.namespace.history.created()]

    def check_the_actors_count_on(self):
        self._calls += 1
        assert [each.run(COUNT, in_head=True) for each in self.clusters] == [self._calls] * 2

    def has_later_fields(self):
        """The released CRD prunes them."""
        return "kept" in self.clusters[0].status()

    def check_nothing_restarted(self):
        self.check_the_actors_count_on()
        assert self.ray_pods() == self.pods
        for cluster in self.clusters:
            assert cluster.condition("UpToDate")["status"] == "True"
            assert [each for each in cluster.events() if each["type"] == "Warning"] == []
        operators = self.namespace.list("pods", "app.kubernetes.io/component=operator")
        (operator,) = [name_of(pod) for pod in operators if not is_leaving(pod)]
        assert "forbidden" not in self.namespace.logs(operator)


def definitions(deploy):
    objects = yaml.safe_load_all((deploy / "admin.yaml").read_text())
    return {f"{each['kind']}/{name_of(each)}" for each in objects}


@pytest.fixture(scope="module")
def installed(crd, tmp_path_factory):
    tree = released.unpack("0.1.0", tmp_path_factory.mktemp("tree"))
    try:
        for later in definitions(DEPLOY) - definitions(tree / "deploy"):
            kubectl("delete", later, "--ignore-not-found")
        with Namespace(labels=RESTRICTED) as namespace:
            yield Installed(namespace, tree)
    finally:
        kubectl(*APPLY, DEPLOY / "admin.yaml")


def test_unchanged_values_run_the_released_image_under_the_new_chart(installed):
    today = Release(installed.namespace, "demo")

    # The first keeps the released chart's defaults, so it lacks every later key.
    reused = today.upgrade(flags=["--reuse-values", installed.as_tenant])
    repeated = today.upgrade(installed.release.values, flags=[installed.as_tenant])

    for done in (reused, repeated):
        assert "Preflight of demo: passed" in done.stderr
    rollout = ("rollout", "status", "deployment/demo-ray-operator", f"--timeout={TIMEOUT}s")
    installed.namespace.kubectl(*rollout)
    installed.check_nothing_restarted()


def test_a_tenant_upgrades_with_the_released_crd_and_roles(installed):
    installed.roll_back()

    done = installed.upgrade(small_values()["operator"], installed.as_tenant)

    assert "Preflight of demo: passed" in done.stderr
    assert "not checked" not in done.stderr
    assert not installed.has_later_fields()
    installed.check_nothing_restarted()


@pytest.mark.long
def test_an_administrator_upgrades_and_keeps_the_released_crd(installed):
    installed.roll_back()

    installed.upgrade({"image": image("operator"), **SMALL})

    assert not installed.has_later_fields()
    installed.check_nothing_restarted()


def test_an_administrator_applies_the_new_crd_and_upgrades(installed):
    installed.roll_back()
    kubectl(*APPLY, CHART / "crds")

    installed.upgrade(small_values()["operator"])

    assert installed.has_later_fields()
    installed.check_nothing_restarted()


def test_the_next_head_finds_what_the_released_one_kept_in_redis(installed):
    cluster = installed.namespace.cluster("stored")
    head = cluster.head()

    installed.namespace.kubectl("delete", "pod", name_of(head), "--wait=false")
    wait_new_head(cluster, head)
    cluster.wait_ready()

    installed.check_the_actors_count_on()
