"""Write a result to a file in the format that its extension names, or to standard output."""

import os
import sys
from collections.abc import Iterable, Sequence
from itertools import combinations, product
from pathlib import Path
from typing import BinaryIO

import polars as pl

from matchwell.errors import InputError
from matchwell.tables.atomic import replacing
from matchwell.tables.formats import format_of, split_sheet
from matchwell.tables.spelling import spell_column
from matchwell.tables.workbook_writing import workbook_bytes

__all__ = ["check_apart", "check_output", "replacing", "write_table"]

_ROWS_PER_WRITE = 50_000

PathLike = str | os.PathLike[str]


def check_output(path: PathLike | None, inputs: Iterable[object]) -> None:
    """Refuse an output path that is unusable, before any time is spent on the job."""
    if path is None or str(path) == "-":
        return
    try:
        check_apart([path], inputs)
        _check_file(Path(path))
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another path.") from error


def check_apart(outputs: Sequence[PathLike | None], inputs: Iterable[object]) -> None:
    """Refuse an output that is an input or another output, by whatever name or link."""
    paths = [path for path in outputs if path is not None]
    sources = [split_sheet(each)[0] for each in inputs if isinstance(each, str | os.PathLike)]
    for path, source in product(paths, sources):
        if _place(path) == _place(source):
            raise InputError(
                f"Writing {path} would overwrite the input {source}. Choose another output path."
            )
    for first, second in combinations(paths, 2):
        if _place(first) == _place(second):
            raise InputError(f"Two outputs would both go to {second}. Give each its own path.")


def _place(path: PathLike) -> object:
    real = Path(os.path.realpath(path))
    try:
        status = real.stat()
    except OSError:
        return real
    # Hard links, and names that differ in case where that means nothing, share an inode.
    return (status.st_dev, status.st_ino) if status.st_ino else real


def write_table(frame: pl.DataFrame, path: PathLike | None) -> None:
    """Write `frame` whole or not at all. None or "-" sends CSV to standard output."""
    if path is None or str(path) == "-":
        try:
            _print_csv(frame)
        except BrokenPipeError:  # The reader, such as head, has all it wants.
            raise
        except OSError as error:
            raise InputError(
                f"Cannot write to standard output: {error.strerror}. What went out is incomplete."
            ) from error
        return
    file_format = format_of(Path(path))
    with replacing(path) as temporary, temporary.open("wb") as file:
        match file_format:
            case "xlsx":
                file.write(workbook_bytes(frame, name=str(path)))
            case "parquet":
                _write_parquet(frame, file)
            case "jsonl":
                _spelled_for_json(frame).write_ndjson(file)
            case _:
                separator = "\t" if file_format == "tsv" else ","
                _spelled_for_csv(frame).write_csv(file, separator=separator)


def _check_file(path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give a file name, such as {path / 'result.csv'}.")
    format_of(path)
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise InputError(
            f"Cannot write {path}: there is no folder {target.parent}. Create it first."
        )
    if target.exists() and not os.access(target, os.W_OK):
        raise InputError(f"Cannot write {path}: it is read-only. Choose another output path.")
    if not os.access(target.parent, os.W_OK | os.X_OK):
        raise InputError(
            f"Cannot write {path}: the folder {target.parent} is read-only. Choose another one."
        )


def _print_csv(frame: pl.DataFrame) -> None:
    frame = _spelled_for_csv(frame)
    sys.stdout.flush()
    for start in range(0, max(frame.height, 1), _ROWS_PER_WRITE):
        text = frame.slice(start, _ROWS_PER_WRITE).write_csv(include_header=start == 0)
        # Bytes, so that the locale changes no letter or line break. Notebooks take only text.
        if hasattr(sys.stdout, "buffer"):
            sys.stdout.buffer.write(text.encode())
        else:
            sys.stdout.write(text)
    sys.stdout.flush()


def _write_parquet(frame: pl.DataFrame, file: BinaryIO) -> None:
    columns = [spell_column(column) if column.dtype == pl.Object else column for column in frame]
    try:
        # Left to themselves, row groups follow the chunks, which depend on the thread count.
        pl.DataFrame(columns).write_parquet(
            file, compression="snappy", row_group_size=2 * _ROWS_PER_WRITE
        )
    except pl.exceptions.ComputeError as error:
        # Polars reports a full disk as a fault in the data.
        raise OSError(str(error)) from error


def _spelled_for_csv(frame: pl.DataFrame) -> pl.DataFrame:
    # Alone on its line, an empty cell must be written as "" or readers skip the row.
    if frame.width == 1:
        return spell_column(frame.to_series()).fill_null("").to_frame()
    return pl.DataFrame([c if c.dtype.is_integer() else spell_column(c) for c in frame])


def _spelled_for_json(frame: pl.DataFrame) -> pl.DataFrame:
    without_json_form = (pl.Object, pl.Binary)
    return pl.DataFrame(
        [spell_column(column) if column.dtype in without_json_form else column for column in frame]
    )
