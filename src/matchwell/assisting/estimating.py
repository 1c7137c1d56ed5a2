"""Estimate a result's precision and recall from its scores and the answers so far."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from matchwell.matching.odds import chance_of
from matchwell.runtime import Array

_EDGES = np.array([-7, -5, -3, -1.5, 0, 1.5, 3, 5])
_DRAWS = 600
_TRUST = 6.0  # The model's own probability for a band of scores is worth this many answers.


class Interval(NamedTuple):
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Estimate:
    precision: Interval
    recall: Interval
    settled: bool = False
    """Whether the last few rounds of answers have all but stopped changing the result."""

    def __str__(self) -> str:
        parts = (("Precision", self.precision), ("recall", self.recall))
        text = ", ".join(f"{name} {i.value:.0%} ({i.low:.0%} to {i.high:.0%})" for name, i in parts)
        return f"{text}. More answers have stopped helping." if self.settled else f"{text}."


@dataclass(frozen=True)
class Stakes:
    """What each scored pair means for the result."""

    matched: Array
    rows: Array  # The pairs of rows that it speaks for.
    certain: float  # Pairs of rows matched because they are identical.
    marginal: Array  # Whether blocking only just kept it.


def estimate(log_odds: Array, stakes: Stakes, labelled: Array, matches: Array) -> Estimate:
    """`log_odds` of labelled pairs must come from a model that did not see their labels.

    Pairs are put in bands by score. Questions were chosen by score, so within a band the answers
    are close to a fair sample, and they update the share that the model expects there.
    """
    draw = np.random.default_rng(0)
    band = np.digitize(log_odds, _EDGES) + (len(_EDGES) + 1) * stakes.matched
    bands, chance = 2 * (len(_EDGES) + 1), chance_of(log_odds)
    rows = stakes.rows.astype(np.float64)
    known_found, known_lost = (
        rows[labelled] @ (matches & (stakes.matched[labelled] == m)) for m in (True, False)
    )
    found = rows[stakes.matched].sum() + stakes.certain
    rows[labelled] = 0
    size = np.bincount(band, rows, bands)
    expected = (np.bincount(band, rows * chance, bands) + 1e-6) / (size + 2e-6)
    # Few answers fall among the surest matches, and some of those are always wrong.
    expected = expected.clip(1e-4, 0.975)
    # The model's errors lean one way across neighbouring bands, so each draw shifts them together.
    lean = draw.normal(0, 0.4 + 6 / np.sqrt(len(labelled) + 16), (_DRAWS, 2)).repeat(
        bands // 2, axis=1
    )
    centre = chance_of(np.log(expected / (1 - expected)) + lean).clip(1e-5, 1 - 1e-5)
    strength = _TRUST / np.sqrt(4 * centre * (1 - centre))
    yes, no = (np.bincount(band[labelled], answers, bands) for answers in (matches, ~matches))
    shares = draw.beta(strength * centre + yes, strength * (1 - centre) + no)
    right = shares[:, bands // 2 :] @ size[bands // 2 :] + known_found + stakes.certain
    lost = shares[:, : bands // 2] @ size[: bands // 2] + known_lost
    # No answer can show what blocking dropped. The matches that it nearly dropped hint at it.
    # Within a large cluster, a dropped pair is recovered through the others.
    nearly = (stakes.rows * chance)[stakes.marginal & (stakes.rows < 1.5)].sum()
    lost += (nearly + 0.005 * right + 0.2 * lost) * draw.lognormal(0, 1.1, _DRAWS)

    def interval(draws: Array) -> Interval:
        low, middle, high = np.quantile(draws, [0.01, 0.5, 0.99])
        return Interval(
            float(middle),
            float(np.floor(100 * low) / 100),
            float(np.ceil(100 * min(high, 1)) / 100),
        )

    return Estimate(
        interval((right + 1e-9) / (found + 1e-9)), interval((right + 1e-9) / (right + lost + 1e-9))
    )
