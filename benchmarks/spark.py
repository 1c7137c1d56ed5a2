"""The whole command on a local Spark cluster: against one machine, by size, and beside Splink."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
import psutil

import matchwell
from benchmarks import harness
from benchmarks.datasets import load
from benchmarks.generators.large import people
from benchmarks.large import written

CLUSTER = "local-cluster[2,1,4096]"


def on_cluster(folder: Path, *command: object) -> tuple[pl.DataFrame, list[object]]:
    """The result; and seconds, the peak MB of the driver's Python and JVM, and MB shuffled."""
    out, log = folder / f"out-{time.time_ns()}", folder / f"log-{time.time_ns()}"
    log.mkdir()
    settings = f"--conf spark.eventLog.enabled=true --conf spark.eventLog.dir={log}"
    settings += " --conf spark.eventLog.compress=false pyspark-shell"
    # Splink gets the larger heap that its guide asks for, and matchwell Spark's default.
    if "matchwell" not in command:
        settings = f"--driver-memory 4g --conf spark.executor.memory=4g {settings}"
    words = [sys.executable, "-m", *map(str, command), "-o", str(out), "--spark", CLUSTER]
    start, peaks = time.perf_counter(), [0, 0]
    with (folder / "errors").open("w") as errors:
        environment = os.environ | {"PYSPARK_SUBMIT_ARGS": settings}
        driver = psutil.Popen(words, env=environment, stdout=subprocess.DEVNULL, stderr=errors)
        while driver.poll() is None:
            with suppress(psutil.Error):
                for at, process in enumerate([driver, *driver.children()[:1]]):
                    peaks[at] = max(peaks[at], process.memory_info().rss >> 20)
            time.sleep(0.1)
    seconds = time.perf_counter() - start
    if driver.returncode:
        raise RuntimeError((folder / "errors").read_text()[-5000:])
    events = pl.Series(
        [file.read_text() for file in log.rglob("events_*") if file.suffix != ".crc"]
    )
    sizes = events.str.extract_all(r'"Shuffle Bytes Written":\d+').explode().str.extract(r"(\d+)")
    shuffled = int(sizes.cast(pl.Int64).sum()) >> 20
    return pl.read_parquet(out / "*.parquet"), [seconds, *peaks, shuffled]


def agreement(
    data: Path, priors: Path | None, names: list[str], folder: Path
) -> Iterator[list[object]]:
    for name in names:
        dataset = load(data, name)
        files, prior = written(dataset, folder), harness.prior_for(dataset, priors)
        verb = "dedupe" if dataset.right is None else "link"
        found, cost = on_cluster(
            folder, "matchwell", verb, *files, *(["--prior", prior] if prior else [])
        )
        alone = getattr(matchwell, verb)(*files, prior=prior).table
        alone = alone.select("id", "cluster") if verb == "dedupe" else alone[:, :2]
        both = matchwell.evaluate(found, alone)
        yield [name, f"{100 * min(both.precision, both.recall):.2f}", *cost]


def sizes(rows: list[int], splink_rows: list[int], folder: Path) -> Iterator[list[object]]:
    runs = [(size, "matchwell", ["matchwell", "dedupe"]) for size in rows]
    runs += [(size, "Splink", ["benchmarks.peers.splink_spark_peer"]) for size in splink_rows]
    for size, name, command in runs:
        dataset = people(size, seed=11)
        found, cost = on_cluster(folder, *command, *written(dataset, folder))
        yield [f"{size:,} people, {name}", 100 * matchwell.evaluate(found, dataset.gold).f1, *cost]


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--rows", type=int, nargs="*", default=[200_000, 2_000_000])
    parser.add_argument("--splink-rows", type=int, nargs="*", default=[200_000, 2_000_000])
    options = parser.parse_args()
    costs = ["seconds", "driver's Python, MB", "driver's JVM, MB", "shuffled, MB"]
    names = list(filter(None, options.sets or ["dblp-scholar-full", "historical-50k"]))
    with TemporaryDirectory() as scratch:
        harness.print_table(
            ["job", "F1", *costs], sizes(options.rows, options.splink_rows, Path(scratch))
        )
        found = agreement(options.data, options.priors, names, Path(scratch))
        harness.print_table(["set", "matches in common, % (target: 99.5)", *costs], found)


if __name__ == "__main__":
    main()
