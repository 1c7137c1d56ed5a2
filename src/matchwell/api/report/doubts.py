"""Choose the pairs that a reader should check: the weakest matches and the best non-matches."""

import numpy as np
import polars as pl

from matchwell.assisting.debugger.suspects import find_suspects
from matchwell.assisting.explaining import Account, Explainer
from matchwell.runtime import Array
from matchwell.similarity.pairs import Pairs
from matchwell.similarity.search import build_index, search

SHOWN = 12
_LEAST_LOST_SCORE = 0.02
_MOST_SEARCHED, _NEAREST = 20_000, 3
MOST_RECORDS_DEBUGGED = 200_000
"""The search for dropped pairs costs a second run, which a large job should ask for by name."""


def _matched(explainer: Explainer, pairs: Pairs) -> Array:
    task, decided = explainer.scored.task, explainer.decided
    if isinstance(decided, pl.DataFrame):
        links = Pairs.of(*task.records_of(decided["left"].to_numpy(), decided["right"].to_numpy()))
        return links.find(pairs.left, pairs.right) >= 0
    return decided[explainer.row_of[pairs.left]] == decided[explainer.row_of[pairs.right]]


def _unanswered(explainer: Explainer, pairs: Pairs) -> Array:
    return explainer.scored.task.labels.pairs.find(pairs.left, pairs.right) < 0


def _explain_first(explainer: Explainer, pairs: Pairs, order: Array) -> list[Account]:
    left, right = (
        explainer.row_of[end[order[:SHOWN]]].tolist() for end in (pairs.left, pairs.right)
    )
    return explainer.explain(list(zip(left, right, strict=True)))


def doubtful_matches(explainer: Explainer) -> list[Account]:
    scored, decided = explainer.scored, explainer.decided
    if isinstance(decided, pl.DataFrame):
        left, right = scored.task.records_of(
            decided["left"].to_numpy(), decided["right"].to_numpy()
        )
        links = decided.with_columns(record_pair=Pairs(left, right).keys)
        links = links.filter(_unanswered(explainer, Pairs(left, right)))
        links = links.unique("record_pair", keep="first", maintain_order=True)
        weakest = links.sort("score", "record_pair").head(SHOWN)
        return explainer.explain(weakest.select("left", "right").rows())
    # A cluster hangs on each record's firmest tie; its weaker ties decide nothing.
    inside = np.flatnonzero(_matched(explainer, scored.pairs) & scored.candidate)
    inside = inside[np.argsort(-scored.scores[inside], kind="stable")]
    ends = np.column_stack([scored.pairs.left[inside], scored.pairs.right[inside]]).ravel()
    firmest = inside[np.unique(np.unique(ends, return_index=True)[1] // 2)][::-1]
    firmest = firmest[_unanswered(explainer, scored.pairs[firmest])]
    return _explain_first(explainer, scored.pairs, firmest)


def seeks_dropped(explainer: Explainer) -> bool:
    task = explainer.scored.task
    return task.asked is None and len(task.job.records) <= MOST_RECORDS_DEBUGGED


def _near_the_unmatched(explainer: Explainer) -> Pairs:
    """A sample of the records that matched nothing, each with its nearest."""
    scored, job = explainer.scored, explainer.scored.task.job
    smaller, larger = sorted((job.records.left, job.records.right), key=len)
    matches = scored.pairs[_matched(explainer, scored.pairs)]
    shuffled = job.records.sample(smaller, len(smaller), job.seed)
    alone = shuffled[~np.isin(shuffled, [matches.left, matches.right])][:_MOST_SEARCHED]
    index = build_index(job.vectors, len(job.idf), larger)
    found = search(job.vectors, index, alone, _NEAREST).records
    return Pairs.of(alone[np.nonzero(found >= 0)[0]], found[found >= 0])


def _dropped(explainer: Explainer, kept: Pairs) -> tuple[Pairs, Array]:
    """Pairs outside `kept` that may be matches, and their scores."""
    scored, task = explainer.scored, explainer.scored.task
    if scored.understudy:
        # The debugger searches and scores for every record, at ten times the cost of a plan.
        pairs = _near_the_unmatched(explainer)
        pairs = pairs[kept.find(pairs.left, pairs.right) < 0]
        return pairs, scored.understudy.score(task.job, pairs, task.labels)
    suspects = find_suspects(task, kept, prior=getattr(scored.model.scorer, "prior", None))
    return suspects.pairs, suspects.scores


def lost_matches(explainer: Explainer) -> list[Account]:
    scored = explainer.scored
    kept = scored.pairs[scored.candidate]
    sources = [(kept, scored.scores[scored.candidate])]
    if seeks_dropped(explainer):
        sources.append(_dropped(explainer, kept))
    accounts = []
    for pairs, scores in sources:
        is_open = _unanswered(explainer, pairs) & ~_matched(explainer, pairs)
        at = np.flatnonzero(is_open & (scores >= _LEAST_LOST_SCORE))
        accounts += _explain_first(explainer, pairs, at[np.argsort(-scores[at], kind="stable")])
    return sorted(accounts, key=lambda account: -account.score)[:SHOWN]
