"""The debugger's verifier, asking one question at a time as a `Labelling` does."""

from collections import Counter
from dataclasses import replace

import numpy as np

from matchwell.api.labelling import Question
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
from matchwell.assisting.choosing import implied
from matchwell.assisting.debugger.rows import kept_whole
from matchwell.assisting.debugger.suspects import find_suspects
from matchwell.assisting.debugger.verifier import Verifier
from matchwell.engine.scoring import find_candidates
from matchwell.errors import InputError
from matchwell.runtime import running
from matchwell.similarity.pairs import Pairs
from matchwell.tables.label_file import Entry, LabelFile, answers_of
from matchwell.tables.writing import check_output


class Verifying:
    """A session of questions about pairs that a blocker dropped."""

    def __init__(self, verifier: Verifier, file: LabelFile) -> None:
        self.task, self.file, self.verifier = verifier.suspects.task, file, verifier
        self._waiting: list[Question] = []  # The last is the next to be asked.
        verifier.skip(self._records([entry for entry in file.entries if entry.match is None]))

    def _records(self, rows: list[Entry] | list[Question]) -> Pairs:
        ends = np.array([(row.left_row, row.right_row) for row in rows], np.intp).reshape(-1, 2)
        return Pairs(*self.task.records_of(*ends.T))

    def next(self) -> Question | None:
        """The same question until it is answered; None when no suspect is left."""
        records, suspects = self.task.job.records, self.verifier.suspects
        while not self._waiting and len(pairs := self.verifier.next_round()):
            # An answer that contradicted earlier ones would make the file unusable.
            known = replace(self.task, answers=answers_of(self.file.entries, records.one_table))
            settled = implied(len(records), known.labels, pairs) & records.one_table
            self.verifier.skip(pairs[settled])
            if len(pairs := pairs[~settled]):
                scores = suspects.scores[suspects.pairs.find(pairs.left, pairs.right)]
                best = scores.argmax()
                left, right = suspects.causes.row_of[[pairs.left[best], pairs.right[best]]].tolist()
                self._waiting.append(Question(left, right, float(scores[best])))
        return self._waiting[-1] if self._waiting else None

    def answer(self, question: Question, match: bool | None) -> None:
        """Record yes, no or (None) unsure. It is on disk when this returns."""
        self.file.append(question.left_row, question.right_row, match)
        self._waiting = [waiting for waiting in self._waiting if waiting != question]
        if match is None:
            self.verifier.skip(self._records([question]))
        else:
            self.verifier.answer(self._records([question]), np.array([match]))

    def undo(self) -> Question | None:
        """Take back the last answer, whose question is then the next."""
        if (entry := self.file.pop()) is None:
            return None
        self.verifier.skip(self._records([entry]))
        self._waiting.append(Question(entry.left_row, entry.right_row, 0.5))
        return self._waiting[-1]

    def cause(self, question: Question) -> str:
        """Why the blocker may have dropped this pair."""
        rows = np.array([question.left_row]), np.array([question.right_row])
        return self.verifier.suspects.causes.of_rows(*rows)[0, "group"]

    def causes(self) -> list[tuple[str, int]]:
        """The causes of the lost matches that answers have confirmed, commonest first."""
        found = self.verifier.found
        if not len(found):
            return []
        groups = self.verifier.suspects.causes.of_records(found.left, found.right)["group"]
        return Counter(groups).most_common()


def start_verifying(
    left: object,
    right: object = None,
    *,
    labels: PathLike,
    pairs: object = None,
    id: str | None = None,
    columns: Names = None,
    ignore: Names = None,
    k: int | None = None,
    blocker: Blockers = None,
    rule: Rules = None,
    prior: PathLike | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Verifying:
    """A session on the matches missing from `pairs`, or else from the blockers' candidates."""
    check_numbers(k=k, seed=seed, threads=threads)
    if pairs is not None and (blocker or rule or k):
        raise InputError(
            "The pairs already say what was kept. Leave out the blocker, rule and k, or the pairs."
        )
    chosen = choose_prior(prior)
    check_output(labels, [pairs])
    with running(threads=threads):
        task = task_of(left, right, id=id, columns=columns, ignore=ignore, pairs=pairs, seed=seed)
        file = LabelFile(labels, *task.ids)
        task = replace(task, answers=answers_of(file.entries, right is None))
        blockers = choose_blockers(blocker, rule, k, prior)(task) if pairs is None else []
        kept = find_candidates(task.job, blockers) if pairs is None else kept_whole(task)
        return Verifying(Verifier(find_suspects(task, kept, blockers=blockers, prior=chosen)), file)
