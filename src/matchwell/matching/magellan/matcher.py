"""Train each classifier on the features, and keep the one that validates best."""

from dataclasses import asdict, dataclass
from typing import ClassVar

import numpy as np

from matchwell.errors import InputError
from matchwell.matching.magellan.classifiers import CLASSIFIERS, as_arrays, decide, estimator
from matchwell.matching.magellan.features import choose_measures, featurise
from matchwell.matching.protocol import Labels
from matchwell.matching.validation import Calibration, merit, split
from matchwell.runtime import Array, in_chunks, report
from matchwell.similarity.job import Job
from matchwell.similarity.pairs import Pairs
from matchwell.storage import State

_CHUNK = 2048


def _standard(features: Array, centre: Array, spread: Array) -> Array:
    """Features on one scale. As in Magellan, a missing one takes the mean."""
    return np.nan_to_num((features - centre) / spread, posinf=0, neginf=0).astype(np.float32)


@dataclass(frozen=True, repr=False, eq=False)
class MagellanScorer:
    name: ClassVar[str] = "magellan"
    uses_rivals: ClassVar[bool] = False

    measures: list[tuple[int, str]]
    centre: Array
    spread: Array
    classifier: str
    arrays: dict[str, Array]
    calibration: Calibration
    validation: dict[str, float]
    """Each classifier's F1 on the held-out labels."""

    def score(self, job: Job, pairs: Pairs, labels: Labels) -> Array:
        features = featurise(job.records, pairs, self.measures)

        def work(part: slice) -> Array:
            standard = _standard(features[part], self.centre, self.spread)
            return self.calibration(decide(self.classifier, self.arrays, standard))

        return np.concatenate(in_chunks(work, len(pairs), _CHUNK, "Scoring"))

    def state(self) -> State:
        return asdict(self)

    @classmethod
    def restore(cls, state: State) -> "MagellanScorer":
        state = dict(state, calibration=Calibration(**state["calibration"]))
        return cls(**state)


@dataclass(frozen=True, kw_only=True)
class Magellan:
    uses_rivals: ClassVar[bool] = False

    classifiers: tuple[str, ...] = CLASSIFIERS

    def __post_init__(self) -> None:
        given = [self.classifiers] if isinstance(self.classifiers, str) else self.classifiers
        object.__setattr__(self, "classifiers", tuple(given))
        if not given or not set(given) <= set(CLASSIFIERS):
            raise InputError(f"classifiers is {given!r}. Choose from: {', '.join(CLASSIFIERS)}.")

    def fit(self, job: Job, pairs: Pairs, labels: Labels) -> tuple[MagellanScorer, Array]:
        train, valid = split(job, labels, "magellan")
        measures = choose_measures(job.records)
        seen, held = (featurise(job.records, part.pairs, measures) for part in (train, valid))
        known = np.ma.masked_invalid(seen)
        centre, spread = known.mean(axis=0).filled(0), known.std(axis=0).filled(0)
        spread[spread < 1e-6] = np.inf  # A feature that never varied has taught nothing.
        seen, held = _standard(seen, centre, spread), _standard(held, centre, spread)

        fitted = {}
        for done, name in enumerate(self.classifiers):
            report("Training", done, len(self.classifiers))
            fitted[name] = as_arrays(name, estimator(name, job.seed).fit(seen, train.matches))
        scores = {name: decide(name, arrays, held) for name, arrays in fitted.items()}
        merits = {name: merit(own, valid.matches) for name, own in scores.items()}
        best = max(merits, key=merits.__getitem__)
        calibration = Calibration.fit(scores[best], valid.matches)
        f1s = {name: f1 for name, (f1, _) in merits.items()}
        scorer = MagellanScorer(measures, centre, spread, best, fitted[best], calibration, f1s)
        return scorer, scorer.score(job, pairs, labels)
