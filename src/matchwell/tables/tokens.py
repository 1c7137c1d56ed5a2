"""Cut plain values into trigrams and words, each known by a hash that is the same in every job."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl

from matchwell.runtime import Array, each, kernel, prefetch
from matchwell.tables.distinct import Directory, sorted_distinct, spans
from matchwell.tables.plain import Plain

WORD, NUMBER, CODE, DIGITS = 0, 1, 2, 3
"""Token classes. A code mixes letters and digits, and each run of digits in it is a token too."""

_GRAM_TERM, _TOKEN_TERM, _VALUE_TERM = (np.uint64(kind << 62) for kind in range(3))
_SEED, _PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x9E3779B97F4A7C15)
_SPACE, _POINT, _MINUS = ord(" "), ord("."), ord("-")
_PIECE = 1 << 19  # Characters at a time.
_COUNTED_FOR_TRIGRAMS = 1 << 17  # Records. In larger tables, a sample tells trigrams' frequencies.


class Tokens(NamedTuple):
    """The distinct values of all fields. A term is a position in the job's `Frequencies`."""

    chars: Array  # Code points of all values, without spaces.
    char_start: Array  # Value v is chars[char_start[v]:char_start[v + 1]].
    grams: Array  # The term of the trigram centred on each character; empty if not asked for.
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

    def at_least(self, known: "Frequencies | None") -> "Frequencies":
        """The greater counts, not the sums: what is `known` may come from these same records."""
        if known is None:
            return self
        counts = np.maximum(self.counts, known.of(self.hashes))
        return Frequencies(self.hashes, counts, max(self.total, known.total))

    def find(self, hashes: Array) -> Array:
        """Each hash's position, or -1."""
        if not len(self.hashes):
            return np.full(len(hashes), -1)
        at = np.searchsorted(self.hashes, hashes).clip(max=len(self.hashes) - 1)
        return np.where(self.hashes[at] == hashes, at, -1)

    def of(self, hashes: Array) -> Array:
        counts, at = np.zeros(len(hashes), np.int32), self.find(hashes)
        counts[at >= 0] = self.counts[at[at >= 0]]
        return counts


@kernel
def mix(state: np.uint64, item: int) -> np.uint64:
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
    """Fill `hashes` with the trigrams if there is room, then the tokens, then the whole values."""
    grams = len(hashes) - len(spans) - len(value_field)
    shift = np.uint64(2)  # The top two bits keep each kind of term together when sorted.
    for value in range(len(value_field)):
        start, stop = char_start[value], char_start[value + 1]
        whole = mix(_SEED, np.int64(value_field[value]))
        for at in range(start, stop if grams else start):
            before = np.int64(chars[at - 1]) if at > start else 0
            after = np.int64(chars[at + 1]) if at + 1 < stop else 0
            gram = before << 42 | np.int64(chars[at]) << 21 | after
            hashes[at] = mix(_SEED, gram) >> shift | _GRAM_TERM
        for at in range(np.uint64(start), np.uint64(stop)):
            whole = mix(whole, np.int64(chars[at]))
        hashes[grams + len(spans) + value] = whole >> shift | _VALUE_TERM
        for token in range(token_start[value], token_start[value + 1]):
            state, seen = _SEED, np.int64(0)
            first = np.uint64(start + spans[token, 0])
            for at in range(first, first + np.uint64(spans[token, 1])):
                state = mix(state, np.int64(chars[at]))
                seen |= 1 << (np.uint32(chars[at]) % np.uint32(61))
            hashes[grams + token] = state >> shift | _TOKEN_TERM
            if len(letters):
                letters[token] = seen


@kernel
def _drop_repeats(hashes: Array, seen: Array) -> int:
    """Move hashes to the front, leaving out most repeats; return how many are left."""
    count = 0
    for item in hashes:
        slot = item & np.uint64(len(seen) - 1)
        hashes[count] = item
        count += seen[slot] != item
        seen[slot] = item
    return count


@kernel
def _drop_spaces(text: Array, chars: Array) -> None:
    count = 0
    for char in text:
        if count < len(chars):
            chars[count] = char
        count += char != _SPACE


class _Piece:
    """Some of the values, cut into tokens. Hashes are large, and cheaper made twice than kept."""

    def __init__(
        self, values: pl.Series, lengths: Array, field: Array, char_start: Array, chars: Array
    ) -> None:
        text = np.frombuffer(values.str.join("").item().encode("utf-32-le"), np.int32)
        text_start = np.append(0, lengths.cumsum(dtype=np.int64))
        self.chars, self.field = chars[char_start[0] : char_start[-1]], field
        self.char_start = char_start - char_start[0]
        _drop_spaces(text, self.chars)
        self.token_start = np.zeros(len(values) + 1, np.int64)
        spans = np.empty((2 * len(text), 3), np.int16)
        self.spans = spans[: _cut(text, text_start, self.token_start, spans)].copy()

    def hashes(self, trigrams: bool, letters: Array) -> Array:
        hashes = np.empty(trigrams * len(self.chars) + len(self.spans) + len(self.field), np.uint64)
        starts = self.char_start, self.token_start
        _hash(self.chars, *starts, self.spans, self.field, hashes, letters)
        return hashes

    def distinct_hashes(self, trigrams: bool) -> Array:
        hashes = self.hashes(trigrams, np.empty(0, np.int64))
        seen = np.zeros(1 << (len(hashes) // 8).bit_length(), np.uint64)
        return hashes[: _drop_repeats(hashes, seen)].copy()


def tokenise(values: pl.Series, value_field: Array, trigrams: bool = True) -> tuple[Tokens, Array]:
    """The tokens of plain `values`, and the sorted hashes that their terms point into.

    Without `trigrams`, `grams` and `token_letters` stay empty, which halves time and memory.
    """
    lengths = values.str.len_chars().to_numpy()
    sizes = lengths - values.str.count_matches(" ", literal=True).to_numpy()
    char_start = np.append(0, sizes.cumsum(dtype=np.int64))
    chars = np.empty(char_start[-1], np.int32)
    cuts = [*np.searchsorted(char_start, range(0, max(len(chars), 1), _PIECE)), len(values)]
    parts = [slice(start, stop) for start, stop in pairwise(cuts)]

    def cut(part: slice) -> _Piece:
        starts = char_start[part.start : part.stop + 1]
        return _Piece(values[part], lengths[part], value_field[part], starts, chars)

    pieces = each(cut, parts)
    found = np.concatenate(each(lambda piece: piece.distinct_hashes(trigrams), pieces))
    directory = Directory(sorted_distinct(found))
    token_start = np.concatenate([[0], *(np.diff(p.token_start) for p in pieces)]).cumsum()
    count = token_start[-1]
    grams, letters = np.empty(trigrams * len(chars), np.int32), np.empty(trigrams * count, np.int64)
    token_term, value_term = np.empty(count, np.int32), np.empty(len(values), np.int32)
    spans = np.empty((3, count), np.int16)

    def number(at: int) -> None:
        part, piece = parts[at], pieces[at]
        own = slice(token_start[part.start], token_start[part.stop])
        own_grams = grams[char_start[part.start] : char_start[part.stop]]
        terms = directory.positions(piece.hashes(trigrams, letters[own]))
        split = np.split(terms, [len(own_grams), len(own_grams) + len(piece.spans)])
        (own_grams[:], token_term[own], value_term[part]), spans[:, own] = split, piece.spans.T

    each(number, range(len(parts)))
    tokens = Tokens._make(
        [chars, char_start, grams, token_start, token_term, *spans, letters, value_term]
    )
    return tokens, directory.hashes


@kernel
def value_terms(tokens: Tokens, value: int, out: Array) -> int:
    """Copy a value's trigrams, then its tokens, then its own term into `out`; return how many."""
    count = 0
    if len(tokens.grams):
        for at in range(tokens.char_start[value], tokens.char_start[value + 1]):
            out[count] = tokens.grams[at]
            count += 1
    for token in range(tokens.token_start[value], tokens.token_start[value + 1]):
        out[count] = tokens.token_term[token]
        count += 1
    out[count] = tokens.value_term[value]
    return count + 1


def record_tokens(tokens: Tokens, values: Array) -> tuple[Array, Array, Array]:
    """The term of each token of a few records, with its row and its field in `values`."""
    row, field = np.nonzero(values >= 0)
    first, stop = (tokens.token_start[values[row, field] + end] for end in (0, 1))
    return (
        tokens.token_term[spans(first, stop)],
        row.repeat(stop - first),
        field.repeat(stop - first),
    )


@kernel
def load_ahead(start: Array, items: Array, values: Array, far: int, near: int) -> None:
    """Prefetch where one record's values keep their `items`, and a nearer record's items."""
    for field in range(values.shape[1]):
        prefetch(start, values[far, field])
        prefetch(items, start[values[near, field]])


@kernel
def _count(start: Array, terms: Array, values: Array, tally: Array) -> None:
    """A row of `tally` holds the records that have a term, and one more than the last of them."""
    last = len(values) - 1
    for record in range(len(values)):
        load_ahead(start, terms, values, min(record + 8, last), min(record + 4, last))
        for field in range(values.shape[1]):
            value = values[record, field]
            if value >= 0:
                for at in range(np.uint64(start[value]), np.uint64(start[value + 1])):
                    term = np.uint32(terms[at])
                    tally[term, 0] += tally[term, 1] != record + 1
                    tally[term, 1] = record + 1


def count_terms(tokens: Tokens, hashes: Array, values: Array) -> Frequencies:
    tally, step = np.zeros((len(hashes), 2), np.int32), len(values) // _COUNTED_FOR_TRIGRAMS + 1

    def count_trigrams() -> None:
        _count(tokens.char_start, tokens.grams, np.ascontiguousarray(values[::step]), tally)
        counts = tally[: np.searchsorted(hashes, _TOKEN_TERM), 0]
        counts[:] = (counts * step).clip(1, len(values))

    def count_values() -> None:
        counts = np.zeros(len(tokens.value_term) + 1, np.int64)
        for column in values.T:
            found = np.bincount(column + 1)
            counts[: len(found)] += found
        # Values that differ only in their spaces are one term.
        np.add.at(tally[:, 0], tokens.value_term, counts[1:].astype(np.int32))

    def count_tokens() -> None:
        _count(tokens.token_start, tokens.token_term, values, tally)

    counters = [count_tokens, count_values, count_trigrams][: 2 + bool(len(tokens.grams))]
    each(lambda count: count(), counters, threaded=len(values) > 5000)
    return Frequencies(hashes, tally[:, 0].copy(), len(values))


@dataclass(frozen=True)
class Terms:
    """Tokens and their frequencies, made when first asked for: a planned job needs no trigrams."""

    plain: Plain
    trigrams: bool = True

    @cached_property
    def made(self) -> tuple[Tokens, Frequencies]:
        tokens, hashes = tokenise(self.plain.texts, self.plain.value_field, self.trigrams)
        return tokens, count_terms(tokens, hashes, self.plain.values)

    @cached_property
    def words(self) -> "Terms":
        """Terms that need hold no trigrams."""
        return self if "made" in vars(self) else Terms(self.plain, trigrams=False)
