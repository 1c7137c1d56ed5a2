"""The conditions that a learned rule may use, and which of them hold for a pair."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from matchwell.blocking.rules import (
    Cosine,
    Difference,
    Edit,
    Jaccard,
    Key,
    Measured,
    Overlap,
    Rule,
    Same,
    Tokens,
)
from matchwell.blocking.rules.columns import values_of
from matchwell.runtime import Array, report
from matchwell.similarity.job import Job
from matchwell.similarity.pairs import Pairs
from matchwell.tables.records import Records
from matchwell.tables.schema import Field

Ladder = Sequence[Rule]
"""One feature: conditions on one measure, each stricter than the one before."""

_SHARES = (0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.6, 0.7, 0.8, 0.9)
_GAPS = [float(f"{digit}e{power}") for power in range(5, -4, -1) for digit in (3, 1)]
_BLOCK_SIZES = (1000, 300, 100, 50, 30, 20, 10, 5, 3)
# Mean lengths above which edits, and then trigrams, say little and cost much.
_SHORT, _MEDIUM = 30, 150


def _keys(field: Field) -> list[Key]:
    """A rule names single columns, where a field may join several."""
    if min(len(field.left), len(field.right)) > 1:
        return [Key(*names) for names in zip(field.left, field.right, strict=False)]
    return [Key(*names) for names in product(field.left, field.right)]


def _ladders_of(records: Records, field: Field, key: Key) -> Iterator[Ladder]:
    values = values_of(records, key)
    if not len(values.texts):
        return
    length = values.lengths.mean()
    yield [*(Same(key.prefix(size)) for size in (2, 4, 6) if size < length), Same(key)]
    if length <= _SHORT:
        yield [Edit(key, edits) for edits in (2, 1)]
    if field.kind in ("number", "date") and np.isfinite(values.numbers).any():
        yield [Difference(key, gap) for gap in _GAPS]
        return
    if length <= _MEDIUM:
        yield [Jaccard(key, share, q=3) for share in _SHARES[2:]]
    if length <= _SHORT:
        yield [Same(key.soundex())]
    if values.texts.str.contains(" ").any():
        yield [Cosine(key, share) for share in _SHARES[1:]]
        yield [Jaccard(key, share) for share in _SHARES]
        yield [Overlap(key, words) for words in (1, 2, 3, 4, 5, 7, 10)]
        yield [Same(key.first_word())]
        yield [Same(key.last_word())]


def ladders_for(records: Records) -> list[Ladder]:
    ladders: list[Ladder] = [[Tokens(largest=size) for size in _BLOCK_SIZES]]
    for field in records.schema.fields:
        for key in _keys(field):
            ladders += _ladders_of(records, field, key)
    return ladders


def _level(job: Job, ladder: Ladder, pairs: Pairs) -> Array:
    measured = [rule for rule in ladder if isinstance(rule, Measured)]
    if not measured:
        return np.sum([rule.holds(job, pairs) for rule in ladder], axis=0)
    sign = -1 if measured[0].is_distance else 1
    measures = sign * measured[0].measure(job, pairs)
    return np.sum([measures >= sign * rule.threshold for rule in measured], axis=0)


def levels_of(job: Job, ladders: Sequence[Ladder], pairs: Pairs) -> Array:
    """For each ladder and pair, how many of its conditions hold.

    A missing value is at level 0 with the worst disagreement, because a rule cannot tell the two
    apart. The learner therefore sees the matches that a condition would lose for lack of a value.
    """
    levels = np.empty((len(ladders), len(pairs)), np.uint8)
    for feature, ladder in enumerate(ladders):
        report("Learning rules", feature, len(ladders))
        levels[feature] = _level(job, ladder, pairs)
    return levels
