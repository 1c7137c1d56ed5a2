"""The commands that use a saved table."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import matchwell
from matchwell.cli import options
from matchwell.cli.commands import check_paths, write
from matchwell.cli.console import working

Saved = Annotated[Path, Argument(metavar="DIR", help="What dedupe --save-table wrote.")]


def add(
    saved: Saved,
    batch: Annotated[Path, Argument(help="New rows, with the saved table's columns.")],
    output: options.Output = None,
    every_row: Annotated[
        Path | None, Option("--all", help="Also write the old and new rows with their clusters.")
    ] = None,
    merges: Annotated[
        Path | None, Option(help="Also write which old clusters went into which others.")
    ] = None,
    labels: options.Labels = None,
    allow_pickle: options.AllowPickle = False,
    threads: options.Threads = None,
) -> None:
    """Add rows to a saved table, and write them with their clusters."""
    with working(threads):
        from matchwell.tables.writing import write_table

        check_paths(output, {"saved": saved, "batch": batch, "labels": labels}, every_row, merges)
        table = matchwell.SavedTable.load(saved, allow_pickle=allow_pickle)
        added = table.add(batch, labels=labels, threads=threads)
    # The table is saved last: a run that fails before then can simply be run again.
    if every_row is not None:
        write_table(table.clusters, every_row)
    if merges is not None:
        write_table(added.merge_table, merges)
    write(added.table, output, added.summary)
    table.save()


def lookup(
    saved: Saved,
    records: Annotated[Path, Argument(help="Rows to look for, with the saved table's columns.")],
    output: options.Output = None,
    threshold: options.Threshold = None,
    allow_pickle: options.AllowPickle = False,
    threads: options.Threads = None,
) -> None:
    """Write each row with its best match in a saved table, which stays as it is."""
    with working(threads):
        check_paths(output, {"saved": saved, "records": records})
        table = matchwell.SavedTable.load(saved, allow_pickle=allow_pickle)
        found = table.lookup_all(records, threshold=threshold, threads=threads)
    write(found, output, f"Matches:    {found['cluster'].count():,} of {len(found):,} rows")
