"""The plain text of pairs of records, field by field, and altered copies of it to train on."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from matchwell.runtime import Array
from matchwell.tables.records import Records

_WORD_LOST, _FIELD_LOST = 0.1, 0.1


@dataclass(frozen=True)
class PairText:
    """Each frame has a row for each pair and a column for each field, null where it is missing."""

    left: pl.DataFrame
    right: pl.DataFrame

    @classmethod
    def of(cls, records: Records, left: Array, right: Array) -> "PairText":
        fields = pl.DataFrame({str(f): records.column(f) for f in range(records.values.shape[1])})
        return cls(fields[left], fields[right])

    def __len__(self) -> int:
        return len(self.left)

    def __getitem__(self, which: Array | slice) -> "PairText":
        return PairText(self.left[which], self.right[which])

    def augmented(self, which: Array, copies: int, seed: int) -> tuple["PairText", Array]:
        """These pairs and then altered `copies` of some, with the pair that each row came from.

        In a copy, one record loses words and fields, and the two may change places.
        """
        random, origins = np.random.default_rng(seed), np.tile(which, copies)
        copied = self[origins]
        kept, altered = _swapped(copied.left, copied.right, random)
        left, right = _swapped(kept, _thinned(altered, random), random)
        whole = PairText(pl.concat([self.left, left]), pl.concat([self.right, right]))
        return whole, np.append(np.arange(len(self)), origins)


def _swapped(
    first: pl.DataFrame, second: pl.DataFrame, random: np.random.Generator
) -> tuple[pl.DataFrame, pl.DataFrame]:
    both, count = pl.concat([first, second]), len(first)
    shift = random.integers(2, size=count) * count
    return both[np.arange(count) + shift], both[np.arange(count) + count - shift]


def _thinned(cells: pl.DataFrame, random: np.random.Generator) -> pl.DataFrame:
    """The longest field and each field's first word stay, or it might no longer be a match."""
    lengths = cells.select(pl.all().str.len_chars().fill_null(0)).to_numpy()
    lost = (random.random(lengths.shape) < _FIELD_LOST) & (lengths < lengths.max(1, keepdims=True))
    columns = []
    for column, gone in zip(cells, lost.T, strict=True):
        words = column.str.split(" ").to_frame("word").with_row_index().explode("word")
        stays = (
            pl.Series(random.random(len(words)) >= _WORD_LOST) | words["index"].is_first_distinct()
        )
        joined = words.filter(stays).group_by("index", maintain_order=True).agg("word")["word"]
        columns.append(joined.list.join(" ").set(pl.Series(gone), None).replace("", None))
    return pl.DataFrame(columns, schema=cells.schema)
