"""Say why a blocker lost a pair, knowing only which pairs it kept.

A blocker shows what it demands by what it never keeps. The field to blame is the one on which
the fewest kept pairs agree as badly as the lost pair does. Where the blocker is
known to be rules, only the fields that they read are suspected.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from matchwell.assisting.debugger.joins import Words
from matchwell.blocking.protocol import Blocker
from matchwell.blocking.rules import Rule
from matchwell.engine.task import Task
from matchwell.runtime import Array
from matchwell.similarity.comparing import (
    CONTAINED,
    GRAMS,
    MOVED,
    ONE_EDIT,
    REARRANGED,
    TWO_EDITS,
    Comparisons,
    compare,
)
from matchwell.similarity.pairs import Pairs
from matchwell.similarity.topk_join import similarities

_KEPT_SAMPLE = 5000
_SHOWN_CHARACTERS = 60
_NOTHING_DIFFERS = "no compared column differs"
_RULE_FAILS = "the rule fails, though no compared column in it differs"
_WORDING = {
    ONE_EDIT: "spelled differently",
    TWO_EDITS: "spelled differently",
    REARRANGED: "differs in spacing or word order",
    CONTAINED: "is shorter on one side",
    MOVED: "is in another column on one side",
}


class Causes:
    def __init__(self, task: Task, kept: Pairs, words: Words, blockers: Sequence[Blocker]) -> None:
        self._task, self._records = task, task.job.records
        fields = self._records.schema.fields
        suspected = {at for at, field in enumerate(fields) if field.left and field.right}
        rules = [blocker for blocker in blockers if isinstance(blocker, Rule)]
        only_rules = 0 < len(rules) == len(blockers)
        if only_rules:
            suspected &= {at for rule in rules for at in rule.reads(task.job)}
        self._unexplained = _RULE_FAILS if only_rules else _NOTHING_DIFFERS
        self._sets = {at: words.within([at]) for at in sorted(suspected)}
        self.row_of = self._records.a_row
        rows = self._kept_rows(kept)
        compared = self._compare(*rows)
        self._kept_agreement = {
            field: np.sort(self._agreement(field, *rows, compared)) for field in self._sets
        }

    def _kept_rows(self, kept: Pairs) -> tuple[Array, Array]:
        """A sample of the kept pairs: the very rows, if given, since their spelling may matter."""
        if self._task.asked is None:
            sample = kept[:: len(kept) // _KEPT_SAMPLE + 1]
            return self.row_of[sample.left], self.row_of[sample.right]
        left, right = self._task.asked
        order = np.lexsort(self._task.records_of(left, right))[:: len(left) // _KEPT_SAMPLE + 1]
        return left[order], right[order]

    def _compare(self, left_rows: Array, right_rows: Array) -> Comparisons:
        return compare(self._task.job, Pairs(*self._task.records_of(left_rows, right_rows)))

    def _cells(self, field: int, side: int, rows: Array) -> pl.Series:
        described = self._records.schema.fields[field]
        cells = self._task.ids[side].table.cells
        parts = [cells[name].gather(rows) for name in (described.left, described.right)[side]]
        return pl.select(pl.concat_str(parts, separator=" ", ignore_nulls=True)).to_series()

    def _agreement(
        self, field: int, left_rows: Array, right_rows: Array, compared: Comparisons
    ) -> Array:
        """A row for each way in which a blocker might measure agreement; lowest where missing."""
        ends = self._task.records_of(left_rows, right_rows)
        left, right = (self._records.values[end, field] for end in ends)
        numbers = np.append(self._records.numbers, np.nan)
        gap = np.nan_to_num(np.abs(numbers[left] - numbers[right]), nan=np.inf)
        as_typed = self._cells(field, 0, left_rows) == self._cells(field, 1, right_rows)
        measures = [
            as_typed.to_numpy(),
            similarities(self._sets[field], *ends, "jaccard"),
            similarities(self._sets[field], *ends, "overlap"),
            compared.fields[:, field, GRAMS],
            -gap,
        ]
        return np.where((left < 0) | (right < 0), -np.inf, np.array(measures, np.float64))

    def of_records(self, left: Array, right: Array) -> pl.DataFrame:
        return self.of_rows(self.row_of[left], self.row_of[right])

    def of_rows(self, left_rows: Array, right_rows: Array) -> pl.DataFrame:
        """Each pair's `cause`, with its values, and the `group` of like causes that it is in."""
        compared = self._compare(left_rows, right_rows)
        count = len(left_rows)
        tolerated, blamed = np.full(count, np.inf), np.full(count, -1)
        for field, kept in self._kept_agreement.items():
            agreement = self._agreement(field, left_rows, right_rows, compared)
            as_bad = [k.searchsorted(a, "right") for k, a in zip(kept, agreement, strict=True)]
            # Among fields that the blocker tolerates equally, it likelier read the telling one.
            share = np.min(as_bad, axis=0) - self._task.job.field_weights[field] / 2
            is_worst = (share < tolerated) & (agreement[0] < 1)
            tolerated[is_worst], blamed[is_worst] = share[is_worst], field
        nothing = pl.repeat(self._unexplained, count, eager=True)
        found = pl.DataFrame({"cause": nothing, "group": nothing})
        for field in np.unique(blamed[blamed >= 0]):
            worded = self._word(int(field), left_rows, right_rows, compared)
            found = pl.DataFrame(
                [new.zip_with(pl.Series(blamed == field), found[new.name]) for new in worded]
            )
        return found

    def _word(
        self, field: int, left_rows: Array, right_rows: Array, compared: Comparisons
    ) -> pl.DataFrame:
        ends = self._task.records_of(left_rows, right_rows)
        left, right = (self._records.values[end, field] for end in ends)
        name, level = str(self._records.schema.fields[field]), compared.levels[:, field]
        shares_words = similarities(self._sets[field], *ends) > 0
        sides = ["in one row"] * 2 if self._records.one_table else ["on the left", "on the right"]
        kinds = [
            ((left < 0) & (right < 0), "missing in both rows"),
            (left < 0, f"missing {sides[0]}"),
            (right < 0, f"missing {sides[1]}"),
            (left == right, "differs only in case, punctuation or format"),
            (np.full(len(left), self._records.schema.fields[field].kind != "text"), "differs"),
            *((level == known, wording) for known, wording in _WORDING.items()),
            (shares_words, "shares only some words"),
            (~shares_words, "shares no word"),
        ]
        holds, wordings = zip(*kinds, strict=True)
        frame = pl.DataFrame(
            {
                "kind": pl.Series(wordings).gather(np.argmax(holds, axis=0)),
                "missing": (left < 0) | (right < 0),
                "left": self._cells(field, 0, left_rows),
                "right": self._cells(field, 1, right_rows),
            }
        )
        group = pl.concat_str(pl.lit(name), "kind", separator=" ")
        values = pl.format("{}: {} against {}", pl.lit(name), _shown("left"), _shown("right"))
        return frame.select(cause=pl.when("missing").then(group).otherwise(values), group=group)


def _shown(column: str) -> pl.Expr:
    text = pl.col(column).str.replace_all(r"\s+", " ")
    cut = text.str.slice(0, _SHOWN_CHARACTERS - 3) + "..."
    return pl.when(text.str.len_chars() > _SHOWN_CHARACTERS).then(cut).otherwise(text)
