"""Adding 1% to a saved table and looking one record up, beside a run over all the rows."""

import shutil
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import matchwell
from benchmarks import harness
from benchmarks.datasets import load
from benchmarks.generators.large import people


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def run(data: Path, priors: Path | None, name: str, folder: Path) -> list[object]:
    dataset = people(int(name), seed=11) if name.isdigit() else load(data, name)
    prior = None if name.isdigit() else harness.prior_for(dataset, priors)
    rows = dataset.left.sample(fraction=1, shuffle=True, seed=0)
    old, new = rows[: -len(rows) // 100], rows[-len(rows) // 100 :]
    matchwell.dedupe(old, prior=prior, save_table=folder / name)
    saved = matchwell.SavedTable.load(folder / name)
    lookups = [timed(lambda: saved.lookup(record))[1] for record in new[:301].to_dicts()]  # noqa: B023

    def added() -> tuple[Any, list[float]]:
        copy = shutil.copytree(folder / name, folder / f"{name}-{time.time_ns()}")
        saved, opening = timed(lambda: matchwell.SavedTable.load(copy))
        _, adding = timed(lambda: saved.add(new))
        return saved, [adding, opening + adding + timed(saved.save)[1]]

    runs = [added() for _ in range(3)]
    whole, seconds = timed(lambda: matchwell.dedupe(rows, prior=prior))
    f1 = [
        100 * matchwell.evaluate(found, dataset.gold).f1 for found in (whole, runs[0][0].clusters)
    ]
    times = [seconds, *np.median([costs for _, costs in runs], axis=0)]
    return [name, *f1, *(f"{t:.2f}" for t in times), *1000 * np.quantile(lookups[1:], [0.5, 0.95])]


def main() -> None:
    options = harness.parser(
        f"{__doc__} A number as a set is that many generated people."
    ).parse_args()
    harness.say_which_prior(options.priors)
    header = ["set", "F1, one run", "F1, after adding", "one run, s", "adding, s"]
    header += ["with opening and saving, s", "look-up: median, ms", "95th percentile, ms"]
    names = options.sets or ["historical-50k", "musicbrainz-116k", "100000", "1000000"]
    with TemporaryDirectory() as folder:
        harness.print_table(
            header, (run(options.data, options.priors, n, Path(folder)) for n in names)
        )


if __name__ == "__main__":
    main()
