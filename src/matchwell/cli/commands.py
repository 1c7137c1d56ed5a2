"""The commands that match, block and evaluate."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import matchwell
from matchwell.cli import on_spark, options
from matchwell.cli.console import tell, working
from matchwell.errors import InputError


def check_paths(output: Path | None, arguments: dict[str, Any], *tables: Path | None) -> None:
    """`tables` are further outputs."""
    from matchwell.tables.writing import check_apart, check_output

    paths = {name: given for name, given in arguments.items() if isinstance(given, Path)}
    others = [paths.pop(name, None) for name in ("report", "save_model", "save_table")]
    check_apart([output or Path("-"), *tables, *others], paths.values())
    for table in (output, *tables):
        check_output(table, [])


def write(frame: Any, output: Path | None, summary: str) -> None:
    from matchwell.tables.writing import write_table

    write_table(frame, output)
    tell(summary if output is None else f"{summary}\nWritten to: {output}")


def link(
    left: options.Left,
    right: options.Right,
    output: options.Output = None,
    lookup: Annotated[
        bool, Option("--lookup", help="Write every left row, with its best match or blanks.")
    ] = False,
    id: options.Id = None,
    columns: options.Columns = None,
    ignore: options.Ignore = None,
    labels: options.Labels = None,
    pairs: options.GivenPairs = None,
    k: options.K = None,
    blocker: options.Blocker = None,
    rule: options.Rule = None,
    matcher: options.Matcher = "boosted",
    prior: options.Prior = None,
    cardinality: options.Cardinality = "auto",
    threshold: options.Threshold = None,
    model: options.Model = None,
    allow_pickle: options.AllowPickle = False,
    save_model: options.SaveModel = None,
    report: options.Report = None,
    gold: options.Gold = None,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    spark: options.Spark = None,
) -> None:
    """Find the matches between two tables."""
    _link(**locals())


def _link(output: Path | None, lookup: bool, spark: str | None, **arguments: Any) -> None:
    if spark is not None:
        on_spark.run(spark, "link", output, arguments, lookup=lookup)
        return
    with working(arguments["threads"]):
        check_paths(output, arguments)
        result = matchwell.link(**arguments)
    write(result.lookup if lookup else result.table, output, result.summary)


def dedupe(
    table: options.OneTable,
    output: options.Output = None,
    merged: Annotated[
        Path | None, Option(help="Also write one merged record for each cluster to this file.")
    ] = None,
    keep: options.Keep = None,
    placeholder: options.Placeholder = None,
    save_table: Annotated[
        Path | None, Option(metavar="DIR", help="Keep the result here, for add and lookup.")
    ] = None,
    id: options.Id = None,
    columns: options.Columns = None,
    ignore: options.Ignore = None,
    labels: options.Labels = None,
    pairs: options.GivenPairs = None,
    k: options.K = None,
    blocker: options.Blocker = None,
    rule: options.Rule = None,
    matcher: options.Matcher = "boosted",
    prior: options.Prior = None,
    threshold: options.Threshold = None,
    model: options.Model = None,
    allow_pickle: options.AllowPickle = False,
    save_model: options.SaveModel = None,
    report: options.Report = None,
    gold: options.Gold = None,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    spark: options.Spark = None,
) -> None:
    """Cluster the rows of one table that are the same thing."""
    _dedupe(**locals())


def _dedupe(
    output: Path | None,
    merged: Path | None,
    keep: list[str] | None,
    placeholder: list[str] | None,
    spark: str | None,
    **arguments: Any,
) -> None:
    if spark is not None:
        others = {"merged": merged, "keep": keep, "placeholder": placeholder}
        on_spark.run(spark, "dedupe", output, arguments, **others)
        return
    if merged is None and (keep or placeholder):
        raise InputError("--keep and --placeholder serve only merged records. Add --merged FILE.")
    with working(arguments["threads"]):
        check_paths(output, arguments, merged)
        if keep:
            from matchwell.resolving.merging import read_rules
            from matchwell.tables.reading import read_table

            # A slip in a rule should not come to light only after the matching.
            arguments["table"] = read_table(arguments["table"])
            read_rules(arguments["table"], keep)
        result = matchwell.dedupe(**arguments)
    write(result.table, output, result.summary)
    if merged is not None:
        _write_merged(result.merge(keep, placeholder=placeholder), merged)


def merge(
    clusters: Annotated[Path, Argument(help="What dedupe wrote, perhaps corrected, or the like.")],
    output: options.Output = None,
    keep: options.Keep = None,
    placeholder: options.Placeholder = None,
    id: options.Id = None,
    cluster: Annotated[
        str, Option(metavar="COL", help="The column that groups the rows.")
    ] = "cluster",
) -> None:
    """Write one record for each cluster, and the row that each value came from."""
    check_paths(output, {"clusters": clusters})
    records = matchwell.merge(clusters, keep=keep, placeholder=placeholder, id=id, cluster=cluster)
    _write_merged(records, output)


def _write_merged(records: Any, output: Path | None) -> None:
    rows = records["cluster_size"].sum()
    write(records, output, f"Merged:     {rows:,} rows into {len(records):,} records")


def block(
    left: options.Left,
    right: options.MaybeRight = None,
    output: options.Output = None,
    id: options.Id = None,
    columns: options.Columns = None,
    ignore: options.Ignore = None,
    labels: options.Labels = None,
    k: options.K = None,
    blocker: options.Blocker = None,
    rule: options.Rule = None,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    spark: options.Spark = None,
) -> None:
    """Write the candidate pairs of one table or two, without deciding them."""
    _block(**locals())


def _block(output: Path | None, spark: str | None, **arguments: Any) -> None:
    if spark is not None:
        on_spark.run(spark, "block", output, arguments)
        return
    with working(arguments["threads"]):
        from matchwell.api.verbs import summarised_block

        check_paths(output, arguments)
        found, _, summary = summarised_block(**arguments)
    write(found, output, summary)


def evaluate(
    result: Annotated[Path, Argument(help="What link, dedupe or block wrote.")],
    gold: Annotated[Path, Option(help="left_id,right_id (perhaps with label), or id,cluster.")],
    id: options.Id = None,
    table: Annotated[
        list[Path] | None, Option(help="Each input table, for an exact size ratio of candidates.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print the figures as JSON.")] = False,
) -> None:
    """Print the precision, recall and F1 of a result."""
    evaluation = matchwell.evaluate(result, gold, id=id, tables=table or ())
    print(json.dumps(evaluation.figures()) if as_json else evaluation)


def demo() -> None:
    """Link two bundled product lists, and print what was found."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    example = Path(matchwell.__file__).parent / "example"
    tell("Linking two shops' product lists. The first run after installing takes longer.")
    with working(None):
        result = matchwell.link(example / "left.csv", example / "right.csv")
    title = result.model.schema.fields[0]
    shown = result.table.select(f"left_{title.left[0]}", f"right_{title.right[0]}", "score")
    table = Table(*shown.columns, box=None, pad_edge=False)
    for left, right, score in shown.head(12).rows():
        table.add_row(Text(left), Text(right), f"{score:.2f}")
    Console(width=None if sys.stdout.isatty() else 120).print(table)
    found = matchwell.evaluate(result, example / "matches.csv")
    print(f"... and {len(shown) - 12} more.\n\n{result.summary}")
    print(f"Right:      {found.correct} of the {found.found} found; there are {found.gold} in all")
    print("\nNow try your own: matchwell link LEFT.csv RIGHT.csv -o matches.csv")
