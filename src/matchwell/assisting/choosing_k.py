"""Raise a blocker's k until the debugger finds few lost matches (Li 2019, Section 5.6.4)."""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from matchwell.assisting.debugger.suspects import LIKELY, Suspects, find_suspects
from matchwell.assisting.debugger.verifier import ROUND, Oracle
from matchwell.engine.task import Task
from matchwell.matching.prior import Prior
from matchwell.runtime import Array, report
from matchwell.similarity.pairs import Pairs

STEPS = (1, 5, 10, 20, 50, 100, 150, 200)
CHECKED = 200
TOLERATED = 10
_ROWS_PER_LOSS = 100  # The chapter's ten would be much of all that a small table has.

_Budgeted = TypeVar("_Budgeted", bound=Any)


def choose_k(
    task: Task, blocker: _Budgeted, *, prior: Prior | None = None, oracle: Oracle | None = None
) -> _Budgeted:
    """`blocker`, a dataclass with a `k`, at the first step that loses few of the top suspects.

    The task's labels decide the pairs that they cover. `oracle` is asked about others, once each;
    without one, the prior answers.
    """
    job = task.job
    tolerated = min(TOLERATED, min(map(len, job.records.of_row)) // _ROWS_PER_LOSS)
    kept = replace(blocker, k=STEPS[0]).block(job)
    # What a greater k drops is among what the least k drops, so one search serves every step.
    suspects = find_suspects(task, kept, prior=prior)
    answers = _known_answers(suspects, oracle is None)
    for done, k in enumerate(STEPS[:-1]):
        report("Choosing k", done, len(STEPS))
        kept = replace(blocker, k=k).block(job) if done else kept
        dropped = kept.find(suspects.pairs.left, suspects.pairs.right) < 0
        top = suspects.ranked[dropped[suspects.ranked]][:CHECKED]
        if oracle is not None:
            _ask(oracle, suspects.pairs, top, answers, tolerated)
        if (answers[top] == 1).sum() <= tolerated:
            return replace(blocker, k=k)
    return replace(blocker, k=STEPS[-1])


def _known_answers(suspects: Suspects, trust_prior: bool) -> Array:
    """1, 0 or NaN for each suspect. Only a label gives a score of 1."""
    if trust_prior:
        return (suspects.scores >= LIKELY).astype(float)
    return np.where(suspects.scores == 1, 1, np.nan)


def _ask(oracle: Oracle, pairs: Pairs, top: Array, answers: Array, tolerated: int) -> None:
    """Fill in `answers` a round at a time, and spare the person once too many are lost."""
    while (answers[top] == 1).sum() <= tolerated:
        asked = np.sort(top[np.isnan(answers[top])][:ROUND])
        if not len(asked):
            return
        answers[asked] = oracle(pairs[asked])
