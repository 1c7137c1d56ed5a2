"""A small table that stands in for a large one: some of its records, and those most like them.

A plain sample of a million records would hold hardly any pair of matches. The likest records are
found through the rare words of the sampled ones, so no index of the whole table is built.
"""

from typing import NamedTuple

import numpy as np

from matchwell.runtime import Array, in_chunks, kernel
from matchwell.similarity.glancing import Glancer
from matchwell.similarity.job import Extent
from matchwell.similarity.rarity import information
from matchwell.similarity.search import Index, build_index, search
from matchwell.similarity.vectors import Vectors, stacked
from matchwell.tables.distinct import sorted_distinct
from matchwell.tables.records import Records
from matchwell.tables.tokens import Frequencies, Tokens, load_ahead, record_tokens

SEARCHED, _COMPANIONS = 24, 5
_POSTINGS = 1500  # For each seed, of the words that are followed.
WORD_BUDGET = 2 * _POSTINGS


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


def seed_count(extent: Extent) -> int:
    return int(np.clip(extent.records // 700, 1000, 5000))


def followed_words(glancer: Glancer, seeds: Array) -> Frequencies:
    """Each seed's rarest words, up to a budget of postings."""
    words, known = glancer.words, glancer.frequencies
    terms, seed, _ = record_tokens(words.tokens, words.values[seeds])
    counts = known.counts[terms].astype(np.int64)
    order = np.lexsort((counts, seed))
    terms, seed, counts = terms[order], seed[order], counts[order]
    before = counts.cumsum() - counts
    spent = before - before[np.searchsorted(seed, seed)]
    is_rare = spent + counts <= np.where(spent < 20, WORD_BUDGET, _POSTINGS)
    terms = sorted_distinct(terms[(counts > 1) & is_rare])
    return Frequencies(known.hashes[terms], known.counts[terms], known.total)


def word_vectors(words: Records, followed: Frequencies) -> Vectors:
    """Records as their followed words, whose product is the information that two share."""
    slot = np.full(len(words.frequencies.hashes), -1, np.int32)
    terms = words.frequencies.find(followed.hashes)
    slot[terms[terms >= 0]] = np.flatnonzero(terms >= 0)
    weights = np.sqrt(information(followed))
    widest = int(np.diff(words.tokens.token_start).max(initial=0))

    def work(part: slice) -> Vectors:
        values = words.values[part]
        terms, sizes = np.empty(widest * values.size + 1, np.int32), np.empty(len(values), np.int64)
        terms = terms[: _list_words(words.tokens, values, slot, terms, sizes)].copy()
        return Vectors(np.append(0, sizes.cumsum()), terms, weights[terms])

    return stacked(in_chunks(work, len(words), 1 << 14))


def word_index(vectors: Vectors, followed: Frequencies, among: range) -> Index:
    return build_index(vectors, len(followed.hashes), among)._replace(cost=followed.counts)


def draw_sample(glancer: Glancer, kept: Array, pool: int = 1) -> Sample:
    """The records in `kept` are members too.

    Where matches are rare, draw a `pool` of so many times the seeds: those with the likest
    records are used.
    """
    words, job = glancer.words, glancer.job
    (smaller, larger), count = job.by_size, seed_count(job.extent)
    seeds = np.sort(words.sample(smaller, pool * count, job.seed))
    followed = followed_words(glancer, seeds)
    vectors = word_vectors(words, followed)
    index = word_index(vectors, followed, larger)
    found = search(vectors, index, seeds, SEARCHED, budget=WORD_BUDGET, rescored=0).records
    likeness = np.full(found.shape, -1, np.float32)
    asking, place = np.nonzero(found >= 0)
    likeness[asking, place] = glancer.likeness(seeds[asking], found[asking, place])
    used = np.argsort(-likeness.max(axis=1), kind="stable")[:count]
    order = np.argsort(-likeness[used], kind="stable")[:, :_COMPANIONS]
    seeds, best = seeds[used], np.take_along_axis(found[used], order, 1)
    members = sorted_distinct(np.concatenate([seeds, best[best >= 0], kept]))
    return Sample(members, np.isin(members, seeds))
