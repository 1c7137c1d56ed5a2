"""Tell a person who has moved from two who live together, by what is theirs alone.

The prior cannot: either pair agrees on one group of fields and differs in another. But a birthday
or an e-mail address outlasts a move, and is seldom shared in a home. So those fields can audit the
supposed matches. Where a name conflicts they should agree as often as elsewhere, and if they do
not, that name parts people. A given name does, and a city does not.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from matchwell.matching.evidence import Evidence, is_compared
from matchwell.matching.odds import chance_of
from matchwell.runtime import Array
from matchwell.similarity.comparing import EDIT, EQUAL, NATS, ONE_EDIT, REARRANGED
from matchwell.similarity.traits import Traits

_KINDS = ("date", "email", "phone")
_PENALTY = 6.0
_SLIP = 0.82 * 255  # The likeness of two dates with one digit wrong is above this.
_MOST_HOLDERS = 12  # An address or number that more records hold is an office's, or a filler.


def _no_fields() -> Array:
    return np.empty(0, np.int64)


def _agrees(evidence: Evidence, fields: Array) -> Array:
    """A slip in a date may be another date, but one in an e-mail address is still a slip."""
    levels, is_date = evidence.levels[fields], evidence.kinds[fields, None] == "date"
    return (levels == EQUAL) | (levels == ONE_EDIT) & ~is_date


class _Verdict(NamedTuple):
    """What the fields of one kind say of each pair."""

    agrees: Array
    clashes: Array
    is_rare: Array  # Both have a value that few other records do.


@dataclass(frozen=True)
class Identity:
    parting: Array = field(default_factory=_no_fields)
    """Per field, from 0 to 1, how surely a conflict in it means another person."""
    personal: Array = field(default_factory=_no_fields)
    """The positions of the dates, e-mail addresses and phones on which matches mostly agree."""

    def revised(self, evidence: Evidence, log_odds: Array) -> Array:
        if not self.parting.any():
            return log_odds
        date, email, phone = (self._verdict(evidence, kind) for kind in _KINDS)
        traits = Traits(*evidence.field_traits)
        levels = evidence.levels[: len(traits.names)]
        alike = np.isin(levels, (EQUAL, REARRANGED, ONE_EDIT))
        # Beside two birthdays any other name conflicts, even one that a shared address spells.
        unlike = (self.parting[:, None] * (is_compared(levels) & ~alike)).max(axis=0)
        conflict = np.where(date.clashes, unlike, evidence.conflict_in(self.parting))
        # A family may share an e-mail address, and twins a birthday, but seldom both.
        vouched = ~date.clashes & (email.agrees | date.agrees & (~email.clashes | phone.agrees))
        log_odds = log_odds - _PENALTY * conflict * ~vouched

        in_names = (traits.information * traits.names * (evidence.kinds == "text")) @ alike
        is_same = (conflict < 0.3) & alike[self.parting > 0.5].any(axis=0) & ~date.clashes
        # A surname can change too, and then the birthday must stand in for it.
        is_same &= (email.is_rare | phone.is_rare) & ((in_names > 0.8) | date.agrees)
        # The prior's order is kept among those that are raised.
        return np.where(is_same, np.maximum(log_odds, 1.5 + 0.1 * log_odds), log_odds)

    def _verdict(self, evidence: Evidence, kind: str) -> _Verdict:
        fields = self.personal[evidence.kinds[self.personal] == kind]
        levels, agrees = evidence.levels[fields], _agrees(evidence, fields)
        rare = min(evidence.most_information - np.log(_MOST_HOLDERS), NATS - 1) * 255 / NATS
        is_far = is_compared(levels) & (evidence.fields[:, fields, EDIT].T < _SLIP)
        is_rare = (levels == EQUAL) & (evidence.rarity[fields] >= rare)
        agrees, is_far, is_rare = np.asarray(np.any([agrees, is_far, is_rare], axis=1))
        return _Verdict(agrees, is_far & ~agrees, is_rare)


def find_identity(evidence: Evidence, log_odds: Array) -> Identity:
    traits, kinds = Traits(*evidence.field_traits), evidence.kinds
    names = np.flatnonzero((traits.names > 0) & (kinds == "text")).tolist()
    fields = np.flatnonzero(np.isin(kinds, _KINDS) & (traits.information > 0.6))
    if not names or (kinds[fields] == "phone").all():
        return Identity()
    chances = chance_of(log_odds)
    at = np.flatnonzero(chances > 0.3)
    conflicts = np.array([evidence.conflicts(name)[at] for name in names])
    # The supposed matches with no conflict, and then those with one in each name.
    groups = chances[at] * np.vstack([1 - conflicts.max(axis=0), conflicts])
    held = _agrees(evidence, fields)[:, at], is_compared(evidence.levels[fields][:, at])
    agreeing, compared = evidence.team.total(
        *(np.einsum("gp,fp->gf", groups, each, dtype=float) for each in held)
    )
    usual, is_date = agreeing[0] / (compared[0] + 1), kinds[fields] == "date"
    # A date on which many matches differ may be that of the row, such as when it was entered.
    is_personal = usual > np.where(is_date, 0.7, 0.4)
    lasting = is_personal & (kinds[fields] != "phone")  # A home's phone is left behind.
    shares = [
        (agreeing[1:, judges].sum(axis=1) + 1) / (compared[1:, judges] @ usual[judges] + 1)
        for judges in (lasting, lasting & is_date)
    ]
    parting = np.zeros(len(kinds), np.float32)
    parting[names] = np.interp(np.minimum(*shares), [0.4, 0.65], [1, 0])
    return Identity(parting, fields[is_personal])
