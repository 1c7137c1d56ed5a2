"""A frozen transformer that turns a pair of texts into one vector, at the least cost."""

import hashlib
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import polars as pl
import torch

from matchwell.embeddings import hub
from matchwell.embeddings.cache import Cache, Place
from matchwell.embeddings.devices import choose_device, has_bfloat16, seeded
from matchwell.embeddings.pace import Pace
from matchwell.embeddings.pieces import Pieces, pair_tokenizer
from matchwell.embeddings.sequences import Sequences
from matchwell.embeddings.words import compared, unit
from matchwell.errors import InputError
from matchwell.runtime import Array, in_chunks, report, running, thread_count

Precision = Literal["auto", "int8", "bfloat16", "float32"]

_RECIPE = 1  # Goes up with any change to how vectors are computed, so that kept ones go unused.
_CPU_PIECES, _GPU_PIECES = 512, 16_384  # In a batch. On a CPU, more would not stay in its cache.
_BATCHES_KEPT_AT_ONCE = 8  # For each thread.
# Any text shows which of a layer's inputs run large. It is fixed, so that vectors are too.
_SAMPLE = (
    "the old mill 14 river road springfield 555 0142 open daily from 9.30 family run since 1987",
    "blue steel kettle 1.7 l model kx 220 a study of sorting large files by j smith and m garcia",
)


def batches_of_one_length(lengths: Array, pieces: int) -> list[Array]:
    """Every position once, in batches that need no padding and hold about `pieces` items."""
    order = np.argsort(lengths, kind="stable")
    runs = np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1) if len(order) else []
    counts = (min(len(run), -(-lengths[run].sum() // pieces) or 1) for run in runs)
    return [batch for run, n in zip(runs, counts, strict=True) for batch in np.array_split(run, n)]


def _keys(sequences: Sequences, seed: int) -> Array:
    """A 64-bit hash of each sequence, the same in every job."""
    places = np.arange(len(sequences.items)) - sequences.start[sequences.owners]
    mixed = (places << 32 | sequences.items).view(np.uint64) + np.uint64(seed)
    for odd in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB, 0x9E3779B97F4A7C15):
        mixed = (mixed ^ mixed >> np.uint64(31)) * np.uint64(odd)
    totals = np.append(np.uint64(0), (mixed ^ mixed >> np.uint64(31)).cumsum())
    return (np.diff(totals[sequences.start]) + np.uint64(seed)).view(np.int64)


def _fingerprint(tokenizer: Any, network: Any) -> str:
    digest = hashlib.sha256(str(sorted(tokenizer.get_vocab().items())).encode())
    for name, weights in network.named_parameters():
        if "pooler" not in name:  # It goes unused, and is random where the files have none.
            digest.update(weights.detach().contiguous().numpy())
    return digest.hexdigest()[:16]


@dataclass(frozen=True)
class _Loaded:
    tokenizer: Any
    network: Any
    precision: Precision
    fingerprint: str


@dataclass(frozen=True, kw_only=True)
class Encoder:
    model: str
    layers: int = 1
    """How many of the last layers give their mean over the pieces, side by side."""
    apart: bool = False
    """Whether it reads each text alone and compares the two vectors, or reads both at once."""
    longest: int = 256
    precision: Precision = "auto"
    device: str | None = None
    cache: Place = True
    expected: str | None = None
    """The fingerprint that the model must still have."""

    @cached_property
    def _loaded(self) -> _Loaded:
        report("Loading the embedder")
        if self.expected and Path(self.model).is_absolute() and not Path(self.model).is_dir():
            raise InputError(
                f"This model was trained with the embedder in {self.model}, and that folder is "
                "gone. Put the embedder there again, or a link to where it is now."
            )
        device = choose_device(self.device)
        with seeded(0, device):
            own, network = hub.pretrained(self.model)
        from matchwell.embeddings.quantising import has_int8, quantise

        fingerprint, precision = _fingerprint(own, network), self.precision
        if self.expected not in (None, fingerprint):
            raise InputError(
                f"The embedder {self.model!r} is not the one that this model was trained with: "
                "its weights or its vocabulary have changed. Put the old one back, or train again."
            )
        if self.layers > (depth := network.config.num_hidden_layers):
            raise InputError(f"layers is {self.layers}, and {self.model!r} has {depth}. Use fewer.")
        if precision == "auto":
            other: Precision = "bfloat16" if has_bfloat16(device) else "float32"
            precision = "int8" if has_int8(device) else other
        network.eval().requires_grad_(False)
        if precision == "int8":
            if not has_int8(device):
                raise InputError("int8 needs an x86 CPU as the device. Leave precision out.")
            texts = (pl.Series([text]) for text in _SAMPLE)
            sample = Pieces.of(pair_tokenizer(own, network.config, 256), *texts)
            with running(threads=1), seeded(0, device):
                quantise(network, sample.inputs(np.array([0]), network))
        tokenizer = pair_tokenizer(own, network.config, self.longest)
        return _Loaded(tokenizer, network.to(device), precision, fingerprint)

    def __getstate__(self) -> dict[str, Any]:
        """For joblib's workers and saved pipelines. Packed weights cannot be pickled."""
        return asdict(self)

    @property
    def fingerprint(self) -> str:
        return self._loaded.fingerprint

    def embed(self, first: pl.Series, second: pl.Series, pace: Pace) -> Array:
        """A row for each pair of texts. `pace` counts those pairs."""
        if self.apart:
            alone = self._means(pl.concat([first, second]).to_frame(), len(first), pace)
            return compared(*np.split(unit(alone.astype(np.float32)), 2))
        return self._means(pl.DataFrame({"first": first, "second": second}), len(first), pace)

    def _means(self, texts: pl.DataFrame, pair_count: int, pace: Pace) -> Array:
        """In float16, the mean of the network's outputs for each row of one or two texts."""
        loaded, cache = self._loaded, Cache.at(self.cache)
        of_row = texts.select(pl.struct(pl.all()).rank("dense")).to_series().to_numpy() - 1
        pieces = Pieces.of(loaded.tokenizer, *texts[np.unique(of_row, return_index=True)[1]])
        recipe = f"{_RECIPE} {loaded.fingerprint} {loaded.precision} {self.layers}"
        seed = int.from_bytes(hashlib.sha256(recipe.encode()).digest()[:8])
        # Texts that differ only past the cut, or in what the model cannot spell, are one too.
        keys, distinct, of_text = np.unique(
            _keys(pieces.sequences, seed), return_index=True, return_inverse=True
        )
        vectors = np.zeros((len(keys), self.layers * loaded.network.config.hidden_size), np.float16)
        lengths = pieces.sequences.lengths[distinct]
        missing = cache.fill(keys, vectors) if cache else np.ones(len(keys), bool)
        wanted = np.flatnonzero(missing & (lengths > 0))
        worth = lengths * (pair_count / max(lengths.sum(), 1))
        pace.skipped += pair_count - worth[wanted].sum()

        def work(group: list[Array], part: slice) -> None:
            batch = group[part.start]
            vectors[batch] = self._pooled(pieces.inputs(distinct[batch], loaded.network))

        device = loaded.network.device
        on_cpu = device.type == "cpu"
        batches = batches_of_one_length(lengths[wanted], _CPU_PIECES if on_cpu else _GPU_PIECES)
        # Out of order, so that the first seconds foretell the rest.
        batches = [wanted[batches[at]] for at in np.random.default_rng(0).permutation(len(batches))]
        threads = thread_count() if on_cpu else 1
        step = _BATCHES_KEPT_AT_ONCE * threads
        pace.start()
        # A thread for each batch wastes less than threads that share one, and changes no result.
        with running(threads=1), seeded(0, device), running(threads=threads):
            for group in (batches[start : start + step] for start in range(0, len(batches), step)):
                in_chunks(partial(work, group), len(group), 1)
                done = np.concatenate(group)
                if cache:
                    cache.keep(keys[done], vectors[done])
                pace.advance(worth[done].sum())
        return vectors[of_text[of_row]]

    def _pooled(self, inputs: dict[str, torch.Tensor]) -> Array:
        network, halved = self._loaded.network, self._loaded.precision == "bfloat16"
        with torch.inference_mode(), torch.autocast(network.device.type, torch.bfloat16, halved):
            outputs = network(**inputs, output_hidden_states=self.layers > 1)
            states = outputs.hidden_states[-self.layers :] if self.layers > 1 else outputs[:1]
            return torch.cat([each.float().mean(dim=1) for each in states], dim=1).cpu().numpy()
