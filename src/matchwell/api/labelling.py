"""`label`: ask about the pairs that teach most, and keep the answers in a file."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from threading import Lock
from typing import Any

import numpy as np
import polars as pl

from matchwell.api.options import (
    Blockers,
    Names,
    PathLike,
    Rules,
    check_numbers,
    choose_blockers,
    choose_prior,
)
from matchwell.api.tasks import task_of
from matchwell.assisting.active import ActiveLearner, Lesson
from matchwell.assisting.choosing import implied
from matchwell.assisting.estimating import Estimate
from matchwell.engine.task import Task
from matchwell.errors import InputError
from matchwell.runtime import Array, report, running
from matchwell.similarity.pairs import Pairs
from matchwell.tables.ids import identify, pair_columns, read_answers, read_pairs
from matchwell.tables.label_file import Entry, LabelFile, answers_of
from matchwell.tables.reading import read_table
from matchwell.tables.writing import check_output

_ROUND = 10
_QUEUED = 60  # Enough to keep a quick person busy while the next round is learned.
_SETTLED_OVER = 40  # Answers,
_SETTLED_CHANGE = 0.005  # and the share of the matches that they may have changed.


@dataclass(frozen=True)
class Question:
    left_row: int
    right_row: int
    score: float


class Labelling:
    """A session of questions. `retrain` may run in a thread of its own beside everything else."""

    def __init__(self, learner: ActiveLearner, file: LabelFile, threads: int | None = None) -> None:
        self.task, self.file = learner.task, file
        self.estimate: Estimate | None = None
        self._learner, self._threads = learner, threads
        self._lock, self._training = Lock(), Lock()
        self._queue: list[Question] = []
        self._current: Question | None = None
        self._history: list[tuple[int, Array]] = []
        self._changes = 0
        self.retrain()

    @property
    def answered(self) -> int:
        return len(self.file.entries)

    @property
    def matches(self) -> int:
        return sum(entry.match is True for entry in self.file.entries)

    @property
    def stale(self) -> bool:
        """Whether there are enough new answers to be worth a `retrain`."""
        return self._changes >= _ROUND or (self._changes > 0 and len(self._queue) < _ROUND)

    def _records(self, rows: list[Entry] | list[Question]) -> tuple[Array, Array]:
        left, right = (
            np.array([getattr(r, side) for r in rows], np.intp)
            for side in ("left_row", "right_row")
        )
        return self.task.records_of(left, right)

    def _with(self, entries: list[Entry]) -> Task:
        return replace(self.task, answers=answers_of(entries, self.task.job.records.one_table))

    def next(self) -> Question | None:
        """The same question until it is answered; None when there is nothing left to ask."""
        with self._lock:
            if self._current is None and self._queue:
                asked = Pairs(*self._records(self._queue))
                settled = implied(
                    len(self.task.job.records), self._with(self.file.entries).labels, asked
                )
                settled |= (
                    Pairs.of(*self._records(self.file.entries)).find(asked.left, asked.right) >= 0
                )
                self._queue = [q for q, done in zip(self._queue, settled, strict=True) if not done]
                self._current = self._queue.pop(0) if self._queue else None
            return self._current

    def answer(self, question: Question, match: bool | None) -> None:
        """Record yes, no or (None) unsure. It is on disk when this returns."""
        with self._lock:
            self.file.append(
                question.left_row, question.right_row, None if match is None else bool(match)
            )
            self._current = None
            self._changes += 1

    def undo(self) -> Question | None:
        """Take back the last answer, whose question is then the next."""
        with self._lock:
            if (entry := self.file.pop()) is None:
                return None
            if self._current:
                self._queue.insert(0, self._current)
            (at,) = self._learner.pairs.find(*self._records([entry]))
            score = float(self.lesson.scored.scores[at]) if at >= 0 else 0.5
            self._current = Question(entry.left_row, entry.right_row, score)
            self._changes += 1
            return self._current

    def retrain(self, queued: int = _QUEUED) -> None:
        with self._training, running(threads=self._threads):
            with self._lock:
                entries, self._changes = list(self.file.entries), 0
            pairs = self._learner.pairs
            scored = pairs.find(*self._records(entries)) >= 0
            learned = [entry for entry, held in zip(entries, scored, strict=True) if held]
            lesson = self._learner.learn(self._with(learned).answers)
            chosen = self._learner.questions(lesson, Pairs.of(*self._records(entries)), queued)
            left, right = self.task.job.records.a_row[[pairs.left[chosen], pairs.right[chosen]]]
            queue = list(
                map(Question, left.tolist(), right.tolist(), lesson.scored.scores[chosen].tolist())
            )
            estimate = replace(lesson.estimate, settled=self._has_settled(lesson, len(entries)))
            with self._lock:
                self.lesson, self._queue, self.estimate = lesson, queue, estimate

    def _has_settled(self, lesson: Lesson, answered: int) -> bool:
        earlier = [past for past in self._history if past[0] <= answered - _SETTLED_OVER][-1:]
        recent = [past for past in self._history if answered - _SETTLED_OVER < past[0] < answered]
        matched, rows = lesson.stakes.matched, lesson.stakes.rows
        self._history = [*earlier, *recent, (answered, matched)]
        allowed = _SETTLED_CHANGE * rows[matched].sum()
        return bool(earlier) and all(
            rows[matched != then].sum() <= allowed for _, then in self._history
        )

    def ask(self, oracle: Callable[[int, int], bool | None], budget: int) -> None:
        """Take up to `budget` more answers from a function of a left and a right row number."""
        start = self.answered
        while (given := self.answered - start) < budget:
            report("Labelling", given, budget)
            size = min(budget - given, max(2 * _ROUND, self.answered // 5))
            for _ in range(size):
                if question := self.next():
                    self.answer(question, oracle(question.left_row, question.right_row))
            if self.answered - start == given:
                return
            self.retrain(max(3 * _ROUND, self.answered // 4))

    def __repr__(self) -> str:
        counts = f"{self.answered:,} answers in {self.file.path}, {self.matches:,} of them matches"
        return f"{counts}. {self.estimate}"


def start_labelling(
    left: object,
    right: object = None,
    *,
    labels: PathLike,
    id: str | None = None,
    columns: Names = None,
    ignore: Names = None,
    k: int | None = None,
    blocker: Blockers = None,
    rule: Rules = None,
    prior: PathLike | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Labelling:
    """A session that adds to the file `labels`, starting from any answers already in it."""
    check_numbers(k=k, seed=seed, threads=threads)
    blockers, chosen = choose_blockers(blocker, rule, k, prior), choose_prior(prior)
    with running(threads=threads):
        task = task_of(left, right, id=id, columns=columns, ignore=ignore, seed=seed)
        file = LabelFile(labels, *task.ids)
        task = replace(task, answers=answers_of(file.entries, right is None))
        return Labelling(ActiveLearner(task, blockers(task), chosen), file, threads)


def gold_oracle(task: Task, gold: object) -> Callable[[int, int], bool | None]:
    """Answers from `left_id, right_id` or `id, cluster`. Labelled gold is unsure of the rest."""
    table, one_table = read_table(gold, name="the gold"), task.job.records.one_table
    names = pair_columns(table) or [table.find("cluster")]
    if names[0] and not table.cells[names[0]].count():
        raise InputError(
            f"{table.name} has nothing in its column {names[0]!r}, so every answer would be no. "
            "Give a file of the true matches."
        )
    if pair_columns(table):
        left, right = (rows.tolist() for rows in read_pairs(table, *task.ids))
        labelled = table.find("label") is not None
        answers = read_answers(table, "label") if labelled else [True] * len(left)
        known = dict(zip(zip(left, right, strict=True), answers, strict=True))
        if one_table:
            known |= {pair[::-1]: answer for pair, answer in known.items()}
        return lambda first, second: known.get((first, second), None if labelled else False)
    if not one_table or not table.find("cluster"):
        wanted = "left_id and right_id, or id and cluster" if one_table else "left_id and right_id"
        raise InputError(
            f"{table.name} needs the columns {wanted} to serve as an oracle; "
            f"it has {', '.join(table.cells.columns)}."
        )
    name = task.ids[0].column
    ids = identify(table, name if name and table.find(name) else None).text
    clusters: pl.Series = table.cells[table.column("cluster")]
    cluster = dict(zip(task.ids[0].rows(ids, table.name).tolist(), clusters, strict=True))
    return lambda first, second: (
        cluster.get(first) is not None and cluster[first] == cluster.get(second)
    )


def label(
    left: object,
    right: object = None,
    *,
    labels: PathLike,
    oracle: object,
    budget: int = 200,
    **options: Any,
) -> Labelling:
    """Add `budget` answers to the file `labels`, taking the options of `start_labelling`.

    `oracle` is a gold table, or a function from two row numbers to True, False or None.
    """
    if budget < 0:
        raise InputError(f"budget is {budget}. Use the number of answers to take.")
    check_output(labels, [oracle])
    gold = oracle if callable(oracle) else read_table(oracle, name="the gold")
    session = start_labelling(left, right, labels=labels, **options)
    session.ask(gold if callable(gold) else gold_oracle(session.task, gold), budget)
    return session
