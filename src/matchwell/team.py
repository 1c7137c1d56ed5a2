"""What a share of a job needs to know of the other shares. On one machine there are none.

Code that needs the whole job asks its team, so the same code runs alone and on Spark. Every share
must ask the same things in the same order.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any, Literal, TypeVar

import numpy as np

from matchwell.runtime import Array

_Value = TypeVar("_Value")
Merge = Literal["sum", "best"]
Sweep = Callable[[int, Array, Array, Array, "Team"], Array]
"""From a record count, pairs and a value for each, to figures with a column per pair."""


class Team:
    size = 1
    rank = 0

    def step(self, work: Callable[[], _Value]) -> _Value:
        """Do some work whose result is worth keeping, as a share may be run again from the top."""
        return work()

    def gathered(self, own: _Value) -> list[_Value]:
        """Something small from every share, in order."""
        return [own]

    def total(self, *own: Any) -> list[Any]:
        """The sum over all shares of each number or small array."""
        return [reduce(np.add, parts) for parts in zip(*self.gathered(own), strict=True)]

    def pooled(self, scores: Array) -> Array:
        """Every share's scores, or of very many an even sample."""
        return scores

    def per_record(self, *summaries: tuple[Array, Merge]) -> list[Array]:
        """Summaries of this share's pairs, by record along the last axis, made to cover all pairs.

        A "best" summary holds a record's best scores, in falling order along the first axis.
        """
        return [summary for summary, _ in summaries]

    def strided(self, left: Array, right: Array, step: int, *features: Array) -> list[Array]:
        """The features, a column per pair, of every so many of all pairs in order."""
        return [feature[:, ::step] for feature in features]

    def swept(self, count: int, left: Array, right: Array, values: Array, work: Sweep) -> Array:
        """Run `work`, whose result depends on the order of the pairs, on long runs of them."""
        return work(count, left, right, values, self)

    def counted(self, values: Array) -> Array:
        """`values` by record, with 0 for the records that another share counts."""
        return values

    def touching(self, left: Array, right: Array, scores: Array) -> tuple[Array, Array, Array]:
        """These pairs and all others with one of this share's records. Theirs number on."""
        return left, right, scores


ALONE = Team()
