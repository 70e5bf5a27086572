"""What the Python API promises without a cluster: its names, its import, and its refusals."""

import ast
import inspect
import re
import sys
import threading
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rayhelm
from rayhelm.sdk.history import RunFilter
from rayhelm.sdk.log_stream import Pulled, lines
from rayhelm.sdk.logged import Logged
from rayhelm.sdk.run_options import RunOptions
from support.shell import run, wait_until

MANUAL = (Path(__file__).parents[3] / "docs/python.md").read_text()


def test_the_import_loads_nothing_else():
    code = "import sys; a = {*sys.modules}; import rayhelm; print(*{*sys.modules} - a)"
    loaded = run(sys.executable, "-c", code).stdout.split()
    assert [x for x in loaded if x.partition(".")[0] not in sys.stdlib_module_names] == ["rayhelm"]


def test_the_types_the_names_and_the_manual_agree():
    stub = ast.parse(Path(rayhelm.__file__).with_suffix(".pyi").read_text())
    typed = {each.names[0].name: each.module for each in stub.body}
    assert typed == {name: getattr(rayhelm, name).__module__ for name in rayhelm.__all__}
    methods = [x for kind in (rayhelm.Cluster, rayhelm.Run) for x in vars(kind) if x[0] != "_"]
    names = [*typed, *methods, *RunOptions.__annotations__]
    assert [x for x in names if not re.search(rf"`(\w+\.)?{x}\b", MANUAL)] == []
    assert not inspect.ismodule(rayhelm.cluster)


@pytest.mark.parametrize(
    ("command", "options", "complaint"),
    [
        ([], {}, "The command is empty"),
        ("a", {"name": "Not_A_Name"}, "cannot name a run"),
        ("a", {"retries": -1}, "retries is -1"),
        ("a", {"priority": "high"}, "priority is 'high'"),
        ("a", {"deadline": 30}, "not a duration such as 90s"),
        ("a", {"deadline": timedelta(0)}, "not a duration such as 90s"),
        ("a", {"resources": {"GPU": -1}}, "not like CPU=2"),
        ("a", {"env": {"A": None}}, "env: 'A' needs"),
        ("a", {"working_dir": "/no/such"}, "No such file"),
        ("a", {"runtime_env": {"env_vars": {"A": 1}}}, "runtime_env: error: env_vars.A"),
        ("a", {"values": "/no/such"}, "Cannot read the file"),
        ("a", {"values": []}, "They have: none"),
    ],
)
def test_bad_input_is_refused_before_any_cluster_is_asked(command, options, complaint, tmp_path):
    with pytest.raises(rayhelm.InvalidInput, match=complaint):
        rayhelm.run(command, kubeconfig=tmp_path / "absent", **options)


def test_a_misspelled_option_is_not_ignored():
    with pytest.raises(TypeError, match="no option retry"):
        rayhelm.run("a", retry=1)


def test_pythons_times_mean_what_their_texts_do():
    noon = datetime(2026, 3, 1, 12, tzinfo=UTC)
    given = RunFilter.of(since=noon, until=date(2026, 3, 2))
    assert given == RunFilter.of(since="2026-03-01T12:00", until="2026-03-02")
    assert given.until - given.since == 36 * 3600 - 1


@settings(derandomize=True, deadline=None)
@given(st.lists(st.binary(max_size=4) | st.sampled_from([b"\n", b"\xc3", b"\xb6", b"\r"])))
def test_lines_do_not_depend_on_where_a_log_was_cut(pieces):
    found = list(lines(pieces, Logged()))
    assert "".join(found) == b"".join(pieces).decode(errors="replace")
    assert all(line and "\n" not in line[:-1] for line in found)


def test_a_slow_reader_holds_the_writer_up_and_ends_it_by_leaving():
    written, ended = [], threading.Event()

    def flood(output):
        try:
            while True:
                output.write(b"x")
                written.append(1)
        finally:
            ended.set()

    pieces = iter(Pulled(flood))
    next(pieces)
    wait_until(lambda: len(written) > 10, "some more", interval=0.01)
    pieces.close()
    assert ended.wait(10)
    assert len(written) < 100


def test_a_gap_is_a_warning_and_a_fault_reaches_the_reader(caplog):
    def copy(output):
        output.say("It waits.")
        output.warn("Lines are missing.")
        raise rayhelm.Unavailable("Gone.")

    with pytest.raises(rayhelm.Unavailable):
        list(lines(Pulled(copy), Logged()))
    assert caplog.messages == ["Lines are missing."]
