"""The adapter with an AutoML system behind it, alone or beside the default matcher's features."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from matchwell.blocking.topk import TopK
from matchwell.embeddings.checks import check_choice, check_positive
from matchwell.embeddings.pace import Pace
from matchwell.embeddings.pair_text import PairText
from matchwell.embeddings.words import check_counts
from matchwell.matching.adapter.vectoriser import Parts, Vectoriser
from matchwell.matching.automl import Classifier, check_backend, fit_classifier, restore_classifier
from matchwell.matching.boosted import Boosted, BoostedScorer
from matchwell.matching.evidence import gather
from matchwell.matching.odds import log_odds_of
from matchwell.matching.prior import Prior, shipped_prior
from matchwell.matching.protocol import Labels
from matchwell.matching.validation import split
from matchwell.runtime import Array
from matchwell.similarity.job import Job
from matchwell.similarity.pairs import Pairs
from matchwell.storage import State

_PLAUSIBLE = 0.01  # Below this the default's score stands, and the pair is not embedded.


def _with_rivals(job: Job, pairs: Pairs) -> Pairs:
    """The engine would add these too, but then they could not be told from pairs to embed."""
    return Pairs.union([pairs, TopK().block(job)])


@dataclass(frozen=True)
class _Rows:
    """What the classifier reads about a job's pairs."""

    text: PairText
    chances: Array
    """By the default matcher, or 1 where it has no say."""
    features: Array | None = None
    """The default matcher's, a byte each."""

    @classmethod
    def alone(cls, job: Job, pairs: Pairs) -> "_Rows":
        return cls(PairText.of(job.records, pairs.left, pairs.right), np.ones(len(pairs)))

    def beside_default(self, job: Job, pairs: Pairs, context: Pairs, chances: Array) -> "_Rows":
        evidence, at = gather(job, context), context.find(pairs.left, pairs.right)
        of_fields = evidence.fields[at].reshape(len(at), -1)
        return _Rows(self.text, chances[at], np.hstack([evidence.fixed[:, at].T, of_fields]))

    def joined(self, vectors: Array, at: Array) -> Array:
        if self.features is None:
            return vectors
        features = self.features[at] / np.float32(255)
        return np.column_stack([vectors, features, log_odds_of(self.chances[at])])


@dataclass(frozen=True, repr=False, eq=False)
class AdapterScorer:
    name: ClassVar[str] = "adapter"
    uses_rivals: ClassVar[bool] = False

    vectoriser: Vectoriser
    classifier: Classifier
    default: BoostedScorer | None

    @property
    def description(self) -> str:
        """Which classifier won the search, for the summary."""
        return self.classifier.description

    def score(self, job: Job, pairs: Pairs, labels: Labels) -> Array:
        rows = _Rows.alone(job, pairs)
        if self.default and len(pairs):
            context = _with_rivals(job, pairs)
            rows = rows.beside_default(
                job, pairs, context, self.default.score(job, context, labels)
            )
        return self._scores(rows, np.flatnonzero(rows.chances >= _PLAUSIBLE))

    def _scores(self, rows: _Rows, wanted: Array, pace: Pace | None = None) -> Array:
        scores = rows.chances.astype(np.float32)
        for part, vectors in self.vectoriser.chunks(rows.text[wanted], pace) if len(wanted) else ():
            scores[wanted[part]] = self.classifier.probabilities(rows.joined(vectors, wanted[part]))
        return scores

    def state(self) -> State:
        return {
            "vectoriser": self.vectoriser.state(),
            "classifier": self.classifier.state(),
            "default": self.default and self.default.state(),
        }

    @classmethod
    def restore(cls, state: State, allow_pickle: bool = False) -> "AdapterScorer":
        return cls(
            Vectoriser.restore(state["vectoriser"]),
            restore_classifier(state["classifier"], allow_pickle),
            state["default"] and BoostedScorer.restore(state["default"]),
        )


@dataclass(frozen=True, kw_only=True)
class Adapter(Parts):
    """By default the paper's best set-up: the hybrid tokenizer, ALBERT, and the mean."""

    uses_rivals: ClassVar[bool] = False

    automl: str | Any = "flaml"
    """flaml, autogluon, h2o, or any scikit-learn classifier."""
    budget: float = 60
    """Seconds for the AutoML search. Embedding comes on top."""
    augment: int = 0
    """Altered copies of each match that are trained on too."""
    features: bool = False
    """Whether the default matcher's features and score are joined to each vector."""
    prior: Prior = field(default_factory=shipped_prior, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_positive(self, "budget")
        check_counts(self, "augment", least=0)
        check_choice(self, "features", (True, False))
        check_backend(self.automl)

    def fit(self, job: Job, pairs: Pairs, labels: Labels) -> tuple[AdapterScorer, Array]:
        _, valid = split(job, labels, "adapter")
        rows, default = _Rows.alone(job, pairs), None
        if self.features:
            context = _with_rivals(job, pairs)
            # Its score for a labelled pair comes from models that did not see that label.
            default, chances = Boosted(prior=self.prior).fit(job, context, labels)
            rows = rows.beside_default(job, pairs, context, chances)
        vectoriser = self.vectoriser(job.records, job.seed)
        labelled = pairs.find(labels.pairs.left, labels.pairs.right)
        wanted = np.setdiff1d(np.flatnonzero(rows.chances >= _PLAUSIBLE), labelled)

        held = valid.pairs.find(labels.pairs.left, labels.pairs.right) >= 0
        copied = np.flatnonzero(labels.matches & ~held)
        text, origins = rows.text[labelled].augmented(copied, self.augment, job.seed)
        pace = vectoriser.pace(len(text) + len(wanted), text)
        classifier = fit_classifier(
            self.automl,
            rows.joined(vectoriser.vectors(text, pace), labelled[origins]),
            labels.matches[origins],
            budget=self.budget,
            seed=job.seed,
            # Cross-validation would test on copies of what it trained on.
            valid=held[origins] if self.augment else None,
        )
        scorer = AdapterScorer(vectoriser, classifier, default)
        scores = scorer._scores(rows, wanted, pace)
        assert classifier.held_out is not None
        held_out = classifier.held_out[: len(labels)]
        scores[labelled] = np.where(np.isnan(held_out), labels.matches, held_out)
        return scorer, scores
