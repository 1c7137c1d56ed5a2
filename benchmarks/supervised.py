"""Test F1 on the published splits, learning from the train and valid pairs with no prior."""

import time
from collections.abc import Iterator

import numpy as np
import polars as pl

import matchwell
from benchmarks import harness
from benchmarks.datasets import Dataset, load

PUBLISHED = (
    *("beer", "itunes-amazon", "fodors-zagats", "dblp-acm", "dblp-scholar", "amazon-google"),
    *("walmart-amazon", "abt-buy", "dirty-itunes-amazon", "dirty-dblp-acm", "dirty-dblp-scholar"),
    "dirty-walmart-amazon",
)
OTHERS = ("wdc-computers", "wdc-products", "video-games", "forbes-dbpedia")


def run(dataset: Dataset, seed: int, scored_on: str) -> tuple[float, float]:
    """F1 and seconds. A pair that is to be scored is taken out of the labels if it is in both."""
    assert dataset.splits
    ids, asked = ["left_id", "right_id"], dataset.splits[scored_on]
    labels = pl.concat([dataset.splits[part] for part in ("train", "valid") if part != scored_on])
    labels = labels.join(asked, on=ids, how="anti").unique().unique(ids, keep="none")
    start = time.perf_counter()
    result = matchwell.link(
        dataset.left, dataset.right, labels=labels, pairs=asked.select(ids), prior="none", seed=seed
    )
    found, truth = result.matches["match"], asked["label"] == 1
    return 200 * (found & truth).sum() / (found.sum() + truth.sum()), time.perf_counter() - start


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--valid", action="store_true", help="score on valid, to make choices")
    options = parser.parse_args()

    def rows() -> Iterator[list[object]]:
        published = []
        for name in options.sets or PUBLISHED + OTHERS:
            dataset = load(options.data, name)
            runs = [
                run(dataset, seed, "valid" if options.valid else "test")
                for seed in range(options.seeds)
            ]
            yield [name, *np.mean(runs, axis=0)]
            published += [np.mean(runs, axis=0)] if name in PUBLISHED else []
        if published:
            f1, seconds = np.array(published).T
            yield [f"mean F1 and total time of the {len(f1)} published", f1.mean(), seconds.sum()]

    harness.print_table(["set", f"F1, mean of {options.seeds} seeds", "seconds"], rows())


if __name__ == "__main__":
    main()
