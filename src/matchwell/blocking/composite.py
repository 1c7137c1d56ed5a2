"""Block on keys made of parts of fields, chosen to cover the matches of a sample.

Joining on a key is one sort, which costs a hundredth of a search for every record.
"""

import math
from dataclasses import dataclass
from functools import partial, reduce
from itertools import combinations, pairwise
from typing import NamedTuple

import numpy as np

from matchwell.runtime import Array, each, kernel
from matchwell.similarity.glancing import Glancer
from matchwell.similarity.job import Extent, Job
from matchwell.similarity.pairs import Pairs
from matchwell.tables.distinct import sorted_distinct
from matchwell.tables.tokens import DIGITS, Tokens, mix

WAYS = WHOLE, START, END, RAREST, NEXT_RAREST = range(5)

WINDOW = 12  # In a larger block, a record is paired with only so many of the next ones.
_MOST_PARTS, _MOST_KEYS = 30, 24
_SORT_COST = 0.08  # What a key costs before it has found a pair, in pairs per record.
_LEAST_YIELD = 0.003  # The share of matches that one more pair per record must bring,
_COSTLY = 1_000_000  # from so many records. With fewer, pairs cost little beside the start.
_AGAIN = 0.1  # Covering a match again guards against errors that the sample does not show.


class Part(NamedTuple):
    field: int
    way: int
    size: int = 0  # The characters of a start or an end.


Key = tuple[Part, ...]


@kernel
def _hash_parts(
    tokens: Tokens, hashes: Array, counts: Array, values: Array, way: int, size: int, out: Array
) -> None:
    """A hash of each value's part that is the same in every job, or 0 where it has none."""
    for at, value in enumerate(values):
        state = np.uint64(0)
        if value >= 0 and way == WHOLE:
            state = hashes[tokens.value_term[value]]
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
            state = np.uint64(0) if rank == none else hashes[rank & 0x7FFFFFFF]
        out[at] = np.uint32(state) | np.uint32(state != 0)


def _parts_of(glancer: Glancer, probe: Array) -> list[Part]:
    """The parts that are worth a try, by how long each field's values are."""
    words, parts = glancer.words, []
    for field, column in enumerate(words.values[probe].T):
        if len(held := column[column >= 0]):
            length, count = (
                np.median(start[held + 1] - start[held])
                for start in (words.tokens.char_start, words.tokens.token_start)
            )
            ways = WAYS[: 1 if length < 3 else 3 if count < 2 else 4 if count < 3 else 5]
            parts += [Part(field, way, int(np.clip(length // 2, 2, 8))) for way in ways]
    return parts


def _of_values(glancer: Glancer, part: Part, values: Array) -> Array:
    out, known = np.empty(len(values), np.uint32), glancer.frequencies
    _hash_parts(glancer.words.tokens, known.hashes, known.counts, values, *part[1:], out)
    return out


def hashed(glancer: Glancer, part: Part, records: Array | None = None) -> Array:
    """The part of some records, or by default of all."""
    words = glancer.words
    if records is not None:
        return _of_values(glancer, part, words.values[records, part.field])
    own = words.values_of(part.field)
    values = np.arange(own.start - 1, own.stop, dtype=np.int32)
    values[0] = -1
    places = words.values[:, part.field] - (own.start - 1)
    return _of_values(glancer, part, values).take(places, mode="clip")


def _agree(glancer: Glancer, part: Part, pairs: Pairs) -> Array:
    ours, theirs = hashed(glancer, part, pairs.left), hashed(glancer, part, pairs.right)
    return (ours == theirs) & (ours != 0)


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
def _pair_off(tags: Array, record_bits: int, right_start: int, out: Array) -> int:
    """Write the pairs within each block that fit in `out`, and return how many there are."""
    count, start, bits = 0, 0, np.uint64(record_bits)
    record_mask = (np.uint64(1) << bits) - np.uint64(1)
    for stop in range(1, len(tags) + 1):
        if stop < len(tags) and tags[stop] >> bits == tags[start] >> bits:
            continue
        middle = start if right_start else stop
        while middle < stop and np.int64(tags[middle] & record_mask) < right_start:
            middle += 1
        for a in range(start, middle if stop > start + 1 else start):
            begin, end = a + 1, min(a + 1 + WINDOW, stop)
            if right_start:
                reach = WINDOW * max(1, (stop - middle) // (middle - start))
                facing = middle + (a - start) * (stop - middle) // (middle - start)
                begin, end = max(middle, facing - reach), min(facing + reach + 1, stop)
            for b in range(begin, end):
                if count < len(out):
                    out[count] = np.int64(tags[a] & record_mask) << 32 | np.int64(
                        tags[b] & record_mask
                    )
                count += 1
        start = stop
    return count


def tagged(columns: list[Array], record_bits: int, first: int = 0) -> Array:
    """The records that have all of up to three parts: each one's number under a hash of them."""
    out = np.empty(len(columns[0]), np.uint64)
    out = out[: _tag(*(columns * 3)[:3], record_bits, out)]
    out += np.uint64(first)
    return out


def paired(tags: Array, record_bits: int, right_start: int) -> Array:
    """The pairs under equal hashes, as `Pairs.keys` in no order. Sorts `tags`."""
    tags.sort()
    out = np.empty((2 * WINDOW + 1) * len(tags), np.int64)  # Untouched pages cost no memory.
    return out[: _pair_off(tags, record_bits, right_start, out)]


def _joined(columns: list[Array], right_start: int) -> Array:
    bits = len(columns[0]).bit_length()
    return paired(tagged(columns, bits), bits, right_start)


@dataclass(frozen=True)
class CompositeKeys:
    keys: tuple[Key, ...]

    def __str__(self) -> str:
        return f"{len(self.keys)} keys, chosen on a sample"

    def columns(self, glancer: Glancer) -> list[list[Array]]:
        """For each key, its parts of all records."""
        wanted = sorted({part for key in self.keys for part in key})
        found = dict(zip(wanted, each(partial(hashed, glancer), wanted), strict=True))
        return [[found[part] for part in key] for key in self.keys]

    def block(self, job: Job) -> Pairs:
        def join(keys: list[list[Array]]) -> Array:
            found = np.empty(0, np.int64)
            for key in keys:  # Most keys find the same matches, so repeats go at once.
                found = sorted_distinct(np.append(found, _joined(key, job.records.right.start)))
            return found

        columns = self.columns(Glancer(job))
        shares = [columns[first::4] for first in range(4)]
        return Pairs.from_keys(np.concatenate(each(join, shares, "Finding candidates")))

    def covers(self, glancer: Glancer, pairs: Pairs) -> Array:
        found = np.zeros(len(pairs), bool)
        for key in self.keys:
            found |= np.logical_and.reduce([_agree(glancer, part, pairs) for part in key])
        return found


def probe_size(extent: Extent) -> int:
    """Among so many records, one pair stands for a hundredth of a pair per record in the whole."""
    return 10 * math.isqrt(extent.records)


def choose_keys(glancer: Glancer, matches: Pairs, worth: Array) -> CompositeKeys:
    """Keys that cheaply cover `matches`, which each count as much as their `worth`."""
    words, extent = glancer.words, glancer.job.extent
    probe = np.sort(words.sample(range(len(words)), probe_size(extent), 1))
    agrees, probed, chance = {}, {}, {}
    for part in _parts_of(glancer, probe):
        agrees[part], probed[part] = _agree(glancer, part, matches), hashed(glancer, part, probe)
        counts = np.unique(probed[part][probed[part] != 0], return_counts=True)[1].astype(float)
        chance[part] = ((counts * (counts - 1)).sum() + 1) / len(probe) ** 2
    useful = sorted(agrees, key=lambda part: worth[agrees[part]].sum() * np.log(chance[part]))
    possible = extent.pairs / extent.records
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
        return CompositeKeys(())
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
        if gain[best] < _LEAST_YIELD * min(extent.records / _COSTLY, 1) * cost[best]:
            break
        if best not in measured:
            measured.add(best)
            pairs = len(_joined([probed[part] for part in keys[best]], right_start))
            cost[best] = max(cost[best], _SORT_COST + pairs * extent.records / len(probe) ** 2)
            continue
        chosen.append(keys[best])
        met = covers[:, best] & (worth > 1e-3 / len(worth))
        gain -= (1 - _AGAIN) * np.einsum("pk,p->k", covers[met], worth[met])
        worth[met] *= _AGAIN
        gain[best] = 0
    return CompositeKeys(tuple(chosen))


def _is_sensible(key: Key) -> bool:
    """Two parts of one field make sense only as its two rarest words."""
    return all(a.field != b.field or a.way == RAREST for a, b in pairwise(key))
