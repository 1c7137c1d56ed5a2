"""Each AutoML system, run for real."""

import itertools
import os
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from matchwell.errors import InputError
from matchwell.matching.automl import fit_classifier, with_flaml, with_h2o
from matchwell.runtime import running
from matchwell.storage import Attachment
from tests.automl.problems import corners, f1, f1_of, linear, reopened

pytestmark = pytest.mark.usefixtures("untouched")


@pytest.fixture
def clock(monkeypatch):
    """A clock that moves on whenever it is read, so that a busy machine changes no result."""
    readings = itertools.count(step=10)
    ticking = SimpleNamespace(monotonic=lambda: next(readings))
    for module in ("classifier", "problem", "with_flaml"):
        monkeypatch.setattr(f"matchwell.matching.automl.{module}.time", ticking)
    return ticking


def test_flaml_prefers_a_smooth_model_for_dense_vectors(clock, tmp_path, monkeypatch):
    classifier = fit_classifier("flaml", *linear(300), budget=2000, seed=0)
    assert 1800 < clock.monotonic() <= 2000
    assert "LightGBM" not in classifier.description
    assert not np.isnan(classifier.held_out).any()
    monkeypatch.setitem(sys.modules, "flaml", None)
    assert f1(reopened(classifier, tmp_path), *linear(2000, seed=1)) > 0.87


def test_flaml_prefers_trees_for_sharp_corners(clock, tmp_path):
    valid = np.arange(800) % 4 == 0
    classifier = fit_classifier("flaml", *corners(800), budget=900, seed=0, valid=valid)
    assert "LightGBM" in classifier.description
    assert f1(reopened(classifier, tmp_path), *corners(1000, seed=1)) > 0.95


def test_flaml_says_when_the_budget_allows_only_some_labels():
    classifier = fit_classifier("flaml", *linear(3000), budget=0.001, seed=0)
    assert "best of 1; the budget allowed 1,0" in classifier.description
    assert f1(classifier, *linear(1000, seed=1)) > 0.87


def test_flaml_manages_with_the_fewest_labels(clock):
    vectors, matches = np.float32([[0], [0.1], [1], [1.1]]), np.array([0, 0, 1, 1])
    chances = fit_classifier("flaml", vectors, matches, budget=500, seed=0).probabilities(vectors)
    assert chances.round().tolist() == [0, 0, 1, 1]


def test_flaml_does_not_start_spark_where_it_is_installed():
    script = (
        "import numpy as np, psutil, sys\n"
        "from matchwell.matching.automl import fit_classifier\n"
        "vectors = np.random.default_rng(0).normal(size=(80, 4)).astype(np.float32)\n"
        "fit_classifier('flaml', vectors, vectors[:, 0] > 0, budget=1, seed=0)\n"
        "assert 'pyspark' not in sys.modules and not psutil.Process().children()\n"
        "import pyspark"
    )
    # Should this ever fail, Spark must still not listen to other machines.
    environment = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1"}
    assert subprocess.run([sys.executable, "-c", script], env=environment).returncode == 0


def test_flamls_learners_agree_with_scikit_learn():
    vectors, matches = linear(200, 10)
    scaled = StandardScaler().fit_transform(vectors)
    ours = with_flaml._Logistic(penalty=5).train(vectors, matches, 1)
    peer = LogisticRegression(C=1 / 5).fit(scaled, matches)
    np.testing.assert_allclose(ours.log_odds(vectors), peer.decision_function(scaled), atol=0.05)
    ours = with_flaml._SupportVectors(C=2, gamma=0.5).train(vectors, matches, 1)
    peer = SVC(C=2, gamma=0.5 / 10).fit(scaled, matches)
    np.testing.assert_allclose(
        ours.log_odds(vectors) / 3, peer.decision_function(scaled), atol=0.01
    )


def test_autogluon(tmp_path):
    vectors, matches = linear(200, 12)
    with running(threads=1):
        classifier = fit_classifier("autogluon", vectors, matches, budget=120, seed=0)
    assert "LinearModel" in classifier.description
    assert f1_of(classifier.held_out, matches) > 0.85
    with pytest.raises(InputError, match="--allow-pickle"):
        reopened(classifier, tmp_path)
    assert f1(reopened(classifier, tmp_path, allow_pickle=True), *linear(1000, 12, seed=1)) > 0.87


def test_h2o_saves_trees_as_its_own_model_which_needs_consent(tmp_path, monkeypatch):
    monkeypatch.setattr(with_h2o, "_MOST_MODELS", 2)
    monkeypatch.setenv("http_proxy", "http://[")  # Any use of this one fails.
    vectors, matches = corners(300)
    matches[::30] ^= True  # With no wrong labels, trees improve for thousands of rounds.
    classifier = fit_classifier("h2o", vectors, matches, budget=120, seed=0)
    assert f1_of(classifier.held_out, matches) > 0.8
    with pytest.raises(InputError, match="--allow-pickle"):
        reopened(classifier, tmp_path)
    assert f1(reopened(classifier, tmp_path, allow_pickle=True), *corners(500, seed=1)) > 0.85


def test_h2o_saves_a_linear_leader_as_coefficients(tmp_path, monkeypatch):
    monkeypatch.setattr(with_h2o, "_MOST_MODELS", 1)
    (vectors, matches), valid = linear(300, 12), np.arange(300) % 3 == 0
    vectors[:, 0] = 1
    classifier = fit_classifier("h2o", vectors, matches, budget=120, seed=0, valid=valid)
    chances = reopened(classifier, tmp_path).probabilities(vectors[valid])
    np.testing.assert_allclose(chances, classifier.held_out[valid], atol=1e-3)
    assert f1_of(chances, matches[valid]) > 0.8


def test_a_model_of_another_h2o_names_the_version_to_install():
    with pytest.raises(InputError, match=r"pip install h2o==3\.0\.0"):
        with_h2o.Binary(Attachment(b"", ".h2o"), "3.0.0").log_odds(np.zeros((1, 1)))
