"""A linear model over glances that learns, on a sample, to score as the real matcher does."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from threadpoolctl import threadpool_limits

from matchwell.matching.odds import chance_of
from matchwell.matching.protocol import Labels
from matchwell.runtime import Array, in_chunks
from matchwell.similarity.glancing import CHUNK, Glancer
from matchwell.similarity.job import Job
from matchwell.similarity.pairs import Pairs

_PENALTY = 0.3


@dataclass(frozen=True)
class Understudy:
    uses_rivals: ClassVar[bool] = False

    weights: Array  # Fields x glances.
    bias: float

    def score(self, job: Job, pairs: Pairs, labels: Labels) -> Array:
        return self.glance_at(Glancer(job), pairs)

    def glance_at(self, glancer: Glancer, pairs: Pairs) -> Array:
        def work(part: slice) -> Array:
            features = glancer.features(pairs.left[part], pairs.right[part])
            return chance_of(self.bias + np.einsum("pfg,fg->p", features, self.weights))

        return np.concatenate(in_chunks(work, len(pairs), CHUNK, "Scoring"))


def train_understudy(glancer: Glancer, pairs: Pairs, chances: Array) -> Understudy:
    """Logistic regression on probabilities, by Newton's method: there are few features."""
    glances = glancer.features(pairs.left, pairs.right)
    features = np.column_stack([np.ones(len(pairs), np.float32), glances.reshape(len(pairs), -1)])
    weights = np.zeros(features.shape[1], np.float32)
    # On one thread, sums round the same way on every machine's number of cores.
    with threadpool_limits(1, "blas"):
        for _ in range(12):
            fitted = chance_of(features @ weights)
            scaled = features * np.sqrt(fitted * (1 - fitted))[:, None]
            curvature = scaled.T @ scaled + _PENALTY * np.eye(len(weights))
            step = np.linalg.solve(curvature, (chances - fitted) @ features - _PENALTY * weights)
            weights += step
            if abs(step).max() < 0.1:
                break
    return Understudy(weights[1:].reshape(glances.shape[1:]), float(weights[0]))
