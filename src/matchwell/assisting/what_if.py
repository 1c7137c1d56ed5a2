"""What a column is worth to a pair: how the score moves if both rows lose it, or agree on it.

This asks nothing of a matcher but scores. A score depends on the pair's rivals, so the pair is
copied with its surroundings, once for each change, and all the copies are scored as one job.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import logit

from matchwell.engine.scoring import Scored
from matchwell.matching.protocol import Labels
from matchwell.runtime import Array
from matchwell.similarity.job import DEPTH
from matchwell.similarity.pairs import Pairs
from matchwell.similarity.search import Neighbours, best_of

_REACH = (16, 3)  # The best candidates followed from the pair's records, then from each of those.


@dataclass(frozen=True)
class Graph:
    """The scored pairs, looked up by record."""

    scored: Scored

    @cached_property
    def places(self) -> csr_array:
        """For two records, one more than the position of their pair."""
        pairs, count = self.scored.pairs, len(self.scored.task.job.records)
        upper = csr_array((np.arange(1, len(pairs) + 1), (pairs.left, pairs.right)), (count, count))
        return upper + upper.T

    def partners(self, record: int) -> tuple[Array, Array]:
        """The records scored with this one, best first, and the positions of those pairs."""
        own = slice(*self.places.indptr[record : record + 2])
        others, at = self.places.indices[own], self.places.data[own] - 1
        order = np.lexsort((others, -self.scored.scores[at]))
        return others[order], at[order]

    def around(self, first: int, second: int) -> tuple[Array, Pairs]:
        """The records near a pair, sorted, and the pairs among them, by place in that list."""
        members = np.array([first, second])
        reached = members
        for most in _REACH:
            found = [self.partners(record)[0][:most] for record in reached]
            reached = np.setdiff1d(np.concatenate([members, *found]), members)
            members = np.union1d(members, reached)
        left, right = self.places[members][:, members].nonzero()
        ends = np.searchsorted(members, [first, second])
        return members, Pairs.of(np.append(left, ends[0]), np.append(right, ends[1]))


def as_log_odds(scores: Array | float) -> Array:
    """Finite, and as far out as single precision can tell scores apart."""
    return logit(np.clip(np.float64(scores), 1e-13, 1 - 1e-7))


class WhatIf(NamedTuple):
    whole: float
    """The log-odds that the model gives the pair, without its label."""
    blank: Array
    """Per field, the change in log-odds if both lose it; NaN where one has nothing else."""
    equal: Array
    """The change if the second takes the first's value; NaN unless they hold different values."""


def _versions(first: Array, second: Array) -> Array:
    """Two records' values: as they are, then with each field blank, then with each made equal."""
    each = np.eye(len(first), dtype=bool)
    firsts = [first[None], np.where(each, -1, first), np.broadcast_to(first, each.shape)]
    seconds = [second[None], np.where(each, -1, second), np.where(each, first, second)]
    return np.stack([np.concatenate(firsts), np.concatenate(seconds)], axis=1)


def vary_each_field(graph: Graph, wanted: Sequence[tuple[int, int]]) -> list[WhatIf]:
    """For a few pairs of distinct records."""
    if not wanted:
        return []
    task, scorer = graph.scored.task, graph.scored.scorer
    records = task.job.records
    field_count = records.values.shape[1]
    versions = np.arange(2 * field_count + 1)[:, None]
    origins, values, lefts, rights, subjects, neighbours, count = [], [], [], [], [], [], 0
    for first, second in wanted:
        members, pairs = graph.around(first, second)
        ends = np.searchsorted(members, [first, second])
        copies = np.tile(records.values[members], (len(versions), 1, 1))
        copies[:, ends] = _versions(records.values[first], records.values[second])
        starts = count + versions * len(members)
        origins.append(np.tile(members, len(versions)))
        values.append(copies.reshape(-1, field_count))
        lefts.append((starts + pairs.left).ravel())
        rights.append((starts + pairs.right).ravel())
        subjects.append(starts + ends)
        count += len(origins[-1])
        # A search among the copies would find only copies, so each keeps its own neighbours.
        near = (
            task.job.neighbours.records[members]
            if scorer.uses_rivals
            else np.full((len(members), DEPTH), -1)
        )
        outer = np.setdiff1d(near, np.append(members, -1))
        inner = starts[:, :, None] + np.searchsorted(members, near)
        placed = np.where(np.isin(near, members), inner, count + np.searchsorted(outer, near))
        neighbours += [
            np.where(near < 0, -1, placed).reshape(-1, DEPTH),
            np.full((len(outer), DEPTH), -1),
        ]
        origins.append(outer)
        values.append(records.values[outer])
        count += len(outer)

    # Copies keep the order of their records, which puts the left table's first.
    origin = np.concatenate(origins)
    order = np.argsort(origin, kind="stable")
    origin, number = origin[order], order.argsort()
    pairs = Pairs.of(number[np.concatenate(lefts)], number[np.concatenate(rights)])
    subject = number[np.concatenate(subjects)]
    at = pairs.find(subject[:, 0], subject[:, 1])
    label = task.labels.pairs.find(origin[pairs.left], origin[pairs.right])
    label[at] = -1
    labels = Labels(pairs[label >= 0], task.labels.matches[label[label >= 0]])

    left_count = int((origin < records.left.stop).sum())
    of_row = np.arange(count, dtype=np.int32).repeat(records.copies[origin].clip(max=100))
    copied = replace(
        records,
        values=np.ascontiguousarray(np.concatenate(values)[order]),
        of_row=(of_row,)
        if records.one_table
        else (of_row[of_row < left_count], of_row[of_row >= left_count]),
        left=range(left_count),
        right=range(0 if records.one_table else left_count, count),
    )
    surroundings = np.append(number, -1).astype(np.int32)[np.concatenate(neighbours)[order]]
    job = replace(task.job, records=copied)
    if scorer.uses_rivals:
        held, cosines = surroundings >= 0, np.zeros(surroundings.shape, np.float32)
        cosines[held] = job.cosines(np.nonzero(held)[0].astype(np.int32), surroundings[held])
        job = replace(job, surroundings=best_of([Neighbours(surroundings, cosines)], count, DEPTH))
    scores = scorer.score(job, pairs, labels)
    log_odds = as_log_odds(scores[at])
    log_odds[copied.blank[subject].any(axis=1)] = np.nan
    log_odds = log_odds.reshape(len(wanted), -1)
    blank, equal = np.split(log_odds[:, 1:] - log_odds[:, :1], 2, axis=1)
    firsts, seconds = records.values[np.array(wanted).T]
    equal[(firsts == seconds) | (firsts < 0) | (seconds < 0)] = np.nan
    return list(map(WhatIf, log_odds[:, 0], blank, equal))
