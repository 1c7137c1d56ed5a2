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
