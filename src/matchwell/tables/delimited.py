"""Parse CSV and its relatives as people save them, at the speed of polars' strict reader.

Polars reads a regular file straight from disk. Irregular quoting and line ends are rewritten into
regular ones first, so there is only one parser.
"""

import re
from mmap import mmap
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from matchwell.errors import InputError
from matchwell.tables.decoding import not_text, read_utf8
from matchwell.tables.header import (
    TOP_ROWS,
    Row,
    check_width,
    extent,
    header_position,
    under_header,
    without_blank_rows,
)

_SEPARATORS, _LETTERS = ",;\t|", "abcd"
# ASCII's own field separator, which typed text does not hold.
_NO_SEPARATOR = "\x1f"
_SAMPLE_BYTES = 64_000
_BLOCK_BYTES = 2**20

_DECLARATION = re.compile(rb'"?sep=([\t -~])"?[,;]*\r?(?:\n|\Z)', re.IGNORECASE)
_QUOTED = r'"[^"]*+(?:""[^"]*+)*+"'
_LINE_END = r"\r?(?:\n|\Z)"
# Once quoting is regular, a line break is inside a cell exactly when it is between two quotes.
_RECORD = re.compile(rb'(?:[^"\n]++|"[^"]*+")*+(?:\n|\Z)')


class _Layout(NamedTuple):
    source: Path | bytes
    separator: str
    header: Row
    lines_above: int
    body_start: int


def read_delimited(path: Path, *, usual_separator: str) -> pl.DataFrame:
    """Return the table in a file. `usual_separator` is the one that the extension suggests."""
    layout = _layout(path, usual_separator)
    header = layout.header
    if not extent(header):
        return pl.DataFrame()
    try:
        grid = _grid(layout, truncate=False)
    except pl.exceptions.ComputeError:
        _refuse_surplus_cells(layout, path.name)
        try:
            grid = _grid(layout, truncate=True)
        except pl.exceptions.ComputeError as error:
            raise not_text(path) from error
    if len(header) > 1 and all(label and label.startswith(" ") for label in header[1:]):
        # The header shows that the space belongs to the separator, as in `id, name`.
        grid = grid.with_columns(pl.exclude(grid.columns[0]).str.strip_prefix(" "))
    table = under_header(header, grid)
    # In one column, writers spell a record without a value as "", unlike a blank line.
    return table.drop_nulls() if len(header) == 1 else without_blank_rows(table)


def _layout(path: Path, usual_separator: str) -> _Layout:
    typed = _with_line_feeds(read_utf8(path))
    declared = _DECLARATION.match(typed)
    guess = declared[1].decode() if declared else _sniff_separator(typed) or usual_separator
    # In a list of one column, nobody quotes the comma in `Smith, Ann`.
    for separator in (guess, _NO_SEPARATOR):
        is_regular = _has_regular_quotes(typed, separator)
        content = typed if is_regular else _with_regular_quotes(typed, separator, path.name)
        top, starts = _top_rows(content, separator, path.name)
        if declared:
            top[0] = []
        position = header_position(top) or 0
        if len(top[position]) > 1 or not extent(top[position]):
            break
    source = path if isinstance(content.obj, mmap) else _as_bytes(content)
    lines_above = _line(content, starts[position]) - 1
    return _Layout(source, separator, top[position], lines_above, starts[position + 1])


def _as_bytes(content: memoryview) -> bytes:
    whole = content.obj
    return whole if isinstance(whole, bytes) and len(whole) == len(content) else bytes(content)


def _sample(content: memoryview) -> str:
    """The first lines, without the quoted cells."""
    text = str(content[:_SAMPLE_BYTES], errors="ignore")
    return re.sub(rf"(?<![^{_SEPARATORS} \r\n]){_QUOTED}", "", text)


def _with_line_feeds(content: memoryview) -> memoryview:
    """End lines in LF or CRLF: Excel for Mac writes CR, and careless scripts CR CR LF."""
    sample = _sample(content)
    if "\r\r\n" in sample:
        return memoryview(re.sub(b"\r\r\n", b"\r\n", content))
    if sample.count("\r") > 2 * sample.count("\n"):
        return memoryview(re.sub(b"\r\n?", b"\n", content))
    return content


def _sniff_separator(content: memoryview) -> str | None:
    from clevercsv import Detector

    # Shown the cells, CleverCSV rewards those of familiar types, and splits a clean `id,authors`
    # file at the semicolons between authors. So it sees only the separators, as plain letters.
    shapes = re.sub(f"[^{_SEPARATORS}\n]+", "", _sample(content))
    lines = shapes.translate(str.maketrans(_SEPARATORS, _LETTERS)).split()[: 2 * TOP_ROWS]
    dialect = Detector().detect("\n".join(lines), delimiters=_LETTERS, method="consistency")
    return dict(zip(_LETTERS, _SEPARATORS, strict=True)).get((dialect and dialect.delimiter) or "")


def _has_regular_quotes(content: memoryview, separator: str) -> bool:
    """Whether quotes in turn open and close cells. A doubled one does both."""
    text, count = np.frombuffer(content, np.uint8), 0
    may_precede, may_follow = (
        np.isin(np.arange(256), list(f'"{separator}{ends}'.encode())) for ends in ("\n", "\r\n")
    )
    for start in range(0, len(text), _BLOCK_BYTES):
        quotes = start + np.flatnonzero(text[start : start + _BLOCK_BYTES] == ord('"'))
        # Clipped, a quote at either end of the file is its own neighbour, and passes.
        before = text.take(quotes[count % 2 :: 2] - 1, mode="clip")
        after = text.take(quotes[1 - count % 2 :: 2] + 1, mode="clip")
        if not (may_precede[before].all() and may_follow[after].all()):
            return False
        count += len(quotes)
    return count % 2 == 0


def _with_regular_quotes(content: memoryview, separator: str, name: str) -> memoryview:
    """Quote the cells that hold stray quotes, like `12" pizza`, which polars would misread."""
    between = re.escape(separator)

    def requote(found: re.Match[bytes]) -> bytes:
        if found["quoted"]:
            return found["quoted"]
        stray = found[0]
        is_open = stray.startswith(b'"') and stray.replace(b'""', b"").count(b'"') == 1
        if is_open and not stray.endswith(b'"'):
            raise InputError(
                f"{name}, line {_line(content, found.start())}: the cell that starts "
                f"{str(stray[:40], errors='ignore')!r} has no closing quote. "
                'Close it, and double each quote inside it (""). Was the file cut short?'
            )
        return b'"' + stray.replace(b'"', b'""') + b'"'

    start, end = rf"(?<![^{between}\n])", rf"(?={between}|{_LINE_END})"
    quoted = rf" *+(?P<quoted>{_QUOTED}) *+{end}"
    with_stray_quote = rf'[^"{between}\n]*+"[^{between}\n]*?{end}'
    return memoryview(re.sub(f"{start}(?:{quoted}|{with_stray_quote})".encode(), requote, content))


def _top_rows(content: memoryview, separator: str, name: str) -> tuple[list[Row], list[int]]:
    """Return the first rows, each at its own length, and where each one and the next starts."""
    between = re.escape(separator)
    cell = re.compile(rf'(?:"((?:[^"]++|"")*+)"|([^{between}\n]*+))(?:{between}|\n)')
    rows: list[Row] = []
    starts, filled = [0], 0
    for record in _RECORD.finditer(content):
        line = str(record[0], errors="replace").removesuffix("\n").removesuffix("\r") + "\n"
        row = [quoted.replace('""', '"') or bare for quoted, bare in cell.findall(line)]
        check_width(len(row), name)
        rows.append(row)
        starts.append(record.end())
        filled += extent(row) > 0
        if filled == TOP_ROWS:
            break
    return rows, starts


def _grid(layout: _Layout, *, truncate: bool) -> pl.DataFrame:
    """Return the rows below the header, which is read as data because its names may repeat."""
    return pl.read_csv(
        layout.source,
        separator=layout.separator,
        has_header=False,
        skip_lines=layout.lines_above,
        schema={f"field_{place}": pl.String for place in range(len(layout.header))},
        truncate_ragged_lines=truncate,
        glob=False,
    ).slice(1)


def _refuse_surplus_cells(layout: _Layout, name: str) -> None:
    """Accept rows that end in surplus separators, but not a cell that has no column."""
    source, separator, header, _, start = layout
    content = read_utf8(source) if isinstance(source, Path) else memoryview(source)
    between = re.escape(separator)
    cell = rf'(?:{_QUOTED}|[^"{between}\n]*)'
    row = rf'{cell}(?:{between}{cell}){{0,{len(header) - 1}}}(?:{between}(?:""| *))*{_LINE_END}'
    fitting = re.compile(f"(?:{row})*+".encode()).match(content, start)
    end = fitting.end() if fitting else start
    if end < len(content):
        opening = str(content[end : end + 80], errors="ignore").splitlines()[0]
        raise InputError(
            f"{name}, line {_line(content, end)}: {opening!r} has more cells than the "
            f"{len(header)} of the header. Put quotes around a cell that holds {separator!r}, "
            "or add the missing column name."
        )


def _line(content: memoryview, position: int) -> int:
    return bytes(content[:position]).count(b"\n") + 1
