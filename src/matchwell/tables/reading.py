"""Turn whatever the user has, a file or a data frame, into a `Table`."""

import os
import sys
from pathlib import Path
from typing import Any

import polars as pl

from matchwell.errors import InputError
from matchwell.tables.decoding import not_text, read_utf8
from matchwell.tables.delimited import read_delimited
from matchwell.tables.formats import format_of, split_sheet
from matchwell.tables.frames import from_arrow, from_pandas
from matchwell.tables.header import check_width, with_usable_names
from matchwell.tables.json_lines import read_json_lines
from matchwell.tables.spelling import spell_frame
from matchwell.tables.table import Kind, Table
from matchwell.tables.workbook import read_workbook


def read_table(source: object, *, name: str = "table", sheet: str | None = None) -> Table:
    """Read a path, or a pandas, polars or Arrow table.

    Messages call a file by its own name and a data frame by `name`. `sheet` chooses the sheet
    of a workbook whose path does not, and is ignored for anything else.
    """
    if isinstance(source, Table):
        return source
    if isinstance(source, str | os.PathLike):
        path, own_sheet = split_sheet(source)
        return _read_file(path, own_sheet or sheet)
    original, kind = _from_frame(source, name)
    if not original.width:
        raise InputError(f"{name} has no columns. Pass a table with at least one.")
    check_width(original.width, name)
    frame: Any = source
    keeps_index = kind == "pandas" and original.width == frame.shape[1]
    return Table(
        name, spell_frame(original), original, kind, index=frame.index if keeps_index else None
    )


def _from_frame(source: object, name: str) -> tuple[pl.DataFrame, Kind]:
    if isinstance(source, pl.DataFrame):
        return with_usable_names(source), "polars"
    if isinstance(source, pl.LazyFrame):
        return with_usable_names(source.collect()), "polars"
    # Whoever holds such a table has imported its library already; nobody else should wait for it.
    if (pandas := sys.modules.get("pandas")) and isinstance(source, pandas.DataFrame):
        return from_pandas(source), "pandas"
    if (arrow := sys.modules.get("pyarrow")) and isinstance(source, arrow.Table):
        return from_arrow(source), "arrow"
    raise InputError(
        f"Cannot read {name} from a {type(source).__name__}. "
        "Pass a path, a pandas or polars DataFrame, or an Arrow Table."
    )


def _read_file(path: Path, sheet: str | None) -> Table:
    if parts := sorted(path.glob("*.parquet")):  # A folder, as Spark writes one.
        original = pl.concat(map(_read_parquet, parts), how="diagonal_relaxed")
        return Table(path.name, spell_frame(original), original, "polars", path)
    try:
        original = _parse_file(path, sheet)
    except FileNotFoundError as error:
        raise InputError(f"There is no file {path}. Check its name and folder.") from error
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror or error}. Give a file that you can open."
        ) from error
    name = f"{path.name}#{sheet}" if sheet and format_of(path) == "xlsx" else path.name
    if not original.width:
        raise InputError(f"{name} is empty. It needs a header that names its columns.")
    check_width(original.width, name)
    cells = spell_frame(original)
    return Table(name, cells, original if format_of(path) == "parquet" else cells, "polars", path)


def _parse_file(path: Path, sheet: str | None) -> pl.DataFrame:
    # Opened first, so that a missing file or a folder gets the same message in every format.
    if not path.is_fifo():
        path.open("rb").close()
    match format_of(path):
        case "parquet":
            return _read_parquet(path)
        case "xlsx":
            return read_workbook(path, sheet=sheet)
        case "jsonl":
            return read_json_lines(_text(path), name=path.name)
        case other:
            return read_delimited(path, usual_separator="\t" if other == "tsv" else ",")


def _read_parquet(path: Path) -> pl.DataFrame:
    try:
        return with_usable_names(pl.read_parquet(path, glob=False))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(
            f"{path.name} is not a readable Parquet file ({str(error).splitlines()[0]}). "
            "Export it again, or give it the extension of its real format."
        ) from error


def _text(path: Path) -> str:
    try:
        return str(read_utf8(path), "utf-8")
    except UnicodeDecodeError as error:
        raise not_text(path) from error
