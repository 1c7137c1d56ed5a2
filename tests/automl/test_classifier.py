import sys

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC, LinearSVC

from matchwell import storage
from matchwell.errors import InputError
from matchwell.matching.automl import check_backend, fit_classifier, restore_classifier
from matchwell.matching.automl.problem import affordable_sample, folds_for
from tests.automl.problems import f1, linear, reopened

VECTORS, MATCHES = linear(300, 8)
NEW, NEW_MATCHES = linear(2000, 8, seed=1)


def fit(backend, vectors=VECTORS, matches=MATCHES, budget=600, **options):
    return fit_classifier(backend, vectors, matches, budget=budget, seed=0, **options)


@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(max_iter=1000),
        RidgeClassifier(),
        LinearSVC(random_state=0),
        RandomForestClassifier(10, random_state=0),
        ExtraTreesClassifier(10, random_state=0),
        LGBMClassifier(n_estimators=10, verbose=-1, n_jobs=1),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_common_classifiers_are_saved_without_pickle_and_rank_as_they_do(estimator, tmp_path):
    chances = reopened(fit(estimator), tmp_path).probabilities(NEW)
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".json", ".npz"]
    peer = estimator.fit(VECTORS, MATCHES)
    linear_model = hasattr(peer, "coef_")
    theirs = peer.decision_function(NEW) if linear_model else peer.predict_proba(NEW)[:, 1]
    assert np.diff(chances[np.argsort(theirs)]).min() > -1e-5
    assert np.ptp(chances) > 0.8


def test_any_other_classifier_is_a_pickle_that_needs_consent(tmp_path):
    classifier = fit(make_pipeline(StandardScaler(), SVC()))
    assert f1(classifier, NEW, NEW_MATCHES) > 0.85
    with pytest.raises(InputError, match=r"--allow-pickle.*allow_pickle=True"):
        reopened(classifier, tmp_path)
    again = reopened(classifier, tmp_path, allow_pickle=True)
    np.testing.assert_array_equal(again.probabilities(NEW), classifier.probabilities(NEW))
    assert again.state()["model"] == classifier.state()["model"]


def test_a_refused_pickle_is_not_opened():
    state = fit(GaussianNB()).state()
    state["model"]["file"] = storage.Attachment(b"cno_such_module\nthing\n.", ".pickle")
    with pytest.raises(InputError, match="allow_pickle"):
        restore_classifier(state)
    with pytest.raises(InputError, match="no_such_module"):
        restore_classifier(state, allow_pickle=True).probabilities(NEW)


def test_a_classifier_that_cannot_be_pickled_works_until_it_is_saved():
    classifier = fit(make_pipeline(FunctionTransformer(lambda rows: rows), GaussianNB()))
    assert f1(classifier, NEW, NEW_MATCHES) > 0.85
    with pytest.raises(InputError, match="cannot be saved"):
        classifier.state()


def test_attachments_are_checked_and_replaced(tmp_path):
    storage.save(tmp_path, "model", {"file": storage.Attachment(b"old", ".pickle")})
    next(tmp_path.glob("*.pickle")).write_bytes(b"other")
    with pytest.raises(InputError, match="damaged"):
        storage.load(tmp_path, "model")
    storage.save(tmp_path, "model", state := {"file": storage.Attachment(b"new", ".h2o")})
    assert storage.load(tmp_path, "model") == state
    assert not list(tmp_path.glob("*.pickle"))


def test_probabilities_are_calibrated_whatever_weight_training_gave_to_matches():
    vectors, matches = linear(4000, 2)
    vectors += np.random.default_rng(0).normal(0, (0.05, 20), vectors.shape).astype(np.float32)
    estimator = make_pipeline(StandardScaler(), LogisticRegression(class_weight={0: 1, 1: 30}))
    chances = fit(estimator, vectors, matches).probabilities(vectors)
    assert estimator.fit(vectors, matches).predict_proba(vectors)[:, 1].mean() > 0.5
    assert chances.mean() == pytest.approx(matches.mean(), abs=0.01)


def test_held_out_rows_are_not_trained_on():
    valid = np.arange(len(MATCHES)) % 4 == 0
    classifier = fit(LogisticRegression(max_iter=1000), valid=valid)
    peer = LogisticRegression(max_iter=1000).fit(VECTORS[~valid], MATCHES[~valid])
    np.testing.assert_array_equal(classifier.model.weights, peer.coef_[0])
    np.testing.assert_array_equal(np.isnan(classifier.held_out), ~valid)
    np.testing.assert_allclose(classifier.held_out[valid], classifier.probabilities(VECTORS[valid]))


def test_a_missing_value_is_not_mistaken_for_the_mean(tmp_path):
    vectors = np.zeros((len(MATCHES), 4), np.float32)
    vectors[MATCHES, :2], vectors[:, 3] = np.nan, np.inf
    classifier = reopened(fit(LogisticRegression(), vectors), tmp_path)
    assert f1(classifier, vectors, MATCHES) == 1
    assert len(classifier.model.weights) == 4 + 1
    assert classifier.probabilities(np.empty((0, 4))).shape == (0,)


def test_the_seed_reaches_a_nested_classifier_and_leaves_the_users_own_alone():
    estimator = make_pipeline(StandardScaler(), ExtraTreesClassifier(3))
    np.testing.assert_array_equal(*(fit(estimator).probabilities(NEW) for _ in range(2)))
    assert estimator[-1].random_state is None


def test_with_no_time_left_a_classifier_is_fitted_once():
    assert np.isnan(fit(GaussianNB(), budget=1e-9).held_out).mean() == pytest.approx(0.8, abs=0.01)


def test_folds_and_samples_keep_the_share_of_matches():
    matches = np.arange(10_000) % 10 == 0
    fold = folds_for(matches, np.inf, 0)
    assert np.bincount(fold, matches).tolist() == [200] * 5
    np.testing.assert_array_equal(folds_for(matches, 20_000, 0), np.where(fold == 0, 0, -1))
    sample = affordable_sample(matches, 2000, 0)
    assert (sample.sum(), matches[sample].sum()) == (2000, 200)
    rare = np.arange(10_000) < 3
    assert affordable_sample(rare, 0, 0)[rare].all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backend": "tpot"}, "Choose flaml, autogluon, h2o"),
        ({"backend": LinearRegression()}, "scikit-learn classifier"),
        ({"backend": GaussianNB}, "scikit-learn classifier"),
        ({"backend": LogisticRegression(C=-1)}, "cannot be trained.*'C'"),
        ({"budget": 0}, "above 0"),
        ({"budget": float("nan")}, "above 0"),
        ({"vectors": VECTORS[:, 0]}, "must be a matrix"),
        ({"vectors": np.ones_like(VECTORS)}, "the same vector"),
        ({"matches": MATCHES[1:]}, "for each of its rows"),
        ({"valid": np.arange(300)}, "true or false"),
        ({"matches": np.arange(300) == 0}, "1 matches and 299 non-matches"),
        ({"valid": np.zeros(300, bool)}, "held-out labels have 0 matches"),
        ({"valid": MATCHES}, "to train on have 0 matches"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        fit(**{"backend": GaussianNB()} | options)


def test_vectors_of_another_width_are_refused():
    with pytest.raises(InputError, match="vectors of 8 numbers"):
        fit(GaussianNB()).probabilities(NEW[:, :5])


@pytest.mark.parametrize("backend", ["flaml", "autogluon", "h2o"])
def test_a_missing_extra_gives_the_install_command(backend, monkeypatch):
    monkeypatch.setitem(sys.modules, backend, None)
    with pytest.raises(InputError, match=r'pip install "\.\[automl\]"'):
        check_backend(backend)


def test_missing_or_broken_java_is_explained(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    with pytest.raises(InputError, match="needs Java, and none was found"):
        check_backend("h2o")
    (tmp_path / "bin").mkdir()
    (java := tmp_path / "bin" / "java").write_text("#!/bin/sh\nexit 1\n")
    java.chmod(0o755)
    with pytest.raises(InputError, match="does not run"):
        check_backend("h2o")
