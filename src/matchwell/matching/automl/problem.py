"""What every back end is given, and what it gives back."""

import time
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from matchwell.runtime import Array
from matchwell.storage import State

FOLDS = 5
LEAST_OF_EACH = 2
"""With fewer matches or non-matches, some fold would be trained without any."""
# Cross-validation fits five times as much, and a search needs room for several tries.
_CROSS_VALIDATION_COST = 12
_ALWAYS_AFFORDABLE_ROWS = 1000


class Model(Protocol):
    def log_odds(self, vectors: Array) -> Array:
        """Or any other score that rises with them: it is calibrated afterwards."""

    def state(self) -> State: ...


@dataclass(frozen=True)
class Found:
    model: Model
    held_out: Array  # Each row's score by a model that was not trained on it, or NaN.
    description: str


@dataclass(frozen=True)
class Problem:
    vectors: Array  # Finite.
    matches: Array
    fold: Array  # The fold that holds each row out, or -1 for none.
    trainable: Array  # The rows that the final model may be trained on.
    deadline: float
    seed: int

    @property
    def splits(self) -> list[tuple[Array, Array]]:
        folds = range(self.fold.max() + 1)
        return [(np.flatnonzero(self.fold != k), np.flatnonzero(self.fold == k)) for k in folds]

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()


def _rank_in_class(matches: Array, seed: int) -> Array:
    shuffled = np.random.default_rng(seed).permutation(len(matches))
    ordered, rank = matches[shuffled], np.empty(len(matches), int)
    rank[shuffled] = np.where(ordered, ordered.cumsum(), (~ordered).cumsum()) - 1
    return rank


def affordable_sample(matches: Array, affordable_rows: float, seed: int) -> Array:
    """A mask of about so many rows, with the same share of matches if that leaves enough."""
    share = max(affordable_rows, _ALWAYS_AFFORDABLE_ROWS) / len(matches)
    class_size = np.where(matches, matches.sum(), (~matches).sum())
    return _rank_in_class(matches, seed) < np.maximum(share * class_size, 4 * FOLDS)


def folds_for(matches: Array, affordable_rows: float, seed: int) -> Array:
    """Stratified cross-validation where there is time for it, else only its first fold."""
    fold = _rank_in_class(matches, seed) % min(FOLDS, matches.sum(), (~matches).sum())
    if len(matches) <= max(affordable_rows / _CROSS_VALIDATION_COST, _ALWAYS_AFFORDABLE_ROWS):
        return fold
    return np.where(fold == 0, 0, -1)
