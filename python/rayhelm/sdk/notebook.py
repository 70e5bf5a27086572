"""How the API's objects show in Jupyter."""

from collections.abc import Iterable, Mapping
from html import escape
from typing import Protocol, TypeVar

Row = Mapping[str, object]
_MOST_ROWS = 200


class _HasRow(Protocol):
    def _row(self) -> Row: ...


_Item = TypeVar("_Item", bound=_HasRow)


class Listing(list[_Item]):
    """A list that shows as a table."""

    def _repr_html_(self) -> str:
        hidden = max(len(self) - _MOST_ROWS, 0)
        note = f"The last {_MOST_ROWS} of {len(self)}." if hidden else "" if self else "None."
        return html([note], [each._row() for each in self[hidden:]])


def html(paragraphs: Iterable[str], *tables: list[Row]) -> str:
    """The classes keep Jupyter from reading a command's dollar signs as mathematics."""
    parts = [f"<p>{escape(each)}</p>" for each in paragraphs if each]
    parts += (_table(rows) for rows in tables if rows)
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _table(rows: list[Row]) -> str:
    body = "".join(_line("td", each.values()) for each in rows)
    return f"<table><thead>{_line('th', rows[0])}</thead><tbody>{body}</tbody></table>"


def _line(tag: str, cells: Iterable[object]) -> str:
    texts = ("" if each is None else escape(str(each)) for each in cells)
    return "<tr>" + "".join(f'<{tag} style="text-align:left">{x}</{tag}>' for x in texts) + "</tr>"
