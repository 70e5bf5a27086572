"""What `rayhelm run` and `logs` do without a cluster: arguments, the folder, and pieces of logs."""

import io
import random
import zipfile
from types import SimpleNamespace

import pytest

from rayhelm.cli import run
from rayhelm.cli.job_runs import PodLog
from rayhelm.cli.main import main
from rayhelm.cli.own_cluster import spec_from
from rayhelm.cli.working_dir import files_of, pack
from rayhelm.dashboard import DashboardError, RayJob
from rayhelm.errors import UserError
from rayhelm.jobs import log, package
from rayhelm.jobs.output import Output


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def test_flags_become_rays_request_and_the_command_keeps_its_words(monkeypatch):
    parsed = []
    monkeypatch.setattr(run, "run", lambda args: parsed.append(args) or 0)
    monkeypatch.setenv("HERE", "mine")
    flags = ["--pip=a>=1", "--pip=b", "--env=HERE", "--env=EMPTY="]
    flags += ["--resource=memory=1Gi", "--resource=CPU=500m", "--resource=disk=2"]

    main(["run", *flags, "--", "python", "x y.py", "--pip", "--"])

    assert parsed[0].name is None
    assert run.submission_of(parsed[0], "me").body("id") == {
        "submission_id": "id",
        "entrypoint": "python 'x y.py' --pip --",
        "runtime_env": {"pip": ["a>=1", "b"], "env_vars": {"HERE": "mine", "EMPTY": ""}},
        "metadata": {"rayhelm/user": "me"},
        "entrypoint_num_cpus": 0.5,
        "entrypoint_num_gpus": None,
        "entrypoint_memory": 2**30,
        "entrypoint_resources": {"disk": 2},
    }


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("demo", "give a command after --"),
        ("--job a -- true", "--job takes its command"),
        ("--values v --detach -- true", "cannot --detach"),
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
    (tmp_path / "app/sub/loop").symlink_to("..")
    (tmp_path / "app/broken").symlink_to("nowhere")

    assert sorted(files_of(tmp_path / "app")) == sorted(kept)


def test_a_package_holds_the_bytes_and_depends_on_nothing_else(tmp_path):
    for copy in "ab":
        write(tmp_path / copy, {"é/x.py": b"\xff\r\n"})
    packed, count = pack(tmp_path / "a")

    assert (packed, count) == pack(tmp_path / "b")
    assert zipfile.ZipFile(io.BytesIO(packed.archive)).read("é/x.py") == b"\xff\r\n"


def test_the_limit_is_on_the_archive_and_its_refusal_names_the_largest_part(tmp_path, monkeypatch):
    monkeypatch.setattr(package, "MOST_PACKAGE_BYTES", package.MIB)
    write(tmp_path, {"zeros": bytes(2 * package.MIB)})
    assert pack(tmp_path)[1] == 1

    write(tmp_path, {"data/noise": random.Random(0).randbytes(3 * package.MIB)})
    with pytest.raises(UserError, match=r"limit of 1 MiB.*data/ \(3 MiB\), zeros.*\.rayignore"):
        pack(tmp_path)


@pytest.mark.parametrize("seed", range(20))
def test_rays_log_is_copied_once_however_it_is_cut(seed, monkeypatch):
    monkeypatch.setattr(log, "_RECONNECT_SECONDS", 0)
    rng = random.Random(seed)
    whole, copied = rng.randbytes(500), bytearray()

    def serve(_, follow):
        position, end = 0, rng.randrange(500) if follow else 500
        while position < end:
            size = rng.randint(1, 40)
            yield whole[position : position + size]
            position += size
        if follow:
            raise DashboardError(0, "Cut.")

    copy, job = log.LogCopy(SimpleNamespace(log=serve), copied.extend), RayJob("id", "RUNNING")
    while len(copied) < 100:
        copy.stream(job)

    assert copy.finish(job)
    copy.close()
    assert copied == whole


def test_a_pods_log_is_copied_once_from_answers_that_overlap():
    def lines(*numbers):
        return b"".join(b"2026-01-02T03:04:0%d.%d+01:00 %d\n" % (n // 3, n, n) for n in numbers)

    copied = io.BytesIO()
    pod_log = PodLog(SimpleNamespace(namespace="ml"), "pod", Output(copied, copied))
    for answer in (lines(0, 1), lines(0, 1, 2, 3) + b"2026-01-02T03", lines(3), lines(3, 4, 5, 6)):
        pod_log.take(answer)

    assert copied.getvalue().split() == b"0 1 2 3 4 5 6".split()


def test_a_cluster_for_one_run_leaves_out_serve_and_says_so(tmp_path):
    values, said = tmp_path / "values.yaml", []
    values.write_text("maxWorkers: 2\nserve: {config: {applications: [{import_path: 'a:app'}]}}")
    assert spec_from([str(values)], None, said.append).cluster == {"maxWorkers": 2, "podTypes": []}
    assert "leaves out `serve`" in said[0]
