"""Similarities chosen for each field by its kind and its length in words, as Magellan chooses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl
from rapidfuzz.distance import Jaro, JaroWinkler, Levenshtein
from rapidfuzz.process import cpdist

from matchwell.runtime import Array, in_chunks, kernel
from matchwell.similarity.join_bags import Bags, Terms, words_or_grams
from matchwell.similarity.pairs import Pairs
from matchwell.tables.records import Records

_CHUNK = 2048
_EDITS = ("edit distance", "edit similarity")
_OVERLAPS = ("trigram jaccard", "word cosine")
_FOR_NUMBERS = ("exact", "ratio", *_EDITS)
_FOR_AT_MOST_WORDS = {
    1: ("exact", "jaro", "jaro-winkler", "trigram jaccard", *_EDITS),
    5: (*_OVERLAPS, "word jaccard", "monge-elkan", *_EDITS, "needleman-wunsch", "smith-waterman"),
    10: (*_OVERLAPS, "monge-elkan", *_EDITS),
    np.inf: _OVERLAPS,
}


@kernel
def _align(
    chars: Array, start: Array, first: Array, second: Array, local: bool, row: Array, out: Array
) -> None:
    """The best alignment's score: 1 for equal characters, 0 for others, and -1 for a gap."""
    for pair in range(len(out)):
        a, b = start[first[pair]], start[second[pair]]
        width, gap = start[second[pair] + 1] - b, 0 if local else 1
        for at in range(width + 1):
            row[at] = -at * gap
        best = 0
        for ours in range(a, start[first[pair] + 1]):
            diagonal = row[0]
            row[0] -= gap
            for at in range(1, width + 1):
                score = diagonal + (chars[ours] == chars[b + at - 1])
                diagonal = row[at]
                row[at] = max(score, diagonal - 1, row[at - 1] - 1)
                best = max(best, row[at])
        out[pair] = best if local else row[width]


@dataclass(frozen=True)
class Values:
    """Distinct values. Each measure takes two arrays of positions among them."""

    texts: pl.Series
    numbers: Array

    @cached_property
    def _strings(self) -> Array:
        return self.texts.to_numpy()

    @cached_property
    def _words(self) -> Terms:
        return Terms.of(words_or_grams(self.texts, None))

    @cached_property
    def _trigrams(self) -> Bags:
        return Terms.of(words_or_grams(self.texts, 3)).bags

    @cached_property
    def _chars(self) -> tuple[Array, Array]:
        chars = np.frombuffer(self.texts.str.join("").item().encode("utf-32-le"), np.uint32)
        return chars, np.append(0, self.texts.str.len_chars().to_numpy().cumsum(dtype=np.int64))

    def edits(self, first: Array, second: Array, scorer: Any) -> Array:
        return cpdist(self._strings[first], self._strings[second], scorer=scorer)

    def ratio(self, first: Array, second: Array) -> Array:
        a, b = self.numbers[first], self.numbers[second]
        with np.errstate(invalid="ignore"):
            return 1 - abs(a - b) / np.maximum(abs(a), abs(b)).clip(min=1e-300)

    def jaccard(self, first: Array, second: Array, of_words: bool) -> Array:
        bags = self._words.bags if of_words else self._trigrams
        shared = bags.shared(first, bags, second)
        return shared / (bags.sizes[first] + bags.sizes[second] - shared)

    def cosine(self, first: Array, second: Array) -> Array:
        bags = self._words.bags
        return bags.shared(first, bags, second) / np.sqrt(bags.sizes[first] * bags.sizes[second])

    def monge_elkan(self, first: Array, second: Array) -> Array:
        """The mean, over the first value's distinct words, of each one's best Jaro-Winkler."""
        bags, names = self._words.bags, self._words.names
        pair, ours = bags.gather(first)
        word, theirs = bags.gather(second[pair])
        best = np.zeros(len(ours), np.float32)
        compared = names[ours[word]].to_list(), names[theirs].to_list()
        np.maximum.at(best, word, cpdist(*compared, scorer=JaroWinkler.similarity))
        return np.bincount(pair, best, len(first)) / bags.sizes[first]

    def alignment(self, first: Array, second: Array, local: bool) -> Array:
        chars, start = self._chars
        row = np.empty((start[second + 1] - start[second]).max() + 1, np.int64)
        _align(chars, start, first, second, local, row, out := np.empty(len(first), np.int64))
        return out


MEASURES: dict[str, Callable[[Values, Array, Array], Array]] = {
    "exact": lambda values, first, second: first == second,
    "ratio": Values.ratio,
    "edit distance": partial(Values.edits, scorer=Levenshtein.distance),
    "edit similarity": partial(Values.edits, scorer=Levenshtein.normalized_similarity),
    "jaro": partial(Values.edits, scorer=Jaro.similarity),
    "jaro-winkler": partial(Values.edits, scorer=JaroWinkler.similarity),
    "trigram jaccard": partial(Values.jaccard, of_words=False),
    "word jaccard": partial(Values.jaccard, of_words=True),
    "word cosine": Values.cosine,
    "monge-elkan": Values.monge_elkan,
    "needleman-wunsch": partial(Values.alignment, local=False),
    "smith-waterman": partial(Values.alignment, local=True),
}


def choose_measures(records: Records) -> list[tuple[int, str]]:
    """The features, each a field and the name of a measure."""
    word_counts = records.texts.str.count_matches(" ").to_numpy() + 1
    chosen = []
    for at, (field, values) in enumerate(zip(records.schema.fields, records.values.T, strict=True)):
        words = word_counts[values[values >= 0]].sum() / max((values >= 0).sum(), 1)
        names = next(names for most, names in _FOR_AT_MOST_WORDS.items() if words <= most)
        chosen += [(at, n) for n in (_FOR_NUMBERS if field.kind in ("number", "date") else names)]
    return chosen


def featurise(records: Records, pairs: Pairs, measures: Sequence[tuple[int, str]]) -> Array:
    """A row for each pair, with NaN where either value is missing."""
    values = Values(records.texts, records.numbers)

    def work(part: slice) -> Array:
        firsts, seconds = records.values[pairs.left[part]], records.values[pairs.right[part]]
        features = np.full((len(firsts), len(measures)), np.nan, np.float32)
        for column, (field, name) in enumerate(measures):
            first, second = firsts[:, field], seconds[:, field]
            if (filled := (first >= 0) & (second >= 0)).any():
                features[filled, column] = MEASURES[name](values, first[filled], second[filled])
        return features

    work(slice(0, 256))  # Tokenise in one thread, before several would each do it.
    return np.concatenate(in_chunks(work, len(pairs), _CHUNK, "Comparing"))
