"""From the user's answers to a rule that an index can run."""

from functools import cache

from matchwell.assisting.learned_rules.features import ladders_for, levels_of
from matchwell.assisting.learned_rules.forest import forest_clauses
from matchwell.assisting.learned_rules.sample import draw_sample
from matchwell.assisting.learned_rules.selection import Selector
from matchwell.blocking.rules import Rule, all_of, any_of
from matchwell.blocking.rules.base import MOST_VISITS
from matchwell.engine.task import Task
from matchwell.errors import InputError
from matchwell.matching.boosted import Boosted
from matchwell.matching.protocol import Matcher

_VISITS_PER_RECORD = 5000

_GET_ANSWERS = (
    "Run `matchwell label` on these tables with --labels FILE and the default blocker, "
    "answer about 200 pairs, and pass the same --labels here."
)


def _check_answers(task: Task) -> None:
    if not len(task.answers.matches):
        raise InputError(f"The learned blocker needs labels, and there are none. {_GET_ANSWERS}")
    if not task.labels.matches.any():
        raise InputError(
            "The learned blocker needs labelled matches, and no pair of differing rows is "
            f"labelled 1. {_GET_ANSWERS}"
        )


def learn_blocker(task: Task, matcher: Matcher | None = None) -> Rule:
    """A rule that keeps the task's matches. `matcher` extends the answers to the easy pairs."""
    _check_answers(task)
    job = task.job
    sample = draw_sample(task, matcher or Boosted())
    ladders = ladders_for(job.records)
    levels = levels_of(job, ladders, sample.pairs)
    offered = forest_clauses(levels, sample, job.seed)
    selector = Selector(levels, sample, len(job.records))

    def condition(step: tuple[int, int]) -> Rule:
        feature, level = step
        return ladders[feature][level - 1]

    visits = cache(lambda step: condition(step).cost(job))
    affordable = min(_VISITS_PER_RECORD * len(job.records), MOST_VISITS)
    while clauses := selector.choose(offered):
        rule = all_of(any_of(map(condition, sorted(clause))) for clause in clauses)
        if rule.cost(job) <= affordable:
            return rule
        # AND needs one clause with a good index, so the one that is nearest to that gives way.
        cheapest = min(clauses, key=lambda clause: sum(map(visits, clause)))
        selector.forbid(*max(sorted(cheapest), key=visits))
    raise InputError(
        "No rule could be learned: the labelled matches have nothing in common that an index can "
        "look up. Check the labels and the pairing of the columns, or use --blocker topk."
    )
