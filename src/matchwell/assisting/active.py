"""Active learning: learn from the answers so far, and say what to ask next."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from matchwell.assisting.choosing import choose, implied
from matchwell.assisting.estimating import Estimate, Stakes, estimate
from matchwell.blocking.protocol import Blocker
from matchwell.engine.deciding import cluster_records, linked_records
from matchwell.engine.scoring import Scored, conclude, pairs_to_score
from matchwell.engine.task import Task
from matchwell.matching.boosted import BoostedScorer
from matchwell.matching.context import Context
from matchwell.matching.evidence import gather
from matchwell.matching.learning import Describer, learn
from matchwell.matching.logistic import one_blas_thread
from matchwell.matching.odds import chance_of
from matchwell.matching.portrait import portray
from matchwell.matching.prior import Prior
from matchwell.runtime import Array
from matchwell.similarity.pairs import Pairs
from matchwell.tables.ids import Answers


@dataclass(frozen=True)
class Lesson:
    """What some answers taught: the same scores that `link` or `dedupe` would give with them."""

    scored: Scored
    log_odds: Array
    labelled: Array
    stakes: Stakes
    estimate: Estimate


class ActiveLearner:
    """Blocks and compares once, so that each round of answers costs only the learning."""

    def __init__(self, task: Task, blockers: Sequence[Blocker], prior: Prior) -> None:
        self.task, self._blockers, self._prior = task, blockers, prior
        self.pairs, self._candidate = pairs_to_score(task, blockers, uses_rivals=True)
        self._evidence = gather(task.job, self.pairs)
        self._base, self._reading = prior.believe(self._evidence)
        context = Context(self._evidence, self._base, portray(self._evidence, self._base))
        self._describe = Describer(context, self._base)
        last = task.job.neighbours.cosines[:, 4]
        self._marginal = self._evidence.cosine < np.minimum(
            last[self.pairs.left], last[self.pairs.right]
        )

    def learn(self, answers: Answers) -> Lesson:
        """`answers` are about rows of `self.pairs`."""
        task = replace(self.task, answers=answers)
        labels, pretrained = task.labels, bool(self._prior.rounds)
        correction, log_odds = learn(
            task.job, self._evidence, self._base, labels, pretrained=pretrained
        )
        scorer = BoostedScorer(self._prior, self._reading, correction)
        scored = conclude(
            task, self._blockers, self.pairs, self._candidate, scorer, chance_of(log_odds)
        )
        labelled, stakes = (
            self.pairs.find(labels.pairs.left, labels.pairs.right),
            self._stakes(scored),
        )
        return Lesson(
            scored, log_odds, labelled, stakes, estimate(log_odds, stakes, labelled, labels.matches)
        )

    def _stakes(self, scored: Scored) -> Stakes:
        records, pairs = self.task.job.records, self.pairs
        copies = np.where(records.blank, 0, records.copies).astype(np.float64)
        rows = copies[pairs.left] * copies[pairs.right]
        if not records.one_table:
            return Stakes(linked_records(scored), rows, 0.0, self._marginal)
        # In one table the scored pairs between two clusters, or within one, speak for all of them.
        root = cluster_records(scored)
        size, repeats = (np.bincount(root, amount, len(root)) for amount in (copies, copies**2))
        left, right = np.sort([root[pairs.left], root[pairs.right]], axis=0)
        _, group = np.unique(left.astype(np.int64) << 32 | right, return_inverse=True)
        seen = np.bincount(group, rows)[group].clip(1)
        within, between = (size[left] ** 2 - repeats[left]) / 2, size[left] * size[right]
        # A lone pair between two large clusters was the likest of many, so it speaks for few.
        spoken_for = np.where(left == right, within, np.minimum(between, 4 * seen))
        certain = float((copies * (copies - 1)).clip(0).sum() / 2)
        return Stakes(left == right, rows * spoken_for / seen, certain, self._marginal)

    def questions(self, lesson: Lesson, skipped: Pairs, count: int) -> Array:
        """Positions of the pairs to ask about: none answered, implied or in `skipped`."""
        job, labels = self.task.job, lesson.scored.task.labels
        is_open = self._candidate & ~implied(len(job.records), labels, self.pairs)
        is_open &= skipped.find(self.pairs.left, self.pairs.right) < 0
        draw = np.random.default_rng([job.seed, len(labels), len(skipped)])
        stakes = is_open * lesson.stakes.rows**0.75
        with one_blas_thread():
            return choose(
                self.pairs,
                lesson.log_odds,
                stakes,
                lesson.labelled,
                self._describe.design,
                count,
                draw,
            )
