from fractions import Fraction
from itertools import product
from math import sqrt

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from matchwell.similarity.pairs import Pairs
from matchwell.similarity.topk_join import MEASURES, Sets, cap, similarities, top_pairs

# Exact, so that the test decides ties without the kernel's floating point. Cosine is squared.
EXACT = {
    "jaccard": lambda a, b: Fraction(len(a & b), len(a | b)),
    "cosine": lambda a, b: Fraction(len(a & b) ** 2, len(a) * len(b)),
    "dice": lambda a, b: Fraction(2 * len(a & b), len(a) + len(b)),
    "overlap": lambda a, b: len(a & b),
}


def as_sets(sets):
    tokens = np.array([token for own in sets for token in sorted(own)], np.int32)
    return Sets(np.cumsum([0, *map(len, sets)]), tokens, int(tokens.max(initial=0)) + 1)


def as_pairs(pairs):
    return Pairs.of(*np.array(list(pairs), int).reshape(-1, 2).T)


def check_against_brute_force(sets, split, k, measure, q, rng):
    left, right = (range(split), range(split, len(sets))) if split else (range(len(sets)),) * 2
    every = [(a, b) for a, b in product(left, right) if a < b]
    excluded_share, hinted_share = rng.choice([0, 0.1, 0.6], 2)
    allowed = [pair for pair in every if rng.random() >= excluded_share]
    scores = {(a, b): EXACT[measure](sets[a], sets[b]) for a, b in allowed if sets[a] & sets[b]}
    best = sorted(sorted(scores, key=lambda pair: (-scores[pair], pair))[:k])

    found = top_pairs(
        as_sets(sets),
        left,
        right,
        k,
        measure=measure,
        q=q,
        excluded=as_pairs(set(every) - set(allowed)),
        hints=as_pairs(pair for pair in allowed if rng.random() < hinted_share),
    )

    assert list(zip(found.pairs.left, found.pairs.right, strict=True)) == best
    unsquared = sqrt if measure == "cosine" else float
    assert found.scores == pytest.approx([unsquared(scores[pair]) for pair in best])


@pytest.mark.parametrize("measure", MEASURES)
@settings(max_examples=250, deadline=None, derandomize=True, database=None)
@given(
    sets=st.lists(st.frozensets(st.integers(0, 9)), max_size=25),
    split=st.integers(0, 12),
    k=st.integers(1, 40),
    q=st.integers(1, 4),
    seed=st.integers(0, 1000),
)
def test_join_equals_brute_force_ties_included(measure, sets, split, k, q, seed):
    rng = np.random.default_rng(seed)
    check_against_brute_force(sets, min(split, len(sets)), k, measure, q, rng)


@pytest.mark.parametrize(("measure", "q", "split"), list(product(MEASURES, (1, 2, 3), (0, 50))))
def test_join_equals_brute_force_on_long_skewed_sets(measure, q, split):
    rng = np.random.default_rng(q + split)
    sizes = rng.choice([1, 2, 5, 20, 60, 600], 120)
    sets = [frozenset((900 * rng.power(6, size)).astype(int).tolist()) for size in sizes]
    check_against_brute_force(sets, split, 150, measure, q, rng)


def test_last_pass_finds_the_pair_that_deferred_scoring_skips():
    sets = as_sets([{1, 2, 3}, {0}, {1, 2, 4}, {0}])

    found = top_pairs(sets, range(2), range(2, 4), 1, q=2)

    assert (found.pairs.left[0], found.pairs.right[0], found.scores[0]) == (1, 3, 1.0)


@pytest.mark.parametrize("q", [1, 2])
def test_figure_3_6(q):
    # The text gives the strings' first tokens and their scores; these strings agree with both.
    w, x, y, z = range(4)
    words = ("abce", "abcef", "bcdef", "bcfgh")
    sets = as_sets([{ord(letter) for letter in word} for word in words])

    met = similarities(sets, np.array([x, z, x, x]), np.array([w, y, y, z]))
    found = top_pairs(sets, range(4), range(4), 2, q=q)

    assert met.round(2).tolist() == [0.8, 0.43, 0.67, 0.43]
    assert cap(MEASURES.index("jaccard"), 5, 2, 1, 5) == 0.6  # Of "c" in x.
    assert list(zip(found.pairs.left, found.pairs.right, strict=True)) == [(w, x), (x, y)]
    assert found.scores.round(2).tolist() == [0.8, 0.67]
