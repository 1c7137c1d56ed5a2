"""What a column holds, from a sample of its distinct cells."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from matchwell.tables.distinct import distinct, sorted_distinct
from matchwell.tables.table import ENDING_NUMBER, Census, Table
from matchwell.tables.values import Kind, detect_kind, plain_text, plain_values

_SAMPLE_VALUES = 1500
_KEY_WORDS = frozenset(("id", "key", "no", "nr", "ref", "uuid", "guid"))


def name_words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


@dataclass(frozen=True)
class Profile:
    name: str
    cells: pl.Series
    table: Table | None = None
    """The cells' table, which keeps their distinct values for later stages."""

    @cached_property
    def counted(self) -> pl.DataFrame:
        """Some distinct filled cells with their counts. A hash picks the same in both tables."""
        cells, of_row = self.table.distinct(self.name) if self.table else distinct(self.cells)
        counts = pl.DataFrame({"cell": cells, "count": np.bincount(of_row)}).drop_nulls()
        hashes = counts["cell"].str.to_lowercase().hash()
        counts = counts.with_columns(hash=hashes)
        if len(counts) > _SAMPLE_VALUES:
            counts = counts.filter(hashes <= hashes.bottom_k(_SAMPLE_VALUES).max())
        counts = counts.sort("hash", "cell").head(_SAMPLE_VALUES)
        return counts.filter(plain_text(counts["cell"]).is_not_null())

    @property
    def sample(self) -> pl.Series:
        return self.counted["cell"]

    @cached_property
    def kind(self) -> Kind:
        return detect_kind(self.sample, self.counted["count"])

    @cached_property
    def plain(self) -> pl.Series:
        return plain_values(self.sample, self.kind)["text"].drop_nulls()

    @cached_property
    def words(self) -> dict[str, float]:
        return _shares(self.plain.str.split(" ").list.head(30).explode())

    @cached_property
    def shapes(self) -> dict[str, float]:
        shape = self.plain.str.replace_all(r"[^\d .]+", "a").str.replace_all(r"\d", "9")
        size = (self.plain.str.len_chars() + 1).log(2).round().cast(pl.String)
        return _shares(shape.str.slice(0, 5) + size)

    @cached_property
    def magnitudes(self) -> dict[str, float]:
        numbers = self.plain.cast(pl.Float64, strict=False)
        return _shares((numbers.abs() + 1).log(3).floor().cast(pl.String))

    @property
    def has_emails(self) -> bool:
        fits = self.sample.str.contains(r"^\s*[^\s@]+@[^\s@]+\s*$")
        return 2 * self.counted["count"].filter(fits).sum() > self.counted["count"].sum()

    @property
    def is_key(self) -> bool:
        """Whether the column is named as a reference and holds a different code in every row."""
        named = _KEY_WORDS.intersection(name_words(self.name)[-1:])
        coded = named and self.cells.str.contains(r"^\S*\d\S*$").all(ignore_nulls=False)
        return bool(coded) and self.census.distinct == self.census.rows > 3

    @cached_property
    def census(self) -> Census:
        if self.table and self.table.census:
            return self.table.census(self.name)
        numbers = self.cells.str.extract(ENDING_NUMBER).cast(pl.Int64, strict=False).drop_nulls()
        found = sorted_distinct(numbers.to_numpy())
        span = int(found[-1] - found[0]) if len(found) else 0
        return Census(len(self.cells), self.cells.n_unique(), len(found), span)

    @property
    def is_constant(self) -> bool:
        return len(self.sample) == 1 and self.counted["count"][0] >= 20

    @property
    def is_counter(self) -> bool:
        """Whether the cells number the rows, as 1, 2, 3 or C-001, C-002 do."""
        if len(self.cells) < 5 or self.cells.has_nulls() or self.kind == "date":
            return False
        if self.sample.str.replace(r"\d{1,15}$", "").n_unique() > 1:
            return False
        if self.counted["count"].max() != 1:
            return False
        return self.census.numbers == self.census.rows > self.census.span / 1.1


def _shares(items: pl.Series) -> dict[str, float]:
    return dict(items.drop_nulls().rename("item").value_counts(normalize=True).sort("item").rows())
