"""Every rule against its definition, applied to all pairs of rows."""

import math
from fractions import Fraction
from itertools import combinations, groupby, product

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from matchwell.blocking.rules import (
    And,
    Canopy,
    Cosine,
    Dice,
    Difference,
    Edit,
    EditSimilarity,
    Jaccard,
    Key,
    Measured,
    Or,
    Overlap,
    Same,
    Suffixes,
    Tokens,
    Window,
)
from matchwell.similarity import join
from matchwell.similarity.job import Job
from matchwell.similarity.pairs import Pairs
from matchwell.tables.records import prepare
from matchwell.tables.schema import Field, Schema
from matchwell.tables.table import Table

COLUMNS = ("name", "city", "note", "price")


def make_job(tables):
    """Matching ignores `note`, so rows that differ only there are one record."""
    frames = [pl.DataFrame(rows, dict.fromkeys(COLUMNS, pl.String)) for rows in tables]
    fields = [Field((n,), (n,)) for n in ("name", "city")]
    schema = Schema((*fields, Field(("price",), ("price",), "number")))
    records = prepare([Table("table", frame, frame) for frame in frames], schema)
    return Job(records, np.ones(3), np.full((3, 2), np.nan))


def soundex(text):
    sounds = {
        c: str(n) for n, s in enumerate(["bfpv", "cgjkqsxz", "dt", "l", "mn", "r"], 1) for c in s
    }
    text = text.replace(" ", "")
    codes = [sounds.get(c, "") for c in text[0] + "".join(c for c in text[1:] if c not in "hw")]
    return (text[0] + "".join([code for code, _ in groupby(codes)][1:]) + "000")[:4]


def derive(text, steps):
    for name, size in steps:
        words = text.split()
        text = {
            "first_word": words[0],
            "last_word": words[-1],
            "prefix": text[:size].strip(),
            "suffix": text[-(size or 0) :].strip(),
            "soundex": soundex(text),
        }[name]
    return text


def terms(text, q):
    if q is None:
        return set(text.split())
    padded = "<" * (q - 1) + text + ">" * (q - 1)
    return {padded[at : at + q] for at in range(len(padded) - q + 1)}


def levenshtein(a, b):
    row = list(range(len(b) + 1))
    for i, ours in enumerate(a, 1):
        above, row = row, [i]
        for j, theirs in enumerate(b):
            row.append(min(above[j] + (ours != theirs), above[j + 1] + 1, row[j] + 1))
    return row[-1]


def measure(rule, a, b):
    if isinstance(rule, Difference):
        return float(abs(Fraction(a) - Fraction(b)))
    if isinstance(rule, Edit | EditSimilarity):
        edits, longer = levenshtein(a, b), max(len(a), len(b))
        return edits if isinstance(rule, Edit) else (longer - edits) / longer
    x, y = terms(a, rule.q), terms(b, rule.q)
    sizes = {
        Overlap: 1,
        Jaccard: len(x | y),
        Cosine: math.sqrt(len(x) * len(y)),
        Dice: (len(x) + len(y)) / 2,
    }
    return len(x & y) / sizes[type(rule)]


class BruteForce:
    def __init__(self, tables):
        self.job = make_job(tables)
        records = self.job.records
        self.rows = [[] for _ in range(len(records))]
        for rows, of_row in zip(tables, records.of_row, strict=True):
            for row, record in zip(rows, of_row, strict=True):
                self.rows[record].append(row)
        one = records.one_table
        self.pairs = list(
            combinations(records.left, 2) if one else product(records.left, records.right)
        )

    def values(self, key, record, side=None):
        records, names = self.job.records, [key.column, key.right or key.column]
        if not records.one_table:
            side = record in records.right
        names = names if side is None else [names[side]]
        cells = {row[name] for row in self.rows[record] for name in names}
        return {derive(cell, key.steps) if key.steps else cell for cell in cells if cell}

    def value_pairs(self, key, pair):
        ways = [pair, pair[::-1]] if self.job.records.one_table else [pair]
        return [p for a, b in ways for p in product(self.values(key, a, 0), self.values(key, b, 1))]

    def measures(self, rule):
        best = min if rule.is_distance else max
        return [
            best((measure(rule, *p) for p in self.value_pairs(rule.key, pair)), default=math.nan)
            for pair in self.pairs
        ]

    def ordered(self, key):
        return sorted({v for record in range(len(self.rows)) for v in self.values(key, record)})

    def blocks(self, rule):
        if isinstance(rule, Tokens):
            cells = [[rows[0][n] or "" for n in ("name", "city", "price")] for rows in self.rows]
            return [set(" ".join(record).split()) for record in cells]
        held = [self.values(rule.key, record) for record in range(len(self.rows))]
        if isinstance(rule, Suffixes):
            sizes = range(rule.shortest, 65)
            return [{value[-size:] for value in values for size in sizes} for values in held]
        jaccard, centres = Jaccard("any", 1, rule.q), []
        for value in self.ordered(rule.key):
            if all(measure(jaccard, value, centre) < rule.tight for centre in centres):
                centres.append(value)
        return [
            {c for c in centres for v in values if measure(jaccard, v, c) >= rule.loose}
            for values in held
        ]

    def kept(self, rule):
        if isinstance(rule, And | Or):
            combine = set.intersection if isinstance(rule, And) else set.union
            return combine(*map(self.kept, rule.parts))
        if isinstance(rule, Measured):
            sign = -1 if rule.is_distance else 1
            return {
                pair
                for pair, found in zip(self.pairs, self.measures(rule), strict=True)
                if sign * found > sign * rule.threshold
                or (found == rule.threshold and not rule.strict)
            }
        if isinstance(rule, Same | Window):
            place, size = self.ordered(rule.key).index, getattr(rule, "size", 1)
            return {
                pair
                for pair in self.pairs
                if any(abs(place(a) - place(b)) < size for a, b in self.value_pairs(rule.key, pair))
            }
        blocks, largest = self.blocks(rule), getattr(rule, "largest", math.inf)
        small = {b for b in set().union(*blocks) if sum(b in own for own in blocks) <= largest}
        return {(a, b) for a, b in self.pairs if blocks[a] & blocks[b] & small}

    def check(self, rule):
        expected, found = self.kept(rule), rule.block(self.job)
        every = Pairs(*np.array(self.pairs, np.int32).reshape(-1, 2).T)

        assert list(zip(found.left, found.right, strict=True)) == sorted(expected)
        assert rule.holds(self.job, every).tolist() == [pair in expected for pair in self.pairs]
        assert rule.estimate(self.job) == len(expected) <= rule.cost(self.job)
        if isinstance(rule, Measured):
            np.testing.assert_array_equal(rule.measure(self.job, every), self.measures(rule))


def random_tables(seed):
    """Few letters and few words, so that ties, repeats and pairs on the threshold are common."""
    draw = np.random.default_rng(seed)
    words = ["".join(draw.choice(list("abhc"), draw.integers(1, 6))) for _ in range(7)]

    def text(most):
        return " ".join(draw.choice(words, draw.integers(0, most + 1))) or None

    def table():
        prices = [None, "-0.2", "0.1", "0.8", "1.1", "2", "1000.1", "1000.4"]
        rows = [
            {"name": text(6), "city": text(1), "price": draw.choice(prices)}
            for _ in range(draw.integers(1, 14))
        ]
        return [row | {"note": text(3)} for row in rows + rows[: draw.integers(0, 3)]]

    return [table() for _ in range(draw.integers(1, 3))]


PLAIN = st.sampled_from([Key("name"), Key("city"), Key("note"), Key("name", "note")])
KEYS = PLAIN | st.one_of(
    PLAIN.map(Key.last_word),
    PLAIN.map(lambda key: key.first_word().soundex()),
    st.builds(Key.prefix, PLAIN, st.integers(1, 7)),
    st.builds(Key.suffix, PLAIN, st.integers(1, 7)),
)
GRAMS = st.sampled_from([None, None, 1, 2, 3])
SHARES = st.sampled_from([0.1, 0.2, 0.25, 1 / 3, 0.4, 0.5, 0.6, 2 / 3, 0.75, 0.8, 0.9])
STRICT = st.booleans()
CONDITIONS = {
    "same": st.builds(Same, KEYS),
    "window": st.builds(Window, KEYS, st.integers(1, 4)),
    "overlap": st.builds(Overlap, KEYS, st.integers(1, 5), GRAMS, strict=STRICT),
    **{
        kind.name: st.builds(kind, KEYS, SHARES, GRAMS, strict=STRICT)
        | st.sampled_from([kind("name", 1), kind("name", 0, strict=True)])
        for kind in (Jaccard, Cosine, Dice)
    },
    "edit": st.builds(Edit, KEYS, st.sampled_from([0.5, 1, 2, 3, 4, 6, 1e30]), strict=STRICT),
    "edit_similarity": st.builds(EditSimilarity, KEYS, SHARES, strict=STRICT),
    "difference": st.builds(
        Difference, st.just("price"), st.sampled_from([0.01, 0.3, 0.9, 1000]), strict=STRICT
    ),
    "canopy": st.builds(Canopy, KEYS, SHARES.map(lambda s: s / 2), st.floats(0.5, 1), GRAMS),
    "suffixes": st.builds(Suffixes, KEYS, st.integers(1, 5), st.integers(2, 9)),
    "tokens": st.builds(Tokens, st.integers(2, 12)),
}
COMBINED = st.recursive(
    st.one_of(*CONDITIONS.values()),
    lambda parts: st.builds(
        lambda kind, own, equal: kind((*own, *equal)),
        st.sampled_from([And, Or]),
        st.lists(parts, min_size=2, max_size=3),
        st.lists(CONDITIONS["same"], max_size=2),
    ),
    max_leaves=5,
)
SEEDS = st.integers(0, 10**6)


@pytest.mark.parametrize("name", CONDITIONS)
@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(seed=SEEDS, data=st.data())
def test_a_condition_keeps_what_brute_force_keeps(name, seed, data):
    BruteForce(random_tables(seed)).check(data.draw(CONDITIONS[name]))


@settings(max_examples=80, deadline=None, derandomize=True, database=None)
@given(seed=SEEDS, rule=COMBINED)
def test_a_combination_keeps_what_brute_force_keeps_in_small_chunks(seed, rule):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(join, "_CHUNK_VISITS", 40)
        patch.setattr("matchwell.blocking.rules.logic._FEW_VISITS", 0)
        BruteForce(random_tables(seed)).check(rule)


@pytest.mark.parametrize(
    "rule",
    [Edit("name", edits) for edits in range(6)]
    + [EditSimilarity("name", least) for least in (0.5, 0.75, 0.8, 5 / 6)],
    ids=str,
)
def test_edit_joins_find_every_pair_among_all_short_strings(rule):
    names = ["".join(letters) for size in range(1, 7) for letters in product("ab", repeat=size)]
    rows = [dict.fromkeys(COLUMNS) | {"name": name} for name in names]

    BruteForce([rows]).check(rule)


@pytest.mark.parametrize("table_count", [1, 2])
@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(rule=COMBINED)
def test_missing_values_agree_with_nothing(table_count, rule):
    rows = [{"name": cell, "city": cell, "note": cell, "price": cell} for cell in (None, "N/A")]

    assert len(rule.block(make_job([rows] * table_count))) == 0
