"""Between the user's rows and our records.

Rows that differ only in case, punctuation or an ignored column are one record to us, while another
tool may have kept a pair with one of them and lost it with the other.
"""

import numpy as np
import polars as pl

from matchwell.assisting.debugger.suspects import LIKELY, Suspects
from matchwell.engine.task import Task
from matchwell.resolving.rows import expand, identical_rows
from matchwell.similarity.pairs import Pairs

_COLUMNS = pl.Schema({"left": pl.Int32, "right": pl.Int32, "score": pl.Float32})


def given_rows(task: Task) -> pl.DataFrame:
    """The distinct `left` and `right` rows of the user's pairs. In one table, `left < right`."""
    assert task.asked is not None
    left, right = task.asked
    if task.job.records.one_table:
        ordered = Pairs.of(left, right)
        left, right = ordered.left, ordered.right
    return pl.DataFrame({"left": left, "right": right}).unique()


def kept_whole(task: Task) -> Pairs:
    """The pairs of records for which the user's pairs have every pair of rows."""
    pairs, copies = task.asked_pairs, task.job.records.copies
    assert pairs is not None
    at = pairs.find(*task.records_of(*given_rows(task).to_numpy().T))
    given = np.bincount(at[at >= 0], minlength=len(pairs))
    return pairs[given == copies[pairs.left] * copies[pairs.right]]


def lost_rows(suspects: Suspects, at_least: int) -> pl.DataFrame:
    """`left`, `right` and `score`, best first: all likely matches, and `at_least` pairs in all."""
    task, records = suspects.task, suspects.task.job.records
    best = suspects.ranked[: max(at_least, (suspects.scores >= LIKELY).sum())]
    rows = expand(records, Pairs(suspects.pairs.left[best], suspects.pairs.right[best]))
    lost = pl.DataFrame([rows.left, rows.right, suspects.scores[best][rows.pair]], _COLUMNS)
    if task.asked is None:
        return lost
    if records.one_table:
        left, right = identical_rows(records)
        lost = pl.concat([pl.DataFrame([left, right, np.ones(len(left))], _COLUMNS), lost])
    return lost.join(given_rows(task), on=["left", "right"], how="anti", maintain_order="left")
