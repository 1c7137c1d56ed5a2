"""Cut plain values into trigrams and words, each known by a hash that is the same in every job."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from matchwell.runtime import Array, kernel

WORD, NUMBER, CODE, DIGITS = 0, 1, 2, 3
"""Token classes. A code mixes letters and digits, and each run of digits in it is a token too."""

_GRAM_TERM, _TOKEN_TERM, _VALUE_TERM = (np.uint64(kind << 62) for kind in range(3))
_SEED, _PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x9E3779B97F4A7C15)
_SPACE, _POINT, _MINUS = ord(" "), ord("."), ord("-")


class Tokens(NamedTuple):
    """The distinct values of all fields. A term is a position in the job's `Frequencies`."""

    chars: Array  # Code points of all values, without spaces.
    char_start: Array  # Value v is chars[char_start[v]:char_start[v + 1]].
    grams: Array  # The term of the trigram centred on each character.
    token_start: Array  # Value v has tokens token_start[v]:token_start[v + 1].
    token_term: Array
    token_from: Array  # The token's first character, counted from the start of its value.
    token_size: Array
    token_class: Array
    token_letters: Array  # A bit per character that occurs: a cheap bound on edit distance.
    value_term: Array  # The whole value, as a term of its own field.


@dataclass(frozen=True)
class Frequencies:
    """In how many of `total` records each term occurs, sorted by the term's hash."""

    hashes: Array
    counts: Array
    total: int

    def merged(self, other: "Frequencies") -> "Frequencies":
        hashes = np.union1d(self.hashes, other.hashes)
        return Frequencies(hashes, self.of(hashes) + other.of(hashes), self.total + other.total)

    def of(self, hashes: Array) -> Array:
        if not len(self.hashes):
            return np.zeros(len(hashes), np.int32)
        at = np.searchsorted(self.hashes, hashes).clip(max=len(self.hashes) - 1)
        return np.where(self.hashes[at] == hashes, self.counts[at], 0).astype(np.int32)


@kernel
def _mix(state: np.uint64, item: int) -> np.uint64:
    state = (state ^ np.uint64(item)) * _PRIME
    return state ^ (state >> np.uint64(29))


@kernel
def is_digit(char: int) -> bool:
    return 48 <= char <= 57 or char in (_POINT, _MINUS)


@kernel
def _is_unspaced(char: int) -> bool:
    """Thai to Khmer, kana and Chinese characters: scripts that put no space between words."""
    return 0x0E00 <= char < 0x10A0 or 0x1780 <= char < 0x1800 or 0x2E80 <= char < 0xA000


@kernel
def _add_token(spans: Array, count: int, start: int, stop: int, token_class: int) -> int:
    if count < len(spans):
        spans[count, 0], spans[count, 1], spans[count, 2] = start, stop - start, token_class
    return count + 1


@kernel
def _cut(text: Array, text_start: Array, token_start: Array, spans: Array) -> int:
    """Write (start, size, class) of each token that fits in `spans`; return how many there are."""
    count = np.int64(0)
    for value in range(len(text_start) - 1):
        at, stop = text_start[value], text_start[value + 1]
        origin = at  # Moves on with each space, so that starts count characters without them.
        while at < stop:
            if text[at] == _SPACE:
                origin += 1
                at += 1
                continue
            end, digits, unspaced = at, 0, _is_unspaced(text[at])
            while end < stop and text[end] != _SPACE and _is_unspaced(text[end]) == unspaced:
                digits += is_digit(text[end])
                end += 1
            token_class = np.int64(WORD if digits == 0 else NUMBER if digits == end - at else CODE)
            # Overlapping pairs of characters stand in for words where nothing marks them.
            for start in range(at, max(end - 1, at + 1) if unspaced else at + 1):
                token_end = min(start + 2, end) if unspaced else end
                count = _add_token(spans, count, start - origin, token_end - origin, token_class)
            while token_class == CODE and at < end:
                run = at
                while run < end and is_digit(text[run]):
                    run += 1
                if run > at:
                    count = _add_token(spans, count, at - origin, run - origin, np.int64(DIGITS))
                at = run + 1
            at = end
        token_start[value + 1] = count
    return int(count)


@kernel
def _hash(
    chars: Array,
    char_start: Array,
    token_start: Array,
    spans: Array,
    value_field: Array,
    hashes: Array,
    letters: Array,
) -> None:
    """Fill `hashes` with the trigrams, then the tokens, then the whole values."""
    shift = np.uint64(2)  # The top two bits keep each kind of term together when sorted.
    for value in range(len(value_field)):
        start, stop = char_start[value], char_start[value + 1]
        whole = _mix(_SEED, np.int64(value_field[value]))
        for at in range(start, stop):
            before = np.int64(chars[at - 1]) if at > start else 0
            after = np.int64(chars[at + 1]) if at + 1 < stop else 0
            gram = before << 42 | np.int64(chars[at]) << 21 | after
            hashes[at] = _mix(_SEED, gram) >> shift | _GRAM_TERM
            whole = _mix(whole, np.int64(chars[at]))
        hashes[len(chars) + len(spans) + value] = whole >> shift | _VALUE_TERM
        for token in range(token_start[value], token_start[value + 1]):
            state, seen = _SEED, np.int64(0)
            for at in range(start + spans[token, 0], start + spans[token, 0] + spans[token, 1]):
                state = _mix(state, np.int64(chars[at]))
                seen |= 1 << (np.int64(chars[at]) % 61)
            hashes[len(chars) + token] = state >> shift | _TOKEN_TERM
            letters[token] = seen


def tokenise(values: pl.Series, value_field: Array) -> tuple[Tokens, Array]:
    """The tokens of plain `values`, and the sorted hashes that their terms point into."""
    text = np.frombuffer(values.str.join("").item().encode("utf-32-le"), np.int32)
    lengths = values.str.len_chars().to_numpy().astype(np.int64)
    text_start = np.concatenate([[0], lengths.cumsum()])
    spaces = values.str.count_matches(" ", literal=True).to_numpy()
    chars, char_start = text[text != _SPACE], np.concatenate([[0], (lengths - spaces).cumsum()])

    token_start = np.zeros(len(values) + 1, np.int64)
    count = _cut(text, text_start, token_start, np.empty((0, 3), np.int16))
    spans = np.empty((count, 3), np.int16)
    _cut(text, text_start, token_start, spans)

    hashes = np.empty(len(chars) + count + len(values), np.uint64)
    letters = np.empty(count, np.int64)
    _hash(chars, char_start, token_start, spans, value_field, hashes, letters)
    every = pl.Series("hash", hashes)
    distinct = every.unique().sort()
    terms = every.to_frame().join(
        distinct.to_frame().with_row_index("term"), on="hash", how="left", maintain_order="left"
    )["term"]
    grams, token_term, value_term = np.split(
        terms.to_numpy().astype(np.int32), [len(chars), len(chars) + count]
    )
    token_from, token_size, token_class = spans.T.copy()
    tokens = Tokens(
        *(chars, char_start, grams, token_start, token_term),
        *(token_from, token_size, token_class, letters, value_term),
    )
    return tokens, distinct.to_numpy()


@kernel
def value_terms(tokens: Tokens, value: int, out: Array) -> int:
    """Copy a value's trigrams, then its tokens, then its own term into `out`; return how many."""
    count = 0
    for at in range(tokens.char_start[value], tokens.char_start[value + 1]):
        out[count] = tokens.grams[at]
        count += 1
    for token in range(tokens.token_start[value], tokens.token_start[value + 1]):
        out[count] = tokens.token_term[token]
        count += 1
    out[count] = tokens.value_term[value]
    return count + 1


def term_buffer(tokens: Tokens) -> Array:
    """Room for the terms of any one value."""
    sizes = np.diff(tokens.char_start) + np.diff(tokens.token_start)
    return np.empty(sizes.max(initial=0) + 1, np.int32)


@kernel
def _count(tokens: Tokens, values: Array, terms: Array, last_seen: Array, counts: Array) -> None:
    for record in range(len(values)):
        for field in range(values.shape[1]):
            if values[record, field] >= 0:
                for at in range(value_terms(tokens, values[record, field], terms)):
                    counts[terms[at]] += last_seen[terms[at]] != record
                    last_seen[terms[at]] = record


def count_terms(tokens: Tokens, hashes: Array, values: Array) -> Frequencies:
    counts = np.zeros(len(hashes), np.int32)
    _count(tokens, values, term_buffer(tokens), np.full(len(hashes), -1, np.int32), counts)
    return Frequencies(hashes, counts, len(values))
