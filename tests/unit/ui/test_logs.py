from contextlib import closing
from functools import partial
from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st

from rayhelm.errors import Unavailable
from rayhelm.sdk.log_stream import Pulled
from rayhelm.ui import open_log
from rayhelm.ui import spool as spooling
from rayhelm.ui.expiring import Expiring
from rayhelm.ui.open_log import OpenLog
from rayhelm.ui.spool import LONGEST_LINE, Spool
from support.shell import wait_until


def shown(data):
    with closing(Spool()) as spool:
        spool.write(data)
        return [spool.line(n) for n in range(len(spool))]


def copied(copy):
    log = OpenLog(partial(Pulled, copy))
    wait_until(lambda: not log.is_growing, "the log's end", interval=0.01)
    return log


@given(st.text("aAbÄä\n"), st.text("abä", max_size=2), st.integers(1, 9))
def test_lines_and_matches_are_right_however_the_log_arrives(text, sought, size):
    data = text.encode()
    with patch.object(spooling, "_BLOCK_BYTES", 5), closing(Spool()) as spool:
        for start in range(0, len(data), size):
            spool.write(data[start : start + size])
            spool.find(sought)
        lines = text.splitlines()
        assert [spool.line(n) for n in range(len(spool))] == lines
        assert list(spool.find(sought)) == [n for n, x in enumerate(lines) if sought in x.lower()]
        assert b"".join(spool.blocks()) == data


def test_a_line_shows_as_a_terminal_would_leave_it():
    bar = b"".join(b"\r%d%%" % n for n in range(5000))
    assert shown(b"\x1b[31mred\x1b[0m\r\n\xff\n" + bar) == ["red", "\ufffd", "4999%"]


def test_a_very_long_line_is_cut_and_says_so():
    (line,) = shown(b"x" * (LONGEST_LINE + 2000))
    assert line == "x" * LONGEST_LINE + " … 2,000 more bytes in the download"


def test_a_log_that_breaks_off_keeps_what_came_and_says_why():
    def copy(output):
        output.write(b"one\n")
        output.say("A note.")
        raise Unavailable("The head has gone.")

    with closing(copied(copy)) as log:
        assert (log.spool.line(0), log.has_failed) == ("one", True)
        assert list(log.remarks) == [(1, "A note.")]
        assert list(log.warnings) == ["The head has gone. Reload this page to try again."]


def test_an_endless_log_does_not_fill_the_disk(monkeypatch):
    def copy(output):
        while True:
            output.write(b"123456789\n")

    monkeypatch.setattr(open_log, "MOST_BYTES", 100)
    with closing(copied(copy)) as log:
        assert (log.spool.size, "`rayhelm logs`" in log.warnings[-1]) == (100, True)


def test_a_log_is_shared_until_no_page_asks_for_it():
    readers, logs = [], Expiring()

    def copy(output):
        readers.append(output)
        output.closed.wait()

    create = partial(OpenLog, partial(Pulled, copy))
    first = logs.get("run", create)
    logs.drop_unused(3600)
    assert logs.get("run", create) is first
    (reader,) = wait_until(lambda: readers, "the reader", interval=0.01)
    logs.drop_unused(0)
    assert reader.closed.is_set()
