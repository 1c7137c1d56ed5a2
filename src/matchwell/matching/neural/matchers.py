"""The matcher that trains a design, and the four designs that the dissertation names."""

import logging
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from matchwell.embeddings.devices import choose_device, seeded
from matchwell.embeddings.sequences import Words
from matchwell.embeddings.words import Subwords, WordEmbedding
from matchwell.errors import InputError
from matchwell.matching.neural.batches import Text
from matchwell.matching.neural.design import Comparison, Design, Summary
from matchwell.matching.neural.network import Network, evaluate
from matchwell.matching.neural.scorer import NeuralScorer
from matchwell.matching.neural.training import Trainer, ends_of
from matchwell.matching.protocol import Labels
from matchwell.matching.validation import Calibration, split
from matchwell.runtime import Array, report
from matchwell.similarity.job import Job
from matchwell.similarity.pairs import Pairs


def _common_words(words: Words) -> dict[str, float]:
    weights = words.sif_weights()
    common = weights < 0.99
    return dict(zip(words.vocabulary.filter(common), weights[common].tolist(), strict=True))


@dataclass(frozen=True, kw_only=True)
class NeuralMatcher(Design):
    uses_rivals: ClassVar[bool] = False

    embedding: WordEmbedding = field(default_factory=Subwords)
    device: str | None = None
    """None: a GPU when there is one."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.embedding, WordEmbedding):
            raise InputError(
                f"embedding is {self.embedding!r}. Use Subwords(), CharacterGrams(), Learned() or "
                "VectorFile(path), from matchwell.embeddings.words."
            )

    def fit(self, job: Job, pairs: Pairs, labels: Labels) -> tuple[NeuralScorer, Array]:
        train, valid = split(job, labels, self.summary)
        if not self.epochs:
            logging.getLogger("matchwell").warning(
                "epochs is 0, so the network is not trained and its scores mean nothing."
            )
        records, device = job.records, choose_device(self.device)
        report("Embedding words")
        words = Words.of(records)
        embedding = self.embedding.fit(words, job.seed)
        common = _common_words(words) if self.summary == "sif" else {}
        text = Text.of(records, ends_of(pairs), embedding, common, self.longest, device)
        with seeded(job.seed, device):
            shape = text.vectors.shape[1], records.values.shape[1], records.one_table
            network = Network(self, *shape).to(device)
            history = Trainer(network, text, train, valid, np.random.default_rng(job.seed)).run()
            log_odds = evaluate(network, text, ends_of(pairs), "Scoring")
        held_out = log_odds[pairs.find(valid.pairs.left, valid.pairs.right)]
        calibration = Calibration.fit(held_out, valid.matches)
        return NeuralScorer(network, embedding, common, calibration, history), calibration(log_odds)


@dataclass(frozen=True, kw_only=True)
class SIF(NeuralMatcher):
    """A weighted average of word vectors (Section 4.4.1)."""

    summary: Summary = "sif"
    comparison: Comparison | tuple[Comparison, ...] = "difference"
    learning_rate: float = 1e-3


@dataclass(frozen=True, kw_only=True)
class RNN(NeuralMatcher):
    """The last states of a bidirectional GRU (Section 4.4.2)."""

    summary: Summary = "rnn"
    comparison: Comparison | tuple[Comparison, ...] = "difference"


@dataclass(frozen=True, kw_only=True)
class Attention(NeuralMatcher):
    """Decomposable attention: each word is compared with those it aligns with (Section 4.4.3)."""

    summary: Summary = "attention"
    comparison: Comparison | tuple[Comparison, ...] = "concatenation"


@dataclass(frozen=True, kw_only=True)
class Hybrid(NeuralMatcher):
    """Attention over the states of a bidirectional GRU (Section 4.4.4)."""
