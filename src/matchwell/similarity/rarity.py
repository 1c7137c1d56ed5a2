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


def number_counts(records: Records) -> list[tuple[Array, Array]]:
    """For each field, its numbers or dates, and how many records have each."""
    found = []
    for field, column in enumerate(records.values.T):
        own = records.values_of(field)
        held = np.flatnonzero(np.isfinite(records.numbers[own]))
        counts = np.bincount(column[column >= 0] - own.start) if len(held) else held
        found.append((records.numbers[own][held], counts[held]))
    return found


def evenly_spaced(numbers: Array, counts: Array, size: int) -> Array:
    """Quantiles, from the least to the greatest; NaN if there are no numbers."""
    if not len(numbers):
        return np.full(size, np.nan)
    order = numbers.argsort()
    places = np.around(np.linspace(0, counts.sum() - 1, size))
    return numbers[order][
        np.searchsorted(counts[order].cumsum(), places, "right").clip(max=len(order) - 1)
    ]


def fit_knots(counted: list[tuple[Array, Array]]) -> Array:
    return np.array([evenly_spaced(*field, _KNOTS) for field in counted])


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
