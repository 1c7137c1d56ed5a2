"""Rules that put records into blocks, which may overlap, and keep the pairs within a block."""

from abc import abstractmethod
from dataclasses import dataclass
from numbers import Real

import numpy as np
import polars as pl

from matchwell.blocking.rules.base import Condition, Keyed, join_within_limits
from matchwell.blocking.rules.columns import Values, remembered, values_of
from matchwell.blocking.rules.keys import whole_number
from matchwell.blocking.rules.measures import Jaccard, best_measures, gram_size
from matchwell.errors import InputError
from matchwell.runtime import Array, kernel
from matchwell.similarity.job import Job
from matchwell.similarity.join import Index, Lookup, Scope
from matchwell.similarity.join_bags import Bags, Terms, words_or_grams
from matchwell.similarity.join_filters import nearby
from matchwell.similarity.pairs import Pairs

LONGEST_SUFFIX = 64


class Same(Keyed):
    """Attribute equivalence, and hash blocking where the key is derived."""

    name = "same"

    def values(self, job: Job) -> Values:
        return values_of(job.records, self._key)

    def holds(self, job: Job, pairs: Pairs) -> Array:
        ways = self.values(job).ways
        return np.any([ours.shared(pairs.left, theirs, pairs.right) for ours, theirs in ways], 0)

    def indexes(self, job: Job, scope: Scope) -> list[Index]:
        values = self.values(job)
        return [Index.of(Lookup.of_equal(*way, values.texts), scope) for way in values.ways]


@dataclass(frozen=True)
class Window(Keyed):
    """Sorted neighbourhood. The window slides over distinct keys, so that ties need no order."""

    size: int = 3

    name = "window"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._settle(size=whole_number("size", self.size))

    def holds(self, job: Job, pairs: Pairs) -> Array:
        values = values_of(job.records, self._key)
        apart = best_measures(self, values, pairs, lambda a, b: np.abs(a - b) * 1.0, np.fmin)
        return apart < self.size

    def indexes(self, job: Job, scope: Scope) -> list[Index]:
        values = values_of(job.records, self._key)
        lookup = nearby(np.arange(len(values.texts)), self.size - 1, values.texts)
        return [Index.of(lookup.held_by(*way), scope) for way in values.ways]


class _Overlapping(Condition):
    effort = 1

    @abstractmethod
    def blocks(self, job: Job) -> Terms:
        """Each record's blocks."""

    def holds(self, job: Job, pairs: Pairs) -> Array:
        bags = _blocks(job, self).bags
        return bags.shared(pairs.left, bags, pairs.right) > 0

    def indexes(self, job: Job, scope: Scope) -> list[Index]:
        blocks = _blocks(job, self)
        return [Index.of(Lookup.of_equal(blocks.bags, blocks.bags, blocks.names), scope)]


@remembered
def _blocks(job: Job, rule: _Overlapping) -> Terms:
    return rule.blocks(job)


def _small_blocks(held: Bags, lists: pl.Series, largest: int) -> Terms:
    """A block for each term in the values' `lists` that at most `largest` records have."""
    terms = Terms.of(lists)
    bags = held.through(terms.bags)
    sizes = np.bincount(bags.items)[bags.items]
    kept = (sizes > 1) & (sizes <= largest)
    return Terms(Bags.of(bags.owners[kept], bags.items[kept], len(bags)), terms.names)


@dataclass(frozen=True)
class Tokens(_Overlapping):
    """Schema-agnostic token blocking: a block for each word, whatever its column."""

    largest: int = 100

    name = "tokens"

    def __post_init__(self) -> None:
        self._settle(largest=whole_number("largest", self.largest, least=2))

    def blocks(self, job: Job) -> Terms:
        records = job.records
        owners = np.arange(len(records)).repeat(records.values.shape[1])
        held = Bags.of(owners, records.values.ravel(), len(records))
        return _small_blocks(held, words_or_grams(records.texts, None), self.largest)


@dataclass(frozen=True)
class Suffixes(_Overlapping, Keyed):
    """Suffix-array blocking. A key shorter than `shortest` is its own only suffix."""

    shortest: int = 4
    largest: int = 100

    name = "suffixes"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._settle(
            shortest=whole_number("shortest", self.shortest, most=LONGEST_SUFFIX),
            largest=whole_number("largest", self.largest, least=2),
        )

    def blocks(self, job: Job) -> Terms:
        values = values_of(job.records, self._key)
        longest = int(values.lengths.max(initial=0).clip(self.shortest, LONGEST_SUFFIX))
        text = pl.col("text")
        endings = [
            pl.when((text.str.len_chars() >= size) | (size == self.shortest)).then(
                text.str.tail(size)
            )
            for size in range(self.shortest, longest + 1)
        ]
        lists = values.texts.to_frame("text").select(pl.concat_list(endings).list.drop_nulls())
        return _small_blocks(values.pooled, lists.to_series(), self.largest)


@kernel
def _choose_centres(earlier: Array, later: Array, is_centre: Array) -> None:
    """The pairs are sorted, so a value is settled before its turn to rule out others comes."""
    for pair in range(len(earlier)):
        if is_centre[earlier[pair]]:
            is_centre[later[pair]] = False


@dataclass(frozen=True)
class Canopy(_Overlapping, Keyed):
    """Canopies by Jaccard. Centres are taken in sorted order, so that row order has no say."""

    loose: float = 0.3
    tight: float = 0.7
    q: int | None = None

    name = "canopy"

    def __post_init__(self) -> None:
        super().__post_init__()
        are_numbers = isinstance(self.loose, Real) and isinstance(self.tight, Real)
        if not are_numbers or not 0 < self.loose <= self.tight <= 1:
            raise InputError(
                f"A canopy needs 0 < loose <= tight <= 1, not loose={self.loose!r} "
                f"and tight={self.tight!r}."
            )
        self._settle(loose=float(self.loose), tight=float(self.tight), q=gram_size(self.q))

    def blocks(self, job: Job) -> Terms:
        similar = Jaccard(self.key, self.loose, self.q)
        values, compare = similar.values(job), similar.comparer(job)
        count = len(values.texts)
        index = Index.of(similar.lookup(job), Scope.whole(range(count), range(count)))
        near = join_within_limits(self, [index], lambda p: compare(p.left, p.right) >= self.loose)
        close = near[compare(near.left, near.right) >= self.tight]
        is_centre = np.ones(count, bool)
        _choose_centres(close.left, close.right, is_centre)
        member = np.concatenate([np.arange(count), near.left, near.right])
        centre = np.concatenate([np.arange(count), near.right, near.left])
        canopies = Bags.of(member, np.where(is_centre[centre], centre, -1), count)
        return Terms(values.pooled.through(canopies), values.texts)
