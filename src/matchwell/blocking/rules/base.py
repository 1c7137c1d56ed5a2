"""What all rules share: running through an index, and refusing to when that would be too much."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import partial
from typing import ClassVar

from matchwell.blocking.rules.columns import fields_of
from matchwell.blocking.rules.keys import Key
from matchwell.errors import InputError
from matchwell.runtime import Array
from matchwell.similarity.job import Job
from matchwell.similarity.join import Check, Index, Join, Scope
from matchwell.similarity.pairs import Pairs

MOST_PAIRS = 100_000_000
MOST_VISITS = 5_000_000_000

_KEYS_NAMED = 3


class Rule(ABC):
    """A condition on two records. As a blocker, it keeps the pairs for which it holds."""

    effort: ClassVar[int] = 0
    """Ranks rules by what it costs to check a pair, so that the cheap ones go first."""

    @abstractmethod
    def holds(self, job: Job, pairs: Pairs) -> Array:
        """For each pair, whether the rule keeps it."""

    @abstractmethod
    def indexes(self, job: Job, scope: Scope) -> list[Index]:
        """Indexes that between them find every pair in `scope` that the rule keeps, or more."""

    def block(self, job: Job) -> Pairs:
        return join_within_limits(self, *self._plan(job))

    def estimate(self, job: Job) -> int:
        """How many pairs `block` gives: exact for a small job, else from a sample."""
        return Join(*self._plan(job)).estimate()

    def cost(self, job: Job) -> int:
        """How many index entries `block` looks at, which is at least the number of its pairs."""
        return sum(index.visits for index in self._plan(job)[0])

    def reads(self, job: Job) -> set[int]:
        """The positions of the matched fields that the rule looks at."""
        return set(range(len(job.records.schema.fields)))

    def _plan(self, job: Job) -> tuple[list[Index], Check]:
        # Reads every column, so that a wrong name fails at once and no two threads read the same.
        self.holds(job, Pairs.none())
        scope = Scope.whole(job.records.left, job.records.right)
        return self.indexes(job, scope), partial(self.holds, job)

    def __and__(self, other: "Rule") -> "Rule":
        from matchwell.blocking.rules.logic import And

        return And((self, other)) if isinstance(other, Rule) else NotImplemented

    def __or__(self, other: "Rule") -> "Rule":
        from matchwell.blocking.rules.logic import Or

        return Or((self, other)) if isinstance(other, Rule) else NotImplemented

    def __bool__(self) -> bool:
        raise TypeError("Python's `and` and `or` would drop one of the rules. Use & and |.")


@dataclass(frozen=True)
class Condition(Rule):
    """A rule that is written as a name, and its fields in parentheses."""

    name: ClassVar[str]

    @classmethod
    def options(cls) -> list[str]:
        return [f.name for f in fields(cls) if f.name not in ("key", "threshold", "strict")]

    def _arguments(self) -> list[str]:
        given = {option: getattr(self, option) for option in self.options()}
        return [f"{option}={value}" for option, value in given.items() if value is not None]

    def _settle(self, **checked: object) -> None:
        """Store fields in their plain types, so that equal rules print alike."""
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    def __str__(self) -> str:
        return f"{self.name}({', '.join(self._arguments())})"


@dataclass(frozen=True)
class Keyed(Condition):
    key: Key | str
    """A column's name is turned into its `Key`."""

    def __post_init__(self) -> None:
        self._settle(key=self._key)

    @property
    def _key(self) -> Key:
        return Key.of(self.key)

    def reads(self, job: Job) -> set[int]:
        return fields_of(job.records, self._key)

    def _arguments(self) -> list[str]:
        return [str(self.key), *super()._arguments()]


def join_within_limits(rule: Rule, indexes: Sequence[Index], check: Check) -> Pairs:
    join = Join(indexes, check)
    if join.visits > MOST_PAIRS and (pairs := join.estimate()) > MOST_PAIRS:
        excess = f"give about {pairs:,} pairs, over the limit of {MOST_PAIRS:,}"
    elif join.visits > MOST_VISITS:
        excess = f"have to look at {join.visits:,} pairs, over the limit of {MOST_VISITS:,}"
    else:
        return join.pairs()
    # Within one table, each pair is visited from both of its ends.
    ends = 2 if indexes[0].scope.left == indexes[0].scope.right else 1
    keys = sorted((key for index in indexes for key in index.largest(_KEYS_NAMED)), reverse=True)
    largest = ", ".join(
        f"{' + '.join(repr(part[:40]) for part in parts)} (about {visits // ends:,} pairs)"
        for visits, parts in keys[:_KEYS_NAMED]
    )
    raise InputError(
        f"The rule {rule} would {excess}. Its largest keys are {largest}. "
        "Tighten it, add an equality with AND, or empty the cells that only hold a placeholder."
    )
