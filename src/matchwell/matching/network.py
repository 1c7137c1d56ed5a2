"""A small dense network. It is compiled, as BLAS would bring threads and rounding of its own."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from matchwell.runtime import Array, kernel

_TILE = 256  # Pairs at a time, so that a layer's inputs stay in the cache.


@kernel
def _layer(inputs: Array, weights: Array, bias: Array, floor: float, out: Array) -> None:
    """Three outputs from four inputs a pass, which keeps all their weights in registers."""
    for unit in range(0, len(bias), 3):
        first, second, third = out[unit], out[unit + 1], out[unit + 2]
        for pair in range(len(first)):
            first[pair], second[pair], third[pair] = bias[unit], bias[unit + 1], bias[unit + 2]
        u, v, w = weights[unit], weights[unit + 1], weights[unit + 2]
        for at in range(0, len(u), 4):
            u0, u1, u2, u3 = u[at], u[at + 1], u[at + 2], u[at + 3]
            v0, v1, v2, v3 = v[at], v[at + 1], v[at + 2], v[at + 3]
            w0, w1, w2, w3 = w[at], w[at + 1], w[at + 2], w[at + 3]
            rows = inputs[at], inputs[at + 1], inputs[at + 2], inputs[at + 3]
            for pair in range(len(first)):
                a, b, c, d = rows[0][pair], rows[1][pair], rows[2][pair], rows[3][pair]
                first[pair] = first[pair] + u0 * a + u1 * b + u2 * c + u3 * d
                second[pair] = second[pair] + v0 * a + v1 * b + v2 * c + v3 * d
                third[pair] = third[pair] + w0 * a + w1 * b + w2 * c + w3 * d
        for pair in range(len(first)):
            first[pair], second[pair] = max(first[pair], floor), max(second[pair], floor)
            third[pair] = max(third[pair], floor)


@kernel
def _copy_within(features: Array, start: int, bounds: Array, out: Array) -> None:
    for row in range(len(features)):
        given, kept, least, most = features[row, start:], out[row], bounds[0, row], bounds[1, row]
        for pair in range(min(len(given), len(kept))):
            kept[pair] = min(max(given[pair], least), most)


@dataclass(frozen=True)
class Network:
    weights: tuple[Array, ...]  # Each is outputs x inputs.
    biases: tuple[Array, ...]
    bounds: Array
    """Each feature's least and greatest value: a job unlike any seen counts as the nearest seen."""

    @cached_property
    def _padded(self) -> list[tuple[Array, Array]]:
        return [
            (
                np.pad(weights, ((0, -len(bias) % 3), (0, -weights.shape[1] % 4))),
                np.pad(bias, (0, -len(bias) % 3)),
            )
            for weights, bias in zip(self.weights, self.biases, strict=True)
        ]

    def __call__(self, features: Array) -> Array:
        """Log-odds from a row per feature and a column per pair."""
        sizes = [len(features), *map(len, self.biases)]
        width = min(_TILE, features.shape[1] + -features.shape[1] % 32)
        units = [np.zeros((size + 3, width), np.float32) for size in sizes]
        floors = np.array([0] * (len(self.biases) - 1) + [-np.inf], np.float32)
        out = np.empty(features.shape[1], np.float32)
        for start in range(0, len(out), _TILE):
            count = min(_TILE, len(out) - start)
            _copy_within(features, start, self.bounds, units[0])
            for depth, (weights, bias) in enumerate(self._padded):
                _layer(units[depth], weights, bias, floors[depth], units[depth + 1])
            out[start : start + count] = units[-1][0, :count]
        return out
