"""Block on keys made of parts of fields, chosen to cover the matches of a sample.

Joining on a key is one sort, which costs a hundredth of a search for every record.
"""

import math
from dataclasses import dataclass
from functools import reduce
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from matchwell.runtime import Array, each, kernel
from matchwell.similarity.job import Job
from matchwell.similarity.pairs import Pairs
from matchwell.tables.distinct import sorted_distinct
from matchwell.tables.records import Records
from matchwell.tables.tokens import DIGITS, Tokens, mix

WAYS = WHOLE, START, END, RAREST, NEXT_RAREST = range(5)

_WINDOW = 12  # In a larger block, a record is paired with only so many of the next ones.
_MOST_PARTS, _MOST_KEYS = 30, 24
_SORT_COST = 0.08  # What a key costs before it has found a pair, in pairs per record.
_LEAST_YIELD = 0.003  # The share of matches that one more pair per record must bring.
_AGAIN = 0.1  # Covering a match again guards against errors that the sample does not show.


class Part(NamedTuple):
    field: int
    way: int


Key = tuple[Part, ...]


@kernel
def _hash_parts(
    tokens: Tokens, counts: Array, values: Array, way: int, size: int, out: Array
) -> None:
    """A hash of each value's part, or 0 where it has none."""
    for at, value in enumerate(values):
        state = np.uint64(0)
        if value >= 0 and way == WHOLE:
            state = np.uint64(value + 1)
        elif value >= 0 and way <= END:
            start, stop = tokens.char_start[value], tokens.char_start[value + 1]
            start = start if way == START else max(start, stop - size)
            for char in range(start, min(start + size, stop)):
                state = mix(state + np.uint64(1), np.int64(tokens.chars[char]))
        elif value >= 0:
            # A word that no other record has is most likely a typing error.
            best = second = none = np.int64(1) << 62
            for token in range(tokens.token_start[value], tokens.token_start[value + 1]):
                term = np.int64(tokens.token_term[token])
                rank = np.int64(counts[term]) << 31 | term
                if counts[term] > 1 and tokens.token_class[token] != DIGITS and rank != best:
                    best, second = min(best, rank), min(second, max(best, rank))
            rank = best if way == RAREST else second
            state = np.uint64(0 if rank == none else (rank & 0x7FFFFFFF) + 1)
        out[at] = np.uint32(state) | np.uint32(state != 0 and way in (START, END))


class Parts:
    """Hashes the parts of records."""

    def __init__(self, words: Records, probe: Array) -> None:
        self.words, tokens = words, words.tokens
        self.sizes, self.useful = [], []
        for field, column in enumerate(words.values[probe].T):
            held = column[column >= 0]
            length, count = (
                float(np.median(start[held + 1] - start[held])) if len(held) else 0
                for start in (tokens.char_start, tokens.token_start)
            )
            self.sizes.append(int(np.clip(length // 2, 2, 8)))
            ways = WAYS[: 1 if length < 3 else 3 if count < 2 else 4 if count < 3 else 5]
            self.useful += [Part(field, way) for way in ways if len(held)]

    def of(self, part: Part, records: Array) -> Array:
        return self._of_values(part, self.words.values[records, part.field])

    def of_all(self, part: Part) -> Array:
        """For the whole table, each distinct value is hashed once."""
        own = self.words.values_of(part.field)
        values = np.arange(own.start - 1, own.stop, dtype=np.int32)
        values[0] = -1
        places = self.words.values[:, part.field] - (own.start - 1)
        return self._of_values(part, values).take(places, mode="clip")

    def agree(self, part: Part, pairs: Pairs) -> Array:
        ours, theirs = self.of(part, pairs.left), self.of(part, pairs.right)
        return (ours == theirs) & (ours != 0)

    def _of_values(self, part: Part, values: Array) -> Array:
        out, words = np.empty(len(values), np.uint32), self.words
        size = self.sizes[part.field]
        _hash_parts(words.tokens, words.frequencies.counts, values, part.way, size, out)
        return out


@kernel
def _tag(first: Array, second: Array, third: Array, record_bits: int, out: Array) -> int:
    """List the records that have all three parts, each under the hash of them."""
    count, bits = 0, np.uint64(record_bits)
    for record in range(len(first)):
        state = mix(np.uint64(first[record]) << np.uint64(32), np.int64(second[record]))
        state = mix(mix(state, np.int64(third[record])), np.int64(first[record]))
        out[count] = state >> bits << bits | np.uint64(record)
        count += (first[record] != 0) & (second[record] != 0) & (third[record] != 0)
    return count


@kernel
def _pair_off(tagged: Array, record_bits: int, right_start: int, out: Array) -> int:
    """Write the pairs within each block that fit in `out`, and return how many there are."""
    count, start, bits = 0, 0, np.uint64(record_bits)
    record_mask = (np.uint64(1) << bits) - np.uint64(1)
    for stop in range(1, len(tagged) + 1):
        if stop < len(tagged) and tagged[stop] >> bits == tagged[start] >> bits:
            continue
        middle = start if right_start else stop
        while middle < stop and np.int64(tagged[middle] & record_mask) < right_start:
            middle += 1
        for a in range(start, middle if stop > start + 1 else start):
            begin, end = a + 1, min(a + 1 + _WINDOW, stop)
            if right_start:
                reach = _WINDOW * max(1, (stop - middle) // (middle - start))
                facing = middle + (a - start) * (stop - middle) // (middle - start)
                begin, end = max(middle, facing - reach), min(facing + reach + 1, stop)
            for b in range(begin, end):
                if count < len(out):
                    out[count] = np.int64(tagged[a] & record_mask) << 32 | np.int64(
                        tagged[b] & record_mask
                    )
                count += 1
        start = stop
    return count


def _joined(columns: list[Array], right_start: int) -> Array:
    """The pairs that agree in up to three columns of hashes, as `Pairs.keys`, in no order."""
    bits, tagged = len(columns[0]).bit_length(), np.empty(len(columns[0]), np.uint64)
    tagged = tagged[: _tag(*(columns * 3)[:3], bits, tagged)]
    tagged.sort()
    out = np.empty((2 * _WINDOW + 1) * len(tagged), np.int64)  # Untouched pages cost no memory.
    return out[: _pair_off(tagged, bits, right_start, out)]


@dataclass(frozen=True)
class CompositeKeys:
    """A blocker for the one job that its keys were chosen for."""

    parts: Parts
    keys: tuple[Key, ...]

    def __str__(self) -> str:
        return f"{len(self.keys)} keys, chosen on a sample"

    def block(self, job: Job) -> Pairs:
        wanted = sorted({part for key in self.keys for part in key})
        hashed = dict(zip(wanted, each(self.parts.of_all, wanted), strict=True))

        def join(keys: tuple[Key, ...]) -> Array:
            found = np.empty(0, np.int64)
            for key in keys:  # Most keys find the same matches, so repeats go at once.
                more = _joined([hashed[part] for part in key], job.records.right.start)
                found = sorted_distinct(np.concatenate([found, more]))
            return found

        shares = [self.keys[first::4] for first in range(4)]
        return Pairs.from_keys(np.concatenate(each(join, shares, "Finding candidates")))

    def covers(self, pairs: Pairs) -> Array:
        found = np.zeros(len(pairs), bool)
        for key in self.keys:
            found |= np.logical_and.reduce([self.parts.agree(part, pairs) for part in key])
        return found


def choose_keys(words: Records, matches: Pairs, worth: Array) -> CompositeKeys:
    """Keys that cheaply cover `matches`, which each count as much as their `worth`."""
    # Among so many records, one pair stands for a hundredth of a pair per record in the whole.
    probe = np.sort(words.sample(range(len(words)), 10 * math.isqrt(len(words)), 1))
    parts = Parts(words, probe)
    agrees, probed, chance = {}, {}, {}
    for part in parts.useful:
        agrees[part], probed[part] = parts.agree(part, matches), parts.of(part, probe)
        counts = np.unique(probed[part][probed[part] != 0], return_counts=True)[1].astype(float)
        chance[part] = ((counts * (counts - 1)).sum() + 1) / len(probe) ** 2
    useful = sorted(agrees, key=lambda part: worth[agrees[part]].sum() * np.log(chance[part]))
    possible = len(words.left) * len(words.right) / (1 + words.one_table) / len(words)
    # Independent parts would cost this much; parts that go together cost more.
    costs = {
        key: cost
        for size in (1, 2, 3)
        for key in combinations(sorted(useful[:_MOST_PARTS]), size)
        if _is_sensible(key) and (cost := possible * math.prod(chance[part] for part in key)) < 3
        # A part more than is needed only loses matches.
        if size == 1 or cost > 0.002 * max(chance[part] for part in key)
    }
    keys, cost = list(costs), np.array(list(costs.values())) + _SORT_COST
    if not keys:
        return CompositeKeys(parts, ())
    place = {part: at for at, part in enumerate(agrees)}
    agreed = np.array(list(agrees.values())).T
    columns = np.array([[place[part] for part in (key * 3)[:3]] for key in keys]).T
    covers = reduce(np.logical_and, (agreed.take(column, axis=1) for column in columns))
    worth = (worth / worth.sum()).astype(np.float32)
    gain = np.einsum("pk,p->k", covers, worth)
    right_start = int(np.searchsorted(probe, words.right.start))
    measured: set[int] = set()
    chosen: list[Key] = []
    while len(chosen) < _MOST_KEYS:
        best = int((gain / cost).argmax())
        if gain[best] < _LEAST_YIELD * cost[best]:
            break
        if best not in measured:
            measured.add(best)
            pairs = len(_joined([probed[part] for part in keys[best]], right_start))
            cost[best] = max(cost[best], _SORT_COST + pairs * len(words) / len(probe) ** 2)
            continue
        chosen.append(keys[best])
        met = covers[:, best] & (worth > 1e-3 / len(worth))
        gain -= (1 - _AGAIN) * np.einsum("pk,p->k", covers[met], worth[met])
        worth[met] *= _AGAIN
        gain[best] = 0
    return CompositeKeys(parts, tuple(chosen))


def _is_sensible(key: Key) -> bool:
    """Two parts of one field make sense only as its two rarest words."""
    return all(a.field != b.field or a.way == RAREST for a, b in pairwise(key))
