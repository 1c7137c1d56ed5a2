"""Pairs of records as tensors.

A batch is one flat run of words: record after record, and within a record field after field.
Records 2i and 2i + 1 are a pair. Only alignment needs padding, so a long description costs
nothing in the fields beside it.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
import torch
from torch import Tensor

from matchwell.embeddings.sequences import Sequences
from matchwell.embeddings.words import WordEmbedding
from matchwell.runtime import Array
from matchwell.tables.records import Records

# Unit vectors would make every dot product small, and alignment would start as a plain average.
VECTOR_LENGTH = 4.0


@dataclass(frozen=True)
class Batch:
    cells: Sequences
    """The words of each field of each record. An empty field has the one word 0."""
    field_count: int
    vectors: Tensor
    weights: Tensor
    """Each word's smooth inverse frequency."""

    def tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self.vectors.device, non_blocking=True)

    @cached_property
    def cell(self) -> Tensor:
        """Each word's cell."""
        return self.tensor(self.cells.owners)

    @cached_property
    def field(self) -> Tensor:
        return self.cell % self.field_count

    @cached_property
    def facing(self) -> Tensor:
        """For each word, the cell of the same field in the other record of its pair."""
        record, field = np.divmod(self.cells.owners, self.field_count)
        return self.tensor((record ^ 1) * self.field_count + field)

    @cached_property
    def empty(self) -> Tensor:
        """Whether each cell is."""
        return self.tensor(self.cells.items[self.cells.start[:-1]] == 0)

    @cached_property
    def ends(self) -> Tensor:
        """Each cell's first word, then each cell's last."""
        return self.tensor(np.stack([self.cells.start[:-1], self.cells.start[1:] - 1]))

    @cached_property
    def packing(self) -> tuple[Tensor, Tensor, Tensor]:
        """The words in the order that torch's RNNs read, the way back, and each step's size."""
        cells = self.cells
        step = np.arange(len(cells.items)) - cells.start[cells.owners]
        order = np.lexsort((-cells.lengths[cells.owners], step))
        return self.tensor(order), self.tensor(order.argsort()), torch.from_numpy(np.bincount(step))

    @cached_property
    def padding(self) -> tuple[Tensor, Tensor, Tensor]:
        """A row of words per record, which cells of it are real, and each word's flat place."""
        records = Sequences(np.arange(len(self.cells.items)), self.cells.start[:: self.field_count])
        words, real = records.padded()
        return self.tensor(words), self.tensor(real), self.tensor(np.flatnonzero(real))

    def total(self, rows: Tensor) -> Tensor:
        """Sum a row per word into a row per cell."""
        totals = rows.new_zeros(len(self.cells), rows.shape[1], dtype=torch.float32)
        return totals.index_add(0, self.cell, rows.float())


@dataclass(frozen=True)
class Text:
    """The words of some records of a job, embedded once."""

    values: Array
    of_value: Sequences
    """One more than there are values: the last is for an empty field, and has the word 0."""
    vocabulary: pl.Series
    vectors: Tensor
    weights: Tensor

    @classmethod
    def of(
        cls,
        records: Records,
        among: Array,
        embedding: WordEmbedding,
        common: Mapping[str, float],
        longest: int,
        device: torch.device,
    ) -> "Text":
        """`among` are the records that will be asked for; `common` words weigh less than 1."""
        wanted = np.unique(np.append(records.values[np.unique(among)], -1))[1:]
        split = records.texts[wanted].str.split(" ").list.head(longest)
        words = split.explode()
        vocabulary = words.unique().sort()
        vectors = np.pad(embedding.vectors(vocabulary) * VECTOR_LENGTH, ((1, 0), (0, 0)))
        weights = vocabulary.replace_strict(common, default=1.0, return_dtype=pl.Float32)
        renumbered = np.full(len(records.texts) + 1, len(wanted), np.int32)
        renumbered[wanted] = np.arange(len(wanted))
        items, lengths = words.rank("dense").to_numpy(), split.list.len().to_numpy()
        return cls(
            renumbered[records.values],
            Sequences.of(np.append(items, 0), np.append(lengths, 1)),
            pl.concat([pl.Series([""]), vocabulary]),
            torch.tensor(vectors, dtype=torch.float32, device=device),
            torch.tensor(np.append(1, weights.to_numpy()), dtype=torch.float32, device=device),
        )

    @cached_property
    def _record_lengths(self) -> Array:
        return self.of_value.lengths[self.values].sum(axis=1)

    def lengths(self, ends: Array) -> Array:
        """The longest record in each row of `ends`, which is what a batch is padded to."""
        return self._record_lengths[ends].max(axis=1)

    def batch(self, ends: Array) -> Batch:
        """From records, read in order and paired two by two."""
        cells = self.of_value.take(self.values[ends].ravel())
        words = torch.from_numpy(cells.items).to(self.vectors.device, non_blocking=True)
        return Batch(cells, self.values.shape[1], self.vectors[words], self.weights[words])
