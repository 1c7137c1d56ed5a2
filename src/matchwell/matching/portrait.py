"""A portrait of the job, drawn from the last round's probabilities.

It says how matches agree on each field (the m and u of Fellegi and Sunter), how many records have
a partner, and how many have several. This is what adapts one prior to any job.
"""

from dataclasses import dataclass, replace

import numpy as np

from matchwell.matching.evidence import Evidence, count_levels, is_compared
from matchwell.matching.odds import chance_of
from matchwell.matching.rivals import rivals, totals
from matchwell.runtime import Array, kernel
from matchwell.similarity.comparing import EQUAL, LEVELS, NATS

COMPARED = is_compared(np.arange(LEVELS))
# What matches look like before any is seen, worth a few pairs: it steadies a 20-row job.
_USUAL_MATCH = COMPARED * np.where(np.arange(LEVELS) == EQUAL, 3.0, 0.15)


@dataclass(frozen=True)
class Portrait:
    match: Array  # Per field and level, its log-probability among matches,
    near_miss: Array  # among candidates that do not match,
    random: Array  # and among random pairs.
    mixture: Array  # The `match` that expectation-maximisation finds with no prior's help.
    mixture_odds: Array  # Its log-odds that a random pair matches, and its matches per record.
    traits: Array  # Per field, as in `Evidence`.
    sides: Array  # Per table: its share of all records, with a partner, and with several.
    job: Array  # Starts with the log-odds that a random pair matches, then matches' cosines.


def _log_shares(counts: Array) -> Array:
    counts = counts * COMPARED
    shares = counts / counts.sum(axis=1, keepdims=True)
    return np.log(np.where(COMPARED, shares, 1)).astype(np.float32)


USUAL = _log_shares(_USUAL_MATCH[None])


@kernel
def _look_up(levels: Array, rarity: Array, tables: Array, worth: Array, out: Array) -> None:
    for field in range(len(levels)):
        for pair in range(levels.shape[1]):
            level = levels[field, pair]
            # Sharing a rare value says more than sharing a common one.
            bonus = np.float32(rarity[field, pair] * (level == EQUAL)) * worth[field]
            out[field, pair] = tables[field, level] + bonus


def log_ratios(
    evidence: Evidence, match: Array, random: Array, shares: Array, part: Array | slice
) -> Array:
    levels = evidence.levels[: len(shares), part]
    tables = (match - random * (np.arange(LEVELS) != EQUAL)).astype(np.float32)
    tables = shares[:, None] * tables[: len(shares)]
    ratios = np.empty(levels.shape, np.float32)
    rarity = np.ascontiguousarray(evidence.rarity[:, part])
    _look_up(np.ascontiguousarray(levels), rarity, tables, shares * np.float32(NATS / 255), ratios)
    return ratios


def field_log_ratios(evidence: Evidence, portrait: Portrait, part: Array | slice) -> Array:
    """Per field, how much likelier its level is for a match than for a random pair."""
    return log_ratios(evidence, portrait.match, portrait.random, portrait.traits[1], part)


def _fit_mixture(evidence: Evidence) -> tuple[Array, Array]:
    """Fellegi and Sunter's model, by expectation-maximisation over a sample of the candidates."""
    step, extent = evidence.pair_count // 30_000 + 1, evidence.extent
    ends = evidence.pairs.left, evidence.pairs.right
    levels, rarity = evidence.team.strided(*ends, step, evidence.levels, evidence.rarity)
    sample, random = (
        replace(evidence, levels=levels, rarity=rarity),
        _log_shares(evidence.chance_levels + 0.3),
    )
    match, matches = USUAL.repeat(len(levels), axis=0), extent.records / 5
    for _ in range(6):
        ratios = log_ratios(sample, match, random, evidence.field_traits[1], slice(None))
        chance = chance_of(ratios.sum(axis=0) + np.log((matches + 1) / (extent.pairs + 2)))
        match = _log_shares(count_levels(levels, chance) + _USUAL_MATCH)
        matches = step * chance.sum()
    odds = np.log((matches + 1) / np.array([extent.pairs + 2, extent.records + 1]))
    return match, odds.astype(np.float32)


def portray(evidence: Evidence, log_odds: Array, earlier: Portrait | None = None) -> Portrait:
    pairs, cosine, count = evidence.pairs, evidence.cosine, evidence.record_count
    chance, team, extent = chance_of(log_odds), evidence.team, evidence.extent
    best, partners = team.per_record(
        (rivals(count, pairs, chance, places=2, floor=0.0).scores, "best"),
        (totals(count, pairs, chance), "sum"),
    )
    # A cluster of hundreds must not outvote all the small ones.
    votes = chance / np.sqrt(np.maximum(partners[pairs.left], partners[pairs.right]).clip(1))
    averaged = 1, cosine, cosine**2, 1 - chance, cosine > 0.98
    best = team.counted(best)
    sums, matches, best_by_side, match_levels, miss_levels = team.total(
        np.array([(votes * amount).sum() for amount in averaged]),
        chance.sum(),
        np.array([best[:, side.start : side.stop].sum(axis=1) for side in evidence.sides]),
        count_levels(evidence.levels, votes),
        count_levels(evidence.levels, 1 - chance),
    )
    all_votes = sums[0] + 1
    mean = (sums[1] + 0.7) / all_votes
    deviation = np.sqrt((sums[2] - 2 * mean * sums[1] + mean**2 * sums[0] + 0.02) / all_votes)

    sides = []
    for size, (matched, again), outline in zip(
        extent[:2], best_by_side, evidence.outlines, strict=True
    ):
        rare = max(np.log((matched + 1) / (size + 1)) / 5, -1)
        sides.append([matched / (size + 1), again / (matched + 1), rare, *outline])
    job = [
        *(np.log((matches + 1) / (extent.pairs + 2)), mean, deviation, extent.one_table),
        min(np.log(extent.records + 1) / 10, 1),
        *sums[3:] / all_votes,
        np.log(evidence.field_traits[0].sum() + 1e-3) / 2,
    ]
    mixture, mixture_odds = (
        (earlier.mixture, earlier.mixture_odds) if earlier else _fit_mixture(evidence)
    )
    return Portrait(
        match=_log_shares(match_levels + _USUAL_MATCH),
        near_miss=_log_shares(miss_levels + 0.5),
        random=_log_shares(evidence.chance_levels + 0.3),
        mixture=mixture,
        mixture_odds=mixture_odds,
        traits=evidence.field_traits,
        sides=np.array(sides, np.float32),
        job=np.array(job, np.float32),
    )
