"""The file of a person's answers, each of which is on disk before the next is asked."""

import os
from codecs import BOM_UTF8
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from matchwell.errors import InputError
from matchwell.tables.formats import format_of
from matchwell.tables.ids import Answers, Ids, pair_columns, read_answers, read_labels, read_pairs
from matchwell.tables.reading import read_table
from matchwell.tables.table import Table
from matchwell.tables.writing import check_output, replacing, write_table

_SPELLING = {True: "1", False: "0", None: "unsure"}


class Entry(NamedTuple):
    left_row: int
    right_row: int
    match: bool | None  # None is unsure.


class LabelFile:
    """Every change reads the file anew and replaces it whole.

    A kill then never leaves half a line, and columns or lines that the user added are kept.
    """

    def __init__(self, path: str | os.PathLike[str], left_ids: Ids, right_ids: Ids) -> None:
        self.path, self._ids = Path(path), (left_ids, right_ids)
        check_output(self.path, [ids.table.path for ids in self._ids])
        if format_of(self.path) == "xlsx":
            raise InputError(f"Answers cannot be added to the workbook {path}. Use a .csv file.")
        table = self._read()
        read_labels(table, *self._ids)  # Refuses a file that contradicts itself.
        left, right = read_pairs(table, *self._ids)
        self.entries = list(map(Entry, left.tolist(), right.tolist(), read_answers(table, "label")))

    def _read(self) -> Table:
        if self.path.exists() and self.path.stat().st_size:
            return read_table(self.path)
        empty = pl.DataFrame(schema=dict.fromkeys(("left_id", "right_id", "label"), pl.String))
        return Table(self.path.name, empty, empty)

    def _write(self, cells: pl.DataFrame) -> None:
        """A spreadsheet opens a CSV properly only in the form in which it saved it."""
        if format_of(self.path) != "csv" or not self.path.exists():
            write_table(cells, self.path)
            return
        header = self.path.read_bytes().partition(b"\n")[0]
        with replacing(self.path) as temporary, temporary.open("wb") as file:
            cells.write_csv(
                file,
                separator=chr(max(b",;\t|", key=header.count)),
                include_bom=header.startswith(BOM_UTF8),
                line_terminator="\r\n" if b"\r" in header else "\n",
            )

    def append(self, left_row: int, right_row: int, match: bool | None) -> None:
        self.extend([Entry(left_row, right_row, match)])

    def extend(self, entries: list[Entry]) -> None:
        table = self._read()
        names = (*(pair_columns(table) or ()), table.column("label"))
        lines = [
            (self._ids[0].text[int(left)], self._ids[1].text[int(right)], _SPELLING[match])
            for left, right, match in entries
        ]
        added = pl.DataFrame(lines, dict.fromkeys(names, pl.String), orient="row")
        self._write(pl.concat([table.cells, added], how="diagonal"))
        self.entries.extend(entries)

    def pop(self) -> Entry | None:
        """Take back the last answer."""
        if not self.entries:
            return None
        table, last = self._read(), self.entries[-1]
        left, right = read_pairs(table, *self._ids)
        lines = np.flatnonzero((left == last.left_row) & (right == last.right_row))[-1:]
        self._write(table.cells.filter(~np.isin(np.arange(len(left)), lines)))
        return self.entries.pop()


def answers_of(entries: list[Entry], one_table: bool) -> Answers:
    sure = np.array([entry for entry in entries if entry.match is not None], np.int32).reshape(
        -1, 3
    )
    rows = np.sort(sure[:, :2]) if one_table else sure[:, :2]
    return Answers(rows[:, 0].copy(), rows[:, 1].copy(), sure[:, 2] > 0)
