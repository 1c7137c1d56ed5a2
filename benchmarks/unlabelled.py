"""Whole-table F1 with no labels, the best cut beside ours, and how well scores are calibrated."""

from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

import matchwell
from benchmarks import harness
from benchmarks.datasets import SET_ASIDE, load
from benchmarks.truth import evaluate_scored, truth_of
from matchwell.runtime import Array

CUTS = (0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
BANDS = (0.05, 0.2, 0.4, 0.6, 0.85, 0.95, 1.01)


def run(data: Path, priors: Path | None, name: str) -> tuple[list[float], Array]:
    """F1 at our cut and the best, calibration error, and each band's pairs, scores and matches."""
    dataset = load(data, name)
    verb = matchwell.dedupe if dataset.right is None else matchwell.link
    tables = [table for table in (dataset.left, dataset.right) if table is not None]
    scored = verb(*tables, prior=harness.prior_for(dataset, priors)).scored
    models = [scored.model, *(replace(scored.model, threshold=cut) for cut in CUTS)]
    f1 = [100 * evaluate_scored(replace(scored, model=model), dataset).f1 for model in models]
    # The many hopeless candidates are left out: they would make any model look well calibrated.
    live = scored.scores >= BANDS[0]
    scores, truth = (
        scored.scores[live],
        truth_of(dataset, scored.task.job.records, scored.pairs)[live],
    )
    band = np.digitize(scores, BANDS) - 1
    bands = np.array([np.bincount(band, w, len(BANDS) - 1) for w in (None, scores, truth)]) / max(
        len(band), 1
    )
    return [f1[0], max(f1), 100 * np.abs(bands[1] - bands[2]).sum()], bands


def main() -> None:
    options = harness.parser(__doc__).parse_args()
    harness.say_which_prior(options.priors)
    names = options.sets or harness.sets_with_gold(options.data)
    found = dict(
        zip(
            names,
            harness.in_processes(partial(run, options.data, options.priors), names),
            strict=True,
        )
    )
    header = ["F1", "at the best cut", "calibration error, %"]
    harness.print_table(["set", *header], ([name, *row] for name, (row, _) in found.items()))

    means = harness.family_means(options.data, {name: row for name, (row, _) in found.items()})
    aside = [row for family, row in means.items() if family in SET_ASIDE]
    rows = [
        [family + " (set aside)" * (family in SET_ASIDE), *row] for family, row in means.items()
    ]
    rows.append([f"mean of {len(means)} families", *np.mean(list(means.values()), axis=0)])
    rows += [[f"mean of the {len(aside)} set aside", *np.mean(aside, axis=0)]] if aside else []
    harness.print_table(["family", *header], rows)

    by_family = harness.family_means(
        options.data, {name: bands for name, (_, bands) in found.items()}
    )
    pairs, scores, matches = np.mean(list(by_family.values()), axis=0)
    harness.print_table(
        ["scores, families weighed equally", "mean score, %", "matches, %"],
        (
            [
                f"{low} to {min(high, 1)}",
                100 * scores[band] / pairs[band],
                100 * matches[band] / pairs[band],
            ]
            for band, (low, high) in enumerate(pairwise(BANDS))
            if pairs[band]
        ),
    )
    print(f"Calibration error of all families pooled: {100 * np.abs(scores - matches).sum():.1f}%")


if __name__ == "__main__":
    main()
