"""What every neural blocker must do, on small generated tables and with nothing downloaded."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch
from typer.testing import CliRunner

import matchwell
from benchmarks.generators import people, products
from benchmarks.truth import gold_records
from matchwell import InputError
from matchwell.blocking import neural
from matchwell.blocking.neural import CTT, LSH, PCA, SIF, Autoencoder, Hybrid, Seq2seq, Threshold
from matchwell.blocking.neural.lessons import thinned
from matchwell.blocking.neural.networks import Lexicon, Reader
from matchwell.cli import app
from matchwell.embeddings import devices
from matchwell.embeddings.sequences import Sequences, Words
from matchwell.embeddings.words import CharacterGrams, Learned, VectorFile, unit
from matchwell.engine.task import read_task
from matchwell.runtime import running

GRAMS = CharacterGrams(size=64)
TRAINED = [kind(words=GRAMS, size=32, epochs=1) for kind in (Autoencoder, CTT, Hybrid, Seq2seq)]
BLOCKERS = [
    *(kind(words=GRAMS) for kind in (neural.Average, neural.DeepER, SIF, PCA)),
    SIF(words=GRAMS, pairing=Threshold(0.1)),
    SIF(words=GRAMS, pairing=neural.Approximate()),
    SIF(words=Learned(size=16, epochs=1), pairing=LSH(bits=2)),
    *TRAINED,
]


def name_of(blocker):
    return type(blocker).__name__


@pytest.fixture(autouse=True)
def one_thread():
    with running(threads=1):
        yield


@pytest.fixture(scope="module")
def shop():
    return products(150)


@pytest.fixture(scope="module")
def job(shop):
    return read_task([shop.left, shop.right]).job


def id_pairs(table):
    return set(table.select("left_id", "right_id").rows())


def test_sif_and_pca_are_as_the_chapter_defines_them(job):
    words = Words.of(job.records)
    weights = 1e-3 / (1e-3 + words.counts / words.counts.sum())
    weighted = GRAMS.vectors(words.vocabulary) * weights[:, None]
    records = np.split(words.of_record.items, words.of_record.start[1:-1])
    means = np.array([weighted[record].mean(axis=0) for record in records])
    first = np.linalg.svd(means)[2][0]
    expected = means - np.outer(means @ first, first)
    np.testing.assert_allclose(SIF(words=GRAMS).vectors(job), expected, atol=1e-5)

    centred = expected - expected.mean(axis=0)
    reduced = centred @ np.linalg.svd(centred)[2][:10].T
    found = PCA(words=GRAMS, size=10).vectors(job)
    np.testing.assert_allclose(found @ found.T, reduced @ reduced.T, atol=1e-5)


@pytest.mark.parametrize("blocker", BLOCKERS, ids=name_of)
def test_the_budget_counts_rows_and_row_order_changes_nothing(shop, blocker):
    blocker = replace(blocker, k=3)
    right = pl.concat([shop.right, shop.right.with_columns(id="copy " + pl.col("id"))])
    found = matchwell.block(shop.left, right, blocker=blocker)
    assert 150 < len(id_pairs(found)) == len(found) <= 3 * 150
    turned = matchwell.block(shop.left.reverse(), right.reverse(), blocker=blocker)
    assert id_pairs(turned) == id_pairs(found)


@pytest.mark.parametrize("blocker", BLOCKERS, ids=name_of)
def test_blank_rows_and_tiny_tables(blocker):
    left = pl.DataFrame({"id": ["a", "b"], "name": ["harbour bakery", None]})
    right = pl.DataFrame({"id": ["x", "y"], "name": [None, "harbour bakery"]})
    assert id_pairs(matchwell.block(left, right, blocker=blocker, k=5)) <= {("a", "y")}


def test_one_table_pairs_each_record_with_its_nearest_others():
    job = read_task([people(120).left.unique(pl.exclude("id"))]).job
    blocker = SIF(words=GRAMS, k=2).fit(job)
    cosines = (vectors := unit(blocker.vectors(job))) @ vectors.T
    np.fill_diagonal(cosines, -2)
    nearest = (-cosines).argsort(axis=1)[:, :2]
    pairs = blocker.block(job)
    assert len(pairs) <= 2 * len(cosines)
    assert (pairs.find(np.arange(len(cosines)).repeat(2), nearest.ravel()) >= 0).all()


@pytest.mark.parametrize("blocker", BLOCKERS, ids=name_of)
def test_a_reloaded_blocker_gives_the_same_vectors_for_new_tables(job, blocker, tmp_path):
    trained = replace(blocker, k=4).fit(job)
    trained.save(tmp_path)
    again, other = neural.load(tmp_path), products(30, seed=1)
    assert (type(again), again.k, again.pairing) == (type(blocker), 4, blocker.pairing)
    assert list(tmp_path.glob("*.safetensors"))
    for each in (job, read_task([other.left, other.right]).job):
        np.testing.assert_array_equal(again.vectors(each), trained.vectors(each))


def first_place(blocker, dataset, k=3):
    """The share of a data set's matches that are found."""
    job = read_task([dataset.left, dataset.right]).job
    pairs = replace(blocker, k=k).block(job)
    return (pairs.find(*gold_records(dataset, job.records)) >= 0).mean()


def topics(seed, count=300):
    """Matches that share a topic's words, amid filler words, without sharing many of either."""
    draw = np.random.default_rng(seed)
    letters = np.random.default_rng(0).choice(list("abcdefghijklmnopqrstuvwxyz"), (12, 4, 6))
    vocabulary = np.array([["".join(word) for word in topic] for topic in letters])
    chosen = draw.random((count, 12)).argsort(axis=1)[:, :3]

    def table():
        words = vocabulary[chosen.repeat(3, axis=1), draw.integers(0, 4, (count, 9))]
        return pl.DataFrame({"id": ids, "text": map(" ".join, draw.permuted(words, axis=1))})

    ids = pl.Series(range(count)).cast(pl.String)
    gold = pl.DataFrame({"left_id": ids, "right_id": ids})
    return replace(products(10), left=table(), right=table(), gold=gold)


@pytest.mark.parametrize(
    "blocker",
    [
        Autoencoder(words=GRAMS, size=12, epochs=40, rate=3e-3),
        CTT(words=GRAMS, size=12, epochs=40, rate=3e-3, negatives=5),
        Hybrid(words=GRAMS, size=12, epochs=40, rate=3e-3, negatives=5),
        Seq2seq(words=GRAMS, size=24, epochs=15, rate=1e-2),
    ],
    ids=name_of,
)
def test_training_beats_the_untrained_network_on_unseen_records(blocker):
    seen, unseen = topics(1), topics(2)
    job = read_task([seen.left, seen.right]).job
    before, after = (first_place(b.fit(job), unseen) for b in (replace(blocker, epochs=0), blocker))
    assert after > before + 0.1


def test_cross_training_does_not_shrink_records_to_their_product_lines():
    """Most random pairs differ by line, so a few directions would do to tell them apart."""
    draw = np.random.default_rng(0)
    blurbs, names = (draw.integers(10**5, 10**6, shape) for shape in ((10, 40), (800, 2)))
    blurb = blurbs[draw.integers(0, 10, (800, 1)), draw.integers(0, 40, (800, 14))]
    table = pl.DataFrame({"text": map(" ".join, np.hstack([names, blurb]).astype(str))})
    job = read_task([table]).job

    def directions_used(epochs):
        blocker = CTT(words=CharacterGrams(size=128), size=64, rate=1e-3, epochs=epochs)
        spread = np.linalg.eigvalsh(np.cov(unit(blocker.vectors(job)).T))
        return spread.sum() ** 2 / (spread**2).sum()

    assert directions_used(25) > 0.75 * directions_used(0)


def test_seq2seq_at_its_own_rate_does_not_forget_the_words(job):
    blocker, unseen = Seq2seq(words=CharacterGrams(size=128), epochs=5), products(300, seed=1)
    before, after = (
        first_place(b.fit(job), unseen, k=1) for b in (replace(blocker, epochs=0), blocker)
    )
    assert after > before - 0.02


@pytest.mark.parametrize("blocker", TRAINED, ids=name_of)
def test_training_in_bfloat16_gives_nearly_the_same_vectors(job, blocker, monkeypatch):
    """A processor that lacks it emulates it."""
    blocker, found = replace(blocker, epochs=3, device="cpu"), []
    for has in (False, True):
        monkeypatch.setattr(devices, "has_bfloat16", lambda device, has=has: has)
        found.append(unit(blocker.vectors(job)))
    assert np.einsum("ij,ij->i", *found).min() > 0.99


def test_given_matches_teach_what_the_text_cannot():
    """The right table is in another language, so only the labels say which words correspond."""

    def translated(dataset):
        return replace(dataset, right=dataset.right.with_columns(pl.col("text").str.reverse()))

    seen, unseen = translated(topics(1)), translated(topics(2))
    found = {}
    for matches in ("generated", "given"):
        blocker = CTT(words=GRAMS, size=16, epochs=60, rate=3e-3, negatives=5, matches=matches)
        labels = seen.gold.with_columns(label=1)
        trained = matchwell.train_blocker(
            seen.left, seen.right, blocker=blocker, labels=labels, k=3
        )
        found[matches] = first_place(trained, unseen)
    assert found["given"] > found["generated"] + 0.1


def test_padding_does_not_change_what_the_lstm_reads():
    vectors = np.random.default_rng(0).standard_normal((9, 4), np.float32)
    lexicon, reader = Lexicon(vectors, np.ones(9), torch.device("cpu")), Reader(4, 6, 32)
    records = Sequences.of(np.arange(9), np.array([2, 7]))
    together, alone = reader(lexicon, records), reader(lexicon, records.take(np.array([0])))
    torch.testing.assert_close(together[:1], alone)


def test_a_thinned_record_has_six_tenths_of_its_own_words():
    thin = thinned(Sequences.of(np.arange(16), np.array([10, 1, 5])), np.random.default_rng(0))
    assert thin.lengths.tolist() == [6, 1, 3]
    assert len(set(thin.items)) == 10
    assert np.digitize(thin.items, [10, 11]).tolist() == thin.owners.tolist()


@pytest.mark.parametrize("name", neural.PRESETS)
def test_each_name_works_on_the_command_line(name, tmp_path):
    shop = products(12)
    shop.left.write_csv(left := tmp_path / "left.csv")
    shop.right.write_csv(right := tmp_path / "right.csv")
    command = ["block", left, right, "--blocker", name, "--k", 3, "-o", tmp_path / "out.csv"]
    assert CliRunner().invoke(app, [*map(str, command), "--threads", "1"]).exit_code == 0
    found = id_pairs(pl.read_csv(tmp_path / "out.csv"))
    assert len(found) <= 36
    assert len(found & id_pairs(shop.gold)) >= len(shop.gold) / 2


def test_a_union_has_the_pairs_of_both(shop):
    tables, sif = (shop.left, shop.right), SIF(words=GRAMS)
    parts = [id_pairs(matchwell.block(*tables, blocker=b, k=2)) for b in (sif, "topk")]
    assert parts[0] != parts[1]
    assert id_pairs(matchwell.block(*tables, blocker=[sif, "topk"], k=2)) == set.union(*parts)


def test_a_union_with_a_rule():
    left = pl.DataFrame({"id": ["a"], "name": ["harbour bakery"], "zip": ["11"]})
    names = ["harbour bakery", "mill cafe", "old forge"]
    right = pl.DataFrame({"id": ["x", "y", "z"], "name": names, "zip": ["22", "11", "33"]})
    found = matchwell.block(left, right, blocker=neural.Average(words=GRAMS, k=1), rule="zip")
    assert id_pairs(found) == {("a", "x"), ("a", "y")}


def test_link_takes_a_neural_blocker_and_chooses_its_k(shop):
    result = matchwell.link(shop.left, shop.right, blocker=Autoencoder(words=GRAMS, epochs=1))
    assert matchwell.evaluate(result, shop.gold).f1 > 0.8


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: SIF(k=0), "k is 0"),
        (lambda: SIF(words="glove.txt"), "VectorFile"),
        (lambda: SIF(pairing="lsh"), r"LSH\(\)"),
        (lambda: Autoencoder(rate=0), "rate is 0"),
        (lambda: Hybrid(epochs=-1), "epochs is -1"),
        (lambda: CTT(matches="ideal"), "Unknown matches"),
        (lambda: Threshold(2), "use -1 to 1"),
        (lambda: LSH(bits=64), "0 to 63"),
        (lambda: neural.Nearest(metric="manhattan"), "cosine, euclidean"),
    ],
)
def test_bad_options_are_refused_at_once(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_given_matches_are_needed_to_train_on_them(job):
    with pytest.raises(InputError, match="Pass labels"):
        CTT(words=GRAMS, matches="given").block(job)


def test_vectors_that_know_no_word_are_refused(job, tmp_path):
    (tmp_path / "other.txt").write_text("zzzz 1 0\n")
    with pytest.raises(InputError, match="a vector for no word"):
        SIF(words=VectorFile(tmp_path / "other.txt")).block(job)
