"""The word embeddings of the design space: by word or by character, pre-trained or learned.

    embedding = Subwords().fit(words, seed)
    vectors = embedding.vectors(words.vocabulary)

A fitted embedding gives a word the same vector in every job, and `restore(embedding.state())`
brings it back. Vectors have length 1, or 0 for a word of which nothing is known.
"""

import os
from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any, Literal

import numpy as np
import polars as pl

from matchwell.embeddings import hub, word2vec
from matchwell.embeddings.grams import gram_vectors
from matchwell.embeddings.sequences import Words
from matchwell.errors import InputError
from matchwell.runtime import Array
from matchwell.storage import State


def unit(vectors: Array) -> Array:
    """Each row scaled to length 1. Rows of zeros stay as they are."""
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)


def compared(ours: Array, theirs: Array) -> Array:
    """A row for each pair of vectors, the same whichever of the two comes first."""
    return np.hstack([abs(ours - theirs), ours * theirs])


def check_counts(options: object, *names: str, least: int = 1) -> None:
    """Refuse an option that is not a whole number of at least `least`."""
    for name in names:
        count = getattr(options, name)
        if not isinstance(count, Integral) or count < least:
            raise InputError(f"{name} is {count!r}. Use a whole number of {least} or more.")


class WordEmbedding(ABC):
    def fit(self, words: Words, seed: int = 0) -> "WordEmbedding":
        """This embedding, having learned from the tables if it is one that does."""
        return self

    @abstractmethod
    def vectors(self, vocabulary: pl.Series) -> Array:
        """A float32 row for each word."""

    def state(self) -> State:
        options: Any = self
        return {"kind": type(self).__name__} | {
            field.name: getattr(self, field.name) for field in fields(options)
        }


@dataclass(frozen=True, kw_only=True)
class CharacterGrams(WordEmbedding):
    """Spelling alone. Nothing is downloaded or trained."""

    size: int = 300

    def __post_init__(self) -> None:
        check_counts(self, "size")

    def vectors(self, vocabulary: pl.Series) -> Array:
        return unit(gram_vectors(vocabulary, self.size))


@dataclass(frozen=True, kw_only=True)
class Subwords(WordEmbedding):
    """The default: a hub model's sub-word vectors for meaning, and n-grams for spelling."""

    model: str = hub.DEFAULT_MODEL
    size: int = 300
    spelling: float = 0.5
    """The share of two words' cosine that comes from their n-grams."""

    def __post_init__(self) -> None:
        check_counts(self, "size")
        object.__setattr__(self, "model", os.fspath(self.model))
        if not 0 <= self.spelling <= 1:
            raise InputError(f"spelling is {self.spelling!r}. It is a share: use 0 to 1.")

    def vectors(self, vocabulary: pl.Series) -> Array:
        meaning = unit(hub.subword_vectors(self.model, vocabulary)[:, : self.size])
        # Hashed grams are nearly orthogonal to anything else, so both parts can share the cells.
        joined = unit(gram_vectors(vocabulary, self.size)) * self.spelling**0.5
        joined[:, : meaning.shape[1]] += meaning * (1 - self.spelling) ** 0.5
        return unit(joined)


@dataclass(frozen=True)
class VectorFile(WordEmbedding):
    """A fastText `.bin`, which knows every word by its n-grams, or a GloVe or word2vec file."""

    path: str

    def __post_init__(self) -> None:
        object.__setattr__(self, "path", os.path.abspath(self.path))  # noqa: PTH100

    def vectors(self, vocabulary: pl.Series) -> Array:
        return unit(word2vec.read(self.path).vectors(vocabulary))


@dataclass(frozen=True, kw_only=True)
class Learned(WordEmbedding):
    """Skip-gram vectors trained on the user's tables: fastText by character, word2vec by word."""

    level: Literal["character", "word"] = "character"
    size: int = 300
    epochs: int = 10

    def __post_init__(self) -> None:
        check_counts(self, "size", "epochs")
        if self.level not in ("character", "word"):
            raise InputError(f"Unknown level {self.level!r}. Choose from: character, word.")

    def fit(self, words: Words, seed: int = 0) -> WordEmbedding:
        table = word2vec.train(words, self.level == "character", self.size, self.epochs, seed)
        return _Trained(*table)

    def vectors(self, vocabulary: pl.Series) -> Array:
        raise InputError("Learned has no vectors of its own. Use the embedding that fit() returns.")


@dataclass(frozen=True, eq=False)
class _Trained(WordEmbedding):
    known: list[str]
    of_word: Array
    of_gram: Array

    def vectors(self, vocabulary: pl.Series) -> Array:
        return unit(word2vec.Table(self.known, self.of_word, self.of_gram).vectors(vocabulary))


def restore(state: State) -> WordEmbedding:
    kinds = {kind.__name__: kind for kind in WordEmbedding.__subclasses__()}
    options = dict(state)
    return kinds[options.pop("kind")](**options)
