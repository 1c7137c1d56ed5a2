import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from typer.testing import CliRunner

import matchwell
from matchwell import Adapter, InputError, PairVectorizer
from matchwell.api.options import choose_matcher, choose_neural
from matchwell.cli import app
from matchwell.embeddings.pair_text import PairText
from matchwell.embeddings.words import CharacterGrams
from matchwell.matching.adapter import matcher as matcher_module
from matchwell.matching.adapter import vectoriser
from matchwell.matching.adapter.parts import sequences
from tests.adapter.shops import LEFT, RIGHT, TEST, TRAIN, f1, joined, link

GRAMS = CharacterGrams(size=32)
QUICK = {"embedder": GRAMS, "automl": LogisticRegression(C=10)}


def matrix(table):
    return table.select(r"^v\d+$").to_numpy()


@pytest.mark.parametrize(
    ("tokenizer", "expected"),
    [
        ("unstructured", ["a b c", "d"]),
        ("attribute", ["a", "", "b", "d", "c", ""]),
        ("hybrid", ["a", "", "a b", "d", "a b c", "d"]),
    ],
)
def test_the_tokenizers_of_section_4(tokenizer, expected):
    cells = pl.DataFrame({"0": ["a", None], "1": ["b", "d"], "2": ["c", None]})
    assert sequences(cells, tokenizer).to_list() == expected


def test_the_mean_is_that_of_the_concatenated_parts_whatever_the_chunks(tiny, monkeypatch):
    options = {"pairs": TEST, "embedder": tiny()}
    mean = matrix(matchwell.pair_vectors(LEFT, RIGHT, **options))
    whole = matrix(matchwell.pair_vectors(LEFT, RIGHT, tokenizer="unstructured", **options))
    monkeypatch.setattr(vectoriser, "_SEQUENCES_AT_ONCE", 50)
    parts = matrix(matchwell.pair_vectors(LEFT, RIGHT, combiner="concatenation", **options))
    assert np.allclose(parts.reshape(len(TEST), 2, 48).mean(axis=1), mean)
    assert (parts[:, 48:] == whole).all()


def test_with_no_option_it_is_the_papers_best_set_up():
    chosen = choose_matcher("adapter", None)
    assert (chosen.tokenizer, chosen.embedder, chosen.combiner) == ("hybrid", "albert", "mean")
    assert (chosen.automl, chosen.budget, chosen.layers) == ("flaml", 60, 1)


def test_only_sentence_models_read_the_records_apart_unasked(tiny, tmp_path):
    def width(embedder, **options):
        found = matchwell.pair_vectors(LEFT, RIGHT, pairs=TEST[:2], embedder=embedder, **options)
        return matrix(found).shape[1]

    sentences = shutil.copytree(tiny(), tmp_path / "sentences")
    (sentences / "modules.json").write_text("[]")
    assert (width(tiny()), width(tiny(), reading="apart")) == (48, 96)
    assert (width(sentences), width(sentences, reading="together")) == (96, 48)
    assert width("minilm") == 768


def test_a_model_of_format_1_reads_as_it_was_trained_to():
    scores = link(model=Path(__file__).with_name("v1-model"), labels=None)
    expected = [0.9764, 0.5976, 0.8882, 0.9225, 0.0058, 0.2308]
    assert np.allclose(scores.matches["score"][:6], expected, atol=0.01)


def test_the_command_trains_a_real_embedder_with_flaml_and_applies_it(tmp_path):
    for name, table in {"l": LEFT, "r": RIGHT, "train": TRAIN, "test": TEST}.items():
        table.write_csv(tmp_path / f"{name}.csv")

    def run(out, *options):
        files = [tmp_path / "l.csv", tmp_path / "r.csv", "--pairs", tmp_path / "test.csv"]
        arguments = ["link", *files, "-o", tmp_path / out, *options]
        done = CliRunner().invoke(app, list(map(str, arguments)))
        assert done.exit_code == 0, done.output
        assert "Classifier: FLAML" in done.output
        return pl.read_csv(tmp_path / out)

    matcher = "adapter:embedder=minilm,budget=0.01,tokenizer=unstructured"
    model, labels = tmp_path / "model", tmp_path / "train.csv"
    trained = run("a.csv", "--matcher", matcher, "--labels", labels, "--save-model", model)
    # Which model wins depends on the machine's speed, but even the first one ranks well.
    assert roc_auc_score(TEST["label"], trained["score"]) > 0.8
    assert run("b.csv", "--model", model).equals(trained)


@pytest.mark.parametrize(
    "options", [{}, {"embedder": "learned"}, {"augment": 2}, {"features": True}], ids=str
)
def test_each_variant_learns_and_is_saved(options, tmp_path):
    result = link(Adapter(**QUICK | options), save_model=tmp_path)
    assert f1(result) > 0.9
    model = matchwell.Model.load(tmp_path, allow_pickle=True)
    assert np.allclose(link(model=model).matches["score"], result.matches["score"], atol=0.02)
    assert "name" in str(result.explain("a70", "b70"))


def test_row_order_changes_nothing():
    matcher = Adapter(**QUICK, augment=1)
    shuffled = link(matcher, LEFT.reverse(), labels=TRAIN.reverse())
    assert shuffled.matches.equals(link(matcher).matches)


def test_it_deduplicates():
    table = pl.concat([LEFT, RIGHT])
    result = matchwell.dedupe(table, labels=TRAIN, matcher=Adapter(**QUICK, features=True))
    left, right = np.split(result.clusters["cluster"].to_numpy(), 2)
    assert (left == right).mean() > 0.9 and len(set(left)) > 0.9 * len(left)


def test_beside_the_default_only_plausible_pairs_are_embedded(monkeypatch):
    counts, chunks = [], vectoriser.Vectoriser.chunks

    def counted(self, text, pace=None):
        counts.append(len(text))
        return chunks(self, text, pace)

    monkeypatch.setattr(vectoriser.Vectoriser, "chunks", counted)
    link(Adapter(**QUICK, features=True))
    assert counts[0] == len(TRAIN) and TEST["label"].sum() <= counts[1] < len(TEST)


def test_altered_copies_are_matches_that_are_never_validated_on(monkeypatch):
    given, fit = {}, matcher_module.fit_classifier

    def watched(backend, vectors, matches, **options):
        given.update(matches=matches, **options)
        return fit(backend, vectors, matches, **options)

    monkeypatch.setattr(matcher_module, "fit_classifier", watched)
    link(Adapter(**QUICK, augment=3))
    (matches, copies), (held, held_copies) = (
        np.split(given[name], [len(TRAIN)]) for name in ("matches", "valid")
    )
    assert len(copies) == 3 * (matches & ~held).sum() and copies.all()
    assert held.any() and not held_copies.any()


def test_a_copy_keeps_one_record_and_some_of_the_other():
    left = pl.DataFrame({"0": ["a b c d e f", "x"], "1": ["g", None]})
    right = pl.DataFrame({"0": ["h i j k l m", "y"], "1": [None, "z"]})
    text, origins = PairText(left, right).augmented(np.array([0]), 200, seed=0)
    assert origins.tolist() == [0, 1] + [0] * 200 and text[:2].left.equals(left)
    copies = list(zip(text.left.rows(), text.right.rows(), strict=True))[2:]
    assert all({left.row(0), right.row(0)} & set(copy) for copy in copies)
    assert {(ours[0][0], theirs[0][0]) for ours, theirs in copies} == {("a", "h"), ("h", "a")}
    assert len(set(copies)) > 20 and ("a b c d e f", None) in text.left.rows()


def test_a_pickled_classifier_opens_only_with_consent(tmp_path):
    result = link(Adapter(embedder=GRAMS, automl=KNeighborsClassifier()), save_model=tmp_path)
    with pytest.raises(InputError, match="allow_pickle"):
        matchwell.Model.load(tmp_path)
    model = matchwell.Model.load(tmp_path, allow_pickle=True)
    assert link(model=model).matches.equals(result.matches)


def test_a_model_notices_another_embedder_and_keeps_out_of_an_unwanted_cache(
    tiny, tmp_path, cache_folder
):
    folder = shutil.copytree(tiny(), tmp_path / "embedder")
    matcher = Adapter(**QUICK | {"embedder": folder, "cache": tmp_path / "own"})
    link(matcher, save_model=tmp_path / "model")
    link(model=matchwell.Model.load(tmp_path / "model", allow_pickle=True))
    assert not cache_folder.exists()
    shutil.copy(Path(tiny(seed=1), "model.safetensors"), folder)
    with pytest.raises(InputError, match="not the one that this model was trained with"):
        link(model=matchwell.Model.load(tmp_path / "model", allow_pickle=True))
    shutil.rmtree(folder)
    with pytest.raises(InputError, match="Put the embedder there again"):
        link(model=matchwell.Model.load(tmp_path / "model", allow_pickle=True))


def test_vectors_go_to_parquet_line_for_line(tiny, tmp_path):
    pairs, file = pl.concat([TEST.reverse(), TEST[:1]]), tmp_path / "vectors.parquet"
    table = matchwell.pair_vectors(LEFT, RIGHT, pairs=pairs, embedder=tiny(), output=file)
    assert pl.read_parquet(file).equals(table) and table[:, :3].rows() == pairs.rows()
    assert table.columns[3:] == [f"v{at}" for at in range(48)] and table["v0"].dtype == pl.Float32
    assert table.row(-1) == table.row(-2) != table.row(-3)
    assert matchwell.pair_vectors(LEFT, RIGHT, pairs=TEST[:0, :2], embedder=tiny()).shape == (0, 50)
    with pytest.raises(InputError, match="would overwrite"):
        matchwell.pair_vectors(LEFT, RIGHT, pairs=file, output=file)
    with pytest.raises(InputError, match="no option 'budget'"):
        matchwell.pair_vectors(LEFT, RIGHT, pairs=TEST, budget=1)


def test_it_is_a_scikit_learn_transformer(tiny):
    train, test = (joined(pairs).to_pandas() for pairs in (TRAIN, TEST))
    pipeline = clone(make_pipeline(PairVectorizer(embedder=GRAMS), LogisticRegression(C=10)))
    assert pipeline.fit(train, train["label"]).score(test, test["label"]) > 0.95

    fitted = PairVectorizer().set_params(embedder=tiny()).set_output(transform="pandas").fit(train)
    vectors = fitted.transform(test)
    exported = matchwell.pair_vectors(LEFT, RIGHT, pairs=TEST, embedder=tiny())
    pd.testing.assert_frame_equal(vectors, exported[:, 3:].to_pandas())
    assert pickle.loads(pickle.dumps(fitted)).transform(test).equals(vectors)
    with pytest.raises(InputError, match="joined form"):
        fitted.transform(LEFT)


def test_options_follow_any_matchers_name():
    chosen = choose_matcher("Adapter: embedder=7, budget=1.5,features=True,cache=false", None)
    assert (chosen.embedder, chosen.budget, chosen.features, chosen.cache) == ("7", 1.5, 1, 0)
    assert choose_matcher("hybrid:epochs=3,comparison=cosine+product,batch_size=none", None) == (
        matchwell.Hybrid(epochs=3, comparison=("cosine", "product"))
    )
    assert choose_matcher("magellan:classifiers=svm", None).classifiers == ("svm",)
    assert not choose_matcher("adapter:", "none").prior.rounds


@pytest.mark.parametrize(
    ("matcher", "message"),
    [
        ("adapter:budgit=3", "no option 'budgit'. Choose from: tokenizer"),
        ("adapter:budget", "budget needs one value"),
        ("adapter:budget=1,budget=2", "budget needs one value"),
        ("adapter:budget=soon", "budget is 'soon'"),
        ("adapter:budget=nan", "budget is nan"),
        ("adapter:features=yes", "Use true or false"),
        ("adapter:layers=1.5", "layers is '1.5'"),
        ("adapter:tokenizer=words", "Choose from: unstructured"),
        ("adapter:reading=aloud", "Choose from: auto, together, apart"),
        ("adapter:embedder=learned,reading=together", "cannot read two records together"),
        ("adapter:automl=tpot", "no AutoML back end"),
        ("adapter:device=abacus", "cannot use the device"),
        ("transformer:epochs=0", "epochs is 0"),
        ("transformer:model=./nope", "no such folder"),
        ("adapter:embedder=models/a/nope", "no such folder"),
        ("boosted:prior=none", "takes none"),
    ],
)
def test_bad_options_are_refused_before_any_work(matcher, message):
    with pytest.raises(InputError, match=message):
        matchwell.link("missing.csv", "missing.csv", matcher=matcher)


def test_options_follow_a_neural_blockers_name():
    assert choose_neural("autoencoder:epochs=2,k=3") == matchwell.Autoencoder(epochs=2, k=3)


@pytest.mark.parametrize(
    ("blocker", "message"),
    [
        ("topk:k=3", "use --k"),
        ("sif:epochs=2", "no option 'epochs'"),
        ("sif:smoothing=much", "smoothing is 'much'"),
        ("sif:words=glove", "words is 'glove'"),
        ("ctt:rate=fast", "rate is 'fast'"),
        (matchwell.Transformer(), "is a matcher. For the blocker"),
        (["topk", matchwell.Hybrid()], "import Hybrid from matchwell.blocking.neural"),
        (7, "Unknown blocker 7"),
    ],
    ids=lambda given: str(given)[:20],
)
def test_bad_blockers_are_refused_before_any_work(blocker, message):
    with pytest.raises(InputError, match=message):
        matchwell.link("missing.csv", "missing.csv", blocker=blocker)


def test_the_summary_names_topk_only_in_a_union():
    alone, union = (
        matchwell.link(LEFT, RIGHT, blocker="topk", rule=rule).summary for rule in (None, "city")
    )
    assert "Blocker:" not in alone and "Blocker:    topk" in union and union.count("Blocker:") == 2


def test_an_untrained_network_says_so(caplog):
    link(matchwell.SIF(embedding=GRAMS, epochs=0))
    assert "not trained" in caplog.text


@pytest.mark.parametrize("matcher", ["adapter", "transformer"])
def test_without_labels_it_says_so(matcher):
    with pytest.raises(InputError, match="learns from labels alone"):
        link(matcher, labels=None)
