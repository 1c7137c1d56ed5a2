"""Merge several ranked lists into one: MedRank, and weighted median ranking (Section 3.5)."""

from collections.abc import Sequence

import numpy as np

from matchwell.runtime import Array
from matchwell.similarity.pairs import Pairs
from matchwell.similarity.topk_join import TopPairs


class Lists:
    """Where each of some pairs stands in each list."""

    def __init__(self, pairs: Pairs, lists: Sequence[TopPairs]) -> None:
        self.ranks = np.empty((len(lists), len(pairs)), np.int32)
        self.listed = np.empty(self.ranks.shape, bool)
        for row, found in enumerate(lists):
            # Equal scores share a rank, and a pair that is not listed comes just after the last.
            ranks = np.append(np.sort(-found.scores).searchsorted(-found.scores), len(found.scores))
            at = found.pairs.find(pairs.left, pairs.right)
            self.ranks[row], self.listed[row] = ranks[at] + 1, at >= 0

    def median_ranks(self, weights: Array | None = None) -> Array:
        """Each pair's weighted median rank. With equal weights this is MedRank."""
        if not len(self.ranks):
            return np.ones(self.ranks.shape[1], np.int32)
        weights = np.ones(len(self.ranks)) if weights is None else weights
        order = self.ranks.argsort(axis=0)
        middle = (weights[order].cumsum(axis=0) >= weights.sum() / 2 - 1e-9).argmax(axis=0)
        every = np.arange(len(middle))
        return self.ranks[order[middle, every], every]

    def reweighted(self, weights: Array, matches: Array) -> Array:
        """Weights that lean towards the lists that hold the pairs at the positions `matches`."""
        weights = weights * (1 + np.log1p(self.listed[:, matches].sum(axis=1)))
        return weights / weights.sum()
