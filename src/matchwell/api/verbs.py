"""`link`, `dedupe` and `block`."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

import polars as pl

from matchwell import storage
from matchwell.api.frames import pair_frame
from matchwell.api.options import (
    Blockers,
    Names,
    PathLike,
    Rules,
    check_numbers,
    choose_blockers,
    choose_cardinality,
    choose_matcher,
    column_names,
)
from matchwell.api.results import DedupeResult, LinkResult, describe_blockers, describe_columns
from matchwell.api.tasks import task_of
from matchwell.engine import scoring
from matchwell.engine.deciding import decide_asked, decide_clusters, decide_links
from matchwell.engine.model import Model
from matchwell.engine.planning import planned
from matchwell.errors import InputError
from matchwell.matching.protocol import Matcher
from matchwell.resolving.linking import Cardinality
from matchwell.resolving.rows import candidate_rows
from matchwell.runtime import running
from matchwell.similarity.weighing import weigh
from matchwell.tables.reading import read_table
from matchwell.tables.table import Kind as TableKind
from matchwell.tables.table import as_kind
from matchwell.tables.writing import check_apart

_OF_THE_TASK = ("left", "right", "id", "columns", "ignore", "labels", "pairs", "seed")
_INPUTS = ("left", "right", "labels", "pairs", "model")
_Result = TypeVar("_Result", LinkResult, DedupeResult)


def link(
    left: object,
    right: object,
    *,
    id: str | None = None,
    columns: Names = None,
    ignore: Names = None,
    labels: object = None,
    pairs: object = None,
    k: int | None = None,
    blocker: Blockers = None,
    rule: Rules = None,
    matcher: str | Matcher = "boosted",
    prior: PathLike | None = None,
    cardinality: str = "auto",
    threshold: float | None = None,
    model: Model | PathLike | None = None,
    allow_pickle: bool = False,
    save_model: PathLike | None = None,
    report: PathLike | None = None,
    gold: object = None,
    seed: int = 0,
    threads: int | None = None,
) -> LinkResult:
    """Find the rows of `left` and `right` that are the same thing.

    Tables, `labels` and `pairs` are paths, or pandas, polars or Arrow tables. The options are
    those of the command line. Bad input raises `InputError`.
    """
    if right is None:
        raise InputError("link needs two tables. To find the duplicates within one, use dedupe.")
    return _match(_links, **locals())


def dedupe(
    table: object,
    *,
    id: str | None = None,
    columns: Names = None,
    ignore: Names = None,
    labels: object = None,
    pairs: object = None,
    k: int | None = None,
    blocker: Blockers = None,
    rule: Rules = None,
    matcher: str | Matcher = "boosted",
    prior: PathLike | None = None,
    threshold: float | None = None,
    model: Model | PathLike | None = None,
    allow_pickle: bool = False,
    save_model: PathLike | None = None,
    report: PathLike | None = None,
    gold: object = None,
    seed: int = 0,
    threads: int | None = None,
    save_table: PathLike | None = None,
) -> DedupeResult:
    """Cluster the rows of `table` that are the same thing. The options are those of `link`."""
    options = dict(locals())
    return _match(_clusters, left=options.pop("table"), right=None, **options)


def _links(scored: scoring.Scored) -> LinkResult:
    decide = decide_links if scored.task.asked is None else decide_asked
    return LinkResult(scored, decide(scored))


def _clusters(scored: scoring.Scored) -> DedupeResult:
    return DedupeResult(scored, decide_clusters(scored))


def _match(
    decide: Callable[[scoring.Scored], _Result],
    *,
    save_model: PathLike | None,
    report: PathLike | None,
    gold: object,
    threads: int | None,
    save_table: PathLike | None = None,
    **options: Any,
) -> _Result:
    check_numbers(
        k=options["k"], seed=options["seed"], threads=threads, threshold=options["threshold"]
    )
    check_apart([report, save_model, save_table], [gold, *(options[name] for name in _INPUTS)])
    for folder in filter(None, (save_model, save_table)):
        storage.check_folder(folder)
    if report is not None:
        from matchwell.api.report import check_report_path

        check_report_path(report)
    if gold is not None:
        if report is None:
            raise InputError("Gold serves only the report. Ask for a report, or use evaluate.")
        gold = read_table(gold, name="the gold")
    with running(threads=threads):
        result = decide(_score(**options))
        if report is not None:
            result.report(report, gold=gold)
        if save_table is not None and isinstance(result, DedupeResult):
            result.save(save_table)
    if save_model is not None:
        result.model.save(save_model)
    return result


def model_to_apply(options: Mapping[str, Any], limit: Cardinality | None) -> Model:
    """The given model, with those of a verb's `options` that may override it."""
    names_columns = column_names(options["columns"]) or column_names(options["ignore"])
    if names_columns or options["prior"] is not None or options["matcher"] != "boosted":
        raise InputError(
            "A saved model fixes the columns, the matcher and the prior. "
            "Leave those options out, or fit a new model."
        )
    model, threshold = options["model"], options["threshold"]
    if not isinstance(model, Model):
        model = Model.load(model, allow_pickle=options["allow_pickle"])
    model = replace(model, k=options["k"] or model.k)
    model = model if threshold is None else replace(model, threshold=threshold)
    return model if limit is None else replace(model, cardinality=limit, strict=True)


def _score(**options: Any) -> scoring.Scored:
    blocker, rule, k, prior = (options[name] for name in ("blocker", "rule", "k", "prior"))
    limit = choose_cardinality(options.get("cardinality", "auto"))
    if options["pairs"] is not None and (blocker is not None or rule is not None):
        raise InputError(
            "Given pairs are decided exactly as given, so a blocker or rule would do nothing. "
            "Leave one of them out, or add the rule's pairs (from block) to the file."
        )
    inputs = {name: options[name] for name in _OF_THE_TASK}
    may_plan = k is None and blocker is None and rule is None
    if options["model"] is not None:
        model = model_to_apply(options, limit)
        blockers, task = choose_blockers(blocker, rule, model.k), task_of(model=model, **inputs)
        scored = planned(task, model) if may_plan and model.k is None else None
        return scored or scoring.apply(task, blockers(task), model)
    blockers, matcher = (
        choose_blockers(blocker, rule, k, prior),
        choose_matcher(options["matcher"], prior),
    )
    task, limits = (
        task_of(weighed=not may_plan, **inputs),
        {"threshold": options["threshold"], "cardinality": limit},
    )
    if may_plan:
        if scored := planned(task, matcher, **limits):
            return scored
        task = replace(task, job=weigh(task.job))
    return scoring.fit(task, blockers(task), matcher, **limits)


def block(
    left: object,
    right: object = None,
    *,
    id: str | None = None,
    columns: Names = None,
    ignore: Names = None,
    labels: object = None,
    k: int | None = None,
    blocker: Blockers = None,
    rule: Rules = None,
    seed: int = 0,
    threads: int | None = None,
) -> Any:
    """The candidate pairs of one table or two, as `left_id, right_id, similarity`."""
    candidates, kind, _ = summarised_block(**locals())
    return as_kind(candidates, kind)


def summarised_block(
    *, k: int | None, blocker: Blockers, rule: Rules, threads: int | None, **inputs: Any
) -> tuple[pl.DataFrame, TableKind, str]:
    """The candidates, the kind of table that was given, and a summary."""
    check_numbers(k=k, seed=inputs["seed"], threads=threads)
    blockers = choose_blockers(blocker, rule, k)
    with running(threads=threads):
        task = task_of(**inputs)
        chosen = blockers(task)
        pairs = scoring.find_candidates(task.job, chosen)
        cosines = task.job.cosines(pairs.left, pairs.right)
    found = candidate_rows(task.job.records, pairs, cosines)
    lines = [*describe_columns(task.job.records.schema), *describe_blockers(chosen)]
    summary = "\n".join([*lines, f"Candidates: {len(found):,}"])
    return pair_frame(task, found, with_cells=False), task.ids[0].table.kind, summary
