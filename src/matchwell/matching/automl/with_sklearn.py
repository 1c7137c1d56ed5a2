"""A scikit-learn classifier of the user's own. There is no search, and no fit is cut short."""

import pickle
import time
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from matchwell.errors import InputError
from matchwell.matching.automl.models import Boosted, Forest, Linear, Saved
from matchwell.matching.automl.problem import Found, Model, Problem
from matchwell.matching.magellan.classifiers import as_arrays
from matchwell.matching.odds import log_odds_of
from matchwell.runtime import Array, thread_count
from matchwell.storage import Attachment, State

CELLS_A_SECOND = float("inf")


@dataclass(frozen=True)
class Estimator:
    """Any classifier. It is pickled only when it is saved, since not all of them can be."""

    fitted: Any

    def log_odds(self, vectors: Array) -> Array:
        if hasattr(self.fitted, "decision_function"):
            return self.fitted.decision_function(vectors)
        if hasattr(self.fitted, "predict_proba"):
            return log_odds_of(self.fitted.predict_proba(vectors)[:, 1])
        return log_odds_of(self.fitted.predict(vectors).astype(float))

    def state(self) -> State:
        try:
            return Pickled(Attachment(pickle.dumps(self.fitted), ".pickle")).state()
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise InputError(
                f"The {type(self.fitted).__name__} cannot be saved: {error}. Define its functions "
                "and classes at the top level of a module."
            ) from error


@dataclass(frozen=True)
class Pickled(Saved):
    file: Attachment
    runs_code = True

    @cached_property
    def _unpickled(self) -> Any:
        try:
            return pickle.loads(self.file.content)
        except (ImportError, AttributeError) as error:
            raise InputError(
                f"The saved classifier needs code that is not here: {error}. Install the packages "
                "that it was trained with, in the same versions, or train it again."
            ) from error

    def log_odds(self, vectors: Array) -> Array:
        return Estimator(self._unpickled).log_odds(vectors)


def is_classifier(candidate: Any) -> bool:
    tagged = hasattr(candidate, "__sklearn_tags__") and not isinstance(candidate, type)
    return tagged and candidate.__sklearn_tags__().estimator_type == "classifier"


def _without_pickle_if_possible(fitted: Any) -> Model:
    """By exact class, because a subclass may predict in a way of its own."""
    from lightgbm import LGBMClassifier
    from sklearn import ensemble, linear_model, svm, tree

    kind = type(fitted)
    if kind in (
        *(linear_model.LogisticRegression, linear_model.LogisticRegressionCV, svm.LinearSVC),
        *(linear_model.RidgeClassifier, linear_model.RidgeClassifierCV, linear_model.SGDClassifier),
    ):
        return Linear(fitted.coef_.ravel(), float(np.ravel(fitted.intercept_)[0]))
    if kind in (
        *(ensemble.RandomForestClassifier, ensemble.ExtraTreesClassifier),
        tree.DecisionTreeClassifier,
    ):
        return Forest(as_arrays("forest", fitted))
    return Boosted.of(fitted) if kind is LGBMClassifier else Estimator(fitted)


def search(problem: Problem, classifier: Any) -> Found:
    from joblib import parallel_config
    from sklearn.base import clone

    name, defaults = type(classifier).__name__, {"random_state": problem.seed}
    if not type(classifier).__module__.startswith("sklearn."):
        defaults["n_jobs"] = thread_count()  # LightGBM and XGBoost do not ask joblib.
    unset = {
        key: defaults[setting]
        for key, value in classifier.get_params().items()
        if value is None and (setting := key.rpartition("__")[2]) in defaults
    }

    def trained_on(rows: Array | slice) -> Model:
        fresh = clone(classifier).set_params(**unset)
        # Threads, because joblib's worker processes outlive the call.
        with parallel_config("threading", n_jobs=thread_count()):
            try:
                fresh.fit(problem.vectors[rows], problem.matches[rows].astype(int))
            except ValueError as error:
                raise InputError(f"The {name} cannot be trained: {error}") from error
        return _without_pickle_if_possible(fresh)

    held_out = np.full(len(problem.matches), np.nan)
    for train, held in problem.splits:
        started = time.monotonic()
        model = trained_on(train)
        held_out[held] = model.log_odds(problem.vectors[held])
        seconds_a_fit = time.monotonic() - started
        if problem.seconds_left < 2.5 * seconds_a_fit:
            break
    if problem.trainable.all() and problem.seconds_left > 1.25 * seconds_a_fit:
        model = trained_on(slice(None))
    return Found(model, held_out, name)
