"""What the chart renders when it carries the code, and when an image does."""

import base64
import json
import shutil
import sys
import tarfile

import pytest

from rayhelm.api.model import DEFAULT_IMAGE
from rayhelm.validation.check_values import check_values
from rayhelm_ci.generate.code import FOLDER
from support.chart import HELMS, hook_of, of_kind, render, template
from support.release import CHART
from support.shell import run
from support.stored_release import grown_chart

ONE_JOB = {"jobs": {"once": {"entrypoint": "true"}}}


def our_pods(objects):
    """Each Deployment or Job, with its pod's spec."""
    owners = of_kind(objects, "Deployment") | of_kind(objects, "Job")
    return [(each, each["spec"]["template"]["spec"]) for each in owners.values()]


def code_volumes(pod):
    return [volume for volume in pod["volumes"] if volume["name"].startswith("code")]


def mount(pod, config_maps, root):
    """Writes the pod's code under `root`, as the kubelet would."""
    paths = {each["name"]: each["mountPath"] for each in pod["containers"][0]["volumeMounts"]}
    for volume in code_volumes(pod):
        found = config_maps[volume["configMap"]["name"]]
        files = {key: text.encode() for key, text in found.get("data", {}).items()}
        files |= {key: base64.b64decode(text) for key, text in found["binaryData"].items()}
        folder = root / paths[volume["name"]].lstrip("/")
        folder.mkdir(parents=True)
        for item in volume["configMap"]["items"]:
            (folder / item["path"]).write_bytes(files[item["key"]])


@pytest.mark.parametrize("helm", HELMS)
def test_no_value_is_needed(helm):
    run(helm, "lint", "--strict", CHART)
    objects = render(helm=helm, carried=True)
    assert [pod["containers"][0]["image"] for _, pod in our_pods(objects)] == [DEFAULT_IMAGE] * 3
    [secret] = of_kind(objects, "Secret").values()
    assert (
        check_values(json.loads(base64.b64decode(secret["data"]["values.json"])), "demo")[1] == []
    )


@pytest.mark.parametrize(
    ("values", "programs"),
    [
        ({}, {"operator", "preflight", "cleanup"}),
        ({"clusterOnly": True}, {"preflight", "cleanup"}),
        ({"hooks": {"preflight": False, "cleanup": False}}, {"operator"}),
        ({"operatorOnly": True, "operatorNamespace": "ops"}, {"operator", "preflight", "cleanup"}),
    ],
)
def test_each_pod_finds_its_program_beside_it_and_in_time(values, programs):
    objects = render(values, carried=True)
    code = of_kind(objects, "ConfigMap")
    assert {name.split("-")[2] for name in code} == programs
    for owner, pod in our_pods(objects):
        for volume in code_volumes(pod):
            found = code.pop(volume["configMap"]["name"])
            assert found["metadata"]["namespace"] == owner["metadata"]["namespace"]
            assert hook_of(found) == hook_of(owner)
            keys = [item["key"] for item in volume["configMap"]["items"]]
            assert keys == [*found.get("data", {}), *found["binaryData"]]
    assert code == {}


@pytest.mark.parametrize("factor", [1, 1.5, 3])
def test_no_object_passes_200_kb_and_each_pod_gets_its_whole_program(tmp_path, factor):
    chart = grown_chart(tmp_path, factor)
    objects = render(ONE_JOB, chart=chart, carried=True)
    assert max(len(json.dumps(each)) for each in objects) < 200_000

    for owner, pod in our_pods(objects):
        root = tmp_path / owner["metadata"]["name"]
        mount(pod, of_kind(objects, "ConfigMap"), root)
        # `this` is a module of Python's own, so the launcher only unpacks.
        run(sys.executable, root / "opt/rayhelm/launch.py", "this", env={"TMPDIR": str(root)})
        program = {"job": "jobs"}.get(name := pod["containers"][0]["name"], name)
        with tarfile.open(chart / FOLDER / f"{program}.tar.bz2") as files:
            for entry in files:
                unpacked = root / "rayhelm-code" / entry.name
                assert unpacked.read_bytes() == files.extractfile(entry).read()


def test_no_pod_starts_on_an_old_copy_of_any_part(tmp_path):
    old = of_kind(render(chart=grown_chart(tmp_path / "old", 3), carried=True), "ConfigMap")
    for _, pod in our_pods(render(chart=grown_chart(tmp_path / "new", 2), carried=True)):
        for volume in code_volumes(pod):
            wanted = volume["configMap"]
            assert wanted["items"][-1]["key"] not in old[wanted["name"]]["binaryData"]


def test_a_job_of_an_earlier_version_finds_its_code_where_it_looks(tmp_path):
    objects = render(ONE_JOB, chart=grown_chart(tmp_path, 1.5), carried=True)
    code = of_kind(objects, "ConfigMap")["demo-ray-jobs-code"]
    assert (list(code["data"]), list(code["binaryData"])) == (["launch.py"], ["code.tar.xz"])
    whole = (tmp_path / "rayhelm" / FOLDER / "jobs.tar.bz2").read_bytes()
    assert base64.b64decode(code["binaryData"]["code.tar.xz"]) == whole


def test_the_cleanup_hook_may_remove_each_part_that_a_failed_preflight_leaves(tmp_path):
    objects = render(chart=grown_chart(tmp_path, 3), carried=True)
    parts = {name for name in of_kind(objects, "ConfigMap") if "preflight" in name}
    assert len(parts) > 1
    rules = of_kind(objects, "Role")["demo-ray-cleanup"]["rules"]
    assert parts in [set(rule.get("resourceNames", [])) for rule in rules]
    [hook] = of_kind(objects, "Job")["demo-ray-cleanup"]["spec"]["template"]["spec"]["containers"]
    assert parts in [set(variable.get("value", "").split()) for variable in hook["env"]]


def test_with_an_image_no_object_carries_code_and_no_pod_gains_a_group():
    objects = render()
    assert of_kind(objects, "ConfigMap") == {}
    assert not any(word in str(objects) for word in ("launch.py", "supplementalGroups"))


@pytest.mark.parametrize(("given", "expected"), [(None, [100]), ([7], [7, 100]), ([], [])])
def test_pods_on_the_stock_image_can_enter_its_home(given, expected):
    values = {"operator": {"podSecurityContext": {"supplementalGroups": given}}}
    pods = our_pods(render(values, carried=True))
    assert [pod["securityContext"]["supplementalGroups"] for _, pod in pods] == [expected] * 3


@pytest.mark.parametrize("file", ["operator.tar.bz2", "launch.py"])
def test_new_code_changes_the_operators_pod_and_no_other_that_lasts(tmp_path, file):
    chart = shutil.copytree(CHART, tmp_path / "rayhelm")
    with (chart / FOLDER / file).open("ab") as changed:
        changed.write(b"\n")
    before = render(ONE_JOB, "--no-hooks", carried=True)
    pairs = zip(before, render(ONE_JOB, "--no-hooks", chart=chart, carried=True), strict=True)
    assert {old["kind"] for old, new in pairs if old != new} == {"ConfigMap", "Deployment"}


def test_a_chart_without_its_code_says_so_and_still_takes_an_image(tmp_path):
    chart = shutil.copytree(CHART, tmp_path / "rayhelm")
    shutil.rmtree(chart / FOLDER)
    assert "Run ci/generate" in template(chart=chart, carried=True, check=False).stderr
    assert render(chart=chart) == render()


@pytest.mark.parametrize(
    ("reference", "codes"),
    [
        ("mirror.example/ray:2.61.0-py311", []),
        ("mirror.example/ray:stock", []),
        ("mirror.example/ray:2.61.0-py310", ["bad-image"]),
        ("Not An Image", ["bad-image"]),
    ],
)
def test_a_base_image_is_checked(reference, codes):
    findings = check_values({"operator": {"baseImage": reference}}, "demo")[1]
    assert [(each.path, each.code) for each in findings] == [
        ("operator.baseImage", code) for code in codes
    ]


@pytest.mark.parametrize("helm", HELMS)
def test_tools_that_build_dependencies_first_keep_the_code_and_need_no_repository(helm, tmp_path):
    chart = shutil.copytree(CHART, tmp_path / "rayhelm")
    run(helm, "dependency", "build", "--skip-refresh", chart)
    assert render(helm=helm, chart=chart, carried=True) == render(helm=helm, carried=True)
