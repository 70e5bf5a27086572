"""`rayhelm files`: what Helm reads from its output is what the folder holds."""

import random

import pytest
import yaml

from rayhelm.cli.main import main
from rayhelm.validation.rules.files import MOST_FILE_BYTES
from rayhelm.validation.source import read_documents

PIECES = [*"a \t\n\ufeffé\u2028#'\"\\", "1e3", "yes", "\r\n", ": ", "{{ x }}", "---"]


@pytest.fixture
def files(tmp_path, capsys):
    def run(contents, *flags):
        for name, content in contents.items():
            (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return main(["files", str(tmp_path), *(flags or ["--serve"])]), *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("flags", "nest"),
    [
        (["--job", "train"], lambda x: {"jobs": {"train": x}}),
        (["--serve"], lambda x: {"serve": x}),
        (["--serve", "api"], lambda x: {"clusters": {"api": {"serve": x}}}),
    ],
)
def test_it_writes_the_keys_of_a_job_or_of_serve(files, flags, nest):
    contents = {"app.py": "import lib\n", "lib/__init__.py": ""}

    status, out, err = files(contents, *flags)

    assert (status, yaml.safe_load(out), err) == (0, nest({"files": contents}), "")


@pytest.mark.parametrize("seed", range(20))
def test_any_text_stays_as_it_is(files, seed):
    rng = random.Random(seed)
    names = ["1", "null", "no", "a b/é.py", "1.10", "~"]
    contents = {name: "".join(rng.choices(PIECES, k=rng.randrange(8))) for name in names}

    out = files(contents)[1]

    [document] = read_documents(out.encode(), "code.yaml")
    assert document.data == yaml.safe_load(out) == {"serve": {"files": contents}}


def test_it_honours_the_ignore_files_and_names_what_values_cannot_hold(files, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "run.sh").touch(0o755)
    kept = {".gitignore": "*.bin\n", "src/.rayignore": "notes\n", "run.sh": "true"}

    status, out, err = files(kept | {"model.bin": b"\xff", "src/notes": "", ".git/HEAD": ""})

    assert (status, yaml.safe_load(out)["serve"]["files"]) == (0, kept)
    assert err.splitlines() == [
        "Left out empty/, an empty folder.",
        "run.sh will not be executable, so call it by its interpreter.",
    ]


@pytest.mark.parametrize(
    ("contents", "said"),
    [
        ({"data/logo.png": b"\x89PNG"}, "data/logo.png is not text in UTF-8"),
        ({"a": "a", "big.csv": "x" * MOST_FILE_BYTES}, "The largest is big.csv"),
    ],
)
def test_what_does_not_fit_is_refused_with_where_it_can_go(files, contents, said):
    status, out, err = files(contents)

    assert (status, out) == (1, "")
    assert all(each in err for each in (said, ".rayignore", "image", "URL", "storage"))
