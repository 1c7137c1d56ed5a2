"""One top-k join per config, over the pairs that blocking dropped (Section 3.4)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from matchwell.assisting.debugger.configs import Config, config_tree, describe_attributes, promising
from matchwell.runtime import Array, in_chunks, report
from matchwell.similarity.pairs import Pairs
from matchwell.similarity.topk_join import Measure, Sets, TopPairs, top_pairs
from matchwell.tables.records import Records
from matchwell.tables.tokens import DIGITS

LIST_LENGTH = 1000
_LONG_SET = 12  # With fewer words, scoring a pair costs less than putting it off does.


@dataclass(frozen=True)
class Words:
    """Every record's words, sorted once by rarity, from which any config's sets are filtered."""

    every: Sets
    fields: Array
    """For each word of each record, a bit per field that has it."""

    @classmethod
    def of(cls, records: Records) -> "Words":
        tokens, counts = records.tokens, records.frequencies.counts
        is_word = tokens.token_class != DIGITS
        terms = np.flatnonzero(np.bincount(tokens.token_term[is_word]))
        place = np.empty(len(counts), np.int32)
        place[terms[np.argsort(counts[terms], kind="stable")]] = np.arange(len(terms))
        value = np.arange(len(tokens.value_term)).repeat(np.diff(tokens.token_start))[is_word]
        has_word = csr_array(
            (np.ones(len(value), bool), (value, place[tokens.token_term[is_word]])),
            shape=(len(tokens.value_term), len(terms)),
        )
        record, field = np.nonzero(records.values >= 0)
        has_value = csr_array(
            ((1 << field).astype(np.int32), (record, records.values[record, field])),
            shape=(len(records), len(tokens.value_term)),
        )
        bits = (has_value @ has_word).sorted_indices()
        every = Sets(bits.indptr.astype(np.int64), bits.indices.astype(np.int32), len(terms))
        return cls(every, bits.data)

    def within(self, fields: Iterable[int]) -> Sets:
        kept = np.flatnonzero(self.fields & sum(1 << field for field in fields) != 0)
        start, tokens, token_count = self.every
        return Sets(kept.searchsorted(start), tokens[kept], token_count)

    def for_config(self, config: Config) -> Sets:
        return self.within(attribute.field for attribute in config)


@dataclass(frozen=True)
class Joined:
    words: Words
    measure: Measure
    configs: Sequence[Config]
    lists: Sequence[TopPairs]

    @property
    def pairs(self) -> Pairs:
        return Pairs.union(found.pairs for found in self.lists)


def join_configs(
    records: Records, kept: Pairs, *, k: int = LIST_LENGTH, measure: Measure = "jaccard"
) -> Joined:
    """Each config's k most similar pairs that are not in `kept`."""
    words = Words.of(records)
    levels = config_tree(promising(describe_attributes(records)))
    configs = [config for level in levels for config in level]
    lists: list[TopPairs] = []
    hints = Pairs.none()

    def join(one: slice) -> TopPairs:
        sets = words.for_config(configs[len(lists) + one.start])
        sides = records.left, records.right
        q = 2 if len(sets.tokens) >= _LONG_SET * len(records) else 1
        return top_pairs(sets, *sides, k, measure=measure, excluded=kept, hints=hints, q=q)

    for level in levels:
        report("Searching the dropped pairs", len(lists), len(configs))
        lists += in_chunks(join, len(level), 1)
        # What scored well on more fields mostly scores well on fewer, and sets the bar early.
        hints = Pairs.union(found.pairs for found in lists)
    return Joined(words, measure, configs, lists)
