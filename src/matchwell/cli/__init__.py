"""The command line: a thin layer over the Python API, which it imports only to run a command."""

import atexit
import gc
import sys
from typing import Annotated

import typer

from matchwell import __version__
from matchwell.cli import commands, debugging, explaining, labelling, saved
from matchwell.cli.console import tell
from matchwell.errors import InputError

app = typer.Typer(
    help="Find the records, in one or two messy tables, that are the same thing.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    # Typer's tracebacks can print local variables, which hold users' records.
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    *(commands.demo, commands.link, commands.dedupe, commands.merge, commands.block),
    *(saved.add, saved.lookup),
    *(debugging.debug, labelling.label, commands.evaluate, explaining.explain),
):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"matchwell {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # Importing makes a million objects that all stay, and the collector would walk them often.
    gc.set_threshold(100_000, 20, 100)
    atexit.register(gc.freeze)
    try:
        app(prog_name="matchwell")
    except InputError as error:
        tell(f"Error: {error}")
        sys.exit(2)
    except MemoryError:
        tell("Error: There is not enough memory. Use a smaller --k, a narrower rule or fewer rows.")
        sys.exit(2)
