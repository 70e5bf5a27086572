"""Makes Python source small enough to travel. Each line keeps its number, for tracebacks."""

import ast
import functools
import io
import re
import tokenize
from collections.abc import Iterator

_INDENT = re.compile(r"^(?:    )+", re.MULTILINE)


@functools.cache
def stripped(text: str) -> str:
    """Without comments and docstrings."""
    lines = [line.removesuffix("\n") for line in io.StringIO(text, newline=None)]
    for token in tokenize.generate_tokens(io.StringIO(text, newline=None).readline):
        if token.type == tokenize.COMMENT:
            row, column = token.start
            lines[row - 1] = lines[row - 1][:column].rstrip()
    if "__doc__" not in text:
        for docstring, is_alone in _docstrings(ast.parse(text)):
            first, last = docstring.lineno - 1, docstring.end_lineno or docstring.lineno
            indent = lines[first].encode()[: docstring.col_offset].decode()
            rest = lines[last - 1].encode()[docstring.end_col_offset :]
            if not indent.strip() and not rest:
                lines[first:last] = [f"{indent}..." if is_alone else ""] + [""] * (last - first - 1)
    return "".join(f"{line}\n" for line in lines)


def compacted(text: str) -> str:
    """Without types, and indented by one space, also within its strings."""
    return _INDENT.sub(lambda found: " " * (len(found[0]) // 4), without_types(text))


@functools.cache
def without_types(text: str) -> str:
    """Stripped, and with no types in its signatures. A class keeps them, as a model needs."""
    text = stripped(text)
    lines = [line.encode() for line in text.split("\n")]
    for hint in sorted(_hints(ast.parse(text)), key=lambda each: -each.col_offset):
        line = lines[hint.lineno - 1]
        if hint.end_lineno == hint.lineno:
            before = line[: hint.col_offset].removesuffix(b" -> ").removesuffix(b": ")
            lines[hint.lineno - 1] = before + line[hint.end_col_offset :]
    return b"\n".join(lines).decode()


def _hints(tree: ast.Module) -> Iterator[ast.expr]:
    for node in ast.walk(tree):
        if isinstance(node, ast.arg) and node.annotation:
            yield node.annotation
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.returns:
            yield node.returns


def _docstrings(tree: ast.Module) -> Iterator[tuple[ast.stmt, bool]]:
    """Those of attributes too. With each, whether its block would be empty without them."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            texts = [each for each in node.body if _is_text(each)]
            yield from ((each, len(texts) == len(node.body)) for each in texts)


def _is_text(statement: ast.stmt) -> bool:
    value = statement.value if isinstance(statement, ast.Expr) else None
    return isinstance(value, ast.Constant) and isinstance(value.value, str)
