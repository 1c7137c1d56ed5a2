"""The building blocks of the summaries. Each takes a row per word of a batch, and gives one."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import PackedSequence

from matchwell.matching.neural.batches import Batch
from matchwell.matching.neural.design import Design

_CLOSED = -2.0  # Gates start nearly shut, so that equal words align before anything is learned.


def pick(rows: Tensor, which: Tensor) -> Tensor:
    """`rows[which]`, by the operation whose gradient is several times faster."""
    return rows.index_select(0, which.flatten()).unflatten(0, which.shape)


def _gated(old: Tensor, new: Tensor, gate: Tensor) -> Tensor:
    return old + torch.sigmoid(gate + _CLOSED) * (new - old)


class Highway(nn.Module):
    """A two-layer ReLU HighwayNet, after a projection if the input has another size."""

    def __init__(self, inputs: int, size: int) -> None:
        super().__init__()
        self.project = nn.Identity() if inputs == size else nn.Linear(inputs, size)
        self.layers = nn.ModuleList(nn.Linear(size, 2 * size) for _ in range(2))

    def forward(self, rows: Tensor) -> Tensor:
        rows = self.project(rows)
        for layer in self.layers:
            new, gate = layer(rows).chunk(2, dim=-1)
            rows = _gated(rows, new.relu(), gate)
        return rows


class Recurrent(nn.Module):
    """A bidirectional RNN over each cell, with the units, stacking and dropout of Table 4.12."""

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.design, size = design, design.hidden
        unit = nn.GRU if design.unit == "gru" else nn.LSTM
        self.layers = nn.ModuleList(
            unit(size, size // 2, bidirectional=True) for _ in range(design.layers)
        )
        gated = design.layers - 1 if design.stacking == "highway" else 0
        self.gates = nn.ModuleList(nn.Linear(size, size) for _ in range(gated))

    def _dropped(self, rows: Tensor, place: str) -> Tensor:
        active = self.training and place == self.design.dropout_at
        return functional.dropout(rows, self.design.dropout, active)

    def forward(self, rows: Tensor, batch: Batch) -> Tensor:
        order, back, steps = batch.packing
        rows = self._dropped(pick(rows, order), "before").float()
        for depth, layer in enumerate(self.layers):
            inputs = self._dropped(rows, "between") if depth else rows
            # Under autocast cuDNN would recur in float16, whose gradients underflow.
            with torch.autocast(rows.device.type, enabled=False):
                states = layer(PackedSequence(inputs, steps))[0].data
            if depth == 0 or self.design.stacking == "standard":
                rows = states
            elif self.design.stacking == "residual":
                rows = rows + states
            else:
                rows = _gated(rows, states, self.gates[depth - 1](rows))
        return pick(self._dropped(rows, "after"), back)

    def last(self, rows: Tensor, batch: Batch) -> Tensor:
        """For each cell, the state in which each direction ends."""
        first, last = pick(self(rows, batch), batch.ends)
        half = self.design.hidden // 2
        return torch.cat([last[:, :half], first[:, half:]], dim=1)


class Align(nn.Module):
    """Soft alignment, then comparison: steps 1 and 2 of Sections 4.4.3 and 4.4.4."""

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.heads, self.scale = design.heads, None if design.scaled else 1.0
        self.keys = Highway(design.hidden, design.hidden)
        self.compare = Highway(3 * design.hidden, design.hidden)

    def forward(self, words: Tensor, encodings: Tensor, batch: Batch) -> Tensor:
        """Align by `words`, and compare each encoding with the blend of those that it faces."""
        padded, real, places = batch.padding

        def other(records: Tensor) -> Tensor:
            return records.unflatten(0, (-1, 2)).flip(1).flatten(0, 1)

        def by_head(rows: Tensor, which: Tensor) -> Tensor:
            return pick(rows, which).unflatten(2, (self.heads, -1)).transpose(1, 2)

        # Padding is in field 0, which always has a word, so no row is left with nothing to face.
        field = batch.field[padded]
        faces = (field[:, :, None] == other(field)[:, None]) & other(real)[:, None]
        keys, theirs = self.keys(words), other(padded)
        blends = functional.scaled_dot_product_attention(
            by_head(keys, padded),
            by_head(keys, theirs),
            by_head(encodings, theirs),
            attn_mask=faces[:, None],
            scale=self.scale,
        )
        blend = pick(blends.transpose(1, 2).flatten(2).flatten(0, 1), places)
        return self.compare(torch.cat([encodings, (encodings - blend).abs(), encodings * blend], 1))
