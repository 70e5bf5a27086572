"""The rules on `jobs`, by entries that break one alone, and by their sound neighbours."""

# The tables read best with one case a line.
# ruff: noqa: E501

import copy
import random
import re

import pytest

from rayhelm.api.values import cluster_specs
from rayhelm.validation.check_values import check_values
from rayhelm.validation.rules import times
from rayhelm.validation.rules.files import MOST_FILE_BYTES
from rayhelm.validation.source import read_documents
from support.jobs_values import BAD_SCHEDULES, BAD_ZONES, FULL_JOB, GOOD_SCHEDULES, GOOD_ZONES
from support.random_values import ODD_VALUES, places
from support.release import ROOT

J = "jobs.j"
ENV = f"{J}.runtimeEnv"
ASKS = f"{J}.entrypointResources"
TWO = "clusters: {a: {}, b: {podTypes: {g: {GPU: 1}}}}\n"
TYPES = "podTypes: {big: {CPU: 8, memory: 10Gi}, gpu: {GPU: 2, rayResources: {licence: 1}}}\n"


def job(keys, before=""):
    return f"{before}jobs: {{j: {{entrypoint: x, {keys}}}}}"


def asks(resources, before=TYPES):
    return job(f"entrypointResources: {{{resources}}}", before)


def findings_of(text):
    return check_values(read_documents(text.encode(), "f")[0].data, "demo")[1]


def codes_of(**keys):
    values = {"jobs": {"j": {"entrypoint": "x", **keys}}}
    return [(each.severity, each.code) for each in check_values(values, "demo")[1]]


# Code, path, words of the message or the fix, values.
ERRORS = [
    ("missing-key", f"{J}.entrypoint", "required", "jobs: {j: {retries: 1}}"),
    ("bad-value", f"{J}.entrypoint", "blank", "jobs: {j: {entrypoint: ' '}}"),
    ("wrong-type", f"{J}.entrypoint", "text, not a list", "jobs: {j: {entrypoint: [python, a.py]}}"),
    ("bad-name", "jobs.My_Job", "a job's name", "jobs: {My_Job: {entrypoint: x}}"),
    ("bad-name", f"jobs.{'a' * 64}", "at most 63", f"jobs: {{{'a' * 64}: {{entrypoint: x}}}}"),
    ("misspelled-key", f"{J}.timezone", "Write timeZone", job("timezone: UTC")),
    ("negative-number", f"{J}.retries", "negative", job("retries: -1")),
    ("bad-value", f"{J}.timeoutMinutes", "greater than 0", job("timeoutMinutes: 0")),
    ("bad-value", f"{J}.concurrencyPolicy", "'Forbid'", job("schedule: '@daily', concurrencyPolicy: forbid")),
    ("missing-key", f"{J}.cluster", "one of: a, b", job("entrypointResources: {GPU: 1}", TWO)),
    ("unknown-cluster", f"{J}.cluster", "one of: a, b", job("cluster: c", TWO)),
    ("unknown-cluster", f"{J}.cluster", "after the release, demo", job("cluster: c")),
    ("unknown-cluster", f"{J}.cluster", "Leave the key out", job("cluster: ''")),
    ("unknown-cluster", f"{J}.cluster", "operatorOnly", job("", "operatorOnly: true\nnamespacedOperator: true\n")),
    ("wrong-type", f"{J}.cluster", "text", job("cluster: [a]", TWO)),
    ("wrong-type", f"{J}.schedule", "text", job("schedule: [1], timeZone: UTC")),
    ("bad-schedule", f"{J}.schedule", "5 fields, not 6", job("schedule: '0 0 2 * * *'")),
    ("bad-schedule", f"{J}.schedule", 'week is 0 to 6 or sun to sat, not "7"', job("schedule: '0 2 * * 7'")),
    ("bad-schedule", f"{J}.schedule", "Move it to timeZone", job("schedule: 'TZ=UTC 0 2 * * *'")),
    ("bad-time-zone", f"{J}.timeZone", "Write Europe/Berlin", job("schedule: '@daily', timeZone: europe/berlin")),
    ("bad-time-zone", f"{J}.timeZone", "Write America/New_York", job("schedule: '@daily', timeZone: New York")),
    ("bad-time-zone", f"{J}.timeZone", "tz database", job("schedule: '@daily', timeZone: GMT+2")),
    *(("bad-name", f'{J}.files["{path}"]', "relative path", job(f"files: {{'{path}': x}}")) for path in ("/a.py", "../a.py", "a/../../b", "a/./b", "a//b", "a/", "C:/a")),
    ("bad-name", f"{J}.files.{'a' * 256}", "255 bytes", job(f"files: {{{'a' * 256}: x}}")),
    ("conflicting-keys", f'{J}.files["a/b/c.py"]', "a folder too", job("files: {a: x, a/b/c.py: x}")),
    ("bad-name", f"{J}.filesFrom", "ConfigMap", job("filesFrom: My_Code")),
    ("conflicting-keys", f"{ENV}.working_dir", "py_modules", job("files: {a: x}, runtimeEnv: {working_dir: 's3://b/a.zip'}")),
    ("conflicting-keys", f"{ENV}.working_dir", "Remove one", job("filesFrom: a, runtimeEnv: 'working_dir: s3://b/a.zip'")),
    ("conflicting-keys", f"{ENV}.conda", "pip and conda", job("runtimeEnv: {pip: [a], conda: b}")),
    ("bad-value", f"{ENV}.working_dir", "not a URL", job("runtimeEnv: {working_dir: .}")),
    ("bad-value", f"{ENV}.py_modules[1]", "not a URL", job("runtimeEnv: {py_modules: ['s3://b/a.zip', lib]}")),
    ("bad-value", f"{ENV}.pip", "List the packages", job("runtimeEnv: {pip: requirements.txt}")),
    ("misspelled-key", f"{ENV}.envVars", "Write env_vars", job("runtimeEnv: {envVars: {A: b}}")),
    ("wrong-type", f"{ENV}.env_vars", "a map", job("runtimeEnv: {env_vars: [A=b]}")),
    ("wrong-type", f"{ENV}.env_vars.A", "text", job("runtimeEnv: {env_vars: {A: [b]}}")),
    ("wrong-type", ENV, "one map", job("runtimeEnv: env.yaml")),
    ("invalid-yaml", ENV, "line 2 of this text", job('runtimeEnv: "a: 1\\n\\tb: 2"')),
    ("entrypoint-too-large", f"{ASKS}.CPU", "in one pod is 8", asks("CPU: 9")),
    ("entrypoint-too-large", f"{ASKS}.memory", "in one pod is 7Gi", asks("memory: 8Gi")),
    ("entrypoint-too-large", f"{ASKS}.seat", "has any", asks("seat: 1")),
    ("entrypoint-too-large", f"{ASKS}.gpu", "Write GPU", asks("gpu: 1")),
    ("entrypoint-too-large", ASKS, "all of this", asks("CPU: 2, GPU: 1")),
    ("entrypoint-too-large", f"{ASKS}.GPU", "has any", asks("GPU: 1", "podTypes: {g: {GPU: 1, maxWorkers: 0}}\n")),
    ("entrypoint-too-large", f"{ASKS}.CPU", "has any", asks("CPU: 1", "maxWorkers: 0\n")),
    ("entrypoint-too-large", f"{ASKS}.GPU", "cluster a", job("cluster: a, entrypointResources: {GPU: 1}", TWO)),
    ("no-operator", "operator.rayRuns", "own `jobs`", job("", "operator: {rayRuns: false}\n")),
    ("memory-unit", f"{ASKS}.memory", "512Mi", asks("memory: 512")),
    ("bad-quantity", f"{ASKS}.memory", "Write 2Gi", asks("memory: 2GB")),
    ("fractional-resource", f"{ASKS}.GPU", "not 1.5", asks("GPU: 1.5")),
]  # fmt: skip
WARNINGS = [
    ("ignored-key", f"{J}.timeZone", "without a schedule", job("timeZone: UTC")),
    ("ignored-key", f"{J}.keepRuns", "without a schedule", job("keepRuns: 0")),
    ("ignored-key", f"{J}.concurrencyPolicy", "without a schedule", job("concurrencyPolicy: Forbid")),
    ("ignored-key", f"{J}.reattachSeconds", "no effect", job("reattachSeconds: 0")),
    ("never-runs", f"{J}.schedule", "never comes", job("schedule: '0 0 30,31 feb *'")),
    ("unknown-key", f"{J}.backoffLimit", "Use retries", job("backoffLimit: 2")),
    ("unknown-key", "clusters.a.jobs", "top level", "clusters: {a: {jobs: {j: {}}}}"),
]  # fmt: skip
SOUND = [
    "jobs: {j: null}",
    "{jobs: {j: null}, operator: {rayRuns: false}}",
    job("cluster: demo, suspend: true"),
    job("", "clusters: {a: {}}\n"),
    job("cluster: b, entrypointResources: {GPU: 1}", TWO),
    job("schedule: '0 0 29 2 *'"),
    job("schedule: '0 0 30 2 mon'"),
    job("files: {.env: x, __init__.py: '', TODO: x, src/é b/..c.py: x}, filesFrom: more"),
    job("runtimeEnv: {working_dir: 'https://a.example/b.zip', env_vars: {A: 1}, my_plugin: 1}"),
    job("runtimeEnv: '# nothing'"),
    asks("CPU: 8, memory: 7Gi"),
    asks("CPU: 500m, GPU: 0.25, licence: 1, seat: 0"),
    asks("'accelerator_type:A100': 0.001, GPU: 2"),
    asks("seat: 1", "podTypes: {w: {rayStartParams: {resources: $MINE}}}\n"),
]


@pytest.mark.parametrize(
    ("severity", "code", "path", "words", "text"),
    [*(("error", *case) for case in ERRORS), *(("warning", *case) for case in WARNINGS)],
)
def test_one_mistake_gives_one_finding(severity, code, path, words, text):
    (finding,) = findings_of(text)
    assert (finding.severity, finding.code, finding.path) == (severity, code, path)
    assert words in f"{finding.message} {finding.fix}"


@pytest.mark.parametrize("text", SOUND)
def test_a_sound_job_has_no_finding(text):
    assert findings_of(text) == []


def test_a_cluster_with_an_error_is_not_held_against_its_job():
    assert [each.code for each in findings_of(asks("CPU: 8", "podTypes: {w: {CPU: 8x}}\n"))] == ["bad-quantity"]  # fmt: skip


def test_jobs_are_no_part_of_a_cluster():
    assert cluster_specs({"jobs": {"j": FULL_JOB}}, "demo") == cluster_specs({}, "demo")


def test_all_jobs_share_the_room_for_files():
    def findings(extra):
        half = {"entrypoint": "x", "files": {"a": "é" * (MOST_FILE_BYTES // 4)}}
        other = half | {"files": {"b": half["files"]["a"] + extra}}
        return check_values({"jobs": {"one": half, "two": other}}, "demo")[1]

    assert findings("") == []
    assert [(f.code, f.path) for f in findings("x")] == [("input-too-large", "jobs.two.files.b")]


def test_schedules_and_zones_are_judged_as_kubernetes_judges_them():
    assert [each for each in GOOD_SCHEDULES if codes_of(schedule=each)] == []
    assert [each for each in GOOD_ZONES if codes_of(schedule="@daily", timeZone=each)] == []
    for each in BAD_SCHEDULES:
        assert codes_of(schedule=each) == [("error", "bad-schedule")], each
    for each in BAD_ZONES:
        assert codes_of(schedule="@daily", timeZone=each) == [("error", "bad-time-zone")], each


@pytest.mark.parametrize(
    ("known", "zone", "expected"),
    [
        ([], "Europe/Berlin", []),
        ([], "New York", [("error", "bad-time-zone")]),
        (["America/New_York"], "US/Eastern", [("warning", "bad-time-zone")]),
    ],
)
def test_a_missing_or_partial_zone_database_refuses_no_real_zone(
    monkeypatch, known, zone, expected
):
    monkeypatch.setattr(times, "_zones", lambda: frozenset(known))
    assert codes_of(schedule="@daily", timeZone=zone) == expected


def test_a_careless_edit_is_blamed_on_the_job_and_never_crashes():
    rng = random.Random(1)
    for _ in range(200):
        entry = copy.deepcopy(FULL_JOB)
        parent, key = rng.choice(list(places(entry)))
        parent[key] = copy.deepcopy(rng.choice(ODD_VALUES))
        findings = check_values({"jobs": {"j": entry}}, "demo")[1]
        assert {finding.keys[:2] for finding in findings} <= {("jobs", "j")}


def test_the_manual_lists_each_code():
    listed = re.findall(r"^\| `([a-z-]+)`", (ROOT / "docs/validation.md").read_text(), re.MULTILINE)
    assert {code for code, *_ in (*ERRORS, *WARNINGS)} <= set(listed)


def test_the_files_of_serve_share_that_room():
    half = "a" * (MOST_FILE_BYTES // 2)
    serve = {"config": {"applications": [{"import_path": "a:b"}]}, "files": {"src/b": half + "x"}}
    values = {"jobs": {"one": {"entrypoint": "x", "files": {"a": half}}}, "serve": serve}

    [finding] = [each for each in check_values(values, "demo")[1] if each.is_error]

    assert (finding.code, finding.keys) == ("input-too-large", ("serve", "files", "src/b"))
    assert all(word in finding.fix for word in ("image", "URL", "storage"))
