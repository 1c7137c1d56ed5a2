"""Each pairing against brute force, with tiles far smaller than the tables."""

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist

from matchwell import InputError
from matchwell.blocking.neural import LSH, Approximate, Nearest, Threshold, pairing

CPU = torch.device("cpu")
METRICS = ["cosine", "euclidean"]


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setattr(pairing, "_TILE", (16, 256))
    monkeypatch.setattr(pairing, "_GROUP", 4)
    monkeypatch.setattr(pairing, "_BUCKET_PAIRS", 500)


@pytest.fixture(scope="module")
def vectors():
    draw = np.random.default_rng(0)
    return [draw.standard_normal((count, 12), np.float32) for count in (49, 701)]


def as_set(found):
    return set(zip(*(side.tolist() for side in found), strict=True))


def nearest_of(distances, allowed, k):
    order = np.where(allowed, distances, np.inf).argsort(axis=1)[:, :k]
    return {(row, at) for row, ats in enumerate(order.tolist()) for at in ats if allowed[row, at]}


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("k", [1, 7, 300, 5000])
def test_nearest_is_exact_and_in_order(vectors, metric, k):
    distances = cdist(*vectors, metric)
    found = Nearest(metric=metric).search(*vectors, k, CPU)
    assert len(as_set(found)) == 49 * min(k, 701)
    np.testing.assert_allclose(
        distances[found].reshape(49, -1), np.sort(distances, axis=1)[:, :k], atol=1e-5
    )


@pytest.mark.parametrize(("metric", "limit", "reach"), [("cosine", 0.6, 0.4), ("euclidean", 3, 3)])
@pytest.mark.parametrize("k", [None, 3])
def test_threshold_is_exact(vectors, metric, limit, reach, k):
    distances = cdist(*vectors, metric)
    expected = nearest_of(distances, distances <= reach, k)
    assert len(expected) > 50
    assert as_set(Threshold(limit, metric).search(*vectors, k, CPU)) == expected


@pytest.mark.parametrize("k", [None, 2])
def test_lsh_keeps_the_pairs_that_some_set_of_planes_leaves_together(vectors, k):
    planes = np.random.default_rng(5).standard_normal((3, 12, 7), np.float32)
    asked, held = (side @ planes > 0 for side in vectors)
    together = (asked[:, :, None] == held[:, None]).all(axis=3).any(axis=0)
    found = LSH(bits=7, tables=3).search(*vectors, k, CPU, seed=5)
    assert len(found.query) == len(as_set(found)) > 50
    assert as_set(found) == nearest_of(cdist(*vectors, "cosine"), together, k)


def test_lsh_by_default_keeps_most_near_pairs_of_small_tables_and_few_pairs_of_large_ones():
    def search(count):
        shared, own, other = np.random.default_rng(0).standard_normal((3, count, 32), np.float32)
        return LSH().search(shared + 0.6 * own, shared + 0.6 * other, None, CPU)  # Cosines of 0.74.

    small = search(1000)
    assert (small.query == small.other).sum() > 0.9 * 1000
    assert len(search(10_000).query) < 300 * 10_000


@pytest.mark.parametrize("metric", METRICS)
def test_the_approximate_index_finds_nearly_all_and_the_same_each_time(vectors, metric):
    exact = as_set(Nearest(metric=metric).search(*vectors, 10, CPU))
    first, again = (as_set(Approximate(metric=metric).search(*vectors, 10, CPU)) for _ in range(2))
    assert first == again
    assert len(first) == len(exact)
    assert len(first & exact) > 0.98 * len(exact)


@pytest.mark.parametrize("way", [Nearest(), Threshold(-1), LSH(bits=0), Approximate()], ids=repr)
def test_one_query_and_fewer_vectors_than_k(vectors, way):
    assert as_set(way.search(vectors[0][:1], vectors[1][:2], 5, CPU)) == {(0, 0), (0, 1)}


@pytest.mark.parametrize("way", [Threshold(0), LSH(bits=1)], ids=repr)
def test_a_pairing_that_keeps_too_much_is_refused(vectors, way, monkeypatch):
    monkeypatch.setattr(pairing, "MOST_PAIRS", 1000)
    with pytest.raises(InputError, match=r"more than 1,000 pairs\. Set k"):
        way.search(*vectors, None, CPU)
