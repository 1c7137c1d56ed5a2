from itertools import combinations

import numpy as np
import polars as pl
import pytest

import matchwell


def pairs(*rows, extra=()):
    return pl.DataFrame(list(rows), ["left_id", "right_id", *extra], orient="row")


def test_pairs_against_pairs():
    result = pairs((1, 1, 0.9), (2, 3, 0.8), (2, 3, 0.8), extra=["score"])
    found = matchwell.evaluate(result, pairs((1, 1), (3, 2), (4, 4), (5, 5)))
    assert (found.precision, found.recall, found.f1, found.size_ratio) == (0.5, 0.25, 1 / 3, None)


def test_labelled_gold_counts_only_its_own_pairs():
    result = pairs((1, 1, True), (2, 2, True), (3, 3, False), (9, 9, True), extra=["match"])
    found = matchwell.evaluate(result, pairs((1, 1, 1), (2, 2, 0), (3, 3, 1), extra=["label"]))
    assert (found.found, found.gold, found.correct) == (2, 2, 1)


def test_candidates_get_a_size_ratio():
    tables = [pl.DataFrame({"name": ["a"] * size}) for size in (4, 5)]
    found = matchwell.evaluate(pairs((0, 0), (1, 2)), pairs((0, 0)), tables=tables)
    assert (found.recall, found.size_ratio) == (1, 0.1)


@pytest.mark.parametrize("seed", range(3))
def test_clusters_count_as_their_pairs(seed):
    ours, gold = (
        pl.DataFrame({"id": range(40), "cluster": c})
        for c in np.random.default_rng(seed).integers(9, size=(2, 40))
    )
    our_pairs, gold_pairs = (
        {(b, a) for a, b in combinations(range(40), 2) if t[a, 1] == t[b, 1]} for t in (ours, gold)
    )
    for result, truth in [(ours, gold), (ours, pairs(*gold_pairs)), (pairs(*our_pairs), gold)]:
        found = matchwell.evaluate(result, truth)
        assert (found.found, found.gold, found.correct) == (
            len(our_pairs),
            len(gold_pairs),
            len(our_pairs & gold_pairs),
        )
