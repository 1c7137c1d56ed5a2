"""The neural blockers beside Chapter 5 of Li (2019): recall, curves, training time and the GPU."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from benchmarks import harness
from benchmarks.datasets import load
from benchmarks.generators import products
from benchmarks.truth import gold_records
from matchwell.api.options import choose_prior
from matchwell.assisting.choosing_k import choose_k
from matchwell.blocking.neural import LSH, PRESETS, Approximate, Autoencoder, Nearest
from matchwell.blocking.topk import TopK
from matchwell.engine.task import Task, read_task
from matchwell.runtime import Array, running
from matchwell.similarity.pairs import Pairs

TABLE_5_3 = {
    "amazon-google": ("autoencoder", 50, 97.1),
    "walmart-amazon": ("autoencoder", 20, 92.2),
    "dblp-acm": ("autoencoder", 6, 99.6),
    "dblp-scholar-full": ("autoencoder", 150, 98.1),
    "abt-buy": ("hybrid", 20, 87.2),
}
HALF_OF_TABLE_5_1 = {"autoencoder": 15, "ctt": 63, "hybrid": 81, "seq2seq": 129}
CURVE = (1, 2, 5, 10, 20, 50, 150)
BITS = (20, 16, 12, 10, 8, 6, 4)
SEEDS = 3
Rows = Iterator[list[object]]


@dataclass(frozen=True)
class Case:
    name: str
    task: Task
    gold: list[Array]
    prior: Path | None

    def recall(self, pairs: Pairs) -> float:
        return float(100 * (pairs.find(*self.gold) >= 0).mean())

    def candidates(self, pairs: Pairs) -> int:
        copies = self.task.job.records.copies
        return int(copies[pairs.left] @ copies[pairs.right])

    def point(self, pairs: Pairs) -> str:
        return f"{self.recall(pairs):.1f} ({self.candidates(pairs) / 1000:.1f}k)"


def targets(case: Case, device: str | None) -> Rows:
    name, k, target = TABLE_5_3[case.name]
    blocker = PRESETS[name](k=k, device=device)
    found = [blocker.block(replace(case.task.job, seed=seed)) for seed in range(SEEDS)]
    recalls = ", ".join(f"{case.recall(pairs):.2f}" for pairs in found)
    yield [case.name, name, k, f"{case.candidates(found[0]):,}", recalls, target]


def curves(case: Case, device: str | None) -> Rows:
    job = case.task.job
    lexical = [TopK(k=k).block(job) for k in CURVE]
    yield [case.name, "topk", *map(case.point, lexical)]
    for name, preset in PRESETS.items():
        blocker = preset(device=device).fit(job)
        found = [replace(blocker, k=k).block(job) for k in CURVE]
        yield [case.name, name, *map(case.point, found)]
        if name in ("autoencoder", "hybrid", "transformer"):
            unions = map(Pairs.union, zip(lexical, found, strict=True))
            yield [case.name, f"{name} + topk", *map(case.point, unions)]


def buckets(case: Case, device: str | None) -> Rows:
    """DeepER's curve as the chapter draws it: ten tables, no k, and ever fewer bits."""
    job = case.task.job
    blocker = PRESETS["deeper"](device=device).fit(job)
    found = (replace(blocker, pairing=LSH(bits=bits)).block(job) for bits in (*BITS, None))
    yield [case.name, *map(case.point, found)]


def untrained(case: Case, device: str | None) -> Rows:
    """The networks as they start, to set beside their curves."""
    job = case.task.job
    for name in HALF_OF_TABLE_5_1:
        blocker = PRESETS[name](epochs=0, device=device).fit(job)
        yield [case.name, name, *(case.point(replace(blocker, k=k).block(job)) for k in CURVE)]


def choices(case: Case, device: str | None) -> Rows:
    name, k, _ = TABLE_5_3[case.name]
    blocker, gold = PRESETS[name](device=device).fit(case.task.job), Pairs.of(*case.gold)
    row: list[object] = [case.name, name, k]
    for oracle in (None, lambda pairs: gold.find(pairs.left, pairs.right) >= 0):
        chosen = choose_k(case.task, blocker, prior=choose_prior(case.prior), oracle=oracle)
        row += [chosen.k, case.point(chosen.block(case.task.job))]
    yield row


def training(case: Case, device: str | None) -> Rows:
    """Each time includes embedding the words and the records."""
    PRESETS["autoencoder"](epochs=1, device="cpu").fit(case.task.job)  # Reads the word vectors.
    for name, target in HALF_OF_TABLE_5_1.items():
        start, used = time.perf_counter(), time.process_time()
        PRESETS[name](device="cpu").fit(case.task.job)
        yield [name, time.perf_counter() - start, time.process_time() - used, target]


def agreement(case: Case, device: str | None) -> Rows:
    job = case.task.job
    for name, preset in PRESETS.items():
        here, there = (preset(k=20, device=where).fit(job) for where in ("cpu", device or "cuda"))
        moved = replace(here, device=there.device, _embedded=None).fit(job)
        pairs, same_weights, retrained = (blocker.block(job) for blocker in (here, moved, there))
        shared = 100 * (pairs.find(same_weights.left, same_weights.right) >= 0).mean()
        recalls = [f"{case.recall(found):.2f}" for found in (pairs, same_weights, retrained)]
        yield [name, f"{shared:.2f}", *recalls]


def _generated(rows: int) -> Case:
    dataset = products(rows)
    task = read_task([dataset.left, dataset.right])
    return Case(dataset.name, task, gold_records(dataset, task.job.records), None)


def large(rows: int, device: str | None) -> Rows:
    """`approximate` runs on the processor, whatever the device."""
    case, start = _generated(rows), time.perf_counter()
    job = case.task.job
    blocker = Autoencoder(k=100, device=device).fit(job)
    yield ["training and embedding", time.perf_counter() - start, None, None]
    for pairing in [Nearest(), Approximate()] if rows <= 200_000 else [Nearest()]:
        start = time.perf_counter()
        pairs = replace(blocker, pairing=pairing).block(job)
        seconds = time.perf_counter() - start
        yield [type(pairing).__name__, seconds, f"{case.recall(pairs):.2f}", f"{len(pairs):,}"]


PARTS: dict[str, tuple[Callable[[Case, str | None], Rows], list[str], list[str]]] = {
    "targets": (targets, [*TABLE_5_3], ["set", "blocker", "k", "candidates", "recall", "target"]),
    "curves": (curves, [*TABLE_5_3], ["set", "blocker", *(f"k = {k}" for k in CURVE)]),
    "untrained": (untrained, [*TABLE_5_3], ["set", "blocker", *(f"k = {k}" for k in CURVE)]),
    "buckets": (buckets, [*TABLE_5_3], ["set", *(f"{bits} bits" for bits in BITS), "default"]),
    "choices": (
        choices,
        [*TABLE_5_3],
        ["set", "blocker", "Table 5.3's k", "k by the prior", "recall", "k by the gold", "recall"],
    ),
    "training": (training, ["abt-buy"], ["blocker", "seconds", "CPU seconds", "target"]),
    "agreement": (
        agreement,
        ["abt-buy"],
        ["blocker", "% of pairs shared", "recall on the CPU", "same weights, GPU", "GPU-trained"],
    ),
}


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=[*PARTS, "large"], default=["targets"])
    parser.add_argument("--rows", type=int, default=1_000_000, help="of each large table")
    parser.add_argument("--device", help="default: a GPU if there is one")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    if "agreement" in options.parts and not (options.device or torch.cuda.is_available()):
        parser.error("agreement needs a GPU, or --device cpu to rehearse it")

    def case_of(name: str) -> Case:
        dataset = load(options.data, name)
        task = read_task([dataset.left, dataset.right])
        prior = harness.prior_for(dataset, options.priors)
        return Case(name, task, gold_records(dataset, task.job.records), prior)

    with running(threads=options.threads):
        for part in options.parts:
            if part == "large":
                header = [f"{options.rows:,} rows a side, k = 100", "seconds", "recall", "pairs"]
                harness.print_table(header, large(options.rows, options.device))
                continue
            if part == "choices":
                harness.say_which_prior(options.priors)
            rows_of, names, header = PARTS[part]
            cases = map(case_of, options.sets or names)
            harness.print_table(header, (r for c in cases for r in rows_of(c, options.device)))


if __name__ == "__main__":
    main()
