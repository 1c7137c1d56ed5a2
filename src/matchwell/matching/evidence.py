"""All that is known about pairs before anything is believed about which of them match."""

from dataclasses import dataclass

import numpy as np

from matchwell.runtime import Array, in_chunks
from matchwell.similarity.comparing import (
    FIELD_FEATURES,
    LEVELS,
    MISSING,
    ONE_SIDED,
    RECORD_FEATURES,
    SHARED,
    compare,
)
from matchwell.similarity.job import Job
from matchwell.similarity.pairs import Pairs
from matchwell.similarity.weighing import own_share, random_pairs
from matchwell.matching.rivals import Rivals, rivals

CHUNK = 1 << 14
LEADING_FIELDS = 2
_ENDS = ("contested", "free")
_END_FEATURES = ("rival", "lead", "second_rival", "third_rival", "twin", "twin_lead", "copies")

FIXED_FEATURES = (
    *RECORD_FEATURES,
    "cosine",
    "present",
    *(f"mean_{name}" for name in FIELD_FEATURES),
    *(f"field{place}_{name}" for place in range(LEADING_FIELDS) for name in FIELD_FEATURES),
    *(f"{end}_{name}" for end in _ENDS for name in _END_FEATURES),
)


@dataclass(frozen=True)
class Evidence:
    """Arrays have the pairs along their last axis, except `fields`."""

    pairs: Pairs
    cosine: Array
    fixed: Array  # FIXED_FEATURES, a byte each.
    levels: Array
    rarity: Array  # Per field, the information in a value that both records have, as a byte.
    leading: Array  # The fields that say most among those that both records have.
    flipped: Array  # Whether the right record is the one with the stronger rival.
    fields: Array
    sides: tuple[range, range]
    record_count: int
    copies: Array
    nearest: Array  # Each record's best few cosines.
    chance_levels: Array  # How many random pairs have each level of each field.
    field_traits: Array  # Per field: weight, own share, information, words, share of numbers.

    @property
    def one_table(self) -> bool:
        return self.sides[0] == self.sides[1]


def count_levels(levels: Array, weights: Array | None = None) -> Array:
    return np.array([np.bincount(field, weights, LEVELS) for field in levels], np.float64)


def is_compared(levels: Array) -> Array:
    return (levels != MISSING) & (levels != ONE_SIDED)


def _field_traits(job: Job) -> Array:
    records, tokens = job.records, job.records.tokens
    field_count = len(job.field_weights)
    counts = records.frequencies.counts[tokens.value_term]
    held = np.bincount(records.value_field, counts, field_count).clip(1)

    def mean(per_value: Array) -> Array:
        return np.bincount(records.value_field, counts * per_value, field_count) / held

    information = mean(job.idf[tokens.value_term]) / np.log(job.frequencies.total + 2)
    words = np.log1p(mean(np.diff(tokens.token_start))) / 4
    traits = [job.field_weights, own_share(records), information, words, mean(job.quantiles >= 0)]
    return np.array(traits, np.float32)


def _end_features(
    job: Job, nearest: Rivals, record: Array, other: Array, cosine: Array
) -> list[Array]:
    rival = nearest.beside(record, cosine)
    # A rival that is a near copy of the other record may be a second match and no rival at all.
    rival_record = nearest.best_partner(record, other)
    twin = np.where(rival_record < 0, 0, job.cosines(other, rival_record.clip(0)))
    return [
        *(rival, 0.5 + 0.5 * np.cbrt(cosine - rival)),
        *(nearest.beside(record, cosine, 1), nearest.beside(record, cosine, 2)),
        *(twin, 0.5 + 0.5 * (twin - cosine), 1 - 1 / np.sqrt(job.records.copies[record])),
    ]


def gather(job: Job, pairs: Pairs) -> Evidence:
    records = job.records
    field_count = len(job.field_weights)
    compared = compare(job, pairs, "Comparing")
    levels = np.ascontiguousarray(compared.levels.T)
    cosine = job.cosines(pairs.left, pairs.right)
    nearest = rivals(len(records), pairs, cosine, places=4, floor=0.0)
    flipped = nearest.beside(pairs.right, cosine) > nearest.beside(pairs.left, cosine)
    traits = _field_traits(job)
    says = traits[0] * (traits[2] + 0.05) * (0.5 + traits[3].clip(max=0.6))
    says /= says.sum()
    fixed = np.empty((len(FIXED_FEATURES), len(pairs)), np.uint8)
    leading = np.empty((LEADING_FIELDS, len(pairs)), np.int8)

    def work(part: slice) -> None:
        fields = np.ascontiguousarray(compared.fields[part].transpose(1, 2, 0))
        weights = is_compared(levels[:field_count, part]) * says[:, None]
        present = weights.sum(axis=0)
        mean = np.einsum("fkp,fp->kp", fields, weights / (present + 1e-9))
        rows = [*compared.whole[part].T, 255 * cosine[part], 255 * present, *mean]
        every = np.arange(len(present))
        for place in leading:
            best = weights.argmax(axis=0)
            place[part] = np.where(weights[best, every] > 0, best, -1)
            rows.extend(compared.fields[part][every, best].T * (place[part] >= 0))
            weights[best, every] = 0
        left, right = pairs.left[part], pairs.right[part]
        ends = [
            255 * np.array(_end_features(job, nearest, *end, cosine[part]), np.float32).clip(0, 1)
            for end in ((left, right), (right, left))
        ]
        rows.extend(np.where(flipped[part], np.concatenate(ends[::-1]), np.concatenate(ends)))
        for target, row in zip(fixed, rows, strict=True):
            target[part] = row

    in_chunks(work, len(pairs), CHUNK)
    return Evidence(
        pairs=pairs,
        cosine=cosine,
        fixed=fixed,
        levels=levels,
        rarity=np.ascontiguousarray(compared.fields[:, :, SHARED].T),
        leading=leading,
        flipped=flipped,
        fields=compared.fields,
        sides=(records.left, records.right),
        record_count=len(records),
        copies=records.copies,
        nearest=nearest.scores,
        chance_levels=count_levels(compare(job, random_pairs(job, 8000)).levels.T),
        field_traits=traits,
    )
