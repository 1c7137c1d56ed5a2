"""`--spark` for `link`, `dedupe` and `block`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from matchwell.cli.console import tell, working
from matchwell.errors import InputError


def run(
    master: str, verb: str, output: Path | None, arguments: dict[str, Any], **others: object
) -> None:
    """`others` are options that only one machine has."""
    if not all(map(find_spec, ("pyspark", "pyarrow", "pandas"))):
        raise InputError(
            '--spark needs the spark extra. In a clone of matchwell, run: pip install ".[spark]"'
        )
    for name in (name for name, given in others.items() if given):
        raise InputError(f"On Spark there is no --{name}. Leave it out.")
    with working(None):
        from matchwell.spark import files
        from matchwell.spark.verbs import check_options
        from matchwell.tables.writing import check_output

        check_options(arguments)
        is_folder = output is not None and not output.suffix and str(output) != "-"
        if not is_folder:
            check_output(output, arguments.values())
        elif output and output.exists():
            raise InputError(f"{output} is there already. Name a folder that Spark can create.")
        summary = files.run(master, verb, arguments, output, is_folder)
    tell(summary if output is None else f"{summary}\nWritten to: {output}")
