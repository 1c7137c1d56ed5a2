"""AND and OR."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import polars as pl

from matchwell.blocking.rules.base import Rule
from matchwell.blocking.rules.blocks import Same
from matchwell.errors import InputError
from matchwell.runtime import Array
from matchwell.similarity.job import Job
from matchwell.similarity.join import Asked, Index, Lookup, Scope, Stored
from matchwell.similarity.pairs import Pairs

MOST_LEVELS = 40
"""Of AND inside OR inside AND. Rules are walked by recursion, which Python limits."""

_FEW_VISITS = 10  # For each record: checking so few costs less than building another index.


@dataclass(frozen=True)
class _Combination(Rule):
    parts: tuple[Rule, ...]

    effort = 3
    word: ClassVar[str]
    decisive: ClassVar[bool]
    """The answer of one part that makes the others needless."""

    def __post_init__(self) -> None:
        parts: list[Rule] = []
        for part in self.parts:
            parts += part.parts if isinstance(part, type(self)) else [part]
        object.__setattr__(self, "parts", tuple(parts))
        if len(parts) < 2 or not all(isinstance(part, Rule) for part in parts):
            raise InputError(f"{self.word} joins two or more rules, and was given {parts!r}.")
        if self.levels > MOST_LEVELS:
            raise InputError(f"AND and OR are nested over {MOST_LEVELS} deep. Flatten the rule.")

    @cached_property
    def levels(self) -> int:
        return 1 + max(p.levels if isinstance(p, _Combination) else 0 for p in self.parts)

    def holds(self, job: Job, pairs: Pairs) -> Array:
        undecided = np.arange(len(pairs))
        for part in sorted(self.parts, key=lambda part: part.effort):
            undecided = undecided[part.holds(job, pairs[undecided]) != self.decisive]
        answers = np.full(len(pairs), self.decisive)
        answers[undecided] = not self.decisive
        return answers

    def reads(self, job: Job) -> set[int]:
        return {field for part in self.parts for field in part.reads(job)}

    def __str__(self) -> str:
        texts = (f"({p})" if isinstance(p, _Combination) else str(p) for p in self.parts)
        return f" {self.word} ".join(texts)


class Or(_Combination):
    word, decisive = "OR", True

    def indexes(self, job: Job, scope: Scope) -> list[Index]:
        return [index for part in self.parts for index in part.indexes(job, scope)]


class And(_Combination):
    word, decisive = "AND", False

    def indexes(self, job: Job, scope: Scope) -> list[Index]:
        """Those of the cheapest part, within the groups that all the equalities make together."""
        others = []
        for part in sorted(self.parts, key=lambda part: part.effort):
            values = part.values(job) if isinstance(part, Same) else None
            if values is not None and values.only is not None:
                scope = scope.narrowed(values.only, values.texts)
            else:
                others.append(part)
        plans = [[_whole_groups(scope)]] if scope.keys else []
        for part in others:
            if plans and _visits(plans[0]) <= _FEW_VISITS * len(job.records):
                break
            plans = [min([*plans, part.indexes(job, scope)], key=_visits)]
        return plans[0]


def _whole_groups(scope: Scope) -> Index:
    records, key = np.arange(len(scope.group)), np.zeros(len(scope.group), np.int64)
    return Index.of(Lookup(Stored(records, key), Asked(records, key, key), pl.Series([""])), scope)


def _visits(indexes: list[Index]) -> int:
    return sum(index.visits for index in indexes)


def all_of(rules: Iterable[Rule]) -> Rule:
    parts = tuple(rules)
    return parts[0] if len(parts) == 1 else And(parts)


def any_of(rules: Iterable[Rule]) -> Rule:
    parts = tuple(rules)
    return parts[0] if len(parts) == 1 else Or(parts)
