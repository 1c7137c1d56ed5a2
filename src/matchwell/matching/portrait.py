"""A portrait of the job, drawn from the last round's probabilities.

It says how matches agree on each field (the m and u of Fellegi and Sunter), how many records have
a partner, and how many have several. This is what adapts one prior to any job.
"""

from dataclasses import dataclass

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


def _fit_mixture(evidence: Evidence, possible: float) -> tuple[Array, Array]:
    """Fellegi and Sunter's model, by expectation-maximisation over a sample of the candidates."""
    step = len(evidence.pairs) // 30_000 + 1
    part = slice(None, None, step)
    levels, random = evidence.levels[:, part], _log_shares(evidence.chance_levels + 0.3)
    match, matches = USUAL.repeat(len(levels), axis=0), evidence.record_count / 5
    for _ in range(6):
        weight = log_ratios(evidence, match, random, evidence.field_traits[1], part).sum(axis=0)
        chance = chance_of(weight + np.log((matches + 1) / (possible + 2)))
        match, matches = (
            _log_shares(count_levels(levels, chance) + _USUAL_MATCH),
            step * chance.sum(),
        )
    odds = [
        np.log((matches + 1) / (possible + 2)),
        np.log((matches + 1) / (evidence.record_count + 1)),
    ]
    return match, np.array(odds, np.float32)


def portray(evidence: Evidence, log_odds: Array, earlier: Portrait | None = None) -> Portrait:
    pairs, cosine, count = evidence.pairs, evidence.cosine, evidence.record_count
    chance = chance_of(log_odds)
    best = rivals(count, pairs, chance, places=2, floor=0.0).scores
    partners = totals(count, pairs, chance)
    # A cluster of hundreds must not outvote all the small ones.
    votes = chance / np.sqrt(np.maximum(partners[pairs.left], partners[pairs.right]).clip(1))
    all_votes = votes.sum() + 1
    mean = ((votes * cosine).sum() + 0.7) / all_votes
    deviation = np.sqrt(((votes * (cosine - mean) ** 2).sum() + 0.02) / all_votes)

    sides = []
    for side, outline in zip(evidence.sides, evidence.outlines, strict=True):
        own, size = slice(side.start, side.stop), len(side) + 1
        matched = best[0, own].sum()
        several = best[1, own].sum() / (matched + 1)
        sides.append([matched / size, several, max(np.log((matched + 1) / size) / 5, -1), *outline])
    left, right = map(len, evidence.sides)
    possible = left * right / (2 if evidence.one_table else 1)
    job = [
        *(np.log((chance.sum() + 1) / (possible + 2)), mean, deviation, evidence.one_table),
        min(np.log(count + 1) / 10, 1),
        (votes * (1 - chance)).sum() / all_votes,
        (votes * (cosine > 0.98)).sum() / all_votes,
        np.log(evidence.field_traits[0].sum() + 1e-3) / 2,
    ]
    mixture, mixture_odds = (
        (earlier.mixture, earlier.mixture_odds) if earlier else _fit_mixture(evidence, possible)
    )
    return Portrait(
        match=_log_shares(count_levels(evidence.levels, votes) + _USUAL_MATCH),
        near_miss=_log_shares(count_levels(evidence.levels, 1 - chance) + 0.5),
        random=_log_shares(evidence.chance_levels + 0.3),
        mixture=mixture,
        mixture_odds=mixture_odds,
        traits=evidence.field_traits,
        sides=np.array(sides, np.float32),
        job=np.array(job, np.float32),
    )
