"""Ridge logistic regression on top of log-odds that are already believed."""

from typing import Any

import numpy as np

from matchwell.matching.context import chance_of
from matchwell.runtime import Array


def log_loss(log_odds: Array, matches: Array) -> Array:
    return np.logaddexp(0, np.where(matches, -log_odds, log_odds))


def fit_logistic(
    features: Any, matches: Array, offset: Array, penalty: Array | float, start: Array | None = None
) -> Array:
    """The likeliest weights for dense or sparse `features`, each held near 0 by its `penalty`."""
    from scipy.optimize import minimize

    # Searching in units of each weight's own curvature takes several times fewer steps.
    unit = 1 / np.sqrt(0.03 * (features * features).sum(axis=0) + penalty)
    transposed = features.T

    def loss(scaled: Array) -> tuple[float, Array]:
        weights = scaled * unit
        log_odds = offset + (features @ weights.astype(np.float32)).astype(np.float64)
        errors = (chance_of(log_odds) - matches).astype(np.float32)
        total = log_loss(log_odds, matches).sum() + (penalty * weights**2).sum() / 2
        return total, (transposed @ errors + penalty * weights) * unit

    first = np.zeros(features.shape[1]) if start is None else start / unit
    options = {"maxiter": 80, "ftol": 1e-5}
    found = minimize(loss, first, jac=True, method="L-BFGS-B", options=options)
    return (found.x * unit).astype(np.float32)
