"""How a pair is written out, and the network that reads both of its records at once."""

from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn

from matchwell.embeddings.pace import Pace
from matchwell.embeddings.pair_text import PairText
from matchwell.embeddings.pieces import Pieces
from matchwell.embeddings.sequences import batches_by_length
from matchwell.runtime import Array
from matchwell.tables.schema import Schema

_SCORED_AT_ONCE = 32


def serialise(cells: pl.DataFrame, schema: Schema) -> pl.Series:
    """Each record as "title: ... price: ...", without its missing fields."""
    names = (
        " ".join(field.left or field.right).lower().replace("_", " ") for field in schema.fields
    )
    named = [
        f"{name}: " + pl.col(column) for name, column in zip(names, cells.columns, strict=False)
    ]
    return cells.select(
        pl.concat_str(named or pl.all(), separator=" ", ignore_nulls=True)
    ).to_series()


def pieces_of(text: PairText, schema: Schema, tokenizer: Any) -> Pieces:
    return Pieces.of(tokenizer, serialise(text.left, schema), serialise(text.right, schema))


def shared_pieces(pieces: Pieces, which: Array) -> Array:
    """For the padded sequences, whether the other record of the pair has each piece too."""
    sequences = pieces.sequences.take(which)
    owners = sequences.owners << 32
    _, real = sequences.padded()
    shared = np.zeros(real.shape, np.int64)
    shared[real] = np.isin(owners | sequences.items ^ 1, owners | sequences.items)
    return shared


class CrossEncoder(nn.Module):
    def __init__(self, encoder: Any) -> None:
        super().__init__()
        self.encoder = encoder
        # Being told which pieces are shared spares it the epochs that finding them would take.
        self.sharing = nn.Embedding(2, encoder.get_input_embeddings().embedding_dim)
        nn.init.normal_(self.sharing.weight, std=0.02)
        self.head = nn.Linear(encoder.config.hidden_size, 1)

    def forward(self, pieces: Pieces, which: Array) -> Tensor:
        inputs = pieces.inputs(which, self.encoder)
        shared = torch.from_numpy(shared_pieces(pieces, which)).to(self.encoder.device)
        vectors = self.encoder.get_input_embeddings()(inputs.pop("input_ids")) + self.sharing(
            shared
        )
        states = self.encoder(inputs_embeds=vectors, **inputs).last_hidden_state
        real = inputs["attention_mask"][..., None]
        return self.head((states * real).sum(dim=1) / real.sum(dim=1))[:, 0].float()

    @torch.inference_mode()
    def log_odds(self, pieces: Pieces, pace: Pace | None = None) -> Array:
        self.eval()
        log_odds = np.empty(len(pieces.sequences), np.float32)
        batches = batches_by_length(pieces.sequences.lengths, _SCORED_AT_ONCE)
        # Out of order, so that the first seconds foretell the rest.
        for at in np.random.default_rng(0).permutation(len(batches)):
            log_odds[batches[at]] = self(pieces, batches[at]).cpu().numpy()
            if pace:
                pace.advance(len(batches[at]))
        return log_odds
