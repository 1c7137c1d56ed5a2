"""Vectors for words from their character n-grams, which need no training and no file."""

import numpy as np
import polars as pl
from scipy import sparse

from matchwell.runtime import Array

_PRIME = np.uint64(0x9E3779B97F4A7C15)
_CELLS = 3  # Cells that each gram adds to, so that one collision does not make two grams equal.


def _mixed(state: Array, items: Array | np.uint64) -> Array:
    state = (state ^ items) * _PRIME
    return state ^ (state >> np.uint64(29))


def gram_vectors(words: pl.Series, size: int, shortest: int = 3, longest: int = 4) -> Array:
    """For each word, a random projection of its grams that is the same in every job."""
    marked = "<" + words + ">"
    chars = np.frombuffer(marked.str.join("").item().encode("utf-32-le"), np.uint32)
    lengths = marked.str.len_chars().to_numpy().astype(np.int64)
    owner = np.arange(len(words)).repeat(lengths)
    room = lengths.cumsum()[owner] - np.arange(len(chars))
    vectors = np.zeros((len(words), size), np.float32)
    state = np.ones(len(chars), np.uint64)
    for length in range(1, longest + 1):
        state = _mixed(state, np.roll(chars, 1 - length).astype(np.uint64))
        if length < shortest:
            continue
        hashes, rows = state[room >= length], owner[room >= length]
        for cell in range(_CELLS):
            hashes = _mixed(hashes, np.uint64(cell))
            signs = np.where(hashes >> np.uint64(63), np.float32(1), np.float32(-1))
            columns = (hashes % np.uint64(size)).astype(np.int64)
            vectors += sparse.coo_array((signs, (rows, columns)), vectors.shape).toarray()
    return vectors
