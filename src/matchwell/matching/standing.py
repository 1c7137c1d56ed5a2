"""Where a pair stands among the nearest neighbours of its two records.

A gap in a record's list of cosines tends to mark the edge of its cluster, whatever the scale of
cosines in the job, and records of one cluster have their neighbours in common.
"""

import numpy as np

from matchwell.runtime import Array, kernel
from matchwell.similarity.job import Job
from matchwell.similarity.search import Neighbours

OUTLINED = 3000  # Records of each table.
STANDING = (
    *("rival", "lead", "second_rival", "fifth_rival", "last_rival", "height", "rank"),
    *("gap_above", "gap_below", "common", "common_above", "twin", "twin_lead", "copies"),
)


@kernel
def _stand(
    found: Neighbours,
    records: Array,
    others: Array,
    cosines: Array,
    theirs: Array,
    out: Array,
    rivals: Array,
) -> None:
    depth = found.records.shape[1]
    for pair in range(len(records)):
        record, other, cosine = records[pair], others[pair], cosines[pair]
        for at in range(depth):
            theirs[found.records[other, at]] = found.cosines[other, at]
        seen, rank, previous, gap_above, gap_below = 0, 0, cosine, 0.0, 0.0
        common, total, common_above, total_above = 0.0, 1e-3, 0.0, 0.05
        last = found.cosines[record, depth - 1]
        for at in range(depth):
            rival, score = found.records[record, at], found.cosines[record, at]
            if rival == other:
                continue
            if seen == 0:
                out[0, pair], rivals[pair] = score, rival
            elif seen == 1:
                out[2, pair] = score
            elif seen == 4:
                out[3, pair] = score
            weight = score - last + 0.01 if rival >= 0 else 0.0
            shared = weight if theirs[rival] > 0 else 0.0
            common, total = common + shared, total + weight
            if score > cosine:
                gap_above = max(gap_above, previous - score if seen else 0.0)
                common_above, total_above = common_above + shared, total_above + weight
                rank += 1
            else:
                if seen == rank:
                    gap_above, previous = max(gap_above, previous - cosine), cosine
                gap_below = max(gap_below, previous - score)
            seen, previous = seen + 1, score
        if seen == rank:
            gap_above = max(gap_above, previous - cosine)
        out[1, pair] = 0.5 + 0.5 * np.cbrt(cosine - out[0, pair])
        out[4, pair] = last
        out[5, pair] = 0.2 + 0.8 * (cosine - last) / (max(cosine, out[0, pair]) - last + 0.03)
        out[6, pair] = np.sqrt(rank / depth)
        out[7, pair], out[8, pair] = np.sqrt(gap_above), np.sqrt(gap_below)
        out[9, pair], out[10, pair] = common / total, common_above / total_above
        for at in range(depth):
            theirs[found.records[other, at]] = 0.0


def standing(job: Job, records: Array, others: Array, cosines: Array) -> Array:
    """A row per name in `STANDING`, from 0 to 1: how each of `records` sees its pair."""
    out = np.zeros((len(STANDING), len(records)), np.float32)
    rivals = np.full(len(records), -1, np.int32)
    theirs = np.zeros(job.neighbour_count + 1, np.float32)  # The last is for the padding, -1.
    _stand(job.neighbours, records, others, cosines, theirs, out, rivals)
    # A rival that is a near copy of the other record may be a second match and no rival at all.
    twin = np.where(rivals < 0, 0, job.cosines(others, rivals.clip(0)))
    out[-3:] = twin, 0.5 + 0.5 * (twin - cosines), 1 - job.records.copies[records] ** -0.5
    return out.clip(0, 1)


def side_outline(job: Job, side: range) -> Array:
    """What the neighbour lists of one table look like, which hints at how many rows match."""
    asked, lists = job.records.sample(side, OUTLINED, job.seed), job.neighbours
    own = Neighbours(lists.records[asked], lists.cosines[asked])
    sums = outline_sums(asked, own, lists.records[own.records[:, 0]], job.records.copies[asked])
    return outline_of(sums, len(side) / max(len(job.records), 1))


def outline_of(sums: Array, share_of_records: float) -> Array:
    outline = sums[1:] / max(sums[0], 1)
    return np.append(outline, [np.sqrt(outline[-1]), share_of_records]).astype(np.float32)


def outline_sums(asked: Array, lists: Neighbours, theirs: Array, copies: Array) -> Array:
    """Over some records, given the neighbours of each one's nearest; the first is their number."""
    records, cosines = lists
    gaps = np.where(records[:, 1:] >= 0, cosines[:, :-1] - cosines[:, 1:], 0)
    traits = [
        *(cosines[:, 0], cosines[:, 0] > 0.97, cosines[:, 4], cosines[:, -1]),
        *(3 * gaps[:, 0], 3 * gaps[:, 1], 3 * gaps.max(axis=1), gaps[:, 0] > 0.15),
        gaps[:, 0] > 3 * gaps[:, 1:].max(axis=1),
        np.log1p(gaps.argmax(axis=1)) / 2,
        theirs[:, 0] == asked,
        ((theirs[:, :10, None] == records[:, None, :10]) & (records[:, None, :10] >= 0))
        .any(axis=2)
        .mean(axis=1),
        copies > 1,
    ]
    return np.append(len(asked), np.sum(traits, axis=1))
