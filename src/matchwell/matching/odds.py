"""Between probabilities and log-odds."""

import numpy as np

from matchwell.runtime import Array

CERTAIN = 12.0
"""Log-odds are kept within this of even."""


def chance_of(log_odds: Array) -> Array:
    return 1 / (1 + np.exp(-log_odds.clip(-30, 30)))


def log_odds_of(chance: Array) -> Array:
    chance = chance.clip(1e-5, 1 - 1e-5)
    return np.log(chance / (1 - chance)).astype(np.float32)


def expected_f1(chances: Array) -> float:
    """The F1 of the best cut, if `chances` are true probabilities."""
    ranked = -np.sort(-chances[chances > 0.01].astype(np.float64))
    return float(
        (2 * ranked.cumsum() / (np.arange(1, len(ranked) + 1) + ranked.sum())).max(initial=0)
    )


def shown_to_match(chances: Array) -> float:
    """From 0 to 1, how clear it is that a job has any matches at all."""
    return min(1.0, int((chances > 0.5).sum()) / (20 + 0.001 * len(chances)))
