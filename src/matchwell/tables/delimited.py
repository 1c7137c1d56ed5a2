"""Parse CSV and its relatives as people save them, at the speed of polars' strict reader.

Irregular quoting is rewritten into regular quoting first, so there is only one parser.
"""

import re

import polars as pl

from matchwell.errors import InputError
from matchwell.tables.header import (
    TOP_ROWS,
    Row,
    extent,
    header_position,
    under_header,
    without_blank_rows,
)

_SEPARATORS = ",;\t|"
# ASCII's own field separator, which typed text does not hold.
_NO_SEPARATOR = "\x1f"
_SAMPLE_CHARACTERS = 64_000

_DECLARATION = re.compile(r'"?sep=([\t -~])"?[,;]*\r?(?:\n|\Z)', re.IGNORECASE)
_QUOTED = r'"[^"]*(?:""[^"]*)*"'
# Once quoting is regular, a line break is inside a cell exactly when it is between two quotes.
_RECORD = re.compile(r'(?:[^"\n]++|"[^"]*+")*+\n')


def read_delimited(text: str, *, name: str, usual_separator: str) -> pl.DataFrame:
    """Return the table in `text`. `usual_separator` is the one that the extension suggests."""
    text = _with_line_feeds(text)
    if declared := _DECLARATION.match(text):
        # Left as a blank line, so that messages count lines as the user's editor does.
        separator, text = declared[1], "\n" + text[declared.end() :]
    else:
        separator = _sniff_separator(text, usual_separator)
    return _parse(text, separator, name)


def _with_line_feeds(text: str) -> str:
    """End lines in LF or CRLF: Excel for Mac writes CR, and careless scripts CR CR LF."""
    if "\r" in text:
        sample = re.sub(_QUOTED, "", text[:_SAMPLE_CHARACTERS])
        if "\r\r\n" in sample:
            text = text.replace("\r\r\n", "\r\n")
        elif sample.count("\r") > 2 * sample.count("\n"):
            text = re.sub(r"\r\n?", "\n", text)
    return text if text.endswith("\n") else text + "\n"


def _sniff_separator(text: str, usual_separator: str) -> str:
    from clevercsv.detect_pattern import pattern_score
    from clevercsv.dialect import SimpleDialect

    # CleverCSV's full detector also rewards cells of familiar types, which makes it split a clean
    # `id,authors` file at the semicolons between authors. Its score for row shapes does not.
    lines = text[:_SAMPLE_CHARACTERS].split("\n")
    sample = "\n".join(line for line in lines[:-1] or lines if line.strip())
    return max(
        dict.fromkeys(usual_separator + _SEPARATORS),
        key=lambda separator: pattern_score(sample, SimpleDialect(separator, '"', "")),
    )


def _parse(typed: str, separator: str, name: str) -> pl.DataFrame:
    text, content = typed, typed.encode()
    if not _has_regular_quotes(content, separator):
        text = _with_regular_quotes(typed, separator, name)
        content = text.encode()
    top, ends = _top_rows(text, separator)
    position = header_position(top)
    if position is None:
        return pl.DataFrame()
    header = top[position]
    if len(header) == 1 and separator != _NO_SEPARATOR:
        # In a list of one column, nobody quotes the comma in `Smith, Ann`.
        return _parse(typed, _NO_SEPARATOR, name)

    header_start = len(text[: ends[position - 1] if position else 0].encode())
    content = content[header_start:]
    try:
        grid = _grid(content, separator, len(header), truncate=False)
    except pl.exceptions.ComputeError:
        _refuse_surplus_cells(text, ends[position], separator, len(header), name)
        grid = _grid(content, separator, len(header), truncate=True)
    if len(header) > 1 and all(label and label.startswith(" ") for label in header[1:]):
        # The header shows that the space belongs to the separator, as in `id, name`.
        grid = grid.with_columns(pl.exclude(grid.columns[0]).str.strip_prefix(" "))
    table = under_header(header, grid)
    # In one column, writers spell a record without a value as "", unlike a blank line.
    return table.drop_nulls() if len(header) == 1 else without_blank_rows(table)


def _has_regular_quotes(content: bytes, separator: str) -> bool:
    if b'"' not in content:
        return True
    between = _in_pattern(separator)
    cell = rf'(?:{_QUOTED}|[^"{between}\n]*)'
    # polars' regular expressions are many times faster than Python's on a whole file.
    whole = pl.Series([content]).cast(pl.String)
    return bool(whole.str.contains(rf"\A(?:{cell}(?:{between}|\r?\n))*\z").item())


def _with_regular_quotes(text: str, separator: str, name: str) -> str:
    """Quote the cells that hold stray quotes, like `12" pizza`, which polars would misread."""
    between = _in_pattern(separator)

    def requote(found: re.Match[str]) -> str:
        if found["quoted"]:
            return found["quoted"]
        stray = found[0]
        if stray.startswith('"') and stray.replace('""', "").count('"') == 1 and stray[-1] != '"':
            line = text.count("\n", 0, found.start()) + 1
            raise InputError(
                f"{name}, line {line}: the cell that starts {stray[:40]!r} has no closing quote. "
                'Close it, and double each quote inside it (""). Was the file cut short?'
            )
        return '"' + stray.replace('"', '""') + '"'

    start, end = rf"(?<![^{between}\n])", rf"(?={between}|\r?\n)"
    quoted = rf' *+(?P<quoted>"[^"]*+(?:""[^"]*+)*+") *+{end}'
    with_stray_quote = rf'[^"{between}\n]*+"[^{between}\n]*?{end}'
    return re.sub(f"{start}(?:{quoted}|{with_stray_quote})", requote, text)


def _top_rows(text: str, separator: str) -> tuple[list[Row], list[int]]:
    """Return the first rows, each at its own length, and where in `text` each one ends."""
    between = _in_pattern(separator)
    cell = re.compile(rf'(?:"((?:[^"]++|"")*+)"|([^{between}\n]*?))(?:{between}|\r?\n)')
    rows: list[Row] = []
    ends: list[int] = []
    filled = 0
    for record in _RECORD.finditer(text):
        row = [quoted.replace('""', '"') or bare for quoted, bare in cell.findall(record[0])]
        rows.append(row)
        ends.append(record.end())
        filled += extent(row) > 0
        if filled == TOP_ROWS:
            break
    return rows, ends


def _grid(content: bytes, separator: str, width: int, *, truncate: bool) -> pl.DataFrame:
    """Return the rows below the first, which is read as data because its names may repeat."""
    return pl.read_csv(
        content,
        separator=separator,
        has_header=False,
        schema={f"field_{place}": pl.String for place in range(width)},
        truncate_ragged_lines=truncate,
    ).slice(1)


def _refuse_surplus_cells(text: str, start: int, separator: str, width: int, name: str) -> None:
    """Accept rows that end in surplus separators, but not a cell that has no column."""
    between = _in_pattern(separator)
    cell = rf'(?:{_QUOTED}|[^"{between}\n]*)'
    row = rf'{cell}(?:{between}{cell}){{0,{width - 1}}}(?:{between}(?:""| *))*\r?\n'
    fitting = re.compile(f"(?:{row})*+").match(text, start)
    end = fitting.end() if fitting else start
    if end < len(text):
        line = text.count("\n", 0, end) + 1
        opening = text[end : end + 80].splitlines()[0]
        raise InputError(
            f"{name}, line {line}: {opening!r} has more cells than the {width} of the header. "
            f"Put quotes around a cell that holds {separator!r}, or add the missing column name."
        )


def _in_pattern(separator: str) -> str:
    """Escape a separator in the one way that Python's and polars' patterns both accept."""
    return f"\\x{ord(separator):02x}"
