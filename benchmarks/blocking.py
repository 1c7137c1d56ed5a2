"""Blocking recall under a budget, and top-k search beside the exact search of sparse_dot_topn."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import matchwell
from benchmarks import harness
from benchmarks.datasets import load
from benchmarks.truth import gold_records
from matchwell.engine.task import read_task
from matchwell.runtime import thread_count
from matchwell.similarity.search import build_index, search

BUDGETS = {"abt-buy-full": 10, "amazon-google": 10, "amazon-google-full": 10, "walmart-amazon": 10}
BUDGETS |= {"dblp-acm-full": 10, "dblp-scholar-full": 20, "books": 10, "yellowpages-yelp": 10}
SEARCHED, QUERIES, K = "musicbrainz-116k", 10_000, 10


def recalls(data: Path, names: list[str]) -> Iterator[list[object]]:
    for name in names:
        dataset, k = load(data, name), BUDGETS.get(name, 10)
        found = matchwell.evaluate(matchwell.block(dataset.left, dataset.right, k=k), dataset.gold)
        yield [name, k, f"{100 * found.recall:.2f}", f"{found.found:,}"]


def searches(data: Path) -> Iterator[list[object]]:
    """Both get the same vectors, queries and threads, and both times include building the index."""
    from scipy.sparse import csr_matrix
    from sparse_dot_topn import sp_matmul_topn

    dataset = load(data, SEARCHED)
    job = read_task([dataset.left]).job
    vectors, queries = job.vectors, np.sort(job.records.sample(job.records.left, QUERIES))
    matrix = csr_matrix((vectors.weights, vectors.terms, vectors.start), copy=True)
    first, second = gold_records(dataset, job.records)
    asked, wanted = np.concatenate([[first, second], [second, first]], axis=1)
    counted = np.isin(asked, queries) & (asked != wanted)
    row, wanted = np.searchsorted(queries, asked[counted]), wanted[counted]

    start = time.perf_counter()
    found = search(vectors, build_index(vectors, len(job.idf), job.records.left), queries, K)
    ours = time.perf_counter() - start
    yield [
        "matchwell",
        f"{100 * (found.records[row] == wanted[:, None]).any(axis=1).mean():.2f}",
        f"{ours:.2f}",
        1.0,
    ]

    start = time.perf_counter()
    exact = sp_matmul_topn(matrix[queries], matrix.T.tocsr(), top_n=K + 1, n_threads=thread_count())
    theirs = time.perf_counter() - start
    yield [
        "sparse_dot_topn",
        f"{100 * (exact[row, wanted] > 0).mean():.2f}",
        f"{theirs:.2f}",
        theirs / ours,
    ]


def main() -> None:
    options = harness.parser(__doc__).parse_args()
    names = options.sets or [*BUDGETS, SEARCHED]
    blocked = [name for name in names if name != SEARCHED]
    harness.print_table(["set", "k", "recall", "candidates"], recalls(options.data, blocked))
    if SEARCHED in names:
        header = [f"{QUERIES:,} queries of {SEARCHED}", f"recall at {K}", "seconds", "times ours"]
        harness.print_table(header, searches(options.data))


if __name__ == "__main__":
    main()
