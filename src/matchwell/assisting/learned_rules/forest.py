"""Grow a random forest, and read off the paths that end in a non-match."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from matchwell.assisting.learned_rules.sample import Sample
from matchwell.runtime import Array, thread_count

Clause = frozenset[tuple[int, int]]
"""Features, each with a level. It drops the pairs that reach none of those levels."""

MOST_CONDITIONS = 4

_TREES = 30
_EACH_KIND = 3000
_MATCH_WEIGHT = 5  # Losing a match is worse than keeping a non-match.


def negative_paths(node: dict[str, Any], path: Clause = frozenset()) -> Iterator[Clause]:
    """The drop rules of a tree in LightGBM's format.

    Only a path's "below this level" steps are kept: rules have no NOT, and a pair should never be
    dropped for being alike. That widens the rule, so each is judged afresh afterwards.
    """
    if "split_feature" not in node:
        if node["leaf_value"] < 0 and path:
            yield path
        return
    feature, level = node["split_feature"], int(node["threshold"]) + 1
    below = frozenset(step for step in path if step[0] != feature) | {(feature, level)}
    yield from negative_paths(node["left_child"], below)
    yield from negative_paths(node["right_child"], path)


def forest_clauses(levels: Array, sample: Sample, seed: int) -> list[Clause]:
    import lightgbm

    draw = np.random.default_rng(seed)
    matches, others = sample.chance >= 0.5, sample.chance == 0
    kinds = [
        (sample.match_share * matches, _MATCH_WEIGHT),
        (sample.stands_for * (others & sample.near), 1),
        (sample.stands_for * ~sample.near, 1),
    ]
    drawn = [
        (draw.choice(len(mass), _EACH_KIND, p=mass / mass.sum()), weight)
        for mass, weight in kinds
        if mass.any()
    ]
    rows = np.concatenate([rows for rows, _ in drawn])
    weights = np.repeat([weight for _, weight in drawn], _EACH_KIND)
    if matches[rows].all() or not np.ptp(levels[:, rows], axis=1).any():
        return []
    # Squared error on two classes is the Gini criterion, and a leaf's sign is its vote.
    settings = {
        "boosting": "rf", "objective": "regression", "boost_from_average": False,
        "bagging_fraction": 0.63, "bagging_freq": 1, "feature_fraction_bynode": 0.3,
        "max_depth": MOST_CONDITIONS, "feature_pre_filter": False, "force_col_wise": True,
        "deterministic": True, "seed": seed, "num_threads": thread_count(), "verbose": -1,
    }  # fmt: skip
    votes = np.where(matches[rows], 1.0, -1.0)
    examples = lightgbm.Dataset(levels[:, rows].T.astype(np.float32), votes, weight=weights)
    trees = lightgbm.train(settings, examples, _TREES).dump_model()["tree_info"]
    paths = {path for tree in trees for path in negative_paths(tree["tree_structure"])}
    return sorted(paths, key=sorted)
