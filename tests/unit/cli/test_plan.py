import json

import pytest
import yaml

from rayhelm.cli.main import main
from support.release import CASES

FIVE_TYPES = CASES / "five-pod-types.raycluster.yaml"


@pytest.fixture
def planned(capsys):
    def run(*arguments):
        assert main(["plan", *map(str, arguments), "-o", "json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


@pytest.fixture
def saved(tmp_path):
    def save(data):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.yaml"
        path.write_text(yaml.safe_dump(data))
        return path

    return save


@pytest.mark.parametrize(("count", "pods"), [(1, 1), (7, 1), (8, 2), (14, 2), (70, 10)])
def test_plain_tasks_get_the_plain_type(planned, count, pods):
    result = planned(FIVE_TYPES, f"--demand={count}:CPU=1")
    assert result["launch"] == {"worker-node-cpu": pods}
    assert result["cost"] == pytest.approx(pods * (7 + 26e9 / 2**30 / 8), rel=1e-3)


@pytest.mark.parametrize("count", [15, 29, 350])
def test_priority_names_the_default_type(planned, saved, count):
    manifest = yaml.safe_load(FIVE_TYPES.read_text())
    manifest["spec"]["podTypes"][1]["priority"] = 1
    result = planned(saved(manifest), f"--demand={count}:CPU=1")
    assert result["launch"] == {"worker-node-cpu": -(-count // 7)}
    assert "has a higher priority (1, not 0)" in result["reasons"]["worker-node-cpu-highmem-16"]


def test_the_text_says_why_each_other_type_lost(capsys):
    assert main(["plan", str(FIVE_TYPES), "--demand=70:CPU=1", "--demand=1:memory=200G"]) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[1].startswith("worker-node-cpu 10 at ")
    assert lines[4].startswith("worker-node-cpu-highmem-8 a plan with it costs 104.")
    assert lines[6].startswith("worker-node-gpu its accelerators would stand idle")
    assert lines[-1].endswith("asks for 200G of memory; the largest type gives Ray 86.8G")


def test_values_merge_and_minimums_labels_and_groups_count(planned, saved):
    base = saved({"podTypes": {"a": {"minWorkers": 1}, "b": {"rayLabels": {"zone": "b"}}}})
    assert planned(base)["launch"] == {"a": 1}
    assert planned(base, "--demand=2:CPU=1,@zone=b")["launch"] == {"a": 1, "b": 2}
    assert planned(base, "--group=STRICT_SPREAD:2:CPU=100m,@zone=!b")["launch"] == {"a": 2}
    result = planned(base, saved({"maxWorkers": 2}), "--demand=5:CPU=1", "--demand=1:CPU=1")
    assert sum(result["launch"].values()) == 2
    assert [(each["demand"], each["count"]) for each in result["held"]] == [("CPU=1", 4)]


def test_work_that_fits_the_head_launches_nothing(planned, saved):
    values = saved({"podTypes": {"rayHeadType": {"CPU": 2, "memory": "4Gi"}}})
    assert planned(values, "--demand=2:CPU=1")["launch"] == {}


def test_several_clusters_need_a_name(planned, saved, capsys):
    values = saved({"clusters": {"one": {}, "two": {"podTypes": {"w": {"minWorkers": 2}}}}})
    assert planned(values, "--cluster=two")["launch"] == {"w": 2}
    assert main(["plan", str(values)]) == 1
    assert "--cluster. The files describe: one, two." in capsys.readouterr().err


def test_a_file_with_errors_is_not_planned(saved, capsys):
    assert main(["plan", str(saved({"podTypes": {"w": {"minWorkers": 4, "maxWorkers": 2}}}))]) == 1
    printed = capsys.readouterr()
    assert (printed.out, "podTypes.w.minWorkers" in printed.err) == ("", True)


@pytest.mark.parametrize(
    ("flag", "complaint"),
    [
        ("--demand=CPU=1", "must start with a count"),
        ("--demand=-1:CPU=1", "must start with a count"),
        ("--demand=1:CPU", "must be NAME=AMOUNT"),
        ("--demand=1:memory=2GB", "such as 0.5, 2G or 4Gi"),
        ("--demand=1:CPU=-1", "0 or more"),
        ("--demand=1:CPU=1,CPU=2", "names CPU twice"),
        ("--group=3:CPU=1", "must start with one of PACK"),
        ("--group=PACK:0:CPU=1", "1 to 100,000 bundles"),
    ],
)
def test_a_wrong_demand_is_a_wrong_call(flag, complaint, capsys):
    with pytest.raises(SystemExit, match=r"^2$"):
        main(["plan", str(FIVE_TYPES), flag])
    assert complaint in capsys.readouterr().err
