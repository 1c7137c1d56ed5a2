"""The dropped pairs that may be matches, and how likely each is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from matchwell.assisting.debugger.causes import Causes
from matchwell.assisting.debugger.joins import LIST_LENGTH, Joined, join_configs
from matchwell.assisting.debugger.ranking import Lists
from matchwell.blocking.protocol import Blocker
from matchwell.blocking.topk import TopK
from matchwell.engine import scoring
from matchwell.engine.task import Task
from matchwell.matching.boosted import Boosted
from matchwell.matching.prior import Prior, shipped_prior
from matchwell.matching.protocol import Labels
from matchwell.runtime import Array
from matchwell.similarity.job import Job
from matchwell.similarity.pairs import Pairs
from matchwell.similarity.topk_join import Measure

LIKELY = 0.5
"""The score from which a suspect is counted as a lost match."""


@dataclass(frozen=True)
class Suspects:
    task: Task
    kept: Pairs
    joined: Joined
    scored: scoring.Scored
    """The suspects among the kept pairs that are their rivals."""
    pairs: Pairs
    """In the usual order of `Pairs`; `ranked` gives the likeliest first."""
    scores: Array
    blockers: Sequence[Blocker] = ()
    """What kept the pairs, where that is known."""

    @cached_property
    def ranked(self) -> Array:
        """Positions in `pairs`, best first. MedRank orders what the scores cannot tell apart."""
        median = Lists(self.pairs, self.joined.lists).median_ranks()
        return np.lexsort((median, -self.scores))

    def settled(self, labels: Labels) -> "Suspects":
        """With the confirmed pairs made certain, and without the refuted ones."""
        at = labels.pairs.find(self.pairs.left, self.pairs.right)
        answer = np.append(labels.matches, np.nan)[at]
        scores = np.where(answer == 1, 1, self.scores)
        return replace(self, pairs=self.pairs[answer != 0], scores=scores[answer != 0])

    @cached_property
    def causes(self) -> Causes:
        return Causes(self.task, self.kept, self.joined.words, self.blockers)

    def cause(self, left_record: int, right_record: int) -> str:
        """Why the blocker may have lost a pair, such as "brand missing on the right"."""
        return self.causes.of_records(np.array([left_record]), np.array([right_record]))[0, "cause"]


@dataclass(frozen=True)
class _Given:
    pairs: Pairs

    def block(self, job: Job) -> Pairs:
        return self.pairs


def find_suspects(
    task: Task,
    kept: Pairs,
    *,
    blockers: Sequence[Blocker] = (),
    prior: Prior | None = None,
    k: int = LIST_LENGTH,
    measure: Measure = "jaccard",
) -> Suspects:
    """What the joins and the default blocker find outside `kept`, scored with the task's labels."""
    joined = join_configs(task.job.records, kept, k=k, measure=measure)
    matcher = Boosted(prior=prior or shipped_prior())
    scored = scoring.fit(replace(task, asked=None), [TopK(), _Given(joined.pairs)], matcher)
    dropped = kept.find(scored.pairs.left, scored.pairs.right) < 0
    scores = scored.scores[dropped].clip(max=1 - 1e-7)  # Only an answer makes a pair certain.
    found = Suspects(task, kept, joined, scored, scored.pairs[dropped], scores, blockers)
    return found.settled(task.labels)
