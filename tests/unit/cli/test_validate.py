import json
import os
import random
import subprocess
import sys
from importlib.metadata import version

import pytest

from rayhelm.cli.commands import validate as validate_module
from rayhelm.cli.main import COMMANDS, main
from rayhelm.manifests.size import oversized
from rayhelm.sdk.files import SMALL_SPEC_BYTES
from rayhelm.validation.check_values import check_values
from support.release import CASES
from support.shell import run

RAYHELM = (sys.executable, "-m", "rayhelm")
MANIFEST = "apiVersion: cluster.ray.io/v1\nkind: RayCluster\nmetadata: {name: a}\n"


@pytest.fixture
def validate(tmp_path, monkeypatch, capsys):
    """Validates texts as 0.yaml, 1.yaml..., and gives each finding's file, line, code and path."""
    monkeypatch.chdir(tmp_path)

    def findings(*texts):
        files = [f"{number}.yaml" for number in range(len(texts))]
        for file, text in zip(files, texts, strict=True):
            (tmp_path / file).write_text(text)
        status = main(["validate", *files, "-o", "json"])
        found = json.loads(capsys.readouterr().out)["findings"]
        assert status == any(each["severity"] == "error" for each in found)
        return [(each["file"], each["line"], each["code"], each["path"]) for each in found]

    return findings


def test_a_finding_is_one_line_with_place_cause_and_fix():
    text = "podTypes:\n  gpu:\n    minWorkers: 4\n    maxWorkers: 2\n"
    done = run(*RAYHELM, "validate", "-", input=text, check=False)
    assert (done.returncode, done.stderr) == (1, "1 error, 0 warnings.\n")
    assert done.stdout == (
        "<stdin>:3: error: podTypes.gpu.minWorkers: minWorkers of gpu is 4, above its "
        "maxWorkers (2). Lower it, or raise maxWorkers. [min-above-max]\n"
    )


def test_json_has_the_documented_fields_and_a_warning_passes():
    done = run(*RAYHELM, "validate", "-", "-o", "json", input="own: 1")
    (finding,) = json.loads(done.stdout)["findings"]
    assert list(finding) == ["severity", "code", "path", "line", "message", "fix", "file"]


def test_values_files_merge_and_the_last_to_set_a_key_is_blamed(validate):
    base = "maxWorkers: -1\npodTypes:\n  w:\n    memory: 8GB\n    CPU: 1\n"
    top = "maxWorkers: 5\npodTypes:\n  w:\n    CPU: x\n"
    assert validate(base, top) == [
        ("0.yaml", 4, "bad-quantity", "podTypes.w.memory"),
        ("1.yaml", 4, "bad-quantity", "podTypes.w.CPU"),
    ]


def test_a_pod_is_too_large_by_what_it_carries_and_not_by_its_spec(validate):
    noise = random.Random(0)

    def thirty_types(text):
        return json.dumps({"podTypes": {f"t{n}": {"env": {"V": text()}} for n in range(30)}})

    def one_variable(size):
        types = [{"name": "w", "env": {"V": "x" * size}}]
        return f"{MANIFEST}spec: {json.dumps({'podTypes': types})}"

    def too_large(text):
        return [path for *_, code, path in validate(text) if code == "pod-too-large"]

    shared = noise.randbytes(4500).hex()
    assert too_large(thirty_types(lambda: shared)) == []
    assert too_large(thirty_types(lambda: noise.randbytes(9000).hex())) == ["podTypes.rayHeadType"]
    commands = {"clusters": {"a": {"podTypes": {"w": {"setupCommands": ["true " * 9999] * 6}}}}}
    assert too_large(json.dumps(commands)) == ["clusters.a.podTypes.w"]
    assert too_large(one_variable(2**17 - len("V=\0"))) == []
    assert too_large(one_variable(2**17 - len("V="))) == ["spec.podTypes.w"]


@pytest.mark.parametrize(
    "settings",
    [
        {"rayStartParams": {"temp-dir": "'" * SMALL_SPEC_BYTES}},
        {"setupCommands": ["$RAY_HEAD_IP:" + "'" * 100] * (SMALL_SPEC_BYTES // 100)},
        {"setupCommands": ["'"] * (SMALL_SPEC_BYTES // 4)},
    ],
)
def test_a_spec_whose_pods_are_not_built_could_not_give_too_large_a_one(settings):
    (cluster,), _ = check_values({"podDefaults": settings}, "demo")
    assert list(oversized(cluster)) == []


def test_manifests_are_found_among_documents_and_in_a_list(validate):
    listed = "apiVersion: v1\nkind: List\nitems:\n- " + MANIFEST.replace("\n", "\n  ")
    text = f"apiVersion: v1\nkind: Service\n---\n{MANIFEST}spec: {{maxWorkers: -1}}\n---\n{listed}"
    assert validate(text) == [
        ("0.yaml", 7, "negative-number", "spec.maxWorkers"),
        ("0.yaml", 14, "name-collision", "items[0].metadata.name"),
    ]


@pytest.mark.parametrize(
    ("text", "line", "code"),
    [
        ("maxWorkers: 1\nmaxWorkers: 2\n", 2, "duplicate-key"),
        ("maxWorkers: 1\n---\nsuspend: true\n", 3, "several-documents"),
        ("apiVersion: ray.io/v1\nkind: RayCluster\n", 1, "needs-converting"),
        ("cluster_name: a\nprovider: {type: kubernetes}\n", 2, "needs-converting"),
        ("worker: {replicas: 2}\n", 1, "needs-converting"),
        ("worker: {queue: mine}\n", 1, "unknown-key"),
        ("apiVersion: v1\nkind: Service\n", 1, "nothing-to-check"),
        ("just words\n", 1, "nothing-to-check"),
        (MANIFEST.replace("/v1", "/v2"), 1, "bad-value"),
        (MANIFEST.replace("name: a", "name: A"), 3, "bad-name"),
        (MANIFEST.replace("name: a", ""), 3, "missing-key"),
        (MANIFEST + "Spec: {}\n", 4, "misspelled-key"),
        (MANIFEST.partition("\n")[2], 1, "missing-key"),
    ],
)
def test_a_file_is_judged_by_its_content(validate, text, line, code):
    assert [found[1:3] for found in validate(text)] == [(line, code)]


def test_an_empty_file_and_a_users_case_are_sound(validate):
    assert validate("# nothing yet\n") == []
    assert validate((CASES / "scale-from-zero.values.yaml").read_text()) == []


def test_a_broken_file_does_not_hide_the_next(validate):
    found = validate("a: [", "maxWorkers: -1")
    assert [code for _, _, code, _ in found] == ["invalid-yaml", "negative-number"]


def test_a_missing_file_is_a_finding(tmp_path, capsys):
    assert main(["validate", str(tmp_path / "absent")]) == 1
    assert "absent: error: Cannot read the file: No such file" in capsys.readouterr().out


def test_validate_imports_no_client_library():
    done = run(sys.executable, "-X", "importtime", "-m", "rayhelm", "validate", "-", input="{}")
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "pydantic" in imported
    assert not imported & {"kubernetes", "grpc"}


@pytest.mark.parametrize("argv", [[], ["nonsense"], ["validate"], ["validate", "-", "-o", "xml"]])
def test_a_wrong_call_exits_2(argv):
    with pytest.raises(SystemExit, match="2"):
        main(argv)


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"usage: rayhelm {command}" in capsys.readouterr().out


def test_version():
    assert run(*RAYHELM, "--version").stdout == f"rayhelm {version('rayhelm')}\n"


def test_ctrl_c_ends_quietly(monkeypatch, capsys):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(validate_module, "load", interrupted)
    assert main(["validate", "-"]) == 130
    assert capsys.readouterr().err == ""


def test_a_closed_pipe_ends_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as closed:
        command = [*RAYHELM, "validate", "-"]
        done = subprocess.run(command, input=b"own: 1", stdout=closed, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (141, b"")
