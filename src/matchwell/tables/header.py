"""Find the header in a grid of text cells, and give every column a name of its own."""

import re
from collections.abc import Sequence
from statistics import median_high

import polars as pl

from matchwell.errors import InputError

Row = Sequence[str | None]

# How many rows at the top are looked at to tell titles from the header.
TOP_ROWS = 50
MOST_COLUMNS = 16_384  # As in Excel.

_DIGIT = re.compile(r"\d")
_NUMBER = re.compile(r"[-+]?\d[\d.,]*")


def check_width(width: int, name: str) -> None:
    if width > MOST_COLUMNS:
        raise InputError(
            f"{name} has {width:,} columns, over the limit of {MOST_COLUMNS:,}. "
            "Check that each record has a row of its own, or remove columns."
        )


def header_position(rows: Sequence[Row]) -> int | None:
    """Return the position of the header among the top rows, or None if all are blank.

    A title is a row that fills at most half the width of the rows below it, or that is narrower
    than they are and set off by a blank row.
    """
    widths = {position: width for position, row in enumerate(rows) if (width := extent(row))}
    if not widths:
        return None
    first = min(widths)
    position = next(position for position in widths if not _is_title(position, widths))
    if _groups_columns(rows[position], [rows[later] for later in widths if later > position]):
        return min(later for later in widths if later > position)
    is_set_off = position - 1 not in widths and position + 1 in widths
    if is_set_off or _could_be_header(rows[position], above=rows[first]):
        return position
    return first


def extent(row: Row) -> int:
    """Return the number of cells up to and including the last one that is filled."""
    return max((place for place, cell in enumerate(row, 1) if cell and cell.strip()), default=0)


def under_header(header: Row, body: pl.DataFrame) -> pl.DataFrame:
    """Name the columns of `body`, and drop those that have neither a name nor a cell."""
    labels = [(label or "").strip() for label in header]
    labels += [""] * (body.width - len(labels))
    return pl.DataFrame(
        [
            column.alias(name)
            for label, name, column in zip(labels, distinct_names(labels), body, strict=False)
            if label or (column.str.strip_chars() != "").any()
        ]
    )


def without_blank_rows(frame: pl.DataFrame) -> pl.DataFrame:
    # Most files have no blank row, which their first column shows without a look at the others.
    if not frame.width or not frame.select(_is_blank(pl.first()).any()).item():
        return frame
    return frame.filter(~pl.all_horizontal(_is_blank(pl.all())))


def usable_name(label: str) -> str:
    """polars takes a name like `^a.*$` for a pattern, even in a column's own methods."""
    return f"{label}_" if label.startswith("^") and label.endswith("$") else label


def with_usable_names(frame: pl.DataFrame) -> pl.DataFrame:
    if all(usable_name(name) == name for name in frame.columns):
        return frame
    return pl.DataFrame(list(map(pl.Series.alias, frame, distinct_names(frame.columns))))


def distinct_names(labels: Sequence[str]) -> list[str]:
    """Call an unnamed third column `column_3`, and a second `phone` column `phone_2`."""
    reserved = set(labels)
    names: dict[str, None] = {}
    for place, label in enumerate(labels, 1):
        name = stem = usable_name(label) or f"column_{place}"
        copy = 1
        while name in names or (name != label and name in reserved):
            copy += 1
            name = f"{stem}_{copy}"
        names[name] = None
    return list(names)


def _is_title(position: int, widths: dict[int, int]) -> bool:
    below = [width for later, width in widths.items() if later > position]
    if not below:
        return False
    width, usual = widths[position], median_high(below)
    return 2 * width <= usual or (width < usual and position + 1 not in widths)


def _groups_columns(row: Row, below: Sequence[Row]) -> bool:
    """Whether `row` holds labels that span several columns, whose names are in the next row."""
    if len(below) < 2:
        return False
    names, *records = below
    if _count_filled(row) > _count_filled(names) - 2:
        return False
    # Words on top of a column of numbers are a name, where anything else might be a record.
    has_digits = [[bool(_DIGIT.search(cell or "")) for cell in record] for record in records]
    return not any(_DIGIT.search(name or "") for name in names) and any(
        name and all(column)
        for name, column in zip(names, zip(*has_digits, strict=False), strict=False)
    )


def _count_filled(row: Row) -> int:
    return sum(bool(cell and cell.strip()) for cell in row)


def _could_be_header(row: Row, *, above: Row) -> bool:
    """Tell a header under a title from a record under a header that lacks some names."""
    cells = [cell for cell in row if cell and cell.strip()]
    is_prose = len(above) == 1 and all(cell.startswith(" ") for cell in cells[1:])  # Lee, Ann
    numbers = sum(bool(_NUMBER.fullmatch(cell.strip())) for cell in cells)
    return not is_prose and 2 * numbers < len(cells)


def _is_blank(cell: pl.Expr) -> pl.Expr:
    return cell.is_null() | (cell.str.strip_chars() == "")
