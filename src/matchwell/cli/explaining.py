"""The command that explains one pair."""

from typing import Annotated, Any

from typer import Option

import matchwell
from matchwell.cli import options
from matchwell.cli.console import working
from matchwell.errors import InputError


def explain(
    left: options.Left,
    pair: Annotated[
        tuple[str, str], Option(metavar="LEFT_ID RIGHT_ID", help="The ids of the two rows.")
    ],
    right: options.MaybeRight = None,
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
    seed: options.Seed = 0,
    threads: options.Threads = None,
) -> None:
    """Say why two rows did or did not match. Give the options that link or dedupe was given."""
    _explain(**locals())


def _explain(left: Any, right: Any, pair: tuple[str, str], cardinality: str, **rest: Any) -> None:
    from rich.console import Console

    if right is None and cardinality != "auto":
        raise InputError("--cardinality is for two tables. Leave it out, or give a second table.")
    with working(rest["threads"]):
        if right is None:
            explanation = matchwell.dedupe(left, **rest).explain(*pair)
        else:
            explanation = matchwell.link(left, right, cardinality=cardinality, **rest).explain(
                *pair
            )
    console = Console()
    if console.is_terminal:
        console.print(explanation)
    else:
        print(explanation)
