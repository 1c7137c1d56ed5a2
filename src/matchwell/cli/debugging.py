"""The command that debugs a blocker."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from matchwell.cli import options
from matchwell.cli.commands import check_paths, write
from matchwell.cli.console import working


def debug(
    left: options.Left,
    right: options.MaybeRight = None,
    output: options.Output = None,
    pairs: Annotated[
        Path | None, Option(help="The left_id,right_id pairs that a blocker kept, from any tool.")
    ] = None,
    rule: options.Rule = None,
    blocker: options.Blocker = None,
    k: options.K = None,
    top: Annotated[int, Option(help="How many suspects to write.")] = 200,
    measure: Annotated[
        str, Option(help="How the search compares words: jaccard, cosine, dice or overlap.")
    ] = "jaccard",
    id: options.Id = None,
    columns: options.Columns = None,
    ignore: options.Ignore = None,
    labels: options.Labels = None,
    prior: options.Prior = None,
    seed: options.Seed = 0,
    threads: options.Threads = None,
) -> None:
    """Write the likely matches that a blocker lost, best first, and say why it lost them."""
    _debug(**locals())


def _debug(output: Path | None, **arguments: Any) -> None:
    with working(arguments["threads"]):
        from matchwell.api.debugging import debug

        check_paths(output, arguments)
        result = debug(**arguments)
        table, summary = result.table, result.summary
    write(table, output, summary)
