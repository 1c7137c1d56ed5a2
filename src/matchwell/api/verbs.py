"""`link`, `dedupe` and `block`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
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
from matchwell.engine import scoring
from matchwell.engine.deciding import decide_asked, decide_clusters, decide_links
from matchwell.engine.model import Model
from matchwell.engine.task import read_task
from matchwell.errors import InputError
from matchwell.matching.protocol import Matcher
from matchwell.resolving.rows import expand, identical_rows
from matchwell.runtime import running
from matchwell.tables.reading import read_table
from matchwell.tables.table import Kind as TableKind
from matchwell.tables.table import as_kind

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
    return _match([left, right], _links, **_options(locals()))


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
    save_model: PathLike | None = None,
    report: PathLike | None = None,
    gold: object = None,
    seed: int = 0,
    threads: int | None = None,
) -> DedupeResult:
    """Cluster the rows of `table` that are the same thing. The options are those of `link`."""
    return _match([table], _clusters, **_options(locals()))


def _links(scored: scoring.Scored) -> LinkResult:
    decide = decide_links if scored.task.asked is None else decide_asked
    return LinkResult(scored, decide(scored))


def _clusters(scored: scoring.Scored) -> DedupeResult:
    return DedupeResult(scored, decide_clusters(scored))


def _options(arguments: dict[str, Any]) -> dict[str, Any]:
    return {
        name: given for name, given in arguments.items() if name not in ("left", "right", "table")
    }


def _match(
    sources: Sequence[object],
    decide: Callable[[scoring.Scored], _Result],
    *,
    save_model: PathLike | None,
    report: PathLike | None,
    gold: object,
    threads: int | None,
    **options: Any,
) -> _Result:
    check_numbers(
        k=options["k"], seed=options["seed"], threads=threads, threshold=options["threshold"]
    )
    if save_model is not None:
        storage.check_folder(save_model)
    if report is not None:
        from matchwell.api.report import check_report_path

        check_report_path(report)
    if gold is not None:
        if report is None:
            raise InputError("Gold serves only the report. Ask for a report, or use evaluate.")
        gold = read_table(gold, name="the gold")
    with running(threads=threads):
        result = decide(_score(sources, **options))
        if report is not None:
            result.report(report, gold=gold)
    if save_model is not None:
        result.model.save(save_model)
    return result


def _score(
    sources: Sequence[object],
    *,
    columns: Names,
    ignore: Names,
    k: int | None,
    blocker: Blockers,
    rule: Rules,
    matcher: str | Matcher,
    prior: PathLike | None,
    cardinality: str = "auto",
    threshold: float | None,
    model: Model | PathLike | None,
    **inputs: Any,
) -> scoring.Scored:
    limit = choose_cardinality(cardinality)
    if inputs["pairs"] is not None and (blocker is not None or rule is not None):
        raise InputError(
            "Given pairs are decided exactly as given, so a blocker or rule would do nothing. "
            "Leave one of them out, or add the rule's pairs (from block) to the file."
        )
    if model is None:
        blockers, chosen = choose_blockers(blocker, rule, k, prior), choose_matcher(matcher, prior)
        task = read_task(
            sources, columns=column_names(columns), ignore=column_names(ignore), **inputs
        )
        return scoring.fit(task, blockers(task), chosen, threshold=threshold, cardinality=limit)
    if column_names(columns) or column_names(ignore) or prior is not None or matcher != "boosted":
        raise InputError(
            "A saved model fixes the columns, the matcher and the prior. "
            "Leave those options out, or fit a new model."
        )
    model = model if isinstance(model, Model) else Model.load(model)
    model = replace(model, k=k or model.k)
    model = model if threshold is None else replace(model, threshold=threshold)
    model = model if limit is None else replace(model, cardinality=limit, strict=True)
    blockers, task = (
        choose_blockers(blocker, rule, model.k),
        read_task(sources, model=model, **inputs),
    )
    return scoring.apply(task, blockers(task), model)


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
    left: object,
    right: object,
    *,
    id: str | None,
    columns: Names,
    ignore: Names,
    labels: object,
    k: int | None,
    blocker: Blockers,
    rule: Rules,
    seed: int,
    threads: int | None,
) -> tuple[pl.DataFrame, TableKind, str]:
    """The candidates, the kind of table that was given, and a summary."""
    check_numbers(k=k, seed=seed, threads=threads)
    blockers = choose_blockers(blocker, rule, k)
    sources = [left] if right is None else [left, right]
    with running(threads=threads):
        task = read_task(
            sources,
            id=id,
            columns=column_names(columns),
            ignore=column_names(ignore),
            labels=labels,
            seed=seed,
        )
        chosen = blockers(task)
        pairs = scoring.find_candidates(task.job, chosen)
        cosines = task.job.cosines(pairs.left, pairs.right)
    rows = expand(task.job.records, pairs)
    found = pl.DataFrame({"left": rows.left, "right": rows.right, "similarity": cosines[rows.pair]})
    if right is None:
        first, second = identical_rows(task.job.records)
        found.extend(pl.DataFrame([first, second, np.ones(len(first), np.float32)], found.schema))
    found = found.sort("left", "similarity", "right", descending=[False, True, False])
    lines = [*describe_columns(task.job.records.schema), *describe_blockers(chosen)]
    summary = "\n".join([*lines, f"Candidates: {len(found):,}"])
    return pair_frame(task, found, with_cells=False), task.ids[0].table.kind, summary
