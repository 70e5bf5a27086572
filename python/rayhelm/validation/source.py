"""Reads YAML as Helm does, and keeps the line of every key."""

import base64
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import yaml

from rayhelm.api.keys import Keys
from rayhelm.api.quantity import scalar_text
from rayhelm.errors import InvalidInput
from rayhelm.validation.findings import Finding, error, quoted, warning
from rayhelm.validation.scalars import Scalar, plain_scalar

MAX_BYTES = 2**20
MAX_DEPTH = 64
MAX_ALIASES = 5_000
MAX_VALUES = 200_000

_TYPED_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("bool", "int", "float", "null")}
_BINARY_TAG = "tag:yaml.org,2002:binary"
_ESCAPED_SLASH = re.compile(r"(?<!\\)(\\\\)*\\/")
_NO_BREAK_SPACE = "\N{NO-BREAK SPACE}"
_TEMPLATE = re.compile(r"^[^#\"']*(\{\{|\{%|<%)")


class SourceError(InvalidInput):
    """A file that cannot be read at all."""

    def __init__(self, code: str, file: str, line: int | None, message: str, fix: str) -> None:
        super().__init__(f"{file}:{line}: {message} {fix}" if line else f"{file}: {message} {fix}")
        self.finding = Finding("error", code, "", line, message, fix, file)


@dataclass(frozen=True)
class Document:
    file: str
    data: Any
    lines: dict[Keys, int]
    """The line of each key and list entry. One reached through an alias has its anchor's line."""
    findings: list[Finding] = field(default_factory=list)
    """Faults that leave the data readable. Of a duplicate key, `data` has the last value."""

    def line_of(self, keys: Keys) -> int:
        """Return the line of a place, or of the nearest one around it that the file has."""
        return self.lines[keys[: self.depth_of(keys)]]

    def depth_of(self, keys: Keys) -> int:
        """Return how many of the keys the file has."""
        return next(depth for depth in range(len(keys), -1, -1) if keys[:depth] in self.lines)

    def locate(self, finding: Finding) -> Finding:
        return replace(finding, file=self.file, line=self.line_of(finding.keys))


def read_documents(data: bytes, file: str) -> list[Document]:
    """Return the documents that are not empty, or raise SourceError."""
    if len(data) > MAX_BYTES:
        message = "The file is larger than 1 MiB, which is all that a Helm release holds."
        raise SourceError("input-too-large", file, None, message, "Split it, or trim it.")
    reader = _Reader(data, file)
    try:
        return [document for document in reader.documents() if document.data is not None]
    except yaml.MarkedYAMLError as fault:
        raise reader.syntax_error(fault) from None
    except yaml.reader.ReaderError as fault:
        line = data[: fault.position].count(b"\n") + 1
        message = f"This is not YAML text: {fault.reason}."
        raise SourceError("invalid-yaml", file, line, message, "Save it as UTF-8.") from None


@dataclass(frozen=True, slots=True)
class _Node:
    line: int
    value: Any
    """A scalar, a list of nodes, or a map of nodes. Aliases share it."""
    size: int = 1
    height: int = 0


class _Reader:
    """Builds from the parser's events, so that a limit stops it before any alias is expanded."""

    def __init__(self, data: bytes, file: str) -> None:
        self._data = data
        self._file = file
        # libyaml, of which Helm's parser is a port.
        self._events: Iterator[Any] = yaml.parse(data, Loader=yaml.CSafeLoader)
        self._anchors: dict[str, _Node] = {}
        self._findings: list[Finding] = []
        self._in_flow = False
        self._aliases = 0
        self._values = 0

    def documents(self) -> Iterator[Document]:
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                self._anchors, self._findings = {}, []
                if event.version not in (None, (1, 1)):
                    self._helm_refuses((), event, "any %YAML version but 1.1", "Remove the line.")
                root = self._node(next(self._events), ())
                lines: dict[Keys, int] = {}
                yield Document(self._file, _expand(root, (), lines), lines, self._findings)

    def syntax_error(self, fault: yaml.MarkedYAMLError) -> SourceError:
        marks = [mark.line + 1 for mark in (fault.context_mark, fault.problem_mark) if mark]
        for line in reversed(marks):
            if _TEMPLATE.search(self._text_of(line)):
                return self._template_error(line)
        # After an unclosed quote or a missing colon, the parser gives up some lines later.
        scanning = isinstance(fault, yaml.scanner.ScannerError)
        line = marks[0] if scanning else marks[-1]
        start = f" from line {marks[0]}" if marks[0] != line else ""
        context = f" {fault.context}{start}" if fault.context else ""
        fix = "Check the indentation, the colons and the quotes here."
        if "\t" in self._text_of(marks[-1]):
            line, fix = marks[-1], "Indent with spaces, not tabs."
        elif any(_NO_BREAK_SPACE in self._text_of(near) for near in (line - 1, line)):
            fix = "Replace the no-break spaces on this line or the one above with plain ones."
        elif self._text_of(line).startswith("```"):
            fix = "Remove the Markdown fence."
        return self._invalid(line, f"Invalid YAML: {fault.problem}{context}.", fix)

    def _node(self, event: Any, keys: Keys) -> _Node:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            node = self._alias(str(event.anchor), line)
            self._count(node.size, len(keys) + node.height, line)
            return node
        self._count(1, len(keys), line)
        if isinstance(event, yaml.ScalarEvent):
            self._check_portable(event, keys)
            node = _Node(line, self._scalar(event, line))
        else:
            outer, self._in_flow = self._in_flow, bool(event.flow_style)
            value = (
                self._map(keys) if isinstance(event, yaml.MappingStartEvent) else self._list(keys)
            )
            self._in_flow = outer
            children = value.values() if isinstance(value, dict) else value
            size = 1 + sum(child.size for child in children)
            height = 1 + max((child.height for child in children), default=0)
            node = _Node(line, value, size, height)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _list(self, keys: Keys) -> list[_Node]:
        return [self._node(event, (*keys, i)) for i, event in enumerate(self._children())]

    def _map(self, keys: Keys) -> dict[str, _Node]:
        nodes: dict[str, _Node] = {}
        written: dict[str, int] = {}
        for event in self._children():
            line = event.start_mark.line + 1
            key = self._key(self._node(event, (*keys, "?")), line)
            place = (*keys, key)
            value = self._node(next(self._events), place)
            if key == "<<" and isinstance(event, yaml.ScalarEvent) and event.implicit[0]:
                # Unlike the YAML standard, Helm lets a merge override the keys above it.
                nodes.update(self._merged(value, line))
                continue
            if isinstance(event, yaml.ScalarEvent) and not event.tag and key != event.value:
                message = f"Helm reads the bare key {event.value} as {quoted(key)}."
                self._note(line, warning("changed-key", place, message, f'Write "{event.value}".'))
            if key in written:
                message = f"{quoted(key)} is also set on line {written[key]}, and only one counts."
                self._note(line, error("duplicate-key", place, message, "Keep one of the two."))
            if key.startswith(_NO_BREAK_SPACE):
                message = "No-break spaces do not indent, so they became part of this key."
                self._note(line, error("misspelled-key", place, message, "Use plain spaces."))
            written[key] = line
            nodes[key] = _Node(line, value.value, value.size, value.height)
        return nodes

    def _key(self, node: _Node, line: int) -> str:
        if isinstance(node.value, str | int | float):
            return scalar_text(node.value)
        if _TEMPLATE.search(self._text_of(line)):
            raise self._template_error(line)
        raise self._invalid(line, "A key must be text, not null, a map or a list.", "Quote it.")

    def _merged(self, node: _Node, line: int) -> dict[str, _Node]:
        sources = node.value if isinstance(node.value, list) else [node]
        if not all(isinstance(source.value, dict) for source in sources):
            message = "`<<` merges only a map or a list of maps."
            raise self._invalid(line, message, "Point it at the anchor of a map.")
        return {key: item for source in reversed(sources) for key, item in source.value.items()}

    def _scalar(self, event: Any, line: int) -> Scalar:
        try:
            if event.tag == _BINARY_TAG:
                return base64.b64decode(event.value).decode(errors="replace")
            if event.tag not in _TYPED_TAGS and (event.tag or not event.implicit[0]):
                return str(event.value)
            value = plain_scalar(event.value)
            if event.tag and isinstance(value, str):
                raise ValueError(value)
        except ValueError:
            kind = event.tag.rpartition(":")[2] if event.tag else "number"
            message = f"Helm cannot read {quoted(event.value)} as a value of the type {kind}."
            raise self._invalid(line, message, "Correct it, or quote it with no tag.") from None
        return value

    def _check_portable(self, event: Any, keys: Keys) -> None:
        """Helm's parser descends from an older libyaml, which lacks these two forms."""
        if self._in_flow and not event.style and "?" in event.value:
            self._helm_refuses(keys, event, "a bare ? inside [] or {}", "Quote the value.")
        if event.style == '"' and "/" in event.value:
            start, end = event.start_mark, event.end_mark
            written = self._lines[start.line : end.line + 1] or [""]
            written[-1] = written[-1][: end.column]
            if _ESCAPED_SLASH.search("\n".join(written), start.column):
                self._helm_refuses(keys, event, "the escape \\/", "Write a plain /.")

    def _helm_refuses(self, keys: Keys, event: Any, form: str, fix: str) -> None:
        finding = error("invalid-yaml", keys, f"Helm does not read {form}.", fix)
        self._note(event.start_mark.line + 1, finding)

    def _note(self, line: int, finding: Finding) -> None:
        self._findings.append(replace(finding, file=self._file, line=line))

    def _alias(self, anchor: str, line: int) -> _Node:
        self._aliases += 1
        if self._aliases > MAX_ALIASES:
            raise self._too_large(line, f"The file has more than {MAX_ALIASES:,} aliases.")
        if anchor not in self._anchors:
            message = f"The alias *{anchor} has no finished anchor above it."
            raise self._invalid(line, message, f"Define &{anchor} first, or quote the text.")
        return self._anchors[anchor]

    def _count(self, values: int, depth: int, line: int) -> None:
        self._values += values
        if depth > MAX_DEPTH:
            raise self._too_large(line, f"The file is nested deeper than {MAX_DEPTH} levels.")
        if self._values > MAX_VALUES:
            message = f"With its aliases expanded, the file has more than {MAX_VALUES:,} values."
            raise self._too_large(line, message)

    @cached_property
    def _lines(self) -> list[str]:
        return self._data.decode("utf-8-sig", errors="replace").splitlines()

    def _text_of(self, line: int) -> str:
        return "".join(self._lines[line - 1 : line])

    def _invalid(self, line: int, message: str, fix: str) -> SourceError:
        return SourceError("invalid-yaml", self._file, line, message, fix)

    def _too_large(self, line: int, message: str) -> SourceError:
        return SourceError("input-too-large", self._file, line, message, "Simplify it.")

    def _template_error(self, line: int) -> SourceError:
        message = f"This is an unrendered template: {quoted(self._text_of(line).strip())}."
        fix = "Render it first, or quote the value if the braces are meant as text."
        return SourceError("unrendered-template", self._file, line, message, fix)


def _expand(node: _Node, keys: Keys, lines: dict[Keys, int]) -> Any:
    lines[keys] = node.line
    if isinstance(node.value, dict):
        return {key: _expand(item, (*keys, key), lines) for key, item in node.value.items()}
    if isinstance(node.value, list):
        return [_expand(item, (*keys, i), lines) for i, item in enumerate(node.value)]
    return node.value
