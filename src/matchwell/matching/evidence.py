"""All that is known about pairs before anything is believed about which of them match."""

from dataclasses import dataclass, replace

import numpy as np

from matchwell.matching.standing import STANDING, side_outline, standing
from matchwell.runtime import Array, in_chunks
from matchwell.similarity.comparing import (
    COVERED_MOST,
    EDIT,
    FIELD_FEATURES,
    LEVELS,
    MISSING,
    ONE_SIDED,
    RECORD_FEATURES,
    SHARED,
    UNSHARED,
    UNSHARED_HALF,
    compare,
)
from matchwell.similarity.job import Extent, Job
from matchwell.similarity.pairs import Pairs
from matchwell.similarity.traits import Traits, field_traits
from matchwell.similarity.weighing import random_pairs
from matchwell.tables.plain import fields_of
from matchwell.team import ALONE, Team

CHUNK = 1 << 14
LEADING_FIELDS = 2
_ENDS = ("contested", "free")
_SORTS = ("name", "number", "phrase")

FIXED_FEATURES = (
    *RECORD_FEATURES,
    "cosine",
    "present",
    *(f"mean_{name}" for name in FIELD_FEATURES),
    *(f"field{place}_{name}" for place in range(LEADING_FIELDS) for name in FIELD_FEATURES),
    *(f"{sort}_{name}" for sort in _SORTS for name in ("worst", "best", "near")),
    *("name_conflict", "name_conflicts"),
    *(f"{end}_{name}" for end in _ENDS for name in STANDING),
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
    most_information: float
    guess: Array  # Log-odds by a rule of thumb, which the first round starts from.
    outlines: Array  # Per table, what its neighbour lists look like.
    chance_levels: Array  # How many random pairs have each level of each field.
    field_traits: Array  # `Traits`, as rows.
    kinds: Array  # Of each field, where "email" is one too.
    extent: Extent  # Of the whole job, where these pairs are one share of it,
    pair_count: int  # as is this.
    team: Team = ALONE

    @property
    def name_conflict(self) -> Array:
        return self.fixed[FIXED_FEATURES.index("name_conflict")] / np.float32(255)

    def conflicts(self, field: int) -> Array:
        return word_conflicts(self.fields[:, field, UNSHARED], self.most_information)

    def conflict_in(self, weights: Array) -> Array:
        """Each pair's worst conflict, with a weight for each field."""
        conflict = np.zeros(len(self.pairs), np.float32)
        for field in np.flatnonzero(weights).tolist():
            np.maximum(conflict, weights[field] * self.conflicts(field), out=conflict)
        return conflict

    @property
    def one_table(self) -> bool:
        return self.extent.one_table


def count_levels(levels: Array, weights: Array | None = None) -> Array:
    return np.array([np.bincount(field, weights, LEVELS) for field in levels], np.float64)


def is_compared(levels: Array) -> Array:
    return (levels != MISSING) & (levels != ONE_SIDED)


def word_conflicts(unshared: Array, most_information: float) -> Array:
    """From a field's `unshared` bytes, how surely both records hold a word that the other lacks."""
    saturated = unshared / np.float32(256)
    nats = UNSHARED_HALF * saturated / (1 - saturated)
    return ((nats / most_information - 0.2) / 0.25).clip(0, 1)


def _by_sort(fields: Array, compared: Array, traits: Traits) -> list[Array]:
    """The worst and best agreement among telling fields of each sort, whatever their weight.

    Weights come from the nearest pairs, and go wrong when those are, say, members of a household.
    """
    likeness = np.maximum(fields[:, EDIT], fields[:, COVERED_MOST]).astype(np.float32)
    near = np.where(fields[:, EDIT] < 255, likeness, 0)
    is_number, is_short = traits.numeric > 0.5, traits.words < 0.27
    rows = []
    for sort in (is_short & ~is_number, is_number, ~is_short & ~is_number):
        telling = compared[sort] * traits.information[sort, None].clip(max=1)
        rows += [
            (telling * part[sort]).max(axis=0, initial=0)
            for part in (255 - likeness, likeness, near)
        ]
    return rows


def _guess(cosine: Array, ends: list[Array]) -> Array:
    """Log-odds that rise with the cosine, and fall where either record has a better candidate."""
    rival, background = (STANDING.index(name) for name in ("rival", "last_rival"))
    behind = (np.maximum(ends[0][rival], ends[1][rival]) - cosine).clip(0)
    above = (cosine - (ends[0][background] + ends[1][background]) / 2).clip(0)
    return 9 * (cosine - 0.7) + 5 * above - 8 * behind


def gather(job: Job, pairs: Pairs, traits: Traits | None = None) -> Evidence:
    """With the `traits` of a job that is already portrayed, nothing is gathered for a portrait."""
    records = job.records
    field_count = len(job.field_weights)
    _ = job.neighbours  # Found once, before threads ask for them.
    is_portrayed, traits = traits is not None, traits or field_traits(job)
    compared = compare(job, pairs, "Comparing")
    levels = np.ascontiguousarray(compared.levels.T)
    cosine = job.cosines(pairs.left, pairs.right)
    flipped, guess = np.empty(len(pairs), bool), np.empty(len(pairs), np.float32)
    says = traits.weight * (traits.information + 0.05) * (0.5 + traits.words.clip(max=0.6))
    says /= says.sum() + 1e-9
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
        rows.extend(_by_sort(fields, is_compared(levels[:field_count, part]), traits))
        conflicts = word_conflicts(fields[traits.names > 0, UNSHARED], job.most_information)
        conflict = conflicts.max(axis=0, initial=0)
        rows += [255 * conflict, 85 * conflicts.sum(axis=0).clip(max=3)]
        left, right = pairs.left[part], pairs.right[part]
        ends = [standing(job, *end, cosine[part]) for end in ((left, right), (right, left))]
        flipped[part] = ends[1][0] > ends[0][0]
        guess[part] = _guess(cosine[part], ends) - 5 * conflict * records.one_table
        rows.extend(255 * np.where(flipped[part], np.concatenate(ends[::-1]), np.concatenate(ends)))
        for target, row in zip(fixed, rows, strict=True):
            target[part] = row

    in_chunks(work, len(pairs), CHUNK)
    evidence = Evidence(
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
        most_information=job.most_information,
        guess=guess,
        outlines=np.empty(0),
        chance_levels=np.empty(0),
        field_traits=np.array(traits),
        kinds=np.array(["email" if f.emails else f.kind for f in fields_of(records.schema)]),
        extent=job.extent,
        pair_count=len(pairs),
    )
    if is_portrayed:
        return evidence
    sides = [side_outline(job, side) for side in (records.left, records.right)]
    return with_outlook(evidence, sides, chance_levels(job, len(pairs)))


def chance_count(pair_count: int) -> int:
    return int(np.clip(pair_count // 10, 6000, 100_000))


def chance_levels(job: Job, pair_count: int) -> Array:
    return count_levels(compare(job, random_pairs(job, chance_count(pair_count))).levels.T)


def with_outlook(evidence: Evidence, sides: list[Array], chance: Array) -> Evidence:
    """With what a portrait needs: each table's outline, and the levels of random pairs."""
    near = evidence.cosine > 0.5
    conflicts = evidence.fixed[FIXED_FEATURES.index("name_conflict"), near].sum() / 255
    conflicts, count = evidence.team.total(conflicts, near.sum())
    outlines = np.column_stack([sides, [conflicts / (count + 3)] * 2])
    return replace(evidence, outlines=outlines, chance_levels=chance)
