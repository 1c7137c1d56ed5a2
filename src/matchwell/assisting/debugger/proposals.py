"""Propose what to add to a blocker: the rule, and the k, that win back most of its lost matches."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np

from matchwell.assisting.debugger.configs import MOST_ATTRIBUTES
from matchwell.assisting.debugger.suspects import LIKELY, Suspects
from matchwell.blocking.protocol import Blocker
from matchwell.blocking.rules import Edit, Jaccard, Key, Rule, Same, any_of
from matchwell.blocking.topk import TopK
from matchwell.engine.scoring import find_candidates
from matchwell.runtime import Array, report
from matchwell.similarity.job import Job
from matchwell.similarity.pairs import Pairs
from matchwell.similarity.weighing import random_pairs

_ENOUGH = 0.9  # The last few lost matches cost the most candidates, and are the least sure.
_KS = (1, 2, 5, 10, 20, 50)
_MOST_TERMS = 3
_LEAST_GAIN = 0.05
_CANDIDATES_PER_RECORD = 10  # A rule may add this many, or as many as the blocker had.
_VISITS_PER_CANDIDATE = 100
_SAMPLE = 5000
_SHORT_TEXT = 40


@dataclass(frozen=True)
class Proposal:
    """A blocker to use beside the user's own."""

    blocker: Rule | TopK
    recovered: int
    """How many of the `lost` likely matches it keeps."""
    lost: int
    added: int
    """How many more candidates there would be."""
    beside: tuple[Blocker, ...] = ()
    """The user's own blockers, less any top-k that this one replaces."""

    @property
    def blockers(self) -> list[Blocker]:
        """The whole union, to give as `blocker=`."""
        return [*self.beside, self.blocker]

    @property
    def options(self) -> str:
        """The whole union, to give on the command line in place of the user's blocking options."""
        words = []
        for blocker in self.blockers:
            if isinstance(blocker, TopK):
                words += ["--blocker", "topk", *(["--k", str(blocker.k)] if blocker.k else [])]
            elif isinstance(blocker, Rule):
                words += ["--rule", str(blocker)]
        return shlex.join(words)

    def __str__(self) -> str:
        share = self.recovered / self.lost
        return f"{self.options} wins back {share:.0%}, for {self.added:,} more candidates"


def _conditions(job: Job) -> Iterator[Rule]:
    """Plain rules over the most telling fields, each no looser than a person would write it."""
    records, equalities = job.records, []
    for at in np.argsort(-job.field_weights, kind="stable")[:MOST_ATTRIBUTES]:
        field = records.schema.fields[at]
        if not field.left or not field.right:
            continue
        key = Key(field.left[0], field.right[0])
        equalities.append(Same(key))
        yield Same(key)
        if field.kind != "text":
            continue
        texts = records.texts.filter(records.value_field == at)
        if texts.str.contains(" ").any():
            yield from (Same(key.first_word()), Same(key.last_word()))
            yield from (Jaccard(key, threshold) for threshold in (0.7, 0.5, 0.4, 0.3))
        if 2 * (texts.str.len_chars() <= _SHORT_TEXT).sum() > len(texts):
            yield from (Edit(key, 1), Edit(key, 2), Jaccard(key, 0.5, q=3))
    yield from (first & second for first, second in combinations(equalities, 2))


def _best_rule(job: Job, lost: Pairs, budget: int) -> Rule | None:
    """The OR of a few conditions, each chosen for the pairs that those before it leave."""
    records, chance = job.records, random_pairs(job, _SAMPLE)
    possible = len(records.left) * len(records.right) / (1 + records.one_table)
    holds = {rule: rule.holds(job, lost) for rule in _conditions(job)}

    @cache
    def size(rule: Rule) -> float:
        # Random pairs rule out the loosest conditions before an index is built for them.
        if (rule.holds(job, chance).sum() - 3) * possible > 2 * budget * len(chance):
            return np.inf
        return rule.estimate(job) if rule.cost(job) <= _VISITS_PER_CANDIDATE * budget else np.inf

    chosen: list[Rule] = []
    still_lost, room = np.ones(len(lost), bool), float(budget)
    while len(chosen) < _MOST_TERMS and still_lost.mean() > 1 - _ENOUGH:
        gains = {rule: (held & still_lost).mean() for rule, held in holds.items()}
        near_best: list[Rule] = []
        for rule in sorted(gains, key=lambda rule: -gains[rule]):
            if gains[rule] < max(_LEAST_GAIN, _ENOUGH * gains[near_best[0]] if near_best else 0):
                break
            if size(rule) <= room:
                near_best.append(rule)
        if not near_best:
            break
        chosen.append(min(near_best, key=size))
        still_lost &= ~holds[chosen[-1]]
        room -= size(chosen[-1])
    return any_of(chosen) if chosen else None


def propose(suspects: Suspects) -> list[Proposal]:
    """The best rule and the least k that will do, with the one that wins back more first."""
    job, lost = suspects.task.job, suspects.pairs[suspects.scores >= LIKELY]
    if not len(lost):
        return []
    copies = job.records.copies

    def rows(pairs: Pairs, counted: Array | slice = slice(None)) -> int:
        return int(copies[pairs.left[counted]] @ copies[pairs.right[counted]])

    def tried(blocker: Rule | TopK, beside: tuple[Blocker, ...], kept: Pairs) -> Proposal:
        found = blocker.block(job)
        recovered = rows(lost, found.find(lost.left, lost.right) >= 0)
        union = rows(kept) + rows(found, kept.find(found.left, found.right) < 0)
        return Proposal(blocker, recovered, rows(lost), union - rows(suspects.kept), beside)

    report("Looking for a remedy")
    own = tuple(suspects.blockers)
    # There is only one --k, so a new one takes the place of the user's.
    others, kept = tuple(each for each in own if not isinstance(each, TopK)), suspects.kept
    if others != own:
        kept = find_candidates(job, others) if others else Pairs.none()
    by_k = []
    for k in _KS:
        by_k.append(tried(TopK(k=k), others, kept))
        if by_k[-1].recovered >= _ENOUGH * by_k[-1].lost:
            break
    proposals = [max(by_k, key=lambda proposal: proposal.recovered)]
    smaller = min(len(job.records.left), len(job.records.right))
    budget = max(len(suspects.kept), _CANDIDATES_PER_RECORD * smaller)
    rule = _best_rule(job, lost[:: len(lost) // _SAMPLE + 1], budget)
    if rule is not None:
        proposals.append(tried(rule, own, suspects.kept))
    useful = (p for p in proposals if p.recovered and p.added > 0)
    return sorted(useful, key=lambda p: (-p.recovered, p.added))
