"""The head's store of builds, over real sockets and with the real tar."""

import json
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from rayhelm.in_pod.packages import head_link
from rayhelm.in_pod.packages.head_link import HeadLink
from rayhelm.in_pod.supervisor import build_store
from rayhelm.in_pod.supervisor.build import Build
from rayhelm.in_pod.supervisor.build_store import BuildStore
from support.shell import wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it is for pods")


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    variables = {"RAY_HEAD_IP": "127.0.0.1", "RAY_CLOUD_INSTANCE_ID": "head", "TMPDIR": tmp_path}
    for name, value in {**variables, "RAY_AUTH_TOKEN": "right"}.items():
        monkeypatch.setenv(name, str(value))
    (tmp_path / "spec").write_text(json.dumps({"packages": ["tone"]}))
    (tmp_path / "packages").write_text(json.dumps({"builds": []}))
    monkeypatch.setattr(build_store, "HEAD", "127.0.0.1")
    with BuildStore("", tmp_path, port=0) as store:
        monkeypatch.setattr(head_link, "BUILDS_PORT", store.server_address[1])
        yield store


def folder_with(path, text):
    path.mkdir()
    (path / "module.py").write_text(text)
    return path


def obtain(key, folder, text="built"):
    """Returns whether it had to build."""
    link = HeadLink(key)
    if order := link.take(folder):
        link.offer(Build.snapshot_of(folder_with(folder, text)))
    return bool(order)


def test_of_many_pods_at_once_one_builds_and_all_have_its_files(tmp_path):
    folders = [tmp_path / f"pod-{number}" for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        builders = list(pool.map(lambda each: obtain("key", each, each.name), folders))

    texts = {(each / "module.py").read_text() for each in folders}
    assert (builders.count(True), texts) == (1, {folders[builders.index(True)].name})


def test_a_build_stays_whole_when_its_maker_changes_its_own_folder(tmp_path):
    obtain("key", tmp_path / "first")
    (tmp_path / "first/module.py").unlink()

    assert not obtain("key", tmp_path / "second")
    assert (tmp_path / "second/module.py").read_text() == "built"


def test_when_the_builder_dies_the_next_pod_has_its_turn(tmp_path):
    about, first = {"id": "key"}, HeadLink("key")
    assert first.take(tmp_path / "first", about)["requirements"] == ["tone"]

    with ThreadPoolExecutor() as pool:
        turn = pool.submit((second := HeadLink("key")).take, tmp_path / "second", about)
        first.close()
        assert turn.result(30)["requirements"] == ["tone"]
    second.close()


def test_nobody_waits_for_a_runs_build_that_was_not_shared_before(tmp_path):
    links = [HeadLink("key") for _ in range(3)]
    links[0].take(tmp_path / "first")
    links[0].close()

    assert all(link.take(tmp_path / "other") for link in links[1:])
    for link in links:
        link.close()


def test_a_caller_with_another_token_gets_nothing(tmp_path, monkeypatch):
    obtain("key", tmp_path / "first")
    encoded = head_link.encoded
    monkeypatch.setattr(head_link, "encoded", lambda said: encoded(said | {"token": "wrong"}))

    with pytest.raises(ConnectionError):
        (link := HeadLink("key")).take(tmp_path / "second")
    link.close()


def test_the_least_recently_used_builds_of_runs_make_room(tmp_path, monkeypatch):
    monkeypatch.setattr(build_store, "MOST_BYTES_OF_RUNS", 2 * len("built"))
    steps = [obtain(key, tmp_path / f"pod-{n}") for n, key in enumerate("abac")]
    wait_until(lambda: len(list(tmp_path.glob("rayhelm-build-*"))) == 2, "one to go", interval=0.01)

    assert steps == [True, True, False, True]
    assert [obtain(key, tmp_path / key) for key in "ab"] == [False, True]


@pytest.mark.parametrize("seed", range(8))
def test_a_build_that_is_cut_short_anywhere_leaves_nothing(tmp_path, seed):
    dice = random.Random(seed)
    build = Build.snapshot_of(folder_with(tmp_path / "made", "x" * dice.randrange(3000)))
    whole = build.packing(subprocess.PIPE).communicate()[0]
    # Tar itself takes an end between two files for the end of all.
    cut = dice.randrange(0, whole.index(b"whole") + 1, dice.choice([1, 512]))
    copy = Build.new_in(tmp_path)

    with pytest.raises(OSError, match=r"tar|whole"), copy.unpacking(subprocess.PIPE) as tar:
        tar.write(whole[:cut])
    assert not copy.folder.exists()
