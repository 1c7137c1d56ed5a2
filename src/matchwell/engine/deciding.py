"""Turn scored pairs of records into links or clusters of rows, where the user's answers stand."""

import numpy as np
import polars as pl

from matchwell.engine.scoring import Scored
from matchwell.resolving.clustering import cluster
from matchwell.resolving.linking import Cardinality, assign, assign_loosely
from matchwell.resolving.rows import expand, number_clusters
from matchwell.runtime import Array, report

_ROWS = ["left", "right"]


def _answered(scored: Scored) -> pl.DataFrame:
    answers = scored.task.answers
    return pl.DataFrame({"left": answers.left, "right": answers.right, "answer": answers.matches})


def _precedence(scored: Scored) -> tuple[Array, ...]:
    """Among identical rows only one may win. Their ids decide, so that row order does not."""
    return tuple(ids.text.rank("ordinal").to_numpy() for ids in scored.task.ids)


def _limited(scored: Scored, links: pl.DataFrame, cardinality: Cardinality) -> pl.DataFrame:
    """Distinct `links` under a hard limit, which only the user's own answers may break."""
    sure = _answered(scored).filter("answer")
    taken = np.zeros(len(links), bool)
    for side, partners in zip(_ROWS, cardinality.split(":")[::-1], strict=True):
        taken |= (partners == "1") & np.isin(links[side].to_numpy(), sure[side].to_numpy())
    links = links.filter(~taken)
    ends = [
        np.lexsort((order, of_row)).argsort()[links[side].to_numpy()]
        for side, of_row, order in zip(
            _ROWS, scored.task.job.records.of_row, _precedence(scored), strict=True
        )
    ]
    order = np.lexsort(ends[::-1])
    gains = links["score"].to_numpy()[order] - scored.model.threshold
    return links[order[assign(ends[0][order], ends[1][order], gains, cardinality)]]


def linked_records(scored: Scored) -> Array:
    """Which pairs of records match. A cardinality that the user set is applied later, to rows."""
    model, pairs, scores = scored.model, scored.pairs, scored.scores
    answered = scored.task.labels.pairs.find(pairs.left, pairs.right) >= 0
    linked = (scored.candidate | answered) & (scores >= model.threshold) & (scores > 0)
    if not model.strict:
        likely = pairs[linked]
        linked[linked] = assign_loosely(
            likely.left, likely.right, scores[linked], model.threshold, model.cardinality
        )
    return linked


def decide_links(scored: Scored) -> pl.DataFrame:
    """The matches, as `left` row, `right` row and `score`, in the order of the left table."""
    report("Resolving")
    model, records, linked = scored.model, scored.task.job.records, linked_records(scored)
    pairs, scores = scored.pairs[linked], scored.scores[linked]
    if model.strict:
        lefts, rights = model.cardinality.split(":")
        single = rights == "1", lefts == "1"
        rows = expand(records, pairs, single=single, precedence=_precedence(scored))
    else:
        rows = expand(records, pairs)
    links = pl.DataFrame({"left": rows.left, "right": rows.right, "score": scores[rows.pair]})
    answers = _answered(scored)
    links = links.join(answers, on=_ROWS, how="anti")
    if model.strict:
        links = _limited(scored, links, model.cardinality)
    sure = answers.filter("answer").select(*_ROWS, score=pl.lit(1, pl.Float32))
    return pl.concat([links, sure]).sort("left", "score", "right", descending=[False, True, False])


def decide_asked(scored: Scored) -> pl.DataFrame:
    """Each pair that the user gave, in order, as `left` row, `right` row, `score` and `match`."""
    assert scored.task.asked is not None
    left, right = scored.task.asked
    scores = scored.scores[scored.pairs.find(*scored.task.records_of(left, right))]
    asked = pl.DataFrame({"left": left, "right": right, "score": scores})
    asked = asked.join(_answered(scored), on=_ROWS, how="left", maintain_order="left")
    likely = (pl.col("score") >= scored.model.threshold) & (pl.col("score") > 0)
    links = asked.filter(likely & pl.col("answer").is_null()).unique(_ROWS).drop("answer")
    if scored.model.strict:
        links = _limited(scored, links, scored.model.cardinality)
    links = links.select(*_ROWS, match=True).head(len(links))
    return asked.join(links, on=_ROWS, how="left", maintain_order="left").select(
        *_ROWS,
        score=pl.coalesce(pl.col("answer").cast(pl.Float32), "score"),
        match=pl.coalesce("answer", "match", False),
    )


def cluster_records(scored: Scored) -> Array:
    """For each record, the lowest record of its cluster."""
    records, labels = scored.task.job.records, scored.task.labels
    return cluster(
        len(records),
        scored.pairs[scored.candidate],
        scored.scores[scored.candidate],
        scored.model.threshold,
        same=labels.pairs[labels.matches],
        different=labels.pairs[~labels.matches],
    )


def decide_clusters(scored: Scored) -> Array:
    """Each row's cluster."""
    report("Resolving")
    return number_clusters(scored.task.job.records, cluster_records(scored))
