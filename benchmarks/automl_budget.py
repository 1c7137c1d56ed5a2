"""Whether each AutoML back end keeps to its time budget: python -m benchmarks.automl_budget."""

import time

import numpy as np

from matchwell.matching.automl import BACKENDS, fit_classifier

BUDGET = 40
SHAPES = ((400, 768), (20_000, 3000))
TEST_ROWS = 2000


def generated(rows: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Twenty hidden factors, one of which tells matches apart, mixed into every column."""
    random = np.random.default_rng(0)
    matches = random.random(rows) < 0.12
    factors = random.standard_normal((rows, 20), np.float32)
    factors[:, 0] += 3.5 * matches
    vectors = factors @ random.standard_normal((20, width), np.float32)
    return vectors + 2 * random.standard_normal((rows, width), np.float32), matches


def main() -> None:
    print("| Vectors | Budget | Took | F1 | Found |\n| --- | --- | --- | --- | --- |")
    for rows, width in SHAPES:
        vectors, matches = generated(rows + TEST_ROWS, width)
        for backend in BACKENDS:
            started = time.monotonic()
            found = fit_classifier(backend, vectors[:rows], matches[:rows], budget=BUDGET, seed=0)
            took = time.monotonic() - started
            said, truth = found.probabilities(vectors[rows:]) > 0.5, matches[rows:]
            f1 = 200 * (said & truth).sum() / (said.sum() + truth.sum())
            cells = (f"{rows:,} × {width:,}", f"{BUDGET} s", f"{took:.1f} s", f"{f1:.1f}")
            print(f"| {' | '.join(cells)} | {found.description} |", flush=True)


if __name__ == "__main__":
    main()
