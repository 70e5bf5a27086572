"""From Ray's files to the reader: the real shipper, claim, server and SDK, with no Ray.

The files are as Ray 2.10 and 2.61 write them, and a plain socket stands in for the port-forward.
"""

import base64
import io
import json
import os
import random
import socket
import subprocess
import sys
import threading
import time
import zipfile
import zlib
from contextlib import closing
from types import SimpleNamespace
from unittest.mock import patch

import pytest

from rayhelm.api.run import Attempt
from rayhelm.errors import RayhelmError
from rayhelm.in_pod.storage.layout import PART_BYTES, Settings, job_folder
from rayhelm.in_pod.storage.main import Shipper
from rayhelm.in_pod.storage.server import Server
from rayhelm.in_pod.supervisor.processes import Process
from rayhelm.jobs.output import Output
from rayhelm.jobs.package import Package
from rayhelm.sdk import storage, storage_link

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the shipper reads /proc")
NO_SUCH_PID = 2**22 + 1


class Head:
    def __init__(self, folder):
        self.logs, self.spec, self.stored = folder / "logs", folder / "spec", folder / "claim/team"
        self.logs.mkdir()
        self.spec.write_text("{}")
        settings = Settings(f"{folder}/claim", "team", "demo", "s1", str(self.spec), 31)
        self.shipper = Shipper(settings, "head", self.logs, Process(os.getpid()))
        self.server = Server(settings, self.shipper.store, lambda: None, port=0)
        self.written, self.is_broken = [], False
        self._write, self.shipper.store.write = self.shipper.store.write, self._write_unless_broken

    def _write_unless_broken(self, key, content):
        if self.is_broken() if callable(self.is_broken) else self.is_broken:
            raise OSError("no space")
        self.written.append(len(content))
        self._write(key, content)

    def print(self, data, job="train"):
        with (self.logs / f"job-driver-{job}.log").open("ab") as log:
            log.write(data)

    def worker(self, pid, output, own_log=""):
        for ending in ("out", "err"):
            text = f":job_id:02000000\n:task_name:f\n{output} to {ending}\n"
            (self.logs / f"worker-ab{pid}-ffffffff-{pid}.{ending}").write_text(text)
        (self.logs / f"python-core-worker-ab{pid}_{pid}.log").write_text(own_log)

    def connect_driver(self):
        config = json.dumps({"metadata": {"job_submission_id": "train"}})
        with started(RAY_JOB_CONFIG_JSON_ENV_VAR=config) as driver:
            (self.logs / f"python-core-driver-02000000{'f' * 48}_{driver.pid}.log").touch()
            self.shipper.look()

    def link(self, token="token"):
        return closing(
            storage_link.PodLink(SimpleNamespace(kube=0, namespace=0), "head", token, "/")
        )

    def read(self, job="train", recorded=None):
        times = dict.fromkeys(("sent", "started", "ended"), "2020-01-01T00:00:00Z")
        attempt = Attempt(id=job, cluster="demo", head="head", session="s1", **times)
        run = {"spec": {"cluster": "demo"}, "status": {"attempts": [attempt], "log": recorded}}
        shown = io.BytesIO()
        with (
            self.link() as link,
            patch.object(storage._StoredLogs, "_ways_in", lambda _: iter([link])),
        ):
            assert storage.show_log(None, run, Output(shown, shown))
        return shown.getvalue()


def started(title="cat", **environment):
    """A process that ends when its `with` block does."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    process = subprocess.Popen([title], executable="/bin/cat", env=environment, **pipes)
    process.stdin.write(b".")
    process.stdout.read(1)
    return process


@pytest.fixture
def head(tmp_path, monkeypatch):
    head = Head(tmp_path)
    monkeypatch.setenv("RAY_AUTH_TOKEN", "token")
    address = head.server.server_address
    monkeypatch.setattr(storage_link, "open_tunnel", lambda *_: socket.create_connection(address))
    threading.Thread(target=head.server.serve_forever, args=[0.01], daemon=True).start()
    with head.server:
        yield head
        head.server.shutdown()


@pytest.mark.parametrize("seed", range(10))
def test_a_log_is_whole_however_it_grows_and_whenever_writes_fail(head, seed):
    dice = random.Random(seed)
    head.is_broken = lambda: dice.random() < 0.3
    for _ in range(20):
        head.print(dice.randbytes(dice.choice([0, 1, 999, PART_BYTES, 3 * PART_BYTES - 1])))
        head.shipper.ship()
    head.is_broken = False
    head.shipper.ship()
    assert head.read() == (head.logs / "job-driver-train.log").read_bytes()


def test_only_the_last_part_is_sent_again_and_only_when_it_has_grown(head):
    head.print(b"x" * (5 * PART_BYTES + 10))
    head.shipper.ship()
    head.written.clear()
    head.shipper.ship()
    head.print(b"more")
    head.shipper.ship()
    assert head.written == [14]


def test_any_id_has_a_log_of_its_own(head):
    ids = ["a", "a.b", "..", "a b?#%41", "aA", "é" * 100, "é" * 101]
    for job in ids:
        head.print(job.encode(), job)
    head.shipper.ship()
    assert [head.read(job).decode() for job in ids] == ids


def test_a_fault_is_said_once_in_the_pods_log_and_once_in_the_jobs(head, capfd):
    head.is_broken = True
    for text in (b"no line's end", b"second\n", b"third\n"):
        head.shipper.ship()
        head.print(text)
    head.is_broken = False
    head.shipper.ship()

    first, warning, *rest = head.read().decode().splitlines()
    assert (first, rest) == ("no line's end", ["second", "third"])
    assert "cannot be written" in warning and "OSError: no space" in warning
    assert f"rayhelm: {capfd.readouterr().out}" == f"{warning}\n"


def test_a_reader_is_told_what_the_storage_lacks(head):
    assert b"The storage lacks this log" in head.read()
    head.print(b"x" * PART_BYTES + b"key=hush, one\n")
    head.shipper.ship()
    assert head.read(recorded="key=[secret], one\n").endswith(b"hush, one\n")
    assert head.read(recorded="one\ntwo\n").endswith(b"leave out lines.\none\ntwo\n")
    (head.stored / job_folder("demo", "s1", "train") / "head.000000.log").unlink()
    assert head.read() == b"rayhelm: The beginning of this log has expired.\nkey=hush, one\n"


def test_last_words_are_of_workers_that_crashed_and_follow_the_log(head):
    head.print(b"done")
    head.connect_driver()
    head.worker(NO_SUCH_PID, "crash")
    head.worker(NO_SUCH_PID + 1, "bye", "RayletIpcClient::Disconnect, exit_type=INTENDED_USER_EXIT")
    head.shipper.ship()
    heading = f"rayhelm: Process {NO_SUCH_PID} of pod head crashed or was killed. Its last"
    expected = ["done", f"{heading} output:", "crash to out", f"{heading} errors:", "crash to err"]
    assert head.read().decode().splitlines() == expected


def test_a_pod_that_ends_gives_the_words_of_its_busy_workers(head):
    head.print(b"begun\n")
    head.connect_driver()
    with started("ray::f") as busy, started("ray::IDLE") as idle:
        head.worker(busy.pid, "working")
        head.worker(idle.pid, "resting")
        head.shipper.ship()
        assert head.read() == b"begun\n"
        head.shipper.last_words.pod_is_ending = True
        head.shipper.ship()
    assert b"working to out" in head.read() and b"resting" not in head.read()


def test_the_server_needs_the_token_and_keeps_to_its_namespace(head):
    (head.stored.parent / "other").mkdir(parents=True)
    (head.stored.parent / "other/log").touch()
    head.shipper.ship()
    for token in ("wrong", None):
        with head.link(token) as link, pytest.raises(RayhelmError, match="another token"):
            link.get("file", "demo/history-days")
    with head.link() as link:
        assert link.get("file", "demo/history-days") == b"31\n"
        for key in ("../other/log", f"{head.stored.parent}/other/log"):
            with pytest.raises(RayhelmError, match="is no key"):
                link.get("file", key)


def test_a_folder_is_stored_with_its_modes_under_the_top_folder_that_ray_removes(head, tmp_path):
    (script := tmp_path / "run.sh").write_text("true")
    script.chmod(0o755)
    archive = storage._in_one_folder(Package.of({"bin/run.sh": script, "bin/empty/": b""}).archive)
    with head.link() as link:
        url = link.put_folder([archive], len(archive))
    (path,) = head.stored.glob("demo/folders/*/*")
    assert url == path.as_uri()
    with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as stored:
        assert stored.namelist() == ["folder/bin/empty/", "folder/bin/run.sh"]
        assert stored.getinfo("folder/bin/run.sh").external_attr >> 16 == 0o100755


def test_a_claim_is_pruned_by_each_clusters_own_days(head):
    def put(name, days_ago, text=""):
        (path := head.stored / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        for each in (path, path.parent):
            os.utime(each, (time.time() - days_ago * 24 * 3600,) * 2)
        return name

    kept = {
        put("demo/s0/job-long/head.000000.log", 9),
        put("demo/s0/job-long/head.000001.log", 1),
        put("patient/history-days", 9, "30"),
        put("patient/s0/job-old/head.000000.log", 9),
        put("of-a-user/a/b/data", 99),
        "demo/history-days",
    }
    put("demo/s0/job-old/head.000000.log", 3)
    put("demo/folders/abc/folder.zip", 3)
    put("gone/history-days", 9, "5")
    put("gone/s0/job-old/head.000000.log", 9)
    head.spec.write_bytes(b"zlib:" + base64.b64encode(zlib.compress(b'{"history": {"days": 2}}')))

    head.shipper.keep_up()

    files = {str(x.relative_to(head.stored)) for x in head.stored.rglob("*") if x.is_file()}
    assert files == kept
    assert not (head.stored / "gone").exists()
