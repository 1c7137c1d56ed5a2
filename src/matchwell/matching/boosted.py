"""The default matcher: the prior's belief, corrected by whatever labels there are."""

from dataclasses import asdict, dataclass, field
from typing import ClassVar

from matchwell.matching.evidence import Evidence, gather
from matchwell.matching.learning import Correction, learn
from matchwell.matching.odds import chance_of
from matchwell.matching.prior import Prior, Reading, shipped_prior
from matchwell.matching.protocol import Labels
from matchwell.runtime import Array
from matchwell.similarity.job import Job
from matchwell.similarity.pairs import Pairs
from matchwell.similarity.traits import Traits
from matchwell.storage import State


@dataclass(frozen=True)
class BoostedScorer:
    name: ClassVar[str] = "boosted"
    uses_rivals: ClassVar[bool] = True

    prior: Prior
    reading: Reading
    correction: Correction | None = None

    def score(self, job: Job, pairs: Pairs, labels: Labels) -> Array:
        return chance_of(self.log_odds(job, gather(job, pairs, self.traits), labels))

    @property
    def traits(self) -> Traits | None:
        return Traits(*self.reading.portraits[0].traits) if self.reading.portraits else None

    def log_odds(self, job: Job, evidence: Evidence, labels: Labels) -> Array:
        log_odds, _ = self.prior.believe(evidence, self.reading)
        if self.correction is None:
            return log_odds
        return self.correction.apply(job, evidence, log_odds, labels)

    def state(self) -> State:
        return asdict(self)

    @classmethod
    def restore(cls, state: State) -> "BoostedScorer":
        return cls(
            Prior.restore(state["prior"]),
            Reading.restore(state["reading"]),
            state["correction"] and Correction.restore(state["correction"]),
        )


@dataclass(frozen=True, kw_only=True)
class Boosted:
    uses_rivals: ClassVar[bool] = True

    prior: Prior = field(default_factory=shipped_prior, repr=False)

    def fit(self, job: Job, pairs: Pairs, labels: Labels) -> tuple[BoostedScorer, Array]:
        evidence = gather(job, pairs)
        log_odds, reading = self.prior.believe(evidence)
        correction, log_odds = learn(
            job, evidence, log_odds, labels, pretrained=bool(self.prior.rounds)
        )
        return BoostedScorer(self.prior, reading, correction), chance_of(log_odds)
