"""Show suspects in rounds, and learn from the answers which to show next (Section 3.5)."""

from collections.abc import Callable
from typing import Literal

import lightgbm  # Slow to import, which must not happen between two rounds.
import numpy as np

from matchwell.assisting.debugger.ranking import Lists
from matchwell.assisting.debugger.suspects import Suspects
from matchwell.matching.odds import log_odds_of
from matchwell.matching.protocol import Labels
from matchwell.runtime import Array
from matchwell.similarity.comparing import compare
from matchwell.similarity.pairs import Pairs
from matchwell.similarity.topk_join import similarities

Method = Literal["guided", "forest", "weighted_median"]
"""The last two are the chapter's, and see only the joins. "guided" adds the prior to the forest."""

Oracle = Callable[[Pairs], Array]
"""Says which of some pairs of records match."""

ROUND = 20
_ACTIVE_ROUNDS = 3
_QUIET_ROUNDS = 2
_POOL = 8000  # The forest rescores this many suspects each round, beside those of the joins.
_TREES = 30
_MOST_TRUST = 0.6
_FOREST = {
    "boosting": "rf", "objective": "regression", "bagging_fraction": 0.7, "bagging_freq": 1,
    "feature_fraction_bynode": 0.2, "num_leaves": 24, "min_data_in_leaf": 2, "min_data_in_bin": 1,
    "max_bin": 31, "force_col_wise": True, "deterministic": True, "num_threads": 1, "verbose": -1,
}  # fmt: skip


class Verifier:
    """Call `next_round` and `answer` until `finished`, or `run` with any source of answers."""

    def __init__(self, suspects: Suspects, method: Method = "guided") -> None:
        self.suspects, self._method = suspects, method
        pooled = suspects.joined.pairs.find(suspects.pairs.left, suspects.pairs.right) >= 0
        if method == "guided":
            pooled[suspects.ranked[:_POOL]] = True
        self._pairs = suspects.pairs[pooled]
        self._believed = log_odds_of(suspects.scores[pooled])
        self._lists = Lists(self._pairs, suspects.joined.lists)
        self._weights = np.ones(len(suspects.joined.lists))
        self._features = self._describe()
        hashes = suspects.task.job.records.content_hash
        self._luck = hashes[self._pairs.left] * np.uint64(0x9E3779B97F4A7C15)
        self._luck ^= hashes[self._pairs.right]

        self._seen = np.zeros(len(self._pairs), bool)
        self._answers = np.full(len(self._pairs), np.nan)
        self._round: Array | None = None
        self._learned_rounds = 0
        self.found_by_round: list[int] = []
        """How many matches each completed round had."""
        self._record(suspects.task.labels.pairs, suspects.task.labels.matches)

    @property
    def finished(self) -> bool:
        """Whether two rounds in a row had no match, or nothing is left. One may still go on."""
        return self._is_over(self.found_by_round)

    @property
    def labels(self) -> Labels:
        """The answers so far about suspects."""
        answered = ~np.isnan(self._answers)
        return Labels(self._pairs[answered], self._answers[answered] == 1)

    @property
    def found(self) -> Pairs:
        """The lost matches that answers have confirmed."""
        return self._pairs[self._answers == 1]

    def cause(self, left_record: int, right_record: int) -> str:
        return self.suspects.cause(left_record, right_record)

    def next_round(self) -> Pairs:
        """The pairs of this round that still wait for an answer; a new round if there are none."""
        if self._round is None:
            self._round = self._choose()
        return self._pairs[self._round[~self._seen[self._round]]]

    def answer(self, pairs: Pairs, matches: Array) -> None:
        """Take answers, a whole round or a few at a time. A new answer replaces an earlier one."""
        self._record(pairs, np.asarray(matches, bool))

    def skip(self, pairs: Pairs) -> None:
        """Never show these pairs again, and learn nothing from them."""
        self._record(pairs, np.full(len(pairs), np.nan))

    def run(self, oracle: Oracle, most_rounds: int | None = None) -> Pairs:
        """Ask `oracle` until two rounds in a row have no match, and return `found`.

        Calling this again goes on from where it stopped.
        """
        start = len(self.found_by_round)
        while not self._is_over(rounds := self.found_by_round[start:]):
            if most_rounds is not None and len(rounds) >= most_rounds:
                break
            pairs = self.next_round()
            self.answer(pairs, oracle(pairs))
        return self.found

    def _is_over(self, found_by_round: list[int]) -> bool:
        return found_by_round[-_QUIET_ROUNDS:] == [0] * _QUIET_ROUNDS or bool(self._seen.all())

    def _record(self, pairs: Pairs, answers: Array) -> None:
        if answers.shape != (len(pairs),):
            raise ValueError(f"There are {len(pairs)} pairs and {answers.size} answers.")
        at = self._pairs.find(pairs.left, pairs.right)
        self._seen[at[at >= 0]], self._answers[at[at >= 0]] = True, answers[at >= 0]
        if self._round is not None and len(self._round) and self._seen[self._round].all():
            matches = self._round[self._answers[self._round] == 1]
            self.found_by_round.append(len(matches))
            if self._method == "weighted_median":
                self._weights = self._lists.reweighted(self._weights, matches)
            self._round = None

    def _describe(self) -> Array:
        job, joined, pairs = self.suspects.task.job, self.suspects.joined, self._pairs
        columns = [
            similarities(joined.words.for_config(config), pairs.left, pairs.right, joined.measure)
            for config in joined.configs
        ]
        compared = compare(job, pairs)
        columns += [*compared.fields.reshape(len(pairs), np.prod(compared.fields.shape[1:])).T]
        if self._method == "guided":
            columns += [*compared.whole.T, self._believed, job.cosines(pairs.left, pairs.right)]
        return np.array(columns, np.float32).T.copy()

    def _choose(self) -> Array:
        unseen = np.flatnonzero(~self._seen)
        can_learn = (self._answers == 1).any() and (self._answers == 0).any()
        if self._method == "weighted_median" or not can_learn or not len(unseen):
            guided = self._method == "guided"
            ranks = -self._believed if guided else self._lists.median_ranks(self._weights)
            return np.sort(unseen[np.lexsort((self._luck[unseen], ranks[unseen]))[:ROUND]])
        votes = merit = self._vote()[unseen]
        if self._method == "guided":
            # A forest that has seen few answers ties most pairs at 0 or 1, where the prior decides.
            merit = log_odds_of(votes.clip(0.02, 0.98)) + self._trust() * self._believed[unseen]
        order = np.lexsort((self._luck[unseen], -merit))
        self._learned_rounds += 1
        if self._learned_rounds <= _ACTIVE_ROUNDS:
            surest, rest = np.split(order, [ROUND - ROUND // 4])
            by_doubt = rest[np.argsort(np.abs(votes[rest] - 0.5), kind="stable")]
            order = np.concatenate([surest, by_doubt])
        return np.sort(unseen[order[:ROUND]])

    def _vote(self) -> Array:
        answered = ~np.isnan(self._answers)
        forest = lightgbm.train(
            _FOREST | {"seed": self.suspects.task.job.seed},
            lightgbm.Dataset(self._features[answered], self._answers[answered]),
            _TREES,
        )
        return np.asarray(forest.predict(self._features, num_threads=1))

    def _trust(self) -> float:
        """The prior's weight, which falls as pairs that it took for matches are refuted."""
        answers = self._answers[~np.isnan(self._answers) & (self._believed > 0)]
        return _MOST_TRUST * ((answers.sum() + 1) / (len(answers) + 1)) ** 2
