"""The adapter's tokenizers and combiners, and its embedder for word vectors (Section 4)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from matchwell.embeddings.pace import Pace
from matchwell.embeddings.sequences import Sequences
from matchwell.embeddings.words import WordEmbedding, compared, unit
from matchwell.runtime import Array

TOKENIZERS: dict[str, Callable[[list[str]], list[list[str]]]] = {
    "unstructured": lambda fields: [fields],
    "attribute": lambda fields: [[field] for field in fields],
    "hybrid": lambda fields: [fields[:end] for end in range(1, len(fields) + 1)],
}
"""From a table's fields to those that make up each of a pair's sequences."""

COMBINERS: dict[str, Callable[[Array], Array]] = {
    "mean": lambda vectors: vectors.mean(axis=0, dtype=np.float32),
    "concatenation": lambda vectors: np.hstack(list(vectors), dtype=np.float32),
}
"""From vectors by sequence and then by pair, to a vector for each pair."""


def sequences(cells: pl.DataFrame, tokenizer: str) -> pl.Series:
    """One record's text in each pair's first sequence, then in each pair's second, and so on."""
    texts = (
        pl.concat_str(fields, separator=" ", ignore_nulls=True).alias("text")
        for fields in TOKENIZERS[tokenizer](cells.columns)
    )
    return pl.concat(cells.select(text) for text in texts).to_series()


def mean_word_vectors(embedding: WordEmbedding, texts: pl.Series) -> Array:
    """Each text's direction: a row of length 1, or of zeros where it has no known word."""
    split = texts.fill_null("").str.extract_all(r"\S+")
    words = split.explode().drop_nulls()
    vocabulary = pl.concat([pl.Series(["a"]), words]).unique().sort()  # Never empty.
    items = vocabulary.search_sorted(words).to_numpy().astype(np.int32)
    counts = Sequences.of(items, split.list.len().to_numpy()).matrix(
        np.ones(len(items), np.float32), len(vocabulary)
    )
    return unit(counts @ embedding.vectors(vocabulary))


@dataclass(frozen=True)
class WordEmbedder:
    """Word vectors cannot read one text in the light of another, so the two are compared."""

    embedding: WordEmbedding

    def embed(self, first: pl.Series, second: pl.Series, pace: Pace) -> Array:
        pace.start()
        alone = mean_word_vectors(self.embedding, pl.concat([first, second]))
        pace.advance(len(first))
        return compared(*np.split(alone, 2))
