"""A deduplicated table that is kept: add batches to it, and look records up in it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from matchwell.api.frames import free_name, with_clusters
from matchwell.api.options import PathLike, check_numbers
from matchwell.engine import resolved_files
from matchwell.engine.resolved import Resolved
from matchwell.errors import InputError
from matchwell.resolving.growing import torn_answers
from matchwell.runtime import Array, running
from matchwell.tables.ids import Answers, Ids, identify, read_labels
from matchwell.tables.reading import read_table
from matchwell.tables.spelling import spell_frame, spell_value
from matchwell.tables.table import Table, as_kind


def _stacked(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """A column whose type differs between the frames becomes text, which loses nothing."""
    types: dict[str, set[pl.DataType]] = {}
    for frame in frames:
        for column in frame:
            if column.count():
                types.setdefault(column.name, set()).add(column.dtype)
    alike = []
    for frame in frames:
        mixed = [name for name in frame.columns if len(types.get(name, ())) > 1]
        empty = {
            c.name: next(iter(types[c.name])) for c in frame if not c.count() and c.name in types
        }
        frame = frame.with_columns(pl.lit(None, kind).alias(name) for name, kind in empty.items())
        alike.append(frame.with_columns(spell_frame(frame.select(mixed))) if mixed else frame)
    return pl.concat(alike, how="diagonal_relaxed")


@dataclass(frozen=True, repr=False)
class Added:
    """What adding a batch did."""

    batch: Table
    of_row: Array
    merged: Array
    first_new_cluster: int

    @cached_property
    def table(self) -> pl.DataFrame:
        return with_clusters(self.batch.original, pl.Series(self.of_row))

    @property
    def clusters(self) -> Any:
        """The batch's rows, in order, with their `cluster`, in the kind of table given."""
        given = as_kind(self.table, self.batch.kind)
        return given if self.batch.index is None else given.set_axis(self.batch.index)

    @property
    def merge_table(self) -> pl.DataFrame:
        return pl.DataFrame({"old_cluster": self.merged[:, 0], "cluster": self.merged[:, 1]})

    @property
    def merges(self) -> Any:
        """Each `old_cluster` that is no more, and the `cluster` that its rows are now in."""
        return as_kind(self.merge_table, self.batch.kind)

    @property
    def summary(self) -> str:
        new = self.of_row[self.of_row >= self.first_new_cluster]
        shown = ", ".join(f"{old} into {kept}" for old, kept in self.merged[:5].tolist())
        merges = f" ({shown}{', ...' * (len(self.merged) > 5)})" if shown else ""
        return (
            f"Added:      {len(self.of_row):,} rows from {self.batch.name}\n"
            f"Matches:    {len(self.of_row) - len(new):,} of them joined old clusters; "
            f"the others make {len(np.unique(new)):,} new ones\n"
            f"Merges:     {len(self.merged):,} old clusters went into others{merges}"
        )

    def __repr__(self) -> str:
        return self.summary


class SavedTable:
    """Get one from `DedupeResult.save` or `SavedTable.load`."""

    def __init__(
        self, resolved: Resolved, rows: pl.DataFrame, stored: resolved_files.Stored | None = None
    ) -> None:
        self._resolved, self._rows, self._stored = resolved, rows, stored

    @classmethod
    def load(cls, folder: PathLike, *, allow_pickle: bool = False) -> "SavedTable":
        stored, frames = resolved_files.load(folder, allow_pickle)
        return cls(stored.resolved, _stacked(frames), stored)

    def save(self, folder: PathLike | None = None) -> None:
        """By default to the folder that it came from, where only what is new is written."""
        if folder is None:
            assert self._stored
            folder = self._stored.folder
        self._stored = resolved_files.save(folder, self._resolved, self._rows, self._stored)

    def __len__(self) -> int:
        return len(self._rows)

    def __repr__(self) -> str:
        clusters = len(np.unique(self._resolved.clusters))
        return f"<SavedTable: {len(self):,} rows in {clusters:,} clusters>"

    @property
    def clusters(self) -> pl.DataFrame:
        """Every row, in the order of arrival, with its `cluster`."""
        return with_clusters(self._rows, pl.Series(self._resolved.clusters))

    @property
    def _compared(self) -> list[str]:
        return [name for field in self._resolved.model.schema.fields for name in field.left]

    def _lacking(self, table: Table, needed: int) -> list[str]:
        """The compared columns that a table lacks. It must have so many."""
        lacking = [name for name in self._compared if not table.find(name)]
        if lacking and len(self._compared) - len(lacking) < needed:
            raise InputError(
                f"{table.name} has no column {lacking[0]!r}. The saved table compares "
                f"{', '.join(self._compared)}: rename a column, or add an empty one."
            )
        return lacking

    def _check_is_new(self, batch: Table, rows: pl.DataFrame) -> None:
        """Without ids, a batch is known by its rows."""
        hashes = spell_frame(rows).hash_rows()
        if (
            batch.cells.height > 1
            and hashes[len(self) :].is_in(hashes[: len(self)].implode()).all()
        ):
            raise InputError(
                f"Every row of {batch.name} is in the saved table already, so it seems to have "
                "been added before. To add such rows, save the table with an id column."
            )

    def _under_our_names(self, table: Table) -> pl.DataFrame:
        found = {table.find(name): name for name in reversed(self._rows.columns)}
        found |= {name: name for name in table.cells.columns if name in self._rows.columns}
        return table.original.rename({own: name for own, name in found.items() if own})

    def _ids_with(self, batch: Table, rows: pl.DataFrame) -> Ids:
        """The ids of the old and the new `rows`, which must all differ."""
        column = self._resolved.model.schema.ids[0]
        held = rows.select(column or pl.int_range(len(rows)))
        ids = Ids(read_table(held, name=f"the saved table with {batch.name}"), column)
        if column and identify(batch, column):
            old, new = ids.text[: len(self)], ids.text[len(self) :]
            if len(taken := old.filter(old.is_in(new.implode()))):
                raise InputError(
                    f"The saved table already has the id {taken[0]!r} of {batch.name}, and "
                    f"{len(taken):,} of its ids in all. Add only rows that are new."
                )
        return ids

    def _answers_with(self, labels: object, ids: Ids) -> Answers:
        known, clusters = self._resolved.answers, self._resolved.clusters
        if labels is None:
            return known
        more = read_labels(read_table(labels, name="the labels"), ids, ids)
        answers = Answers(*map(np.append, vars(known).values(), vars(more).values()))
        # The new rows are each a group of their own so far.
        group = np.append(
            clusters, self._resolved.cluster_count + np.arange(len(ids.text) - len(self))
        )
        if len(torn := torn_answers(group, answers)):
            first, second = (ids.text[int(rows[torn[0]])] for rows in (answers.left, answers.right))
            raise InputError(
                f"The labels say that {first!r} and {second!r} differ, but a saved cluster or "
                "pairs labelled 1 join them. Correct the labels; to split a saved cluster, run "
                "dedupe on the whole table with these labels."
            )
        return answers

    def add(self, batch: object, *, labels: object = None, threads: int | None = None) -> Added:
        """Put new rows into clusters, until `save` in memory only. `labels` may name any rows."""
        check_numbers(k=None, seed=0, threads=threads)
        table = read_table(batch, name="the batch")
        self._lacking(table, len(self._compared))
        rows = _stacked([self._rows, self._under_our_names(table)])
        if self._resolved.model.schema.ids[0] is None:
            self._check_is_new(table, rows)
        answers, before = self._answers_with(labels, self._ids_with(table, rows)), self._resolved
        with running(threads=threads):
            resolved, merged = before.added(table, answers)
        self._resolved, self._rows = resolved, rows
        return Added(table, resolved.clusters[len(before.clusters) :], merged, before.cluster_count)

    def _matches(self, table: Table, threshold: float | None) -> tuple[Array, Array, Array]:
        """Rows of `table` and here with their scores, by the first and then best first."""
        check_numbers(k=None, seed=0, threads=None, threshold=threshold)
        asking, rows, scores = self._resolved.look_up(table)
        order = np.lexsort((rows, -scores, asking))
        least = self._resolved.model.threshold if threshold is None else threshold
        order = order[scores[order] >= least]
        return asking[order], rows[order], scores[order].astype(np.float64).round(4)

    def lookup(
        self, record: Mapping[str, object], *, threshold: float | None = None
    ) -> list["Match"]:
        """The rows that match one record, best first. Columns that it leaves out are blank."""
        if not isinstance(record, Mapping):
            raise InputError("lookup takes one record, as a dict. For a table, use lookup_all.")
        known = Table("The saved table", self._rows, self._rows)
        cells = {
            known.column(str(name)): spell_value(cell) or None for name, cell in record.items()
        }
        row = pl.DataFrame(
            [pl.Series(name, [cells.get(name)], pl.String) for name in self._compared]
        )
        _, rows, scores = self._matches(Table("the record", row, row), threshold)
        clusters = self._resolved.clusters[rows].tolist()
        found = (self._rows.row(row, named=True) for row in rows.tolist())
        return list(map(Match, scores.tolist(), clusters, found))

    def lookup_all(
        self, table: object, *, threshold: float | None = None, threads: int | None = None
    ) -> Any:
        """Every row of `table`, in order, with its best match's `score`, `cluster` and columns."""
        given = read_table(table, name="the table")
        check_numbers(k=None, seed=0, threads=threads)
        with running(threads=threads):
            blanks = {name: pl.lit(None, pl.String) for name in self._lacking(given, 1)}
            whole = replace(given, cells=given.cells.with_columns(**blanks))
            asking, rows, scores = self._matches(whole, threshold)
        best = np.diff(asking, prepend=-1) != 0
        at = pl.repeat(None, given.cells.height, dtype=pl.Int64, eager=True)
        at = at.scatter(asking[best], np.flatnonzero(best))
        found = with_clusters(given.original, pl.Series(self._resolved.clusters[rows]).gather(at))
        columns = {column.name: column for column in found}
        if "score" in map(str.casefold, columns):
            columns = {
                free_name(n, columns) if n.casefold() == "score" else n: c
                for n, c in columns.items()
            }
        columns["score"] = pl.Series(scores).gather(at)
        for column in self._rows[rows]:
            columns[free_name(f"match_{column.name}", columns)] = column.gather(at)
        return as_kind(pl.DataFrame(columns), given.kind)


@dataclass(frozen=True)
class Match:
    score: float
    cluster: int
    row: dict[str, Any]
