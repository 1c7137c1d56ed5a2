"""Rules that put a threshold on a similarity or a distance."""

import math
import operator
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Real
from typing import ClassVar

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cpdist

from matchwell.blocking.rules.base import MOST_VISITS, Keyed, Rule
from matchwell.blocking.rules.columns import Values, numbers_of, terms_of, values_of
from matchwell.blocking.rules.keys import whole_number
from matchwell.errors import InputError
from matchwell.runtime import Array
from matchwell.similarity.job import Job
from matchwell.similarity.join import Index, Lookup, Scope
from matchwell.similarity.join_filters import (
    SLACK,
    edit_prefixes,
    edit_segments,
    nearby,
    set_prefixes,
)
from matchwell.similarity.pairs import Pairs

Compare = Callable[[Array, Array], Array]
"""Takes two arrays of values' positions, and measures each pair."""

_COMPARISONS = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt}
_LONGEST_GRAM = 10
_MOST_SEGMENT_EDITS = 3  # Each text asks for a number of segments that grows with the cube.
_CHUNK = 1_000_000


def best_measures(
    rule: Rule, values: Values, pairs: Pairs, compare: Compare, better: np.ufunc
) -> Array:
    """For each pair of records, the best measure of a value of one against a value of the other."""
    best = np.full(len(pairs), np.nan)
    if values.only is not None:
        first, second = values.only[pairs.left], values.only[pairs.right]
        filled = (first >= 0) & (second >= 0)
        best[filled] = compare(first[filled], second[filled])
        return best
    for ours, theirs in values.ways:
        across = theirs.sizes[pairs.right]
        starts = np.append(0, (ours.sizes[pairs.left] * across).cumsum())
        if starts[-1] > MOST_VISITS:
            raise InputError(
                f"The rule {rule} would compare {starts[-1]:,} pairs of values, because many rows "
                "differ in that column and in no matched one. Match on that column too."
            )
        for start in range(0, starts[-1], _CHUNK):
            places = np.arange(start, min(start + _CHUNK, starts[-1]))
            pair = np.searchsorted(starts, places, side="right") - 1
            row, column = np.divmod(places - starts[pair], across[pair])
            first = ours.items[ours.start[pairs.left[pair]] + row]
            second = theirs.items[theirs.start[pairs.right[pair]] + column]
            better.at(best, pair, compare(first, second))
    return best


@dataclass(frozen=True)
class Measured(Keyed):
    """Keeps the pairs whose measure reaches `threshold`, or passes it if `strict`."""

    threshold: float
    strict: bool = field(default=False, kw_only=True)

    is_distance: ClassVar[bool] = False
    highest: ClassVar[float] = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.threshold, Real) or not math.isfinite(self.threshold):
            raise InputError(f"{self.name} needs a number as threshold, not {self.threshold!r}.")
        self._settle(threshold=float(self.threshold), strict=bool(self.strict))
        best, worst = (0, self.highest) if self.is_distance else (self.highest, 0)
        keeps = _COMPARISONS[self.comparison]
        if not keeps(best, self.threshold) or keeps(worst, self.threshold):
            kept = "every pair" if keeps(best, self.threshold) else "no pair"
            span = "above 0" if math.isinf(self.highest) else "between 0 and 1"
            raise InputError(f"{self} would keep {kept}. Use a threshold {span}.")

    @property
    def comparison(self) -> str:
        return ("<" if self.is_distance else ">") + ("" if self.strict else "=")

    def values(self, job: Job) -> Values:
        return values_of(job.records, self._key)

    @abstractmethod
    def comparer(self, job: Job) -> Compare: ...

    @abstractmethod
    def lookup(self, job: Job) -> Lookup:
        """Keys under which the values that may reach the threshold meet."""

    def measure(self, job: Job, pairs: Pairs) -> Array:
        """The similarity or distance of each pair; NaN where a value is missing."""
        better = np.fmin if self.is_distance else np.fmax
        return best_measures(self, self.values(job), pairs, self.comparer(job), better)

    def holds(self, job: Job, pairs: Pairs) -> Array:
        return _COMPARISONS[self.comparison](self.measure(job, pairs), self.threshold)

    def indexes(self, job: Job, scope: Scope) -> list[Index]:
        lookup = self.lookup(job)
        return [Index.of(lookup.held_by(*way), scope) for way in self.values(job).ways]

    def __str__(self) -> str:
        return f"{super().__str__()} {self.comparison} {repr(self.threshold).removesuffix('.0')}"


def gram_size(q: int | None) -> int | None:
    return None if q is None else whole_number("q", q, most=_LONGEST_GRAM)


@dataclass(frozen=True)
class _SetMeasure(Measured):
    q: int | None = None
    """The length of the grams that are compared; None compares words."""

    effort = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        self._settle(q=gram_size(self.q))

    @staticmethod
    @abstractmethod
    def _similarity(shared: Array, ours: Array, theirs: Array) -> Array: ...

    @staticmethod
    @abstractmethod
    def _bounds(least: float, size: Array, remaining: Array) -> tuple[Array, Array]:
        """As `set_prefixes` asks, for a similarity of `least`."""

    def comparer(self, job: Job) -> Compare:
        bags = terms_of(job.records, self._key, self.q).bags
        return lambda a, b: self._similarity(bags.shared(a, bags, b), bags.sizes[a], bags.sizes[b])

    def lookup(self, job: Job) -> Lookup:
        terms, least = terms_of(job.records, self._key, self.q), max(self.threshold, 1e-12)
        return set_prefixes(terms, lambda size, remaining: self._bounds(least, size, remaining))


class Overlap(_SetMeasure):
    name, highest = "overlap", math.inf

    @staticmethod
    def _similarity(shared: Array, ours: Array, theirs: Array) -> Array:
        return shared.astype(float)

    @staticmethod
    def _bounds(least: float, size: Array, remaining: Array) -> tuple[Array, Array]:
        return np.full(len(size), least), np.full(len(size), np.inf)


class Jaccard(_SetMeasure):
    name = "jaccard"

    @staticmethod
    def _similarity(shared: Array, ours: Array, theirs: Array) -> Array:
        return shared / (ours + theirs - shared)

    @staticmethod
    def _bounds(least: float, size: Array, remaining: Array) -> tuple[Array, Array]:
        return least * size, remaining / least + remaining - size


class Cosine(_SetMeasure):
    name = "cosine"

    @staticmethod
    def _similarity(shared: Array, ours: Array, theirs: Array) -> Array:
        return shared / np.sqrt(ours * theirs)

    @staticmethod
    def _bounds(least: float, size: Array, remaining: Array) -> tuple[Array, Array]:
        return least**2 * size, (remaining / least) ** 2 / size


class Dice(_SetMeasure):
    name = "dice"

    @staticmethod
    def _similarity(shared: Array, ours: Array, theirs: Array) -> Array:
        return 2 * shared / (ours + theirs)

    @staticmethod
    def _bounds(least: float, size: Array, remaining: Array) -> tuple[Array, Array]:
        return least * size / (2 - least), 2 * remaining / least - size


def _levenshtein(values: Values, first: Array, second: Array) -> Array:
    # The matcher's own kernel will not do: it is approximate on long texts, and a rule is exact.
    strings = values.strings
    return cpdist(strings[first], strings[second], scorer=Levenshtein.distance, dtype=np.float64)


class Edit(Measured):
    name, is_distance, highest, effort = "edit", True, math.inf, 2

    def comparer(self, job: Job) -> Compare:
        values = self.values(job)
        return lambda first, second: _levenshtein(values, first, second)

    def lookup(self, job: Job) -> Lookup:
        values = self.values(job)
        edits = math.ceil(self.threshold) - 1 if self.strict else math.floor(self.threshold)
        edits = min(edits, int(values.lengths.max(initial=0)))
        if edits <= _MOST_SEGMENT_EDITS:
            return edit_segments(values.texts, edits)
        return edit_prefixes(values.texts, np.full(len(values.texts), edits))


class EditSimilarity(Measured):
    name, effort = "edit_similarity", 2

    def comparer(self, job: Job) -> Compare:
        values = self.values(job)

        def compare(first: Array, second: Array) -> Array:
            longer = np.maximum(values.lengths[first], values.lengths[second])
            return (longer - _levenshtein(values, first, second)) / longer

        return compare

    def lookup(self, job: Job) -> Lookup:
        values, least = self.values(job), max(self.threshold, 1e-12)
        # The most edits are allowed against the longest partner, which has length / least.
        return edit_prefixes(values.texts, np.floor(values.lengths * (1 - least) / least + SLACK))


class Difference(Measured):
    name, is_distance, highest = "difference", True, math.inf

    def values(self, job: Job) -> Values:
        return numbers_of(job.records, self._key)

    def comparer(self, job: Job) -> Compare:
        numbers = self.values(job).numbers
        # Rounding to the digits that both numbers are sure of makes 1.1 - 0.8 exactly 0.3.
        scales = 10 ** (13 - np.floor(np.log10(np.abs(numbers).clip(1e-8)))).clip(0)

        def compare(first: Array, second: Array) -> Array:
            scale = np.minimum(scales[first], scales[second])
            return np.rint(np.abs(numbers[first] - numbers[second]) * scale) / scale

        return compare

    def lookup(self, job: Job) -> Lookup:
        values = self.values(job)
        return nearby(values.numbers, self.threshold, values.texts)
