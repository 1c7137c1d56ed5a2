"""A choice of the adapter's three parts, and what it becomes once it has seen the tables."""

import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import get_args

import numpy as np

from matchwell.embeddings import hub, words
from matchwell.embeddings.cache import Cache, Place
from matchwell.embeddings.checks import check_choice
from matchwell.embeddings.devices import choose_device
from matchwell.embeddings.encoder import Encoder, Precision
from matchwell.embeddings.pace import Pace
from matchwell.embeddings.pair_text import PairText
from matchwell.embeddings.sequences import Words
from matchwell.errors import InputError
from matchwell.matching.adapter.parts import COMBINERS, TOKENIZERS, WordEmbedder, sequences
from matchwell.runtime import Array, report
from matchwell.storage import State
from matchwell.tables.records import Records

_SEQUENCES_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class Vectoriser:
    tokenizer: str
    embedder: Encoder | WordEmbedder
    combiner: str

    def pace(self, pair_count: int, text: PairText) -> Pace:
        """For so many pairs with the fields of `text`, over any number of calls of `chunks`."""
        advice = "To wait less, use fewer pairs."
        if isinstance(self.embedder, Encoder):
            if self.embedder.model != hub.PRESETS["minilm"]:
                advice += " embedder=minilm is about ten times as fast."
            if Cache.at(self.embedder.cache):
                advice += " A stopped run resumes where it was."
        return Pace("Embedding", max(pair_count * self._sequence_count(text), 1), advice)

    def _sequence_count(self, text: PairText) -> int:
        return len(TOKENIZERS[self.tokenizer](text.left.columns))

    def chunks(self, text: PairText, pace: Pace | None = None) -> Iterator[tuple[slice, Array]]:
        """The pairs' vectors, a part at a time. There is always at least one part."""
        pace, count = pace or self.pace(len(text), text), self._sequence_count(text)
        size = _SEQUENCES_AT_ONCE // count
        for start in range(0, max(len(text), 1), size):
            some = text[part := slice(start, start + size)]
            first, second = (sequences(side, self.tokenizer) for side in (some.left, some.right))
            vectors = self.embedder.embed(first, second, pace)
            yield (
                part,
                COMBINERS[self.combiner](vectors.reshape(count, len(some), vectors.shape[1])),
            )

    def vectors(self, text: PairText, pace: Pace | None = None) -> Array:
        return np.concatenate([vectors for _, vectors in self.chunks(text, pace)])

    def state(self) -> State:
        state = {"tokenizer": self.tokenizer, "combiner": self.combiner}
        if isinstance(embedder := self.embedder, WordEmbedder):
            return state | {"words": embedder.embedding.state()}
        # A model's file must not choose where anything is written. Whoever moved the cache
        # did not want the usual one, so that model uses none.
        portable = {"device": None, "cache": embedder.cache is True}
        return state | {"encoder": asdict(embedder) | portable | {"expected": embedder.fingerprint}}

    @classmethod
    def restore(cls, state: State) -> "Vectoriser":
        embedder: Encoder | WordEmbedder
        if "words" in state:
            embedder = WordEmbedder(words.restore(state["words"]))
        else:
            embedder = Encoder(**state["encoder"] | {"cache": state["encoder"]["cache"] is True})
        return cls(state["tokenizer"], embedder, state["combiner"])


@dataclass(frozen=True, kw_only=True)
class Parts:
    tokenizer: str = "hybrid"
    embedder: str | os.PathLike[str] | words.WordEmbedding = "albert"
    """A preset, a name on the hub, a folder, "learned" for the tables' own words, or an object."""
    combiner: str = "mean"
    reading: str = "auto"
    """Both records `together`, as in the paper, or `apart`, which suits a sentence model."""
    layers: int = 1
    longest: int = 256
    """The word pieces of a sequence that are read."""
    precision: Precision = "auto"
    device: str | None = None
    cache: Place = True

    def __post_init__(self) -> None:
        check_choice(self, "tokenizer", TOKENIZERS)
        check_choice(self, "combiner", COMBINERS)
        check_choice(self, "reading", ("auto", "together", "apart"))
        check_choice(self, "precision", get_args(Precision))
        words.check_counts(self, "layers")
        words.check_counts(self, "longest", least=8)
        choose_device(self.device)
        if self.embedder != "learned" and not isinstance(self.embedder, words.WordEmbedding):
            hub.model_name(self.embedder, "embedder")
        elif self.reading == "together":
            raise InputError("Word vectors cannot read two records together. Leave reading out.")
        if not isinstance(self.cache, bool | str | os.PathLike) or self.cache == "":
            raise InputError(f"cache is {self.cache!r}. Give a folder, or False for no cache.")

    def vectoriser(self, records: Records, seed: int) -> Vectoriser:
        given = words.Learned(size=100) if self.embedder == "learned" else self.embedder
        embedder: Encoder | WordEmbedder
        if isinstance(given, words.WordEmbedding):
            report("Embedding words")
            embedder = WordEmbedder(given.fit(Words.of(records), seed))
        else:
            model = hub.model_name(given, "embedder")
            suits = "apart" if hub.is_sentence_model(model) else "together"
            embedder = Encoder(
                model=model,
                apart=(suits if self.reading == "auto" else self.reading) == "apart",
                layers=self.layers,
                longest=self.longest,
                precision=self.precision,
                device=self.device,
                cache=self.cache,
            )
        return Vectoriser(self.tokenizer, embedder, self.combiner)
