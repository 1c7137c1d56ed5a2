"""Texts, or pairs of them, as the word pieces that a transformer reads."""

from dataclasses import dataclass
from inspect import signature
from typing import Any

import numpy as np
import polars as pl
import torch

from matchwell.embeddings.sequences import Sequences
from matchwell.runtime import Array

_CHUNK = 4096  # The tokenizer's own results take about 100 bytes a piece.


def pair_tokenizer(tokenizer: Any, config: Any, longest: int) -> Any:
    """The Rust tokenizer inside one of transformers, set to cut the longer text of a pair first."""
    positions = getattr(config, "max_position_embeddings", -1)
    # RoBERTa spends two of its positions on padding, and XLNet has no limit.
    longest = min(longest, tokenizer.model_max_length, positions - 2 if positions > 0 else longest)
    backend = tokenizer.backend_tokenizer
    backend.no_padding()
    backend.enable_truncation(longest)
    return backend


def reads_segments(network: Any) -> bool:
    """Whether a network has learned to be told which of two texts a piece is in."""
    takes = "token_type_ids" in signature(network.forward).parameters
    return takes and getattr(network.config, "type_vocab_size", 2) > 1


@dataclass(frozen=True)
class Pieces:
    """A sequence for each. An item is twice the piece's id, plus 1 in the second text."""

    sequences: Sequences
    segments: Array
    """For each item, the segment that the model expects, which special pieces have too."""

    @classmethod
    def of(cls, tokenizer: Any, first: pl.Series, second: pl.Series | None = None) -> "Pieces":
        lists = pl.List(pl.Int32)
        schema = {"ids": lists, "sides": lists, "segments": lists}
        parts = [pl.DataFrame(schema=schema)]
        for start in range(0, len(first), _CHUNK):
            texts = first.slice(start, _CHUNK).to_list()
            if second is not None:
                texts = list(zip(texts, second.slice(start, _CHUNK), strict=True))
            found = tokenizer.encode_batch_fast(texts)
            columns = [[each.ids, each.sequence_ids, each.type_ids] for each in found]
            parts.append(pl.DataFrame(columns, schema, orient="row"))
        pairs = pl.concat(parts)
        flat = pairs.explode(*schema).drop_nulls("ids")
        items = (2 * flat["ids"] + flat["sides"].fill_null(0)).to_numpy()
        lengths = pairs["ids"].list.len().to_numpy()
        return cls(Sequences.of(items, lengths), flat["segments"].to_numpy().astype(np.int8))

    def inputs(self, which: Array, network: Any) -> dict[str, torch.Tensor]:
        """The network's arguments for some of the sequences, padded at their ends."""
        lengths = self.sequences.lengths[which]
        steps = np.arange(lengths.max())
        real = steps < lengths[:, None]
        at = (self.sequences.start[which, None] + steps) * real
        arrays = {"input_ids": self.sequences.items[at] // 2, "attention_mask": real}
        if reads_segments(network):
            arrays["token_type_ids"] = self.segments[at]
        device = network.device
        return {k: torch.tensor(v, dtype=torch.int64, device=device) for k, v in arrays.items()}
