"""Describe each pair in the light of what is so far believed about all of them.

From the last round's probabilities comes a `Portrait` of the job: how matches agree on each field
(the m and u of Fellegi and Sunter), how many records have a partner, and how many have several.
The portrait is what adapts one prior to any job, and it is kept in a saved model.
"""

from dataclasses import dataclass

import numpy as np

from matchwell.matching.evidence import Evidence, count_levels, is_compared
from matchwell.matching.rivals import competition, rivals, totals, triangles
from matchwell.runtime import Array
from matchwell.similarity.comparing import EQUAL, EXTRA_FIELDS, LEVELS, NATS

CERTAIN = 12.0
"""Log-odds are kept within this of even."""

_COMPARED = is_compared(np.arange(LEVELS))
# What matches look like before any is seen, worth a few pairs: it steadies a 20-row job.
_USUAL_MATCH = _COMPARED * np.where(np.arange(LEVELS) == EQUAL, 3.0, 0.15)


def chance_of(log_odds: Array) -> Array:
    return 1 / (1 + np.exp(-log_odds.clip(-30, 30)))


def log_odds_of(chance: Array) -> Array:
    chance = chance.clip(1e-5, 1 - 1e-5)
    return np.log(chance / (1 - chance)).astype(np.float32)


def first_guess(evidence: Evidence) -> Array:
    """Log-odds from the cosine alone, less where either record has a better candidate."""
    pairs, cosine, best = evidence.pairs, evidence.cosine, evidence.nearest[0]
    behind = np.maximum(best[pairs.left], best[pairs.right]) - cosine
    background = (evidence.nearest[-1][pairs.left] + evidence.nearest[-1][pairs.right]) / 2
    return 9 * (cosine - 0.65) + 5 * (cosine - background).clip(0) - 8 * behind


@dataclass(frozen=True)
class Portrait:
    match: Array  # Per field and level, its log-probability among matches,
    near_miss: Array  # among candidates that do not match,
    random: Array  # and among random pairs.
    traits: Array  # Per field, as in `Evidence`.
    sides: Array  # Per table: its share of all records, with a partner, and with several.
    job: Array  # Starts with the log-odds that a random pair matches, then matches' cosines.


def _log_shares(counts: Array) -> Array:
    counts = counts * _COMPARED
    shares = counts / counts.sum(axis=1, keepdims=True)
    return np.log(np.where(_COMPARED, shares, 1)).astype(np.float32)


def portray(evidence: Evidence, log_odds: Array) -> Portrait:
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
    for side in evidence.sides:
        own, size = slice(side.start, side.stop), len(side) + 1
        matched = best[0, own].sum()
        nearest = evidence.nearest[:, own].sum(axis=1) / size
        repeated = (evidence.copies[own] > 1).sum() / size
        several = best[1, own].sum() / (matched + 1)
        clear = (evidence.nearest[0, own] - evidence.nearest[1, own] > 0.1).sum() / size
        sides.append([
            *(size / (count + 2), matched / size, several, np.log((matched + 1) / size) / 5),
            *(np.sqrt(repeated), nearest[0], nearest[0] - nearest[1], nearest[-1], clear),
        ])  # fmt: skip
    left, right = map(len, evidence.sides)
    possible = left * right / (2 if evidence.one_table else 1)
    job = [
        *(np.log((chance.sum() + 1) / (possible + 2)), mean, deviation, evidence.one_table),
        np.log(count + 1) / 10,
        4 * (votes * (1 - chance)).sum() / all_votes,
        (votes * (cosine > 0.98)).sum() / all_votes,
        np.log(evidence.field_traits[0].sum() + 1e-3) / 2,
    ]
    return Portrait(
        match=_log_shares(count_levels(evidence.levels, votes) + _USUAL_MATCH),
        near_miss=_log_shares(count_levels(evidence.levels, 1 - chance) + 0.5),
        random=_log_shares(evidence.chance_levels + 0.3),
        traits=evidence.field_traits,
        sides=np.array(sides, np.float32),
        job=np.array(job, np.float32),
    )


def _squashed(nats: Array) -> Array:
    return np.arcsinh(nats * np.float32(0.4)) * np.float32(0.5)


def field_log_ratios(evidence: Evidence, portrait: Portrait, part: Array | slice) -> Array:
    """Per field, how much likelier its level is for a match than for a random pair."""
    ratios = []
    for field, share in enumerate(portrait.traits[1]):
        level = evidence.levels[field][part]
        table = portrait.match[field] - portrait.random[field]
        # Sharing a rare value says more than sharing a common one.
        equal = portrait.match[field, EQUAL] + evidence.rarity[field][part] * np.float32(NATS / 255)
        ratios.append(share * np.where(level == EQUAL, equal, table[level]))
    return np.array(ratios, np.float32)


class Context:
    """One round's view of the pairs, from which any of them can be described."""

    def __init__(
        self, evidence: Evidence, log_odds: Array, portrait: Portrait, known: Array | None = None
    ) -> None:
        """`known` is `log_odds` with labels put in; a pair sees it in its rivals, never in itself."""
        self.evidence, self.portrait = evidence, portrait
        pairs, count = evidence.pairs, evidence.record_count
        self.log_odds = log_odds.clip(-CERTAIN, CERTAIN).astype(np.float32)
        self.known = (
            self.log_odds if known is None else known.clip(-CERTAIN, CERTAIN).astype(np.float32)
        )
        self.chance = chance_of(self.known)
        self.rivals = rivals(count, pairs, self.known, places=3, floor=-CERTAIN)
        self.partners = totals(count, pairs, self.chance).astype(np.float32)
        self.weight = field_log_ratios(evidence, portrait, slice(None)).sum(axis=0)
        self.weight_rivals = rivals(count, pairs, self.weight, places=2, floor=-CERTAIN)
        # Odds against both records staying alone, which is what a rival has to beat.
        alone = np.log(1.02 - portrait.sides[:, 1]).sum()
        self.posterior = self.weight + portrait.job[0] - alone
        self.competition = competition(count, pairs, self.posterior)
        self.triangles = triangles(count, pairs, self.chance) if evidence.one_table else None

    def features(self, part: Array | slice) -> Array:
        """A row per feature and a column per pair, all roughly between -2 and 2."""
        evidence, portrait = self.evidence, self.portrait
        cosine = evidence.cosine[part]
        rows = [
            *self._agreement(part),
            *self._neighbourhood(part),
            self.log_odds[part] / 6,
            _squashed(2 * (cosine - portrait.job[1]) / (portrait.job[2] + 0.01)),
            portrait.job[0] / 10,
            *portrait.job[1:],
        ]
        out = np.empty((len(evidence.fixed) + len(rows), len(cosine)), np.float32)
        np.multiply(evidence.fixed[:, part], np.float32(1 / 255), out=out[: len(evidence.fixed)])
        for target, row in zip(out[len(evidence.fixed) :], rows, strict=True):
            target[:] = row
        return out

    def _agreement(self, part: Array | slice) -> list[Array]:
        evidence, portrait = self.evidence, self.portrait
        ratios = field_log_ratios(evidence, portrait, part)
        cells = evidence.levels[:, part] + LEVELS * np.arange(len(portrait.match))[:, None]
        usual = portrait.match.ravel()[cells]
        telling = (portrait.match - portrait.near_miss).ravel()[cells]
        fields, own_share = slice(-EXTRA_FIELDS), portrait.traits[1][:, None]
        expected = (np.exp(portrait.match) * portrait.match).sum(axis=1, keepdims=True)
        surprise = ((portrait.match - expected) * _COMPARED).ravel()[cells[fields]] * own_share
        rows = [
            *(self.weight[part], self.weight[part] + portrait.job[0], self.posterior[part]),
            *(ratios.clip(0).sum(axis=0), ratios.clip(max=0).sum(axis=0)),
            *(ratios.min(axis=0), ratios.max(axis=0), (ratios > 2).sum(axis=0, dtype=np.float32)),
            *((telling[fields] * own_share).sum(axis=0), telling[fields].min(axis=0)),
            *(surprise.sum(axis=0), surprise.min(axis=0)),
            *telling[-EXTRA_FIELDS:],
            *usual[-EXTRA_FIELDS:],
        ]
        rows = [_squashed(row) for row in rows]
        every = np.arange(ratios.shape[1])
        described = np.vstack([portrait.traits, np.exp(portrait.match[fields, EQUAL])])
        described = np.pad(described, ((0, 0), (0, 1)))  # Field -1 is no field.
        worst = np.where(ratios.min(axis=0) < 0, ratios.argmin(axis=0), -1)
        for field in evidence.leading[:, part]:
            rows.extend(described[:, field])
            rows.extend(
                _squashed(table[field, every]) * (field >= 0)
                for table in (ratios, usual[fields], telling[fields])
            )
        rows.extend(described[:, worst])
        return rows

    def _neighbourhood(self, part: Array | slice) -> list[Array]:
        evidence = self.evidence
        flipped, log_odds, weight = evidence.flipped[part], self.log_odds[part], self.weight[part]
        left, right = evidence.pairs.left[part], evidence.pairs.right[part]
        around = (
            np.zeros((4, len(left)), np.float32)
            if self.triangles is None
            else self.triangles[:, part]
        )
        known, competition = self.known[part], self.competition[:, part]
        rows = [
            np.log1p(around[2]) / 2,
            around[3],
            _squashed(self.posterior[part] - competition.sum(axis=0)),
        ]
        for is_right in (flipped, ~flipped):
            record = np.where(is_right, right, left)
            rival = self.rivals.beside(record, known)
            others = (self.partners[record] - self.chance[part]).clip(0)
            apart = np.where(is_right, around[1], around[0])
            rows += [
                *(rival / 6, _squashed(2 * (log_odds - rival)), self.rivals.beside(record, known, 1) / 6),
                *(np.log1p(others) / 2, (around[2] / (others + 0.1)).clip(max=1), np.log1p(apart) / 2),
                (around[2] - apart) / (around[2] + apart + 0.3),
                _squashed(weight - self.weight_rivals.beside(record, weight)),
                _squashed(np.where(is_right, competition[1], competition[0])),
                *self.portrait.sides.T[:, is_right.astype(np.intp)],
            ]  # fmt: skip
        return rows
