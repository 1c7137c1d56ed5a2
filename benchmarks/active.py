"""Whole-table F1 as answers come from the gold, chosen actively and at random."""

from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import harness
from benchmarks.datasets import Dataset, families, load
from benchmarks.truth import evaluate_scored
from matchwell.api.labelling import Labelling, gold_oracle
from matchwell.api.options import choose_prior
from matchwell.assisting.active import ActiveLearner
from matchwell.blocking.topk import TopK
from matchwell.engine.task import read_task
from matchwell.resolving.rows import expand
from matchwell.tables.label_file import Entry, LabelFile, answers_of

HEADLINE = 200
# One set stands for a family whose sets are copies of each other, or very many.
LEFT_OUT = ("abt-buy", "amazon-google-full", "dblp-acm", "dblp-scholar", "musicbrainz-116k")


class _Unsaved(LabelFile):
    """Flushing every answer to disk would take longer than learning from it."""

    def __init__(self) -> None:
        self.entries = []

    def extend(self, entries: list[Entry]) -> None:
        self.entries += entries


def _figures(session: Labelling, dataset: Dataset) -> list[float]:
    """F1, F1 without the answered pairs, their share of matches, and how the intervals did."""
    found, estimate = evaluate_scored(session.lesson.scored, dataset), session.estimate
    assert estimate
    # Answers stand in the result, so each answered match is one correct pair and nothing else.
    yes = session.matches
    without = 2 * (found.correct - yes) / max(found.found + found.gold - 2 * yes, 1)
    intervals = [(estimate.precision, found.precision), (estimate.recall, found.recall)]
    held = [interval.low <= true <= interval.high for interval, true in intervals]
    widths = [interval.high - interval.low for interval, _ in intervals]
    return [
        100.0 * x for x in (found.f1, without, yes / max(session.answered, 1), all(held), *widths)
    ]


def run(
    data: Path, priors: Path | None, budgets: list[int], job: tuple[str, int]
) -> list[list[float]]:
    """For each budget, the figures of active choice and then the F1 of random candidates."""
    name, seed = job
    dataset = load(data, name)
    task = read_task([t for t in (dataset.left, dataset.right) if t is not None], seed=seed)
    learner = ActiveLearner(task, [TopK()], choose_prior(harness.prior_for(dataset, priors)))
    oracle, rows = gold_oracle(task, dataset.gold), expand(task.job.records, learner.pairs)
    drawn = np.random.default_rng(seed).permutation(len(rows.left))[: max(budgets)]
    random = [
        Entry(*pair, oracle(*pair))
        for pair in zip(rows.left[drawn], rows.right[drawn], strict=True)
    ]
    curve = []
    session = Labelling(learner, _Unsaved())
    for budget in budgets:
        session.ask(oracle, budget - session.answered)
        lesson = learner.learn(answers_of(random[:budget], dataset.right is None))
        by_chance = 100 * evaluate_scored(lesson.scored, dataset).f1
        curve.append([*_figures(session, dataset), by_chance])
    return curve


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--most", type=int, default=500, help="the last point of the curve")
    options = parser.parse_args()
    harness.say_which_prior(options.priors)
    budgets = [
        budget for budget in (0, 50, 100, HEADLINE, 500) if budget <= max(options.most, HEADLINE)
    ]
    everything = [
        n
        for n in harness.sets_with_gold(options.data)
        if n not in LEFT_OUT and not n.startswith("dirty-")
    ]
    names = options.sets or everything
    jobs = [(name, seed) for name in names for seed in range(options.seeds)]
    curves = harness.in_processes(partial(run, options.data, options.priors, budgets), jobs)
    by_set = dict(
        zip(
            names,
            np.reshape(curves, (len(names), options.seeds, len(budgets), -1)).mean(axis=1),
            strict=True,
        )
    )
    means = harness.family_means(options.data, by_set)
    mean, at = np.mean(list(means.values()), axis=0), budgets.index(HEADLINE)
    family_of = families(options.data)
    harness.print_table(
        [
            "set",
            "family",
            *(f"F1 at {budget}" for budget in budgets),
            f"random at {HEADLINE}",
            f"at {HEADLINE}, answered left out",
            "intervals held, %",
        ],
        (
            [name, family_of[name], *curve[:, 0], curve[at, -1], curve[at, 1], curve[at, 3]]
            for name, curve in by_set.items()
        ),
    )
    harness.print_table(
        [
            f"answers; mean of {len(means)} families",
            "F1",
            "answered left out",
            "matches among answers, %",
            "both intervals held, %",
            "width for precision",
            "for recall",
            "F1 by random choice",
        ],
        ([budget, *row] for budget, row in zip(budgets, mean, strict=True)),
    )


if __name__ == "__main__":
    main()
