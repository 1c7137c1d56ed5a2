"""Choose a short sequence of clauses that drops most pairs and few matches."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from matchwell.assisting.learned_rules.forest import MOST_CONDITIONS, Clause
from matchwell.assisting.learned_rules.sample import Sample
from matchwell.runtime import Array

MOST_CLAUSES = 3

_LOSS_COST = np.log(2) / 0.005  # Halving the candidates is worth half a point of recall.
_CONDITION_COST = 0.04  # A condition must save this share of them, or as much in recall.
_POLISHED = 4
_PROGRESS = 1e-9


class Selector:
    """Judges sequences of clauses on a sample. A pair is kept if no clause drops it."""

    def __init__(self, levels: Array, sample: Sample, records: int) -> None:
        self._levels = levels
        self._weights = np.column_stack([sample.stands_for, sample.match_share])
        # Below a candidate or so for each record, fewer save no time worth having.
        self._floor = records
        self._rungs = int(levels.max()) + 1
        feature, pair = np.nonzero(levels)
        self._at_level = csr_array(
            (np.ones(len(pair)), (feature * self._rungs + levels[feature, pair], pair)),
            shape=(len(levels) * self._rungs, levels.shape[1]),
        )
        self._loosest = np.ones(len(levels), int)

    def forbid(self, feature: int, level: int) -> None:
        """Leave out this condition and the looser ones of its feature from now on."""
        self._loosest[feature] = level + 1

    def _keeps(self, clauses: Sequence[Clause]) -> Array:
        kept = np.ones(self._levels.shape[1], bool)
        for clause in clauses:
            kept &= np.any([self._levels[feature] >= level for feature, level in clause], axis=0)
        return kept

    def _cost(self, kept: Array, conditions: int) -> Array:
        """`kept` has the number of pairs and the share of the matches on its last axis."""
        lost = 1 - kept[..., 1]
        return np.log(kept[..., 0] + self._floor) + _LOSS_COST * lost + _CONDITION_COST * conditions

    def cost(self, clauses: Sequence[Clause]) -> float:
        return float(self._cost(self._keeps(clauses) @ self._weights, sum(map(len, clauses))))

    def _widened(self, clause: Clause, others: Sequence[Clause]) -> Clause:
        """With the condition that best wins back the matches that it drops."""
        alive = self._keeps(others)
        kept = alive & self._keeps([clause])
        by_level = self._at_level @ (self._weights * (alive & ~kept)[:, None])
        won = by_level.reshape(-1, self._rungs, 2)[:, ::-1].cumsum(axis=1)[:, ::-1]
        costs = self._cost(kept @ self._weights + won, 0)
        costs[(np.arange(self._rungs) < self._loosest[:, None]) | (won[..., 1] == 0)] = np.inf
        feature, level = divmod(int(costs.argmin()), self._rungs)
        return clause | {(feature, level)} if np.isfinite(costs.min()) else clause

    def _polished(self, clause: Clause, others: Sequence[Clause]) -> Clause:
        """Add, remove or swap one condition at a time, for as long as that helps.

        A tree splits for accuracy, which puts its thresholds too high for blocking.
        """
        while True:
            shorter = [clause - {condition} for condition in sorted(clause)]
            roomy = [*shorter, clause] if len(clause) < MOST_CONDITIONS else shorter
            options = [*shorter, *(self._widened(base, others) for base in roomy)]
            best = min(filter(None, options), key=lambda c: self.cost([*others, c]), default=clause)
            if clause and self.cost([*others, best]) > self.cost([*others, clause]) - _PROGRESS:
                return clause
            if not best:
                return best
            clause = best

    def _extended(self, chosen: list[Clause], offered: Sequence[Clause]) -> list[Clause]:
        ranked = sorted(offered, key=lambda clause: self.cost([*chosen, clause]))
        polished = [self._polished(c, chosen) for c in ranked[:_POLISHED] or [frozenset()]]
        options = [[*chosen, clause] for clause in polished if clause]
        clauses = min(options, key=self.cost, default=list(chosen))
        # The earlier clauses can now be looser, since the new one drops much of what they let by.
        for _ in clauses:
            first, *rest = clauses
            clauses = [*rest, self._polished(first, rest)]
        return clauses

    def choose(self, offered: Sequence[Clause]) -> list[Clause]:
        """No clause at all only if no condition holds for any match."""
        allowed = [c for c in offered if all(level >= self._loosest[f] for f, level in c)]
        chosen = self._extended([], allowed)
        for _ in range(MOST_CLAUSES - 1):
            longer = self._extended(chosen, allowed)
            if self.cost(longer) >= self.cost(chosen) - _PROGRESS:
                break
            chosen = longer
        return chosen
