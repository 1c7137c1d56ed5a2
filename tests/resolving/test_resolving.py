from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from matchwell.resolving.clustering import cluster, components
from matchwell.resolving.linking import assign, choose_threshold
from matchwell.similarity.pairs import Pairs


@pytest.mark.parametrize("seed", range(20))
def test_one_to_one_is_optimal(seed):
    draw = np.random.default_rng(seed)
    gains = draw.random((9, 7)) * (draw.random((9, 7)) < 0.3)
    left, right = np.nonzero(gains)
    kept = assign(left, right, gains[left, right], "1:1")
    assert len(set(left[kept])) == len(set(right[kept])) == kept.sum()
    best = gains[linear_sum_assignment(gains, maximize=True)].sum()
    assert gains[left, right][kept].sum() == pytest.approx(best, abs=0.005)


def test_many_to_one_keeps_each_left_rows_best():
    left, right, gains = np.array([0, 0, 1]), np.array([0, 1, 1]), np.array([0.1, 0.3, 0.2])
    assert assign(left, right, gains, "n:1").tolist() == [False, True, True]
    assert assign(left, right, gains, "1:n").tolist() == [True, True, False]


@pytest.mark.parametrize("seed", range(10))
def test_components_equal_scipys(seed):
    pairs = Pairs.of(*np.random.default_rng(seed).integers(200, size=(2, 150)))
    _, theirs = connected_components(
        coo_array((np.ones(len(pairs)), (pairs.left, pairs.right)), (200, 200))
    )
    ours = components(200, pairs)
    assert ((ours[:, None] == ours) == (theirs[:, None] == theirs)).all()


def two_cliques_and_a_bridge():
    edges = [*combinations(range(5), 2), *combinations(range(5, 10), 2), (4, 5)]
    pairs = Pairs.of(*np.array(edges).T)
    return pairs, np.full(len(pairs), 0.9) - 0.1 * ((pairs.left == 4) & (pairs.right == 5))


def test_one_bad_edge_does_not_chain_two_clusters():
    assert cluster(10, *two_cliques_and_a_bridge(), 0.5).tolist() == [0] * 5 + [5] * 5


def test_answers_overrule_scores():
    root = cluster(
        10, *two_cliques_and_a_bridge(), 0.5, same=Pairs.of([0], [9]), different=Pairs.of([1], [2])
    )
    assert root[0] == root[9]
    assert root[1] != root[2]


def test_a_cluster_of_hundreds_comes_out_whole_from_few_of_its_pairs():
    pairs = Pairs.of(np.arange(400).repeat(8), np.random.default_rng(0).integers(400, size=3200))
    assert not cluster(400, pairs, np.full(len(pairs), 0.9), 0.5).any()


def test_the_threshold_does_not_sink_to_meet_hopeless_scores():
    assert choose_threshold(np.full(1000, 0.3)) == 0.5
    assert choose_threshold(np.full(1000, 0.999)) == pytest.approx(0.5, abs=0.01)
