"""From records back to the user's rows, of which several may be one record."""

from typing import NamedTuple

import numpy as np
import polars as pl

from matchwell.errors import InputError
from matchwell.runtime import Array
from matchwell.similarity.pairs import Pairs
from matchwell.tables.records import Records

MOST_ROW_PAIRS = 200_000_000


class RowPairs(NamedTuple):
    left: Array
    right: Array
    pair: Array  # The pair of records that each came from.


def expand(
    records: Records,
    pairs: Pairs,
    *,
    single: tuple[bool, bool] = (False, False),
    precedence: tuple[Array, ...] | None = None,
) -> RowPairs:
    """Every pair of rows behind `pairs`. In one table, `left < right`.

    Where `single` says that a side's rows may have one partner only, large groups of identical
    rows are paired off in the order of `precedence`, and never multiplied out.
    """
    record_of = np.concatenate(records.of_row)
    row_of = np.concatenate([np.arange(len(rows), dtype=np.int32) for rows in records.of_row])
    ties = () if precedence is None else (np.concatenate(precedence),)
    row_of = row_of[np.lexsort((*ties, record_of))]
    first = records.copies.cumsum() - records.copies
    lefts, rights = records.copies[pairs.left], records.copies[pairs.right]
    paired_off = any(single) & (lefts * rights > 1000)
    most = np.minimum(lefts, rights) if all(single) else lefts if single[0] else rights
    counts = np.where(paired_off, most, lefts * rights)
    if counts.sum() > MOST_ROW_PAIRS:
        worst = counts.argmax()
        raise InputError(
            f"The result would have {counts.sum():,} pairs, over the limit of {MOST_ROW_PAIRS:,}: "
            f"{lefts[worst]:,} identical rows pair with {rights[worst]:,} identical rows. "
            "Remove repeated rows, or set the cardinality."
        )
    pair = np.arange(len(pairs)).repeat(counts)
    place = np.arange(len(pair)) - (counts.cumsum() - counts)[pair]
    left_place = np.where(paired_off[pair], place % lefts[pair], place // rights[pair])
    left = row_of[first[pairs.left][pair] + left_place]
    right = row_of[first[pairs.right][pair] + place % rights[pair]]
    if records.one_table:
        left, right = np.minimum(left, right), np.maximum(left, right)
    return RowPairs(left, right, pair)


def repeated_records(records: Records) -> Array:
    """In one table, the filled records of several rows."""
    return np.flatnonzero((records.copies > 1) & ~records.blank & records.one_table).astype(
        np.int32
    )


def identical_rows(records: Records, repeated: Array | None = None) -> tuple[Array, Array]:
    """The pairs of rows that are the same one of the `repeated` records."""
    repeated = repeated_records(records) if repeated is None else repeated
    rows = expand(records, Pairs(repeated, repeated))
    pairs = Pairs.of(rows.left, rows.right)
    return pairs.left, pairs.right


def candidate_rows(
    records: Records, pairs: Pairs, cosines: Array, repeated: Array | None = None
) -> pl.DataFrame:
    """The `left` and `right` rows and `similarity` of candidates, with identical rows."""
    rows, (first, second) = expand(records, pairs), identical_rows(records, repeated)
    found = {
        "left": np.append(rows.left, first),
        "right": np.append(rows.right, second),
        "similarity": np.append(cosines[rows.pair], np.ones(len(first), np.float32)),
    }
    return pl.DataFrame(found).sort("left", "similarity", "right", descending=[False, True, False])


def number_clusters(records: Records, root: Array) -> Array:
    """Each row's cluster, numbered from 0 in order of appearance. Blank rows stay alone."""
    record = records.of_row[0]
    alone = records.blank[record] & (records.copies[record] > 1)
    group = np.where(alone, len(records) + np.arange(len(record)), root[record])
    rows = np.arange(len(record))
    first = np.full(len(records) + len(record), len(record))
    np.minimum.at(first, group, rows)
    return (first[group] == rows).cumsum()[first[group]] - 1
