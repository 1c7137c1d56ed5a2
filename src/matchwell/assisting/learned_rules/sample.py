"""A weighted sample that stands for all the pairs of a job, and for all its matches."""

from dataclasses import dataclass

import numpy as np

from matchwell.blocking.topk import TopK
from matchwell.engine.task import Task
from matchwell.matching.protocol import Matcher
from matchwell.runtime import Array
from matchwell.similarity.pairs import Pairs
from matchwell.tables.records import Records

_RANDOM, _NEAR = 100_000, 15_000
_PLAUSIBLE = 0.1
_ANSWERS_SHARE = 0.15
"""The most weight added to answered matches, which stand for those that the matcher overlooks."""
_ANSWER_WORTH = 0.005  # And the most for each, so that one mistaken answer cannot decide.


@dataclass(frozen=True)
class Sample:
    pairs: Pairs
    stands_for: Array
    """How many of the job's pairs each one represents."""
    match_share: Array
    """The share of the job's matches that it represents."""
    chance: Array
    """That it matches: the answer, else the matcher's belief, and 0 for a random pair."""
    near: Array
    """Whether it was answered or found by search, as opposed to drawn at random."""


def _random_pairs(records: Records, draw: np.random.Generator) -> tuple[Pairs, int]:
    """Some pairs, or all if there are few, and how many there are."""
    left, right = records.left, records.right
    cells = len(left) * len(right)
    first, second = np.divmod(draw.choice(cells, min(cells, _RANDOM), replace=False), len(right))
    total = (cells - len(left)) // 2 if records.one_table else cells
    return Pairs.of(left.start + first, right.start + second), total


def draw_sample(task: Task, matcher: Matcher) -> Sample:
    """Actively chosen answers are all hard, so the easy matches and non-matches are added."""
    job, labels = task.job, task.labels
    draw = np.random.default_rng(job.seed)
    near = Pairs.union([TopK().block(job), labels.pairs])
    chance = matcher.fit(job, near, labels)[1].astype(float)
    answered = near.find(labels.pairs.left, labels.pairs.right)
    chance[answered] = labels.matches
    chance[chance < _PLAUSIBLE] = 0

    weight = np.zeros(len(near))
    weight[answered] = 1
    for stratum in [np.flatnonzero((weight == 0) & side) for side in (chance > 0, chance == 0)]:
        chosen = draw.choice(stratum, min(len(stratum), _NEAR), replace=False)
        weight[chosen] = len(stratum) / max(len(chosen), 1)
    share = chance * weight / (chance @ weight)
    sure = answered[labels.matches]
    share[sure] += min(_ANSWERS_SHARE / len(sure), _ANSWER_WORTH)

    far, total = _random_pairs(job.records, draw)
    far = far[near.find(far.left, far.right) < 0]
    pairs = Pairs.union([near[weight > 0], far])
    at = near.find(pairs.left, pairs.right)
    return Sample(
        pairs,
        stands_for=np.where(at >= 0, weight[at], (total - len(near)) / max(len(far), 1)),
        match_share=np.where(at >= 0, share[at] / share.sum(), 0),
        chance=np.where(at >= 0, chance[at], 0),
        near=at >= 0,
    )
