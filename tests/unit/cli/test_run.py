"""What `rayhelm run` and `logs` do without a cluster: arguments, the folder, and pieces of logs."""

import io
import os
import random
import sys
import zipfile

import pytest

from rayhelm.cli.commands import run
from rayhelm.cli.main import main
from rayhelm.cli.support.terminal import Terminal
from rayhelm.errors import RayhelmError
from rayhelm.jobs import package
from rayhelm.jobs.output import Output
from rayhelm.sdk.inputs import Inputs
from rayhelm.sdk.new_run import Request
from rayhelm.sdk.own_cluster import spec_from
from rayhelm.sdk.pod_log import PodLog
from rayhelm.sdk.working_dir import scan
from support import shell


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def test_flags_become_the_request_and_the_command_keeps_its_words(monkeypatch):
    parsed = []
    monkeypatch.setattr(run, "run", lambda args: parsed.append(args) or 0)
    monkeypatch.setenv("HERE", "mine")
    flags = ["--pip=a>=1", "--pip=b", "--env=HERE", "--env=EMPTY="]
    flags += ["--resource=memory=1Gi", "--resource=CPU=500m", "--resource=disk=2"]
    flags += ["--name=mine", "--retries=2", "--deadline=1h90s", "--priority", "-5"]

    main(["run", *flags, "--", "python", "x y.py", "--pip", "--"])

    settings = {
        "entrypoint": "python 'x y.py' --pip --",
        "entrypointResources": {"memory": "1Gi", "CPU": "500m", "disk": "2"},
        "retries": 2,
        "timeoutMinutes": 61.5,
        "priority": -5,
    }
    inputs = Inputs({"HERE": "mine", "EMPTY": ""}, {"pip": ["a>=1", "b"]})
    assert run.request_of(parsed[0], Terminal()) == Request(settings, inputs, "mine")


def test_our_models_are_not_built_before_the_run_exists(tmp_path):
    (tmp_path / "config").write_text(
        "{current-context: a, contexts: [{name: a, context: {cluster: a}}],"
        " clusters: [{name: a, cluster: {server: 'not a URL'}}]}"
    )
    code = "import sys; from rayhelm.cli.main import main; main(sys.argv[1:]); print(*sys.modules)"
    words = ["run", f"--kubeconfig={tmp_path}/config", "--env=A=b", "--", "true"]

    loaded = set(shell.run(sys.executable, "-c", code, *words).stdout.split())

    assert "rayhelm.clients.kube.kubeconfig" in loaded
    assert not loaded & {"rayhelm.api.model", "rayhelm.api.run", "rayhelm.api.status", "pathspec"}


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("demo", "give a command after --"),
        ("--job a -- true", "--job takes its command"),
        ("--job a --retries 0", "--job takes its command"),
        ("--values v --linger 10 --detach -- true", "cannot --detach"),
        ("--name Not_A_Name -- true", "cannot name a run"),
        (f"--name {'a' * 64} -- true", "cannot name a run"),
        ("--deadline 30 -- true", "such as 90s, 30m, 2h or 1d"),
        ("--deadline 0m -- true", "such as 90s, 30m, 2h or 1d"),
        ("--retries -1 -- true", "not a whole number"),
        ("--priority high -- true", "not a whole number"),
        ("--values v --linger 0 -- true", "at least 10"),
        ("--resource CPU -- true", "not like CPU=2"),
        ("--resource GPU=-1 -- true", "not like CPU=2"),
        ("--env NOT_SET_ANYWHERE -- true", "nor a variable set here"),
    ],
)
def test_a_wrong_call(arguments, complaint, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["run", *arguments.split()])
    assert complaint in capsys.readouterr().err


def test_bad_values_and_folders_are_refused_before_any_cluster_is_asked(tmp_path, capsys):
    write(tmp_path, {"bad": "maxWorkers: -1", "two": "clusters: {a: {}, b: {}}"})
    for flag, complaint in {
        f"--values={tmp_path}/bad": "bad:1: error: maxWorkers",
        f"--values={tmp_path}/two": "They have: a, b.",
        f"--working-dir={tmp_path}/none": "none: No such file",
        f"--requirements={tmp_path}/none": "--requirements: there is no file",
        f"--runtime-env={tmp_path}/none": "none: Cannot read the file",
        f"--env=LARGE={'x' * 2**20}": "past the 1 MiB that a Secret holds",
    }.items():
        assert main(["run", flag, f"--kubeconfig={tmp_path}/absent", "--", "true"]) == 1
        assert complaint in capsys.readouterr().err


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_the_folder_follows_gitignore_files_above_and_within(tmp_path, saved):
    kept = ["main.py", "keep.log", "sub/top.txt", "sub/back.csv", "build"]
    ignored = ["a.log", "top.txt", "data/x", "sub/a.csv", "sub/build/x", "big.bin", ".venv/x"]
    rules = {
        ".gitignore": "*.log\n*.csv\nbuild/\n",
        "app/.gitignore": "/top.txt\n!keep.log\ndata\n!data/x\n.*ignore\n",
        "app/.rayignore": "big.bin\n",
        "app/sub/.gitignore": "!back.csv\n",
    }
    write(tmp_path, {".git/HEAD": "", **{f"app/{name}": "" for name in kept + ignored}})
    write(tmp_path, {name: saved(text) for name, text in rules.items()})

    assert sorted(scan(tmp_path / "app").entries) == sorted(kept)


def test_empty_folders_go_up_and_what_cannot_is_named(tmp_path, capfd):
    write(tmp_path, {".gitignore": "*.log\nignored", "logs/a.log": "", "a\\b": ""})
    (tmp_path / "out/deep").mkdir(parents=True)
    for link, target in {"broken": "nowhere", "ignored": "nowhere", "out/loop": ".."}.items():
        (tmp_path / link).symlink_to(target)
    os.mkfifo(tmp_path / "pipe")

    main(["run", f"--working-dir={tmp_path}", f"--kubeconfig={tmp_path}/absent", "--", "true"])

    notes = capfd.readouterr().err.splitlines()
    assert "rayhelm: Left out broken, a broken link to nowhere." in notes
    named = [note.split()[3] for note in notes if "Left out" in note]
    assert named == ["a\\b,", "broken,", "out/loop,", "pipe,"]
    archive = zipfile.ZipFile(io.BytesIO(scan(tmp_path).pack().archive))
    assert archive.namelist() == [".gitignore", "logs/", "out/deep/"]


def test_a_package_holds_the_bytes_and_depends_on_nothing_else(tmp_path):
    for copy in "ab":
        write(tmp_path / copy, {"é/x.py": b"\xff\r\n"})
    packed = scan(tmp_path / "a").pack()

    assert packed == scan(tmp_path / "b").pack()
    assert zipfile.ZipFile(io.BytesIO(packed.archive)).read("é/x.py") == b"\xff\r\n"


def test_the_limit_is_on_the_archive_and_its_refusal_names_the_largest_part(tmp_path, monkeypatch):
    monkeypatch.setattr(package, "MOST_PACKAGE_BYTES", package.MIB)
    write(tmp_path, {"zeros": bytes(2 * package.MIB)})
    assert len(scan(tmp_path).pack().archive) < package.MIB

    write(tmp_path, {"data/noise": random.Random(0).randbytes(3 * package.MIB)})
    with pytest.raises(RayhelmError, match=r"limit of 1 MiB.*data/ \(3 MiB\), zeros.*\.rayignore"):
        scan(tmp_path).pack()


@pytest.mark.parametrize("seed", range(20))
def test_the_tail_is_the_same_however_the_log_is_cut(seed):
    rng, shown = random.Random(seed), io.BytesIO()
    whole, count = bytes(rng.choices(b"ab\r\xff\n", k=200)), rng.randrange(8)
    output, source = Output(shown, io.BytesIO(), tail=count), io.BytesIO(whole)
    while piece := source.read(rng.randint(1, 30)):
        output.write(piece)
    output.release()
    output.write(b"later")

    lines = io.BytesIO(whole).readlines()
    assert shown.getvalue() == b"".join(lines[len(lines) - count :]) + b"later"


@pytest.mark.parametrize("seed", range(40))
def test_a_pods_log_is_copied_once_and_each_gap_is_told(seed):
    rng = random.Random(seed)
    pod_log, copied = PodLog(None, "pod"), []
    oldest = end = 0
    while end < 60:
        end += rng.randint(1, 5)
        if rng.random() < 0.2:
            oldest = rng.randint(oldest, end)
        # The kubelet answers from the start of a second, and four lines fall in each.
        start = max(oldest, copied[-1] // 4 * 4 if copied else 0)
        lines = [b"2026-01-02T03:04:%02d.%d+01:00 %d\n" % (n // 4, n, n) for n in range(start, end)]
        excerpt = pod_log.take(b"".join(lines) + b"2026-01-02T03" * rng.randint(0, 1), False)

        new = [int(each) for each in excerpt.text.split()]
        wanted = copied[-1] + 1 if copied else 0
        assert new == list(range(max(wanted, oldest), end))
        if new and copied:
            assert bool(excerpt.gap) == (oldest >= wanted)
        copied += new


def test_the_last_line_of_a_killed_pod_needs_no_end():
    assert PodLog(None, "pod").take(b"2026-01-02T03:04:05.1Z half a li", True).text == b"half a li"


def test_a_cluster_for_one_run_leaves_out_serve_and_says_so(tmp_path):
    values, said = tmp_path / "values.yaml", []
    values.write_text("maxWorkers: 2\nserve: {config: {applications: [{import_path: 'a:app'}]}}")
    assert spec_from([str(values)], None, said.append).cluster == {"maxWorkers": 2, "podTypes": []}
    assert "leaves out `serve`" in said[0]
