import shutil

import numpy as np
import polars as pl
import pytest
import torch
from safetensors.numpy import load_file

from matchwell import Transformer
from matchwell.embeddings import hub
from matchwell.embeddings.pieces import Pieces, pair_tokenizer
from matchwell.matching.transformer.network import CrossEncoder, serialise, shared_pieces
from matchwell.tables.schema import Field, Schema
from tests.adapter.shops import LEFT, TEST, TRAIN, f1, link


def pieces(folder):
    tokenizer, network = hub.pretrained(folder)
    texts = pl.Series(["oak oak mill", "fox"]), pl.Series(["fox mill", "oak"])
    return Pieces.of(pair_tokenizer(tokenizer, network.config, 64), *texts), network


def test_a_record_is_written_with_the_names_of_its_filled_fields():
    schema = Schema((Field(("Song_Name",), ("title",)), Field((), ("year",))))
    cells = pl.DataFrame({"0": ["blue moon", None, None], "1": ["1961", "1999", None]})
    assert serialise(cells, schema).to_list() == [
        "song name: blue moon year: 1961",
        "year: 1999",
        "",
    ]


def test_a_piece_is_shared_only_with_the_other_record_of_its_own_pair(tiny):
    shared = shared_pieces(pieces(tiny())[0], np.arange(2))
    assert shared.tolist() == [[0, 0, 0, 1, 0, 0, 1, 0], [0] * 8]


@pytest.mark.parametrize("kind", ["bert", "distilbert", "albert", "roberta", "xlnet"])
def test_padding_changes_no_score(tiny, kind):
    both, encoder = pieces(tiny(kind))
    network = CrossEncoder(encoder).eval()
    assert torch.allclose(network(both, np.arange(2))[1], network(both, np.array([1])), atol=1e-5)


@pytest.mark.parametrize("kind", ["albert", "xlnet"])
def test_it_learns_and_its_saved_model_needs_no_other_file(tiny, kind, tmp_path):
    folder, saved = shutil.copytree(tiny(kind), tmp_path / "start"), tmp_path / "model"
    result = link(Transformer(model=folder, epochs=4, augment=1), save_model=saved)
    assert f1(result) > 0.9 and len(result.model.scorer.validation) == 4
    shutil.rmtree(folder)
    (weights,) = saved.glob("*.safetensors")
    assert "head.weight" in load_file(weights)
    assert np.allclose(link(model=saved).matches["score"], result.matches["score"], atol=2e-4)
    assert "name" in str(result.explain("a70", "b70"))
    assert not len(link(model=saved, pairs=TEST[:0], labels=None).matches)


def test_row_order_changes_nothing_and_torchs_seed_is_left_alone(tiny):
    matcher, state = Transformer(model=tiny(), epochs=1, device="cpu"), torch.get_rng_state()
    shuffled = link(matcher, LEFT.reverse(), labels=TRAIN.reverse())
    assert shuffled.matches.equals(link(matcher).matches)
    assert torch.equal(state, torch.get_rng_state())


def test_the_default_model_is_fine_tuned_by_name():
    result = link("transformer:epochs=1", labels=TRAIN[:90], columns="name")
    assert f1(result) > 0.9
