"""What is the same for every back end: checks, missing values, folds, calibration and saving."""

import math
import os
import time
import warnings
from dataclasses import asdict, dataclass, field
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from matchwell.errors import InputError
from matchwell.matching.automl import h2o_server, models, with_autogluon, with_h2o, with_sklearn
from matchwell.matching.automl.problem import (
    LEAST_OF_EACH,
    Model,
    Problem,
    affordable_sample,
    folds_for,
)
from matchwell.matching.odds import CERTAIN
from matchwell.matching.validation import Calibration
from matchwell.runtime import Array, report, thread_count
from matchwell.storage import State

_NEEDED = {
    "flaml": ("flaml", "pandas", "sklearn", "xgboost"),
    "autogluon": ("autogluon",),
    "h2o": ("h2o",),
}
BACKENDS = tuple(_NEEDED)
_KINDS: dict[str, Any] = {
    kind.__name__: kind
    for kind in (
        *(models.Linear, models.Radial, models.Boosted, models.Forest),
        *(with_sklearn.Pickled, with_autogluon.Predictor, with_h2o.Binary),
    )
}


@dataclass(frozen=True)
class _Filling:
    """A missing value becomes its column's mean, and one more column says that it was missing."""

    means: Array
    flagged: Array  # One column for each set of columns that are missing together.

    @classmethod
    def fit(cls, vectors: Array) -> "_Filling":
        known = np.isfinite(vectors)
        means = vectors.sum(axis=0, where=known, dtype=float) / known.sum(axis=0).clip(min=1)
        gappy = np.flatnonzero(known.any(axis=0) & ~known.all(axis=0))
        patterns = {np.packbits(known[:, column]).tobytes(): column for column in gappy}
        return cls(means.astype(np.float32), np.array(list(patterns.values()), int))

    def __call__(self, vectors: Array) -> Array:
        known = np.isfinite(vectors)
        if known.all() and not len(self.flagged):
            return vectors
        return np.hstack([np.where(known, vectors, self.means), ~known[:, self.flagged]])


@dataclass(frozen=True)
class Classifier:
    description: str
    filling: _Filling
    model: Model
    calibration: Calibration
    held_out: Array | None = field(default=None, compare=False)
    """Each training row's probability by a model that did not see it, or NaN. It is not saved."""

    def probabilities(self, vectors: Array) -> Array:
        """Give it many rows at once: H2O's binary model starts Java each time."""
        vectors, width = np.asarray(vectors, np.float32), len(self.filling.means)
        if vectors.shape[1:] != (width,):
            raise InputError(
                f"The classifier was trained on vectors of {width:,} numbers, and was given an "
                f"array of shape {vectors.shape}. Make the vectors as they were made for training."
            )
        if not len(vectors):
            return np.empty(0, np.float32)
        with threadpool_limits(thread_count()):
            return self.calibration(_bounded(self.model.log_odds(self.filling(vectors))))

    def state(self) -> State:
        return {
            "description": self.description,
            "filling": asdict(self.filling),
            "model": self.model.state(),
            "calibration": asdict(self.calibration),
        }


def _bounded(log_odds: Array) -> Array:
    """A few wild scores would otherwise decide the calibration. Their order is kept."""
    return CERTAIN * np.arcsinh(np.asarray(log_odds, np.float64) / CERTAIN)


def restore_classifier(state: State, allow_pickle: bool = False) -> Classifier:
    fields = dict(state["model"])
    kind = fields.pop("kind")
    if kind not in _KINDS:
        raise InputError(f"The model has a classifier of unknown kind {kind!r}. Upgrade matchwell.")
    if _KINDS[kind].runs_code and not allow_pickle:
        raise InputError(
            "This model's classifier is saved as a pickle, or as H2O's equivalent, which can run "
            "any code when it is opened. If you trust whoever made the model, give --allow-pickle "
            "(in Python, allow_pickle=True). The back end flaml never saves a pickle."
        )
    if backend := {"Predictor": "autogluon", "Binary": "h2o"}.get(kind):
        check_backend(backend)
    return Classifier(
        state["description"],
        _Filling(**state["filling"]),
        _KINDS[kind](**fields),
        Calibration(**state["calibration"]),
    )


def check_backend(backend: Any) -> None:
    """Refuse a back end that cannot run, before any time is spent on making vectors."""
    named = isinstance(backend, str)
    if not (backend in BACKENDS if named else with_sklearn.is_classifier(backend)):
        raise InputError(
            f"There is no AutoML back end {backend!r}. Choose {', '.join(BACKENDS)}, or give a "
            "scikit-learn classifier, such as LogisticRegression()."
        )
    if not named:
        return
    if missing := [module for module in _NEEDED[backend] if find_spec(module) is None]:
        raise InputError(
            f"The back end {backend} needs {' and '.join(missing)}, from the automl extra. "
            'In a clone of matchwell, run: pip install ".[automl]"'
        )
    if backend != "flaml" and os.name != "posix":
        raise InputError(f"The back end {backend} needs Linux, macOS or WSL. Use flaml instead.")
    if backend == "h2o":
        h2o_server.check_java()


def _check_problem(vectors: Array, matches: Array, valid: Array | None, budget: float) -> None:
    if not 0 < budget < math.inf:
        raise InputError(f"The time budget must be a number of seconds above 0, not {budget}.")
    masks = [matches] if valid is None else [matches, valid]
    if (
        vectors.ndim != 2
        or not vectors.shape[1]
        or any(mask.shape != vectors.shape[:1] or not np.isin(mask, (0, 1)).all() for mask in masks)
    ):
        raise InputError(
            f"The vectors (of shape {vectors.shape}) must be a matrix, and `matches` and `valid` "
            "must have one true or false for each of its rows."
        )
    parts = [("labels", matches, LEAST_OF_EACH)]
    if valid is not None:
        parts = [
            ("labels to train on", matches[valid == 0], LEAST_OF_EACH),
            ("held-out labels", matches[valid == 1], 1),
        ]
    for name, answers, least in parts:
        if min(found := int(answers.sum()), len(answers) - found) < least:
            raise InputError(
                f"The {name} have {found:,} matches and {len(answers) - found:,} non-matches, and "
                f"a classifier needs at least {least} of each. Give more labels."
            )


def fit_classifier(
    backend: Any,
    vectors: Array,
    matches: Array,
    *,
    budget: float,
    seed: int,
    valid: Array | None = None,
) -> Classifier:
    """The best classifier that `backend` finds in `budget` seconds, calibrated.

    Models are chosen and calibrated by cross-validation, and then trained on all rows. With the
    mask `valid`, they are chosen and calibrated on those rows, and never trained on them.
    """
    started = time.monotonic()
    check_backend(backend)
    vectors, matches = np.asarray(vectors, np.float32), np.asarray(matches)
    valid = None if valid is None else np.asarray(valid)
    _check_problem(vectors, matches, valid, budget)
    matches, seed = matches.astype(bool), seed % 2**31
    report(f"Searching for a classifier, for up to {budget:g} s")

    module: Any = with_sklearn
    search = partial(with_sklearn.search, classifier=backend)
    if isinstance(backend, str):
        module = import_module(f"{__package__}.with_{backend}")
        search = module.search
    affordable_rows = module.CELLS_A_SECOND * budget / vectors.shape[1]
    if valid is None:
        used = affordable_sample(matches, affordable_rows, seed)
        fold, trainable = folds_for(matches[used], affordable_rows, seed), np.ones(used.sum(), bool)
    else:
        used = np.empty(len(matches), bool)
        for part in (valid == 0, valid == 1):
            used[part] = affordable_sample(matches[part], affordable_rows * part.mean(), seed)
        fold, trainable = np.where(valid[used], 0, -1), valid[used] == 0
    if not used.all():
        vectors, matches = vectors[used], matches[used]
    filling = _Filling.fit(vectors if trainable.all() else vectors[trainable])
    problem = Problem(filling(vectors), matches, fold, trainable, started + budget, seed)
    if not np.ptp(problem.vectors, axis=0).any():
        raise InputError("Every labelled pair has the same vector. Choose columns that differ.")
    with threadpool_limits(thread_count()), warnings.catch_warnings():
        if isinstance(backend, str):  # Warnings about trials that lost are of no use to anyone.
            warnings.simplefilter("ignore")
        found = search(problem)

    scored = ~np.isnan(found.held_out)
    log_odds = _bounded(found.held_out[scored])
    calibration = Calibration.fit(log_odds, matches[scored])
    held_out = np.full(len(used), np.nan, np.float32)
    held_out[np.flatnonzero(used)[scored]] = calibration(log_odds)
    sample = f"; the budget allowed {used.sum():,} of {len(used):,} labels"
    description = found.description + ("" if used.all() else sample)
    return Classifier(description, filling, found.model, calibration, held_out)
