"""Boosted trees, fitted fold by fold so that every label also gets an honest score."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from matchwell.runtime import Array, thread_count

_SETTINGS = {
    "objective": "binary",
    "learning_rate": 0.08,
    "num_leaves": 12,
    "feature_fraction": 0.15,
    "min_data_in_leaf": 10,
    "lambda_l2": 3.0,
    "max_bin": 63,
    "force_col_wise": True,
    "deterministic": True,
    "verbose": -1,
}


@dataclass(frozen=True)
class Trees:
    folds: tuple[str, ...]  # In LightGBM's text format.

    @cached_property
    def _boosters(self) -> list[Any]:
        import lightgbm

        return [lightgbm.Booster(model_str=text) for text in self.folds]

    def __call__(self, features: Array) -> Array:
        votes = [each.predict(features, raw_score=True, num_threads=1) for each in self._boosters]
        return np.mean(votes, axis=0)


def fit_trees(
    features: Array, matches: Array, start: Array, fold: Array, *, seed: int, random_splits: bool
) -> tuple[Trees, Array]:
    """Trees that add to the log-odds `start`, and what they add for the labels they did not see."""
    import lightgbm

    splits = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in np.unique(fold)]
    fitted: Any = lightgbm.cv(
        _SETTINGS | {"extra_trees": random_splits, "seed": seed, "num_threads": thread_count()},
        lightgbm.Dataset(features, matches.astype(np.float32), init_score=start),
        num_boost_round=300,
        folds=splits,
        callbacks=[lightgbm.early_stopping(20, verbose=False)],
        return_cvbooster=True,
    )["cvbooster"]
    rounds, scores = fitted.best_iteration, np.empty(len(matches))
    for booster, (_, held) in zip(fitted.boosters, splits, strict=True):
        scores[held] = booster.predict(features[held], raw_score=True, num_iteration=rounds)
    # The settings at the end of the text name the thread count, which a model must not depend on.
    texts = (booster.model_to_string(rounds) for booster in fitted.boosters)
    return Trees(tuple(text.partition("\nfeature_importances:")[0] for text in texts)), scores
