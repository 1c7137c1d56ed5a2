"""What the other candidates of a pair's two records say about it.

Each is a reduction over pairs into a short list per record.
"""

from typing import NamedTuple

import numpy as np

from matchwell.runtime import Array, in_chunks, kernel
from matchwell.similarity.pairs import Pairs
from matchwell.team import ALONE, Team

_MOST_NEIGHBOURS = 64  # A hub must not cost the square of its degree.


class Rivals(NamedTuple):
    """For each record, its best scores in falling order."""

    scores: Array

    def beside(self, record: Array, score: Array, place: int = 0) -> Array:
        """The record's best score (or second best, and so on), leaving out the pair's own."""
        held = self.scores[place][record]
        return np.where(score >= held, self.scores[place + 1][record], held)


@kernel
def _rank(records: Array, scores: Array, best: Array) -> None:
    for pair in range(len(scores)):
        record, place = records[pair], len(best)
        while place > 0 and scores[pair] > best[place - 1, record]:
            place -= 1
            if place + 1 < len(best):
                best[place + 1, record] = best[place, record]
            best[place, record] = scores[pair]


def rivals(record_count: int, pairs: Pairs, scores: Array, places: int, floor: float) -> Rivals:
    best = np.full((places, record_count), floor, np.float32)
    scores = scores.astype(np.float32, copy=False)
    _rank(pairs.left, scores, best)
    _rank(pairs.right, scores, best)
    return Rivals(best)


def totals(record_count: int, pairs: Pairs, amounts: Array, on_right: Array | None = None) -> Array:
    """Each record's sum of `amounts` over its pairs."""
    as_right = np.bincount(pairs.right, amounts if on_right is None else on_right, record_count)
    return np.add(np.bincount(pairs.left, amounts, record_count), as_right, dtype=np.float64)


@kernel
def _compete(left: Array, right: Array, odds: Array, claims: Array, sums: Array) -> None:
    for pair in range(len(odds)):
        a, b = left[pair], right[pair]
        on_a, on_b = max(sums[a] - claims[0, pair], 0.0), max(sums[b] - claims[1, pair], 0.0)
        claims[0, pair], claims[1, pair] = odds[pair] / (1 + on_b), odds[pair] / (1 + on_a)
        sums[a], sums[b] = on_a + claims[0, pair], on_b + claims[1, pair]


def competition(record_count: int, pairs: Pairs, log_odds: Array, team: Team = ALONE) -> Array:
    """For each pair's left and right record, the log-odds that the pair loses to its rivals.

    This is belief propagation for one partner each: a rival with a better offer counts for little.
    """
    return team.swept(record_count, pairs.left, pairs.right, log_odds, _propagate)


def _propagate(record_count: int, left: Array, right: Array, log_odds: Array, team: Team) -> Array:
    odds = np.exp(log_odds.clip(-25, 25).astype(np.float64))
    claims, sums = np.zeros((2, len(left))), np.zeros(record_count)
    for _ in range(6):
        _compete(left, right, odds, claims, sums)
        if team.size > 1:
            (sums,) = team.per_record((totals(record_count, Pairs(left, right), *claims), "sum"))
    lost = np.array([sums[left], sums[right]]) - claims
    return np.log1p(lost.clip(0).astype(np.float32))


@kernel
def _list_neighbours(
    records: Array, others: Array, chances: Array, cursor: Array, other: Array, chance: Array
) -> None:
    for pair in range(len(chances)):
        at = cursor[records[pair]]
        other[at], chance[at] = others[pair], chances[pair]
        cursor[records[pair]] += 1


@kernel
def _triangles(
    left: Array, right: Array, start: Array, other: Array, chance: Array, own: Array, out: Array
) -> None:
    for pair in range(len(left)):
        a, b = left[pair], right[pair]
        if pair == 0 or a != left[pair - 1]:
            for at in range(start[a], start[a + 1]):
                own[other[at]] = chance[at] + 1
        both, only_a, only_b, widest = 0.0, 0.0, 0.0, 0.0
        for at in range(start[b], start[b + 1], (start[b + 1] - start[b]) // _MOST_NEIGHBOURS + 1):
            if own[other[at]]:
                with_a, with_b = own[other[at]] - 1, chance[at]
                both += with_a * with_b
                only_a += with_a * (1 - with_b)
                only_b += with_b * (1 - with_a)
                widest = max(widest, with_a * with_b)
        out[0, pair], out[1, pair], out[2, pair], out[3, pair] = only_a, only_b, both, widest
        if pair + 1 == len(left) or a != left[pair + 1]:
            for at in range(start[a], start[a + 1]):
                own[other[at]] = 0


def triangles(record_count: int, pairs: Pairs, chances: Array, team: Team = ALONE) -> Array:
    """Over third records compared with both: the expected number that match only the left one,
    only the right one and both, and the greatest chance that one matches both."""
    left, right, chances = team.touching(pairs.left, pairs.right, chances.astype(np.float32))
    record_count = max(record_count, int(left.max(initial=0)) + 1, int(right.max(initial=0)) + 1)
    degree = np.bincount(np.append(left, right), minlength=record_count)
    start = np.concatenate([[0], degree.cumsum()])
    other, chance = np.empty(start[-1], np.int32), np.empty(start[-1], np.float32)
    cursor = start[:-1].copy()
    _list_neighbours(right, left, chances, cursor, other, chance)
    _list_neighbours(left, right, chances, cursor, other, chance)

    def work(part: slice) -> Array:
        out = np.empty((4, part.stop - part.start), np.float32)
        own = np.zeros(record_count, np.float32)
        _triangles(pairs.left[part], pairs.right[part], start, other, chance, own, out)
        return out

    return np.concatenate(in_chunks(work, len(pairs), max(1 << 16, record_count)), axis=1)
