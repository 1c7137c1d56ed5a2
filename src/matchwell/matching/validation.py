"""For matchers that learn from labels alone: hold some out, choose by them, calibrate on them."""

from dataclasses import dataclass

import numpy as np

from matchwell.errors import InputError
from matchwell.matching.logistic import fit_logistic
from matchwell.matching.odds import chance_of
from matchwell.matching.protocol import Labels
from matchwell.runtime import Array
from matchwell.similarity.job import Job

_ONE_IN = 4  # Train and validate 3 to 1, as the dissertation does.
_LEAST_SLOPE = 0.01


def split(job: Job, labels: Labels, matcher: str) -> tuple[Labels, Labels]:
    """Labels to train on and to validate on, with both answers in each, chosen by content."""
    matches = int(labels.matches.sum())
    if min(matches, len(labels) - matches) < _ONE_IN:
        raise InputError(
            f"The matcher {matcher!r} learns from labels alone, and needs at least {_ONE_IN} "
            f"matches and {_ONE_IN} non-matches among them; it has {matches:,} and "
            f"{len(labels) - matches:,}. Give --labels (hundreds work best), or use the default "
            "matcher, which needs none."
        )
    content = job.records.content_hash
    keys = content[labels.pairs.left] * np.uint64(3) + content[labels.pairs.right]
    keys = (keys + np.uint64(job.seed)) * np.uint64(0xD6E8FEB86659FD93)
    held = np.zeros(len(labels), bool)
    held[np.lexsort((keys, labels.matches))[::_ONE_IN]] = True
    train, valid = (Labels(labels.pairs[part], labels.matches[part]) for part in (~held, held))
    return train, valid


def best_f1(scores: Array, matches: Array) -> float:
    """F1 at the best cut. A cut cannot part equal scores."""
    order = np.argsort(-scores, kind="stable")
    f1 = 2 * matches[order].cumsum() / (np.arange(1, len(order) + 1) + matches.sum())
    return float(f1[np.append(np.diff(scores[order]) != 0, True)].max())


def merit(log_odds: Array, matches: Array) -> tuple[float, float]:
    """Greater is better. Few labels often tie on F1, and then the loss decides."""
    losses = np.logaddexp(0, np.where(matches, -log_odds, log_odds))
    return best_f1(log_odds, matches), -float(losses.mean())


@dataclass(frozen=True)
class Calibration:
    """Platt's scaling, which also undoes any weight that training gave to matches."""

    slope: float = 1.0
    intercept: float = 0.0

    @classmethod
    def fit(cls, log_odds: Array, matches: Array) -> "Calibration":
        features = np.column_stack([log_odds, np.ones(len(log_odds))]).astype(np.float32)
        # Held near the scores as they are, because a few labels can be parted perfectly.
        steeper, intercept = fit_logistic(features, matches, log_odds, np.array([1.0, 0.1]))
        return cls(max(1 + float(steeper), _LEAST_SLOPE), float(intercept))

    def __call__(self, log_odds: Array) -> Array:
        return chance_of(self.slope * log_odds + self.intercept).astype(np.float32)
