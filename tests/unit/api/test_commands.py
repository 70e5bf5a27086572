import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rayhelm.api.commands import ray_start_flags, with_start_flags


@pytest.mark.parametrize(
    ("command", "flags"),
    [
        ("ray stop", None),
        ("xray start --head", None),
        ("ray start", {}),
        ("ulimit -n 9; ray start --head --port 1", {"head": "true", "port": "1"}),
        ("pipenv run ray start --port=1 &> /tmp/log", {"port": "1"}),
        ("ray start --head > log 2>&1 && tail --follow log", {"head": "true"}),
        ("ray start --head \\\n  --port=1\necho --other", {"head": "true", "port": "1"}),
        ("bash -c 'ray start --port=1'", {"port": "1"}),
        ("ray start --port=1 # --port=2", {"port": "1"}),
        ("""ray start --resources='{"a": 1}'""", {"resources": '{"a": 1}'}),
        ("ray start --address=$RAY_HEAD_IP:6379", {"address": "$RAY_HEAD_IP:6379"}),
    ],
)
def test_flags_are_read_from_commands_as_people_write_them(command, flags):
    assert ray_start_flags([command]) == flags


def test_a_substitution_neither_ends_the_command_nor_adds_flags():
    flags = ray_start_flags(["ray start --node-ip-address=$(hostname --ip-address) --port=1"])
    assert (sorted(flags), flags["port"]) == (["node-ip-address", "port"], "1")


def test_only_missing_flags_are_added():
    needed = {"no-monitor": "--no-monitor"}
    commands = ["ray stop", "ray start --head > log"]
    completed = with_start_flags(commands, needed)
    assert completed == ["ray stop", "ray start --no-monitor --head > log"]
    assert with_start_flags(completed, needed) == completed


@settings(derandomize=True, deadline=None)
@given(st.dictionaries(st.sampled_from(["port", "labels", "x-y"]), st.text("a1 '\"$;|(){}#=\\")))
def test_quoted_values_read_back(flags):
    words = [f"--{name}={value}" for name, value in flags.items()]
    assert ray_start_flags([f"ray start {shlex.join(words)}; echo --done"]) == flags
