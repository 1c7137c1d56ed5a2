import logging
import shutil
import socket
from itertools import count
from pathlib import Path
from unittest.mock import Mock

import huggingface_hub
import numpy as np
import polars as pl
import pytest
import torch
from transformers import AutoModel, AutoTokenizer

from matchwell.embeddings import encoder, hub, pace
from matchwell.embeddings.cache import Cache
from matchwell.embeddings.encoder import Encoder, batches_of_one_length
from matchwell.embeddings.pace import Pace
from matchwell.embeddings.quantising import Int8Linear
from matchwell.errors import InputError
from matchwell.runtime import running
from tests.adapter.shops import LEFT, RIGHT

FIRST = pl.Series(["oak mill", "", "rose", "oak mill", "swan lake star", "", "oak"])
SECOND = pl.Series(["oak", "fox", "", "oak", "lake swan", "", "oak mill"])


def embed(model, first=FIRST, second=SECOND, **options):
    return Encoder(model=model, **options).embed(first, second, Pace("Embedding", len(first) or 1))


def error(found, exact):
    """As a share of how much the vectors differ from each other."""
    return np.linalg.norm(found - exact) / np.linalg.norm(exact - exact.mean(axis=0))


@pytest.fixture
def encoded(monkeypatch):
    """How many sequences each batch that reached the network had."""
    sizes, pooled = [], Encoder._pooled

    def counted(self, inputs):
        sizes.append(len(inputs["input_ids"]))
        return pooled(self, inputs)

    monkeypatch.setattr(Encoder, "_pooled", counted)
    return sizes


@pytest.mark.parametrize("kind", ["bert", "distilbert", "albert", "roberta", "xlnet"])
def test_each_architecture_gives_what_transformers_gives_one_pair_at_a_time(tiny, kind):
    tokenizer, network = (
        AutoTokenizer.from_pretrained(tiny(kind)),
        AutoModel.from_pretrained(tiny(kind)),
    )
    segments = kind in ("bert", "albert", "xlnet")
    exact = []
    for first, second in zip(FIRST, SECOND, strict=True):
        inputs = tokenizer([first], [second], return_tensors="pt", return_token_type_ids=segments)
        states = network(**inputs, output_hidden_states=True).hidden_states[-4:]
        exact.append(torch.cat(states, dim=2)[0].mean(dim=0).detach().numpy())
    exact = np.array(exact)
    assert np.allclose(embed(tiny(kind), layers=4, precision="float32"), exact, atol=3e-3)
    assert np.allclose(embed(tiny(kind), precision="float32"), exact[:, -48:], atol=3e-3)
    for precision in ("auto", "bfloat16"):
        assert error(embed(tiny(kind), layers=4, precision=precision), exact) < 0.05


def test_apart_compares_what_transformers_gives_each_text_alone(tiny, encoded):
    tokenizer, network = hub.pretrained(tiny())

    def alone(text):
        mean = network(**tokenizer([text], return_tensors="pt"))[0][0].mean(dim=0).detach()
        return (mean / mean.norm()).numpy()

    ours, theirs = (np.array([alone(text) for text in side]) for side in (FIRST, SECOND))
    found = embed(tiny(), apart=True, precision="float32")
    assert np.allclose(found, np.hstack([abs(ours - theirs), ours * theirs]), atol=1e-3)
    assert (embed(tiny(), SECOND, FIRST, apart=True, precision="float32") == found).all()
    assert sum(encoded) == len({*FIRST, *SECOND})
    assert embed(tiny(), FIRST[:0], SECOND[:0], apart=True).shape == (0, 96)


def test_a_model_that_was_downloaded_loads_without_the_network(monkeypatch):
    hub.pretrained("minilm")
    huggingface_hub.close_session()  # An open connection would need no look-up.
    monkeypatch.setattr(socket, "getaddrinfo", asked := Mock(side_effect=AssertionError))
    hub.pretrained("minilm")
    asked.assert_not_called()


def test_the_real_albert_survives_the_default_precision():
    # With plain rounding, the error is nearly as large as the differences between pairs.
    texts = LEFT["name"][:10], pl.concat([RIGHT["name"][:5], RIGHT["name"][20:25]])
    fast, exact = (embed(hub.PRESETS["albert"], *texts, precision=p) for p in ("auto", "float32"))
    assert error(fast.astype(float), exact.astype(float)) < 0.25


@pytest.mark.parametrize("width", [7, 48, 100, 768])
def test_int8_is_near_float32_despite_outliers_and_does_not_overflow(width):
    torch.manual_seed(0)
    layer, inputs = torch.nn.Linear(width, 16).requires_grad_(False), torch.randn(64, width)
    layer.weight[0] = layer.weight.abs().max()
    inputs[:, 3] = 100 + inputs[:, 3]
    inputs[5] = 0
    found = Int8Linear(layer, inputs[32:])(inputs[None])[0]
    assert error(found.numpy(), layer(inputs).numpy()) < 0.03


def test_a_vector_depends_on_neither_its_batch_nor_the_threads(tiny):
    with running(threads=3):
        together = embed(tiny(), LEFT["name"], RIGHT["name"], cache=False)
    with running(threads=1):
        alone = embed(tiny(), LEFT["name"][7:8], RIGHT["name"][7:8], cache=False)
    assert np.allclose(together[7], alone[0], atol=1e-3)


def test_batches_cover_everything_once_without_padding():
    lengths = np.random.default_rng(0).choice([3, 4, 40, 900], 500)
    batches = batches_of_one_length(lengths, 100)
    assert sorted(np.concatenate(batches)) == list(range(500))
    assert all(np.ptp(lengths[b]) == 0 and lengths[b[1:]].sum() < 100 for b in batches)
    assert batches_of_one_length(lengths[:0], 100) == []


def test_each_distinct_sequence_is_encoded_once_ever(tiny, encoded):
    cold = embed(tiny())
    assert sum(encoded) == 6
    assert (embed(tiny(), FIRST.reverse(), SECOND.reverse()) == cold[::-1]).all()
    assert sum(encoded) == 6
    assert (embed(tiny(), cache=False) == cold).all()
    assert len(np.unique(cold, axis=0)) == 6


def test_long_texts_are_cut_to_what_the_model_can_read(tiny, encoded):
    first = pl.Series(["oak " * 200 + "fox", "oak " * 200 + "elm"])
    embed(tiny("roberta"), first, pl.Series(["oak", "oak"]))
    assert sum(encoded) == 1


def test_the_cache_keeps_models_and_settings_apart(tiny, encoded):
    embed(tiny())
    for model, options in [(1, {}), (0, {"precision": "bfloat16"}), (0, {"layers": 2})]:
        encoded.clear()
        embed(tiny(seed=model), **options)
        assert sum(encoded) == 6


def test_a_stopped_run_resumes(tiny, encoded, monkeypatch):
    def stop(stage, done, total):
        if stage.startswith("Embedding"):
            raise KeyboardInterrupt

    monkeypatch.setattr(encoder, "_CPU_PIECES", 20)
    texts = LEFT["name"], RIGHT["name"]
    with pytest.raises(KeyboardInterrupt), running(threads=1, progress=stop):
        embed(tiny(), *texts, device="cpu")
    assert 0 < sum(encoded) < len(LEFT)
    embed(tiny(), *texts, device="cpu")
    assert sum(encoded) == len(LEFT)


def test_the_cache_is_private_holds_no_text_and_can_be_moved_or_switched_off(
    tiny, cache_folder, tmp_path, monkeypatch
):
    embed(tiny(), cache=False)
    embed(tiny(), cache=tmp_path / "moved")
    assert not cache_folder.exists()
    (file,) = (tmp_path / "moved").iterdir()
    assert not (file.stat().st_mode | file.parent.stat().st_mode) & 0o077
    assert b"swan" not in file.read_bytes()
    monkeypatch.setenv("MATCHWELL_CACHE", "none")
    assert Cache.at(True) is None
    monkeypatch.delenv("MATCHWELL_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert Cache.at(True).file == tmp_path / "matchwell" / "vectors.sqlite"


def test_a_full_cache_drops_its_oldest_vectors(monkeypatch):
    monkeypatch.setenv("MATCHWELL_CACHE_MB", "1")
    cache, keys, vectors = Cache.at(True), np.arange(4000), np.ones((4000, 384), np.float16)
    for part in np.split(keys[::-1], 8):
        cache.keep(part, vectors[part])
    missing = cache.fill(keys, vectors)
    assert cache.file.stat().st_size <= 10**6
    assert not missing[:500].any() and missing[2000:].all()


def test_a_damaged_cache_is_named_with_the_fix(tiny, cache_folder):
    cache_folder.mkdir()
    (cache_folder / "vectors.sqlite").write_text("not a database" * 100)
    with pytest.raises(InputError, match=r"Delete \S*vectors\.sqlite"):
        embed(tiny())


def test_a_file_given_as_the_cache_is_not_offered_for_deletion(tiny, tmp_path):
    (file := tmp_path / "left.csv").write_text("name")
    with pytest.raises(InputError, match="to a folder") as refused:
        embed(tiny(), cache=file)
    assert "Delete" not in str(refused.value) and file.read_text() == "name"


def test_a_long_wait_is_foretold_once_without_counting_cached_work(monkeypatch, caplog):
    monkeypatch.setattr(pace, "monotonic", count().__next__)
    stages, slow = [], Pace("Embedding", 10_000, "Have tea.", skipped=3970)
    with running(progress=lambda stage, *_: stages.append(stage)), caplog.at_level(logging.WARNING):
        slow.start()
        for _ in range(5):
            slow.advance(10)
    assert caplog.messages == ["Embedding, about 10 min left. Have tea."]
    assert stages[1:3] == ["Embedding", "Embedding, about 10 min left"]


def test_a_name_that_the_hub_lacks_brings_the_presets(monkeypatch):
    monkeypatch.setattr(AutoModel, "from_pretrained", Mock(side_effect=OSError("404")))
    with pytest.raises(InputError, match="The presets are albert, bert"):
        embed("minlm")


def test_unusable_models_are_refused(tiny, tmp_path):
    with pytest.raises(InputError, match="Cannot load the model"):
        embed(str(tmp_path))
    with pytest.raises(InputError, match="not an encoder"):
        embed(tiny("t5"))
    with pytest.raises(InputError, match=r"layers is 5.*has 4"):
        embed(tiny(), layers=5)
    mixed = shutil.copytree(tiny(), tmp_path / "mixed")
    shutil.copy(Path(tiny("xlnet"), "model.safetensors"), mixed)
    with pytest.raises(InputError, match="has no weights for"):
        embed(str(mixed))
    wordless = shutil.copytree(tiny(), tmp_path / "wordless", ignore=shutil.ignore_patterns("tok*"))
    with pytest.raises(InputError, match="tokenizer"):
        embed(str(wordless))
