"""`diff` has no chart, so it names the Jobs itself. Helm must give the very same names."""

import json
import random

import pytest

from rayhelm.sdk.diff.entries import entries_of
from rayhelm.validation.source import read_documents
from support.chart import HELMS, documents, of_kind
from support.release import CHART
from support.shell import run

TEXTS = [
    "a && b <c> d",
    "é 日本 🙂",
    "\u2028\u2029\x7f\x85",
    "\b\f\t\r\n\0\x1b",
    '"\\/',
    "<no value>",
    "",
]
NUMBERS = [0, 2, 2.0, -0.5, 0.1, 1e-6, 1e-7, 1.5e-10, 10**6, 2**53 + 1, 2**63, 1e20, 1e21, 1.5e300]
KEYS = ["a", "Upper", "under_score", "dot.ted", "x" * 60, "ends-with-a-long-name-" * 2 + "z"]
AS_TEXT = ["", "# nothing", "pip: [a, null]\nx: {y: 010, z: 1e3, w: yes, v: ~, 1: 2027-01-02}"]


def anything(rng, depth=2):
    if depth and rng.random() < 0.3:
        return {rng.choice(TEXTS): anything(rng, depth - 1) for _ in range(rng.randint(0, 3))}
    if depth and rng.random() < 0.3:
        return [anything(rng, depth - 1) for _ in range(rng.randint(0, 3))]
    return rng.choice([*TEXTS, *NUMBERS, True, False, None])


def entry(rng):
    optional = {
        "runtimeEnv": rng.choice([{"x": anything(rng)}, {"all": [*TEXTS, *NUMBERS]}, *AS_TEXT]),
        "files": {"b/c.py": rng.choice(TEXTS), "Z": 1, "é": None},
        "filesFrom": "code",
        "entrypointResources": {"CPU": rng.choice([0.5, 1, "500m"])},
        "metadata": {},
        "retries": rng.choice([0, "2", None]),
        "timeoutMinutes": rng.choice([0.25, 10**6]),
        "priority": 3,
        "suspend": True,
        "wait": False,
        "schedule": rng.choice(["0 2 * * *", None]),
    }
    chosen = {key: value for key, value in optional.items() if rng.random() < 0.6}
    return {"entrypoint": f"echo {rng.choice(TEXTS)}", **chosen}


@pytest.mark.parametrize("helm", HELMS)
@pytest.mark.parametrize(
    ("release", "cluster"), [("demo", None), ("a-long.release-name-of-29-chr", 7)]
)
def test_each_entry_has_the_name_that_helm_gives_it(helm, release, cluster):
    rng = random.Random(f"{helm} {release}")
    keys = [*KEYS, *(f"job{number}" for number in range(40))]
    values = {"jobs": {key: entry(rng) | {"cluster": cluster} for key in keys}}
    values |= {"clusters": {str(cluster): {}}} if cluster else {}
    text = json.dumps(values).replace(json.dumps("🙂")[1:-1], "🙂")
    [read] = read_documents(text.encode(), "values.yaml")

    flags = ["--values=-", "--skip-schema-validation", "--show-only=templates/jobs/jobs.yaml"]
    rendered = documents(run(helm, "template", release, CHART, *flags, input=text).stdout)

    entries = list(entries_of(read.data, release, [str(cluster or release)]))
    assert {each.name for each in entries} == set(of_kind(rendered, "ConfigMap"))
    assert len(entries) == len(keys)
