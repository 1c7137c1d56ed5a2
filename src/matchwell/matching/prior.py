"""The pre-trained model: a few rounds, each a small network over what the last one believed."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

import numpy as np

from matchwell import storage
from matchwell.matching.context import Context
from matchwell.matching.evidence import Evidence
from matchwell.matching.network import Network
from matchwell.matching.portrait import Portrait, portray
from matchwell.runtime import Array, in_chunks

SHIPPED = Path(__file__).parent / "shipped_prior"
_CHUNK = 1 << 13


def score_round(network: Network, context: Context) -> Array:
    def work(part: slice) -> Array:
        return network(context.features(part))

    return np.concatenate(in_chunks(work, len(context.log_odds), _CHUNK, "Scoring"))


@dataclass(frozen=True)
class Prior:
    rounds: tuple[Network, ...] = ()
    """With no rounds, belief stays at the first guess, which was trained on nothing."""

    def believe(
        self, evidence: Evidence, portraits: Sequence[Portrait] | None = None
    ) -> tuple[Array, tuple[Portrait, ...]]:
        """Each pair's log-odds, and each round's portrait of the job: drawn anew, or as given."""
        beliefs = [evidence.guess]
        drawn: list[Portrait] = []
        for position, network in enumerate(self.rounds):
            drawn.append(
                portraits[position] if portraits else portray(evidence, beliefs[-1], *drawn[-1:])
            )
            beliefs.append(score_round(network, Context(evidence, beliefs[-1], drawn[-1])))
        # Later rounds can talk themselves into a wrong portrait, so the first keeps a say.
        first = beliefs[min(1, len(self.rounds))]
        return 0.8 * beliefs[-1] + 0.2 * first, tuple(drawn)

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
