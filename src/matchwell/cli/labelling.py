"""The command that asks about pairs: in the browser, in the terminal, or of a gold file."""

import os
import sys
from contextlib import ExitStack
from pathlib import Path
from threading import Thread
from typing import Annotated, Any

from typer import Option

from matchwell.cli import options
from matchwell.cli.console import tell, working
from matchwell.errors import InputError


def label(
    left: options.Left,
    labels: Annotated[
        Path, Option(help="Where answers go. Any already there are carried on from.")
    ],
    right: options.MaybeRight = None,
    terminal: Annotated[bool, Option("--terminal", help="Ask here, with no browser.")] = False,
    port: Annotated[int, Option(min=0, max=65535, help="The page's port; 0 is any free one.")] = 0,
    no_browser: Annotated[
        bool, Option("--no-browser", help="Print the page's address without opening it.")
    ] = False,
    oracle: Annotated[
        Path | None, Option(metavar="GOLD", help="Take the answers from a gold file.")
    ] = None,
    budget: Annotated[
        int, Option(min=0, help="How many answers --oracle gives, or the page aims for.")
    ] = 200,
    lost: Annotated[
        bool, Option("--lost", help="Ask about likely matches that blocking dropped, and say why.")
    ] = False,
    pairs: Annotated[
        Path | None, Option(help="The left_id,right_id pairs that blocking kept. Implies --lost.")
    ] = None,
    id: options.Id = None,
    columns: options.Columns = None,
    ignore: options.Ignore = None,
    k: options.K = None,
    blocker: options.Blocker = None,
    rule: options.Rule = None,
    prior: options.Prior = None,
    seed: options.Seed = 0,
    threads: options.Threads = None,
) -> None:
    """Answer the pairs that teach the matcher most, for link or dedupe to use as --labels."""
    _label(**locals())


def _label(
    terminal: bool,
    port: int,
    no_browser: bool,
    oracle: Path | None,
    budget: int,
    lost: bool,
    pairs: Path | None,
    **job: Any,
) -> None:
    lost = lost or pairs is not None
    if oracle and (terminal or lost):
        raise InputError("--oracle does not go with --terminal, --lost or --pairs. Leave one out.")
    with ExitStack() as held:
        with working(job["threads"]):
            from matchwell.api import labelling

            if oracle:
                tell(repr(labelling.label(oracle=oracle, budget=budget, **job)))
                return
            from matchwell.api.reviewing import Review
            from matchwell.api.verifying import start_verifying
            from matchwell.web.server import listen, serve

            # Before the slow start, so that a port in use costs no wait.
            listener = None if terminal else held.enter_context(listen(port))
            review = Review(
                start_verifying(pairs=pairs, **job) if lost else labelling.start_labelling(**job)
            )
        held.enter_context(review)
        if listener:
            serve(review, listener, budget, lambda address: _announce(address, not no_browser))
        else:
            from matchwell.cli.terminal import ask

            ask(review)
    tell(f"\n{(progress := review.progress())}")
    if progress.answered:
        verb = "dedupe" if job["right"] is None else "link"
        tell(f"To use the answers, give --labels {job['labels']} to matchwell {verb}.")


def _announce(address: str, open_browser: bool) -> None:
    tell(f"Label at {address}\nEach answer is saved as you give it. Press Ctrl-C to stop.")
    # With no screen, Python would start a text browser over this terminal.
    has_screen = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & {
        *os.environ
    }
    if open_browser and has_screen:
        import webbrowser

        Thread(target=webbrowser.open, args=[address], daemon=True).start()
    elif open_browser:
        tell("There is no screen here. Forward that port with ssh -L, or use --terminal.")
