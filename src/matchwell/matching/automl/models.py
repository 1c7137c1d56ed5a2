"""Models kept as plain arrays and text: safe to share, and applied without the automl extra."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from matchwell.matching.magellan.classifiers import decide
from matchwell.matching.trees import Trees
from matchwell.runtime import Array
from matchwell.storage import State


@dataclass(frozen=True)
class Saved:
    """A model whose state is its fields."""

    runs_code: ClassVar[bool] = False
    """Whether opening it can, so that the user must consent."""

    def state(self) -> State:
        own = {field.name: getattr(self, field.name) for field in fields(self)}
        return {"kind": type(self).__name__} | own


@dataclass(frozen=True)
class Linear(Saved):
    weights: Array
    bias: float

    def log_odds(self, vectors: Array) -> Array:
        return vectors.astype(np.float64) @ self.weights + self.bias


def radial_kernel(first: Array, second: Array) -> Array:
    """exp(-squared distance), as a matrix product, which is many times faster than `cdist`."""
    exponents = first @ second.T
    exponents *= 2
    exponents -= np.einsum("ij,ij->i", first, first)[:, None]
    exponents -= np.einsum("ij,ij->i", second, second)
    return np.exp(exponents.clip(max=0, out=exponents), out=exponents)


@dataclass(frozen=True)
class Radial(Saved):
    """A support vector machine. The kernel's width is part of `scale`."""

    centre: Array
    scale: Array
    support: Array
    weights: Array
    bias: float

    def log_odds(self, vectors: Array) -> Array:
        scaled = (vectors - self.centre) / self.scale
        return radial_kernel(scaled, self.support) @ self.weights + self.bias


@dataclass(frozen=True)
class Boosted(Saved):
    text: str

    @classmethod
    def of(cls, classifier: Any) -> "Boosted":
        # The settings at the end of the text name the thread count.
        return cls(classifier.booster_.model_to_string().partition("\nfeature_importances:")[0])

    @cached_property
    def _trees(self) -> Trees:
        return Trees((self.text,))

    def log_odds(self, vectors: Array) -> Array:
        return self._trees(vectors)


@dataclass(frozen=True)
class Forest(Saved):
    nodes: dict[str, Array]

    def log_odds(self, vectors: Array) -> Array:
        return decide("forest", self.nodes, vectors)
