"""AutoGluon's weighted ensemble, which can only be saved as a pickle."""

import pickle
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from matchwell.matching.automl.problem import Found, Problem
from matchwell.matching.automl.with_sklearn import Pickled
from matchwell.matching.automl.worker import run_apart, too_little_time
from matchwell.matching.odds import log_odds_of
from matchwell.runtime import Array, thread_count
from matchwell.storage import Attachment

CELLS_A_SECOND = 5e5
_SECONDS_TO_FINISH = 3
_LEAST_SECONDS = 3


def _frame(vectors: Array) -> Any:
    import pandas as pd

    return pd.DataFrame(vectors).add_prefix("v")


@dataclass(frozen=True)
class Predictor(Pickled):
    def log_odds(self, vectors: Array) -> Array:
        options = {"as_pandas": False, "as_multiclass": False}
        return log_odds_of(self._unpickled.predict_proba(_frame(vectors), **options))


def _portfolio(width: int) -> dict[str, list[dict[str, Any]]]:
    """AutoGluon's own has no linear model, and has models that it downloads."""
    linear = [
        {"C": strength / width, "proc.skew_threshold": None, "ag_args": {"priority": priority}}
        for strength, priority in ((30, 200), (300, 199), (3, 198))
    ]
    trees = {"feature_fraction": min(1, max(0.05, 3 / width**0.5)), "max_bin": 63}
    trees |= {"num_leaves": 12, "min_data_in_leaf": 8, "learning_rate": 0.08}
    return {"LR": linear, "GBM": [trees, trees | {"extra_trees": True}], "XT": [{}], "RF": [{}]}


def _search(problem: Problem) -> Found:
    from autogluon.features.generators import IdentityFeatureGenerator
    from autogluon.tabular import TabularPredictor

    table = _frame(problem.vectors).assign(match=problem.matches.astype(int))
    (train, held), *other_folds = problem.splits
    if other_folds:
        held = np.arange(len(table))
        data = {"train_data": table.assign(fold=problem.fold), "num_bag_folds": len(problem.splits)}
    else:
        data = {"train_data": table.iloc[train], "tuning_data": table.iloc[held]}
    predictor = TabularPredictor(
        "match",
        problem_type="binary",
        eval_metric="log_loss",
        path="predictor",
        verbosity=1,
        groups="fold" if other_folds else None,
        learner_kwargs={"random_state": problem.seed, "label_count_threshold": 1},
    ).fit(
        **data,
        time_limit=max(0.9 * problem.seconds_left - _SECONDS_TO_FINISH, _LEAST_SECONDS),
        hyperparameters=_portfolio(problem.vectors.shape[1]),
        feature_generator=IdentityFeatureGenerator(),
        # The parallel way starts a Ray cluster, which listens on the network and reports usage.
        ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
        num_cpus=thread_count(),
        num_gpus=0,
        calibrate=False,
        raise_on_no_models_fitted=False,
    )
    if not predictor.model_names():
        raise too_little_time("AutoGluon")
    if other_folds:
        scores = predictor.predict_proba_oof(as_multiclass=False)
    else:
        scores = predictor.predict_proba(table.iloc[held], as_multiclass=False)
    held_out = np.full(len(table), np.nan)
    held_out[held] = log_odds_of(scores.to_numpy())
    # With its models in memory, the predictor no longer needs its folder.
    kept = predictor.persist(max_memory=None)
    names = sorted({name.partition("_")[0] for name in kept} - {"WeightedEnsemble"})
    model = Predictor(Attachment(pickle.dumps(predictor), ".pickle"))
    return Found(model, held_out, f"AutoGluon: {' + '.join(names)}")


def search(problem: Problem) -> Found:
    return run_apart("AutoGluon", partial(_search, problem), problem.seconds_left)
