"""A RayJob must run the same after it has been converted, in either direction.

The real bash plays KubeRay's submitter, with `ray job submit` as a stand-in that joins its words
as Ray does. The real sh then runs the result, as Ray's job supervisor does.
"""

import json
import random
import shlex
import subprocess

import pytest

from support.converting import IMAGE, Converted, kuberay_group
from support.release import CASES
from support.shell import run

OLD_IMAGE = "rayproject/ray:2.55.0"
JOINS = {IMAGE: shlex.join, OLD_IMAGE: subprocess.list2cmdline}
ON_SHARED = {"rayClusterSpec": None, "clusterSelector": {"ray.io/cluster": "shared"}}
SHOW = "printf [%s]"
WORDS = [
    *("plain", "--lr=0.1", "'two words'", '"it\'s"', "'{\"a\": 1}'", "'{\"a\":1}'", "a\\ b", "''"),
    *("\\$WHERE", "'$WHERE'", "'in $WHERE'", '"\\$WHERE"', "$WHERE", '"in $WHERE"', "{a,b}", "'*'"),
    *(
        f"\\; {SHOW}",
        f"'&&' {SHOW}",
        f'"||" {SHOW}',
        f"&& {SHOW}",
        f"\n{SHOW}",
        "\\\n",
        "'a\\\\b c'",
    ),
]


def ray_job(entrypoint, image=IMAGE, submitter=None, pod=None, **keys):
    spec = {
        "entrypoint": entrypoint,
        "rayClusterSpec": {"headGroupSpec": kuberay_group(ray={"image": image})},
        "submitterPodTemplate": submitter and {"spec": {"containers": [submitter], **(pod or {})}},
        **keys,
    }
    spec = {key: value for key, value in spec.items() if value is not None}
    return {"apiVersion": "ray.io/v1", "kind": "RayJob", "metadata": {"name": "j"}, "spec": spec}


def job_of(converted):
    return converted.data["jobs"]["j"]


def on_the_cluster(entrypoint, folder, **variables):
    (folder / "a-file").touch()
    env = {"WHERE": "cluster", **variables}
    return run("/bin/sh", "-c", entrypoint, env=env, cwd=folder, check=False).stdout


def behind_the_submitter(entrypoint, image, folder):
    line = f"submit() {{ printf '%s\\0' \"$@\" >&2; }}; submit {entrypoint.strip()} ;"
    sent = run("/bin/bash", "-ce", "--", line, env={"WHERE": "submitter"}, cwd=folder, check=False)
    return on_the_cluster(JOINS[image](sent.stderr.split("\0")[:-1]), folder)


def random_entrypoint(seed):
    rng = random.Random(seed)
    return " ".join([SHOW, *rng.choices(WORDS, k=rng.randint(1, 3)), "end"])


def test_a_ray_job_with_an_escaped_semicolon_keeps_both_commands():
    converted = Converted((CASES / "faults/two-shells.kuberay.yaml").read_text())
    assert converted.data["jobs"]["report"]["entrypoint"] == "echo preparing ; python report.py"


def test_without_a_version_in_the_tag_the_clusters_own_word_counts():
    job = ray_job("echo \\$A", "team/own:latest")
    job["spec"]["rayClusterSpec"]["rayVersion"] = "2.40.0"
    assert job_of(Converted(job))["entrypoint"] == "echo $A"


@pytest.mark.parametrize("image", [OLD_IMAGE, IMAGE, "team/own:latest"])
@pytest.mark.parametrize("joint", [" \\;", "\\;", " '&&'", ' "&&"', " \\&\\&"])
def test_a_second_command_behind_a_quoted_operator_runs(tmp_path, image, joint):
    converted = Converted(ray_job(f"echo preparing{joint} echo report", image))
    assert on_the_cluster(job_of(converted)["entrypoint"], tmp_path) == "preparing\nreport\n"
    assert joint.strip() in converted.note_on("entrypoint")


@pytest.mark.parametrize(
    "entrypoint",
    ["find . -exec rm {} \\; -print", "python a.py --separator ';' --more", "cut -d '|'"],
)
def test_an_operator_that_is_an_argument_stays_one_and_is_named(entrypoint):
    converted = Converted(ray_job(entrypoint))
    assert job_of(converted)["entrypoint"] == entrypoint
    assert "plain text now" in converted.note_on("entrypoint")


@pytest.mark.parametrize("image", JOINS)
def test_any_entrypoint_from_kuberay_does_the_same_or_is_to_be_checked(tmp_path, image):
    same = 0
    for entrypoint in map(random_entrypoint, range(150)):
        converted = Converted(ray_job(entrypoint, submitter={"image": image}, **ON_SHARED))
        if "Check this" not in converted.note_on("entrypoint"):
            now = on_the_cluster(job_of(converted)["entrypoint"], tmp_path)
            assert now == behind_the_submitter(entrypoint, image, tmp_path), entrypoint
            same += 1
    assert same > 40


@pytest.mark.parametrize("files", [None, {"main.py": ""}])
def test_any_entrypoint_to_kuberay_does_the_same_or_is_named(tmp_path, files):
    same = 0
    for entrypoint in map(random_entrypoint, range(60)):
        converted = Converted(
            {"jobs": {"j": {"entrypoint": entrypoint, "files": files}}}, "kuberay"
        )
        spec = converted.documents[-1]["spec"]
        if spec.get("submissionMode") == "HTTPMode":
            assert (spec["entrypoint"], files) == (entrypoint, None)
        elif "into a script" not in converted.note_on("entrypoint"):
            there = {behind_the_submitter(spec["entrypoint"], image, tmp_path) for image in JOINS}
            assert there == {on_the_cluster(entrypoint, tmp_path)}, entrypoint
            same += 1
    assert same > 3


@pytest.mark.parametrize(("mode", "shells"), [("SidecarMode", 2), ("HTTPMode", 1)])
def test_only_http_mode_passes_one_shell(mode, shells):
    converted = Converted(ray_job("a \\; b", OLD_IMAGE, submissionMode=mode))
    assert job_of(converted)["entrypoint"] == {1: "a \\; b", 2: "a ; b"}[shells]


def test_what_ran_in_the_submitters_pod_is_named():
    note = Converted(ray_job("pip install x && python a.py")).note_on("entrypoint")
    assert "`&&`, so Ray was sent only what stands before it" in note


def test_the_submitters_variables_reach_the_entrypoint_or_are_named(tmp_path):
    env = [
        {"name": "DAY", "value": "monday"},
        {"name": "UNUSED", "value": "1"},
        {"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}},
    ]
    converted = Converted(ray_job("echo $DAY '$(DAY)' $(KEY)", submitter={"env": env}))
    job = job_of(converted)

    assert job["runtimeEnv"] == {"env_vars": {"DAY": "monday"}}
    output = on_the_cluster(job["entrypoint"], tmp_path, KEY="k", **job["runtimeEnv"]["env_vars"])
    assert output == "monday monday k\n"
    assert "${KEY}" in converted.note_on("entrypoint")


def test_a_variable_in_the_runtime_environment_is_named_coming_and_kept_going():
    env = "env_vars: {KEY: $HF_TOKEN}"
    assert "$HF_TOKEN" in Converted(ray_job("a", runtimeEnvYAML=env)).note_on("runtimeEnvYAML")

    job = {"entrypoint": "a", "runtimeEnv": env}
    assert "submissionMode: HTTPMode" in Converted({"jobs": {"j": job}}, "kuberay").text
    with_files = Converted({"jobs": {"j": job | {"filesFrom": "code"}}}, "kuberay")
    assert "will expand" in with_files.note_on("runtimeEnv")


SUBMIT = "ray job submit --address=http://$RAY_DASHBOARD_ADDRESS --no-wait"


@pytest.mark.parametrize(
    "container",
    [
        {"command": ["bash", "-c", f"{SUBMIT} --working-dir /app/ -- python a.py 'x y' 2>&1"]},
        {
            "command": ["sh", "-ec"],
            "args": [f"{SUBMIT} \\\n --working-dir=/app python a.py 'x y'\n"],
        },
        {
            "command": ["ray", "job", "submit", "--address", "http://$(RAY_DASHBOARD_ADDRESS)"],
            "args": ["--working-dir", ".", "--", "python", "a.py", "x y"],
            "workingDir": "/app",
        },
    ],
)
@pytest.mark.parametrize("ignored", [None, "python never.py"])
def test_the_submitters_own_command_is_the_job(container, ignored):
    mounts = {"volumeMounts": [{"name": "v", "mountPath": "/app"}]}
    pod = {"volumes": [{"name": "v", "configMap": {"name": "code"}}]}
    job = job_of(Converted(ray_job(ignored, submitter=container | mounts, pod=pod)))
    assert (job["entrypoint"], job["filesFrom"]) == ("python a.py 'x y'", "code")


def test_each_flag_of_the_submitters_own_command_is_carried_or_named():
    flags = {
        "--working-dir": "s3://team/code.zip",
        "--runtime-env-json": json.dumps({"pip": ["a"]}),
        "--metadata-json": json.dumps({"team": "b"}),
        "--entrypoint-num-cpus": "1",
        "--runtime-env": "env.yaml",
    }
    command = f"{SUBMIT} {shlex.join(word for pair in flags.items() for word in pair)} -- a"
    converted = Converted(ray_job("b", submitter={"command": ["bash", "-c", command]}))

    assert job_of(converted) == {
        "entrypoint": "a",
        "runtimeEnv": {"pip": ["a"], "working_dir": "s3://team/code.zip"},
        "entrypointResources": {"CPU": "1"},
        "metadata": {"team": "b"},
    }
    assert "`--runtime-env`" in converted.note_on("command")
    assert "KubeRay ignored it" in converted.note_on("entrypoint")


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (f"{SUBMIT} --working-dir /src -- a", 'The install will refuse this. "/src" is not a URL'),
        (f'{SUBMIT} --working-dir "$CODE" -- a', "Not carried: the value of its `--working-dir`"),
        (f"{SUBMIT} -- a; {SUBMIT} -- b", "KubeRay ran this command"),
        ("./submit.sh", "KubeRay ran this command"),
    ],
)
def test_what_the_submitters_own_command_does_out_of_sight_is_named(command, words):
    converted = Converted(ray_job("a", submitter={"command": ["bash", "-c", command]}))
    assert words in converted.said
