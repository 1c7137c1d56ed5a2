"""Ways to pair vectors (Section 5.3.3). None holds all the scores of two tables at once."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from numbers import Real
from typing import ClassVar, Literal, NamedTuple

import numpy as np
import torch

from matchwell.embeddings import require
from matchwell.embeddings.sequences import Sequences
from matchwell.embeddings.words import check_counts, unit
from matchwell.errors import InputError
from matchwell.runtime import Array, in_chunks, report, thread_count

Metric = Literal["cosine", "euclidean"]

MOST_PAIRS = 200_000_000
"""A pairing with no k is refused beyond this, rather than left to run out of memory."""

_TILE, _GPU_TILE = (1024, 16_384), (2048, 131_072)  # 64 MB and 1 GB of scores.
_GROUP = 32
_BUCKET_PAIRS = 2_000_000
_BUCKET, _EVEN_PAIRS = 32, 1_000_000
_STAGE = "Pairing vectors"


class Found(NamedTuple):
    """Positions in the two sets of vectors: query after query, and the nearest first."""

    query: Array
    other: Array

    @classmethod
    def joined(cls, parts: Iterable["Found"]) -> "Found":
        return cls(*(np.concatenate(side, dtype=np.int32) for side in zip(*parts, strict=True)))

    @classmethod
    def ordered(cls, query: Array, other: Array, nearness: Array, k: int | None) -> "Found":
        order = np.lexsort((other, -nearness, query))
        found = cls(query[order], other[order])
        return found if k is None else found.only(found.ranks() < k)

    def only(self, kept: Array) -> "Found":
        return Found(self.query[kept], self.other[kept])

    def ranks(self) -> Array:
        counts = np.bincount(self.query)
        return np.arange(len(self.query)) - (counts.cumsum() - counts).repeat(counts)


class Pairing(ABC):
    needs_k: ClassVar[bool] = True

    @abstractmethod
    def search(
        self, queries: Array, others: Array, k: int | None, device: torch.device, seed: int = 0
    ) -> Found:
        """At most `k` of `others` for each query. Neither set is empty."""


def _check_metric(metric: str) -> None:
    if metric not in ("cosine", "euclidean"):
        raise InputError(f"Unknown metric {metric!r}. Choose from: cosine, euclidean.")


def _check_size(count: int, fix: str) -> None:
    if count > MOST_PAIRS:
        raise InputError(f"The pairing keeps more than {MOST_PAIRS:,} pairs. Set k, or {fix}.")


def _bands(
    queries: Array, others: Array, metric: Metric, device: torch.device
) -> Iterator[tuple[int, Iterator[tuple[int, torch.Tensor]]]]:
    """For each band of queries, its start and its tiles of cosines or negated squared distances."""
    height, width = _GPU_TILE if device.type == "cuda" else _TILE

    def placed(vectors: Array) -> torch.Tensor:
        return torch.as_tensor(unit(vectors) if metric == "cosine" else vectors, device=device)

    def tiles(band: torch.Tensor) -> Iterator[tuple[int, torch.Tensor]]:
        for at, block in enumerate(blocks):
            # Always float32: bfloat16 has too few digits to order near neighbours.
            tile = band @ block.T
            if metric == "euclidean":
                tile.mul_(2).sub_(band.square().sum(1, keepdim=True)).sub_(block.square().sum(1))
            yield at * width, tile

    blocks = [placed(others[start : start + width]) for start in range(0, len(others), width)]
    for start in range(0, len(queries), height):
        yield start, tiles(placed(queries[start : start + height]))
        report(_STAGE, min(start + height, len(queries)), len(queries))


def _largest(tile: torch.Tensor, k: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The k largest of each row and their columns, in no order."""
    height, width = tile.shape
    if width % _GROUP or width < 4 * k * _GROUP:
        return tile.topk(min(k, width), sorted=False)
    # They lie in the k groups with the largest maxima, and a maximum costs far less than a top-k.
    stride = width // _GROUP
    groups = tile.view(height, _GROUP, stride).amax(1).topk(k, sorted=False).indices
    columns = (groups[:, :, None] + stride * torch.arange(_GROUP, device=tile.device)).flatten(1)
    scores, at = tile.gather(1, columns).topk(k, sorted=False)
    return scores, columns.gather(1, at)


@dataclass(frozen=True, kw_only=True)
class Nearest(Pairing):
    """Each query's k nearest, exactly."""

    metric: Metric = "cosine"

    def __post_init__(self) -> None:
        _check_metric(self.metric)

    def search(
        self, queries: Array, others: Array, k: int | None, device: torch.device, seed: int = 0
    ) -> Found:
        k = min(k or len(others), len(others))
        nearest = np.empty((len(queries), k), np.int32)
        for first, tiles in _bands(queries, others, self.metric, device):
            scores, columns = [], []
            for start, tile in tiles:
                best, at = _largest(tile, k)
                scores.append(best)
                columns.append(at + start)
            found = torch.cat(columns, 1).gather(1, torch.cat(scores, 1).topk(k).indices)
            nearest[first : first + len(found)] = found.cpu().numpy()
        return Found(np.arange(len(queries), dtype=np.int32).repeat(k), nearest.ravel())


@dataclass(frozen=True)
class Threshold(Pairing):
    """The pairs with a cosine of at least `limit`, or a distance of at most `limit`."""

    needs_k = False
    limit: float
    metric: Metric = "cosine"

    def __post_init__(self) -> None:
        _check_metric(self.metric)
        least, most = (-1, 1) if self.metric == "cosine" else (0, np.inf)
        if not (isinstance(self.limit, Real) and least <= self.limit <= most):
            raise InputError(f"limit is {self.limit!r}. For {self.metric}, use {least} to {most}.")

    def search(
        self, queries: Array, others: Array, k: int | None, device: torch.device, seed: int = 0
    ) -> Found:
        least = self.limit if self.metric == "cosine" else -(self.limit**2)
        found, count = [], 0
        for first, tiles in _bands(queries, others, self.metric, device):
            parts = []
            for start, tile in tiles:
                kept = tile >= least
                if k is None:
                    _check_size(count := count + int(kept.sum()), "use a stricter limit")
                else:
                    kept &= torch.zeros_like(kept).scatter_(1, _largest(tile, k)[1], True)
                rows, columns = kept.nonzero(as_tuple=True)
                parts.append((rows + first, columns + start, tile[rows, columns]))
            query, other, nearness = (torch.cat(p).cpu().numpy() for p in zip(*parts, strict=True))
            found.append(Found.ordered(query, other, nearness, k))
        return Found.joined(found)


@dataclass(frozen=True, kw_only=True)
class LSH(Pairing):
    """The pairs that no plane separates, in any of `tables` sets of `bits` random planes.

    With a k, only each query's k nearest of those by cosine: the chapter's composite pairing.
    """

    needs_k = False
    bits: int | None = None
    """None gives buckets of up to 32 vectors on average, and of 1 in large tables."""
    tables: int = 10

    def __post_init__(self) -> None:
        check_counts(self, "tables")
        if self.bits is not None and self.bits not in range(64):
            raise InputError(f"bits is {self.bits!r}. Use a whole number from 0 to 63.")

    def search(
        self, queries: Array, others: Array, k: int | None, device: torch.device, seed: int = 0
    ) -> Found:
        queries, others = unit(queries), unit(others)
        tables = list(self._tables(queries, others, seed))
        visits = np.sum([np.append(buckets.lengths, 0)[own] for buckets, own in tables], axis=0)
        if k is None:
            _check_size(int(visits.sum()) // self.tables, "use more bits")
        ends = np.flatnonzero(np.diff(visits.cumsum() // _BUCKET_PAIRS)) + 1
        found, count = [], 0
        for band in np.split(np.arange(len(queries)), ends):
            met = [buckets.take(own[band]) for buckets, own in tables]
            keys = np.unique(np.concatenate([band[m.owners] << 32 | m.items for m in met]))
            query, other = (keys >> 32).astype(np.int32), keys.astype(np.int32)
            found.append(Found.ordered(query, other, _dots(queries, others, query, other), k))
            if k is None:
                _check_size(count := count + len(keys), "use more bits")
            report(_STAGE, int(band[-1]) + 1, len(queries))
        return Found.joined(found)

    def _bits(self, queries: int, others: int) -> int:
        """Each bit loses matches, so small tables get no more than keep their pairs affordable."""
        if self.bits is not None:
            return int(self.bits)
        buckets = max(others // _BUCKET, self.tables * queries * others // _EVEN_PAIRS)
        return min(buckets, others).bit_length()

    def _tables(
        self, queries: Array, others: Array, seed: int
    ) -> Iterator[tuple[Sequences, Array]]:
        """For each table, its buckets of `others` and each query's bucket, or -1."""
        bits = self._bits(len(queries), len(others))
        shape = (self.tables, others.shape[1], bits)
        for planes in np.random.default_rng(seed).standard_normal(shape, np.float32):
            asked, held = (
                (side @ planes > 0) @ (1 << np.arange(bits)) for side in (queries, others)
            )
            codes, sizes = np.unique(held, return_counts=True)
            at = np.searchsorted(codes, asked).clip(max=len(codes) - 1)
            yield Sequences.of(np.argsort(held), sizes), np.where(codes[at] == asked, at, -1)


def _dots(queries: Array, others: Array, query: Array, other: Array) -> Array:
    def work(chunk: slice) -> Array:
        return np.einsum("ij,ij->i", queries[query[chunk]], others[other[chunk]])

    return np.concatenate(in_chunks(work, len(query), 1024))


@dataclass(frozen=True, kw_only=True)
class Approximate(Pairing):
    """Nearly each query's k nearest, from a USearch graph. For large tables without a GPU."""

    metric: Metric = "cosine"
    effort: int = 128
    """How many vectors a search keeps in view. More is slower, and misses less."""

    def __post_init__(self) -> None:
        _check_metric(self.metric)
        check_counts(self, "effort")

    def search(
        self, queries: Array, others: Array, k: int | None, device: torch.device, seed: int = 0
    ) -> Found:
        require("usearch")
        from usearch.index import BatchMatches, Index

        k = min(k or len(others), len(others))
        index = Index(
            ndim=others.shape[1],
            metric="cos" if self.metric == "cosine" else "l2sq",
            dtype="f32",
            expansion_search=max(self.effort, 2 * k),
        )
        # Records come sorted, which makes a poor graph; a second thread makes it depend on timing.
        order = np.random.default_rng(seed).permutation(len(others))
        for start in range(0, len(order), _TILE[1]):
            keys = order[start : start + _TILE[1]]
            index.add(keys, others[keys], threads=1)
            report("Indexing vectors", start + len(keys), len(order))
        found = []
        for start in range(0, len(queries), _TILE[1]):
            band = queries[start : start + _TILE[1]]
            near = index.search(band, k, threads=thread_count())
            counts = near.counts if isinstance(near, BatchMatches) else np.array([len(near)])
            keys = np.atleast_2d(near.keys)
            held = np.arange(keys.shape[1]) < counts[:, None]
            found.append(Found(start + held.nonzero()[0], keys[held].astype(np.int32)))
            report(_STAGE, start + len(band), len(queries))
        return Found.joined(found)
