"""A table whose clusters are known, to which rows are added and in which rows are looked up.

New rows are scored as a small job of their own, with the old rows that are most like them and
with the whole table's frequencies, so the cost follows the batch and not the table.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from matchwell.engine.model import Model
from matchwell.engine.scoring import Scored
from matchwell.engine.shards import Shard, Shards
from matchwell.errors import InputError
from matchwell.matching.protocol import Labels
from matchwell.matching.understudy import Understudy
from matchwell.resolving.growing import Batch, grow
from matchwell.runtime import Array
from matchwell.similarity.job import DEPTH, Job
from matchwell.similarity.pairs import Pairs
from matchwell.similarity.search import Neighbours, best_of
from matchwell.tables.distinct import sorted_distinct, spans
from matchwell.tables.ids import Answers
from matchwell.tables.plain import Plain, further_rows, habits, stack
from matchwell.tables.records import records_of
from matchwell.tables.table import Table
from matchwell.tables.tokens import Frequencies

_NEAREST = 5  # A new row's candidates that are always scored, and scored with each other too.


class _Meeting(NamedTuple):
    """New rows, then the old rows near them, as one job."""

    old_rows: Array
    of_row: Array  # The record of each new row, and then of each of those old rows.
    blank: Array
    pairs: Pairs
    scores: Array


@dataclass(frozen=True)
class Resolved:
    model: Model
    understudy: Understudy | None
    habits: list[bool]
    shards: Shards
    clusters: Array
    cluster_count: int
    """Numbers below this are used up, also those of clusters that were merged away."""
    answers: Answers

    @classmethod
    def of(cls, scored: Scored, clusters: Array) -> "Resolved":
        task = scored.task
        usual = habits([task.ids[0].table], scored.model.schema)
        shards, count = Shards([Shard.of(task.job)]), int(clusters.max(initial=-1)) + 1
        return cls(scored.model, scored.understudy, usual, shards, clusters, count, task.answers)

    def _job(
        self, plain: Plain, new: Frequencies | None = None, copies: Array | None = None
    ) -> Job:
        """Terms are counted over the table and the `new` rows: by default, the job's own."""
        model = self.model
        records = records_of(plain, (), model.schema, [len(plain.values)])
        if copies is not None:
            further = records.of_row[0].repeat(copies.clip(max=100) - 1)
            records = replace(records, of_row=(np.append(records.of_row[0], further),))
        known = self.shards.frequencies(records.frequencies.hashes, new or records.frequencies)
        return Job(records, model.field_weights, model.knots, known, model.seed)

    def _meet(self, new: Job, found: Neighbours, always: int = _NEAREST) -> _Meeting:
        """`found` holds rows, with the new records numbered on from the old rows."""
        old_count, new_count = len(self.shards), len(new.records)
        scorer = self.understudy or self.model.scorer
        nearly_best = (found.cosines > 0.5) & (found.cosines > 0.6 * found.cosines[:, :1])
        chosen = (found.records >= 0) & (nearly_best | (np.arange(found.records.shape[1]) < always))
        near = found.records[chosen | scorer.uses_rivals]
        old_rows = sorted_distinct(near[(near >= 0) & (near < old_count)])
        plain, copies = self.shards.take(old_rows)
        copies = np.append(new.records.copies, copies)
        job = self._job(stack([new.records.plain, *plain]), new.records.frequencies, copies)
        of_row = job.records.of_row[0][: new_count + len(old_rows)]

        place = np.where(
            found.records >= old_count,
            found.records - old_count,
            new_count + np.searchsorted(old_rows, found.records),
        )
        partner = np.where(chosen, of_row[place.clip(max=len(of_row) - 1)], -1)
        circle = np.column_stack([of_row[:new_count], partner])
        first, second = np.triu_indices(circle.shape[1], 1)
        kept = (first == 0) | (second <= _NEAREST)
        first, second = circle[:, first[kept]], circle[:, second[kept]]
        filled = (first >= 0) & (second >= 0)
        pairs = Pairs.of(first[filled], second[filled])
        scores = np.empty(0, np.float32)
        if len(pairs):
            job = replace(job, focus=sorted_distinct(np.append(pairs.left, pairs.right)))
            scores = scorer.score(job, pairs, Labels.none())
        of_row = np.append(of_row[new.records.of_row[0]], of_row[new_count:])
        return _Meeting(old_rows, of_row, job.records.blank, pairs, scores)

    def _new(self, table: Table) -> Job:
        if not self.model.schema.fields:
            raise InputError(
                "When this table was saved no column was compared, as it had no rows or only blank "
                "ones. Run dedupe on the new rows, and save that."
            )
        return self._job(further_rows(table, self.model.schema, self.habits))

    def look_up(self, table: Table) -> tuple[Array, Array, Array]:
        """Pairs of a row of `table` and a like row here, and their scores. Nothing changes."""
        new, count = self._new(table), table.cells.height
        # A record with few columns has only common words to go by, and many rows that share some.
        met = self._meet(new, self.shards.nearest(new, effort=4), always=DEPTH)
        same = np.flatnonzero(~met.blank)
        first = np.concatenate([met.pairs.left, met.pairs.right, same])
        second = np.concatenate([met.pairs.right, met.pairs.left, same])
        scores = np.concatenate([met.scores, met.scores, np.ones(len(same), np.float32)])
        pair, asking = _holders(met.of_row[:count], first)
        kept, held = _holders(met.of_row[count:], second[pair])
        return asking[kept], met.old_rows[held], scores[pair[kept]]

    def added(self, table: Table, answers: Answers) -> tuple["Resolved", Array]:
        """With the rows of `table`, and the old clusters that went into others, as rows of two.

        `answers` are all that there now are, with the new rows numbered on from the old ones.
        """
        new, old_count = self._new(table), len(self.shards)
        among = new.neighbours
        among = Neighbours(
            np.where(among.records < 0, -1, among.records + old_count), among.cosines
        )
        found = best_of([self.shards.nearest(new), among], len(new.records), DEPTH)
        met = self._meet(new, found)
        rows = np.append(old_count + np.arange(table.cells.height), met.old_rows)
        batch = Batch(rows, met.of_row, met.blank, met.pairs, met.scores)
        clusters, merges = grow(
            self.clusters, self.cluster_count, batch, answers, self.model.threshold
        )
        count = max(self.cluster_count, int(clusters.max(initial=-1)) + 1)
        grown = replace(self, clusters=clusters, cluster_count=count, answers=answers)
        return replace(grown, shards=self._with_shard(new)), merges

    def _with_shard(self, new: Job) -> Shards:
        """A shard absorbs those that are not much larger, so that their number stays small."""
        parts, size = list(self.shards.parts), len(new.records.of_row[0])
        plain = [new.records.plain._replace(values=new.records.values[new.records.of_row[0]])]
        while parts and len(parts[-1]) <= 2 * size:
            size += len(last := parts.pop())
            plain.insert(0, last.plain._replace(values=last.plain.values[last.of_row]))
        if len(plain) > 1:
            new = replace(self, shards=Shards(parts))._job(stack(plain))
        return Shards([*parts, Shard.of(new)])


def _holders(of_row: Array, records: Array) -> tuple[Array, Array]:
    """For every row whose record is among `records`: the position there, and the row."""
    order = np.argsort(of_row, kind="stable")
    first, stop = (np.searchsorted(of_row[order], records, side) for side in ("left", "right"))
    return np.arange(len(records)).repeat(stop - first), order[spans(first, stop)]
