"""Notice when the supposed matches in one table are really members of one household.

Typing errors and nicknames make a name conflict in a few matches. When it conflicts in a large
share of them, what they have in common is a home, or a firm, and not an identity.
"""

from dataclasses import dataclass

import numpy as np

from matchwell.matching.evidence import Evidence, is_compared
from matchwell.runtime import Array
from matchwell.similarity.comparing import EQUAL
from matchwell.similarity.traits import Traits

_USUAL_SHARE, _TELLING_SHARE = 0.2, 0.35
_PENALTY = 6.0


@dataclass(frozen=True)
class Relatives:
    parting: Array
    """Per field, from 0 to 1, how surely a conflict in it marks relatives."""
    personal: Array
    """The telling fields that relatives do not share, such as a birthday or an e-mail address."""

    def penalty(self, evidence: Evidence) -> Array:
        """What to take from each pair's log-odds. A Bob with Robert's birthday is spared."""
        vouched = (evidence.levels[np.flatnonzero(self.personal)] == EQUAL).any(axis=0)
        return _PENALTY * evidence.conflict_in(self.parting) * ~vouched


def find_relatives(evidence: Evidence, chances: Array) -> Relatives:
    traits = Traits(*evidence.field_traits)
    names = traits.names * evidence.one_table
    found = Relatives(np.zeros(len(names), np.float32), np.zeros(len(names), bool))
    likely = np.where(chances > 0.3, chances, 0)
    if not names.any():
        return found
    fields = np.flatnonzero(names).tolist()
    *conflicts, matches = evidence.team.total(
        *((likely * evidence.conflicts(field)).sum() for field in fields), likely.sum()
    )
    shares = np.array(conflicts) / (matches + 2)
    found.parting[fields] = np.interp(shares, [_USUAL_SHARE, _TELLING_SHARE], [0, 1])
    if found.parting.any():
        weights = likely * evidence.conflict_in(found.parting)
        levels = evidence.levels[: len(names)]
        equal, compared = evidence.team.total(
            *((held * weights).sum(axis=1) for held in (levels == EQUAL, is_compared(levels)))
        )
        shared = equal / (compared + 0.01)
        found.personal[:] = (shared < max(0.6, shared.max() - 0.2)) & (traits.information > 0.6)
    return found
