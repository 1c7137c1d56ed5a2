"""Plan a large job as a database plans a query.

The matcher runs on a sample. Its matches choose a few keys to join on, and its scores train an
understudy. Where those two do not reproduce the sample's result, the whole job goes to the matcher.
"""

import math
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
from matchwell.resolving.linking import Cardinality
from matchwell.runtime import Array, report
from matchwell.similarity.glancing import Glancer
from matchwell.similarity.job import Job
from matchwell.similarity.pairs import Pairs
from matchwell.similarity.sampling import draw_sample
from matchwell.similarity.weighing import weigh
from matchwell.tables.records import Records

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


def _is_worth_planning(task: Task, teacher: Matcher | Model) -> bool:
    matcher = teacher.scorer if isinstance(teacher, Model) else teacher
    if not isinstance(matcher, Boosted | BoostedScorer) or task.asked is not None:
        return False
    taught = len(task.labels) or (isinstance(teacher, Model) and _was_taught(teacher.scorer))
    return len(task.job.records) >= (HUGE if taught else LARGE) and len(task.labels) <= _MOST_LABELS


def _sobered(scores: Array, share: float) -> Array:
    """A small share of a table lacks most of its look-alikes, which flatters those it has."""
    log_odds = log_odds_of(scores)
    # The prior's caution at the sure end is no line, and the understudy is one.
    return chance_of(np.maximum(log_odds, log_odds / 0.6 - 1) + min(math.log(8 * share), 0) / 4)


def _teach(task: Task, teacher: Matcher | Model, glancer: Glancer, pool: int) -> _Lesson:
    job, ends = task.job, (task.labels.pairs.left, task.labels.pairs.right)
    members, is_seed = draw_sample(glancer, job.seed, np.concatenate(ends), pool)
    labels = Labels(Pairs.of(*np.searchsorted(members, ends)), task.labels.matches)
    small = replace(job, records=job.records.excerpt(members))
    small = small if isinstance(teacher, Model) else weigh(small)
    pairs = Pairs.union([TopK().block(small), labels.pairs])
    if isinstance(teacher, Model):
        scorer, scores = teacher.scorer, teacher.scorer.score(small, pairs, labels)
    else:
        scorer, scores = teacher.fit(small, pairs, labels)
    # Labels have already shown the matcher where to cut.
    share = 1 if _was_taught(scorer) else len(members) / len(job.records) / pool
    seeds = is_seed[pairs.left].astype(np.int64) + is_seed[pairs.right]
    pairs = Pairs(members[pairs.left], members[pairs.right])
    return _Lesson(small, scorer, pairs, _sobered(scores, share), seeds)


def _keys_for(lesson: _Lesson, words: Records) -> CompositeKeys | None:
    """Keys that find the lesson's matches, or in one table chains of matches between them."""
    likely = lesson.chances > 0.3
    matches, chances = lesson.pairs[likely], lesson.chances[likely]
    keys = choose_keys(words, matches, chances)
    found = keys.covers(matches)
    if words.one_table:
        group = components(len(words), matches[found])
        found = group[matches.left] == group[matches.right]
    # Keys may add only a little to the errors that the matcher expects of itself. In the largest
    # tables, the search that they replace loses a match in a hundred too.
    expected = (1 - expected_f1(lesson.chances)) / (3 if words.one_table else 6)
    most_lost = expected + (0.02 if len(words) >= HUGE else 0.003)
    return keys if np.average(~found, weights=chances) <= most_lost else None


def _understudy_for(lesson: _Lesson, glancer: Glancer) -> Understudy | None:
    understudy = train_understudy(glancer, lesson.pairs, lesson.chances)
    fair = lesson.seeds > 0
    ours = understudy.glance_at(glancer, lesson.pairs[fair]) > 0.5
    theirs, seeds = lesson.chances[fair] > 0.5, lesson.seeds[fair]
    agreement = 2 * seeds[ours & theirs].sum() / (seeds[ours].sum() + seeds[theirs].sum())
    # In a cluster, the other pairs outvote a wrong one.
    return understudy if agreement >= (0.92 if glancer.words.one_table else 0.97) else None


def planned(
    task: Task,
    teacher: Matcher | Model,
    *,
    threshold: float | None = None,
    cardinality: Cardinality | None = None,
) -> Scored | None:
    """The scored task, if a plan serves it. Unless a model is given, its job needs no weights."""
    if not _is_worth_planning(task, teacher):
        return None
    report("Planning")
    glancer = Glancer(task.job)
    lesson = _teach(task, teacher, glancer, 1)
    if lesson.matches < _ENOUGH_MATCHES:
        lesson = _teach(task, teacher, glancer, _POOL)
    keys = lesson.matches >= _LEAST_MATCHES and _keys_for(lesson, glancer.words)
    understudy = keys and _understudy_for(lesson, glancer)
    if not keys or not understudy:
        return None

    task = replace(task, job=replace(lesson.job, records=task.job.records))
    pairs, candidate = scoring.pairs_to_score(task, [keys], uses_rivals=False)
    scores = understudy.glance_at(glancer, pairs)
    if isinstance(teacher, Model):
        scores = scoring.settled(task, pairs, scores)
        return Scored(task, teacher, pairs, scores, candidate, [keys], understudy)
    scored = scoring.conclude(
        task, [keys], pairs, candidate, lesson.scorer, scores, threshold, cardinality, lesson.job
    )
    return replace(scored, understudy=understudy)
