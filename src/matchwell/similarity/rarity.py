"""How much a term tells, and where a number lies among those of its field."""

import numpy as np

from matchwell.runtime import Array
from matchwell.tables.records import Records
from matchwell.tables.tokens import Frequencies

_KNOTS = 129


def information(frequencies: Frequencies) -> Array:
    """Each term's inverse document frequency, in nats."""
    counts = np.maximum(frequencies.counts, 1, dtype=np.float32)
    return np.log(np.float32(frequencies.total + 2) / counts)


def fit_knots(records: Records) -> Array:
    """For each field, evenly spaced quantiles of its numbers or dates; NaN where it has none."""
    knots = np.full((records.values.shape[1], _KNOTS), np.nan)
    for field in np.unique(records.value_field[np.isfinite(records.numbers)]):
        column = records.values[:, field]
        held = np.sort(records.numbers[column[column >= 0]])
        held = held[np.isfinite(held)]
        knots[field] = held[np.around(np.linspace(0, len(held) - 1, _KNOTS)).astype(np.intp)]
    return knots


def quantiles(records: Records, knots: Array) -> Array:
    """Where each value lies among its field's numbers, from 0 to 1; NaN for text."""
    found = np.full(len(records.numbers), np.nan, np.float32)
    for field in np.flatnonzero(np.isfinite(knots).all(axis=1)):
        within = records.values_of(int(field))
        points, first, count = np.unique(knots[field], return_index=True, return_counts=True)
        ranks, numbers = (first + count / 2) / _KNOTS, records.numbers[within]
        # Past the ends there are no more knots, but a far value must not look close.
        beyond = (numbers - numbers.clip(points[0], points[-1])) / (np.ptp(points) or 1)
        found[within] = np.interp(numbers, points, ranks) + beyond
    return found
