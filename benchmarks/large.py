"""The whole command on large generated tables: beside Splink, by size, and by thread count."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import matchwell
from benchmarks import harness
from benchmarks.datasets import Dataset
from benchmarks.generators.large import people, products

PARTS = ("people", "threads", "ten-million", "products")


def written(dataset: Dataset, folder: Path) -> list[Path]:
    tables = [table for table in (dataset.left, dataset.right) if table is not None]
    for side, table in enumerate(tables):
        table.write_parquet(folder / f"{side}.parquet")
    return [folder / f"{side}.parquet" for side in range(len(tables))]


def rows(
    parts: list[str], size: int, repeats: int, seed: int, folder: Path
) -> Iterator[list[object]]:
    out = folder / "out.parquet"

    def run(name: str, dataset: Dataset, *command: object, repeats: int = 1) -> list[object]:
        cost = harness.measure(*command, *written(dataset, folder), "-o", out, repeats=repeats)
        f1 = 100 * matchwell.evaluate(out, dataset.gold).f1
        return [name, f1, f"{cost.seconds:.2f}", round(cost.megabytes)]

    run("compiles the kernels", people(60_000), "matchwell", "dedupe")
    dataset = people(size, seed)
    if "people" in parts:
        yield run(f"{size:,} people", dataset, "matchwell", "dedupe", repeats=repeats)
        yield run(
            "the same, Splink", dataset, "benchmarks.peers.splink_peer", "people", repeats=repeats
        )
    if "threads" in parts:
        yield run(
            "the same, one thread", dataset, "matchwell", "dedupe", "--threads", 1, repeats=repeats
        )
    if "ten-million" in parts:
        dataset = people(10 * size, seed)
        yield run(f"{10 * size:,} people", dataset, "matchwell", "dedupe")
        yield run("the same, one thread", dataset, "matchwell", "dedupe", "--threads", 1)
    if "products" in parts:
        yield run(f"{size:,} by {size:,} product titles", products(size, seed), "matchwell", "link")
        dataset = products(size // 5, seed)
        yield run(f"{size // 5:,} by {size // 5:,}", dataset, "matchwell", "link")
        yield run("the same, one thread", dataset, "matchwell", "link", "--threads", 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3, help="for the million people")
    parser.add_argument("--seed", type=int, default=11, help="the method was tuned on seed 0")
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        found = rows(options.parts, options.rows, options.repeats, options.seed, Path(folder))
        harness.print_table(["job", "F1", "seconds", "MB"], found)


if __name__ == "__main__":
    main()
