"""What KubeRay's submitter does to an entrypoint, for the reader and the writer alike.

It pastes the entrypoint, unquoted, into a line of bash that calls `ray job submit`. That command
joins the words again, and a second shell runs the result on the cluster. rayhelm, like KubeRay's
HTTPMode, gives the entrypoint to the second shell alone.
"""

import re
import shlex
from dataclasses import dataclass

from rayhelm.api.images import Version

FIRST_RAY_THAT_QUOTES: Version = (2, 56)
"""An older `ray job submit` quotes only words with a space, and those with double quotes."""

_QUOTED = r"""'[^']*'|"(?:\\.|[^"\\])*"|\\."""
_OPERATOR = r"\d[<>]|[;&|<>()\n]+"
_TOKEN = re.compile(
    rf"""{_OPERATOR}|(?P<word>(?:{_QUOTED}|\$\([^)]*\)|`[^`]*`|[^\s;&|<>()'"\\`])+)""", re.DOTALL
)
_SPACE = re.compile(r"[ \t]")
_CONTINUATION = "\\\n"


@dataclass(frozen=True)
class Token:
    """A word or an operator, as the first shell reads it."""

    text: str
    start: int
    is_word: bool

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def is_expanded(self) -> bool:
        """Whether the shell puts a variable, a command's output or file names in its place."""
        bare = re.sub(_QUOTED, "_", self.text, flags=re.DOTALL)
        return bool(
            re.search(r"[$`]", self.unescaped) or re.search(r"[*?]|^~|\{.*(,|\.\.).*\}", bare)
        )

    @property
    def unescaped(self) -> str:
        """Without the parts in which a `$` is plain text."""

        def kept(quoted: re.Match[str]) -> str:
            return re.sub(r"\\.", "_", quoted[0]) if quoted[0][0] == '"' else "_"

        return re.sub(_QUOTED, kept, self.text, flags=re.DOTALL)

    @property
    def literal(self) -> str | None:
        """What `ray job submit` is given, or None where that depends on the submitter's pod."""
        if not self.is_word or self.is_expanded:
            return None
        # Unlike bash, shlex keeps the backslash of these within double quotes.
        parts = (
            re.sub(r'\\([$`"\\])', r"\1", part[1:-1])
            if part[0] == '"'
            else "".join(shlex.split(part))
            for part in re.findall(rf"{_QUOTED}|.", self.text, flags=re.DOTALL)
            if part != _CONTINUATION
        )
        return "".join(parts)

    @property
    def requoted(self) -> str:
        """What an older `ray job submit` made of the literal, for the second shell."""
        text = re.sub(r'(\\*)"', r'\1\1\\"', self.literal or "")
        return '"' + re.sub(r"\\+$", r"\g<0>\g<0>", text) + '"' if _SPACE.search(text) else text

    @property
    def is_read_twice(self) -> bool:
        """Whether, with an older Ray, the second shell finds syntax in what the first unquoted."""
        text = self.literal or ""
        syntax = r"[$`\\]" if _SPACE.search(text) else r"[$`\\;&|<>()*?'\n]|^[#~]"
        return bool(re.search(syntax, text))


def tokens(line: str) -> list[Token]:
    return [
        Token(match[0], match.start(), is_word=match["word"] is not None)
        for match in _TOKEN.finditer(line)
        if match[0] != _CONTINUATION
    ]


def survives_the_submitter(entrypoint: str) -> bool:
    """Tell whether it means the same behind the submitter, with any Ray."""
    found = tokens(entrypoint.strip())
    # The submitter's line goes on behind the entrypoint, and a quoted `NAME=value` is a command.
    if re.search(r"""(^|\s)#|^\s*\w+=\S*['"\\]|\\$""", entrypoint):
        return False
    return all(each.literal is not None and not each.is_read_twice for each in found)


def expansions(text: str) -> list[str]:
    """What a shell would replace in a text between double quotes."""
    return list(
        dict.fromkeys(re.findall(r"\$\{[^}]*\}|\$\([^)]*\)|\$[\w$?@*#!-]\w*|`[^`]*`", text))
    )
