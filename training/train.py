"""Train the shipped prior, or one prior per fold of families for the benchmarks.

python -m training DATA                 rewrites the prior in the package
python -m training DATA --folds DIR     also writes DIR/fold0 to DIR/fold4
"""

import argparse
import pickle
import zlib
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import harness
from benchmarks.datasets import FOLDS, families, held_out_prior, load
from benchmarks.generators import generated_job
from benchmarks.generators.jobs import FAMILY as GENERATED
from matchwell.matching.prior import SHIPPED
from training.alterations import altered, stacked
from training.examples import example

ALTERED_PER_FAMILY = 22
GENERATED_JOBS = 400
LARGE_GENERATED_JOBS = 4
SMALL_GENERATED_JOBS = 400  # Real sets lose their look-alikes when cut down to a few rows.
LARGEST_WHOLE_SET = 26_000


def _collect(data: Path, scratch: Path, family: str) -> None:
    """Write a family's examples where the processes that fit can read them."""
    if family.startswith(GENERATED):
        seeds = range(int(family[-1]), GENERATED_JOBS, 2)
        jobs = [
            generated_job(seed, 20_000 if seed < LARGE_GENERATED_JOBS else None) for seed in seeds
        ]
        seeds = range(GENERATED_JOBS + int(family[-1]), GENERATED_JOBS + SMALL_GENERATED_JOBS, 2)
        jobs += [generated_job(seed, 8 + seed * 37 % 19 * (1 + seed % 13)) for seed in seeds]
    else:
        sets = [load(data, name) for name, its in families(data).items() if its == family]
        jobs = [
            s
            for s in sets
            if len(s.left) + len(() if s.right is None else s.right) <= LARGEST_WHOLE_SET
        ][:3]
        sources = [(dataset, stacked(dataset)) for dataset in sets if dataset.gold is not None]
        for turn in range(ALTERED_PER_FAMILY if sources else 0):
            jobs.append(altered(*sources[turn % len(sources)], zlib.crc32(family.encode()) + turn))
    (scratch / family).write_bytes(pickle.dumps([found for job in jobs if (found := example(job))]))


def _fit(scratch: Path, target: tuple[Path, tuple[str, ...]]) -> None:
    from training.fitting import fit_prior

    folder, left_out = target
    seen = [path for path in sorted(scratch.iterdir()) if path.name not in left_out]
    fit_prior([found for path in seen for found in pickle.loads(path.read_bytes())]).save(folder)
    print(f"Wrote {folder}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--folds", type=Path)
    options = parser.parse_args()
    targets: list[tuple[Path, tuple[str, ...]]] = [(SHIPPED, ())]
    if options.folds:
        targets += [(held_out_prior(options.folds, fold[0]), fold) for fold in FOLDS]
    groups = [f"{GENERATED}0", f"{GENERATED}1", *sorted(set(families(options.data).values()))]
    with TemporaryDirectory() as scratch:
        harness.in_processes(partial(_collect, options.data, Path(scratch)), groups)
        harness.in_processes(partial(_fit, Path(scratch)), targets)
