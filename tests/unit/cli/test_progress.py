"""The line that shows progress, on a real pseudo-terminal and without one."""

import os
import pty
import subprocess
import sys

from support.shell import run

PROGRAM = """
from rayhelm.cli.support.terminal import Terminal
output = Terminal()
output.show_progress("Uploading", "40%")
input()
output.write(b"a line\\n")
output.show_progress("Waiting")
input()
"""


def test_a_terminal_shows_progress_and_keeps_none_of_it():
    screen, terminal = pty.openpty()
    pipes = {"stdin": subprocess.PIPE, "stdout": terminal, "stderr": terminal}
    shown = b""
    with subprocess.Popen([sys.executable, "-c", PROGRAM], env={"TERM": "xterm"}, **pipes) as child:
        for expected in (b"Uploading: 40%", b"Waiting: "):
            while expected not in shown:
                shown += os.read(screen, 1000)
            os.write(child.stdin.fileno(), b"\n")
    os.write(terminal, b"$")
    while not shown.endswith(b"$"):
        shown += os.read(screen, 1000)
    os.close(screen)
    os.close(terminal)

    assert [line.rpartition(b"\r\x1b[K")[2] for line in shown.split(b"\r\n")] == [b"a line", b"$"]


def test_a_pipe_gets_none():
    done = run(sys.executable, "-c", PROGRAM, input="\n\n")
    assert (done.stdout, done.stderr) == ("a line\n", "")
