import sys
from functools import cache
from random import Random

import numpy as np
import polars as pl
import pytest
from rapidfuzz.distance import JaroWinkler
from scipy.special import expit

import matchwell
from benchmarks.generators import products
from matchwell.engine.task import read_task
from matchwell.errors import InputError
from matchwell.matching.magellan import Magellan
from matchwell.matching.magellan.classifiers import CLASSIFIERS, as_arrays, decide, estimator
from matchwell.matching.magellan.features import MEASURES, Values, choose_measures, featurise
from matchwell.matching.validation import best_f1
from matchwell.similarity.pairs import Pairs


def alignment(a, b, local):
    @cache
    def best(i, j):
        if not i or not j:
            return 0 if local else -i - j
        steps = [
            best(i - 1, j - 1) + (a[i - 1] == b[j - 1]),
            best(i - 1, j) - 1,
            best(i, j - 1) - 1,
        ]
        return max(steps + [0] * local)

    ends = [best(i, j) for i in range(len(a) + 1) for j in range(len(b) + 1)]
    return max(ends) if local else ends[-1]


def trigrams(text):
    return {f"^^{text}$$"[at : at + 3] for at in range(len(text) + 2)}


def words(text):
    return set(text.split())


BY_HAND = {
    "needleman-wunsch": lambda a, b: alignment(a, b, False),
    "smith-waterman": lambda a, b: alignment(a, b, True),
    "trigram jaccard": lambda a, b: len(trigrams(a) & trigrams(b)) / len(trigrams(a) | trigrams(b)),
    "word jaccard": lambda a, b: len(words(a) & words(b)) / len(words(a) | words(b)),
    "word cosine": lambda a, b: len(words(a) & words(b)) / (len(words(a)) * len(words(b))) ** 0.5,
    "monge-elkan": lambda a, b: np.mean(
        [max(JaroWinkler.similarity(x, y) for y in words(b)) for x in words(a)]
    ),
}


@pytest.mark.parametrize("name", BY_HAND)
def test_a_measure_agrees_with_its_definition(name):
    rng = Random(0)
    texts = [
        " ".join("".join(rng.choices("abé", k=rng.randint(1, 4))) for _ in range(rng.randint(1, 4)))
        for _ in range(60)
    ]
    found = MEASURES[name](Values(pl.Series(texts), np.zeros(60)), np.arange(30), np.arange(30, 60))
    assert found == pytest.approx(list(map(BY_HAND[name], texts[:30], texts[30:])), abs=1e-6)


def test_features_follow_each_field_and_missing_stays_missing():
    table = pl.DataFrame(
        {"a": ["x", "y", "z"], "b": ["word " * 12, "more " * 12, "else " * 12], "c": [40, 50, None]}
    )
    records = read_task([table]).job.records
    measures = choose_measures(records)
    assert (0, "jaro") in measures
    assert [name for field, name in measures if field == 1] == ["trigram jaccard", "word cosine"]
    features = featurise(records, Pairs.of([0, 0], [1, 2]), measures)
    assert features[:, measures.index((2, "ratio"))] == pytest.approx([0.8, np.nan], nan_ok=True)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_the_arrays_decide_as_scikit_learn_does(name):
    random = np.random.default_rng(0)
    seen, new = random.normal(size=(2, 200, 4)).astype(np.float32)
    fitted = estimator(name, 0).fit(seen, seen[:, 0] * seen[:, 1] + seen[:, 2] > 0)
    scores = decide(name, as_arrays(name, fitted), new)
    if hasattr(fitted, "decision_function"):
        np.testing.assert_allclose(scores, fitted.decision_function(new), atol=1e-4)
    else:
        chances = expit(np.sinh(scores) if name == "bayes" else scores)
        np.testing.assert_allclose(chances, fitted.predict_proba(new)[:, 1], atol=0.006)


@pytest.fixture(scope="module")
def shop():
    data = products(200)
    candidates = matchwell.block(data.left, data.right, k=3).drop("similarity")
    gold = data.gold.with_columns(label=1)
    labels = candidates.join(gold, on=["left_id", "right_id"], how="left", maintain_order="left")
    labels = labels.fill_null(0)
    return (data.left, data.right), labels[:400], labels[400:]


@pytest.mark.parametrize("classifiers", [CLASSIFIERS, *CLASSIFIERS], ids=str)
def test_it_learns_keeps_the_best_and_reloads(classifiers, shop, tmp_path):
    tables, train, test = shop
    matcher = Magellan(classifiers=classifiers)
    result = matchwell.link(*tables, labels=train, pairs=test, matcher=matcher, save_model=tmp_path)
    scorer, scores = result.model.scorer, result.rows["score"].to_numpy()
    assert tuple(scorer.validation) == matcher.classifiers
    assert scorer.validation[scorer.classifier] == max(scorer.validation.values())
    truth = test["label"].to_numpy() == 1
    assert best_f1(scores, truth) > best_f1(np.zeros(len(truth)), truth) + 0.15
    again = matchwell.link(*tables, pairs=test, model=tmp_path)
    np.testing.assert_allclose(again.rows["score"], scores, atol=1e-6)


def test_it_dedupes_and_explains(shop):
    tables, train, _ = shop
    result = matchwell.dedupe(pl.concat(tables), labels=train, matcher="magellan")
    explanation = result.explain(*train.filter(label=1).row(0)[:2])
    assert explanation.match and explanation.contributions and not explanation.saliency


def test_errors_say_what_to_do(shop, monkeypatch):
    with pytest.raises(InputError, match="Choose from: tree"):
        Magellan(classifiers="xgboost")
    monkeypatch.setitem(sys.modules, "sklearn", None)
    with pytest.raises(InputError, match=r'pip install "\.\[magellan\]"'):
        matchwell.link(*shop[0], labels=shop[1], matcher="magellan")
