"""Compare pairs of records, field by field and as wholes, into one byte per feature.

Every feature lies between 0 and 1, and means the same whatever the columns are called or hold.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from matchwell.runtime import Array, in_chunks, kernel, prefetch
from matchwell.similarity.edits import edit_distance, edit_table
from matchwell.similarity.job import Job
from matchwell.similarity.pairs import Pairs
from matchwell.similarity.words import (
    SEARCHED_TOKENS,
    count_bits,
    gram_share,
    mark,
    nearest_spelling,
)
from matchwell.tables.tokens import CODE, DIGITS, NUMBER, WORD, Tokens, load_ahead

FIELD_FEATURES = (
    *("edit", "grams", "covered_most", "covered_least", "elsewhere"),
    *("closeness", "shared", "unshared", "conflict", "length_ratio"),
)
EDIT, GRAMS, COVERED_MOST, COVERED_LEAST, ELSEWHERE = range(5)
CLOSENESS, SHARED, UNSHARED, CONFLICT, LENGTH_RATIO = range(5, 10)

_CLASSES = ("words", "numbers", "codes")
RECORD_FEATURES = (
    *(
        f"{name}_{feature}"
        for name in _CLASSES
        for feature in (
            *("shared", "near", "short_covered", "long_covered", "short_only", "long_only"),
            *("short_rarest", "long_rarest", "rarest_shared"),
        )
    ),
    *("short_covered", "long_covered", "short_exact", "long_exact", "short_size", "long_size"),
    *("rare_shared", "short_leading", "long_leading", "short_is_right"),
)

# A level names how two values relate. The job decides what each is worth, so they need no order.
(
    MISSING, EQUAL, REARRANGED, ONE_EDIT, TWO_EDITS, CONTAINED, MOVED, ONE_SIDED,
    CLOSE,  # Four levels, from nearly the same number or date to fairly near.
    ALIKE,  # Five levels, from very alike to nothing in common.
    CONFLICTING,  # Two levels: very alike and alike, but with different numbers.
    LEVELS,
) = 0, 1, 2, 3, 4, 5, 6, 7, 8, 12, 17, 19  # fmt: skip

EXTRA_FIELDS = len(_CLASSES)
"""A record's words, numbers and codes each get a level too, as if they were fields."""

NATS = 16.0
"""The information that a feature of 1 stands for."""

UNSHARED_HALF = 8.0
"""The nats at which `unshared` is a half."""

_MASS, _COVERED, _EXACT, _NEAR, _RAREST_ONLY, _FEWEST, _RARE, _LEADING = range(8)


@dataclass(frozen=True)
class Comparisons:
    levels: Array  # pairs x (fields + EXTRA_FIELDS)
    fields: Array  # pairs x fields x FIELD_FEATURES
    whole: Array  # pairs x RECORD_FEATURES


class _Weights(NamedTuple):
    idf: Array
    counts: Array
    fields: Array
    quantiles: Array


@kernel
def _byte(share: float) -> np.uint8:
    return np.uint8(min(max(share, 0.0), 1.0) * 255 + 0.5)


@kernel
def _saturating(amount: float, half: float) -> np.uint8:
    return _byte(amount / (amount + half))


@kernel
def _account(
    tokens: Tokens,
    weights: _Weights,
    own: Array,
    other: Array,
    own_marks: Array,
    marks: Array,
    table: Array,
    by_field: Array,
    by_class: Array,
) -> None:
    """Sum how much of the record `own` the record `other` accounts for.

    A row of `by_field` holds the shares found in the same field of trigrams and of tokens, the
    share of tokens found anywhere, the information found and not found, and the digits not found.
    """
    idf = weights.idf
    for token_class in range(3):
        for column in range(by_class.shape[1]):
            by_class[token_class, column] = 0.0
    for field in range(len(own)):
        value, facing, bit = np.int64(own[field]), np.int64(other[field]), 1 << field
        if value < 0:
            continue
        begin, first = tokens.char_start[value], tokens.token_start[value]
        grams, grams_found = np.float32(1e-6), np.float32(0)
        if facing >= 0 and facing != value:
            for at in range(np.uint64(begin), np.uint64(tokens.char_start[value + 1])):
                term = np.uint32(tokens.grams[at])
                grams += idf[term]
                grams_found += idf[term] * np.float32(marks[term] & bit != 0)
        mass, in_field, in_record, stray_digits = 1e-6, 0.0, 0.0, 0.0
        # A long text must not outweigh a short field that identifies the record as well.
        length = tokens.token_start[value + 1] - first
        importance = weights.fields[field] * min(1.0, np.sqrt(12 / length))
        for token in range(first, first + length):
            term, token_class = np.uint32(tokens.token_term[token]), tokens.token_class[token]
            rarity, size = idf[term], np.int64(tokens.token_size[token])
            here = anywhere = 1.0 if marks[term] & bit else 0.0
            near = 0.0
            if not here:
                at = begin + tokens.token_from[token]
                if facing >= 0 and size > 2 and token_class != DIGITS:
                    here = gram_share(tokens, at, size, marks, bit)
                    here = 0.9 * here**3 if size > 3 else 0.6 * here
                if facing >= 0 and here < 0.85 and token - first < SEARCHED_TOKENS:
                    likeness = nearest_spelling(tokens, value, token, facing, own_marks, table)
                    here, near = max(here, likeness), abs(likeness)
                anywhere = 1.0 if marks[term] else here
                if anywhere < 0.85 and size > 3:
                    anywhere = max(here, 0.9 * gram_share(tokens, at, size, marks, -1) ** 3)
            if token_class != DIGITS:
                mass += rarity
                in_field += rarity * here
                in_record += rarity * anywhere
            if token_class in (NUMBER, DIGITS) and anywhere < 0.5:
                stray_digits += rarity

            sums = by_class[NUMBER if token_class == DIGITS else token_class]
            weight = importance * rarity / count_bits(own_marks[term])
            sums[_MASS] += weight
            sums[_COVERED] += weight * anywhere
            sums[_RAREST_ONLY] = max(sums[_RAREST_ONLY], importance * rarity * (1 - anywhere))
            if marks[term]:
                sums[_EXACT] += weight
                sums[_RARE] += importance / max(weights.counts[term] - 1, 1)
            else:
                sums[_NEAR] += weight * near
            if anywhere > 0.85:
                sums[_FEWEST] = max(sums[_FEWEST], importance / max(weights.counts[term] - 1, 1))
            if token - first < 2 and length > 1:
                sums[_LEADING] += weight * (1 - anywhere)
        row = by_field[field]
        row[0], row[1], row[2] = grams_found / grams, in_field / mass, in_record / mass
        row[3], row[4], row[5] = in_field, mass - in_record, stray_digits


@kernel
def _graded(likeness: float, conflict: bool) -> int:
    grade = (likeness < 0.8) + (likeness < 0.6) + (likeness < 0.4) + (likeness < 0.2)
    return CONFLICTING + grade if conflict and grade < 2 else ALIKE + grade


@kernel
def _compare_values(
    tokens: Tokens,
    weights: _Weights,
    a: int,
    b: int,
    ours: Array,
    theirs: Array,
    table: Array,
    out: Array,
) -> int:
    """Write one field's features, which start as zeros, and return its level."""
    if a < 0 or b < 0:
        if a < 0 and b < 0:
            return MISSING
        elsewhere = ours[2] if b < 0 else theirs[2]
        out[ELSEWHERE] = _byte(elsewhere)
        return ONE_SIDED if elsewhere > 0.8 else MISSING
    if a == b:
        out[EDIT] = out[GRAMS] = out[COVERED_MOST] = out[COVERED_LEAST] = out[ELSEWHERE] = 255
        out[CLOSENESS] = 255 if weights.quantiles[a] >= 0 else 0
        out[SHARED], out[LENGTH_RATIO] = _byte(weights.idf[tokens.value_term[a]] / NATS), 255
        return EQUAL

    a_at, b_at = tokens.char_start[a], tokens.char_start[b]
    a_size, b_size = tokens.char_start[a + 1] - a_at, tokens.char_start[b + 1] - b_at
    longest = max(a_size, b_size)
    edits = edit_distance(tokens.chars, a_at, a_size, b_at, b_size, table)
    grams = np.sqrt(ours[0] * theirs[0])
    most, least = max(ours[1], theirs[1]), min(ours[1], theirs[1])
    conflict = min(ours[5], theirs[5])
    # The gap in quantiles is the chance that a random value lies between the two, which serves
    # for prices, dates and coordinates alike.
    gap = abs(weights.quantiles[a] - weights.quantiles[b])
    out[EDIT], out[GRAMS] = _byte(1 - edits / longest), _byte(grams)
    out[COVERED_MOST], out[COVERED_LEAST] = _byte(most), _byte(least)
    out[ELSEWHERE] = _byte(max(ours[2], theirs[2]))
    out[CLOSENESS] = _byte(-np.log(gap + 1e-4) / 10) if gap >= 0 else 0
    out[SHARED] = _saturating(min(ours[3], theirs[3]), NATS)
    out[UNSHARED] = _saturating(min(ours[4], theirs[4]), UNSHARED_HALF)
    out[CONFLICT] = _saturating(conflict, 4.0)
    out[LENGTH_RATIO] = _byte(min(a_size, b_size) / longest)

    if edits == 0 or least > 0.99:
        return REARRANGED
    if edits == 1 and longest > 1 and not gap < 0.003:
        return ONE_EDIT
    if gap < 0.12:
        return CLOSE + (gap > 0.003) + (gap > 0.012) + (gap > 0.04)
    if edits == 2 and longest > 4:
        return TWO_EDITS
    if most > 0.89 or (most > 0.59 and min(a_size, b_size) < 4):
        return CONTAINED
    if max(ours[2], theirs[2]) > 0.95 and most < 0.5:
        return MOVED
    return _graded(max(grams, (most + least) / 2, 1 - 1.5 * edits / longest), conflict > 0)


@kernel
def _summarise(short: Array, long: Array, unit: float, levels: Array, out: Array) -> None:
    """The whole-record features, from the sums of the record with less to say and the other."""
    for token_class in range(3):
        ours, theirs, at = short[token_class], long[token_class], 9 * token_class
        our_share = ours[_COVERED] / (ours[_MASS] + 1e-6)
        their_share = theirs[_COVERED] / (theirs[_MASS] + 1e-6)
        out[at] = _saturating(min(ours[_COVERED], theirs[_COVERED]), unit)
        out[at + 1] = _saturating(min(ours[_NEAR], theirs[_NEAR]), 0.5 * unit)
        out[at + 2], out[at + 3] = _byte(our_share), _byte(their_share)
        out[at + 4] = _saturating(ours[_MASS] - ours[_COVERED], 0.7 * unit)
        out[at + 5] = _saturating(theirs[_MASS] - theirs[_COVERED], 0.7 * unit)
        out[at + 6] = _byte(ours[_RAREST_ONLY] / unit)
        out[at + 7] = _byte(theirs[_RAREST_ONLY] / unit)
        out[at + 8] = _byte(np.sqrt(np.sqrt(max(ours[_FEWEST], theirs[_FEWEST]))))
        most, least = max(our_share, their_share), min(our_share, their_share)
        if ours[_MASS] == 0 or theirs[_MASS] == 0:
            levels[token_class] = ONE_SIDED if most > 0.8 else MISSING
        elif most > 0.89:
            levels[token_class] = REARRANGED if least > 0.89 else CONTAINED
        elif token_class != WORD and ours[_NEAR] > 0.5 * (ours[_MASS] - ours[_COVERED]):
            levels[token_class] = ONE_EDIT
        else:
            levels[token_class] = _graded((most + least) / 2, False)
    for side in range(2):
        sums = long if side else short
        mass = _over_classes(sums, _MASS) + 1e-6
        out[27 + side] = _byte(_over_classes(sums, _COVERED) / mass)
        out[29 + side] = _byte(_over_classes(sums, _EXACT) / mass)
        out[31 + side] = _saturating(mass, 3 * unit)
        out[34 + side] = _saturating(_over_classes(sums, _LEADING), 0.5 * unit)
    out[33] = _saturating(min(_over_classes(short, _RARE), _over_classes(long, _RARE)), 0.5)


@kernel
def _over_classes(sums: Array, column: int) -> float:
    return sums[WORD, column] + sums[NUMBER, column] + sums[CODE, column]


@kernel
def _compare(
    tokens: Tokens,
    values: Array,
    weights: _Weights,
    unit: float,
    left: Array,
    right: Array,
    scratch: tuple[Array, Array, Array, Array],
    out: tuple[Array, Array, Array],
) -> None:
    marks, table, by_field, by_class = scratch
    levels, fields, whole = out
    field_count, last = values.shape[1], len(left) - 1
    yes = len(left) > 0  # Not a literal, for which Numba would compile `mark` twice.
    for pair in range(len(left)):
        a, b = np.int64(left[pair]), np.int64(right[pair])
        far, near = right[min(pair + 2, last)], right[min(pair + 1, last)]
        prefetch(values, np.int64(right[min(pair + 3, last)]) * field_count)
        for items in (tokens.grams, tokens.chars):
            load_ahead(tokens.char_start, items, values, np.int64(far), np.int64(near))
        load_ahead(tokens.token_start, tokens.token_term, values, np.int64(far), np.int64(near))
        if pair == 0 or a != left[pair - 1]:
            mark(tokens, values, a, marks[0], yes)
        mark(tokens, values, b, marks[1], yes)
        for side in range(2):
            own, other = (b, a) if side else (a, b)
            _account(
                tokens, weights, values[own], values[other], marks[side], marks[1 - side],
                table, by_field[side], by_class[side],
            )  # fmt: skip
        for field in range(field_count):
            levels[pair, field] = _compare_values(
                tokens, weights, np.int64(values[a, field]), np.int64(values[b, field]),
                by_field[0, field], by_field[1, field], table, fields[pair, field],
            )  # fmt: skip
        short = np.int64(_over_classes(by_class[1], _MASS) < _over_classes(by_class[0], _MASS))
        _summarise(
            by_class[short], by_class[1 - short], unit, levels[pair][field_count:], whole[pair]
        )
        whole[pair, 36] = 255 * short
        mark(tokens, values, b, marks[1], not yes)
        if pair + 1 == len(left) or a != left[pair + 1]:
            mark(tokens, values, a, marks[0], not yes)


def compare(job: Job, pairs: Pairs, stage: str | None = None) -> Comparisons:
    records = job.records
    field_count = records.values.shape[1]
    weights = _Weights(
        job.idf, job.frequencies.counts, job.field_weights.astype(np.float32), job.quantiles
    )
    unit = job.most_information
    levels = np.empty((len(pairs), field_count + EXTRA_FIELDS), np.uint8)
    fields = np.zeros((len(pairs), field_count, len(FIELD_FEATURES)), np.uint8)
    whole = np.empty((len(pairs), len(RECORD_FEATURES)), np.uint8)

    def work(part: slice) -> None:
        scratch = (
            np.zeros((2, len(job.idf)), np.int32),
            edit_table(),
            np.zeros((2, field_count, 6)),
            np.zeros((2, 3, 8)),
        )
        left, right, out = (
            pairs.left[part],
            pairs.right[part],
            (levels[part], fields[part], whole[part]),
        )
        _compare(records.tokens, records.values, weights, unit, left, right, scratch, out)

    in_chunks(work, len(pairs), max(1 << 12, len(job.idf) // 16), stage)
    return Comparisons(levels, fields, whole)
