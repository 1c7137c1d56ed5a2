"""Compare pairs at a glance: a few features a field, at a tenth of the cost of `comparing`."""

from functools import cached_property

import numpy as np

from matchwell.runtime import Array, in_chunks, kernel, prefetch
from matchwell.similarity.edits import edit_distance, edit_table
from matchwell.similarity.job import Job
from matchwell.similarity.rarity import information
from matchwell.tables.tokens import Tokens

GLANCES = (
    *("differs", "equal", "rarity", "slip", "two_slips", "likeness", "starts"),
    *("covered", "unshared", "closeness", "moved"),
)
DIFFERS, EQUAL, RARITY, SLIP, TWO_SLIPS, LIKENESS, STARTS = range(7)
COVERED, UNSHARED, CLOSENESS, MOVED = range(7, 11)

CHUNK = 1 << 12

_NATS = np.float32(12)
_TOKENS = 16  # Of a value, that are looked at.


@kernel
def _has(tokens: Tokens, value: int, term: int) -> bool:
    first, found = tokens.token_start[value], False
    for token in range(np.uint64(first), np.uint64(min(tokens.token_start[value + 1], first + 64))):
        found |= tokens.token_term[token] == term
    return found


@kernel
def _found(tokens: Tokens, idf: Array, value: int, other: int) -> tuple[np.float32, np.float32]:
    """The information in a value's words, and in those of them that the other value has."""
    first, total, found = tokens.token_start[value], np.float32(1e-3), np.float32(0)
    for token in range(first, min(tokens.token_start[value + 1], first + _TOKENS)):
        term = np.int64(tokens.token_term[token])
        total += idf[term]
        found += idf[term] * _has(tokens, other, term)
    return total, found


@kernel
def _tell_apart(tokens: Tokens, idf: Array, a: int, b: int, table: Array, out: Array) -> None:
    a_at, b_at, chars = tokens.char_start[a], tokens.char_start[b], tokens.chars
    a_size, b_size = tokens.char_start[a + 1] - a_at, tokens.char_start[b + 1] - b_at
    edits, longest = edit_distance(chars, a_at, a_size, b_at, b_size, table), max(a_size, b_size)
    out[DIFFERS], out[LIKENESS] = 1, 1 - edits / longest
    out[SLIP], out[TWO_SLIPS] = edits <= 1 < longest, edits <= 2 and longest > 4
    shortest, common = min(a_size, b_size), 0
    while common < shortest and chars[a_at + common] == chars[b_at + common]:
        common += 1
    out[STARTS] = (common / shortest) ** 2
    (ours, our_found), (theirs, their_found) = _found(tokens, idf, a, b), _found(tokens, idf, b, a)
    out[COVERED] = max(our_found / ours, their_found / theirs)
    out[RARITY] = min(our_found, their_found, 1.5 * _NATS) / _NATS
    out[UNSHARED] = min(ours - our_found, theirs - their_found, 1.5 * _NATS) / _NATS


@kernel
def _note_moves(tokens: Tokens, ours: Array, theirs: Array, out: Array) -> None:
    """Mark the fields of a value that faces nothing like it, and starts one in another field."""
    astray = 0
    for field in range(len(ours)):
        astray |= (out[field, EQUAL] + out[field, LIKENESS] < 0.7) << field
    for field in range(len(ours)):
        if astray >> field & 1 and ours[field] >= 0:
            term = tokens.token_term[tokens.token_start[ours[field]]]
            for other in range(len(ours)):
                looked_at = other != field and astray >> other & 1 and theirs[other] >= 0
                if looked_at and tokens.token_term[tokens.token_start[theirs[other]]] == term:
                    out[field, MOVED] = out[other, MOVED] = 1


@kernel
def _glance(
    tokens: Tokens,
    values: Array,
    weights: tuple[Array, Array, Array],
    first: Array,
    second: Array,
    table: Array,
    out: Array,
) -> None:
    idf, rarity, place = weights
    last, field_count = len(first) - 1, values.shape[1]
    for pair in range(len(first)):
        # The tables are far larger than the cache: each step of the way is loaded in advance.
        prefetch(values, np.int64(second[min(pair + 6, last)]) * field_count)
        far, near = min(pair + 4, last), min(pair + 2, last)
        for field in range(field_count):
            a, b = values[first[far], field], values[second[far], field]
            prefetch(rarity, a)
            if a != b:
                for value in (a, b):
                    prefetch(tokens.char_start, value)
                    prefetch(tokens.token_start, value)
            a, b = values[first[near], field], values[second[near], field]
            if a != b:
                for value in (a, b):
                    prefetch(tokens.chars, tokens.char_start[value])
                    prefetch(tokens.token_term, tokens.token_start[value])

        ours, theirs = values[first[pair]], values[second[pair]]
        for field in range(field_count):
            a, b, row = np.int64(ours[field]), np.int64(theirs[field]), out[pair, field]
            if a == b >= 0:
                row[EQUAL], row[RARITY] = 1, rarity[a] / _NATS
            elif a >= 0 and b >= 0:
                _tell_apart(tokens, idf, a, b, table, row)
                gap = abs(place[a] - place[b])
                row[CLOSENESS] = -np.log(gap + np.float32(1e-4)) / 10 if gap >= 0 else 0
        _note_moves(tokens, ours, theirs, out[pair])


class Glancer:
    def __init__(self, job: Job) -> None:
        self.job, self.words = job, job.records.without_trigrams()
        self.frequencies = self.words.frequencies.at_least(job.known)

    @cached_property
    def _weights(self) -> tuple[Array, Array, Array]:
        idf = information(self.frequencies)
        return idf, idf[self.words.tokens.value_term], self.job.quantiles

    def features(self, first: Array, second: Array) -> Array:
        """Pairs x fields x GLANCES, from 0 to about 1; all 0 where a value is missing."""
        values = self.words.values
        out = np.zeros((len(first), values.shape[1], len(GLANCES)), np.float32)
        _glance(self.words.tokens, values, self._weights, first, second, edit_table(), out)
        return out

    def likeness(self, first: Array, second: Array) -> Array:
        """Roughly the information that each pair shares, allowing for typing errors."""

        def work(part: slice) -> Array:
            features = self.features(first[part], second[part])
            nearly = features[..., LIKENESS] ** 3 * features[..., UNSHARED]
            return (features[..., RARITY] + nearly).sum(axis=1)

        return np.concatenate(in_chunks(work, len(first), CHUNK))
