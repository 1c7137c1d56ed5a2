"""Describe each pair in the light of what is so far believed about all of them."""

import numpy as np

from matchwell.matching.evidence import Evidence
from matchwell.matching.odds import CERTAIN, chance_of
from matchwell.matching.portrait import COMPARED, USUAL, Portrait, field_log_ratios, log_ratios
from matchwell.matching.rivals import Rivals, competition, rivals, totals, triangles
from matchwell.runtime import Array
from matchwell.similarity.comparing import CONTAINED, EQUAL, EXTRA_FIELDS, LEVELS, REARRANGED


def _squashed(nats: Array) -> Array:
    """Half the inverse hyperbolic sine of 0.4 times `nats`. NumPy's own is several times slower."""
    size = np.abs(nats, dtype=np.float32) * np.float32(0.4)
    return np.copysign(np.log(size + np.sqrt(size * size + 1)), nats) * np.float32(0.5)


class Context:
    """One round's view of the pairs, from which any of them can be described."""

    def __init__(
        self, evidence: Evidence, log_odds: Array, portrait: Portrait, known: Array | None = None
    ) -> None:
        """`known` has labels put in, which a pair sees in its rivals and never in itself."""
        self.evidence, self.portrait = evidence, portrait
        pairs, count = evidence.pairs, evidence.record_count
        self.log_odds = log_odds.clip(-CERTAIN, CERTAIN).astype(np.float32)
        self.known = (
            self.log_odds if known is None else known.clip(-CERTAIN, CERTAIN).astype(np.float32)
        )
        self.chance = chance_of(self.known)
        self.weight = field_log_ratios(evidence, portrait, slice(None)).sum(axis=0)
        team = evidence.team
        best, self.partners, heaviest = team.per_record(
            (rivals(count, pairs, self.known, places=3, floor=-CERTAIN).scores, "best"),
            (totals(count, pairs, self.chance).astype(np.float32), "sum"),
            (rivals(count, pairs, self.weight, places=2, floor=-CERTAIN).scores, "best"),
        )
        self.rivals, self.weight_rivals = Rivals(best), Rivals(heaviest)
        # Odds against both records staying alone, which is what a rival has to beat.
        alone = np.log(1.02 - portrait.sides[:, 0]).sum()
        self.posterior = self.weight + portrait.job[0] - alone
        self.competition = competition(count, pairs, self.posterior, team)
        self.triangles = triangles(count, pairs, self.chance, team) if evidence.one_table else None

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
            portrait.mixture_odds[1] / 3,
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
        surprise = ((portrait.match - expected) * COMPARED).ravel()[cells[fields]] * own_share
        usual_match = USUAL.repeat(len(portrait.match), axis=0)
        plain, mixed = (
            log_ratios(evidence, match, portrait.random, portrait.traits[1], part).sum(axis=0)
            for match in (usual_match, portrait.mixture)
        )
        rows = [
            *(plain - 10 * portrait.job[4], mixed + portrait.mixture_odds[0]),
            *(self.weight[part], self.weight[part] + portrait.job[0], self.posterior[part]),
            *(ratios.clip(0).sum(axis=0), ratios.clip(max=0).sum(axis=0)),
            *(ratios.min(axis=0), ratios.max(axis=0), (ratios > 2).sum(axis=0, dtype=np.float32)),
            *((telling[fields] * own_share).sum(axis=0), telling[fields].min(axis=0)),
            *(surprise.sum(axis=0), surprise.min(axis=0)),
            *telling[-EXTRA_FIELDS:],
            *usual[-EXTRA_FIELDS:],
        ]
        rows = list(_squashed(np.array(rows, np.float32)))
        every = np.arange(ratios.shape[1])
        # Typing errors among matches, beyond chance, show that a field describes the thing itself.
        excess = np.exp(portrait.match) - np.exp(portrait.random)
        slips = excess[fields, REARRANGED : CONTAINED + 1].sum(axis=1)
        described = np.vstack(
            [portrait.traits, np.exp(portrait.match[fields, EQUAL]), np.sqrt(slips.clip(0))]
        )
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
                *(rival / 6, _squashed(2 * (log_odds - rival))),
                self.rivals.beside(record, known, 1) / 6,
                *(np.log1p(others) / 2, (around[2] / (others + 0.1)).clip(max=1)),
                np.log1p(apart) / 2,
                (around[2] - apart) / (around[2] + apart + 0.3),
                _squashed(weight - self.weight_rivals.beside(record, weight)),
                _squashed(np.where(is_right, competition[1], competition[0])),
                *self.portrait.sides.T[:, is_right.astype(np.intp)],
            ]  # fmt: skip
        return rows
