"""Rules learned from 200 answers, beside the default blocker and the dissertation's RBB."""

from pathlib import Path
from tempfile import TemporaryDirectory

import matchwell
from benchmarks import harness
from benchmarks.datasets import Dataset, load
from matchwell.api.options import choose_matcher
from matchwell.assisting.learned_rules import learn_blocker
from matchwell.blocking.rules import Rule

ANSWERS = 200
# Li (2019), Table 5.3: recall and candidates, after up to 600 answers.
PUBLISHED = {
    "amazon-google": (88.2, "16.3k"),
    "walmart-amazon": (92.0, "2.1m"),
    "dblp-scholar-full": (96.9, "7.3m"),
    "dblp-acm-full": (95.5, "189.7k"),
    "fodors-zagats": (None, None),
    "abt-buy-full": (82.9, "28.3k"),
}


def learned_rule(dataset: Dataset, prior: Path | None) -> Rule:
    with TemporaryDirectory() as folder:
        session = matchwell.label(
            dataset.left,
            dataset.right,
            labels=Path(folder) / "labels.csv",
            oracle=dataset.gold,
            budget=ANSWERS,
            prior=prior,
        )
    return learn_blocker(session.lesson.scored.task, choose_matcher("boosted", prior))


def figures(dataset: Dataset, rule: Rule | None) -> list[object]:
    candidates = matchwell.block(
        dataset.left, dataset.right, rule=None if rule is None else str(rule)
    )
    found = matchwell.evaluate(candidates, dataset.gold)
    return [100 * found.recall, f"{found.found:,}"]


def compared(data: Path, name: str, priors: Path | None) -> list[object]:
    dataset = load(data, name)
    rule = learned_rule(dataset, harness.prior_for(dataset, priors))
    published = PUBLISHED.get(name, (None, None))
    return [name, *figures(dataset, rule), *published, *figures(dataset, None), f"`{rule}`"]


def main() -> None:
    options = harness.parser(__doc__).parse_args()
    harness.say_which_prior(options.priors)
    blockers = ("learned", "RBB", "topk")
    header = [f"{blocker} {figure}" for blocker in blockers for figure in ("recall", "candidates")]
    rows = (compared(options.data, name, options.priors) for name in options.sets or PUBLISHED)
    harness.print_table(["set", *header, f"rule after {ANSWERS} answers"], rows)


if __name__ == "__main__":
    main()
