"""`link`, `dedupe` and `block` on Spark DataFrames."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame

from matchwell import storage
from matchwell.api.options import (
    check_numbers,
    choose_cardinality,
    choose_prior,
)
from matchwell.api.verbs import model_to_apply
from matchwell.blocking.topk import TopK
from matchwell.engine.model import Model
from matchwell.engine.planning import is_worth_planning
from matchwell.errors import InputError
from matchwell.matching.boosted import Boosted, BoostedScorer
from matchwell.runtime import report
from matchwell.similarity.job import Extent
from matchwell.spark import scoring
from matchwell.spark.job import ShardedJob
from matchwell.spark.planning import follow, plan_for
from matchwell.spark.resolving import Resolver
from matchwell.spark.result import SparkResult

_ONE_MACHINE_ONLY = ("labels", "pairs", "rule", "report", "gold", "save_table")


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
    job = ShardedJob(
        frames, options["id"], options["columns"], options["ignore"], None, options["seed"]
    )
    homes, blank = job.homes(trigrams=True)
    lists = scoring.searched(homes, blank, scoring.survey(homes, blank).job.field_weights, blocker)
    return job.finish(lists.together(partial(scoring.similar, blocker)), blank, Resolver.pairs)


def _match(frames: list[DataFrame], options: dict[str, Any]) -> SparkResult:
    limit, model = choose_cardinality(options.get("cardinality", "auto")), options["model"]
    if model is not None:
        model = model_to_apply(options, limit)
    scorer = model.scorer if model else None
    if not isinstance(scorer, BoostedScorer | None) or (scorer and not scorer.prior.rounds):
        raise InputError("Spark runs only models of the default matcher that started from a prior.")
    matcher, blocker = (
        Boosted(prior=choose_prior(options["prior"])),
        TopK(k=model.k if model else options["k"]),
    )
    if not matcher.prior.rounds:
        raise InputError("Without labels there is nothing to learn from. Leave the prior as it is.")
    job = ShardedJob(
        frames, options["id"], options["columns"], options["ignore"], model, options["seed"]
    )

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
