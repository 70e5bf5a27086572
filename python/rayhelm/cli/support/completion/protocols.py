"""Answers whoever asks at a Tab: a shell that has argcomplete's script, or kubectl."""

import argparse
import io
import os
import shlex
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TextIO

from argcomplete.completers import DirectoriesCompleter, FilesCompleter
from argcomplete.finders import CompletionFinder
from argcomplete.lexers import split_line

from rayhelm.cli.support.completion.completers import Completer, attach

ParserFor = Callable[[Sequence[str]], argparse.ArgumentParser]

# Bits of the last line for kubectl. Without the second, its shell offers files if we offer nothing.
_NO_SPACE, _NO_FILES = 2, 4


def answer(parser_for: ParserFor, argv: Sequence[str]) -> int:
    if "_ARGCOMPLETE" in os.environ:
        _answer_shell(parser_for)
    else:
        _answer_kubectl(parser_for, argv or [""])
    return 0


def _answer_shell(parser_for: ParserFor) -> None:
    _, _, _, words, _ = split_line(os.environ["COMP_LINE"], int(os.environ["COMP_POINT"]))
    _complete(parser_for, words[1:], FilesCompleter(), DirectoriesCompleter())


def _answer_kubectl(parser_for: ParserFor, argv: Sequence[str]) -> None:
    """kubectl gives the words as arguments, and reads what fish reads: NAME, a tab, and help."""
    *words, begun = argv
    line = shlex.join(["rayhelm", *words]) + " " + (begun and shlex.quote(begun))
    os.environ.update(
        COMP_LINE=line,
        COMP_POINT=str(len(line)),
        _ARGCOMPLETE="1",
        _ARGCOMPLETE_SHELL="fish",
        _ARGCOMPLETE_IFS="\n",
        _ARGCOMPLETE_DFS="\t",
        _ARGCOMPLETE_SUPPRESS_SPACE="1",
    )
    directive = _NO_FILES

    def leave_to_shell(**_: object) -> list[str]:
        # kubectl's script for bash would expand a `$(...)` in the name of a file that we offer.
        nonlocal directive
        directive = 0
        return []

    _complete(parser_for, words, leave_to_shell, leave_to_shell, found := io.StringIO())
    # Of `--flag=value`, kubectl wants only the value.
    flag = begun[: begun.find("=") + 1] if begun.startswith("-") else ""
    lines = [each.removeprefix(flag) for each in found.getvalue().splitlines()]
    if any(each.partition("\t")[0].endswith(":") for each in lines):
        directive |= _NO_SPACE
    print(*lines, f":{directive}", sep="\n")


def _complete(
    parser_for: ParserFor,
    words: Sequence[str],
    files: Completer,
    folders: Completer,
    output: TextIO | None = None,
) -> None:
    """`words` are those between the program's name and the word under the cursor."""
    parser = _any_files() if "--" in words else parser_for(words)
    attach(parser, files, folders)
    # argcomplete's own exit would leave behind the files into which a kubeconfig's keys are copied.
    with suppress(SystemExit):
        CompletionFinder()(
            parser, always_complete_options=False, exit_method=sys.exit, output_stream=output
        )


def _any_files() -> argparse.ArgumentParser:
    """For the user's own command, behind `--`."""
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("words", metavar="FILE", nargs=argparse.REMAINDER)
    return parser
