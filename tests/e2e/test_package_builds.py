"""`packages`, and a run's own, are built once and then copied from pod to pod."""

import json
from contextlib import nullcontext

import pytest

from support import storage
from support.faults import patch_spec
from support.images import image
from support.jobs import rayhelm
from support.pods import name_of
from support.redis_server import RedisServer
from support.shell import run, wait_until
from support.wheels import PASSWORD, Index

NO_HOOKS = ["--no-hooks"]
FILE = "# What we need.\r\ngreeting\r\ntomli_w \\\r\n  ==99.0\r\n"
VERSIONS = ["greeting==1.0", "tomli-w==99.0", "tone==1.0"]
LOOK = """
    def look():
        import subprocess, tone
        command = subprocess.getoutput("greeting-version")
        return [socket.gethostname(), tone.VERSION, command]
"""


@pytest.fixture
def index(namespace, tmp_path):
    index = Index(namespace, tmp_path)
    # The index has neither of the last two, so the image's must do.
    index.publish("greeting", "1.0", "tone", "ray", "pyyaml")
    index.publish("tone", "1.0")
    index.publish("tomli_w", "99.0")
    return index


def on_head_and_worker(cluster):
    """The version of `tone` in both. The command of `greeting` must work in the worker."""
    code = f"{LOOK}\n    result = [look(), ray.get(ray.remote(look).remote())]"
    (head, own, _), (worker, theirs, command) = cluster.run(code, in_head=True)
    assert (head != worker, command) == (True, "greeting 1.0")
    return [own, theirs]


def packages_when(cluster, state):
    def found():
        packages = cluster.status().get("packages", {})
        return packages.get("state") == state and packages

    return wait_until(found, f"packages that are {state}")


def next_head(cluster, old):
    wait_until(lambda: (head := cluster.head()) and name_of(head) != old, "the next head")
    return name_of(cluster.wait_ready().head())


def test_packages_are_built_once_keep_their_versions_and_change_safely(namespace, index):
    release = namespace.install(index.values, {"packages": FILE})
    cluster = release.cluster.wait_ready()
    [build] = packages_when(cluster, "Ready")["builds"]
    assert (build["image"], build["versions"]) == (image("ray"), VERSIONS)
    assert " ".join(VERSIONS) in cluster.screen()

    index.switch(on=False)
    assert on_head_and_worker(cluster) == ["1.0", "1.0"]
    assert index.downloads() == {"greeting-1.0": 1, "tone-1.0": 1, "tomli_w-99.0": 1}

    index.switch(on=True)
    index.publish("tone", "2.0")
    namespace.kubectl("delete", "pod", head := name_of(cluster.head()), "--now")
    head = next_head(cluster, head)
    assert on_head_and_worker(cluster) == ["1.0", "1.0"]

    release.upgrade({"packages": ["greeting", "tone==3.0"]}, flags=NO_HOOKS)
    assert "tone==3.0" in packages_when(cluster, "Failed")["message"]
    assert name_of(cluster.wait_ready().head()) == head
    assert PASSWORD not in json.dumps([cluster.status(), cluster.events()])

    release.upgrade({"packages": ["greeting", "tone==2.0"]}, flags=NO_HOOKS)
    next_head(cluster, head)
    assert on_head_and_worker(cluster) == ["2.0", "2.0"]


def test_a_runs_own_packages_are_built_once_and_win_over_the_clusters(namespace, index):
    values = {"packages": ["greeting"], "podDefaults": {"minWorkers": 1}}
    cluster = namespace.install(index.values, values, flags=NO_HOOKS).cluster.wait_ready()
    index.publish("tone", "2.0")
    code = "import ray, tone; f = lambda: __import__('tone').VERSION"
    code += "; print('found', tone.VERSION, ray.get(ray.remote(f).remote()))"
    command = rayhelm(namespace, "run", "demo", "--pip=tone==2.0", "--", "python", "-c", code)

    assert "found 2.0 2.0" in run(*command).stdout

    index.switch(on=False)
    namespace.kubectl("delete", "pod", name_of(cluster.workers()[0]), "--now")
    assert "found 2.0 2.0" in run(*command).stdout
    assert index.downloads() == {"greeting-1.0": 1, "tone-1.0": 1, "tone-2.0": 1}


@pytest.mark.long
@pytest.mark.parametrize(("kind", "ray"), [("bucket", "ray"), ("claim", "ray-old")])
def test_with_storage_a_new_head_installs_nothing(namespace, index, kind, ray):
    place = storage.claim(namespace) if kind == "claim" else nullcontext(storage.bucket(namespace))
    with place as values:
        sources = [*index.values["podDefaults"]["envFrom"]]
        sources += values.get("podDefaults", {}).get("envFrom", [])
        own = {"image": image(ray), "packages": ["tone"], "podDefaults": {"envFrom": sources}}
        release = namespace.install(values, own, flags=NO_HOOKS)
        cluster = release.cluster.wait_ready()
        # The check builds the new list, and leaves it there for the next head.
        release.upgrade({"packages": ["greeting"]}, flags=NO_HOOKS)
        next_head(cluster, name_of(cluster.head()))
        assert index.downloads() == {"greeting-1.0": 1, "tone-1.0": 2}

        index.switch(on=False)
        patch_spec(cluster, suspend=True)
        wait_until(lambda: not cluster.pods(), "its pods to go")
        patch_spec(cluster, suspend=False)

        assert on_head_and_worker(cluster.wait_ready()) == ["1.0", "1.0"]


@pytest.mark.long
def test_another_image_gets_its_own_build_with_the_heads_versions(namespace, index):
    """Under a UID that cannot write to the image's Python."""
    context = {"securityContext": {"runAsUser": 1_000_670_000}}
    values = {
        "packages": ["greeting"],
        "restricted": True,
        "podDefaults": {"podConfig": {"spec": context}},
        "podTypes": {"other": {"image": image("ray-next")}},
    }
    cluster = namespace.install(index.values, values, flags=NO_HOOKS).cluster.wait_ready()
    index.publish("tone", "2.0")
    code = f"{LOOK}\n    result = ray.get(ray.remote(look).remote())"

    assert cluster.run(code)[1:] == ["1.0", "greeting 1.0"]

    wait_until(lambda: len(cluster.status()["packages"]["builds"]) == 2, "both builds")
    assert index.downloads() == {"greeting-1.0": 2, "tone-1.0": 2}


@pytest.mark.long
def test_with_redis_workers_reach_the_build_through_the_service(namespace, index):
    values = {"packages": ["greeting"], "podDefaults": {"minWorkers": 1}}
    release = namespace.install(
        RedisServer(namespace).values(), index.values, values, flags=NO_HOOKS
    )

    assert on_head_and_worker(release.cluster.wait_ready()) == ["1.0", "1.0"]
    assert index.downloads() == {"greeting-1.0": 1, "tone-1.0": 1}
