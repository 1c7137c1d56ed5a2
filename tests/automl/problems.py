"""Generated vectors whose best classifier is known."""

import numpy as np

from matchwell import storage
from matchwell.matching.automl import restore_classifier


def linear(rows, width=96, seed=0):
    """As in an embedding, every column holds a little of the answer and none holds much."""
    random = np.random.default_rng(seed)
    matches = random.random(rows) < 0.15
    vectors = random.normal(size=(rows, width)) + 4.5 / width**0.5 * matches[:, None]
    return (3 + vectors * np.linspace(0.01, 5, width)).astype(np.float32), matches


def corners(rows, seed=0):
    """No line parts the matches from the rest."""
    vectors = np.random.default_rng(seed).uniform(-1, 1, (rows, 3)).astype(np.float32)
    return vectors, (np.abs(vectors[:, :2]) > 0.5).all(axis=1)


def f1(classifier, vectors, matches):
    return f1_of(classifier.probabilities(vectors), matches)


def f1_of(chances, matches):
    found = chances > 0.5
    return 2 * (found & matches).sum() / (found.sum() + matches.sum())


def reopened(classifier, folder, **options):
    storage.save(folder, "model", classifier.state())
    return restore_classifier(storage.load(folder, "model"), **options)
