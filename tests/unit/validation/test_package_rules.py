"""`packages` takes a requirements file as people save it, and refuses what no pod could install."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rayhelm.manifests import template_hash
from rayhelm.validation.check import check_cluster
from rayhelm.validation.rules.packages import MOST_BYTES

LINES = [
    "--extra-index-url https://${USER}:${TOKEN}@example.test/simple",
    "emoji==2.14.0",
    "a[b]>=1",
]


def checked(packages, **spec):
    return check_cluster("demo", {"packages": packages, **spec})


@pytest.mark.parametrize(
    "written",
    [
        LINES,
        "\n".join(LINES),
        "\ufeff# Ours.\r\n\r\n" + "  # why\r\n".join(LINES) + "\r\n",
        "\n".join(LINES).replace("-url ", "-url \\\n    "),
        "\r\n".join(LINES).encode("utf-16").decode(errors="replace"),
    ],
)
def test_each_way_to_write_a_list_gives_the_same_pods(written):
    (cluster, findings), clean = checked(written), checked(LINES)[0]
    assert (cluster.spec.packages, findings) == (LINES, [])
    assert template_hash(cluster, cluster.head) == template_hash(clean, clean.head)


def test_another_list_replaces_all_pods_and_an_empty_one_none():
    clusters = [check_cluster("demo", {})[0], checked("# none yet")[0], checked(LINES)[0]]
    without, empty, other = ([template_hash(x, each) for each in x.types] for x in clusters)
    assert without == empty
    assert not set(without) & set(other)


@pytest.mark.parametrize(
    "line",
    [
        *("ray", "ray[serve]==2.61.0", "ray==2.61", "ray>=2", "ray==2.*", "raydp==1.6", "a (>=1)"),
        *("a ; python_version<'4'", "a @ git+https://example.test/a@v1", "a==1 --hash=sha256:00"),
        *("/wheels/a-1-py3-none-any.whl", "-r /etc/list.txt", "https://example.test/a.zip"),
    ],
)
def test_a_sound_line_has_no_finding(line):
    assert checked([line])[1] == []


@pytest.mark.parametrize(
    ("line", "code"),
    [
        *((x, "bad-package") for x in ("requirements.txt", "-r base.txt", "-e .", ".[dev]")),
        *((x, "bad-package") for x in ("dist/a-1-py3-none-any.whl", "numpy=1.26", "numpy pandas")),
        *((x, "replaces-ray") for x in ("Ray[default]==2.9.0", "ray @ https://example.test/r.whl")),
    ],
)
def test_a_bad_line_is_refused_at_its_place(line, code):
    [in_a_list], [in_a_text] = checked(["a", line])[1], checked(f"a\n\n{line}")[1]
    assert (in_a_list.code, in_a_list.keys, in_a_list.is_error) == (code, ("packages", 1), True)
    assert in_a_text.message.startswith("In line 3 of this text: ")


def test_a_password_is_pointed_out_and_not_repeated():
    [finding] = checked(["-i https://me:hush@example.test/simple"])[1]
    assert (finding.code, "hush" in str(finding)) == ("password-in-packages", False)


def test_a_list_past_the_limit_is_refused():
    [finding] = checked(["a" * 100] * (MOST_BYTES // 100 + 1))[1]
    assert finding.code == "input-too-large"


@given(st.text(alphabet="ab=1 #\\\r\n\t", max_size=40))
def test_a_list_that_was_read_reads_as_itself(text):
    """The head's annotation holds the list as it was read, and is read again."""
    if cluster := checked(text)[0]:
        assert checked(cluster.spec.packages)[0].spec.packages == cluster.spec.packages
