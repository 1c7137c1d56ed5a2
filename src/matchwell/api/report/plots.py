"""The report's four plots: what each counts."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from matchwell.api.evaluation import Evaluation, evaluate
from matchwell.api.frames import pair_frame
from matchwell.api.report.charts import Axis, Chart, Point, Tick, across, count_bars, line_chart
from matchwell.api.results import DedupeResult, LinkResult, Result
from matchwell.engine.deciding import decide_asked, decide_clusters, decide_links
from matchwell.engine.scoring import Scored
from matchwell.resolving.clustering import components
from matchwell.resolving.rows import expand, identical_rows
from matchwell.runtime import Array
from matchwell.similarity.pairs import Pairs
from matchwell.tables.table import Table

_SCORE_BINS = 20
_SIZE_STARTS = (1, 2, 3, 4, 5, 6, 11, 21, 51, 101)
_THRESHOLDS = (0.01, 0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97, 0.99)
_RANKS = (1, 2, 3, 5, 7, 10, 15, 20, 30, 50, 100, 2**31)


def score_histogram(scored: Scored) -> Chart:
    counts, edges = np.histogram(scored.scores[scored.candidate], _SCORE_BINS, (0, 1))
    tips = [f"{n:,} from {edges[at]:.2f} to {edges[at + 1]:.2f}" for at, n in enumerate(counts)]
    threshold = scored.model.threshold
    muted = (edges[:-1] + edges[1:]) / 2 < threshold
    bars, y_ticks = count_bars(counts.tolist(), tips, muted.tolist())
    x_ticks = [Tick(across(step / 5), f"{step / 5:g}") for step in range(6)]
    rule = Tick(across(threshold), f"threshold {threshold:.2f}")
    return Chart("Score", "Candidates (log scale)", x_ticks, y_ticks, bars, rule=rule)


def cluster_sizes(result: Result) -> Array:
    """Of two tables, a cluster is the rows that links connect."""
    decided = result.decided
    if isinstance(decided, pl.DataFrame):
        lefts, rights = (len(ids.text) for ids in result.scored.task.ids)
        links = Pairs.of(decided["left"].to_numpy(), decided["right"].to_numpy() + lefts)
        decided = components(lefts + rights, links)
    sizes = np.bincount(decided)
    return sizes[sizes > 0]


def size_histogram(sizes: Array) -> Chart:
    counts = np.bincount(np.searchsorted(_SIZE_STARTS, sizes, "right") - 1, minlength=5).tolist()
    names = [
        f"{start}+" if stop is None else str(start) if stop == start + 1 else f"{start}–{stop - 1}"
        for start, stop in zip(_SIZE_STARTS, (*_SIZE_STARTS[1:], None), strict=True)
    ][: len(counts)]
    tips = [f"{count:,} of size {name}" for count, name in zip(counts, names, strict=True)]
    bars, y_ticks = count_bars(counts, tips, [name == "1" for name in names])
    x_ticks = [Tick(across((at + 0.5) / len(names)), name) for at, name in enumerate(names)]
    return Chart("Rows in the cluster", "Clusters (log scale)", x_ticks, y_ticks, bars)


def _at_threshold(scored: Scored, threshold: float) -> Result:
    scored = replace(scored, model=replace(scored.model, threshold=threshold))
    if scored.model.one_table:
        return DedupeResult(scored, decide_clusters(scored))
    return LinkResult(scored, (decide_links if scored.task.asked is None else decide_asked)(scored))


def precision_recall(scored: Scored, gold: Table, reached: Evaluation) -> Chart:
    """Each point is resolved afresh, so that it is what that `--threshold` would give."""

    def point(threshold: float, found: Evaluation) -> Point:
        shares = f"precision {found.precision:.1%}, recall {found.recall:.1%}"
        return Point(found.recall, found.precision, f"Threshold {threshold:.2f}: {shares}")

    own = scored.model.threshold
    points = [
        point(cut, reached if cut == own else evaluate(_at_threshold(scored, cut), gold))
        for cut in sorted({*_THRESHOLDS, own})
    ]
    recall = Axis.of_shares("Recall", [each.x for each in points])
    precision = Axis.of_shares("Precision", [each.y for each in points])
    return line_chart(recall, precision, points, point(own, reached))


def candidate_recall(scored: Scored, gold: Table) -> list[tuple[int, float]]:
    """Candidates and their recall, keeping more and more of each record's most similar."""
    task, pairs = scored.task, scored.pairs[scored.candidate]
    records = task.job.records
    cosine = task.job.cosines(pairs.left, pairs.right)
    ends = [pairs.left, pairs.right]
    if not records.one_table:
        ends = [ends[len(records.right) < len(records.left)]]
    listed = pl.DataFrame({"record": np.concatenate(ends), "cosine": np.tile(cosine, len(ends))})
    ranks = listed.select(pl.col("cosine").rank("ordinal", descending=True).over("record"))
    rank = ranks.to_numpy().reshape(len(ends), len(pairs)).min(axis=0)
    rows = expand(records, pairs)
    bands = pl.DataFrame(
        {"left": rows.left, "right": rows.right, "band": np.searchsorted(_RANKS, rank)[rows.pair]}
    )
    if records.one_table:
        first, second = identical_rows(records)
        bands.extend(pl.DataFrame([first, second, np.zeros(len(first), np.int64)], bands.schema))
    steps, count, correct = [], 0, 0
    for band in bands.sort("band").partition_by("band", include_key=False):
        offered = pair_frame(task, band, with_cells=False)
        found = evaluate(offered, gold, id=task.ids[0].column, tables=records.tables)
        count, correct = count + len(band), correct + found.correct
        steps.append((count, correct / found.gold if found.gold else 1.0))
    return steps or [(0, 0.0)]


class AgainstGold(NamedTuple):
    name: str
    reached: Evaluation
    blocked: float
    """The recall of the candidates."""
    by_threshold: Chart
    by_candidates: Chart


def against(result: Result, gold: Table) -> AgainstGold:
    reached, steps = evaluate(result, gold), candidate_recall(result.scored, gold)
    points = [Point(n, recall, f"{n:,} candidates: recall {recall:.1%}") for n, recall in steps]
    counts, recalls = zip(*steps, strict=True)
    axes = Axis.of_counts("Candidates", counts), Axis.of_shares("Recall", recalls)
    by_threshold = precision_recall(result.scored, gold, reached)
    by_candidates = line_chart(*axes, points, points[-1])
    return AgainstGold(gold.name, reached, recalls[-1], by_threshold, by_candidates)
