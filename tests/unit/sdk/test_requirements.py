"""`--pip` with requirements files, as people save them."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from rayhelm.clients.dashboard import Submission
from rayhelm.errors import RayhelmError
from rayhelm.jobs.package import Package
from rayhelm.sdk.requirements import pip_lines
from rayhelm.sdk.working_dir import scan

THERE = "${RAY_RUNTIME_ENV_CREATE_WORKING_DIR}"
FILES = {
    "requirements.txt": """\
# Café's packages
--extra-index-url https://example.com/simple

-r more/base.txt  # and its own
emoji==2.14.0 \\
    --hash=sha256:abc \\
    --hash=sha256:def
    # via -r requirements.in
tool @ git+https://example.com/tool.git#egg=tool
tomli[fast] >= 2 ; python_version < "3.11"\t""",
    "more/base.txt": '--requirement="../requirements.txt"\n-rleaf.txt\n',
    "more/leaf.txt": "leaf\n",
}
LINES = [
    "--extra-index-url https://example.com/simple",
    "leaf",
    "emoji==2.14.0 --hash=sha256:abc --hash=sha256:def",
    "tool @ git+https://example.com/tool.git#egg=tool",
    'tomli[fast] >= 2 ; python_version < "3.11"',
]


@pytest.fixture(autouse=True)
def in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(files, encoding="utf-8", newline="\n"):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, encoding, newline=newline)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_gives_the_same_lines_however_it_is_saved(encoding, newline):
    save(FILES, encoding, newline)
    assert pip_lines(["requirements.txt"], None) == LINES


@pytest.mark.parametrize("flag", ["", "-r ", "-r", "--requirement ", "--requirement=", "./"])
def test_each_way_to_name_a_file_mixes_with_packages(flag):
    save({"reqs.txt": "b\n", "c": "a script that shares a package's name"})
    assert pip_lines(["a", f"{flag}reqs.txt", "c"], None) == ["a", "b", "c"]


def test_what_only_a_node_can_resolve_stays_as_it_is():
    lines = ["-r https://example.com/r.txt", f"-r {THERE}/r.txt", "-r /opt/in-image.txt"]
    lines += ["/opt/wheels/a.whl", "-f /opt/wheels", "-e git+https://example.com/a", "--pre"]
    assert pip_lines(lines, None) == lines


def test_local_paths_lead_into_the_working_directory():
    lines = "-c ../pins.txt\n-f '../my wheels'\n-e .[test]\nlib/a.whl ; os_name == 'posix'"
    save({"app/deps/r.txt": lines, "app/pins.txt": "", "app/my wheels/b": "", "app/lib/a.whl": ""})
    assert pip_lines(["deps/r.txt"], scan(Path("app"))) == [
        f"-c '{THERE}/pins.txt'",
        f"-f '{THERE}/my wheels'",
        f"-e '{THERE}/.[test]'",
        f"{THERE}/lib/a.whl ; os_name == 'posix'",
    ]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("a\n-r gone.txt", "r.txt:2: cannot read gone.txt: No such file"),
        ("\n\n./dist/a.whl", "r.txt:3: ./dist/a.whl is a path on this machine.*--working-dir"),
        ("-c ../pins.txt", "r.txt:1: ../pins.txt is a path on this machine"),
        ("café", "r.txt:1: this line is not UTF-8"),
    ],
)
def test_a_line_that_cannot_work_is_named(text, complaint):
    save({"r.txt": text, ".gitignore": "dist/", "dist/a.whl": ""}, "cp1252")
    with pytest.raises(RayhelmError, match=complaint):
        pip_lines(["r.txt"], scan(Path()))


def test_a_changed_file_that_pip_reads_on_the_node_is_installed_anew():
    def sent(pin):
        package, head = Package.of({"r.txt": pin.encode()}), SimpleNamespace(upload=lambda *_: None)
        assert package.send(head, Submission("", {"pip": ["a"]})).runtime_env["pip"] == ["a"]
        submission = Submission("", {"pip": ["a", f"-r {THERE}/r.txt"]})
        return package.send(head, submission).runtime_env["pip"]

    assert sent("b==1")[:2] == ["a", f"-r {THERE}/r.txt"]
    assert sent("b==1") == sent("b==1") != sent("b==2")
