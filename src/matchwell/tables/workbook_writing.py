"""Write a table as an Excel workbook in which no value changes."""

import io
from datetime import datetime
from typing import Any

import polars as pl

from matchwell.errors import InputError
from matchwell.tables.spelling import spell_column

_MOST_ROWS = 1_048_575  # Below the header.
_MOST_COLUMNS = 16_384
_MOST_CHARACTERS = 32_767
_MOST_EXACT_INTEGER = 10**15 - 1
# Excel has no dates before 1900, and gets that year's calendar wrong.
_FIRST_YEAR = 1901


def workbook_bytes(frame: pl.DataFrame, *, name: str) -> bytes:
    import xlsxwriter

    _refuse_beyond(frame.height, _MOST_ROWS, "rows below its header", name)
    _refuse_beyond(frame.width, _MOST_COLUMNS, "columns", name)
    columns = [column if _excel_holds(column) else spell_column(column) for column in frame]
    for column in columns:
        if column.dtype == pl.String:
            longest = column.str.len_chars().fill_null(0).to_numpy().max(initial=0)
            what = f"characters in a cell (see column {column.name!r})"
            _refuse_beyond(int(longest), _MOST_CHARACTERS, what, name)

    output = io.BytesIO()
    with xlsxwriter.Workbook(output, {"in_memory": True, "use_zip64": True}) as book:
        # The time of writing would make the same table give different bytes.
        book.set_properties({"created": datetime(2000, 1, 1)})
        sheet = book.add_worksheet()
        sheet.add_write_handler(str, _write_text)
        sheet.freeze_panes(1, 0)
        sheet.write_row(0, 0, frame.columns, book.add_format({"bold": True}))
        for place, column in enumerate(columns):
            style = book.add_format({"num_format": _number_format(column.dtype)})
            width = {pl.Datetime: 20, pl.String: 24}.get(column.dtype.base_type(), 14)
            sheet.set_column(place, place, width, style)
            # By way of text, or a 32-bit 0.1 would become 0.100000001490116.
            values = spell_column(column).cast(pl.Float64) if column.dtype.is_float() else column
            sheet.write_column(1, place, values.to_list())
    return output.getvalue()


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


def _write_text(sheet: Any, row: int, column: int, text: str, style: Any = None) -> int:
    """Write text as text, where xlsxwriter would see a formula, a link or markup."""
    if text.startswith("<r>") and text.endswith("</r>"):
        # xlsxwriter takes this for its own rich text, and would copy it in as raw XML.
        return int(sheet.write_rich_string(row, column, text[0], text[1], text[2:]))
    return int(sheet.write_string(row, column, text, style)) if text else 0
