"""`debug`: the matches that a blocker lost, why, and what would win them back."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import polars as pl

from matchwell.api.frames import pair_frame
from matchwell.api.options import (
    Blockers,
    Names,
    PathLike,
    Rules,
    check_numbers,
    choose_blockers,
    choose_prior,
)
from matchwell.api.results import describe_columns
from matchwell.api.tasks import task_of
from matchwell.assisting.debugger.proposals import Proposal, propose
from matchwell.assisting.debugger.rows import given_rows, kept_whole, lost_rows
from matchwell.assisting.debugger.suspects import LIKELY, Suspects, find_suspects
from matchwell.engine.scoring import find_candidates
from matchwell.engine.task import Task
from matchwell.errors import InputError
from matchwell.runtime import Array, running
from matchwell.similarity.pairs import Pairs
from matchwell.similarity.topk_join import MEASURES, Measure
from matchwell.tables.table import as_kind

if TYPE_CHECKING:
    from matchwell.assisting.debugger.verifier import Oracle, Verifier

_CAUSES_IN_SUMMARY = 6
_HOW_TO_ADD = (
    "Run matchwell block with one of these and add its pairs to yours, "
    "or add the rule in the tool that made them."
)


def as_oracle(ask: Callable[[Any], Iterable[bool]], task: Task) -> "Oracle":
    """Put pairs of records to the user's function as a table of rows, and check its answers."""

    def oracle(pairs: Pairs) -> Array:
        left, right = (task.job.records.a_row[end] for end in (pairs.left, pairs.right))
        shown = pair_frame(task, pl.DataFrame({"left": left, "right": right}))
        answers = np.array(list(ask(as_kind(shown, task.ids[0].table.kind))))
        if answers.shape != (len(pairs),) or not np.isin(answers, (0, 1)).all():
            raise InputError(
                f"Asked about {len(pairs)} pairs, the function answered {answers.tolist()}. "
                "It must return one True or False for each row of the table that it is given."
            )
        return answers

    return oracle


@dataclass(frozen=True, repr=False)
class DebugResult:
    found: Suspects
    top: int
    threads: int | None = None
    verified_by: "Verifier | None" = None

    @cached_property
    def _lost(self) -> pl.DataFrame:
        rows = lost_rows(self.found, self.top)
        with running(threads=self.threads):
            causes = self.found.causes.of_rows(rows["left"].to_numpy(), rows["right"].to_numpy())
        return rows.hstack(causes)

    @cached_property
    def table(self) -> pl.DataFrame:
        """What the command line writes, as a polars table whatever the input was."""
        return pair_frame(self.found.task, self._lost.head(self.top).drop("group"))

    @cached_property
    def suspects(self) -> Any:
        """`left_id, right_id, score, cause` and both rows' columns, best first."""
        return self._as_given(self.table)

    @cached_property
    def _causes(self) -> pl.DataFrame:
        likely = self._lost.filter(pl.col("score") >= LIKELY)
        groups = likely.group_by("group").agg(count=pl.len(), example=pl.col("cause").first())
        return groups.sort("count", "group", descending=[True, False]).rename({"group": "cause"})

    @cached_property
    def causes(self) -> Any:
        """`cause, count, example` over all the likely lost matches, also those below `top`."""
        return self._as_given(self._causes)

    @cached_property
    def proposals(self) -> list[Proposal]:
        """Rules, and a k, that would win back lost matches if added to the blocker."""
        with running(threads=self.threads):
            return propose(self.found)

    @cached_property
    def verifier(self) -> "Verifier":
        """What `verify` remembers. Its pairs are record numbers; `verify` shows rows and ids."""
        from matchwell.assisting.debugger.verifier import Verifier

        with running(threads=self.threads):
            return self.verified_by or Verifier(self.found)

    def verify(
        self, ask: Callable[[Any], Iterable[bool]], *, rounds: int | None = None
    ) -> "DebugResult":
        """Hand `ask` 20 suspects at a time, as a table, and learn from which it says match.

        This stops after two rounds in a row with no match, or after `rounds`. In the result,
        confirmed matches come first with a score of 1, and refuted pairs are gone. Verifying
        again goes on from there.
        """
        self.verifier.run(as_oracle(ask, self.found.task), rounds)
        found = self.verifier.suspects.settled(self.verifier.labels)
        return replace(self, found=found, verified_by=self.verifier)

    def _as_given(self, frame: pl.DataFrame) -> Any:
        return as_kind(frame, self.found.task.ids[0].table.kind)

    @cached_property
    def summary(self) -> str:
        task, kept = self.found.task, self.found.kept
        copies = task.job.records.copies
        rows = (
            copies[kept.left] @ copies[kept.right] if task.asked is None else len(given_rows(task))
        )
        lines = [
            *describe_columns(task.job.records.schema),
            f"Candidates: {rows:,}",
            f"Lost:       {self._causes['count'].sum():,} dropped pairs score {LIKELY} or more",
            f"Listed:     the best {len(self.table):,} dropped pairs",
        ]
        causes = [
            f"{count:,} {cause}" + ("" if example == cause else f" ({example})")
            for cause, count, example in self._causes.head(_CAUSES_IN_SUMMARY).rows()
        ]
        title, remedies = "Use:", [str(proposal) for proposal in self.proposals]
        if task.asked is not None and remedies:
            title, remedies = "Add:", [*remedies, _HOW_TO_ADD]
        for heading, entries in (("Why:", causes), (title, remedies)):
            lines += [f"{'' if at else heading:<12}{entry}" for at, entry in enumerate(entries)]
        return "\n".join(lines)

    def __repr__(self) -> str:
        return self.summary


def debug(
    left: object,
    right: object = None,
    *,
    pairs: object = None,
    rule: Rules = None,
    blocker: Blockers = None,
    k: int | None = None,
    top: int = 200,
    measure: str = "jaccard",
    id: str | None = None,
    columns: Names = None,
    ignore: Names = None,
    labels: object = None,
    prior: PathLike | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> DebugResult:
    """Find the likely matches, in one table or two, that a blocker drops.

    Give either the `pairs` that it kept, or the blocker itself as `rule`, `blocker` or `k`.
    The options are those of the command line. Bad input raises `InputError`.
    """
    check_numbers(k=k, seed=seed, threads=threads)
    if not isinstance(top, Integral) or top < 1:
        raise InputError(f"top is {top!r}. Use a whole number of 1 or more.")
    if measure not in MEASURES:
        raise InputError(f"Unknown measure {measure!r}. Choose from: {', '.join(MEASURES)}.")
    if (pairs is not None) == bool(rule or blocker or k):
        raise InputError(
            "Say which blocker to debug, in one way: give the pairs that it kept (--pairs), "
            "or else the blocker itself (--rule, --blocker or --k)."
        )
    make_blockers, chosen_prior = choose_blockers(blocker, rule, k, prior), choose_prior(prior)
    with running(threads=threads):
        task = task_of(
            left,
            right,
            id=id,
            columns=columns,
            ignore=ignore,
            labels=labels,
            pairs=pairs,
            seed=seed,
        )
        blockers = make_blockers(task) if pairs is None else []
        kept = find_candidates(task.job, blockers) if blockers else kept_whole(task)
        found = find_suspects(
            task, kept, blockers=blockers, prior=chosen_prior, measure=cast(Measure, measure)
        )
    return DebugResult(found, top, threads)
