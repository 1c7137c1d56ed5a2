"""Work out, without labels, how well each field identifies a record.

A pilot search finds the nearest record for a sample. Fields on which those pairs agree, where
random pairs do not, identify; a price that varies by shop or the date of a row does not.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from matchwell.runtime import Array, report
from matchwell.similarity.comparing import COVERED_MOST, ELSEWHERE, GRAMS, MISSING, compare
from matchwell.similarity.job import Job
from matchwell.similarity.pairs import Pairs
from matchwell.similarity.rarity import fit_knots, number_counts
from matchwell.similarity.search import Neighbours, build_index, search
from matchwell.similarity.traits import Traits, field_traits
from matchwell.tables.records import Records

PILOT_QUERIES, PILOT_DEPTH = 1000, 10
PILOT_EFFORT: dict[str, Any] = {"budget": 2000, "rescored": 30}


def random_pairs(job: Job, count: int) -> Pairs:
    """About `count` pairs that blocking had no hand in, to show what chance agreement is."""
    records = job.records
    left = records.sample(records.left, count // 8, job.seed + 1)
    right = records.sample(records.right, count // 8, job.seed + 2)
    if not len(left) or not len(right):
        return Pairs.none()
    draw = np.random.default_rng(job.seed)
    return Pairs.of(draw.choice(left, count), draw.choice(right, count))


def _likeness(job: Job, pairs: Pairs) -> tuple[Array, Array]:
    """For each pair and field, how alike the values are, and whether both are there."""
    compared = compare(job, pairs)
    features = compared.fields / 255
    likeness = (features[..., GRAMS] + features[..., COVERED_MOST] + features[..., ELSEWHERE]) / 3
    return likeness, compared.levels[:, : features.shape[1]] != MISSING


def _mean(likeness: Array, present: Array, guess: float) -> Array:
    return ((likeness * present).sum(axis=0) + 3 * guess) / (present.sum(axis=0) + 3)


def _beyond_households(likeness: Array, present: Array, names: Array) -> Array:
    """Each field's likeness in near pairs, or if those are mostly relatives, in the rest of them.

    Where duplicates are rare, the nearest records share a home and differ in a first name. Their
    birthdays differ too, and must not therefore count for nothing.
    """
    near = _mean(likeness, present, 0.7)
    conflict = (present & (likeness < 0.4))[:, names]
    if conflict.sum(axis=0).max(initial=0) <= len(conflict) / 2:
        return near
    alike = ~conflict.any(axis=1) & present[:, names][:, conflict.sum(axis=0).argmax()]
    return np.maximum(near, _mean(likeness[alike], present[alike], 0.7))


def unweighed(records: Records, seed: int = 0) -> Job:
    return Job(
        records, np.ones(records.values.shape[1]), fit_knots(number_counts(records)), seed=seed
    )


def weigh(job: Job) -> Job:
    report("Weighing columns")
    if len(job.field_weights) < 2:
        return job
    smaller, larger = job.by_size
    queries = job.records.sample(smaller, PILOT_QUERIES, job.seed)
    index = build_index(job.vectors, len(job.idf), larger)
    found = search(job.vectors, index, queries, PILOT_DEPTH, **PILOT_EFFORT)
    return replace(job, field_weights=field_weights(job, queries, found, field_traits(job)))


def field_weights(job: Job, queries: Array, found: Neighbours, traits: Traits) -> Array:
    """From the pilot search of an unweighed job."""
    records = job.records
    # The pairs that stand out most from the tenth best are the likeliest matches.
    lead = found.cosines[:, 0] - 0.5 * found.cosines[:, -1]
    kept = np.argsort(-lead, kind="stable")[: max(20, len(queries) // 3)]
    kept = kept[found.records[kept, 0] >= 0]
    likeness, present = _likeness(job, Pairs.of(queries[kept], found.records[kept, 0]))
    chance = _mean(*_likeness(job, random_pairs(job, 1000)), 0.0)
    near = _beyond_households(likeness, present, (traits.names > 0) & records.one_table)
    filled = (present.sum(axis=0) + 1) / (len(present) + 1)
    # In one table the nearest pairs may be members of a household, who differ just in a name.
    least = np.maximum(0.1, 0.8 * traits.names * records.one_table)
    weights = ((near - chance) / (1 - chance)).clip(least) ** 1.25 * filled.clip(0.05) ** 0.5
    weights *= traits.own_share
    return weights / weights.max()
