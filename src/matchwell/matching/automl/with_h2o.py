"""H2O AutoML. Its leader is kept as coefficients if it is linear, else as H2O's binary model.

A MOJO would be safer to share, but H2O exports one only under a licence from its makers.
"""

from dataclasses import dataclass
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from matchwell.errors import InputError
from matchwell.matching.automl.h2o_server import connect
from matchwell.matching.automl.models import Linear, Saved
from matchwell.matching.automl.problem import Found, Model, Problem
from matchwell.matching.automl.worker import run_apart, too_little_time
from matchwell.matching.odds import log_odds_of
from matchwell.runtime import Array
from matchwell.storage import Attachment

CELLS_A_SECOND = 2e5
_SECONDS_TO_FINISH = 4
_LEAST_SECONDS = 4
_MOST_MODELS = None  # The budget alone ends the search.
# With H2O's own grid of six mixtures of penalties, a linear model takes the whole budget.
_RIDGE = {"GLM__alpha": [0], "GLM__solver": "L_BFGS", "GLM__nlambdas": 10}
# Its first trees otherwise have leaves of 100 rows, which is more than there may be matches.
_SMALL_LEAVES = {"GBM__min_rows": 8}


def _names(vectors: Array) -> list[str]:
    return [f"v{column}" for column in range(vectors.shape[1])]


def _frame(vectors: Array, **categories: Array) -> Any:
    import h2o

    table = pl.DataFrame(vectors, _names(vectors), orient="row").with_columns(**categories)
    table.write_csv(path := Path(f"rows-{len(list(Path.cwd().iterdir()))}.csv").absolute())
    types = ["numeric"] * vectors.shape[1] + ["enum"] * len(categories)
    return h2o.import_file(str(path), header=1, sep=",", col_types=types)


def _log_odds(predictions: Any) -> Array:
    table = pl.read_csv(predictions.get_frame_data().encode(), infer_schema=False)
    return log_odds_of(table["p1"].cast(float).to_numpy())


@dataclass(frozen=True)
class Binary(Saved):
    file: Attachment
    version: str
    runs_code = True  # It can hold serialised Java objects.

    def log_odds(self, vectors: Array) -> Array:
        if metadata.version("h2o") != self.version:
            raise InputError(
                f"The model was trained by H2O {self.version}, and no other version opens it. "
                f"Train it again, or run: pip install h2o=={self.version}"
            )
        return run_apart("H2O", partial(self._apply, vectors))

    def _apply(self, vectors: Array) -> Array:
        connect()
        import h2o

        (path := Path("model").absolute()).write_bytes(self.file.content)
        return _log_odds(h2o.load_model(str(path)).predict(_frame(vectors)))


def _kept(leader: Any, names: list[str]) -> Model:
    import h2o

    if leader.algo == "glm":
        weights = leader.coef()  # Without the constant columns.
        return Linear(np.array([weights.get(name, 0.0) for name in names]), weights["Intercept"])
    content = Path(h2o.download_model(leader)).read_bytes()
    return Binary(Attachment(content, ".h2o"), metadata.version("h2o"))


def _search(problem: Problem, most_models: int | None) -> Found:
    connect()
    from h2o.automl import H2OAutoML

    vectors, matches, names = problem.vectors, problem.matches.astype(int), _names(problem.vectors)
    (train, held), *other_folds = problem.splits
    if other_folds:
        held = np.arange(len(matches))
        frame = _frame(vectors, match=matches, fold=problem.fold)
        data = {"training_frame": frame, "fold_column": "fold"}
    else:
        frame, valid = (_frame(vectors[rows], match=matches[rows]) for rows in (train, held))
        data = {"training_frame": frame, "validation_frame": valid}
    automl = H2OAutoML(
        max_runtime_secs=max(int(0.95 * problem.seconds_left) - _SECONDS_TO_FINISH, _LEAST_SECONDS),
        max_models=most_models,
        nfolds=-1 if other_folds else 0,
        keep_cross_validation_predictions=True,
        exclude_algos=["XGBoost"],
        algo_parameters=_RIDGE | _SMALL_LEAVES,
        sort_metric="logloss",
        seed=problem.seed,
        verbosity=None,
    )
    automl.train(names, "match", **data)
    if (leader := automl.leader) is None:
        raise too_little_time("H2O")
    if other_folds:
        last_step = leader.metalearner() if leader.algo == "stackedensemble" else leader
        predictions = last_step.cross_validation_holdout_predictions()
    else:
        predictions = leader.predict(valid)
    held_out = np.full(len(matches), np.nan)
    held_out[held] = _log_odds(predictions)
    description = f"H2O: {leader.model_id.partition('_')[0]}, best of {automl.leaderboard.nrow}"
    return Found(_kept(leader, names), held_out, description)


def search(problem: Problem) -> Found:
    return run_apart("H2O", partial(_search, problem, _MOST_MODELS), problem.seconds_left)
