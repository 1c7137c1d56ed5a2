"""Write a result to a file in the format that its extension names, or to standard output."""

import io
import os
import sys
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from matchwell.errors import InputError
from matchwell.tables.atomic import replacing
from matchwell.tables.formats import format_of, split_sheet
from matchwell.tables.spelling import spell_column
from matchwell.tables.workbook_writing import workbook_bytes

__all__ = ["check_output", "replacing", "write_table"]

_ROWS_PER_WRITE = 50_000

PathLike = str | os.PathLike[str]


def check_output(path: PathLike | None, inputs: Iterable[PathLike | None]) -> None:
    """Refuse an output path that is unusable, before any time is spent on the job."""
    if path is None or str(path) == "-":
        return
    try:
        _check_file(Path(path), [split_sheet(source)[0] for source in inputs if source])
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another path.") from error


def write_table(frame: pl.DataFrame, path: PathLike | None) -> None:
    """Write `frame` whole or not at all. None or "-" sends CSV to standard output."""
    if path is None or str(path) == "-":
        _print_csv(frame)
        return
    file_format = format_of(Path(path))
    with replacing(path) as temporary, temporary.open("wb") as file:
        match file_format:
            case "xlsx":
                file.write(workbook_bytes(frame, name=str(path)))
            case "parquet":
                file.write(_parquet_bytes(frame))
            case "jsonl":
                _spelled_for_json(frame).write_ndjson(file)
            case _:
                separator = "\t" if file_format == "tsv" else ","
                _spelled_for_csv(frame).write_csv(file, separator=separator)


def _check_file(path: Path, inputs: list[Path]) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give a file name, such as {path / 'result.csv'}.")
    format_of(path)
    target = Path(os.path.realpath(path))
    for source in inputs:
        is_hard_link = target.exists() and source.exists() and target.samefile(source)
        if is_hard_link or target == Path(os.path.realpath(source)):
            raise InputError(
                f"Writing {path} would overwrite the input {source}. Choose another output path."
            )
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


def _parquet_bytes(frame: pl.DataFrame) -> memoryview:
    columns = [spell_column(column) if column.dtype == pl.Object else column for column in frame]
    # In memory, because polars would report a full disk as a fault in the data.
    output = io.BytesIO()
    # Row groups follow the chunks, which depend on the number of threads.
    pl.DataFrame(columns).rechunk().write_parquet(output)
    return output.getbuffer()


def _spelled_for_csv(frame: pl.DataFrame) -> pl.DataFrame:
    spelled = pl.DataFrame([spell_column(column) for column in frame])
    # Alone on its line, an empty cell must be written as "" or readers skip the row.
    return spelled.fill_null("") if frame.width == 1 else spelled


def _spelled_for_json(frame: pl.DataFrame) -> pl.DataFrame:
    without_json_form = (pl.Object, pl.Binary)
    return pl.DataFrame(
        [spell_column(column) if column.dtype in without_json_form else column for column in frame]
    )
