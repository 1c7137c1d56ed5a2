"""`link`, `dedupe` and `block` on Spark DataFrames."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame

from matchwell import storage
from matchwell.api.frames import free_name
from matchwell.api.options import (
    Names,
    check_numbers,
    choose_cardinality,
    choose_prior,
    column_names,
)
from matchwell.api.results import describe_blockers, describe_columns
from matchwell.api.verbs import model_to_apply
from matchwell.blocking.composite import WINDOW
from matchwell.blocking.topk import TopK
from matchwell.engine.model import Model
from matchwell.engine.planning import is_worth_planning
from matchwell.engine.task import identified, schema_for
from matchwell.errors import InputError
from matchwell.matching.boosted import Boosted, BoostedScorer
from matchwell.runtime import report
from matchwell.similarity.job import Extent
from matchwell.spark import resolving, scoring
from matchwell.spark.frames import as_data_frame
from matchwell.spark.homes import Home, settle
from matchwell.spark.loading import Reader, Rows, Source, shard
from matchwell.spark.planning import follow, plan_for
from matchwell.spark.resolving import Kept, Resolver
from matchwell.spark.sharded import Sharded
from matchwell.tables.records import Records

_ONE_MACHINE_ONLY = ("labels", "pairs", "rule", "report", "gold", "save_table")


@dataclass(frozen=True, repr=False)
class SparkResult:
    outcomes: Sharded
    columns: pl.DataFrame
    model: Model | None
    summary: str

    @cached_property
    def table(self) -> DataFrame:
        return as_data_frame(self.outcomes.rdd.map(lambda own: own.table), self.columns)

    def in_order(self) -> DataFrame:
        """The table, sorted as on one machine, which takes a shuffle."""
        place = free_name("place", self.columns.columns)

        def placed(own: resolving.Outcome) -> pl.DataFrame:
            # Lines of one left row keep the order that they have in their shard.
            lines = own.order.astype(np.int64) << 30 | np.arange(len(own.order))
            return own.table.with_columns(pl.Series(place, lines))

        columns = self.columns.with_columns(pl.Series(place, [], pl.Int64))
        return as_data_frame(self.outcomes.rdd.map(placed), columns).sort(place).drop(place)

    @property
    def matches(self) -> DataFrame:
        return self.table

    clusters = matches

    def __repr__(self) -> str:
        return self.summary


class _Job:
    """Reads the tables, and keeps what the stages share."""

    def __init__(
        self,
        frames: Sequence[DataFrame],
        id: str | None,
        columns: Names,
        ignore: Names,
        model: Model | None,
        seed: int,
    ) -> None:
        report("Reading")
        names = ["the table"] if len(frames) == 1 else ["the left table", "the right table"]
        self.sources = list(map(Source.of, frames, names))
        samples = [source.sample for source in self.sources]
        self.ids = tuple(side.column for side in identified(samples, id, model))
        for source, column in zip(self.sources, self.ids, strict=True):
            source.check_ids(column)
        self.schema = schema_for(
            samples, self.ids, column_names(columns), column_names(ignore), model
        )
        readers = [Reader.of(samples, self.schema, side) for side in range(len(samples))]
        rows, left_shards = shard(self.sources, readers)

        def read(shard: int, own: Any) -> Iterator[tuple[Rows, Records]]:
            return ((rows, readers[shard >= left_shards].records(rows.cells)) for rows in own)

        both = rows.like(rows.rdd.mapPartitionsWithIndex(read)).keep()
        self.kept = both.map(lambda own: Kept(own[0], own[1].of_row[0], own[1].blank))
        self._records = both.map(lambda own: own[1])
        self._settle = partial(settle, left_shards, model, seed)

    def homes(self, trigrams: bool) -> tuple[Sharded, Home]:
        """Every shard's home, and an emptied one."""
        report("Counting terms")

        def tokenised(records: Records) -> Records:
            records = records if trigrams else records.without_trigrams()
            _ = records.frequencies  # Made once, before the records are kept.
            return records

        homes = self._records.map(tokenised).keep().together(self._settle).keep()
        return homes, homes.first(Home.emptied)

    def finish(
        self, scores: Sharded, blank: Home, work: Any, blockers: Sequence[Any] = ()
    ) -> SparkResult:
        report("Resolving")
        empties = [source.sample.original.clear() for source in self.sources]
        resolver = Resolver(blank.layout, self.ids, empties, resolving.LARGEST_COMPONENT)
        outcomes = scores.zip(self.kept).keep().together(partial(work, resolver)).keep()
        counts: Counter[str] = sum(
            map(Counter, outcomes.collect(lambda own: own.counts)), Counter()
        )
        model, columns = outcomes.first(lambda own: (own.model, own.table.clear()))
        outcomes.release()
        sizes = [f"{sum(source.sizes):,} in {source.sample.name}" for source in self.sources]
        lines = [
            f"Rows:       {', '.join(sizes)}; {outcomes.size} shards",
            *describe_columns(self.schema),
        ]
        lines += [*describe_blockers(blockers), f"Candidates: {counts['candidates']:,}"]
        if counts["crowded"]:
            lines.append(
                f"Capped:     {counts['crowded']:,} key values, each to {WINDOW} pairs a record"
            )
        if counts["split"]:
            lines.append(
                f"Split:      {counts['split']:,} chains of over {resolver.largest:,} records, "
                "at their weakest pairs"
            )
        if model and model.one_table:
            lines.append(f"Clusters:   {counts['clusters']:,} (threshold {model.threshold:.2f})")
        elif model:
            lines.append(
                f"Matches:    {counts['matches']:,} "
                f"(threshold {model.threshold:.2f}, {model.cardinality})"
            )
        return SparkResult(outcomes, columns, model, "\n".join(lines))


def check_options(options: dict[str, Any]) -> None:
    refused = [name for name in _ONE_MACHINE_ONLY if options.get(name) is not None]
    refused += ["blocker"] * (options["blocker"] not in (None, "topk", ["topk"]))
    refused += ["matcher"] * (options.get("matcher", "boosted") != "boosted")
    if refused and refused[0] == "labels":
        raise InputError(
            "On Spark, labels come in through a model. Train one on one machine, on a part of the "
            "tables that holds the labelled rows, save it, and give that."
        )
    if refused:
        raise InputError(f"On Spark there is no choice of {refused[0]}. Leave that option out.")
    check_numbers(
        k=options["k"], seed=options["seed"], threads=None, threshold=options.get("threshold")
    )
    if options.get("save_model") is not None:
        storage.check_folder(options["save_model"])


@contextmanager
def plain_errors() -> Iterator[None]:
    """Bad input that an executor meets comes back inside Spark's own error."""
    try:
        yield
    except (Py4JJavaError, PySparkException) as error:
        _, marker, rest = str(error).rpartition("matchwell.errors.InputError: ")
        if not marker:
            raise
        raise InputError(rest.splitlines()[0]) from error


def on_spark(verb: str, options: dict[str, Any]) -> SparkResult:
    """`options` are all the arguments of the verb on one machine."""
    frames = [options[n] for n in ("left", "right", "table") if options.get(n) is not None]
    if not all(isinstance(frame, DataFrame) for frame in frames):
        raise InputError("To run on Spark, each table must be a Spark DataFrame.")
    if verb == "link" and len(frames) < 2:
        raise InputError("link needs two tables. To find the duplicates within one, use dedupe.")
    check_options(options)
    with plain_errors():
        return (_block if verb == "block" else _match)(frames, options)


def _block(frames: list[DataFrame], options: dict[str, Any]) -> SparkResult:
    blocker = TopK(k=options["k"])
    job = _Job(frames, options["id"], options["columns"], options["ignore"], None, options["seed"])
    homes, blank = job.homes(trigrams=True)
    lists = scoring.searched(homes, blank, scoring.survey(homes, blank).job.field_weights, blocker)
    return job.finish(lists.together(partial(scoring.similar, blocker)), blank, Resolver.pairs)


def _match(frames: list[DataFrame], options: dict[str, Any]) -> SparkResult:
    limit, model = choose_cardinality(options.get("cardinality", "auto")), options["model"]
    if model is not None:
        names = "allow_pickle", "columns", "ignore", "matcher", "prior", "k", "threshold"
        model = model_to_apply(model, *[options[name] for name in names], limit)  # type: ignore[call-arg]
    scorer = model.scorer if model else None
    if not isinstance(scorer, BoostedScorer | None) or (scorer and not scorer.prior.rounds):
        raise InputError("Spark runs only models of the default matcher that started from a prior.")
    matcher, blocker = (
        Boosted(prior=choose_prior(options["prior"])),
        TopK(k=model.k if model else options["k"]),
    )
    if not matcher.prior.rounds:
        raise InputError("Without labels there is nothing to learn from. Leave the prior as it is.")
    job = _Job(frames, options["id"], options["columns"], options["ignore"], model, options["seed"])

    plan, teacher = None, model or matcher
    rows = sum(sum(source.sizes) for source in job.sources)
    if (
        blocker.k is None
        and options["blocker"] is None
        and is_worth_planning(Extent(rows, rows, True), teacher)
    ):
        homes, blank = job.homes(trigrams=False)
        if is_worth_planning(blank.layout.extent, teacher):
            plan = plan_for(homes, blank, teacher)
    report("Scoring")
    if plan:
        fitted, scorer = plan.sample, plan.scorer
        scores = homes.together(partial(follow, plan.keys, plan.understudy))
    elif model:
        homes, blank = job.homes(trigrams=True)
        assert scorer and scorer.traits
        lists = scoring.searched(homes, blank, model.field_weights, blocker)
        scores = scoring.applied(lists, blocker, scorer, scorer.traits)
    else:
        homes, blank = job.homes(trigrams=True)
        surveyed = scoring.survey(homes, blank)
        lists, fitted = (
            scoring.searched(homes, blank, surveyed.job.field_weights, blocker),
            surveyed.job,
        )
        scores, scorer = scoring.fitted(lists, blocker, matcher, surveyed)

    is_fitted = model is not None
    if model is None:
        threshold = np.nan if options["threshold"] is None else options["threshold"]
        model = Model.of(fitted, scorer, threshold, limit or "n:n", limit is not None, blocker.k)
    result = job.finish(
        scores, blank, partial(_resolve, _bare(model), is_fitted), [plan.keys] if plan else []
    )
    assert result.model
    model = replace(model, threshold=result.model.threshold, cardinality=result.model.cardinality)
    if options["save_model"] is not None:
        model.save(options["save_model"])
    return replace(result, model=model)


def _bare(model: Model) -> Model:
    """Without what is large, and only scoring needs."""
    return replace(model, frequencies=None, scorer=None)  # type: ignore[arg-type]


def _resolve(model: Model, is_fitted: bool, resolver: Resolver, *given: Any) -> Any:
    return resolver.resolve(model, is_fitted, *given)
