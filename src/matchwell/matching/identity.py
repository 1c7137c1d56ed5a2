"""Tell a person who has moved from two who live together, by what is theirs alone.

The prior cannot: either pair agrees on one group of fields and differs in another. But a birthday
or an e-mail address outlasts a move, and is seldom shared in a home. So those fields can audit the
supposed matches. Where a name conflicts they should agree as often as elsewhere, and if they do
not, that name parts people. A given name does, and a city does not.
"""

from dataclasses import dataclass, field

import numpy as np

from matchwell.matching.evidence import Evidence, is_compared
from matchwell.matching.odds import chance_of
from matchwell.runtime import Array
from matchwell.similarity.comparing import EQUAL, NATS, ONE_EDIT, REARRANGED, TWO_EDITS
from matchwell.similarity.traits import Traits

_PENALTY = 6.0
_MOST_HOLDERS = 12  # An address or number that more records hold is an office's, or a filler.


def _no_fields() -> Array:
    return np.empty(0, np.int64)


def _agrees(evidence: Evidence, fields: Array) -> Array:
    """A slip in a date may be another date, but one in an e-mail address is still a slip."""
    levels, is_date = evidence.levels[fields], evidence.kinds[fields, None] == "date"
    return (levels == EQUAL) | (levels == ONE_EDIT) & ~is_date


@dataclass(frozen=True)
class Identity:
    parting: Array = field(default_factory=_no_fields)
    """Per field, from 0 to 1, how surely a conflict in it means another person."""
    personal: Array = field(default_factory=_no_fields)
    """The positions of the dates, e-mail addresses and phones on which matches mostly agree."""

    def revised(self, evidence: Evidence, log_odds: Array) -> Array:
        if not self.parting.any():
            return log_odds
        kinds, conflict = evidence.kinds[self.personal], evidence.conflict_in(self.parting)
        vouched = _agrees(evidence, self.personal[kinds != "phone"]).any(axis=0)
        log_odds = log_odds - _PENALTY * conflict * ~vouched
        is_same = (conflict < 0.3) & self._has_one_name_and_contact(evidence)
        # The prior's order is kept among those that are raised.
        return np.where(is_same, np.maximum(log_odds, 1.5 + 0.1 * log_odds), log_odds)

    def _has_one_name_and_contact(self, evidence: Evidence) -> Array:
        traits, is_date = Traits(*evidence.field_traits), evidence.kinds[self.personal] == "date"
        levels = evidence.levels[: len(traits.names)]
        alike = np.isin(levels, (EQUAL, REARRANGED, ONE_EDIT))
        in_names = (traits.information * traits.names * (evidence.kinds == "text")) @ alike
        contacts, dates = self.personal[~is_date], levels[self.personal[is_date]]
        rare = min(evidence.most_information - np.log(_MOST_HOLDERS), NATS - 1) * 255 / NATS
        return (
            alike[self.parting > 0.5].any(axis=0)
            & (in_names > 0.8)
            & ((levels[contacts] == EQUAL) & (evidence.rarity[contacts] >= rare)).any(axis=0)
            & ~(is_compared(dates) & (dates > TWO_EDITS)).any(axis=0)
        )


def find_identity(evidence: Evidence, log_odds: Array) -> Identity:
    traits, kinds = Traits(*evidence.field_traits), evidence.kinds
    names = np.flatnonzero((traits.names > 0) & (kinds == "text")).tolist()
    fields = np.flatnonzero(np.isin(kinds, ("date", "email", "phone")) & (traits.information > 0.6))
    if not names or (kinds[fields] == "phone").all():
        return Identity()
    chances = chance_of(log_odds)
    at = np.flatnonzero(chances > 0.3)
    # The first row counts all supposed matches, and each other one those that conflict in a name.
    groups = np.array(
        [chances[at], *(chances[at] * evidence.conflicts(name)[at] for name in names)]
    )
    held = _agrees(evidence, fields)[:, at], is_compared(evidence.levels[fields][:, at])
    agreeing, compared = evidence.team.total(
        *(np.einsum("gp,fp->gf", groups, each, dtype=float) for each in held)
    )
    usual = agreeing[0] / (compared[0] + 1)
    lasting = (usual > 0.4) & (kinds[fields] != "phone")  # A home's phone is left behind.
    found, expected = agreeing[1:, lasting].sum(axis=1), compared[1:, lasting] @ usual[lasting]
    parting = np.zeros(len(kinds), np.float32)
    parting[names] = np.interp((found + 1) / (expected + 1), [0.4, 0.65], [1, 0])
    return Identity(parting, fields[usual > 0.4])
