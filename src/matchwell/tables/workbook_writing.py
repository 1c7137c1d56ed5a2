"""Write a table as an Excel workbook in which no value changes.

xlsxwriter makes the workbook with its header and formats. It would take a Python call for each
cell, so polars spells the rows below the header.
"""

import io
import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any
from zipfile import ZIP64_LIMIT, ZIP_DEFLATED, ZipFile

import polars as pl

from matchwell.errors import InputError
from matchwell.tables.spelling import spell_column

_MOST_ROWS = 1_048_575  # Below the header.
_MOST_COLUMNS = 16_384
_MOST_CHARACTERS = 32_767
_MOST_EXACT_INTEGER = 10**15 - 1
# Excel has no dates before 1900, and gets that year's calendar wrong.
_FIRST_YEAR = 1901
_DAYS_TO_1970 = 25_569
_CELLS_PER_WRITE = 500_000
_SHEET = "xl/worksheets/sheet1.xml"
# XML has no form for most control characters, and readers turn a bare CR into LF.
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"} | {
    chr(code): f"_x{code:04X}_" for code in (*range(9), *range(11, 32), 0xFFFE, 0xFFFF)
}


def workbook_bytes(frame: pl.DataFrame, *, name: str) -> bytes:
    _refuse_beyond(frame.height, _MOST_ROWS, "rows below its header", name)
    _refuse_beyond(frame.width, _MOST_COLUMNS, "columns", name)
    columns = [column if _excel_holds(column) else spell_column(column) for column in frame]
    most_bytes = 100 * frame.height * frame.width
    for column in columns:
        if column.dtype == pl.String:
            lengths = column.str.len_chars().fill_null(0).to_numpy()
            what = f"characters in a cell (see column {column.name!r})"
            _refuse_beyond(int(lengths.max(initial=0)), _MOST_CHARACTERS, what, name)
            most_bytes += len("_x0000_") * int(lengths.sum())

    output, (outline, styles) = io.BytesIO(), _outline(columns)
    with ZipFile(outline) as parts, ZipFile(output, "w", ZIP_DEFLATED, compresslevel=2) as book:
        for part in parts.namelist():
            # Some spreadsheets cannot open the 64-bit form, so only huge sheets get it.
            with book.open(part, "w", force_zip64=most_bytes > ZIP64_LIMIT) as file:
                if part != _SHEET:
                    file.write(parts.read(part))
                    continue
                head, tail = parts.read(part).split(b"</sheetData>")
                file.write(re.sub(b'(?<=<dimension ref=")[^"]*', _extent(frame), head))
                file.writelines(_rows(pl.DataFrame(columns), styles))
                file.write(b"</sheetData>" + tail)
    return output.getvalue()


def _extent(frame: pl.DataFrame) -> bytes:
    from xlsxwriter.utility import xl_range

    return str(xl_range(0, 0, frame.height, frame.width - 1)).encode()


def _outline(columns: Sequence[pl.Series]) -> tuple[io.BytesIO, list[int]]:
    """A workbook of only the header, and the number of each column's style."""
    import xlsxwriter

    output, formats = io.BytesIO(), [_number_format(column.dtype) for column in columns]
    with xlsxwriter.Workbook(output, {"in_memory": True}) as book:
        # The time of writing would make the same table give different bytes.
        book.set_properties({"created": datetime(2000, 1, 1)})
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        sheet.freeze_panes(1, 0)
        styles = {each: book.add_format({"num_format": each}) for each in dict.fromkeys(formats)}
        for place, column in enumerate(columns):
            width = {pl.Datetime: 20, pl.String: 24}.get(column.dtype.base_type(), 14)
            sheet.set_column(place, place, width, styles[formats[place]])
            _write_name(sheet, place, column.name, bold)
    return output, [styles[each].xf_index or 0 for each in formats]


def _rows(frame: pl.DataFrame, styles: Sequence[int]) -> Iterator[bytes]:
    from xlsxwriter.utility import xl_col_to_name

    step = _CELLS_PER_WRITE // frame.width
    for start in range(0, frame.height, step):
        part = frame.slice(start, step)
        row = pl.int_range(start + 2, start + 2 + part.height, eager=True).cast(pl.String)
        cells = [
            f'<c r="{xl_col_to_name(place)}' + row + f'" s="{style}"' + _content(column) + "</c>"
            for place, (column, style) in enumerate(zip(part, styles, strict=True))
        ]
        rows = pl.concat_str('<row r="' + row + '">', *cells, pl.lit("</row>"), ignore_nulls=True)
        yield pl.select(rows.str.join("")).item().encode()


def _content(column: pl.Series) -> pl.Series:
    """Each cell's XML from its type on; null for an empty cell."""
    if column.dtype == pl.String:
        text = column.set((column == "").fill_null(False), None)
        # Text that looks like an escape has its own underscore escaped.
        text = text.str.replace_all("_x[0-9A-Fa-f]{4}_", "_x005F$0").str.replace_many(_ESCAPES)
        return ' t="inlineStr"><is><t xml:space="preserve">' + text + "</t></is>"
    if column.dtype == pl.Boolean:
        return ' t="b"><v>' + column.cast(pl.UInt8).cast(pl.String) + "</v>"
    if column.dtype.is_temporal():
        column = column.dt.epoch("us") / 86_400e6 + _DAYS_TO_1970
    return "><v>" + spell_column(column) + "</v>"


def _refuse_beyond(count: int, limit: int, what: str, name: str) -> None:
    if count > limit:
        raise InputError(
            f"Cannot write {name}: Excel allows {limit:,} {what}, and this table has {count:,}. "
            "Write a .csv or .parquet file instead."
        )


def _excel_holds(column: pl.Series) -> bool:
    """Whether Excel has a type for these values that does not round or shift any of them."""
    dtype = column.dtype
    if dtype.is_integer() or dtype.is_float():
        numbers = column.cast(pl.Float64).fill_nan(None)
        return not (numbers.abs() > _MOST_EXACT_INTEGER).any()
    if dtype == pl.Date or (isinstance(dtype, pl.Datetime) and not dtype.time_zone):
        return not (column.dt.year() < _FIRST_YEAR).any()
    return dtype in (pl.String, pl.Boolean)


def _number_format(dtype: pl.DataType) -> str:
    if dtype.is_integer():
        return "0"  # The general format shows long ids as 1.23E+11.
    formats = {pl.Date: "yyyy-mm-dd", pl.Datetime: "yyyy-mm-dd hh:mm:ss", pl.String: "@"}
    return formats.get(dtype.base_type(), "General")


def _write_name(sheet: Any, place: int, name: str, style: Any) -> None:
    if name.startswith("<r>") and name.endswith("</r>"):
        # xlsxwriter takes this for its own rich text, and would copy it in as raw XML.
        sheet.write_rich_string(0, place, name[0], name[1], name[2:])
    else:
        sheet.write_string(0, place, name, style)
