"""A person answering questions, on the page or in the terminal: what to show, what keys do."""

from collections.abc import Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from dataclasses import dataclass
from importlib import import_module
from threading import Lock
from typing import Literal, NamedTuple, Self

from matchwell.api.labelling import Labelling, Question
from matchwell.api.verifying import Verifying
from matchwell.assisting.differences import Line, side_by_side
from matchwell.assisting.estimating import Estimate
from matchwell.runtime import running

Action = Literal["yes", "no", "unsure", "undo"]
ANSWERS = {"yes": True, "no": False, "unsure": None}


class Shown(NamedTuple):
    ids: tuple[str, str]
    lines: Sequence[Line]
    cause: str | None
    """Why a blocker dropped the pair, if that is what is being checked."""


@dataclass(frozen=True)
class Progress:
    answered: int
    matches: int
    last: tuple[str, str, bool | None] | None
    """The ids and the answer that undo would take back."""
    estimate: Estimate | None = None
    causes: Sequence[tuple[str, int]] = ()
    advice: str = ""

    def __str__(self) -> str:
        counts = f"Answered {self.answered:,}, of which {self.matches:,} match."
        if self.estimate:
            return f"{counts} {self.estimate}"
        causes = (f"\n{count:>6,}  {cause}" for cause, count in self.causes)
        return f"{counts} {self.advice}".strip() + "".join(causes)


@dataclass(frozen=True)
class View:
    ticket: str
    """Names this question at this moment. An action counts only with the current one."""
    pair: Shown | None
    progress: Progress
    learning: bool
    """Whether asking again soon may bring a new estimate, or a pair where there was none."""
    fault: str | None


class Review:
    """Safe to share between threads. Retraining runs behind it until the `with` block ends."""

    def __init__(self, session: Labelling | Verifying) -> None:
        self.session, self.verifying = session, isinstance(session, Verifying)
        self._lock, self._trainer = Lock(), ThreadPoolExecutor(1)
        self._training: Future[None] | None = None
        self._actions, self._closing = 0, False
        # Reading the answers file back needs it, and an answer must not wait for the import.
        import_module("clevercsv")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing = True
        self._trainer.shutdown()

    def _ticket(self, question: Question | None) -> str:
        return f"{self._actions}:{question and (question.left_row, question.right_row)}"

    def act(self, ticket: str, action: Action) -> bool:
        """False, with nothing recorded, if the view that gave the ticket is out of date."""
        with self._lock:
            question = self.session.next()
            if ticket != self._ticket(question):
                return False
            if action == "undo":
                self.session.undo()
            elif question:
                self.session.answer(question, ANSWERS[action])
            self._actions += 1
            return True

    def view(self) -> View:
        with self._lock:
            # Read first: a round that ends later may bring questions that `next` did not see.
            learning = bool(self._training and not self._training.done())
            fault = self._training.exception() if self._training and not learning else None
            question = self.session.next()
            pair, progress = self._show(question) if question else None, self.progress()
            if not learning and isinstance(self.session, Labelling) and self.session.stale:
                self._training, learning = self._trainer.submit(self._retrain, self.session), True
            failed = f"Learning failed, but the answers are saved: {fault!r}" if fault else None
            return View(self._ticket(question), pair, progress, learning, failed)

    def _retrain(self, session: Labelling) -> None:
        def stop_if_closing(*_: object) -> None:
            if self._closing:
                raise CancelledError

        with running(progress=stop_if_closing):
            session.retrain()

    def _ids(self, left_row: int, right_row: int) -> tuple[str, str]:
        left, right = self.session.task.ids
        return left.text[left_row], right.text[right_row]

    def _show(self, question: Question) -> Shown:
        session, rows = self.session, (question.left_row, question.right_row)
        cause = session.cause(question) if isinstance(session, Verifying) else None
        return Shown(self._ids(*rows), side_by_side(session.task, *rows), cause)

    def progress(self) -> Progress:
        session, entries = self.session, self.session.file.entries
        counts = len(entries), sum(entry.match is True for entry in entries)
        last = (*self._ids(*entries[-1][:2]), entries[-1].match) if entries else None
        if isinstance(session, Labelling):
            settled = session.estimate and session.estimate.settled
            advice = "More answers have stopped helping." if settled else ""
            return Progress(*counts, last, estimate=session.estimate, advice=advice)
        advice = "Few lost matches are left to find." if session.verifier.finished else ""
        return Progress(*counts, last, causes=session.causes(), advice=advice)
