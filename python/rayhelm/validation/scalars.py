"""What an unquoted YAML scalar means to Helm, whose parser differs from PyYAML's."""

import re

Scalar = str | int | float | bool | None


def _spellings(*words: str) -> set[str]:
    return {spelling for word in words for spelling in (word, word.title(), word.upper())}


_WORDS: dict[str, Scalar] = {
    **dict.fromkeys(_spellings("y", "yes", "true", "on"), True),
    **dict.fromkeys(_spellings("n", "no", "false", "off"), False),
    **dict.fromkeys(_spellings("", "~", "null"), None),
}
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_PREFIXED = re.compile(r"[-+]?0(x[0-9a-f]+|o[0-7]+|b[01]+)", re.IGNORECASE)
_OCTAL = re.compile(r"[-+]?0[0-7]+")
_DECIMAL = re.compile(r"[-+]?(\.\d+|\d+(\.\d*)?)([eE][-+]?\d+)?", re.ASCII)
_LARGEST_WHOLE = 2**64


def plain_scalar(text: str) -> Scalar:
    """Dates and `1:30` stay text. Raises ValueError for the numbers that JSON cannot hold."""
    if text in _WORDS:
        return _WORDS[text]
    if _NOT_FINITE.fullmatch(text):
        raise ValueError(text)
    if text[0] not in "+-.0123456789" or text.startswith("._"):
        return text
    digits = text.replace("_", "")
    base = 0 if _PREFIXED.fullmatch(digits) else 8 if _OCTAL.fullmatch(digits) else None
    if base is not None and abs(whole := int(digits, base)) < _LARGEST_WHOLE:
        return _as_helm_keeps(float(whole))
    if _DECIMAL.fullmatch(digits) and abs(number := float(digits)) != float("inf"):
        return _as_helm_keeps(number)
    return text


def _as_helm_keeps(number: float) -> int | float:
    """Helm holds every number as a float, so it cannot tell `2.0` from `2`."""
    return int(number) if number.is_integer() and abs(number) < _LARGEST_WHOLE else number
