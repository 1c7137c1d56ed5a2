"""What `link` and `dedupe` return."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from matchwell.api.frames import pair_frame, with_clusters
from matchwell.api.options import Names
from matchwell.blocking.protocol import Blocker
from matchwell.blocking.topk import TopK
from matchwell.engine.model import Model
from matchwell.engine.scoring import Scored
from matchwell.runtime import Array
from matchwell.tables.schema import Schema
from matchwell.tables.table import as_kind

if TYPE_CHECKING:
    from matchwell.api.explaining import Explanation
    from matchwell.api.saved import SavedTable
    from matchwell.assisting.explaining import Explainer

DOUBTFUL_BELOW = 0.8


def describe_columns(schema: Schema) -> list[str]:
    lines = [f"Compared:   {', '.join(map(str, schema.fields)) or 'nothing'}"]
    return [*lines, f"Ignored:    {', '.join(schema.ignored)}"] if schema.ignored else lines


def describe_blockers(blockers: Sequence[Blocker]) -> list[str]:
    """Rules are spelled as `--rule` takes them, so that a learned one can be kept."""
    names = ["topk" if isinstance(blocker, TopK) else str(blocker) for blocker in blockers]
    return [] if names == ["topk"] else [f"Blocker:    {name}" for name in names]


@dataclass(frozen=True, repr=False)
class Result:
    scored: Scored

    @property
    def model(self) -> Model:
        return self.scored.model

    @property
    def table(self) -> pl.DataFrame:
        """What the command line writes, as a polars table whatever the input was."""
        raise NotImplementedError

    def _outcome(self) -> list[str]:
        raise NotImplementedError

    def _as_given(self, frame: pl.DataFrame) -> Any:
        return as_kind(frame, self.scored.task.ids[0].table.kind)

    def _row_for_row(self, frame: pl.DataFrame) -> Any:
        """A table with the first table's rows also has its pandas index."""
        index = self.scored.task.ids[0].table.index
        return self._as_given(frame) if index is None else self._as_given(frame).set_axis(index)

    @property
    def summary(self) -> str:
        task = self.scored.task
        sizes = [f"{table.cells.height:,} in {table.name}" for table in task.job.records.tables]
        lines = [f"Rows:       {', '.join(sizes)}", *describe_columns(self.model.schema)]
        if count := len(task.answers.matches):
            lines.append(f"Labels:     {count:,}, of which {task.answers.matches.sum():,} match")
            if getattr(self.model.scorer, "correction", True) is None:
                lines[-1] += "; they stand, but training needs close non-matches and matches"
        if description := getattr(self.model.scorer, "description", None):
            lines.append(f"Classifier: {description}")
        lines += describe_blockers(self.scored.blockers)
        lines.append(f"Candidates: {self.scored.candidate.sum():,}")
        return "\n".join([*lines, *self._outcome()])

    def __repr__(self) -> str:
        return self.summary

    def _repr_html_(self) -> str:
        from matchwell.api.report import notebook_view

        return notebook_view(self)

    @property
    def decided(self) -> pl.DataFrame | Array:
        """The `left` and `right` rows and `score` of each match, or each row's cluster."""
        raise NotImplementedError

    @cached_property
    def explainer(self) -> "Explainer":
        from matchwell.assisting.explaining import Explainer

        return Explainer(self.scored, self.decided)

    def explain(self, left_id: object, right_id: object) -> "Explanation":
        """Why any two rows did or did not match."""
        from matchwell.api.explaining import explain

        return explain(self.explainer, left_id, right_id)

    def report(self, path: str | os.PathLike[str], gold: object = None) -> None:
        """Write one self-contained HTML file about this run, scored against `gold` if given."""
        from matchwell.api.report import write_report

        write_report(self, path, gold)


@dataclass(frozen=True, repr=False)
class LinkResult(Result):
    rows: pl.DataFrame
    """`left` and `right` row numbers and `score`; with given pairs, `match` too."""

    @cached_property
    def table(self) -> pl.DataFrame:
        return pair_frame(self.scored.task, self.rows)

    @cached_property
    def matches(self) -> Any:
        """`left_id, right_id, score` and both rows' columns, in the kind of table given."""
        return self._as_given(self.table)

    @cached_property
    def lookup(self) -> Any:
        """Every left row, in order, with its best match or blanks, in the columns of `matches`."""
        task, links = self.scored.task, self.decided.select("left", "right", "score")
        # Equal scores go by content and then by id, so that the order of rows changes nothing.
        right = links["right"]
        ties = pl.Series(task.job.records.of_row[1]).gather(right), task.ids[1].text.gather(right)
        best = links.sort(-links["score"], *ties).unique("left", keep="first")
        rows = pl.select(left=pl.int_range(len(task.ids[0].text)).cast(links["left"].dtype))
        rows = rows.join(best, on="left", how="left", maintain_order="left")
        return self._row_for_row(pair_frame(task, rows))

    @property
    def decided(self) -> pl.DataFrame:
        return self.rows.filter("match") if "match" in self.rows.columns else self.rows

    def _outcome(self) -> list[str]:
        given, scores = "match" in self.rows.columns, self.decided["score"]
        limit = f", {self.model.cardinality}" if self.model.strict or not given else ""
        return [
            f"Matches:    {len(scores):,} (threshold {self.model.threshold:.2f}{limit})",
            f"Doubtful:   {(scores < DOUBTFUL_BELOW).sum():,} of them score below {DOUBTFUL_BELOW}",
        ]


@dataclass(frozen=True, repr=False)
class DedupeResult(Result):
    of_row: Array
    """Each row's cluster."""

    @cached_property
    def table(self) -> pl.DataFrame:
        return with_clusters(self.scored.task.ids[0].table.original, pl.Series(self.of_row))

    @cached_property
    def clusters(self) -> Any:
        """Every input row, in order, with its `cluster`, in the kind of table given."""
        return self._row_for_row(self.table)

    def merge(self, keep: Names = None, *, placeholder: str | Iterable[str] | None = None) -> Any:
        """One record for each cluster. The options are those of `matchwell.merge`."""
        from matchwell.api.merging import merge

        return merge(self, keep=keep, placeholder=placeholder)

    def save(self, folder: str | os.PathLike[str]) -> "SavedTable":
        """Keep the rows with their clusters and an index, for new rows and look-ups."""
        from matchwell.api.saved import SavedTable
        from matchwell.engine.resolved import Resolved

        rows = self.scored.task.ids[0].table.original
        saved = SavedTable(Resolved.of(self.scored, self.of_row), rows)
        saved.save(folder)
        return saved

    @property
    def decided(self) -> Array:
        return self.of_row

    def _outcome(self) -> list[str]:
        records, pairs = self.scored.task.job.records, self.scored.pairs
        cluster = np.empty(len(records), np.int64)
        cluster[records.of_row[0]] = self.of_row
        inside = cluster[pairs.left] == cluster[pairs.right]
        firmest = (records.copies > 1).astype(np.float32)
        for end in (pairs.left, pairs.right):
            np.maximum.at(firmest, end[inside], self.scored.scores[inside])
        sizes = np.bincount(self.of_row)
        matched = sizes[self.of_row] > 1
        doubtful = (matched & (firmest[records.of_row[0]] < DOUBTFUL_BELOW)).sum()
        return [
            f"Clusters:   {len(sizes):,} (threshold {self.model.threshold:.2f})",
            f"Matches:    {matched.sum():,} rows in {(sizes > 1).sum():,} clusters of two or more; "
            f"the largest has {sizes.max(initial=0):,}",
            f"Doubtful:   {doubtful:,} of those rows have no score of {DOUBTFUL_BELOW} or more",
        ]
