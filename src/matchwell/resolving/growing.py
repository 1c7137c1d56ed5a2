"""Add rows to clusters that exist. Old clusters keep their numbers, may merge, and never split."""

from typing import NamedTuple

import numpy as np

from matchwell.resolving.clustering import cluster, components
from matchwell.runtime import Array
from matchwell.similarity.pairs import Pairs
from matchwell.tables.distinct import sorted_distinct
from matchwell.tables.ids import Answers


class Batch(NamedTuple):
    """All new rows and some old ones, and the scored pairs of their records."""

    rows: Array
    of_row: Array
    blank: Array
    pairs: Pairs
    scores: Array


def torn_answers(group: Array, answers: Answers) -> Array:
    """Which answers part two rows that the other answers, or their own `group`, join."""
    left, right = group[answers.left], group[answers.right]
    joined = components(len(group), Pairs.of(left[answers.matches], right[answers.matches]))
    return np.flatnonzero(~answers.matches & (joined[left] == joined[right]))


def grow(
    clusters: Array, cluster_count: int, batch: Batch, answers: Answers, threshold: float
) -> tuple[Array, Array]:
    """The cluster of every row, old and new; and for each merge the old number and the new.

    A merged cluster takes the lowest of its numbers, and new clusters count on from
    `cluster_count`.
    """
    old_count = len(clusters)
    group = np.append(clusters, cluster_count + np.arange((batch.rows >= old_count).sum()))
    # Only the rows that the batch touches take part, each as its place among them.
    rows = sorted_distinct(np.concatenate([batch.rows, answers.left, answers.right]))
    place, is_old = np.searchsorted(rows, batch.rows), rows < old_count
    left, right = np.searchsorted(rows, [answers.left, answers.right])
    groups, first, within = np.unique(group[rows], return_index=True, return_inverse=True)

    # A record is stood for by its earliest row, and its other rows follow that one.
    stand_in = np.full(len(batch.blank), len(rows))
    np.minimum.at(stand_in, batch.of_row, place)
    follows = (stand_in[batch.of_row] != place) & ~batch.blank[batch.of_row]
    copy, original = place[follows], stand_in[batch.of_row[follows]]
    # Identical rows share a cluster unless an answer may say otherwise.
    bound = ~is_old[copy] & ~np.isin(copy, [left, right])
    ends = stand_in[batch.pairs.left], stand_in[batch.pairs.right]
    # Old rows that were found apart do not merge without a new row's help.
    settled = is_old[ends[0]] & is_old[ends[1]]
    scores = np.where(settled, np.minimum(batch.scores, threshold / 2), batch.scores)
    root = cluster(
        len(rows),
        Pairs(np.append(ends[0], original[~bound]), np.append(ends[1], copy[~bound])),
        np.append(scores, np.ones((~bound).sum(), scores.dtype)),
        threshold,
        same=Pairs.of(
            np.concatenate([first[within], left[answers.matches], original[bound]]),
            np.concatenate([np.arange(len(rows)), right[answers.matches], copy[bound]]),
        ),
        different=Pairs.of(left[~answers.matches], right[~answers.matches]),
        stands_for=(np.bincount(group)[groups] / np.bincount(within))[within],
    )

    lowest = np.full(len(rows), group.max(initial=0))
    np.minimum.at(lowest, root[first], groups)
    becomes = np.arange(group.max(initial=-1) + 1)
    becomes[groups] = lowest[root[first]]
    fresh = becomes >= cluster_count
    becomes[fresh] = cluster_count + np.unique(becomes[fresh], return_inverse=True)[1]
    merged = groups[(groups < cluster_count) & (becomes[groups] != groups)]
    return becomes[group], np.column_stack([merged, becomes[merged]])
