"""Correct the prior's belief with labels, whether there are twenty or hundreds of thousands.

Each round fits a linear model and then boosted trees on top of it. Both start from what is already
believed, so few labels move little. Every labelled pair is scored by models that did not see its
label, which is what lets a second round learn from the first round's view of the rivals.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from matchwell.matching.context import Context
from matchwell.matching.evidence import Evidence
from matchwell.matching.logistic import fit_logistic, one_blas_thread
from matchwell.matching.odds import CERTAIN
from matchwell.matching.portrait import Portrait, field_log_ratios, portray
from matchwell.matching.protocol import Labels
from matchwell.matching.token_model import token_keys, token_matrix
from matchwell.matching.trees import Trees, fit_trees
from matchwell.runtime import Array, in_chunks, report
from matchwell.similarity.job import Job
from matchwell.storage import State

_FOLDS = 4
_FEW_LABELS = 400  # Below this, trees and a second round add nothing to a prior.
_LABELS_FOR_TREES = 150
_PENALTY = 1.3
_TOKEN_PENALTY = 1.0
_HOPELESS = -9.0  # Log-odds from which a pair is not brought back, unless the labels show one.
_PLAUSIBLE = -7.0


@dataclass(frozen=True)
class Round:
    portrait: Portrait
    floor: float  # Pairs that are believed less than this are left as they are.
    centre: Array
    dense: Array
    tokens: Array
    trees: Trees | None


class Describer:
    """One round's features: those the prior sees, and every field's own."""

    def __init__(self, context: Context, base: Array) -> None:
        self.evidence, self.context, self.base = context.evidence, context, base

    def __call__(self, part: Array) -> Array:
        evidence = self.evidence
        columns = [
            np.ones((len(part), 1)),
            self.base[part, None] / 4,
            evidence.flipped[part, None],
            self.context.features(part).T,
            evidence.fields[part].reshape(len(part), evidence.fields[0].size) / np.float32(255),
            field_log_ratios(evidence, self.context.portrait, part).T / 6,
        ]
        return np.concatenate(columns, axis=1, dtype=np.float32)

    def design(self, part: Array) -> Array:
        """Features in the units in which the linear model's weights start with a variance of 1."""
        features = self(part)
        step = len(self.base) // 500 + 1
        features[:, 2:] -= self(np.arange(0, len(self.base), step))[:, 2:].mean(axis=0)
        return features / np.sqrt(_penalties(features.shape[1], 200))


def _penalties(feature_count: int, label_count: int) -> Array:
    penalty = np.full(feature_count, _PENALTY * (1 + 50 / label_count + min(label_count / 600, 7)))
    # Where the prior cuts and how sure it is are what it most often has wrong.
    penalty[:2] = 0.5, 1.0
    return penalty


def _with_answers(evidence: Evidence, log_odds: Array, labels: Labels) -> Array:
    log_odds = log_odds.copy()
    at = evidence.pairs.find(labels.pairs.left, labels.pairs.right)
    log_odds[at] = np.where(labels.matches, CERTAIN, -CERTAIN)
    return log_odds


def _with_trees(linear: Array, by_trees: Array) -> Array:
    """Trees start from half the linear model's log-odds, and the whole of it keeps a vote."""
    return 0.25 * linear + 0.75 * (linear / 2 + by_trees)


def _predict(
    job: Job, fitted: Round, describe: Describer, vocabulary: Array, labels: Labels
) -> Array:
    """New log-odds for the pairs that have no label."""
    pairs, log_odds = describe.evidence.pairs, describe.context.log_odds.copy()
    is_open = log_odds >= fitted.floor
    is_open[pairs.find(labels.pairs.left, labels.pairs.right)] = False
    wanted = np.flatnonzero(is_open)

    def work(part: slice) -> None:
        at = wanted[part]
        features = describe(at) - fitted.centre
        by_tokens = token_matrix(*token_keys(job, pairs[at]), vocabulary) @ fitted.tokens
        linear = describe.base[at] + np.einsum("pf,f->p", features, fitted.dense) + by_tokens
        if fitted.trees:
            linear = _with_trees(
                linear, fitted.trees(np.column_stack([features, by_tokens, linear]))
            )
        log_odds[at] = linear

    if len(wanted):
        in_chunks(work, len(wanted), 4096, "Scoring")
    return log_odds


def _combined(beliefs: list[Array]) -> Array:
    return 0.3 * beliefs[1] + 0.7 * beliefs[-1]


@dataclass(frozen=True)
class Correction:
    vocabulary: Array
    rounds: tuple[Round, ...]

    def apply(self, job: Job, evidence: Evidence, base: Array, labels: Labels) -> Array:
        beliefs = [base]

        def score(fitted: Round) -> Array:
            known = _with_answers(evidence, beliefs[-1], labels)
            describe = Describer(Context(evidence, beliefs[-1], fitted.portrait, known), base)
            return _predict(job, fitted, describe, self.vocabulary, labels)

        for fitted in self.rounds:
            beliefs.append(evidence.team.step(partial(score, fitted)))
        return _combined(beliefs)

    @classmethod
    def restore(cls, state: State) -> "Correction":
        rounds = (
            Round(
                **r
                | {
                    "portrait": Portrait(**r["portrait"]),
                    "trees": r["trees"] and Trees(**r["trees"]),
                }
            )
            for r in state["rounds"]
        )
        return cls(state["vocabulary"], tuple(rounds))


def _folds(job: Job, labels: Labels) -> Array:
    """Each label's fold: by content, so that order changes nothing, and even in each class."""
    hashes = job.records.content_hash
    luck = (hashes[labels.pairs.left] + np.uint64(job.seed)) * np.uint64(0x9E3779B97F4A7C15)
    luck = (luck ^ hashes[labels.pairs.right]) * np.uint64(0xD6E8FEB86659FD93)
    return np.lexsort((luck, labels.matches)).argsort() % _FOLDS


def _fit_linear(
    features: Array, tokens: Any, matches: Array, offset: Array, fold: Array
) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    """Weights for the features and for the tokens, and what each adds to the labels held out."""
    penalty = _penalties(features.shape[1], len(matches))

    def fit(seen: Array) -> tuple[Array, Array]:
        rows = features[seen]
        dense = fit_logistic(rows, matches[seen], offset[seen], penalty)
        return dense, fit_logistic(
            tokens[seen], matches[seen], offset[seen] + rows @ dense, _TOKEN_PENALTY
        )

    by_features, by_tokens = np.empty(len(matches)), np.empty(len(matches))
    with one_blas_thread():
        for held in (fold == k for k in range(_FOLDS)):
            dense, sparse = fit(~held)
            by_features[held], by_tokens[held] = features[held] @ dense, tokens[held] @ sparse
        return fit(fold >= 0), (by_features, by_tokens)


def _can_teach(base: Array, matches: Array, pretrained: bool) -> bool:
    """A list of known matches, alone or beside random non-matches, does not say where matches end.

    Fitting to it would push every doubtful pair the same way.
    """
    return bool(matches.any() and (~matches & ((base > _PLAUSIBLE) | (not pretrained))).any())


def learn(
    job: Job, evidence: Evidence, base: Array, labels: Labels, *, pretrained: bool
) -> tuple[Correction | None, Array]:
    """A correction to the log-odds `base`, if the labels allow one, and all pairs' log-odds.

    Those of labelled pairs come from the models that did not see their labels.
    """
    at, matches = evidence.pairs.find(labels.pairs.left, labels.pairs.right), labels.matches
    if not _can_teach(base[at], matches, pretrained):
        return None, base
    start, keys = token_keys(job, labels.pairs)
    vocabulary, counts = np.unique(keys, return_counts=True)
    vocabulary = vocabulary[counts > 1]
    tokens, fold = token_matrix(start, keys, vocabulary), _folds(job, labels)
    few = pretrained and len(labels) < _FEW_LABELS
    grows_trees = (
        not few and len(labels) >= _LABELS_FOR_TREES and 10 <= matches.sum() <= len(labels) - 10
    )
    beliefs, rounds = [base], []
    for position in range(1 if few else 2):
        report("Learning from labels", position, 2)
        known = _with_answers(evidence, beliefs[-1], labels)
        portrait = portray(evidence, known)
        describe = Describer(Context(evidence, beliefs[-1], portrait, known), base)
        features = describe(at)
        centre = np.append([0, 0], features[:, 2:].mean(axis=0)).astype(np.float32)
        features -= centre
        weights, (by_features, by_tokens) = _fit_linear(features, tokens, matches, base[at], fold)
        held_out, trees = base[at] + by_features + by_tokens, None
        if grows_trees:
            features = np.column_stack([features, by_tokens, held_out]).astype(np.float32)
            # The rounds are averaged, which pays more if their trees are of different kinds.
            trees, by_trees = fit_trees(
                features, matches, held_out / 2, fold, seed=job.seed, random_splits=position == 0
            )
            held_out = _with_trees(held_out, by_trees)
        floor = min(_HOPELESS, float(np.quantile(beliefs[-1][at][matches], 0.002)) - 2)
        rounds.append(Round(portrait, floor, centre, *weights, trees))
        beliefs.append(_predict(job, rounds[-1], describe, vocabulary, labels))
        beliefs[-1][at] = held_out
    return Correction(vocabulary, tuple(rounds)), _combined(beliefs)
