"""Read one sheet of an Excel workbook as text."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from matchwell.errors import InputError
from matchwell.tables.header import TOP_ROWS, header_position, under_header, without_blank_rows
from matchwell.tables.spelling import spell_column

if TYPE_CHECKING:
    from fastexcel import DType, ExcelReader

_EXCEL_DIGITS = 15
# Excel has no dates or times as such: a date is at midnight, and a time is on day zero.
_FILLER = r"^1899-12-31 | 00:00:00$"
_TIMESTAMP_WITH_FILLER = r"^(?:1899-12-31 \d\d:\d\d:[\d.]+|\d{4}-\d\d-\d\d 00:00:00)$"


def read_workbook(path: Path, *, sheet: str | None) -> pl.DataFrame:
    import fastexcel

    try:
        book = fastexcel.read_excel(path)
        chosen = _only_sheet(book, path) if sheet is None else _named_sheet(book, sheet, path)
        grid = _cells(book, chosen)
    except fastexcel.FastExcelError as error:
        raise InputError(
            f"{path.name} is not a readable xlsx workbook: it is damaged, has a password or is "
            "in another format. Open it in a spreadsheet and save it again as xlsx or CSV."
        ) from error
    position = header_position(grid.head(2 * TOP_ROWS).rows())
    if position is None:
        return pl.DataFrame()
    return without_blank_rows(under_header(grid.row(position), grid.slice(position + 1)))


def _only_sheet(book: ExcelReader, path: Path) -> str | int:
    if len(book.sheet_names) == 1:
        return 0
    sheets = (book.load_sheet(name, header_row=None, dtypes="string") for name in book.sheet_names)
    filled = [sheet for sheet in sheets if sheet.height]
    # Hidden sheets hold a workbook's machinery, such as the choices of its drop-down lists.
    names = [sheet.name for sheet in filled if sheet.visible == "visible"]
    names = names or [sheet.name for sheet in filled]
    if len(names) > 1:
        raise InputError(
            f"{path.name} has several sheets: {', '.join(map(repr, names))}. "
            f"Choose one by writing the path as '{path}#{names[0]}'."
        )
    return names[0] if names else 0


def _named_sheet(book: ExcelReader, wanted: str, path: Path) -> str:
    for name in sorted(book.sheet_names, key=lambda name: name != wanted):
        if name.strip().casefold() == wanted.strip().casefold():
            return name
    raise InputError(
        f"{path.name} has no sheet {wanted!r}. "
        f"Use one of: {', '.join(map(repr, book.sheet_names))}."
    )


def _cells(book: ExcelReader, sheet: str | int) -> pl.DataFrame:
    """Return the sheet's cells as text, each spelled by its own type and not its column's."""

    def cells_as(dtype: DType) -> pl.DataFrame:
        return book.load_sheet(sheet, header_row=None, dtypes=dtype).to_polars()

    text = cells_as("string")
    columns = list(map(_with_all_digits, text, cells_as("float")))
    if any(column.str.contains(_TIMESTAMP_WITH_FILLER).any() for column in columns):
        columns = list(map(_without_filler, columns, cells_as("datetime")))
    return pl.DataFrame(columns)


def _with_all_digits(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """Restore the digits that fastexcel drops by rounding to nine decimals."""
    numbers = numbers.round_sig_figs(_EXCEL_DIGITS)
    was_rounded = text.cast(pl.Float64, strict=False).round_sig_figs(_EXCEL_DIGITS) != numbers
    return spell_column(numbers).zip_with(was_rounded.fill_null(False), text)


def _without_filler(text: pl.Series, timestamps: pl.Series) -> pl.Series:
    return text.str.replace(_FILLER, "").zip_with(timestamps.is_not_null(), text)
