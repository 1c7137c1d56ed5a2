"""The networks that turn a record's words into one vector (Section 5.4)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from matchwell.embeddings.sequences import Sequences
from matchwell.runtime import Array


@dataclass(frozen=True)
class Lexicon:
    """The vector and the weight of each word of a job."""

    vectors: Array
    weights: Array
    device: torch.device

    def means(self, records: Sequences) -> Tensor:
        weights = self.weights[records.items] / records.lengths[records.owners].astype(np.float32)
        means = records.matrix(weights, len(self.vectors)) @ self.vectors
        return torch.as_tensor(means, device=self.device)

    @cached_property
    def table(self) -> Tensor:
        return torch.as_tensor(self.vectors, device=self.device)


class Network(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width

    def forward(self, lexicon: Lexicon, records: Sequences) -> Tensor:
        """A vector for each record."""
        raise NotImplementedError


class Aggregator(Network):
    """The weighted mean of the words without its part along `common`, and then any layers."""

    common: Tensor

    def __init__(self, width: int, *layers: nn.Module) -> None:
        super().__init__(width)
        self.register_buffer("common", torch.zeros(width))
        self.layers = nn.Sequential(*layers)

    def before(self, layer: int) -> "Aggregator":
        """What feeds the given layer."""
        start = Aggregator(self.width, *list(self.layers)[:layer])
        start.common = self.common
        return start

    def forward(self, lexicon: Lexicon, records: Sequences) -> Tensor:
        means = lexicon.means(records)
        return self.layers(means - (means * self.common).sum(1, keepdim=True) * self.common)


def principal_axes(vectors: Tensor, count: int) -> Tensor:
    """The `count` directions along which `vectors` reach furthest from the origin, as rows."""
    return torch.linalg.eigh((vectors.T @ vectors).double().cpu())[1].T.flip(0)[:count].to(vectors)


class Unit(nn.Module):
    """Scales each vector to length 1: a long record's mean is shorter, and must count as much."""

    def forward(self, vectors: Tensor) -> Tensor:
        return nn.functional.normalize(vectors)


def two_layers(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    first, second = nn.Linear(inputs, hidden), nn.Linear(hidden, outputs)
    for layer in (first, second):
        # Orthogonal weights start by keeping the angles between records, which pairing reads.
        nn.init.orthogonal_(layer.weight)
        nn.init.zeros_(layer.bias)
    return nn.Sequential(first, nn.Tanh(), second)


class Reader(Network):
    """An LSTM's last state, after it has read a record's first `longest` words."""

    def __init__(self, width: int, size: int, longest: int) -> None:
        super().__init__(width)
        self.longest = longest
        self.lstm = nn.LSTM(width, size, batch_first=True)
        with torch.no_grad():
            # With the forget gates open from the start, every word reaches the last state.
            self.lstm.get_parameter("bias_ih_l0").zero_()[size : 2 * size] = 4
            self.lstm.get_parameter("bias_hh_l0").zero_()
            self.lstm.get_parameter("weight_hh_l0").mul_(0.1)

    def forward(self, lexicon: Lexicon, records: Sequences) -> Tensor:
        words, real = records.take(np.arange(len(records)), self.longest).padded()
        last = (real.sum(axis=1) - 1).clip(min=0)
        # Backwards, so that the words that the decoder needs first are the freshest.
        words = np.take_along_axis(words, (last[:, None] - np.arange(words.shape[1])).clip(0), 1)
        states, _ = self.lstm(lexicon.table[words])
        return states[np.arange(len(last)), last]
