"""Every command and API call, on a small and a large table of generated people.

A command is a whole process. A call is timed inside this one, so it has no memory of its own.
"""

import argparse
import os
import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from itertools import chain
from tempfile import TemporaryDirectory
from typing import Any

import matchwell
from benchmarks import harness
from benchmarks.generators.large import people
from matchwell.tables.reading import read_table
from matchwell.tables.table import as_kind
from matchwell.tables.writing import write_table

SMALL = 2_000
FORMATS = ("csv", "tsv", "parquet", "jsonl", "xlsx")
COMMANDS = (
    "--help",
    "dedupe t.csv -o clusters.csv",
    "dedupe t.csv -o o.csv --save-model model",
    "dedupe t.csv -o o.csv --model model",
    "dedupe t.csv -o o.csv --report r.html",
    "dedupe t.csv -o o.csv --report r.html --gold gold.csv",
    "dedupe t.csv -o o.csv --save-table saved",
    "lookup saved new.csv -o found.csv",
    "add saved new.csv -o added.csv",
    "link left.csv right.csv -o links.csv",
    "link left.csv right.csv -o lookup.csv --lookup",
    "explain t.csv --pair 0 1",
    "merge clusters.csv -o merged.csv",
    "evaluate clusters.csv --gold gold.csv",
    "block t.csv -o pairs.csv",
    "evaluate pairs.csv --gold gold.csv",
    "debug t.csv --rule postcode -o lost.csv",
    "label t.csv --labels labels.csv --oracle gold.csv --budget 40",
)
Step = tuple[str, Callable[[], Any]]


def write_inputs(rows: int, seed: int) -> None:
    """A table, its two halves, and a hundredth more rows."""
    dataset = people(rows + rows // 100, seed)
    table = dataset.left[:rows]
    parts = {"t": table, "left": table[::2], "right": table[1::2], "new": dataset.left[rows:]}
    for name, part in (parts | {"gold": dataset.gold[:rows]}).items():
        part.write_csv(f"{name}.csv")


def commands() -> Iterator[Step]:
    # `python -m` imports a package before its module, and this module holds only a class.
    yield "`import matchwell`", partial(harness.measure, "matchwell.errors")
    for command in COMMANDS:
        yield f"`{command}`", partial(harness.measure, "matchwell", *command.split())


def calls() -> Iterator[Step]:
    table, gold = (read_table(f"{name}.csv").cells for name in ("t", "gold"))
    for extension in FORMATS:
        yield f"write {extension}", partial(write_table, table, f"copy.{extension}")
        yield f"read {extension}", partial(read_table, f"copy.{extension}")
    for kind in ("pandas", "arrow"):
        given = as_kind(table, kind)
        yield f"to {kind}", partial(as_kind, table, kind)
        yield f"from {kind}", partial(read_table, given)
    result = matchwell.dedupe(table)
    yield "`dedupe(table)`", partial(matchwell.dedupe, table)
    yield "`result.summary`", lambda: result.summary
    yield "the view in a notebook", result._repr_html_
    yield "`result.explain`, the first", partial(result.explain, 0, 1)
    yield "`result.explain`, the next", partial(result.explain, 2, 3)
    yield "`result.merge`", result.merge
    yield "`evaluate(result, gold)`", partial(matchwell.evaluate, result, gold)
    result.save("kept")
    saved, record = matchwell.SavedTable.load("kept"), table.row(0, named=True)
    saved.lookup(table.row(1, named=True))
    yield "`saved.lookup(record)`", partial(saved.lookup, record)
    yield (
        "`start_labelling`, to the first pair",
        lambda: matchwell.start_labelling(table, labels="asked.csv").next(),
    )


def cost_of(step: Callable[[], Any]) -> list[object]:
    """Seconds, CPU seconds and, for a process, peak megabytes."""
    clock, cpu = time.perf_counter(), time.process_time() + sum(os.times()[2:4])
    returned = step()
    clock, cpu = time.perf_counter() - clock, time.process_time() + sum(os.times()[2:4]) - cpu
    megabytes = round(returned.megabytes) if isinstance(returned, harness.Cost) else None
    return [f"{clock:.2f}", f"{cpu:.2f}", megabytes]


def costs(rows: int, seed: int) -> Iterator[tuple[str, list[object]]]:
    with TemporaryDirectory() as folder, chdir(folder):
        write_inputs(rows, seed)
        for name, step in chain(commands(), calls()):
            yield name, cost_of(step)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000, help="of the large table")
    parser.add_argument("--seed", type=int, default=23)
    options = parser.parse_args()
    print("A first run also compiles the kernels, so take the figures of a second.\n")
    small = dict(costs(SMALL, options.seed))
    units = [(f"{rows:,} rows: s", "CPU s", "MB") for rows in (SMALL, options.rows)]
    harness.print_table(
        ["step", *chain(*units)],
        ([name, *small[name], *large] for name, large in costs(options.rows, options.seed)),
    )


if __name__ == "__main__":
    main()
