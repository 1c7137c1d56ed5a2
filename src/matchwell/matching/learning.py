"""Correct the prior's belief with labels, whether there are twenty or hundreds of thousands.

Each round fits a linear model and then boosted trees on top of it. Both start from what is already
believed, so few labels move little. Every labelled pair is scored by models that did not see its
label, which is what lets a second round learn from the first round's view of the rivals.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from matchwell.matching.context import CERTAIN, Context, Portrait, field_log_ratios, portray
from matchwell.matching.evidence import Evidence
from matchwell.matching.logistic import fit_logistic, log_loss
from matchwell.matching.protocol import Labels
from matchwell.matching.token_model import token_keys, token_matrix
from matchwell.runtime import Array, in_chunks, report, thread_count
from matchwell.similarity.job import Job
from matchwell.storage import State
import os

L = dict(
    folds=4,
    rounds=2,
    pen=3.0,
    tok=2.0,
    lr=0.08,
    leaves=12,
    ff=0.25,
    extra=True,
    mind=10,
    l2=3.0,
    trees=300,
    init=0.5,
    mix=0.25,
    sib=1,
)
L.update(eval(os.environ.get("L", "{}")))

_LABELS_FOR_TREES = 150
_HOPELESS = -10.0  # Log-odds from which no correction brings a pair back.
_CHUNK = 1 << 14


@dataclass(frozen=True)
class Round:
    portrait: Portrait
    centre: Array
    dense: Array  # A row of weights per fold, here and in `tokens`.
    tokens: Array
    trees: tuple[str, ...]  # LightGBM's text format, per fold; none with few labels.

    @cached_property
    def boosters(self) -> list[Any]:
        if not self.trees:
            return []
        import lightgbm

        return [lightgbm.Booster(model_str=text) for text in self.trees]


class Describer:
    """One round's features: those the prior sees, and every field's own."""

    def __init__(self, context: Context, base: Array) -> None:
        self.evidence, self.context, self.base = context.evidence, context, base

    def design(self, part: Array) -> Array:
        """Features in the units in which the linear model's weights start with a variance of 1."""
        features = self(part)
        step = len(self.base) // 500 + 1
        features[:, 2:] -= self(np.arange(0, len(self.base), step))[:, 2:].mean(axis=0)
        return features / np.sqrt(_penalties(features.shape[1], 200))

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


def _penalties(feature_count: int, label_count: int) -> Array:
    penalty = np.full(feature_count, L["pen"] * (1 + 100 / label_count))
    penalty[:2] = 0.5, 1.0
    return penalty


def _with_answers(evidence: Evidence, log_odds: Array, labels: Labels) -> Array:
    """Known matches are certain rivals. No feature of a pair looks at the pair's own belief."""
    log_odds = log_odds.copy()
    at = evidence.pairs.find(labels.pairs.left, labels.pairs.right)
    log_odds[at] = np.where(labels.matches, CERTAIN, -CERTAIN)
    return log_odds


@dataclass(frozen=True)
class Correction:
    vocabulary: Array
    trust: float
    """How much of the first belief the linear models start from."""
    rounds: tuple[Round, ...]

    def apply(self, job: Job, evidence: Evidence, base: Array, labels: Labels) -> Array:
        log_odds = base
        for fitted in self.rounds:
            known = _with_answers(evidence, log_odds, labels)
            context = Context(evidence, log_odds, fitted.portrait, known)
            log_odds = self._predict(job, fitted, Describer(context, base), labels)
        return log_odds

    def _predict(self, job: Job, fitted: Round, describe: Describer, labels: Labels) -> Array:
        """Log-odds by the mean of all folds' models."""
        pairs, log_odds = describe.evidence.pairs, describe.context.log_odds.copy()
        is_open = log_odds > _HOPELESS
        is_open[pairs.find(labels.pairs.left, labels.pairs.right)] = False
        wanted, boosters = np.flatnonzero(is_open), fitted.boosters

        def work(part: slice) -> None:
            at = wanted[part]
            features = describe(at) - fitted.centre
            tokens = token_matrix(*token_keys(job, pairs[at]), self.vocabulary)
            by_tokens = tokens @ fitted.tokens.mean(axis=0)
            by_features = np.einsum("pf,f->p", features, fitted.dense.mean(axis=0))
            linear = self.trust * describe.base[at] + by_features + by_tokens
            log_odds[at] = linear
            if boosters:
                features = np.column_stack([features, by_tokens, linear])
                votes = [b.predict(features, raw_score=True, num_threads=1) for b in boosters]
                log_odds[at] = _blend(linear, np.mean(votes, axis=0))

        if len(wanted):
            in_chunks(work, len(wanted), _CHUNK // 4, "Scoring")
        return log_odds

    @classmethod
    def restore(cls, state: State) -> "Correction":
        rounds = (Round(**r | {"portrait": Portrait(**r["portrait"])}) for r in state["rounds"])
        return cls(state["vocabulary"], state["trust"], tuple(rounds))


def _blend(linear: Array, by_trees: Array) -> Array:
    return L["mix"] * linear + (1 - L["mix"]) * (L["init"] * linear + by_trees)


def _folds(job: Job, labels: Labels) -> Array:
    """Each label's fold: by content, so that order changes nothing, and even in each class."""
    hashes = job.records.content_hash
    luck = (hashes[labels.pairs.left] + np.uint64(job.seed)) * np.uint64(0x9E3779B97F4A7C15)
    luck = (luck ^ hashes[labels.pairs.right]) * np.uint64(0xD6E8FEB86659FD93)
    return np.lexsort((luck, labels.matches)).argsort() % L["folds"]


def _fit_trees(
    features: Array, matches: Array, start: Array, fold: Array, seed: int
) -> tuple[tuple[str, ...], Array]:
    """Each fold's trees, stopped together where the held-out loss is least, and their scores."""
    import lightgbm

    settings = {
        "objective": "binary", "learning_rate": L['lr'], "num_leaves": L['leaves'],
        "feature_fraction": L['ff'], "extra_trees": L['extra'], "min_data_in_leaf": L['mind'],
        "lambda_l2": L['l2'], "max_bin": 63, "force_col_wise": True, "deterministic": True,
        "seed": seed, "num_threads": thread_count(), "verbose": -1,
    }  # fmt: skip
    splits = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(L["folds"])]
    fitted: Any = lightgbm.cv(
        settings,
        lightgbm.Dataset(features, matches.astype(np.float32), init_score=start),
        num_boost_round=L["trees"],
        folds=splits,
        callbacks=[lightgbm.early_stopping(20, verbose=False)],
        return_cvbooster=True,
    )["cvbooster"]
    scores = np.empty(len(matches))
    for booster, (_, held) in zip(fitted.boosters, splits, strict=True):
        scores[held] = booster.predict(
            features[held], raw_score=True, num_iteration=fitted.best_iteration
        )
    return tuple(b.model_to_string(fitted.best_iteration) for b in fitted.boosters), scores


def _fit_round(
    features: Array,
    tokens: Any,
    matches: Array,
    offset: Array,
    fold: Array,
    seed: int,
    portrait: Portrait,
) -> tuple[Round, Array]:
    centre = features.mean(axis=0)
    centre[:2] = 0
    features = features - centre
    penalty = _penalties(features.shape[1], len(matches))
    dense, by_token = [], []
    by_features, by_tokens = np.empty(len(matches)), np.empty(len(matches))
    for held in (fold == k for k in range(L["folds"])):
        seen = features[~held]
        dense.append(fit_logistic(seen, matches[~held], offset[~held], penalty))
        start = offset[~held] + seen @ dense[-1]
        by_token.append(fit_logistic(tokens[~held], matches[~held], start, L["tok"]))
        by_features[held], by_tokens[held] = features[held] @ dense[-1], tokens[held] @ by_token[-1]
    log_odds = offset + by_features + by_tokens
    trees: tuple[str, ...] = ()
    if len(matches) >= _LABELS_FOR_TREES and 10 <= matches.sum() <= len(matches) - 10:
        features = np.column_stack([features, by_tokens, log_odds]).astype(np.float32)
        trees, by_trees = _fit_trees(features, matches, L["init"] * log_odds, fold, seed)
        log_odds = _blend(log_odds, by_trees)
    return Round(portrait, centre, np.array(dense), np.array(by_token), trees), log_odds


def learn(
    job: Job, evidence: Evidence, base: Array, labels: Labels, *, trusted: bool = True
) -> tuple[Correction, Array]:
    """A correction to the log-odds `base`, and the corrected log-odds of all pairs.

    Those of labelled pairs come from the models that did not see their labels.
    """
    at = evidence.pairs.find(labels.pairs.left, labels.pairs.right)
    start, keys = token_keys(job, labels.pairs)
    vocabulary, counts = np.unique(keys, return_counts=True)
    correction = Correction(vocabulary[counts > 1], 1.0, ())
    tokens, fold = token_matrix(start, keys, correction.vocabulary), _folds(job, labels)
    log_odds, rounds = base, []
    for position in range(L["rounds"]):
        report("Learning from labels", position, L["rounds"])
        known = _with_answers(evidence, log_odds, labels)
        portrait = portray(evidence, known)
        describe = Describer(Context(evidence, log_odds, portrait, known), base)
        fitted, held_out = _fit_round(
            describe(at), tokens, labels.matches, base[at], fold, job.seed, portrait
        )
        log_odds = correction._predict(job, fitted, describe, labels)
        log_odds[at] = held_out
        rounds.append(fitted)
    return Correction(correction.vocabulary, 1.0, tuple(rounds)), log_odds
