"""Vectors and labels in, a calibrated classifier out, found by an AutoML system within a budget."""

from matchwell.matching.automl.classifier import (
    BACKENDS,
    Classifier,
    check_backend,
    fit_classifier,
    restore_classifier,
)

__all__ = ["BACKENDS", "Classifier", "check_backend", "fit_classifier", "restore_classifier"]
