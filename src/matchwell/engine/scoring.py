"""Block and score a task, fitting a model on the way or applying one that is given."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from matchwell.blocking.protocol import Blocker
from matchwell.blocking.topk import TopK
from matchwell.engine.model import Model
from matchwell.engine.task import Task
from matchwell.matching.protocol import Matcher, Scorer
from matchwell.matching.understudy import Understudy
from matchwell.resolving.linking import Cardinality, choose_threshold, infer_cardinality
from matchwell.runtime import Array
from matchwell.similarity.job import DEPTH, Job
from matchwell.similarity.pairs import Pairs

SLAB = 2_000_000


@dataclass(frozen=True)
class Scored:
    task: Task
    model: Model
    pairs: Pairs
    scores: Array
    candidate: Array
    """Which pairs may become matches. The others were scored only as their rivals."""
    blockers: Sequence[Blocker]
    understudy: Understudy | None = None
    """What gave the scores, if the model scored only a sample."""

    @property
    def scorer(self) -> Scorer | Understudy:
        return self.understudy or self.model.scorer


def find_candidates(job: Job, blockers: Sequence[Blocker]) -> Pairs:
    found = [blocker.block(job) for blocker in blockers]
    return found[0] if len(found) == 1 else Pairs.union(found)


def pairs_to_score(
    task: Task, blockers: Sequence[Blocker], uses_rivals: bool
) -> tuple[Pairs, Array]:
    """The candidates with the labelled pairs and any context, and which are candidates."""
    asked = task.asked_pairs
    candidates = find_candidates(task.job, blockers) if asked is None else asked
    extras = [task.labels.pairs] if len(task.labels) else []
    if uses_rivals and (asked is not None or not any(isinstance(b, TopK) for b in blockers)):
        extras.append(TopK().block(task.job))
    if not extras:
        return candidates, np.ones(len(candidates), bool)
    pairs = Pairs.union([candidates, *extras])
    return pairs, candidates.find(pairs.left, pairs.right) >= 0


def _slabs(task: Task, pairs: Pairs, uses_rivals: bool) -> list[Any]:
    """Positions of pairs: first those that are scored together, then any others in slabs.

    A matcher that weighs rivals holds some hundred bytes for each pair that it is given. So that
    memory follows the tables, it gets only each record's nearest at first.
    """
    if not uses_rivals or len(pairs) <= max(SLAB, DEPTH * len(task.job.records)):
        return [slice(None)]
    nearest = Pairs.union([TopK().block(task.job), task.labels.pairs])
    at = pairs.find(nearest.left, nearest.right)
    is_far = np.ones(len(pairs), bool)
    is_far[at[at >= 0]] = False
    far, size = np.flatnonzero(is_far).astype(np.int32), max(SLAB // 2, len(nearest))
    return [at[at >= 0], *np.split(far, range(size, len(far), size))]


def _score_further(
    task: Task, scorer: Scorer, pairs: Pairs, first: Array, slabs: list[Array], scores: Array
) -> None:
    for slab in slabs:
        both = np.sort(np.append(first, slab))
        scores[slab] = scorer.score(task.job, pairs[both], task.labels)[np.searchsorted(both, slab)]


def settled(task: Task, pairs: Pairs, scores: Array) -> Array:
    """Scores with what is beyond doubt put in: blank records, and the user's answers."""
    blank, labels = task.job.records.blank, task.labels
    scores = np.where(blank[pairs.left] | blank[pairs.right], 0, scores).astype(np.float32)
    scores[pairs.find(labels.pairs.left, labels.pairs.right)] = labels.matches
    return scores


def fit(
    task: Task,
    blockers: Sequence[Blocker],
    matcher: Matcher,
    *,
    threshold: float | None = None,
    cardinality: Cardinality | None = None,
) -> Scored:
    pairs, candidate = pairs_to_score(task, blockers, matcher.uses_rivals)
    first, *rest = _slabs(task, pairs, matcher.uses_rivals)
    scores = np.empty(len(pairs), np.float32)
    scorer, scores[first] = matcher.fit(task.job, pairs[first], task.labels)
    _score_further(task, scorer, pairs, first, rest, scores)
    return conclude(task, blockers, pairs, candidate, scorer, scores, threshold, cardinality)


def conclude(
    task: Task,
    blockers: Sequence[Blocker],
    pairs: Pairs,
    candidate: Array,
    scorer: Scorer,
    scores: Array,
    threshold: float | None = None,
    cardinality: Cardinality | None = None,
    fitted_to: Job | None = None,
) -> Scored:
    """Complete the model from its scores, working out what is not given."""
    job = fitted_to or task.job
    if threshold is None:
        threshold = choose_threshold(scores[candidate])
    scores = settled(task, pairs, scores)
    inferred = (
        "n:n" if job.records.one_table else infer_cardinality(pairs.left, pairs.right, scores)
    )
    k = next((blocker.k for blocker in blockers if isinstance(blocker, TopK)), None)
    model = Model.of(job, scorer, threshold, cardinality or inferred, cardinality is not None, k)
    return Scored(task, model, pairs, scores, candidate, blockers)


def apply(task: Task, blockers: Sequence[Blocker], model: Model) -> Scored:
    pairs, candidate = pairs_to_score(task, blockers, model.scorer.uses_rivals)
    first, *rest = _slabs(task, pairs, model.scorer.uses_rivals)
    scores = np.empty(len(pairs), np.float32)
    scores[first] = model.scorer.score(task.job, pairs[first], task.labels)
    _score_further(task, model.scorer, pairs, first, rest, scores)
    return Scored(task, model, pairs, settled(task, pairs, scores), candidate, blockers)
