"""What `diff` foretells is what real `helm template` and the real operator then do.

Kubernetes, Ray and Serve are the simulation's stand-ins.
"""

import copy
import json
import random
from collections import Counter

import pytest
import yaml

from rayhelm.api import labels
from rayhelm.api.values import merge_values
from rayhelm.cli.commands import diff as command
from rayhelm.cli.main import main
from rayhelm.sdk.diff import work
from rayhelm.validation.check_values import check_values
from rayhelm.validation.findings import has_errors
from simulation.service import config
from simulation.upgrades import NAMESPACE, RELEASE, Release
from simulation.world import World
from support.chart import EXAMPLES

SMALL = {"podTypes": {"cpu": {"CPU": 1, "minWorkers": 2, "maxWorkers": 4}}}
ENDS, GOES_ON = {"entrypoint": "light 1 0"}, {"entrypoint": "light 9999 0"}
CODE = {"files": {"v1.py": "one", "v2.py": "two"}, "drainSeconds": 10}
SERVICE = SMALL | {"serve": CODE | {"config": config()}}


@pytest.fixture
def release(tmp_path, monkeypatch):
    # No tunnel leads to a simulated head. tests/e2e/test_diff.py asks a real one.
    monkeypatch.setattr(work, "work_of", lambda *_: [])
    with World() as world:
        yield Release(world, tmp_path)


@pytest.fixture
def screen(release, monkeypatch, capsys):
    monkeypatch.setattr(command, "target_of", lambda _: release.target)

    def shown(values, *flags, status=0):
        assert main(["diff", release.write(values), *flags]) == status
        return "".join(capsys.readouterr())

    return shown


def foretell_and_upgrade(release, values):
    """Holds all that `diff` says against what follows, and returns it."""
    said, world = release.diff(values), release.world
    pods, resources, runs = release.pods, release.resources, release.runs
    notes = {name: pod.stored["metadata"]["annotations"] for name, pod in pods.items()}
    began, made = Counter(each.run for each in world.jobs.all), len(world.kubelet.history)

    release.upgrade(values)
    strategies = release.settle()
    to_run = {each.job for each in said.jobs if each.outcome == "Runs"}
    if not any(each["spec"].get("suspend") for each in release.resources.values()):
        world.until(lambda: Counter(x.run for x in world.jobs.all) - began == Counter(to_run), 120)
    world.run(10)

    changes = [each for cluster in said.clusters for each in cluster.pods]
    left = release.pods
    assert {x for each in changes if each.effect != "Patch" for x in each.pods} == {*pods} - {*left}
    assert {x for each in changes if each.effect == "Patch" for x in each.pods} == {
        name
        for name in pods.keys() & left.keys()
        if left[name].stored["metadata"]["annotations"].get(labels.METADATA)
        != notes[name].get(labels.METADATA)
    }
    after = release.resources
    assert {each.name: each.action for each in said.clusters} == {
        name: action_between(resources.get(name), after.get(name)) for name in {*resources, *after}
    }
    for each in said.clusters:
        if each.action in ("Change", "Keep"):
            assert (each.rollout and each.rollout.strategy) == strategies.get(each.name)
        if each.action != "Delete":
            is_built = builds_of(after[each.name]) - builds_of(resources.get(each.name, {}))
            assert (each.packages == "Build") == bool(is_built)
    assert any(each.image_check for each in said.clusters) == any(
        pod.role == labels.IMAGE_CHECK for pod in world.kubelet.history[made:]
    )
    assert {*Counter(x.run for x in world.jobs.all) - began} <= to_run
    assert {name for each in said.jobs for name in each.stops} == {
        name
        for name, status in release.runs.items()
        if status["state"] in ("Stopped", "Suspended")
        and runs.get(name, {}).get("state") in ("Pending", "Running")
    }
    return said


def builds_of(resource):
    packages = resource.get("status", {}).get("packages") or {}
    builds = (*packages.get("builds", []), *packages.get("earlier", []))
    return {(each["listDigest"], each["image"]) for each in builds}


def action_between(old, new):
    if not (old and new):
        return "Delete" if old else "Create"
    if old["kind"] != new["kind"]:
        return "Replace"
    return "Keep" if old["spec"] == new["spec"] else "Change"


def runnable(release, example):
    """The example with a worker of each type, and with code that the stand-ins can run."""
    values = yaml.safe_load(example.read_text())
    for name, pod_type in values.get("podTypes", {}).items():
        if name != "rayHeadType":
            pod_type.setdefault("minWorkers", pod_type.get("hosts", 1))
            pod_type.pop("image", None)  # A simulated head admits only its own.
    for job in values.get("jobs", {}).values():
        job |= ENDS
    if "serve" in values:
        values["serve"] |= CODE | {"config": config()}
    for name in ("ray-token", "redis", "warehouse"):
        data = {"token": "a-long-token", "password": "a-long-password"}
        metadata = {"namespace": NAMESPACE, "name": name}
        release.world.api.create("secrets", {"metadata": metadata, "stringData": data})
    return values


def changes_for(values, number):
    """One of each kind that these values can take. Each `number` gives other ones."""
    types = {k: v for k, v in values.get("podTypes", {}).items() if v and k != "rayHeadType"}
    name = min(types, default="rayWorkerType")
    hosts = types.get(name, {}).get("hosts", 1)
    changes = {
        "label": {"podDefaults": {"labels": {"round": f"n{number}"}}},
        "annotation": {"podTypes": {name: {"annotations": {"round": f"n{number}"}}}},
        "limit": {"joinTimeoutMinutes": 20 + number},
        "variable": {"podTypes": {name: {"env": {"ROUND": number}}}},
        "more": {"podTypes": {name: {"minWorkers": 2 * hosts, "maxWorkers": 2 * hosts}}},
        "fewer": {"podTypes": {name: {"minWorkers": hosts, "maxWorkers": hosts}}},
        "head": {"podTypes": {"rayHeadType": {"memory": f"{70 + number}Gi"}}},
        "image": {"image": f"team/ray:{number}"},
        "packages": {"packages": [f"emoji==2.{number}"]},
        "one-off": {"jobs": {"once": ENDS | {"metadata": {"round": f"n{number}"}}}},
        "operator": {"operator": {"podLabels": {"round": f"n{number}"}}},
    }
    if "clusters" in values:
        changes["one-off"]["jobs"]["once"]["cluster"] = min(values["clusters"])
    if "serve" in values:
        changes["replicas"] = {"serve": {"config": config(replicas=1 + number % 2)}}
        changes["files"] = {"serve": {"files": {"v1.py": f"round {number}"}}}
    return changes


def is_valid(values):
    return not has_errors(check_values(values, RELEASE)[1])


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_a_change_to_each_example(release, example):
    """The kinds of change take turns. The long test gives each example all of them."""
    values = runnable(release, example)
    release.upgrade(values)
    release.settle()
    changed = [merge_values(values, each) for each in changes_for(values, 1).values()]
    changed = list(filter(is_valid, changed))

    foretell_and_upgrade(release, changed[EXAMPLES.index(example) % len(changed)])


@pytest.mark.long
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_every_change_to_each_example(release, example):
    foretell_and_upgrade(release, values := runnable(release, example))

    for change in changes_for(values, 1).values():
        if is_valid(changed := merge_values(release.values, change)):
            foretell_and_upgrade(release, changed)


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(x, marks=pytest.mark.long) for x in range(1, 30))]
)
def test_random_changes_and_rollbacks(release, seed):
    rng = random.Random(seed)
    history = [
        merge_values(rng.choice([SMALL, SERVICE]), {"podTypes": {"extra": {"minWorkers": 1}}})
    ]
    foretell_and_upgrade(release, history[0])

    for number in range(5):
        choices = [
            *changes_for(history[-1], number).values(),
            {"podTypes": {"extra": None}},
            {"podTypes": {f"new{number}": {"minWorkers": 1}}},
            {"podDefaults": {"labels": None}},
            {"auth": {"enabled": rng.random() < 0.5}},
            {"usageStats": rng.random() < 0.5},
            {"workerStartRayCommands": [f"ray start --address=$RAY_HEAD_IP:6379 # {number}"]},
            {"podDefaults": {"rayLabels": {"round": f"n{number}"}}},
            {"jobs": {"once": None}},
        ]
        values = merge_values(history[-1], *rng.sample(choices, rng.randint(1, 3)))
        values = rng.choice(history) if rng.random() < 0.25 else values
        if is_valid(values):
            foretell_and_upgrade(release, values)
            history.append(values)


def test_an_empty_map_is_a_change_too(release):
    foretell_and_upgrade(release, SMALL)
    empty = {"podTypes": {"cpu": {"podConfig": {"spec": {"securityContext": {}}}}}}

    [said] = foretell_and_upgrade(release, merge_values(SMALL, empty)).clusters

    assert [(each.effect, len(each.pods)) for each in said.pods] == [("Replace", 2)]


def test_a_service_changes_in_place_or_gets_a_new_cluster(release):
    metadata = {"namespace": NAMESPACE, "name": "code"}
    release.world.api.create("configmaps", {"metadata": metadata, "data": {"more.py": "three"}})
    foretell_and_upgrade(release, SERVICE)

    def strategy(change):
        [said] = foretell_and_upgrade(release, merge_values(release.values, change)).clusters
        return said.rollout and said.rollout.strategy

    assert strategy({"serve": {"config": config("v2:Model")}}) == "InPlace"
    assert strategy({"serve": {"filesFrom": "code"}}) == "NewCluster"
    assert strategy({"podDefaults": {"labels": {"a": "b"}}}) is None
    [stalled] = release.diff(merge_values(release.values, {"serve": {"filesFrom": "no"}})).clusters
    assert "ConfigMap no of serve.filesFrom does not exist" in stalled.notes[0]
    release.target.kube.forbidden = {"rayservices"}
    [blind] = release.diff(merge_values(release.values, {"image": "ray:2"})).clusters
    assert (blind.rollout.strategy, blind.keys) == ("NewCluster", [])


@pytest.mark.parametrize("replicas", [1, 2])
def test_a_gap_and_a_canary_are_foretold(release, screen, replicas):
    values = merge_values(SERVICE, {"serve": {"config": config(replicas=replicas)}})
    foretell_and_upgrade(release, values)

    def said(**serve):
        return screen(merge_values(values, {"image": "ray:2", "serve": serve}))

    assert "Old replicas go first" in (without_surge := said(surgePercent=0))
    assert ("there will be a gap" in without_surge) == (replicas == 1)
    assert "held as a canary at 25%" in said(canaryPercent=25)
    assert "canary at" not in screen(merge_values(values, {"serve": {"canaryPercent": 25}}))


@pytest.mark.parametrize("wait", [True, pytest.param(False, marks=pytest.mark.long)])
def test_a_one_off_runs_once_for_each_form_of_its_entry(release, wait):
    def outcome(job):
        values = SMALL | {"jobs": {"a": job and job | {"wait": wait}}}
        [said] = foretell_and_upgrade(release, values).jobs
        return said.action, said.outcome, len(said.stops)

    assert outcome(ENDS) == ("Create", "Runs", 0)
    assert outcome(ENDS | {"priority": 1}) == ("Change", "HasRun", 0)
    assert outcome(GOES_ON) == ("Change", "Runs", 0)
    assert outcome(GOES_ON) == ("Keep", "GoesOn", 0)
    assert outcome(GOES_ON | {"suspend": True}) == ("Change", "Suspended", 1)
    assert outcome(GOES_ON) == ("Change", "Runs", 0)
    assert outcome(ENDS) == ("Change", "HasRun", 1)
    assert outcome(None) == ("Delete", "Removed", 0)
    assert outcome(GOES_ON) == ("Create", "HasRun", 0)


def test_a_busy_cluster_holds_a_new_image_back_until_the_deadline(release, screen):
    values = SMALL | {"jobs": {"train": GOES_ON | {"timeoutMinutes": 240}}}
    [job] = foretell_and_upgrade(release, values).jobs
    [cluster] = release.world.clusters.values()
    cluster.submit()
    release.world.run(70)
    values |= {"image": "ray:2", "packages": ["emoji"], "upgrade": {"deadlineMinutes": 2}}
    [said], pods = release.diff(values).clusters, {*release.pods}

    assert screen(values).splitlines()[2:13] == [
        "RayCluster demo: changed",
        '  + image: "ray:2"',
        "  + packages",
        "  + upgrade.deadlineMinutes: 2",
        "  A small pod tries the new head first. If it fails, the old head stays.",
        f"  Replaces the head {cluster.head.name} when the whole cluster is idle: its pod changed.",
        "  Replaces 2 cpu workers when the whole cluster is idle: its head is replaced.",
        f"  Holds back cpu: {said.held_back['cpu']}.",
        "  The next head builds `packages`.",
        "  Busy workers: 1 of cpu.",
        f"  It waits for the run {job.job} (timeout: 240 min).",
    ]
    release.upgrade(values)
    release.world.run(115)
    assert {x.name: x.held_back for x in cluster.status.pod_types} == said.held_back
    assert {*release.pods} == pods
    release.world.until(lambda: not pods & {*release.pods}, 60)


def test_the_preflight_refuses_to_delete_a_busy_cluster_unless_it_is_off(release, screen):
    foretell_and_upgrade(release, SMALL | {"clusters": {"a": {}, "b": {}}})
    without = SMALL | {"clusters": {"a": {}}}
    assert not release.diff(without).refused
    next(x for x in release.world.clusters.values() if x.name == "b").submit()
    release.world.run(70)

    assert "error: clusters: These values leave out the cluster b" in screen(without)
    assert screen(without).endswith("Do what the errors say, and run this command again.\n")
    said = foretell_and_upgrade(release, without | {"hooks": {"preflight": False}})
    assert (said.refused, said.clusters[1].action) == (False, "Delete")
    assert release.diff(SERVICE | {"clusters": {"a": {}}}).refused
    foretell_and_upgrade(release, without | {"suspend": True})


def test_it_names_keys_and_shows_no_value_that_may_be_secret(release, screen):
    def holding(secret):
        env = [{"name": "B", "value": secret}]
        own = {"env": {"A": secret}, "setupCommands": [secret], "annotations": {"a": secret}}
        own["podConfig"] = {"spec": {"containers": [{"name": "ray", "env": env}]}}
        job = {"entrypoint": f"light 1 0 {secret}", "runtimeEnv": f"env_vars: {{C: {secret}}}"}
        job |= {"files": {"key": secret}, "schedule": "0 2 * * *"}
        packages = [f"--index-url https://me:{secret}@pypi.example", "emoji"]
        return merge_values(SMALL, {"podDefaults": own, "jobs": {"a": job}, "packages": packages})

    foretell_and_upgrade(release, holding("hunter1"))

    for shown in (screen(holding("hunter2")), screen(holding("hunter2"), "-ojson")):
        assert "hunter" not in shown
        assert "podDefaults.env.A" in shown
        assert "runtimeEnv.env_vars.C" in shown


def test_it_says_what_it_may_not_look_at(release, screen):
    foretell_and_upgrade(release, SMALL)
    release.target.kube.forbidden = {"pods", "rayruns", "jobs", "cronjobs", "configmaps"}

    shown = screen(SMALL | {"image": "ray:2", "jobs": {"a": ENDS}})

    assert "No pod restarts" not in shown
    assert "unless a record says that it has" in shown
    assert "Not checked: which pods go: ann may not list pods." in shown


def test_wrong_files_exit_1(screen):
    wrong = copy.deepcopy(SMALL)
    wrong["podTypes"]["cpu"]["maxWorkers"] = 1
    manifest = {"apiVersion": labels.API_VERSION, "kind": labels.KIND, "metadata": {"name": "ray"}}

    assert "values.yaml:1: error: podTypes.cpu.minWorkers" in screen(wrong, status=1)
    shown = screen(wrong, "-ojson", status=1)
    assert [*json.JSONDecoder().raw_decode(shown)[0]] == ["findings"]
    assert "holds a manifest" in screen(manifest | {"spec": {"maxWorkers": 1}}, status=1)
