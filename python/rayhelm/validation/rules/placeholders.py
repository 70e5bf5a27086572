"""Text that someone was meant to replace in a name or an image."""

import re

from rayhelm.api.keys import Keys
from rayhelm.validation.findings import Finding, error, quoted

_PLACEHOLDER = re.compile(
    r"<[^<>]+>|\{[^{}]*\}|\$[A-Za-z_(]|%[s(]|%\w+%|\[[A-Za-z_ -]+\]|__[A-Z][A-Z_]*__|\.\.\.|\?\?\?"
    r"|(?<![A-Za-z])(TODO|FIXME|TBD|XXX+)(?![A-Za-z])"
    r"|(?i:(?<![a-z])(change|replace|fill)[-_ ]?me(?![a-z])|(^|[/:])your[-_ ][a-z])"
)
_LONGEST_NAME = 600


def placeholder(keys: Keys, text: str) -> Finding | None:
    if not _PLACEHOLDER.search(text[:_LONGEST_NAME]):
        return None
    message = f"{quoted(text)} holds an unfilled placeholder."
    return error("placeholder", keys, message, "Put the real value in its place.")
