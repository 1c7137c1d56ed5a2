"""Which tokens a pair shares or differs in, as sparse features for a linear model.

With labels this learns that "upgrade" or "black" on one side only tells two products apart while
"inc" does not, and which words stand for one another.
"""

from typing import TYPE_CHECKING

import numpy as np

from matchwell.runtime import Array, kernel
from matchwell.similarity.job import Job
from matchwell.similarity.pairs import Pairs
from matchwell.similarity.words import mark
from matchwell.tables.tokens import Tokens

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_TOKENS_A_VALUE = 24
_SWAPPED = 3  # With this few tokens left over on each side of a field, any may be synonyms.
_SHARED, _UNSHARED, _CROSS = (np.uint64(n * 0x9E3779B97F4A7C15 % 2**64) for n in (1, 2, 3))


@kernel
def _keys(
    tokens: Tokens,
    values: Array,
    hashes: Array,
    left: Array,
    right: Array,
    marks: Array,
    spare: Array,
    start: Array,
    keys: Array,
) -> None:
    end, yes = 0, len(left) > 0
    for pair in range(len(left)):
        a, b = np.int64(left[pair]), np.int64(right[pair])
        mark(tokens, values, a, marks[0], yes)
        mark(tokens, values, b, marks[1], yes)
        for field in range(values.shape[1]):
            spare_left = spare_right = 0
            for side in range(2):
                value, unshared = values[b if side else a, field], 0
                first = tokens.token_start[max(value, 0)]
                stop = min(tokens.token_start[value + 1], first + _TOKENS_A_VALUE)
                for token in range(first, stop):
                    term = tokens.token_term[token]
                    if not marks[1 - side, term]:
                        keys[end] = hashes[term] + _UNSHARED
                        end += 1
                        spare[side, unshared] = hashes[term]
                        unshared += 1
                    elif side == 0:
                        keys[end] = hashes[term] + _SHARED
                        end += 1
                spare_left, spare_right = spare_right, unshared
            if max(spare_left, spare_right) <= _SWAPPED:
                for ours in range(spare_left):
                    for theirs in range(spare_right):
                        keys[end] = spare[0, ours] + spare[1, theirs] + _CROSS
                        end += 1
        start[pair + 1] = end
        mark(tokens, values, a, marks[0], not yes)
        mark(tokens, values, b, marks[1], not yes)


def token_keys(job: Job, pairs: Pairs) -> tuple[Array, Array]:
    """Where each pair's keys start, and the keys, which are the same in every job."""
    records = job.records
    sizes = np.append(
        np.diff(records.tokens.token_start).clip(max=_TOKENS_A_VALUE) + _SWAPPED**2, 0
    )
    room = sum(int(sizes[records.values[end]].sum()) for end in (pairs.left, pairs.right))
    start, keys = np.zeros(len(pairs) + 1, np.int64), np.empty(room, np.uint64)
    marks, spare = np.zeros((2, len(job.idf)), np.int32), np.empty((2, _TOKENS_A_VALUE), np.uint64)
    hashes = job.frequencies.hashes.copy()  # Writable in every job, so compiled once.
    _keys(
        records.tokens, records.values, hashes, pairs.left, pairs.right, marks, spare, start, keys
    )
    return start, keys[: start[-1]]


def token_matrix(start: Array, keys: Array, vocabulary: Array) -> "csr_array":
    """A row per pair and a column per key of the sorted `vocabulary`, damped for long texts."""
    from scipy.sparse import csr_array

    shape = len(start) - 1, len(vocabulary)
    if not len(vocabulary):
        return csr_array(shape)
    column = np.searchsorted(vocabulary, keys).clip(max=len(vocabulary) - 1)
    sizes = np.diff(start)
    weights = (vocabulary[column] == keys) * (sizes.clip(16) / 16).repeat(sizes) ** -0.5
    matrix = csr_array((weights.astype(np.float32), column, start), shape)
    matrix.eliminate_zeros()
    return matrix
