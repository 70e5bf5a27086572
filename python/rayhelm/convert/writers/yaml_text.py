"""Writes YAML that Helm, kubectl and PyYAML all read alike."""

import re
from collections.abc import Iterable
from typing import Any

import yaml

from rayhelm.api.merge import Json, without_nulls
from rayhelm.validation.scalars import plain_scalar

_TEXT = "tag:yaml.org,2002:str"
_QUANTITY = re.compile(r"\d+(\.\d+)?(m|k|[KMGTP]i?)", re.ASCII)
_PRINTABLE_LINES = re.compile(r"[ -~\n]*")


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def ignore_aliases(self, data: Any) -> bool:
        return True


def _text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    # Parsers disagree on what else a scalar could be, unless it starts like a word or a path.
    is_word = re.match(r"[A-Za-z/]", text) and isinstance(plain_scalar(text), str)
    style: str | None = None if is_word or _QUANTITY.fullmatch(text) else '"'
    if "\n" in text and _PRINTABLE_LINES.fullmatch(text) and text[0] not in " \n":
        style = "|" if not text.endswith("\n\n") else '"'
    elif not text.isprintable():
        style = '"'
    return dumper.represent_scalar(_TEXT, text, style)


def _number(dumper: _Dumper, number: float) -> yaml.ScalarNode:
    if number.is_integer() and abs(number) < 2**63:
        return dumper.represent_int(int(number))
    return dumper.represent_float(number)


_Dumper.add_representer(str, _text)
_Dumper.add_representer(float, _number)


def yaml_text(documents: Iterable[Json]) -> str:
    plain = [without_nulls(document) for document in documents]
    return yaml.dump_all(plain, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**20)
