"""Test F1 of Chapter 4's matchers on the published splits, beside the dissertation's."""

import time
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

import matchwell
from benchmarks import harness
from benchmarks.datasets import load
from benchmarks.dirtying import dirtied
from matchwell.matching.magellan import Magellan
from matchwell.matching.neural import RNN, SIF, Attention, Hybrid, NeuralMatcher
from matchwell.matching.neural.scorer import NeuralScorer
from matchwell.matching.protocol import Matcher
from matchwell.runtime import running

SETS = ("itunes-amazon", "amazon-google", "abt-buy", "dirty-walmart-amazon")
PUBLISHED = {  # Tables 4.3, 4.4 and 4.6, in the order of SETS.
    "hybrid": (88.0, 69.3, 62.8, 46.0),
    "attention": (80.8, 61.1, 56.8, 53.8),
    "rnn": (88.5, 59.9, 39.4, 39.6),
    "sif": (81.4, 60.6, 35.1, 43.2),
    "magellan": (91.2, 49.1, 43.6, 37.4),
}
MATCHERS: dict[str, Matcher] = {
    "hybrid": Hybrid(),
    "attention": Attention(),
    "rnn": RNN(),
    "sif": SIF(),
    "magellan": Magellan(),
    "hybrid-triplet": Hybrid(loss="triplet"),
    "rnn-contrastive": RNN(loss="contrastive", unit="lstm"),
    "hybrid-2-lstm-highway": Hybrid(unit="lstm", layers=2, stacking="highway"),
}


class Trial(NamedTuple):
    data: Path
    matcher: str
    name: str
    seed: int
    device: str | None
    scored_on: str
    dirty: bool
    threads: int | None


def run(trial: Trial) -> tuple[float, float, float]:
    with running(threads=trial.threads):
        return _run(trial)


def _run(trial: Trial) -> tuple[float, float, float]:
    """F1, seconds, and on a GPU or a named device the most that a score differs on the CPU."""
    dataset, matcher = load(trial.data, trial.name), MATCHERS[trial.matcher]
    dataset = dirtied(dataset, seed=trial.seed) if trial.dirty else dataset
    if isinstance(matcher, NeuralMatcher):
        matcher = replace(matcher, device=trial.device)
    assert dataset.splits
    ids, asked = ["left_id", "right_id"], dataset.splits[trial.scored_on]
    parts = [dataset.splits[part] for part in ("train", "valid") if part != trial.scored_on]
    labels = pl.concat(parts).join(asked, on=ids, how="anti").unique().unique(ids, keep="none")
    tables, pairs = (dataset.left, dataset.right), asked.select(ids)
    start = time.perf_counter()
    result = matchwell.link(*tables, matcher=matcher, labels=labels, pairs=pairs, seed=trial.seed)
    seconds, gap = time.perf_counter() - start, np.nan
    scorer, task = result.model.scorer, result.scored.task
    if isinstance(scorer, NeuralScorer) and (trial.device or scorer.device.type == "cuda"):
        on_cpu = NeuralScorer.restore(scorer.state(), "cpu")
        gpu, cpu = (
            each.score(task.job, result.scored.pairs, task.labels) for each in (scorer, on_cpu)
        )
        gap = abs(gpu - cpu).max()
    found, truth = result.matches["match"], asked["label"] == 1
    return 200 * (found & truth).sum() / (found.sum() + truth.sum()), seconds, gap


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--matchers", default=",".join(PUBLISHED), help=", ".join(MATCHERS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--device", help="default: a GPU when there is one")
    parser.add_argument("--valid", action="store_true", help="score on valid, to make choices")
    parser.add_argument("--dirty", action="store_true", help="make each set dirty first")
    parser.add_argument("--parallel", action="store_true", help="a process per core; times nothing")
    options = parser.parse_args()
    matchers, sets = options.matchers.split(","), options.sets or SETS
    rest = options.device, "valid" if options.valid else "test", options.dirty
    threads = 1 if options.parallel else None
    trials = [
        Trial(options.data, matcher, name, seed, *rest, threads)
        for matcher, name, seed in product(matchers, sets, range(options.seeds))
    ]
    results = harness.in_processes(run, trials) if options.parallel else list(map(run, trials))
    figures = np.reshape(results, (len(matchers), len(sets), options.seeds, -1))

    rows = []
    for matcher, by_set in zip(matchers, figures, strict=True):
        comparable = not (options.valid or options.dirty)
        theirs = dict(zip(SETS, PUBLISHED.get(matcher, ()) if comparable else (), strict=False))
        for name, (f1, seconds, gaps) in zip(sets, by_set.transpose(0, 2, 1), strict=True):
            took = None if options.parallel else seconds.mean()
            gap = None if np.isnan(gaps).all() else f"{gaps.max():.0e}"
            rows.append([matcher, name, f1.mean(), theirs.get(name), np.ptp(f1), took, gap])
        target = np.mean([theirs[name] for name in sets]) if set(sets) <= set(theirs) else None
        rows.append([matcher, "mean", by_set[..., 0].mean(), target, None, None, None])
    measured = f"F1, mean of {options.seeds} seeds"
    harness.print_table(
        ["matcher", "set", measured, "dissertation", "range", "seconds", "GPU - CPU score"], rows
    )


if __name__ == "__main__":
    main()
