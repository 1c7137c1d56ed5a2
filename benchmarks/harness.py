"""What every benchmark needs: its arguments, the prior for a set, timed processes, and tables."""

import argparse
import os
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.datasets import Dataset, families, held_out_prior


def parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="a folder with a folder for each set")
    parser.add_argument("--priors", type=Path, help="what `python -m training --folds` wrote")
    parser.add_argument("--sets", type=lambda names: names.split(","), help="default: all")
    return parser


def sets_with_gold(data: Path) -> list[str]:
    golds = ("matches.parquet", "clusters.parquet")
    return [name for name in families(data) if any((data / name / g).exists() for g in golds)]


def prior_for(dataset: Dataset, priors: Path | None) -> Path | None:
    return priors and held_out_prior(priors, dataset.family)


def say_which_prior(priors: Path | None) -> None:
    if priors:
        print("Each set is scored by a prior that has not seen its family.\n")
    else:
        print("The shipped prior has SEEN the public sets: give --priors for fair figures.\n")


def family_means(data: Path, figures: Mapping[str, Sequence[float]]) -> dict[str, Any]:
    family_of, grouped = families(data), defaultdict(list)
    for name, row in figures.items():
        grouped[family_of[name]].append(row)
    return {family: np.mean(rows, axis=0) for family, rows in sorted(grouped.items())}


def in_processes(work: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    """For benchmarks that time nothing: a process per core is faster than threads within one."""
    for name in (
        "POLARS_MAX_THREADS",
        "NUMBA_NUM_THREADS",
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
    ):
        os.environ[name] = "1"
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        return list(pool.map(work, items))


class Cost(NamedTuple):
    seconds: float
    megabytes: float


# A child starts with its parent's peak memory on record, so a small process must be the parent.
_WATCHER = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=2); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def measure(module: str, *arguments: object, repeats: int = 1, env: Mapping[str, str] = {}) -> Cost:
    """The median wall time and peak memory of a whole `python -m` process."""
    command = [
        sys.executable,
        "-S",
        "-c",
        _WATCHER,
        sys.executable,
        "-m",
        module,
        *map(str, arguments),
    ]
    costs = []
    for _ in range(repeats):
        start = time.perf_counter()
        run = subprocess.run(command, capture_output=True, text=True, env={**os.environ, **env})
        if run.returncode:
            raise RuntimeError(f"{module} failed:\n{run.stderr}")
        per_megabyte = 2**20 if sys.platform == "darwin" else 2**10
        costs.append((time.perf_counter() - start, int(run.stdout) / per_megabyte))
    return Cost(*np.median(costs, axis=0))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print("| " + " | ".join(header) + " |\n|" + " --- |" * len(header), flush=True)
    for row in rows:
        cells = ("" if c is None else f"{c:.1f}" if isinstance(c, float) else str(c) for c in row)
        print("| " + " | ".join(cells) + " |", flush=True)
    print()
