"""Choose the pairs whose answers would teach most."""

from collections.abc import Callable

import numpy as np

from matchwell.matching.odds import chance_of
from matchwell.matching.protocol import Labels
from matchwell.resolving.clustering import components
from matchwell.runtime import Array
from matchwell.similarity.pairs import Pairs

_POOL = 1200
_EXPLORING = 4  # Every fourth question tests what the model is sure of.


def implied(record_count: int, labels: Labels, pairs: Pairs) -> Array:
    """Which pairs the answers settle: joined by matches, or in two groups known to differ."""
    group = components(record_count, labels.pairs[labels.matches])
    differing = labels.pairs[~labels.matches]
    apart = Pairs.of(group[differing.left], group[differing.right])
    left, right = group[pairs.left], group[pairs.right]
    return (left == right) | (apart.find(left, right) >= 0)


def _drawn(weights: Array, count: int, draw: np.random.Generator) -> Array:
    """Up to `count` positions, without repeats, each as likely as its weight."""
    held = np.flatnonzero(weights > 0)
    keys = draw.exponential(size=len(held)) / weights[held]
    if len(held) > count:
        first = np.argpartition(keys, count)[:count]
        held, keys = held[first], keys[first]
    return held[np.argsort(keys, kind="stable")]


def choose(
    pairs: Pairs,
    log_odds: Array,
    stakes: Array,
    labelled: Array,
    design: Callable[[Array], Array],
    count: int,
    draw: np.random.Generator,
) -> Array:
    """Positions of up to `count` pairs, best first; none has a stake of 0.

    `stakes` is how much of the result hangs on each pair. `design` gives pairs' features, scaled
    so that the linear model's weights start with a variance of 1. Each choice is the pair that
    would most shrink that model's doubt about all pairs, given the choices before it, which
    makes a batch varied without any rule for variety.
    """
    # Tempered, because a prior can be surer than it has any right to be.
    chance = chance_of(log_odds / 1.5)
    doubt = chance * (1 - chance)
    pool = _drawn(doubt * stakes, _POOL, draw)
    exploring = iter(_drawn(stakes * np.sqrt(chance) * doubt**0.25, 3 * count, draw).tolist())
    if not len(pool):
        return pool
    features, known = design(pool).astype(np.float64), design(labelled).astype(np.float64)
    precision = np.eye(features.shape[1]) + (known.T * doubt[labelled].clip(0.03)) @ known
    covariance = features @ np.linalg.solve(precision, features.T)
    worth = np.sqrt(stakes[pool] / stakes[pool].mean()).clip(max=3)
    chosen: list[int] = []
    used: set[int] = set()
    is_open = np.ones(len(pool), bool)
    reach = np.einsum("ij,ij->i", covariance, covariance)
    while len(chosen) < count and is_open.any():
        pair = next(exploring, None) if len(chosen) % _EXPLORING == _EXPLORING - 1 else None
        if pair is None:
            noise = covariance.diagonal() + 1 / doubt[pool]
            best = int(np.where(is_open, worth * reach / noise, -1).argmax())
            pair, column = int(pool[best]), covariance[best] / np.sqrt(noise[best])
            reach += column**2 * (column @ column) - 2 * column * (covariance @ column)
            covariance -= np.outer(column, column)
        ends = {int(pairs.left[pair]), int(pairs.right[pair])}
        is_open &= pool != pair
        # One answer about a record often settles its other pairs, so those wait for a later batch.
        if not ends & used:
            chosen.append(pair)
            used |= ends
    return np.array(chosen, np.intp)
