"""FLAML's search, over learners that suit dense vectors and can be saved without a pickle."""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.model_selection import PredefinedSplit
from sklearn.svm import SVC

from matchwell.matching.automl.flaml_alone import AutoML, BaseEstimator, LGBMEstimator, tune
from matchwell.matching.automl.models import Boosted, Linear, Radial, radial_kernel
from matchwell.matching.automl.problem import Found, Model, Problem
from matchwell.matching.logistic import fit_logistic
from matchwell.matching.odds import log_odds_of
from matchwell.matching.validation import Calibration, merit
from matchwell.runtime import Array, thread_count

CELLS_A_SECOND = 3e6
# A kernel matrix cannot be left half computed, so it must fit both the budget and memory.
_KERNEL_PRODUCTS_A_SECOND = 2e9
_MOST_KERNEL_ROWS = 10_000
# A margin of 1 is about this much in log-odds. Calibration starts from there.
_LOG_ODDS_OF_MARGIN = 3.0


def _spread(vectors: Array) -> Array:
    spread = vectors.std(axis=0)
    return np.where(spread > 1e-6, spread, np.float32(1))


def _range(lower: float, upper: float, first: float) -> dict[str, Any]:
    return {"domain": tune.loguniform(lower, upper), "init_value": first}


class _Logistic(BaseEstimator):
    name = "logistic regression"

    @classmethod
    def search_space(cls, data_size: tuple[int, int], **_: Any) -> dict[str, Any]:
        return {"penalty": _range(1e-2, 1e4, max(data_size[1] / 30, 1))}

    def train(self, vectors: Array, matches: Array, seconds: float) -> Model:
        centre, scale = vectors.mean(axis=0), _spread(vectors)
        features = np.ones((len(vectors), len(centre) + 1), np.float32)
        np.divide(vectors - centre, scale, out=features[:, :-1])
        penalty = np.append(np.full(len(centre), self.params["penalty"]), 0.01)
        start = log_odds_of(np.full(len(matches), matches.mean()))
        fitted = fit_logistic(features, matches, start, penalty).astype(np.float64)
        weights = fitted[:-1] / scale
        return Linear(weights, float(start[0] + fitted[-1] - weights @ centre))


class _SupportVectors(BaseEstimator):
    name = "support vector machine"

    @classmethod
    def search_space(cls, **_: Any) -> dict[str, Any]:
        return {"C": _range(0.3, 300, 5), "gamma": _range(0.02, 4, 0.5)}

    def train(self, vectors: Array, matches: Array, seconds: float) -> Model:
        centre = vectors.mean(axis=0)
        scale = _spread(vectors) * float(np.sqrt(len(centre) / self.params["gamma"]))
        scaled = (vectors - centre) / scale
        machine = SVC(C=self.params["C"], kernel="precomputed", max_iter=50 * len(matches))
        machine.fit(radial_kernel(scaled, scaled), matches)
        weights, bias = machine.dual_coef_[0], float(machine.intercept_[0])
        support = scaled[machine.support_]
        return Radial(
            centre, scale, support, _LOG_ODDS_OF_MARGIN * weights, _LOG_ODDS_OF_MARGIN * bias
        )


class _Trees(LGBMEstimator):
    name = "LightGBM"

    @classmethod
    def search_space(cls, data_size: tuple[int, int], **_: Any) -> dict[str, Any]:
        """FLAML's own start, 4 trees over every column, is far from what wide vectors need."""
        space = super().search_space(data_size)
        del space["log_max_bin"]
        space["n_estimators"] = {
            "domain": tune.lograndint(20, 2000),
            "init_value": 100,
            "low_cost_init_value": 100,
        }
        space["num_leaves"] |= {"domain": tune.lograndint(4, 128)}
        space["min_child_samples"] |= {"init_value": 8}
        space["learning_rate"] = _range(0.02, 0.5, 0.15)
        space["colsample_bytree"] = _range(0.02, 1, min(1, max(0.05, 3 / data_size[1] ** 0.5)))
        return space

    def train(self, vectors: Array, matches: Array, seconds: float) -> Model:
        self.params |= {"max_bin": 63, "subsample_for_bin": 2000, "force_col_wise": True}
        LGBMEstimator.fit(self, vectors, matches, budget=max(seconds, 0.1))
        return Boosted.of(self.model)


class _OutOfTime(Exception):
    """Ends the search from within: FLAML looks at the clock only between trials."""


@dataclass(frozen=True)
class _Trial:
    loss: float
    learner: Any
    held_out: Array
    seconds_a_fit: float


@dataclass
class _Referee:
    """Scores FLAML's trials, keeps the best, and stops in time to train it on all rows."""

    problem: Problem
    best: _Trial | None = None
    trials: int = 0
    seconds_a_fit: dict[str, float] = field(default_factory=dict)

    def entered(self, learner_class: type) -> type:
        def fit(learner: Any, vectors: Array, matches: Array, **_: Any) -> float:
            learner.params["random_state"] = self.problem.seed
            seconds = self.problem.seconds_left
            if self.best:
                seconds -= 1.5 * self.best.seconds_a_fit
                if seconds < 2.5 * self.seconds_a_fit.get(learner.name, self.best.seconds_a_fit):
                    raise _OutOfTime
            started = time.monotonic()
            learner.trained = learner.train(vectors, matches, seconds / 2.5)
            self.seconds_a_fit[learner.name] = time.monotonic() - started
            return self.seconds_a_fit[learner.name]

        return type(learner_class.__name__, (learner_class,), {"fit": fit})

    def score_fold(self, vectors: Array, _: Array, learner: Any, *rest: Any) -> tuple[float, dict]:
        return 0.0, {"learner": learner, "log_odds": learner.trained.log_odds(vectors)}

    def score_trial(self, _: list[float], folds: list[dict]) -> tuple[float, dict]:
        """Log loss as it will be after calibration. F1 of a few dozen matches is too coarse."""
        rows = np.concatenate([held for _, held in self.problem.splits])
        log_odds = np.concatenate([fold["log_odds"] for fold in folds])
        matches, learner = self.problem.matches[rows], folds[0]["learner"]
        calibrated = log_odds_of(Calibration.fit(log_odds, matches)(log_odds))
        loss = -merit(calibrated, matches)[1]
        self.trials += 1
        if not self.best or loss < self.best.loss:
            held_out = np.full(len(self.problem.matches), np.nan)
            held_out[rows] = log_odds
            self.best = _Trial(loss, learner, held_out, self.seconds_a_fit[learner.name])
        return loss, {}


def _learners(problem: Problem) -> list[Any]:
    """In the order in which they are first tried."""
    rows, width = problem.vectors.shape
    products = rows**2 * width * len(problem.splits)
    seconds = max(problem.seconds_left, 1)
    if rows <= _MOST_KERNEL_ROWS and products <= _KERNEL_PRODUCTS_A_SECOND * seconds:
        return [_Logistic, _SupportVectors, _Trees]
    return [_Logistic, _Trees]


def search(problem: Problem) -> Found:
    referee, automl, learners = _Referee(problem), AutoML(), _learners(problem)
    for learner in learners:
        automl.add_learner(learner.name, referee.entered(learner))
    with suppress(_OutOfTime):
        automl.fit(
            problem.vectors,
            problem.matches.astype(int),
            task="binary",
            estimator_list=[learner.name for learner in learners],
            metric=referee.score_fold,
            cv_score_agg_func=referee.score_trial,
            split_type=PredefinedSplit(problem.fold),
            time_budget=max(problem.seconds_left, 1),
            early_stop=True,
            retrain_full=False,
            skip_transform=True,
            mlflow_logging=False,
            force_cancel=False,  # It would start Spark, had the user imported FLAML before us.
            n_jobs=thread_count(),
            seed=problem.seed,
            verbose=0,
        )
    assert referee.best
    winner, rows = referee.best.learner, problem.trainable
    model = winner.trained
    if rows.all():
        seconds = max(problem.seconds_left, 1.5 * referee.best.seconds_a_fit)
        model = winner.train(problem.vectors, problem.matches, seconds)
    return Found(model, referee.best.held_out, f"FLAML: {winner.name}, best of {referee.trials}")
