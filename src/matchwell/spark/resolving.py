"""Bring each connected component of the likely pairs to one shard, and resolve it there."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from matchwell.api.frames import free_name, pair_frame, with_clusters
from matchwell.engine.deciding import decide_links
from matchwell.engine.model import Model
from matchwell.engine.scoring import Scored
from matchwell.engine.task import Task
from matchwell.resolving.clustering import cluster, components
from matchwell.resolving.linking import CLEAR, choose_threshold, infer_cardinality
from matchwell.resolving.rows import candidate_rows
from matchwell.runtime import Array
from matchwell.similarity.job import Job
from matchwell.similarity.pairs import Pairs
from matchwell.spark.crew import Crew, Layout, grouped, renumbered
from matchwell.spark.loading import Rows
from matchwell.tables.distinct import sorted_distinct
from matchwell.tables.ids import Answers, Ids
from matchwell.tables.plain import Plain
from matchwell.tables.reading import read_table
from matchwell.tables.records import assemble
from matchwell.tables.schema import Schema

LARGEST_COMPONENT = 500_000
"""Records. A larger one loses its weakest pairs until it falls apart."""


class Scores(NamedTuple):
    pairs: Pairs
    scores: Array
    crowded_keys: int = 0


class Kept(NamedTuple):
    """A shard's rows, and the record of each, counted from the shard's first."""

    rows: Rows
    of_row: Array
    is_blank: Array


class Outcome(NamedTuple):
    table: pl.DataFrame
    order: Array  # The left row behind each line.
    model: Model | None
    counts: dict[str, int]


def _stars(pairs: Pairs) -> Pairs:
    """The same components, with every record paired with the lowest of its own."""
    members = sorted_distinct(np.append(pairs.left, pairs.right))
    lowest = members[
        components(len(members), Pairs(*np.searchsorted(members, [pairs.left, pairs.right])))
    ]
    return Pairs.of(lowest, members)


def connect(crew: Crew, pairs: Pairs) -> tuple[Array, Array]:
    """For each record here the lowest that it is connected to, and how many have it as theirs."""
    first, stop = crew.layout.firsts[crew.rank : crew.rank + 2]

    def round_of(known: Pairs, is_settled: bool) -> tuple[Pairs, bool]:
        def write() -> dict:
            stars = _stars(known)
            ends = np.append(stars.left, stars.right)
            keys = {to: np.tile(stars.keys, 2)[at] for to, at in grouped(crew.layout.home(ends))}
            return {to: (keys.get(to, stars.keys[:0]), is_settled) for to in range(crew.size)}

        keys, settled = zip(*crew.exchange(write).values(), strict=True)
        return Pairs.from_keys(np.concatenate(keys)), all(settled)

    is_settled = False
    while True:
        pairs, all_settled = crew.step(partial(round_of, pairs, is_settled))
        own_left, own_right = ((first <= end) & (end < stop) for end in (pairs.left, pairs.right))
        below, above = (
            np.bincount(e - first, minlength=stop - first)
            for e in (pairs.left[own_left], pairs.right[own_right])
        )
        if all_settled:
            lowest = np.arange(first, stop, dtype=np.int32)
            lowest[pairs.right[own_right] - first] = pairs.left[own_right]
            return lowest, below + 1
        # All is settled when every record is either the centre of a star or one of its points.
        is_settled = not ((above > 1) | ((above > 0) & (below > 0))).any()


def _by_component(
    crew: Crew, found: Scores, least: float, largest: int
) -> tuple[Pairs, Array, int]:
    """The pairs within components of those that score `least`, and how many had to be split."""
    pairs, scores = found.pairs, found.scores
    likely, split = scores >= least, None
    while True:
        lowest, sizes = crew.step(partial(connect, crew, pairs[likely]))
        giants = np.concatenate(crew.gathered(lowest[sizes > largest]))
        ends = crew.looked_up(lowest, np.array([pairs.left, pairs.right]))
        split = len(giants) if split is None else split
        if not len(giants):
            break
        # A hash parts equal scores, so that a quarter goes every time.
        strength = scores + (pairs.keys * 0x9E3779B1 >> 16 & 0xFFFF) * 1e-9
        inside = likely & np.isin(ends[0], giants)
        likely = likely & ~(inside & (strength <= np.quantile(crew.pooled(strength[inside]), 0.25)))
    inside = ends[0] == ends[1]
    keys, scores = crew.sent(
        lambda: ends[0][inside] % crew.size, pairs.keys[inside], scores[inside]
    )
    return Pairs.from_keys(keys), scores[np.argsort(keys)], split


class Resolver(NamedTuple):
    layout: Layout
    ids: tuple[str | None, ...]
    empties: list[pl.DataFrame]  # Each table's columns.
    largest: int

    def _task(self, crew: Crew, kept: Kept, members: Array) -> tuple[Task, Array]:
        """The rows of some records, enough to lay out pairs, and the left ones' numbers."""

        def serve(own: Array) -> tuple[int, pl.DataFrame, Array, Array]:
            at = np.flatnonzero(np.isin(kept.of_row, own))
            records = self.layout.firsts[crew.rank] + kept.of_row[at]
            return self.layout.side(crew.rank), kept.rows.cells[at], kept.rows.numbers[at], records

        served, ids, of_row, numbers = crew.fetched(members, serve), [], [], []
        for side, (empty, column) in enumerate(zip(self.empties, self.ids, strict=True)):
            own = [(side, empty, np.empty(0, np.int64), members[:0]), *served]
            _, frames, rows, records = zip(*(each for each in own if each[0] == side), strict=True)
            order = np.argsort(np.concatenate(rows))
            numbers.append(np.concatenate(rows)[order])
            cells = pl.concat(frames, how="vertical_relaxed", rechunk=True)[order]
            if column is None:
                column = free_name("row", cells.columns)
                cells = cells.with_columns(pl.Series(column, numbers[-1]))
            ids.append(Ids(read_table(cells), column))
            of_row.append(np.searchsorted(members, np.concatenate(records)[order]).astype(np.int32))
        plain = Plain(
            np.zeros((len(members), 1), np.int32), pl.Series([""]), np.zeros(1), np.zeros(1)
        )
        job = Job(assemble(plain, (), Schema(()), of_row), np.ones(1), np.zeros(1))
        return Task(job, (ids[0], ids[-1]), Answers.none()), numbers[0]

    def pairs(self, crew: Crew, item: tuple[Scores, Kept]) -> Outcome:
        """The result of `block`."""
        (found, kept), crew.layout = item, self.layout
        first, copies = (
            self.layout.firsts[crew.rank],
            np.bincount(kept.of_row, minlength=len(kept.is_blank)),
        )
        repeated = (
            np.flatnonzero((copies > 1) & ~kept.is_blank & self.layout.extent.one_table) + first
        )
        members = sorted_distinct(np.concatenate([found.pairs.left, found.pairs.right, repeated]))
        task, numbers = self._task(crew, kept, members)
        within = Pairs(*renumbered(np.array([found.pairs.left, found.pairs.right]), members))
        rows = candidate_rows(task.job.records, within, found.scores, renumbered(repeated, members))
        table = pair_frame(task, rows, with_cells=False)
        return Outcome(table, numbers[rows["left"].to_numpy()], None, {"candidates": len(table)})

    def resolve(
        self, model: Model, is_fitted: bool, crew: Crew, item: tuple[Scores, Kept]
    ) -> Outcome:
        """The result of `link` or `dedupe`. A threshold of NaN is still to be chosen."""
        (found, kept), crew.layout = item, self.layout
        if np.isnan(model.threshold):
            model = replace(
                model, threshold=crew.step(lambda: choose_threshold(crew.pooled(found.scores)))
            )
        least = model.threshold if model.one_table else min(model.threshold, CLEAR)
        pairs, scores, split = crew.step(partial(_by_component, crew, found, least, self.largest))
        members = sorted_distinct(np.append(pairs.left, pairs.right))
        within = Pairs(*renumbered(np.array([pairs.left, pairs.right]), members))
        counts = {"candidates": len(found.pairs), "crowded": found.crowded_keys}
        counts["split"] = split * (crew.rank == 0)
        if model.one_table:
            root = crew.step(
                lambda: members[
                    cluster(len(members), within, scores, model.threshold, numbers=members)
                ]
            )
            table, counts["clusters"] = self._clusters(crew, kept, members, root)
            return Outcome(table, kept.rows.numbers, model, counts)
        if not is_fitted and not model.strict:
            model = replace(
                model, cardinality=infer_cardinality(within.left, within.right, scores, crew)
            )
        task, numbers = self._task(crew, kept, members)
        rows = decide_links(Scored(task, model, within, scores, np.ones(len(scores), bool), []))
        counts["matches"] = len(rows)
        return Outcome(pair_frame(task, rows), numbers[rows["left"].to_numpy()], model, counts)

    def _clusters(
        self, crew: Crew, kept: Kept, members: Array, root: Array
    ) -> tuple[pl.DataFrame, int]:
        first, stop = self.layout.firsts[crew.rank : crew.rank + 2]
        own, own_root = crew.sent(lambda: self.layout.home(members), members, root)
        lowest = np.arange(first, stop)
        lowest[own - first] = own_root
        is_blank = kept.is_blank[kept.of_row]
        of_row = np.where(is_blank, self.layout.firsts[-1] + kept.rows.numbers, lowest[kept.of_row])
        count = ((lowest == np.arange(first, stop)) & ~kept.is_blank).sum() + is_blank.sum()
        return with_clusters(kept.rows.cells, pl.Series(of_row)), int(count)
