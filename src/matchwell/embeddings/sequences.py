"""The words of a job as integers, and batches of them that need little padding."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse

from matchwell.runtime import Array
from matchwell.tables.records import Records


@dataclass(frozen=True)
class Sequences:
    """Sequence i is `items[start[i]:start[i + 1]]`."""

    items: Array
    start: Array

    @classmethod
    def of(cls, items: Array, lengths: Array) -> "Sequences":
        return cls(items, np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)]))

    def __len__(self) -> int:
        return len(self.start) - 1

    @cached_property
    def lengths(self) -> Array:
        return np.diff(self.start)

    @cached_property
    def owners(self) -> Array:
        """The sequence that each item belongs to."""
        return np.arange(len(self)).repeat(self.lengths)

    def take(self, which: Array, longest: int | None = None) -> "Sequences":
        """The given sequences, cut to `longest` items. Position -1 gives an empty one."""
        lengths = np.append(self.lengths, 0)[which]
        lengths = lengths if longest is None else lengths.clip(max=longest)
        shift = self.start[which] - (lengths.cumsum() - lengths)
        return Sequences.of(self.items[shift.repeat(lengths) + np.arange(lengths.sum())], lengths)

    def padded(self) -> tuple[Array, Array]:
        """The items as a matrix at least one wide, padded with 0, and which cells are real."""
        real = np.arange(self.lengths.max(initial=1)) < self.lengths[:, None]
        matrix = np.zeros(real.shape, np.int64)
        matrix[real] = self.items
        return matrix, real

    def matrix(self, weights: Array, width: int) -> sparse.csr_array:
        """A row per sequence, with each item's weight in that item's column."""
        return sparse.csr_array((weights, self.items, self.start), (len(self), width))


@dataclass(frozen=True)
class Words:
    """A job's text. A word is a position in `vocabulary`, which is sorted."""

    vocabulary: pl.Series
    of_value: Sequences
    """The words of each of `Records.texts`. `take(records.values[:, field])` gives a column."""
    of_record: Sequences
    """The words of each record, field after field."""

    @classmethod
    def of(cls, records: Records) -> "Words":
        split = records.texts.str.extract_all(r"\S+")
        every = split.explode().drop_nulls()
        of_value = Sequences.of(
            every.rank("dense").to_numpy().astype(np.int32) - 1, split.list.len().to_numpy()
        )
        cells = of_value.take(records.values.ravel())
        lengths = cells.lengths.reshape(records.values.shape).sum(axis=1)
        return cls(every.unique().sort(), of_value, Sequences.of(cells.items, lengths))

    @cached_property
    def counts(self) -> Array:
        """How often each word occurs in the records."""
        return np.bincount(self.of_record.items, minlength=len(self.vocabulary))

    def sif_weights(self, smoothing: float = 1e-3) -> Array:
        """Smooth inverse frequency: near 1 for a rare word, and near 0 for a common one."""
        share = self.counts / max(self.counts.sum(), 1)
        return (smoothing / (smoothing + share)).astype(np.float32)


def batches_by_length(
    lengths: Array, size: int, shuffle: np.random.Generator | None = None
) -> list[Array]:
    """Every position once, in batches of like length.

    For training, `shuffle` blurs the lengths and orders the batches, so that epochs differ.
    """
    keys = lengths if shuffle is None else (lengths + 1) * shuffle.uniform(0.85, 1.15, len(lengths))
    order = np.argsort(keys, kind="stable")
    batches = [order[start : start + size] for start in range(0, len(order), size)]
    return batches if shuffle is None else [batches[at] for at in shuffle.permutation(len(batches))]
