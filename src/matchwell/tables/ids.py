"""Rows' ids, and files that name rows by id: pairs and labels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from matchwell.errors import InputError
from matchwell.runtime import Array
from matchwell.tables.distinct import sorted_distinct
from matchwell.tables.table import Table

_ID_HEADERS = (("left_id", "right_id"), ("ltable_id", "rtable_id"), ("id_l", "id_r"))
_ANSWERS = {
    **dict.fromkeys(("1", "1.0", "true", "yes", "y"), True),
    **dict.fromkeys(("0", "0.0", "false", "no", "n"), False),
}
_NO_ANSWER = ("", "unsure")


@dataclass(frozen=True)
class Ids:
    table: Table
    column: str | None
    """None where rows go by their number, counted from 0."""

    @cached_property
    def typed(self) -> pl.Series:
        """The ids as they go into results."""
        if self.column is None:
            return pl.int_range(self.table.cells.height, eager=True)
        return self.table.original[self.column]

    @cached_property
    def text(self) -> pl.Series:
        if self.column is None:
            return self.typed.cast(pl.String)
        return self.table.cells[self.column].str.strip_chars()

    def rows(self, ids: pl.Series, source: str) -> Array:
        """The row of each of `ids`, which were read from `source`."""
        known = self.text.to_frame("id").with_row_index("row")
        wanted = ids.str.strip_chars().to_frame("id")
        rows = wanted.join(known, on="id", how="left", maintain_order="left")["row"]
        if rows.has_nulls():
            unknown = ids.filter(rows.is_null())
            named = f"the id {unknown[0]!r}" if unknown[0] is not None else "an empty id"
            more = f" (and {len(unknown) - 1:,} more)" if len(unknown) > 1 else ""
            kept = f"in its column {self.column!r}" if self.column else "row numbers from 0"
            raise InputError(
                f"{source} has {named}{more} under {ids.name!r}, which {self.table.name} does not "
                f"have. That table's ids are {kept}: correct {source}, or name the id column."
            )
        return rows.to_numpy().astype(np.int32)


def identify(table: Table, column: str | None = None) -> Ids:
    """The table's ids, checked: those in `column`, else in one called id, else row numbers."""
    ids = Ids(table, table.column(column) if column else table.find("id"))
    if ids.column is None:
        return ids
    fix = "Give every row its own id, or name another column as the id."
    if (empty := ids.text.fill_null("") == "").any():
        raise InputError(
            f"{table.name} has no id in column {ids.column!r} in {empty.sum():,} row(s), "
            f"first in data row {empty.arg_true()[0] + 1}. {fix}"
        )
    suspect = len(sorted_distinct(ids.text.hash().to_numpy())) < len(ids.text)
    if suspect and ids.text.is_duplicated().any():
        repeated = ids.text.filter(ids.text.is_duplicated())[0]
        first, second = (ids.text == repeated).arg_true()[:2] + 1
        raise InputError(
            f"{table.name} has repeated ids in column {ids.column!r}: {repeated!r} is in data "
            f"rows {first} and {second}. {fix}"
        )
    return ids


def pair_columns(table: Table) -> tuple[str, str] | None:
    for names in _ID_HEADERS:
        left, right = map(table.find, names)
        if left and right:
            return left, right
    return None


def read_pairs(table: Table, left: Ids, right: Ids) -> tuple[Array, Array]:
    """The left and right row of each line of a `left_id, right_id` table."""
    if (names := pair_columns(table)) is None:
        raise InputError(
            f"{table.name} has no columns left_id and right_id; it has "
            f"{', '.join(table.cells.columns)}. Rename the two that hold the ids."
        )
    first, second = (table.cells[name] for name in names)
    return left.rows(first, table.name), right.rows(second, table.name)


def read_answers(table: Table, column: str) -> pl.Series:
    """A column of yes and no as booleans; null where it is empty or says "unsure"."""
    words = table.cells[table.column(column)].str.strip_chars().str.to_lowercase().fill_null("")
    if len(odd := words.filter(~words.is_in([*_ANSWERS, *_NO_ANSWER]))):
        raise InputError(
            f"{table.name} has the {column} {odd[0]!r}. Use 1 for a match and 0 for a non-match."
        )
    return words.replace_strict(_ANSWERS, default=None, return_dtype=pl.Boolean)


@dataclass(frozen=True)
class Answers:
    """The user's labels, by row. In one table, `left < right`."""

    left: Array
    right: Array
    matches: Array

    @classmethod
    def none(cls) -> "Answers":
        return cls(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, bool))


def read_labels(table: Table, left: Ids, right: Ids) -> Answers:
    first, second = read_pairs(table, left, right)
    if left is right:
        first, second = np.minimum(first, second), np.maximum(first, second)
    labels = pl.DataFrame({"left": first, "right": second, "match": read_answers(table, "label")})
    labels = labels.drop_nulls().unique(maintain_order=True)
    if len(torn := labels.filter(labels.drop("match").is_duplicated())):
        raise InputError(
            f"{table.name} labels the pair {left.text[torn[0, 0]]!r}, {right.text[torn[0, 1]]!r} "
            "both 1 and 0. Keep the line that is right and delete the other."
        )
    return Answers(*(column.to_numpy() for column in labels))
