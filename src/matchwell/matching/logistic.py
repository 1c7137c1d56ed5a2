"""Ridge logistic regression on top of log-odds that are already believed."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from matchwell.matching.odds import chance_of
from matchwell.runtime import Array


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Sums then round the same way on any number of cores, and no idle threads spin."""
    with _blas().limit(limits=1, user_api="blas"):
        yield


@cache
def _blas() -> Any:
    import scipy.optimize  # noqa: F401 (brings a BLAS of its own, which must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def fit_logistic(features: Any, matches: Array, offset: Array, penalty: Array | float) -> Array:
    """The likeliest weights for dense or sparse `features`, each held near 0 by its `penalty`."""
    from scipy.optimize import minimize

    if not features.shape[1]:
        return np.empty(0, np.float32)
    # Searching in units of each weight's own curvature takes several times fewer steps.
    unit = 1 / np.sqrt(0.03 * (features * features).sum(axis=0) + penalty)
    transposed = features.T

    def loss(scaled: Array) -> tuple[float, Array]:
        weights = scaled * unit
        log_odds = offset + (features @ weights.astype(np.float32)).astype(np.float64)
        errors = (chance_of(log_odds) - matches).astype(np.float32)
        total = (
            np.logaddexp(0, np.where(matches, -log_odds, log_odds)).sum()
            + (penalty * weights**2).sum() / 2
        )
        return total, (transposed @ errors + penalty * weights) * unit

    options = {"maxiter": 80, "ftol": 1e-5}
    found = minimize(loss, np.zeros(len(unit)), jac=True, method="L-BFGS-B", options=options)
    return (found.x * unit).astype(np.float32)
