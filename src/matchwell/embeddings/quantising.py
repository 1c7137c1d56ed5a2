"""Linear layers in 8-bit integers, which an x86 processor multiplies about twice as fast.

Rounding alone ruins ALBERT, where a few huge inputs leave no precision for the others. So inputs
are centred, scaled and then mixed by a Hadamard transform, which spreads a huge one over many, and
the weights undo all three. Each token has a scale of its own: with one for a whole batch, a text's
vector would depend on the texts beside it.
"""

import platform
from collections import defaultdict

import numpy as np
import torch
from torch import Tensor, nn
from transformers.activations import NewGELUActivation

from matchwell.runtime import Array, kernel

# AVX2 adds two products in 16 bits, so twice the product of these must stay below 32,768.
_LARGEST_WEIGHT, _LARGEST_INPUT = 90, 181
_SHORTEST_STRIDE = 24  # Mixing nearer cells than this would not fill the vector registers.


def has_int8(device: torch.device) -> bool:
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    return device.type == "cpu" and is_x86 and torch.backends.mkldnn.is_available()


@kernel
def _mix(row: Array) -> None:
    """Sums and differences of halves, of their halves, and so on. Each level doubles the square."""
    width = len(row)
    while width % 2 == 0 and width >= 2 * _SHORTEST_STRIDE:
        width //= 2
        for start in range(0, len(row), 2 * width):
            ours, theirs = row[start : start + width], row[start + width : start + 2 * width]
            for at in range(width):
                ours[at], theirs[at] = ours[at] + theirs[at], ours[at] - theirs[at]


@kernel
def _mix_rows(rows: Array) -> None:
    for row in range(len(rows)):
        _mix(rows[row])


@kernel
def _to_bytes(
    rows: Array, centre: Array, gain: Array, room: Array, bits: Array, ends: Array, out: Array
) -> None:
    """Round each mixed row between its two `ends`. `bits` is `room`, viewed as integers."""
    for row in range(len(rows)):
        for at in range(len(centre)):
            room[at] = (rows[row, at] - centre[at]) * gain[at]
        _mix(room[: len(centre)])
        # Only integers' extremes are vectorised. With a negative float's other bits flipped,
        # floats are in the same order as the integers that they spell.
        least, most = np.int32(2**31 - 1), np.int32(-(2**31))
        for at in range(len(centre)):
            key = np.int32(bits[at] ^ (bits[at] >> 31) & 0x7FFFFFFF)
            least, most = min(least, key), max(most, key)
        bits[-2] = least ^ (least >> 31) & 0x7FFFFFFF
        bits[-1] = most ^ (most >> 31) & 0x7FFFFFFF
        ends[row, 0], ends[row, 1] = room[-2], room[-1]
        low, scale = room[-2], np.float32(_LARGEST_INPUT / max(room[-1] - room[-2], 1e-30))
        for at in range(len(centre)):
            out[row, at] = np.int32((room[at] - low) * scale + np.float32(0.5))


@kernel
def _rescale(products: Array, ends: Array, totals: Array, bias: Array) -> None:
    for row in range(len(products)):
        low, step = ends[row, 0], np.float32((ends[row, 1] - ends[row, 0]) / _LARGEST_INPUT)
        for at in range(len(bias)):
            products[row, at] = products[row, at] * step + (totals[at] * low + bias[at])


class Int8Linear(nn.Module):
    def __init__(self, layer: nn.Linear, usual: Tensor) -> None:
        """`usual` are rows like those that the layer will be given."""
        super().__init__()
        weight, centre = layer.weight.detach(), usual.mean(dim=0)
        spread = usual.std(dim=0) + 0.1 * (usual - centre).std() + 1e-12
        gain = ((weight.square().mean(dim=0).sqrt() + 1e-12) / spread).sqrt()
        self.centre, self.gain = centre.numpy(), gain.numpy()
        self.bias = layer(centre).detach().numpy()

        first = np.eye(1, len(centre), dtype=np.float32)
        _mix_rows(first)
        mixed = weight / (gain * float(np.square(first).sum()))
        _mix_rows(mixed.numpy())
        self.scales = mixed.abs().amax(dim=1).clamp(min=1e-30) / _LARGEST_WEIGHT
        self.zeros = torch.zeros(len(weight), dtype=torch.int64)
        whole = (mixed / self.scales[:, None]).round()
        self.totals = (whole.sum(dim=1) * self.scales).numpy()
        self.packed = torch.ops.onednn.qlinear_prepack(whole.to(torch.int8), None)

    def forward(self, inputs: Tensor) -> Tensor:
        rows = inputs.reshape(-1, inputs.shape[-1]).contiguous().numpy()
        room, ends = np.empty(rows.shape[1] + 2, np.float32), np.empty((len(rows), 2), np.float32)
        whole = torch.empty(rows.shape, dtype=torch.uint8)
        _to_bytes(rows, self.centre, self.gain, room, room.view(np.int32), ends, whole.numpy())
        weights, output = (self.packed, self.scales, self.zeros, None), (1.0, 0, torch.float32)
        products = torch.ops.onednn.qlinear_pointwise(
            whole, 1.0, 0, *weights, *output, "none", [], ""
        )
        _rescale(products.numpy(), ends, self.totals, self.bias)
        return products.view(*inputs.shape[:-1], -1)


def quantise(network: nn.Module, sample: dict[str, Tensor]) -> None:
    """Replace the linear layers that the tokens of `sample`, a usual input, pass through."""
    seen = defaultdict(list)
    hooks = [
        layer.register_forward_pre_hook(
            lambda own, given: seen[own].append(given[0].flatten(0, -2))
        )
        for layer in network.modules()
        if type(layer) is nn.Linear
    ]
    with torch.no_grad():
        network(**sample)
    for hook in hooks:
        hook.remove()
    for name, layer in list(network.named_modules()):
        if layer in seen and len(usual := torch.cat(seen[layer])) > 1:
            network.set_submodule(name, Int8Linear(layer, usual))
        elif isinstance(layer, NewGELUActivation):
            # It differs from the exact one by far less than the rounding, and is much slower.
            network.set_submodule(name, nn.GELU())
