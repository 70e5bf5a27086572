"""Helm's limit on a release, and `validate`'s estimate of it, against what the real Helm stores."""

import argparse
import inspect
import json
import tarfile
import typing

import pytest

from rayhelm.cli.main import main
from rayhelm.validation.check_values import check_values
from rayhelm.validation.findings import has_errors
from rayhelm.validation.rules import release_size
from rayhelm_ci.generate.chart_sizes import chart_sizes
from support.chart import HELMS, WITH_IMAGE
from support.objects import SERVE
from support.release import CHART
from support.stored_release import grown_chart, large_values, noise, stored_size

LIMIT = 2**20
# Text that compresses as people's code does.
SOURCE = "".join(map(inspect.getsource, [argparse, inspect, tarfile, typing]))
MESH_PORTS = {"node-manager-port": 6380, "object-manager-port": 6381, "max-worker-port": 11001}


def clusters(count, each=lambda number: {}):
    return {"clusters": {f"team-{number}": each(number) for number in range(count)}}


def variables(size, seed=0):
    return {"env": [{"name": "KEY", "value": noise(size // 2, seed).hex()}]}


def script(size, number=0):
    return SOURCE[number * size :][:size]


SHAPES = {
    "the defaults": {},
    "an image": WITH_IMAGE,
    "no operator and no hook": {
        "clusterOnly": True,
        "hooks": {"preflight": False, "cleanup": False},
    },
    "many bare clusters": clusters(100),
    "many services": clusters(30) | SERVE | {"operator": {"rayServices": True}},
    "a shared text that gzip finds again": clusters(20) | {"podDefaults": variables(20_000)},
    "a shared text that it does not": clusters(20) | {"podDefaults": variables(40_000)},
    "a script for each cluster": clusters(
        20, lambda number: {"podDefaults": {"setupCommands": [script(15_000, number)]}}
    ),
    "jobs' files": {
        "jobs": {
            f"job-{number}": {"entrypoint": "true", "files": {"a.py": script(12_000, number)}}
            for number in range(10)
        }
    },
    "a text in each job's pod": large_values(2, 10) | {"operator": variables(20_000)},
    "a mesh": clusters(10)
    | {"mesh": {"enabled": True}, "podDefaults": {"rayStartParams": MESH_PORTS}},
}


@pytest.fixture(autouse=True)
def current_sizes(monkeypatch):
    """The committed figures are those of the committed archives, which may be older."""
    monkeypatch.setattr(release_size, "SIZES", chart_sizes(CHART))


@pytest.fixture
def validate(tmp_path, capsys):
    def findings(values):
        (file := tmp_path / "values.yaml").write_text(json.dumps(values, indent=1))
        status = main(["validate", str(file), "-o", "json"])
        errors = [
            each
            for each in json.loads(capsys.readouterr().out)["findings"]
            if each["severity"] == "error"
        ]
        assert status == bool(errors)
        return errors

    return findings


def estimate(values):
    valid, findings = check_values(values, "demo")
    assert not has_errors(findings)
    return release_size.estimate(values, valid, "demo").total()


@pytest.mark.parametrize("helm", HELMS)
def test_20_clusters_60_jobs_and_half_as_much_code_again_fit(helm, tmp_path, monkeypatch, validate):
    chart = grown_chart(tmp_path, 1.5)
    monkeypatch.setattr(release_size, "SIZES", chart_sizes(chart))
    stored = stored_size(large_values(), helm, chart)
    assert stored < estimate(large_values()) < min(1.07 * stored, LIMIT)
    assert validate(large_values()) == []


@pytest.mark.parametrize("values", SHAPES.values(), ids=SHAPES)
def test_the_estimate_is_a_little_above_what_helm_stores(values):
    assert 1 < estimate(values) / stored_size(values) < 1.07


def test_a_release_that_helm_could_not_store_is_refused_with_the_cause_and_the_way_out(validate):
    # Enough that they outweigh the code, which takes about half of the room.
    count = max(LIMIT - estimate({}), estimate({})) // 28_000 + 1
    values = clusters(count) | {"podDefaults": variables(40_000)}
    assert stored_size(values) > LIMIT

    [finding] = validate(values)

    assert (finding["code"], finding["path"]) == ("release-too-large", "podDefaults.env[0].value")
    assert "room for 1,024 KiB: the clusters" in finding["message"]
    assert "With operator.image the release carries no code, and would fit." in finding["fix"]
    assert validate(values | WITH_IMAGE) == []
    assert stored_size(values | WITH_IMAGE) < LIMIT
