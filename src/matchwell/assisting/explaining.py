"""Why two rows did or did not match: what decided it, what each column gave, and the rivals."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order
from scipy.special import expit

from matchwell.assisting.differences import Line, row_text, side_by_side
from matchwell.assisting.what_if import Graph, WhatIf, as_log_odds, vary_each_field
from matchwell.blocking.topk import TopK
from matchwell.engine.scoring import Scored
from matchwell.runtime import Array

Cause = Literal[
    "score", "label", "blocking", "not given", "cardinality", "cluster", "identical", "blank"
]

_RIVALS_A_ROW = 3
_LEAST_RIVAL_SCORE = 0.01  # Past a row's best rival, weaker ones are no contest.


@dataclass(frozen=True)
class Contribution:
    column: str
    log_odds: float
    """What the pair loses if both rows lose this column. Below 0, the column counts against it."""
    if_blank: float | None
    """The score without it. None where a row has nothing else; `log_odds` is then from even."""
    if_equal: float | None
    """The score if the right row had the left row's value. None unless their values differ."""


@dataclass(frozen=True)
class Rival:
    """Another candidate for one of the two rows."""

    against: Literal["left", "right"]
    """The row that it could have matched."""
    id: str
    text: str
    score: float
    match: bool


@dataclass(frozen=True)
class Salience:
    """How much a neural matcher's score hangs on one word."""

    side: Literal["left", "right"]
    column: str
    word: str
    weight: float
    """From 0 to 1, which is the pair's most salient word."""


@dataclass(frozen=True)
class Account:
    left_id: str
    right_id: str
    match: bool
    cause: Cause
    reason: str
    score: float
    """The model's own. For a pair that was labelled or never scored, worked out on asking."""
    contributions: tuple[Contribution, ...]
    """One for each compared column; none for blank rows, or identical rows of one table."""
    rivals: tuple[Rival, ...]
    through: tuple[str, ...]
    """The ids of the rows that join the two, if only those put them in one cluster."""
    lines: tuple[Line, ...]
    saliency: tuple[Salience, ...] = ()
    """Each word that the matcher read, in order. Only neural matchers have any."""


@dataclass(frozen=True)
class Explainer:
    scored: Scored
    decided: pl.DataFrame | Array
    """The `left` and `right` rows of each link, or each row's cluster."""

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.scored)

    @cached_property
    def row_of(self) -> Array:
        """A row for each record: of identical rows, one that is linked if any is."""
        records = self.scored.task.job.records
        rows = records.a_row.copy()
        for side, record in zip(("left", "right"), records.of_row, strict=False):
            if isinstance(self.decided, pl.DataFrame):
                linked = self.decided[side].to_numpy()
                rows[record[linked]] = linked
        return rows

    def explain(self, rows: Sequence[tuple[int, int]]) -> list[Account]:
        """For a few pairs of a left and a right row."""
        blank = self.scored.task.job.records.blank
        ends = [self._records(*pair) for pair in rows]
        scorable = [(a, b) for a, b in ends if a != b and not blank[a] and not blank[b]]
        what_if = dict(zip(scorable, vary_each_field(self.graph, scorable), strict=True))
        return [
            self._account(*pair, what_if.get(end)) for pair, end in zip(rows, ends, strict=True)
        ]

    def _records(self, left: int, right: int) -> tuple[int, int]:
        of_row = self.scored.task.job.records.of_row
        return int(of_row[0][left]), int(of_row[-1][right])

    def _id(self, side: int, row: int) -> str:
        return self.scored.task.ids[side].text[int(row)]

    def _matched(self, left: int, right: int) -> bool:
        if isinstance(self.decided, pl.DataFrame):
            return not self.decided.filter(left=left, right=right).is_empty()
        return bool(self.decided[left] == self.decided[right])

    def _account(self, left: int, right: int, what_if: WhatIf | None) -> Account:
        scored, task = self.scored, self.scored.task
        first, second = self._records(left, right)
        ends = np.array([first]), np.array([second])
        at, label = scored.pairs.find(*ends)[0], task.labels.pairs.find(*ends)[0]
        if what_if is None:
            score = float(not task.job.records.blank[[first, second]].any())
        elif at < 0 or label >= 0:
            score = float(expit(what_if.whole))
        else:
            score = float(scored.scores[at])
        match = self._matched(left, right)
        is_candidate = bool(at >= 0 and scored.candidate[at])
        cause, reason = self._cause(left, right, match, score, is_candidate, label)
        through = self._through(left, right) if cause == "cluster" and match else ()
        if through:
            reason += f" They are joined through {', '.join(through)}."
        return Account(
            left_id=self._id(0, left),
            right_id=self._id(1, right),
            match=match,
            cause=cause,
            reason=reason,
            score=score,
            contributions=self._contributions(score, what_if) if what_if else (),
            rivals=(*self._rivals(0, left, second), *self._rivals(1, right, first)),
            through=through,
            lines=tuple(side_by_side(task, left, right)),
            saliency=self._saliency(first, second) if what_if else (),
        )

    def _saliency(self, first: int, second: int) -> tuple[Salience, ...]:
        model = self.scored.model
        if not hasattr(model.scorer, "saliency"):
            return ()
        words = model.scorer.saliency(self.scored.task.job, first, second)
        most = max((weight for *_, weight in words), default=0) or 1
        return tuple(
            Salience("right" if side else "left", str(model.schema.fields[at]), word, weight / most)
            for side, at, word, weight in words
        )

    def _cause(
        self, left: int, right: int, match: bool, score: float, is_candidate: bool, label: int
    ) -> tuple[Cause, str]:
        task, threshold = self.scored.task, self.scored.model.threshold
        records, answers = task.job.records, task.answers
        first, second = self._records(left, right)
        low, high = sorted((left, right)) if records.one_table else (left, right)
        alone = f"The model alone gives {score:.2f}."
        if ((answers.left == low) & (answers.right == high)).any():
            return "label", f"Your label decided it. {alone}"
        if records.blank[[first, second]].any() and not match:
            return "blank", "One of the rows has nothing in the compared columns."
        if first == second:
            return "identical", "The rows are the same in every compared column."
        if label >= 0 and task.labels.matches[label] == match:
            return "label", f"Your label on rows identical to these decided it. {alone}"
        score = score if label < 0 else float(task.labels.matches[label])
        likely = score >= threshold and score > 0
        digits = 3 if abs(score - threshold) < 0.01 else 2
        relation = "reaches" if likely else "is below"
        standing = f"{score:.{digits}f}, {relation} the threshold of {threshold:.{digits}f}"
        if records.one_table and match and not (likely and is_candidate):
            why = f"Their own score, {standing}." if is_candidate else "They were not compared."
            return "cluster", f"They are in one cluster only through other rows. {why}"
        if not match and label < 0 and not (is_candidate and self._was_given(left, right)):
            would = f"As a candidate it would score {score:.2f}."
            if task.asked is not None:
                return "not given", f"It is not among the pairs that you gave. {would}"
            fix = f" {self._remedy()}" if likely else ""
            return "blocking", f"Blocking dropped this pair. {would}{fix}"
        if match or not likely:
            return "score", f"Its score, {standing}."
        if records.one_table:
            return "cluster", (
                f"Its score, {standing}, but their clusters stay apart: the other rows in them "
                "match too poorly, or a label parts them."
            )
        return "cardinality", (
            f"Its score, {standing}, but under the cardinality {self.scored.model.cardinality} "
            f"it lost: {self._winners(left, right)}."
        )

    def _remedy(self) -> str:
        if any(isinstance(blocker, TopK) for blocker in self.scored.blockers):
            return "Raise --k, or add a --rule that keeps it beside --blocker topk."
        return "Add a --rule that keeps it, or add --blocker topk."

    def _was_given(self, left: int, right: int) -> bool:
        """Given pairs are rows, so a copy of one that was given need not have been."""
        task = self.scored.task
        if task.asked is None or task.job.records.one_table:
            return True
        return bool(((task.asked[0] == left) & (task.asked[1] == right)).any())

    def _winners(self, left: int, right: int) -> str:
        assert isinstance(self.decided, pl.DataFrame)
        taken = self.decided.filter((pl.col("left") == left) | (pl.col("right") == right))
        links = taken.select("left", "right").head(_RIVALS_A_ROW).rows()
        won = [f"{self._id(0, a)} matched {self._id(1, b)}" for a, b in links]
        return " and ".join(won) or "identical rows were matched in their place"

    def _contributions(self, score: float, what_if: WhatIf) -> tuple[Contribution, ...]:
        log_odds = as_log_odds(score)

        def moved(change: float) -> float | None:
            return None if np.isnan(change) else float(expit(log_odds + change))

        fields = self.scored.model.schema.fields
        effects = np.where(np.isnan(what_if.blank), log_odds, 0 - what_if.blank)
        return tuple(
            Contribution(str(field), float(effect), moved(blank), moved(equal))
            for field, effect, blank, equal in zip(fields, effects, *what_if[1:], strict=True)
        )

    def _rivals(self, side: int, row: int, partner: int) -> list[Rival]:
        task = self.scored.task
        others, at = self.graph.partners(task.job.records.of_row[-side][row])
        rivals: list[Rival] = []
        kept = others != partner
        for other, score in zip(
            others[kept][:_RIVALS_A_ROW], self.scored.scores[at[kept]], strict=False
        ):
            if rivals and score < _LEAST_RIVAL_SCORE:
                break
            other_row = int(self.row_of[other])
            rivals.append(
                Rival(
                    against="right" if side else "left",
                    id=self._id(1 - side, other_row),
                    text=row_text(task, 1 - side, other_row),
                    score=float(score),
                    match=self._matched(*((other_row, row) if side else (row, other_row))),
                )
            )
        return rivals

    def _through(self, left: int, right: int) -> tuple[str, ...]:
        """The rows on a shortest chain of likely pairs within the cluster."""
        assert not isinstance(self.decided, pl.DataFrame)
        scored = self.scored
        members = np.unique(scored.task.job.records.of_row[0][self.decided == self.decided[left]])
        inside = self.graph.places[members][:, members].tocoo()
        at = inside.data - 1
        labelled = scored.task.labels.pairs.find(members[inside.row], members[inside.col]) >= 0
        firm = (scored.scores[at] >= scored.model.threshold) & (scored.candidate[at] | labelled)
        chains = csr_array((firm[firm], (inside.row[firm], inside.col[firm])), inside.shape)
        start, end = np.searchsorted(members, self._records(left, right))
        _, toward_end = breadth_first_order(chains, end)
        ids = []
        while (start := toward_end[start]) not in (end, -9999):  # SciPy's mark for no way on.
            ids.append(self._id(0, self.row_of[members[start]]))
        return tuple(ids)
