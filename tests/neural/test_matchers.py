import json
from dataclasses import replace
from functools import cache
from random import Random
from string import ascii_lowercase

import numpy as np
import polars as pl
import pytest
import torch
from safetensors.numpy import load_file
from typer.testing import CliRunner

import matchwell
from matchwell.cli import app
from matchwell.embeddings import devices, hub
from matchwell.embeddings.grams import gram_vectors
from matchwell.embeddings.words import CharacterGrams, Learned, unit
from matchwell.engine.task import read_task
from matchwell.errors import InputError
from matchwell.matching.neural import RNN, SIF, Attention, Hybrid, NeuralMatcher
from matchwell.matching.neural.batches import VECTOR_LENGTH, Text
from matchwell.matching.neural.design import Design
from matchwell.matching.neural.layers import Recurrent
from matchwell.matching.neural.network import Network, evaluate
from matchwell.matching.neural.scorer import NeuralScorer
from matchwell.matching.neural.summaries import SifSummary
from matchwell.matching.neural.training import contrastive_loss, ends_of, triplet_loss, triplets
from matchwell.matching.protocol import Labels
from matchwell.matching.validation import Calibration, best_f1, split
from matchwell.runtime import running

ROWS = 160
PRESETS = [SIF, RNN, Attention, Hybrid]
SMALL = {"embedding": CharacterGrams(size=48), "hidden": 32, "epochs": 5, "batch_size": 32}
SMALL["learning_rate"] = 3e-3
CPU = torch.device("cpu")


def shops():
    """Row i matches row i. Its two labelled rivals are in its city; notes say nothing."""
    rng = Random(0)
    words = ["".join(rng.choices(ascii_lowercase, k=6)) for _ in range(400)]
    names = [rng.sample(words, rng.randint(2, 4)) for _ in range(ROWS)]

    def table(prefix, extra):
        return pl.DataFrame(
            {
                "id": [f"{prefix}{row}" for row in range(ROWS)],
                "name": [" ".join(name + rng.choice(extra)) for name in names],
                "city": [words[row % 4] if rng.random() < 0.8 else None for row in range(ROWS)],
                "note": [" ".join(rng.sample(words[:9], rng.randint(0, 5))) for _ in names],
            }
        )

    pairs = [
        (f"a{row}", f"b{(row + step) % ROWS}", int(not step))
        for row in range(ROWS)
        for step in (0, 4, 8)
    ]
    labels = pl.DataFrame(pairs, ["left_id", "right_id", "label"], orient="row")
    return table("a", [[]]), table("b", [[], ["ltd"]]), labels[:360], labels[360:]


LEFT, RIGHT, TRAIN, TEST = shops()


def link(matcher, left=LEFT, labels=TRAIN, **options):
    return matchwell.link(left, RIGHT, labels=labels, pairs=TEST, matcher=matcher, **options)


@cache
def trained(preset):
    return link(preset(**SMALL))


def held_out_f1(result):
    return best_f1(result.rows["score"].to_numpy(), TEST["label"].to_numpy() == 1)


@pytest.fixture(autouse=True)
def one_thread():
    """Networks this small only wait for a second thread."""
    with running(threads=1):
        yield


@pytest.fixture(scope="module")
def task():
    return read_task([LEFT, RIGHT], labels=TRAIN)


@pytest.fixture(scope="module")
def text(task):
    everyone = np.arange(len(task.job.records))
    return Text.of(task.job.records, everyone, SMALL["embedding"], {"ltd": 0.25}, 100, CPU)


@pytest.mark.parametrize("preset", PRESETS)
def test_a_model_beats_its_untrained_self_on_held_out_pairs(preset):
    untrained = link(preset(**SMALL | {"epochs": 0}))
    assert held_out_f1(trained(preset)) > max(held_out_f1(untrained) + 0.1, 0.8)


@pytest.mark.parametrize("loss", ["triplet", "contrastive"])
def test_the_metric_losses_learn(loss):
    untrained = link(RNN(**SMALL | {"epochs": 0}, loss=loss))
    assert held_out_f1(link(RNN(**SMALL, loss=loss))) > max(held_out_f1(untrained) + 0.1, 0.8)


@pytest.mark.parametrize("preset", [SIF, Hybrid])
def test_a_model_learns_in_bfloat16(preset, monkeypatch):
    """A processor that lacks it emulates it. Hybrid has every layer of RNN and Attention."""
    monkeypatch.setattr(devices, "has_bfloat16", lambda device: True)
    assert held_out_f1(link(preset(**SMALL, device="cpu"))) > 0.8


VARIATIONS = [
    *({"summary": name} for name in ("sif", "rnn", "attention", "hybrid")),
    *({"comparison": name} for name in ("cosine", "euclidean", "product")),
    {"unit": "lstm", "layers": 2},
    {"layers": 2, "stacking": "residual", "dropout": 0.2, "dropout_at": "between"},
    {"layers": 2, "stacking": "highway"},
    {"heads": 2},
    {"scaled": True},
    {"loss": "triplet"},
]


@pytest.mark.parametrize("options", VARIATIONS, ids=str)
def test_padding_changes_no_score_and_every_weight_gets_a_gradient(options, task, text):
    torch.manual_seed(0)
    network = Network(Design(hidden=16, **options), 48, 3, False).eval()
    ends = ends_of(task.labels.pairs)[::30]
    assert len(set(text.lengths(ends))) > 2
    alone = [evaluate(network, text, ends[at : at + 1])[0] for at in range(len(ends))]
    np.testing.assert_allclose(evaluate(network, text, ends), alone, atol=1e-5)
    network(text.batch(ends)).sum().backward()
    assert all(weight.grad.isfinite().all() for weight in network.parameters())


@pytest.mark.parametrize("place", ["before", "between", "after"])
def test_dropout_acts_only_in_training(place, task, text):
    batch = text.batch(ends_of(task.labels.pairs)[:4])
    rnn = Recurrent(Design(hidden=48, layers=2, dropout=0.5, dropout_at=place))
    assert not torch.equal(rnn(batch.vectors, batch), rnn(batch.vectors, batch))
    assert torch.equal(rnn.eval()(batch.vectors, batch), rnn(batch.vectors, batch))


def test_summaries_agree_with_each_cell_taken_alone(task, text):
    batch = text.batch(ends_of(task.labels.pairs)[:12])
    rnn = Recurrent(Design(hidden=48))
    last, averages = rnn.last(batch.vectors, batch), SifSummary(Design(), 48, 3)(batch)
    for cell, words in enumerate(np.split(batch.cells.items, batch.cells.start[1:-1])):
        vectors = text.vectors[words]
        torch.testing.assert_close(last[cell], rnn.layers[0](vectors)[1].flatten())
        weights = [0.25 if word == "ltd" else 1 for word in text.vocabulary[words]]
        average = unit(np.average(vectors.numpy(), 0, weights)[None])[0]
        np.testing.assert_allclose(averages[cell], average * VECTOR_LENGTH, atol=1e-5)


def test_losses_and_triplets():
    cosines, matches = torch.tensor([0.5, 0.5, 0.1]), torch.tensor([True, False, False])
    assert contrastive_loss(cosines, matches).tolist() == pytest.approx([0.25, 0.04, 0])
    assert triplet_loss(cosines, torch.tensor([0.1, 0.4, 0.5])).tolist() == pytest.approx(
        [0, 0.2, 0.7]
    )
    labels = Labels.of(np.array([0, 0, 1, 2]), np.array([5, 6, 7, 7]), np.array([1, 0, 1, 0]) == 1)
    assert triplets(labels, np.random.default_rng(0)).tolist() == [[0, 5, 0, 6], [1, 7, 2, 7]]


def test_the_best_epoch_is_kept(task):
    scorer = trained(RNN).model.scorer
    _, valid = split(task.job, task.labels, "rnn")
    f1 = best_f1(scorer.score(task.job, valid.pairs, Labels.none()), valid.matches)
    assert len(scorer.validation) == 5
    assert f1 == pytest.approx(max(scorer.validation))


def test_weighting_matches_raises_their_raw_scores(task, text):
    def mean_log_odds(weight):
        scorer = link(SIF(**SMALL | {"epochs": 1}, match_weight=weight)).model.scorer
        return evaluate(scorer.network.cpu(), text, ends_of(task.labels.pairs)).mean()

    assert mean_log_odds(20) > mean_log_odds(0.2) + 0.5


def test_calibration_recovers_the_true_odds():
    random = np.random.default_rng(0)
    raw = random.normal(0, 3, 20_000).astype(np.float32)
    found = Calibration.fit(raw, random.logistic(size=len(raw)) < 0.5 * raw - 1)
    assert (found.slope, found.intercept) == pytest.approx((0.5, -1), abs=0.06)


@pytest.mark.parametrize("preset", PRESETS)
def test_a_reloaded_model_gives_the_same_scores_even_on_fewer_rows(preset, tmp_path):
    result = trained(preset)
    result.model.save(tmp_path)
    again = matchwell.link(LEFT[120:], RIGHT, pairs=TEST, model=tmp_path)
    np.testing.assert_allclose(again.rows["score"], result.rows["score"], atol=1e-5)
    (weights,) = tmp_path.glob("*.safetensors")
    assert load_file(weights).keys() == result.model.scorer.network.state_dict().keys()


@pytest.mark.parametrize("preset", PRESETS)
def test_the_default_device_scores_as_the_cpu_does(preset):
    """This bites on a machine with a GPU."""
    scored = trained(preset).scored
    given = scored.task.job, scored.pairs, Labels.none()
    on_cpu = NeuralScorer.restore(scored.model.scorer.state(), "cpu")
    np.testing.assert_allclose(scored.model.scorer.score(*given), on_cpu.score(*given), atol=1e-4)


def test_a_learned_embedding_is_saved_with_the_model(tmp_path):
    result = link(SIF(embedding=Learned(size=16, epochs=1), epochs=1), save_model=tmp_path)
    again = matchwell.link(LEFT, RIGHT, pairs=TEST, model=tmp_path)
    np.testing.assert_allclose(again.rows["score"], result.rows["score"], atol=1e-5)


def test_damaged_weights_are_refused_and_stale_ones_removed(tmp_path):
    trained(RNN).model.save(tmp_path)
    trained(SIF).model.save(tmp_path)
    (weights,) = tmp_path.glob("*.safetensors")
    assert json.loads((tmp_path / "model.json").read_text())["version"] == 2
    weights.write_bytes(weights.read_bytes()[:-4] + b"oops")
    with pytest.raises(InputError, match="damaged"):
        matchwell.Model.load(tmp_path)
    weights.unlink()
    with pytest.raises(InputError, match="damaged"):
        matchwell.Model.load(tmp_path)


def test_the_order_of_rows_changes_nothing_and_the_seed_does():
    matcher = SIF(**SMALL | {"epochs": 1}, device="cpu")
    scores = link(matcher).rows["score"]
    assert link(matcher, LEFT.reverse(), TRAIN.reverse()).rows["score"].equals(scores)
    assert not link(matcher, seed=1).rows["score"].equals(scores)


def test_dedupe_reads_a_pair_the_same_both_ways():
    table = pl.concat([LEFT, RIGHT])
    result = matchwell.dedupe(table, labels=TRAIN, pairs=TEST, matcher=Attention(**SMALL))
    cluster = dict(result.clusters.select("id", "cluster").rows())
    right = [(cluster[a] == cluster[b]) == label for a, b, label in TEST.rows()]
    assert np.mean(right) > 0.8
    scorer, job, pairs = result.model.scorer, result.scored.task.job, result.scored.pairs
    swapped = replace(pairs, left=pairs.right, right=pairs.left)
    forth, back = (scorer.score(job, each, Labels.none()) for each in (pairs, swapped))
    np.testing.assert_allclose(forth, back, atol=1e-4)


@pytest.mark.parametrize("preset", PRESETS)
def test_explain_gives_each_word_a_saliency(preset):
    explanation = trained(preset).explain("a130", "b130")
    for side, table in (("left", LEFT), ("right", RIGHT)):
        words = [each.word for each in explanation.saliency if each.side == side]
        assert words == " ".join(filter(None, table.row(130)[1:])).split()
    top = max(explanation.saliency, key=lambda each: each.weight)
    assert (top.weight, top.column) == (1, "name")
    assert f"{top.word} (1.00)" in repr(explanation)


@pytest.mark.parametrize("name", ["sif", "rnn", "attention", "hybrid", "magellan"])
def test_the_command_line_trains_saves_and_applies(name, tmp_path, monkeypatch):
    monkeypatch.setattr(hub, "subword_vectors", lambda model, words: gram_vectors(words, 8))
    monkeypatch.chdir(tmp_path)
    for file, table in {
        "l": LEFT[:8],
        "r": RIGHT[:16],
        "labels": TRAIN[:24],
        "p": TRAIN[:9],
    }.items():
        table.write_csv(f"{file}.csv")
    link = "link l.csv r.csv"
    for command in (
        f"{link} --labels labels.csv --matcher {name} --save-model m -o trained.csv",
        f"{link} --pairs p.csv --model m -o applied.csv",
    ):
        run = CliRunner().invoke(app, command, catch_exceptions=False)
        assert run.exit_code == 0, run.output
    assert matchwell.Model.load("m").scorer.name == name
    assert len(pl.read_csv("trained.csv")) >= 8
    assert pl.read_csv("applied.csv")["score"].is_between(0, 1).sum() == 9


@pytest.mark.parametrize("labels", [None, TRAIN[:6], TRAIN.filter(label=1)])
def test_too_few_labels_are_refused(labels):
    with pytest.raises(InputError, match="at least 4 matches and 4 non-matches"):
        link(Hybrid(**SMALL), labels=labels)


@pytest.mark.parametrize(
    "options",
    [
        *({"summary": "cnn"}, {"comparison": ("cosine", "sum")}, {"comparison": ()}),
        *({"hidden": 15}, {"heads": 3}, {"epochs": -1}, {"batch_size": 0}, {"dropout": 1}),
        *({"match_weight": 0}, {"learning_rate": "fast"}, {"embedding": "glove.txt"}),
    ],
    ids=str,
)
def test_a_bad_option_is_named(options):
    with pytest.raises(InputError, match=next(iter(options))[:4]):
        NeuralMatcher(**options)
