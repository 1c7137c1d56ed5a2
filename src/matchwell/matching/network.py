"""A small dense network, compiled so that scoring needs no framework and ignores BLAS threads."""

from dataclasses import dataclass

import numpy as np

from matchwell.runtime import Array, kernel

_TILE = 128  # Pairs at a time, so that a layer's inputs stay in the nearest caches.


@kernel
def _layer(inputs: Array, weights: Array, bias: Array, floor: float, out: Array) -> None:
    """Two outputs from four inputs a pass: the loop over pairs is then bound by arithmetic."""
    for unit in range(0, len(bias), 2):
        first, second = out[unit], out[unit + 1]
        for pair in range(_TILE):
            first[pair], second[pair] = bias[unit], bias[unit + 1]
        for at in range(0, len(inputs), 4):
            a, b, c, d = inputs[at], inputs[at + 1], inputs[at + 2], inputs[at + 3]
            u, v = weights[unit], weights[unit + 1]
            u0, u1, u2, u3 = u[at], u[at + 1], u[at + 2], u[at + 3]
            v0, v1, v2, v3 = v[at], v[at + 1], v[at + 2], v[at + 3]
            for pair in range(len(first)):
                w, x, y, z = a[pair], b[pair], c[pair], d[pair]
                first[pair] = first[pair] + u0 * w + u1 * x + u2 * y + u3 * z
                second[pair] = second[pair] + v0 * w + v1 * x + v2 * y + v3 * z
        for pair in range(_TILE):
            first[pair], second[pair] = max(first[pair], floor), max(second[pair], floor)


@dataclass(frozen=True)
class Network:
    weights: tuple[Array, ...]  # Each is outputs x inputs.
    biases: tuple[Array, ...]

    def __call__(self, features: Array) -> Array:
        hidden = features
        for weights, bias in zip(self.weights[:-1], self.biases, strict=False):
            hidden = weights @ hidden
            hidden += bias[:, None]
            np.maximum(hidden, 0, out=hidden)
        return (self.weights[-1] @ hidden)[0] + self.biases[-1][0]
