"""Rows and pictures as a terminal or a notebook shows them."""

from __future__ import annotations

import os
import warnings
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from landql._landql import print_figure

if TYPE_CHECKING:
    import pyarrow as pa

SHOWN_ROWS = 20
_SHOWN_CHARACTERS = {"text": 60, "html": 2000}


def _cell(value: Any, most: int) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.6g}" if abs(value) < 1e6 else f"{value:.0f}"
    if isinstance(value, list):
        return f"[{', '.join(f'{axis:.3f}' for axis in value[:3])}, … {len(value)} axes]"
    text = "".join(letter if letter.isprintable() else " " for letter in str(value)[: most + 1])
    return text if len(text) <= most else text[: most - 1] + "…"


class Preview:
    """The first rows of a result, which may be all that there are, and its notes."""

    def __init__(self, first: pa.Table, is_all: bool, notes: list[str]) -> None:
        import pyarrow as pa

        self._table = first.slice(0, SHOWN_ROWS)
        self._numeric = [kind in (pa.int64(), pa.float64()) for kind in first.schema.types]
        count = f"{len(first):,} row{'' if len(first) == 1 else 's'}"
        if len(first) > SHOWN_ROWS:
            count = f"the first {SHOWN_ROWS} of {'' if is_all else 'at least '}{count}"
        self._remarks = [count] * any(first.shape) + [f"note: {note}" for note in notes]

    def _lines(self, form: str) -> list[list[str]]:
        """The header, and then each row."""
        columns = zip(self._table.column_names, self._table.columns, strict=True)
        cells = ([name, *column.to_pylist()] for name, column in columns)
        most = _SHOWN_CHARACTERS[form]
        return [[_cell(value, most) for value in line] for line in zip(*cells, strict=True)]

    def text(self) -> str:
        lines = self._lines("text")
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        padded = (
            "  ".join(
                cell.rjust(width) if numeric else cell.ljust(width)
                for cell, width, numeric in zip(line, widths, self._numeric, strict=True)
            ).rstrip()
            for line in lines
        )
        return "\n".join([*padded, *(_cell(remark, 2000) for remark in self._remarks)])

    def html(self) -> str:
        def row(line: list[str], tag: str) -> str:
            sides = ("right" if numeric else "left" for numeric in self._numeric)
            cells = (
                f'<{tag} style="text-align:{side}">{escape(cell)}</{tag}>'
                for cell, side in zip(line, sides, strict=True)
            )
            return f"<tr>{''.join(cells)}</tr>"

        lines = self._lines("html")
        head = "".join(row(line, "th") for line in lines[:1])
        body = "".join(row(line, "td") for line in lines[1:])
        remarks = "<br>".join(map(escape, self._remarks))
        # The classes keep a notebook from reading dollar signs as mathematics.
        return (
            '<div class="tex2jax_ignore mathjax_ignore" style="overflow-x:auto">'
            f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"
            f"<p><small>{remarks}</small></p></div>"
        )


class Picture:
    """A page of HTML that needs no network, or a figure in SVG. A notebook shows it."""

    __module__ = "landql"

    def __init__(self, text: str, is_page: bool) -> None:
        self.text = text
        self._ending = ".html" if is_page else ".svg"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes it to a file: a page as .html, and a figure as .svg, .png or .pdf."""
        ending = Path(path).suffix.lower()
        endings = [".html"] if self._ending == ".html" else [".svg", ".png", ".pdf"]
        if ending not in endings:
            raise ValueError(
                f"this picture is {' or '.join(endings)}; "
                f"plot(interactive={self._ending == '.svg'}) draws the other kind"
            )
        file = Path(path).expanduser()
        # The system would let the superuser write over it.
        if file.exists() and not file.stat().st_mode & 0o222:
            raise PermissionError(f"{file} is read-only, and is left as it is")

        if ending == self._ending:
            file.write_text(self.text, encoding="utf-8")
            return
        printed, note = print_figure(self.text, ending.removeprefix("."))
        if note:
            warnings.warn(note, stacklevel=2)
        file.write_bytes(printed)

    def _repr_html_(self) -> str | None:
        if self._ending != ".html":
            return None
        # The frame keeps the page's script and styles away from the notebook's.
        return (
            f'<iframe sandbox="allow-scripts" srcdoc="{escape(self.text)}" '
            'style="width:100%;height:760px;border:0"></iframe>'
        )

    def _repr_svg_(self) -> str | None:
        return self.text if self._ending == ".svg" else None

    def __repr__(self) -> str:
        return f"<landql.Picture: a notebook shows it, and save('name{self._ending}') writes it>"
