"""What the engine asks of a matcher, and of the scorer that fitting it gives."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from matchwell.runtime import Array
from matchwell.similarity.job import Job
from matchwell.similarity.pairs import Pairs
from matchwell.storage import State


@dataclass(frozen=True)
class Labels:
    """Answers about pairs of records."""

    pairs: Pairs
    matches: Array

    @classmethod
    def none(cls) -> "Labels":
        return cls(Pairs.none(), np.empty(0, bool))

    @classmethod
    def of(cls, first: Array, second: Array, matches: Array) -> "Labels":
        """Identical rows may be answered both ways; their records then go by the majority."""
        pairs = Pairs.of(first, second)
        at = pairs.find(first, second)
        votes = np.bincount(at[at >= 0], np.where(matches, 1, -1)[at >= 0], len(pairs))
        return cls(pairs, votes >= 0)

    def __len__(self) -> int:
        return len(self.pairs)


class Scorer(Protocol):
    """All that a matcher fitted. It is saved with the model, and found again by its `name`."""

    @property
    def name(self) -> str: ...

    @property
    def uses_rivals(self) -> bool:
        """Whether `pairs` must also hold each record's nearest records, as context."""

    def score(self, job: Job, pairs: Pairs, labels: Labels) -> Array:
        """The probability that each pair matches, with no training."""

    def state(self) -> State:
        """JSON values and arrays, which the class's `restore` turns back into this scorer."""


@runtime_checkable
class Matcher(Protocol):
    @property
    def uses_rivals(self) -> bool: ...

    def fit(self, job: Job, pairs: Pairs, labels: Labels) -> tuple[Scorer, Array]:
        """A scorer, and its probabilities for `pairs`, among which are the labelled ones."""
