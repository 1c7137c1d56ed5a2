"""Plan a large job as a database plans a query.

The matcher runs on a sample. Its matches choose a few keys to join on, and its scores train an
understudy. Where those two do not reproduce the sample's result, the whole job goes to the matcher.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from matchwell.blocking.composite import CompositeKeys, choose_keys
from matchwell.blocking.topk import TopK
from matchwell.engine import scoring
from matchwell.engine.model import Model
from matchwell.engine.scoring import Scored
from matchwell.engine.task import Task
from matchwell.matching.boosted import Boosted, BoostedScorer
from matchwell.matching.odds import chance_of, expected_f1, log_odds_of
from matchwell.matching.protocol import Labels, Matcher, Scorer
from matchwell.matching.understudy import Understudy, train_understudy
from matchwell.resolving.clustering import components
from matchwell.resolving.linking import Cardinality, infer_cardinality
from matchwell.runtime import Array, report
from matchwell.similarity.glancing import Glancer
from matchwell.similarity.job import Extent, Job
from matchwell.similarity.pairs import Pairs
from matchwell.similarity.sampling import draw_sample
from matchwell.similarity.weighing import weigh

LARGE = 40_000
"""The distinct rows from which a job is planned."""
HUGE = 500_000
"""The same with labels: an understudy keeps only part of what they teach."""

_MOST_LABELS = 20_000
_ENOUGH_MATCHES, _LEAST_MATCHES, _POOL = 200, 50, 10


class _Lesson(NamedTuple):
    """What the matcher made of a sample. Pairs go by their records' numbers in the whole table."""

    job: Job
    scorer: Scorer
    pairs: Pairs
    chances: Array
    seeds: Array  # How many of each pair's records were drawn by chance.

    @property
    def matches(self) -> int:
        return int(self.seeds[self.chances > 0.5].sum())


def _was_taught(scorer: Scorer) -> bool:
    return isinstance(scorer, BoostedScorer) and scorer.correction is not None


def is_worth_planning(extent: Extent, teacher: Matcher | Model, label_count: int = 0) -> bool:
    matcher = teacher.scorer if isinstance(teacher, Model) else teacher
    if not isinstance(matcher, Boosted | BoostedScorer):
        return False
    taught = label_count or (isinstance(teacher, Model) and _was_taught(teacher.scorer))
    return extent.records >= (HUGE if taught else LARGE) and label_count <= _MOST_LABELS


def _sobered(scores: Array, share: float) -> Array:
    """A small share of a table lacks most of its look-alikes, which flatters those it has."""
    log_odds = log_odds_of(scores)
    # The prior's caution at the sure end is no line, and the understudy is one.
    return chance_of(np.maximum(log_odds, log_odds / 0.6 - 1) + min(math.log(8 * share), 0) / 4)


def _teach(glancer: Glancer, teacher: Matcher | Model, labels: Labels, pool: int) -> _Lesson:
    job, ends = glancer.job, (labels.pairs.left, labels.pairs.right)
    members, is_seed = draw_sample(glancer, np.concatenate(ends), pool)
    labels = Labels(Pairs.of(*np.searchsorted(members, ends)), labels.matches)
    known = teacher.frequencies if isinstance(teacher, Model) else None
    small = replace(job, records=job.records.excerpt(members), known=known, whole=None)
    small = small if isinstance(teacher, Model) else weigh(small)
    pairs = Pairs.union([TopK().block(small), labels.pairs])
    if isinstance(teacher, Model):
        scorer, scores = teacher.scorer, teacher.scorer.score(small, pairs, labels)
    else:
        scorer, scores = teacher.fit(small, pairs, labels)
    # Labels have already shown the matcher where to cut.
    share = 1 if _was_taught(scorer) else len(members) / job.extent.records / pool
    seeds = is_seed[pairs.left].astype(np.int64) + is_seed[pairs.right]
    pairs = Pairs(members[pairs.left], members[pairs.right])
    return _Lesson(small, scorer, pairs, _sobered(scores, share), seeds)


def _keys_for(lesson: _Lesson, glancer: Glancer) -> CompositeKeys | None:
    """Keys that find the lesson's matches, or in one table chains of matches between them."""
    likely = lesson.chances > 0.3
    matches, chances = lesson.pairs[likely], lesson.chances[likely]
    words, keys = glancer.words, choose_keys(glancer, matches, chances)
    found = keys.covers(glancer, matches)
    if words.one_table:
        group = components(len(words), matches[found])
        found = group[matches.left] == group[matches.right]
    # Keys may add only a little to the errors that the matcher expects of itself. In the largest
    # tables, the search that they replace loses a match in a hundred too.
    expected = (1 - expected_f1(lesson.chances)) / (2 if words.one_table else 4)
    most_lost = expected + (0.02 if glancer.job.extent.records >= HUGE else 0.001)
    return keys if np.average(~found, weights=chances) <= most_lost else None


def _understudy_for(lesson: _Lesson, glancer: Glancer) -> Understudy | None:
    understudy = train_understudy(glancer, lesson.pairs, lesson.chances)
    fair = lesson.seeds > 0
    ours = understudy.glance_at(glancer, lesson.pairs[fair]) > 0.5
    theirs, seeds = lesson.chances[fair] > 0.5, lesson.seeds[fair]
    agreement = 2 * seeds[ours & theirs].sum() / (seeds[ours].sum() + seeds[theirs].sum())
    # Where a record has one partner, rivals decide much, and the understudy does not see them.
    pairs = lesson.pairs
    has_rivals = (
        not glancer.words.one_table
        and infer_cardinality(pairs.left, pairs.right, lesson.chances) != "n:n"
    )
    return understudy if agreement >= (0.97 if has_rivals else 0.92) else None


class Plan(NamedTuple):
    sample: Job
    scorer: Scorer
    keys: CompositeKeys
    understudy: Understudy


def make_plan(
    view: Callable[[int], Glancer], teacher: Matcher | Model, labels: Labels
) -> Plan | None:
    """`view` gives the job, or as much of it as a sample with a given pool of seeds will touch."""
    report("Planning")
    lesson = _teach(glancer := view(1), teacher, labels, 1)
    if lesson.matches < _ENOUGH_MATCHES:
        lesson = _teach(glancer := view(_POOL), teacher, labels, _POOL)
    keys = lesson.matches >= _LEAST_MATCHES and _keys_for(lesson, glancer)
    understudy = keys and _understudy_for(lesson, glancer)
    return Plan(lesson.job, lesson.scorer, keys, understudy) if keys and understudy else None


def planned(
    task: Task,
    teacher: Matcher | Model,
    *,
    threshold: float | None = None,
    cardinality: Cardinality | None = None,
) -> Scored | None:
    """The scored task, if a plan serves it. Unless a model is given, its job needs no weights."""
    if task.asked is not None or not is_worth_planning(task.job.extent, teacher, len(task.labels)):
        return None
    glancer = Glancer(task.job)
    if not (plan := make_plan(lambda pool: glancer, teacher, task.labels)):
        return None
    task = replace(task, job=replace(plan.sample, records=task.job.records))
    blockers = [plan.keys]
    pairs, candidate = scoring.pairs_to_score(task, blockers, uses_rivals=False)
    scores = plan.understudy.glance_at(glancer, pairs)
    if isinstance(teacher, Model):
        scores = scoring.settled(task, pairs, scores)
        return Scored(task, teacher, pairs, scores, candidate, blockers, plan.understudy)
    scored = scoring.conclude(
        task, blockers, pairs, candidate, plan.scorer, scores, threshold, cardinality, plan.sample
    )
    return replace(scored, understudy=plan.understudy)
