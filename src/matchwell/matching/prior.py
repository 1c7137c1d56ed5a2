"""The pre-trained model: a few rounds, each a small network over what the last one believed."""

import os
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path

import numpy as np

from matchwell import storage
from matchwell.matching.context import Context
from matchwell.matching.evidence import Evidence
from matchwell.matching.identity import Identity, find_identity
from matchwell.matching.network import Network
from matchwell.matching.odds import chance_of, expected_f1, shown_to_match
from matchwell.matching.portrait import Portrait, portray
from matchwell.matching.relatives import Relatives, find_relatives
from matchwell.runtime import Array, in_chunks

SHIPPED = Path(__file__).parent / "shipped_prior"
_CHUNK = 1 << 13


def score_round(network: Network, context: Context) -> Array:
    def work(part: slice) -> Array:
        return network(context.features(part))

    return np.concatenate(in_chunks(work, len(context.log_odds), _CHUNK, "Scoring"))


@dataclass(frozen=True)
class Reading:
    """All that the prior worked out about a job, and so what a saved model has to keep."""

    portraits: tuple[Portrait, ...]
    relatives: Relatives
    lift: float
    identity: Identity = field(default_factory=Identity)

    @classmethod
    def restore(cls, state: storage.State) -> "Reading":
        portraits = tuple(Portrait(**portrait) for portrait in state["portraits"])
        identity = Identity(**state.get("identity", {}))
        return cls(portraits, Relatives(**state["relatives"]), state["lift"], identity)


def _lift(evidence: Evidence, log_odds: Array) -> float:
    """What to add to all log-odds, by a rule fitted on families that the prior had not seen.

    Trained on many jobs with few matches or none, the prior doubts too much once a job has shown
    that it has some, and most where it is least sure. Not so in one table whose near pairs mostly
    conflict in a name: there the doubtful ones are relatives.
    """
    chances = evidence.team.pooled(chance_of(log_odds))
    one_table, conflicted = evidence.one_table, evidence.outlines[0, -1]
    least, slope = (1.0, 4.0) if one_table else (0.7, 1.5)
    lift = min(least + slope * (1 - expected_f1(chances)), 2.5) * shown_to_match(chances)
    return lift * float(np.interp(one_table * conflicted, [0.66, 0.78], [1, 0]))


@dataclass(frozen=True)
class Prior:
    rounds: tuple[Network, ...] = ()
    """With no rounds, belief stays at the first guess, which was trained on nothing."""

    def believe(self, evidence: Evidence, given: Reading | None = None) -> tuple[Array, Reading]:
        """Each pair's log-odds, and the reading of the job behind them: made anew, or as given."""
        if not self.rounds:
            return evidence.guess, Reading((), Relatives(np.empty(0), np.empty(0)), 0.0)
        beliefs = [evidence.guess]
        drawn: list[Portrait] = []
        team = evidence.team

        def draw() -> Portrait:
            return portray(evidence, beliefs[-1], *drawn[-1:])

        def score() -> Array:
            network = self.rounds[len(drawn) - 1]
            return score_round(network, Context(evidence, beliefs[-1], drawn[-1]))

        for at in range(len(self.rounds)):
            drawn.append(given.portraits[at] if given else team.step(draw))
            beliefs.append(team.step(score))
        # Later rounds can talk themselves into a wrong portrait, so the first keeps a say.
        log_odds = 0.8 * beliefs[-1] + 0.2 * beliefs[1]
        relatives = given.relatives if given else find_relatives(evidence, chance_of(log_odds))
        log_odds -= relatives.penalty(evidence)
        lift = given.lift if given else _lift(evidence, log_odds)
        # Pairs whose names conflict are the ones that it does not doubt too much.
        withheld = evidence.one_table * evidence.name_conflict * min(lift, 1.0)
        log_odds += lift - withheld
        # On unseen families, the sure end is a little less sure than it looks.
        log_odds = np.minimum(log_odds, 0.6 + 0.6 * log_odds)
        reading = given or Reading(tuple(drawn), relatives, lift, find_identity(evidence, log_odds))
        return reading.identity.revised(evidence, log_odds), reading

    def state(self) -> storage.State:
        return asdict(self)

    @classmethod
    def restore(cls, state: storage.State) -> "Prior":
        return cls(tuple(Network(**network) for network in state["rounds"]))

    def save(self, folder: str | os.PathLike[str]) -> None:
        storage.save(folder, "prior", self.state())

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> "Prior":
        return cls.restore(storage.load(folder, "prior"))


@cache
def shipped_prior() -> Prior:
    return Prior.load(SHIPPED)
