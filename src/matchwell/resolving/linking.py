"""Choose which scored pairs become links, given how many partners a record may have."""

from typing import Literal

import numpy as np

from matchwell.matching.odds import expected_f1, shown_to_match
from matchwell.runtime import Array
from matchwell.team import ALONE, Team

Cardinality = Literal["1:1", "n:1", "1:n", "n:n"]
"""Left to right: under "n:1", many left rows may share a right row, and each has only one."""

CLEAR = 0.75
"""A score from which a partner counts when the cardinality is worked out."""

_SEVERAL = 0.03
_ALL_BUT_CERTAIN = 0.95


def choose_threshold(scores: Array) -> float:
    """The cut with the best expected F1, which for true probabilities is half of that F1.

    It stays at even until a job has shown that it has matches: one with none must not be given
    its least bad pairs.
    """
    shown = shown_to_match(scores)
    return round(shown * max(expected_f1(scores) / 2, 0.3) + (1 - shown) * 0.5, 3)


def infer_cardinality(left: Array, right: Array, scores: Array, team: Team = ALONE) -> Cardinality:
    """A side has one partner a record unless a fair share of its records clearly have several.

    A record's likely pairs must all be in one share.
    """
    partners = [np.bincount(records[scores > CLEAR]) for records in (left, right)]
    counts = team.total(*(np.array([(p > 1).sum(), (p > 0).sum()]) for p in partners))
    single_left, single_right = (several <= 3 + _SEVERAL * some for several, some in counts)
    if single_left:
        return "1:1" if single_right else "n:1"
    return "1:n" if single_right else "n:n"


def _best_of_each(records: Array, gains: Array) -> Array:
    order = np.lexsort((-gains, records))
    kept = np.zeros(len(records), bool)
    kept[order[np.diff(records[order], prepend=-1) != 0]] = True
    return kept


def _one_to_one(left: Array, right: Array, gains: Array) -> Array:
    kept = (np.bincount(left)[left] == 1) & (np.bincount(right)[right] == 1)
    contested = np.flatnonzero(~kept)
    if not len(contested):
        return kept
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    rows, columns = (np.unique(end[contested], return_inverse=True)[1] for end in (left, right))
    # A spare column per row lets it stay alone. The solver takes a weight of 0 for no edge.
    alone = np.arange(rows.max() + 1)
    weights = np.concatenate([1 + gains[contested], np.ones(len(alone))])
    ends = np.concatenate([rows, alone]), np.concatenate([columns, columns.max() + 1 + alone])
    # Whole numbers, on which the solver cannot be made to crawl by rounding errors.
    graph = csr_array(((weights * 1e4).round(), ends))
    _, partner = min_weight_full_bipartite_matching(graph, maximize=True)
    kept[contested[partner[rows] == columns]] = True
    return kept


def assign(left: Array, right: Array, gains: Array, cardinality: Cardinality) -> Array:
    """Which of these distinct pairs to keep, for the greatest sum of their positive `gains`."""
    if cardinality == "n:n" or not len(gains):
        return np.ones(len(gains), bool)
    if cardinality == "1:1":
        return _one_to_one(left, right, gains.astype(np.float64) + 1e-3)
    return _best_of_each(left if cardinality == "n:1" else right, gains)


def assign_loosely(
    left: Array, right: Array, scores: Array, threshold: float, guess: Cardinality
) -> Array:
    """As `assign`, where the cardinality is only a guess and so drops nothing all but certain.

    Even where records have several partners, a pair that both its records could better is
    usually a look-alike.
    """
    gains = scores - threshold
    if guess == "n:n":
        kept = _best_of_each(left, gains) | _best_of_each(right, gains)
    else:
        kept = assign(left, right, gains, guess)
    return kept | (scores > _ALL_BUT_CERTAIN)
