"""Read a key's values for every record, once per job however many rules use them."""

import weakref
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property, wraps
from typing import Any, TypeVar, cast

import numpy as np
import polars as pl

from matchwell.blocking.rules.keys import Key, Step
from matchwell.errors import InputError
from matchwell.runtime import Array
from matchwell.similarity.join_bags import Bags, Terms, words_or_grams
from matchwell.tables.plain import encode
from matchwell.tables.records import Records
from matchwell.tables.schema import Field, common_kind

_Reader = TypeVar("_Reader", bound=Callable[..., Any])
_LEAST_NUMERIC_SHARE = 0.1  # Of distinct values: a few names, such as "21", read as numbers.
_remembered: dict[int, dict[Hashable, Any]] = {}


def remembered(read: _Reader) -> _Reader:
    """Keep what `read(source, ...)` returns for as long as `source` exists.

    `functools.cache` would need a job to be hashable, and would never let go of it.
    """

    @wraps(read)
    def remembering(source: object, *arguments: Hashable) -> Any:
        if id(source) not in _remembered:
            weakref.finalize(source, _remembered.pop, id(source), None)
        known = _remembered.setdefault(id(source), {})
        if (read, arguments) not in known:
            known[read, arguments] = read(source, *arguments)
        return known[read, arguments]

    return cast(_Reader, remembering)


@dataclass(frozen=True)
class Values:
    texts: pl.Series
    """The distinct values of both tables: numbers in ascending order, then the other texts."""
    numbers: Array
    held: tuple[Bags, ...]
    """Each record's values: several where its rows differ in a column that matching ignores.

    There are two of these only where two columns of one table are compared with each other.
    """

    @property
    def ways(self) -> list[tuple[Bags, Bags]]:
        """Whose values to take for the first record of a pair, and whose for the second."""
        return list(zip(self.held, reversed(self.held), strict=True))

    @property
    def only(self) -> Array | None:
        """Each record's one value or -1, unless any has several."""
        return self.held[0].only if len(self.held) == 1 else None

    @cached_property
    def pooled(self) -> Bags:
        owners = np.concatenate([bags.owners for bags in self.held])
        return Bags.of(owners, np.concatenate([b.items for b in self.held]), len(self.held[0]))

    @cached_property
    def lengths(self) -> Array:
        return self.texts.str.len_chars().to_numpy().astype(np.int64)

    @cached_property
    def strings(self) -> Array:
        return self.texts.to_numpy()


def _in_order(values: pl.DataFrame, held: list[Bags]) -> Values:
    """Merge the values whose `text` is equal, and sort them."""
    values = values.with_columns(pl.when(pl.col("number").is_finite()).then("number"))
    distinct = values.unique("text").sort("number", "text", nulls_last=True).with_row_index("new")
    new = values.join(distinct, on="text", how="left", maintain_order="left")["new"].to_numpy()
    renumbered = tuple(Bags.of(bags.owners, new[bags.items], len(bags)) for bags in held)
    return Values(distinct["text"], distinct["number"].fill_null(np.nan).to_numpy(), renumbered)


def _partner(records: Records, side: int, name: str) -> tuple[str, ...]:
    """The columns that matching compares with one that only the table at `side` has."""
    for field in records.schema.fields:
        own, other = (field.left, field.right) if side == 0 else (field.right, field.left)
        if name in own and other:
            return other
    table = records.tables[1 - side]
    example = Key(name, "COLUMN") if side == 0 else Key("COLUMN", name)
    raise InputError(
        f"{table.name} has no column {name!r}, and none is paired with it. Write {example} "
        f"in the rule, with one of: {', '.join(map(repr, table.cells.columns))}."
    )


@remembered
def _field(records: Records, column: str, right: str | None) -> Field:
    tables = records.tables[0], records.tables[-1]
    names: list[tuple[str, ...]]
    if right is not None:
        names = [(tables[0].column(column),), (tables[1].column(right),)]
    else:
        ours, theirs = (table.find(column) for table in tables)
        if ours is None and theirs is not None:
            names = [_partner(records, 1, theirs), (theirs,)]
        else:
            ours = tables[0].column(column)
            names = [(ours,), _partner(records, 0, ours) if theirs is None else (theirs,)]
    for field in records.schema.fields:
        if [field.left, field.right] == names:
            return field
    if len(names[0]) + len(names[1]) > 2:
        return Field(names[0], names[1])
    left, other = (t.cells[n[0]] for t, n in zip(tables, names, strict=True))
    return Field(names[0], names[1], common_kind(left, other))


def fields_of(records: Records, key: Key) -> set[int]:
    """The positions of the matched fields that share a column with `key`."""
    read = _field(records, key.column, key.right)
    return {
        at
        for at, field in enumerate(records.schema.fields)
        if {*field.left} & {*read.left} or {*field.right} & {*read.right}
    }


def _with_leading_zeros(records: Records, field: Field, values: pl.DataFrame) -> pl.DataFrame:
    """Numbers are plain without them, but the prefix of the postcode 02139 is 021."""
    sides = (records.tables[0], field.left), (records.tables[-1], field.right)
    cells = pl.concat([table.cells[name] for table, names in sides for name in names])
    widths = cells.filter(cells.str.contains(r"^0\d+$")).str.len_chars()
    if widths.is_empty():
        return values
    text = pl.col("text")
    padded = text.str.zfill(widths.mode().sort()[0])
    return values.with_columns(pl.when(text.str.contains(r"^\d+$")).then(padded).otherwise(text))


@remembered
def _read(records: Records, field: Field) -> Values:
    crossed = records.one_table and field.left != field.right
    values, positions = encode(records.tables * (2 if crossed else 1), field)
    if field.kind == "number":
        values = _with_leading_zeros(records, field, values)
    record = np.concatenate(records.of_row)
    held = [Bags.of(record, part, len(records)) for part in np.split(positions, 1 + crossed)]
    return _in_order(values.select("text", "number"), held)


def _derived(values: Values, step: Step) -> Values:
    text = pl.col("text")
    number = pl.when(text.str.contains(r"^-?\d+(\.\d+)?$")).then(
        text.cast(pl.Float64, strict=False)
    )
    derived = values.texts.to_frame("text").select(text=step.apply(text))
    return _in_order(derived.with_columns(number=number), list(values.held))


@remembered
def values_of(records: Records, key: Key) -> Values:
    if key.steps:
        return _derived(values_of(records, replace(key, steps=key.steps[:-1])), key.steps[-1])
    return _read(records, _field(records, key.column, key.right))


@remembered
def numbers_of(records: Records, key: Key) -> Values:
    """As `values_of`, but finding the numbers in a column that also holds much else."""
    field = _field(records, key.column, key.right)
    if key.steps or field.kind == "date":
        values = values_of(records, key)
    else:
        values = _read(records, replace(field, kind="number"))
    numeric = np.isfinite(values.numbers).sum()
    if numeric < _LEAST_NUMERIC_SHARE * len(values.texts):
        raise InputError(
            f"{key} holds {'almost no' if numeric else 'no'} numbers or dates to take the "
            f"difference of, but text such as {values.texts[int(numeric)][:40]!r}. "
            "Name another column, or compare it with edit()."
        )
    return values


@remembered
def terms_of(records: Records, key: Key, q: int | None) -> Terms:
    return Terms.of(words_or_grams(values_of(records, key).texts, q))
