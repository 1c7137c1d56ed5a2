"""A small table that stands in for a large one: some of its records, and those most like them.

A plain sample of a million records would hold hardly any pair of matches. The likest records are
found through the rare words of the sampled ones, so no index of the whole table is built.
"""

from typing import NamedTuple

import numpy as np

from matchwell.runtime import Array, in_chunks, kernel
from matchwell.similarity.glancing import Glancer
from matchwell.similarity.search import build_index, search
from matchwell.similarity.vectors import Vectors, stacked
from matchwell.tables.distinct import sorted_distinct
from matchwell.tables.records import Records
from matchwell.tables.tokens import Tokens, load_ahead, record_tokens

_SEARCHED, _COMPANIONS = 24, 5
_POSTINGS = 1500  # For each seed, of the words that are followed.


class Sample(NamedTuple):
    members: Array
    is_seed: Array
    """Which were drawn by chance. Only their pairs are a fair sample of all pairs."""


@kernel
def _list_words(tokens: Tokens, values: Array, slot: Array, out: Array, sizes: Array) -> int:
    count, last = 0, len(values) - 1
    for record in range(len(values)):
        far, near = min(record + 8, last), min(record + 4, last)
        load_ahead(tokens.token_start, tokens.token_term, values, far, near)
        first = count
        for value in values[record]:
            if value >= 0:
                for token in range(tokens.token_start[value], tokens.token_start[value + 1]):
                    out[count] = slot[tokens.token_term[token]]
                    count += out[count] >= 0
        sizes[record] = count - first
    return count


def _followed_terms(words: Records, seeds: Array) -> Array:
    """Each seed's rarest words, up to a budget of postings."""
    terms, seed, _ = record_tokens(words.tokens, words.values[seeds])
    counts = words.frequencies.counts[terms].astype(np.int64)
    order = np.lexsort((counts, seed))
    terms, seed, counts = terms[order], seed[order], counts[order]
    before = counts.cumsum() - counts
    spent = before - before[np.searchsorted(seed, seed)]
    return sorted_distinct(terms[(counts > 1) & ((spent + counts <= _POSTINGS) | (spent < 20))])


def _nearest_by_words(words: Records, idf: Array, seeds: Array, among: range) -> Array:
    followed = _followed_terms(words, seeds)
    slot = np.full(len(idf), -1, np.int32)
    slot[followed] = np.arange(len(followed))
    weights = np.sqrt(idf[followed])
    widest = int(np.diff(words.tokens.token_start).max(initial=0)) * words.values.shape[1]

    def work(part: slice) -> Vectors:
        values = words.values[part]
        terms, sizes = np.empty(len(values) * widest + 1, np.int32), np.empty(len(values), np.int64)
        terms = terms[: _list_words(words.tokens, values, slot, terms, sizes)].copy()
        return Vectors(np.append(0, sizes.cumsum()), terms, weights[terms])

    vectors = stacked(in_chunks(work, len(words), 1 << 14))
    index = build_index(vectors, len(followed), among)
    return search(vectors, index, seeds, _SEARCHED, budget=2 * _POSTINGS, rescored=0).records


def draw_sample(glancer: Glancer, seed: int, kept: Array, pool: int = 1) -> Sample:
    """The records in `kept` are members too.

    Where matches are rare, draw a `pool` of so many times the seeds: those with the likest
    records are used.
    """
    words = glancer.words
    smaller, larger = sorted((words.left, words.right), key=len)
    count = int(np.clip(len(words) // 700, 1000, 5000))
    seeds = np.sort(words.sample(smaller, pool * count, seed))
    found = _nearest_by_words(words, glancer.idf, seeds, larger)
    likeness = np.full(found.shape, -1, np.float32)
    asking, place = np.nonzero(found >= 0)
    likeness[asking, place] = glancer.likeness(seeds[asking], found[asking, place])
    used = np.argsort(-likeness.max(axis=1), kind="stable")[:count]
    order = np.argsort(-likeness[used], kind="stable")[:, :_COMPANIONS]
    seeds, best = seeds[used], np.take_along_axis(found[used], order, 1)
    members = sorted_distinct(np.concatenate([seeds, best[best >= 0], kept]))
    return Sample(members, np.isin(members, seeds))
