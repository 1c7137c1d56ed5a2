"""Records as unit TF-IDF vectors over trigrams and words.

All fields share one space of trigrams and words, so that a misplaced value still counts.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np

from matchwell.runtime import Array, in_chunks, kernel, prefetch
from matchwell.tables.records import Records
from matchwell.tables.tokens import Tokens, load_ahead, value_terms

_TOKEN_WEIGHT = 1.5  # Against 1 for a trigram.
_LONE_TOKEN_WEIGHT = 0.8
_MOST_IDF = 6.5  # Typing errors make the rarest terms of all.
_AMPLE_INFORMATION = 80.0  # Nats at which a value has half the weight that any can have.


class Vectors(NamedTuple):
    """Sparse rows: row r holds terms[start[r]:start[r + 1]], in no order, with those weights."""

    start: Array
    terms: Array
    weights: Array


def stacked(parts: list[Vectors]) -> Vectors:
    start = np.concatenate([[0], *(np.diff(part.start) for part in parts)]).cumsum()
    return Vectors(
        start, *(np.concatenate(arrays) for arrays in list(zip(*parts, strict=True))[1:])
    )


def translated(vectors: Vectors, term_of: Array) -> Vectors:
    """With other numbers for the terms, leaving out those that have -1."""
    terms = term_of[vectors.terms].astype(np.int32)
    kept = terms >= 0
    return Vectors(np.append(0, kept.cumsum())[vectors.start], terms[kept], vectors.weights[kept])


@kernel
def _weigh_terms(
    tokens: Tokens, value: int, idf: Array, terms: Array, weights: Array, seen: Array
) -> tuple[int, float]:
    """Write a value's distinct terms and their weights; return how many, and their norm."""
    count = value_terms(tokens, value, terms) - 1  # Less the term of the whole value.
    grams = count - (tokens.token_start[value + 1] - tokens.token_start[value])
    # One typing error spoils a whole word, which a value of a word or two cannot afford.
    token_weight = _TOKEN_WEIGHT if count - grams > 2 else _LONE_TOKEN_WEIGHT
    whole, distinct, squares, information = idf[terms[count]], 0, 1e-9, 0.0
    for at in range(count):
        term = terms[at]
        if not seen[term]:
            seen[term] = True
            terms[distinct] = term
            weights[distinct] = min(idf[term], _MOST_IDF) * (1.0 if at < grams else token_weight)
            squares += weights[distinct] ** 2
            information += idf[term] if at >= grams else 0.0
            distinct += 1
    for at in range(distinct):
        seen[terms[at]] = False
    # A value weighs by what it tells, so that neither a sex nor an essay takes over.
    information = max(information, whole)
    return distinct, np.sqrt(squares * (information + _AMPLE_INFORMATION) / information)


@kernel
def _fill(
    tokens: Tokens,
    values: Array,
    idf: Array,
    field_weights: Array,
    scratch: tuple[Array, Array, Array, Array],
    out: Vectors,
) -> None:
    terms, weights, seen, slot = scratch
    end, last = np.int64(0), len(values) - 1
    for record in range(len(values)):
        far, near = min(record + 6, last), min(record + 3, last)
        load_ahead(tokens.token_start, tokens.token_term, values, far, near)
        load_ahead(tokens.char_start, tokens.grams, values, far, near)
        first = end
        for field in range(values.shape[1]):
            value = np.int64(values[record, field])
            if value < 0:
                continue
            count, norm = _weigh_terms(tokens, value, idf, terms, weights, seen)
            scale = np.sqrt(field_weights[field]) / norm
            for at in range(count):
                term = terms[at]
                if slot[term] <= first:
                    out.terms[end], out.weights[end] = term, 0.0
                    end += 1
                    slot[term] = end
                out.weights[slot[term] - 1] += scale * weights[at]
        squares = 1e-12
        for at in range(first, end):
            squares += out.weights[at] ** 2
        scale = 1 / np.sqrt(squares)
        for at in range(first, end):
            out.weights[at] *= scale
        out.start[record + 1] = end


def vectorise(records: Records, idf: Array, field_weights: Array) -> Vectors:
    tokens = records.tokens
    sizes = np.diff(tokens.token_start) + np.diff(tokens.char_start) * bool(len(tokens.grams))
    sizes = np.append(sizes, 0).astype(np.int32)
    widest, lengths = sizes.max(), reduce(np.add, (sizes[column] for column in records.values.T))
    # Each thread fills its own stretch, and the stretches are then moved together.
    room = np.append(0, np.cumsum(lengths, dtype=np.int64))
    terms, weights = np.empty(room[-1], np.int32), np.empty(room[-1], np.float32)

    def work(part: slice) -> Vectors:
        own, held = slice(room[part.start], room[part.stop]), np.empty(widest + 1, np.int32)
        out = Vectors(np.zeros(part.stop - part.start + 1, np.int64), terms[own], weights[own])
        scratch = held, np.empty(len(held)), np.zeros(len(idf), bool), np.zeros(len(idf), np.int32)
        _fill(tokens, records.values[part], idf, field_weights, scratch, out)
        return out

    starts, end = [np.zeros(1, np.int64)], 0
    for part in in_chunks(work, len(records), np.clip(len(records) // 16, 1 << 13, 1 << 18)):
        size = part.start[-1]
        terms[end : end + size], weights[end : end + size] = part.terms[:size], part.weights[:size]
        starts.append(end + part.start[1:])
        end += size
    return Vectors(np.concatenate(starts), terms[:end], weights[:end])


@kernel
def spread(vectors: Vectors, row: int, dense: Array, scale: float) -> None:
    """Write a row into a dense array, or clear it again with a scale of 0."""
    for at in range(vectors.start[row], vectors.start[row + 1]):
        dense[np.uint32(vectors.terms[np.uint64(at)])] = scale * vectors.weights[np.uint64(at)]


@kernel
def load_row(vectors: Vectors, row: int) -> None:
    for at in range(vectors.start[row], vectors.start[row] + 64, 16):
        prefetch(vectors.terms, at)
        prefetch(vectors.weights, at)


@kernel
def dot(vectors: Vectors, row: int, dense: Array) -> np.float32:
    total = np.float32(0)
    # Unsigned indices spare Numba its check for negative ones.
    for at in range(np.uint64(vectors.start[row]), np.uint64(vectors.start[row + 1])):
        total += vectors.weights[at] * dense[np.uint32(vectors.terms[at])]
    return total


@kernel
def _cosines(vectors: Vectors, first: Array, second: Array, dense: Array, out: Array) -> None:
    last = len(first) - 1
    for pair in range(len(first)):
        prefetch(vectors.start, second[min(pair + 4, last)])
        load_row(vectors, np.int64(second[min(pair + 2, last)]))
        row = np.int64(first[pair])
        if pair == 0 or row != first[pair - 1]:
            spread(vectors, row, dense, 1.0)
        out[pair] = dot(vectors, np.int64(second[pair]), dense)
        if pair + 1 == len(first) or row != first[pair + 1]:
            spread(vectors, row, dense, 0.0)


def cosines(vectors: Vectors, term_count: int, first: Array, second: Array) -> Array:
    """The cosine of each pair; fastest when equal records of `first` are together."""
    out = np.empty(len(first), np.float32)

    def work(part: slice) -> None:
        _cosines(vectors, first[part], second[part], np.zeros(term_count, np.float32), out[part])

    in_chunks(work, len(first), max(1 << 15, term_count // 8))
    return out
