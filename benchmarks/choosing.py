"""Every matcher's F1 and every blocker's recall on the same sets, with the time that each takes."""

import time
from collections.abc import Iterator

import matchwell
from benchmarks import harness
from benchmarks.adapter import IDS, f1_of
from benchmarks.datasets import Dataset, load

SETS = ("amazon-google", "itunes-amazon")
MATCHERS = (
    *("boosted", "magellan", "sif", "rnn", "attention", "hybrid", "transformer", "adapter"),
    *("adapter:embedder=minilm", "adapter:embedder=learned"),
    "adapter:embedder=minilm,features=true",
)
BLOCKERS = (
    "topk",
    "average",
    "sif",
    "pca",
    "autoencoder",
    "ctt",
    "hybrid",
    "seq2seq",
    "deeper",
    "transformer",
)
K = 10


def recall_of(dataset: Dataset, blocker: str) -> tuple[float, float]:
    """Blockers with spaces between them share the K candidates."""
    assert dataset.gold is not None
    start, names = time.perf_counter(), blocker.split()
    found = matchwell.block(dataset.left, dataset.right, blocker=names, k=K // len(names))
    kept = dataset.gold.join(found, on=IDS, how="semi")
    return 100 * len(kept) / len(dataset.gold), time.perf_counter() - start


def main() -> None:
    parser = harness.parser(f"{__doc__} Set MATCHWELL_CACHE=none to time embedding too.")
    parser.add_argument("--matchers", nargs="*", default=MATCHERS)
    parser.add_argument("--blockers", nargs="*", default=BLOCKERS)
    options = parser.parse_args()

    def rows() -> Iterator[list[object]]:
        for dataset in (load(options.data, name) for name in options.sets or SETS):
            for matcher in options.matchers:
                yield [dataset.name, f"--matcher {matcher}", *f1_of(dataset, matcher)]
            for blocker in options.blockers if dataset.gold is not None else ():
                yield [dataset.name, f"--blocker {blocker}", *recall_of(dataset, blocker)]

    harness.print_table(["set", "choice", f"test F1, or recall at k = {K}", "seconds"], rows())


if __name__ == "__main__":
    main()
