"""Ask about pairs in the terminal, for people with no browser."""

import sys
import time
from contextlib import suppress

import typer
from rich.console import Console

from matchwell.api.explaining import inert, pair_table
from matchwell.api.reviewing import Action, Review, View
from matchwell.errors import InputError

_SPELLINGS: dict[Action, tuple[str, ...]] = {
    "yes": ("y", "1"),
    "no": ("n", "0"),
    "unsure": ("u",),
    "undo": ("z", "\x7f"),
}
_ACTIONS = {key: action for action, keys in _SPELLINGS.items() for key in (action, *keys)}
_HELP = "[b]y[/] yes   [b]n[/] no   [b]u[/] unsure   [b]z[/] undo   [b]q[/] quit"


def _next_action() -> Action | None:
    """One key from a terminal, or one line from a pipe. None is quit."""
    while True:
        typed = typer.getchar() if sys.stdin.isatty() else input()
        key = typed.lower().strip()
        if key in ("q", "quit"):
            return None
        if key in _ACTIONS:
            return _ACTIONS[key]
        # Skipping a line would put every later answer against the wrong pair.
        if not sys.stdin.isatty():
            raise InputError(
                f"The line {typed[:40]!r} is not an answer; those before it are saved. "
                "Give y, yes or 1; n, no or 0; u for unsure; z to undo; or q to quit."
            )


def _draw(console: Console, view: View, tables: list[str]) -> None:
    console.print()
    console.rule(style="dim")
    for line in (*str(view.progress).splitlines(), *filter(None, [view.fault])):
        console.print(inert(line, "dim"))
    console.print()
    if view.pair is None:
        console.print("Nothing is left to ask.  [b]z[/] undo   [b]q[/] quit")
        return
    headings = [f"{id} in {table}" for id, table in zip(view.pair.ids, tables, strict=True)]
    console.print(pair_table(headings, view.pair.lines))
    if view.pair.cause:
        console.print("\n", inert(f"Likely reason it was dropped: {view.pair.cause}"), sep="")
    console.print(f"\n[b]Are these the same?[/]   {_HELP}")


def ask(review: Review) -> None:
    """Until the person quits or the input ends."""
    console = Console(stderr=True, highlight=False)
    tables = [ids.table.name for ids in review.session.task.ids]
    with suppress(KeyboardInterrupt, EOFError):
        while True:
            while (view := review.view()).pair is None and view.learning:
                time.sleep(0.05)
            _draw(console, view, tables)
            if (action := _next_action()) is None:
                return
            try:
                review.act(view.ticket, action)
            except InputError as error:
                if not sys.stdin.isatty():
                    raise
                console.print(inert(f"That was not saved. {error}", "bold red"))
