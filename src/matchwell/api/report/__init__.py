"""A result as HTML: a report in one file that loads nothing, and a short view for notebooks."""

import os
from pathlib import Path

import polars as pl

from matchwell import __version__
from matchwell.api.options import PathLike
from matchwell.api.report.rendering import render
from matchwell.api.results import Result, describe_columns
from matchwell.errors import InputError
from matchwell.runtime import report
from matchwell.tables.atomic import replacing
from matchwell.tables.reading import read_table
from matchwell.tables.spelling import spell_frame

_NOTEBOOK_ROWS = 8


def check_report_path(path: PathLike) -> None:
    """Refuse a path that is unusable, or that could be a table's, before any time is spent."""
    target = Path(os.path.realpath(path))
    if target.suffix.lower() not in (".html", ".htm") or target.is_dir():
        raise InputError(f"Cannot write the report to {path}. Give a file name that ends in .html.")
    if not target.parent.is_dir():
        raise InputError(
            f"Cannot write {path}: there is no folder {target.parent}. Create it first."
        )


def _figures(result: Result) -> list[tuple[str, str]]:
    scored, decided = result.scored, result.decided
    heights = [f"{table.cells.height:,}" for table in scored.task.job.records.tables]
    if isinstance(decided, pl.DataFrame):
        outcome = [("Matches", f"{len(decided):,}")]
    else:
        clusters = pl.Series(decided).n_unique()
        outcome = [("Clusters", f"{clusters:,}"), ("Duplicates", f"{len(decided) - clusters:,}")]
    figures = [
        *outcome,
        ("Rows", " and ".join(heights)),
        ("Candidates", f"{scored.candidate.sum():,}"),
        ("Threshold", f"{scored.model.threshold:.2f}"),
    ]
    if not scored.model.one_table and (scored.model.strict or scored.task.asked is None):
        figures.append(("Cardinality", scored.model.cardinality))
    if labels := len(scored.task.answers.matches):
        figures.append(("Labels", f"{labels:,}"))
    return figures


def notebook_view(result: Result) -> str:
    table = result.table
    if result.model.one_table:
        # The first rows of a table seldom show a duplicate.
        repeated = table.filter(pl.col("cluster").is_duplicated())
        table = repeated.sort("cluster", maintain_order=True) if len(repeated) else table
    return render(
        "notebook.html",
        figures=_figures(result),
        columns=describe_columns(result.model.schema),
        shown=spell_frame(table.head(_NOTEBOOK_ROWS)),
        total=result.table.height,
        attribute="clusters" if result.model.one_table else "matches",
    )


def write_report(result: Result, path: PathLike, gold: object = None) -> None:
    # A notebook's view should not wait for the debugger to be imported.
    from matchwell.api.report import doubts, plots

    check_report_path(path)
    report("Writing the report")
    scored, model = result.scored, result.model
    against = None if gold is None else plots.against(result, read_table(gold, name="the gold"))
    sizes = plots.cluster_sizes(result)
    page = render(
        "report.html",
        version=__version__,
        tables=[table.name for table in scored.task.job.records.tables],
        figures=_figures(result),
        fields=list(zip(model.schema.fields, model.field_weights.tolist(), strict=True)),
        ignored=model.schema.ignored,
        labelled=len(scored.task.answers.matches),
        scores=plots.score_histogram(scored),
        sizes=plots.size_histogram(sizes),
        largest=int(sizes.max(initial=0)),
        gold=against,
        doubtful=doubts.doubtful_matches(result.explainer),
        lost=doubts.lost_matches(result.explainer),
        seeks_dropped=doubts.seeks_dropped(result.explainer),
    )
    with replacing(path) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="replace")
