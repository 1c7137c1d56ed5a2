"""A blocker for each tuple embedding of Section 5.4, and for those it is compared with."""

import os
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, Literal

import polars as pl
import torch
from torch import nn

from matchwell import storage
from matchwell.blocking.neural import lessons
from matchwell.blocking.neural.base import VectorBlocker, WordBlocker
from matchwell.blocking.neural.lessons import Course
from matchwell.blocking.neural.networks import (
    Aggregator,
    Network,
    Reader,
    Unit,
    principal_axes,
    two_layers,
)
from matchwell.blocking.neural.pairing import LSH, Pairing
from matchwell.embeddings import hub
from matchwell.embeddings.sequences import Words
from matchwell.embeddings.words import Subwords, WordEmbedding, check_counts
from matchwell.errors import InputError
from matchwell.runtime import Array
from matchwell.similarity.job import Job
from matchwell.similarity.pairs import Pairs


def _check_positive(options: object, name: str) -> None:
    if not (
        isinstance(number := getattr(options, name), Real) and 0 < float(number) < float("inf")
    ):
        raise InputError(f"{name} is {number!r}. Use a number above 0.")


@dataclass(frozen=True, kw_only=True)
class Average(WordBlocker):
    """The mean of a record's word vectors."""

    def _untrained(self, width: int) -> Network:
        return Aggregator(width)


@dataclass(frozen=True, kw_only=True)
class DeepER(Average):
    """The mean of the words, paired by LSH."""

    pairing: Pairing | None = field(default_factory=LSH)


@dataclass(frozen=True, kw_only=True)
class SIF(Average):
    """A mean that favours rare words, without the direction that all records share."""

    smoothing: float = 1e-3

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_positive(self, "smoothing")

    def _weights(self, words: Words) -> Array:
        return words.sif_weights(self.smoothing)

    def _train(self, network: Aggregator, course: Course, matches: Pairs) -> None:
        network.common = principal_axes(course.lexicon.means(course.sampled), 1)[0]


@dataclass(frozen=True, kw_only=True)
class PCA(SIF):
    """SIF's vectors along their `size` principal components."""

    size: int = 250

    def __post_init__(self) -> None:
        super().__post_init__()
        check_counts(self, "size")

    def _untrained(self, width: int) -> Network:
        return Aggregator(width, nn.Linear(width, min(self.size, width)))

    def _train(self, network: Aggregator, course: Course, matches: Pairs) -> None:
        super()._train(network, course, matches)
        vectors = network.before(0)(course.lexicon, course.sampled)
        axes = principal_axes(vectors - vectors.mean(0), self.size)
        network.layers[0].load_state_dict({"weight": axes, "bias": -axes @ vectors.mean(0)})


@dataclass(frozen=True, kw_only=True)
class _Trained(WordBlocker):
    size: int = 256
    """The length of a record's vector."""
    epochs: int = 50
    rate: float = 1e-3

    def __post_init__(self) -> None:
        super().__post_init__()
        check_counts(self, "size")
        check_counts(self, "epochs", least=0)
        _check_positive(self, "rate")

    def _paced(self, course: Course) -> Course:
        return replace(course, epochs=self.epochs, rate=self.rate)


@dataclass(frozen=True, kw_only=True)
class Autoencoder(_Trained, SIF):
    """The code from which a decoder can rebuild a record's SIF vector."""

    def _untrained(self, width: int) -> Network:
        return Aggregator(width, Unit(), two_layers(width, width, self.size))

    def _train(self, network: Aggregator, course: Course, matches: Pairs) -> None:
        SIF._train(self, network, course, matches)
        inputs = network.before(1)(course.lexicon, course.sampled)
        lessons.reproduce_vectors(self._paced(course), network.layers[1], inputs)


@dataclass(frozen=True, kw_only=True)
class CTT(_Trained, SIF):
    """A summary of the SIF vector, trained to tell a record's match from other records."""

    rate: float = 1e-4
    negatives: int = 20
    matches: Literal["generated", "given", "both"] = "both"
    """Train on thinned copies of the records, on the pairs labelled 1, or on both."""

    def __post_init__(self) -> None:
        super().__post_init__()
        check_counts(self, "negatives")
        if self.matches not in ("generated", "given", "both"):
            raise InputError(f"Unknown matches {self.matches!r}. Use generated, given or both.")

    def _untrained(self, width: int) -> Network:
        return Aggregator(width, Unit(), two_layers(width, width, self.size))

    def _train(self, network: Aggregator, course: Course, matches: Pairs) -> None:
        SIF._train(self, network, course, matches)
        self._cross_train(network, course, matches)

    def _cross_train(self, network: Aggregator, course: Course, matches: Pairs) -> None:
        if self.matches == "given":
            if not len(matches):
                raise InputError(
                    "matches='given' trains on pairs of differing rows that are labelled 1, and "
                    "there are none. Pass labels, or use matches='generated'."
                )
            course = replace(course, sample=course.sample[:0])
        given = Pairs.none() if self.matches == "generated" else matches
        lessons.tell_apart(
            self._paced(course), network.before(-1), network.layers[-1], given, self.negatives
        )


@dataclass(frozen=True, kw_only=True)
class Hybrid(CTT):
    """Cross-tuple training on the codes of an autoencoder, which is trained first, then fixed."""

    def _untrained(self, width: int) -> Network:
        encoder, summariser = (two_layers(size, size, self.size) for size in (width, self.size))
        return Aggregator(width, Unit(), encoder, summariser)

    def _train(self, network: Aggregator, course: Course, matches: Pairs) -> None:
        first = Autoencoder(words=self.words, epochs=self.epochs)
        first._train(network, course, matches)
        self._cross_train(network, course, matches)


@dataclass(frozen=True, kw_only=True)
class Seq2seq(_Trained):
    """The state of an LSTM from which another can recite the record's first `longest` words."""

    words: WordEmbedding = field(default_factory=Subwords)
    epochs: int = 10
    rate: float = 3e-3
    longest: int = 32

    def __post_init__(self) -> None:
        super().__post_init__()
        check_counts(self, "longest")

    def _untrained(self, width: int) -> Network:
        return Reader(width, self.size, self.longest)

    def _train(self, network: Reader, course: Course, matches: Pairs) -> None:
        lessons.reproduce_words(self._paced(course), network)


@dataclass(frozen=True, kw_only=True)
class Transformer(VectorBlocker):
    """A sentence transformer's vector for the record's first `longest` pieces of words."""

    model: str = hub.DEFAULT_MODEL
    longest: int = 128

    def __post_init__(self) -> None:
        super().__post_init__()
        check_counts(self, "longest", least=3)
        object.__setattr__(self, "model", os.fspath(self.model))

    def _embed(self, job: Job, device: torch.device) -> Array:
        records = job.records
        columns = [records.column(field) for field in range(records.values.shape[1])]
        texts = pl.select(pl.concat_str(columns, separator=" ", ignore_nulls=True)).to_series()
        return hub.sentence_vectors(self.model, texts, device, self.longest)


PRESETS: dict[str, Any] = {
    kind.__name__.lower(): kind
    for kind in (Average, SIF, PCA, Autoencoder, Seq2seq, CTT, Hybrid, DeepER, Transformer)
}


def load(folder: str | os.PathLike[str]) -> VectorBlocker:
    """A blocker that was saved. It embeds any tables without training again."""
    options = storage.load(folder, "blocker")
    if (kind := options.pop("kind").lower()) not in PRESETS:
        raise InputError(f"The blocker in {folder} is a {kind!r}, which is unknown.")
    return PRESETS[kind].restore(options)
