"""The full method on shards: weigh the columns, search, and let the prior score."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from matchwell.blocking.topk import TopK
from matchwell.matching.boosted import Boosted, BoostedScorer
from matchwell.matching.evidence import Evidence, chance_count, chance_levels, gather, with_outlook
from matchwell.matching.odds import chance_of
from matchwell.matching.protocol import Labels
from matchwell.matching.standing import OUTLINED, outline_of, outline_sums
from matchwell.runtime import Array
from matchwell.similarity import traits as field
from matchwell.similarity import weighing
from matchwell.similarity.job import DEPTH, Job
from matchwell.similarity.pairs import Pairs
from matchwell.similarity.search import Neighbours
from matchwell.similarity.traits import Traits
from matchwell.spark.crew import Crew, renumbered
from matchwell.spark.homes import Home
from matchwell.spark.planning import collected
from matchwell.spark.resolving import Scores
from matchwell.spark.searching import candidates, nearest, with_weights
from matchwell.spark.sharded import Sharded
from matchwell.tables.distinct import sorted_distinct


class Survey(NamedTuple):
    """The records that fitting samples, as a weighed job on the driver."""

    job: Job
    traits: Traits
    outlined: Array


def _pilots(home: Home) -> Array:
    return home.sampled(weighing.PILOT_QUERIES, home.job.seed)[: None if home.asks else 0]


def _drawn(home: Home) -> tuple[Array, Array, Array]:
    seed, every = home.job.seed, home.layout.extent.records
    drawn = [home.sampled(OUTLINED, seed), home.sampled(field.SAMPLED, 0, every)]
    drawn += [home.sampled(chance_count(2**62) // 8, seed + turn) for turn in (1, 2)]
    return (
        home.first + _pilots(home),
        home.first + np.concatenate(drawn),
        field.field_sums(home.job),
    )


def survey(homes: Sharded, blank: Home) -> Survey:
    pilots, drawn, sums = zip(*homes.collect(_drawn), strict=True)
    asked, has_fields = np.concatenate(pilots), len(blank.job.field_weights) > 1
    found = Neighbours.none(0, 1)
    if has_fields:
        one_table = blank.layout.extent.one_table
        lists = nearest(homes, one_table, _pilots, weighing.PILOT_DEPTH, **weighing.PILOT_EFFORT)
        found = Neighbours(*map(np.concatenate, zip(*lists.collect(tuple), strict=True)))
    best = found.records[:, :1]
    numbers = sorted_distinct(np.concatenate([*drawn, best[best >= 0]]))
    job = collected(homes, blank, numbers)
    records, traits = job.records, field.field_traits(job, np.sum(sums, axis=0))
    if has_fields:
        queries = records.sample(job.by_size[0], weighing.PILOT_QUERIES, job.seed)
        at = np.searchsorted(asked, numbers[queries])
        found = Neighbours(renumbered(best[at], numbers), found.cosines[at])
        job = replace(job, field_weights=weighing.field_weights(job, queries, found, traits))
    outlined = [records.sample(side, OUTLINED, job.seed) for side in (records.left, records.right)]
    traits = traits._replace(weight=job.field_weights.astype(np.float32))
    return Survey(job, traits, numbers[np.union1d(*outlined)])


def searched(homes: Sharded, blank: Home, weights: Array, blocker: TopK) -> Sharded:
    """Each home, weighed, with its records' neighbours."""
    extent, homes = blank.layout.extent, homes.map(partial(with_weights, weights))

    def every(home: Home) -> Array:
        return np.arange(len(home.job.records), dtype=np.int32)

    return homes.zip(nearest(homes, extent.one_table, every, blocker.depth(extent))).keep()


def similar(blocker: TopK, crew: Crew, item: tuple[Home, Neighbours]) -> Scores:
    """The candidates, with their cosines as scores."""
    home, found = item
    crew.layout = home.layout
    pairs = crew.step(partial(candidates, blocker, crew, home, found))
    members = sorted_distinct(np.append(pairs.left, pairs.right))
    within = renumbered(np.array([pairs.left, pairs.right]), members)
    return Scores(pairs, home.gathered(crew, members).cosines(*within))


class Share(NamedTuple):
    """Some of the candidates, ready for the prior."""

    home: Home  # Emptied.
    members: Array
    counts_member: Array
    job: Job | None
    evidence: Evidence
    outlines: list[Array]


def _outlines(crew: Crew, home: Home, found: Neighbours, outlined: Array) -> list[Array]:
    own, extent = home.own(outlined), home.layout.extent
    lists = Neighbours(found.records[own], found.cosines[own])
    theirs = crew.looked_up(found.records, lists.records[:, 0].clip(0))
    sums = outline_sums(home.first + own, lists, theirs, home.job.records.copies[own])
    sides = crew.total(*(sums * (extent.one_table or home.side == side) for side in (0, 1)))
    return [
        outline_of(own, size / max(extent.records, 1))
        for own, size in zip(sides, extent, strict=False)
    ]


def prepare(
    blocker: TopK,
    traits: Traits,
    outlined: Array | None,
    keeps_job: bool,
    crew: Crew,
    item: tuple[Home, Neighbours],
) -> Share:
    home, found = item
    crew.layout = home.layout
    pairs = crew.step(partial(candidates, blocker, crew, home, found))
    found = Neighbours(*(np.ascontiguousarray(part[:, :DEPTH]) for part in found))
    (pair_count,) = crew.total(len(pairs))
    outlines = (
        [] if outlined is None else crew.step(partial(_outlines, crew, home, found, outlined))
    )

    ends = sorted_distinct(np.append(pairs.left, pairs.right))
    served = crew.fetched(ends, lambda own: (found.records[own], found.cosines[own]))
    nothing = found.records[:0], found.cosines[:0]
    near, cosines = map(np.concatenate, zip(nothing, *served, strict=True))
    # A pair's features read its records' best rivals too.
    crew.members = members = sorted_distinct(np.append(ends, near[:, :2][near[:, :2] >= 0]))
    counts_member = crew.first_to_hold()
    job = home.gathered(crew, members)
    lists = Neighbours.none(len(members), DEPTH)
    at = np.searchsorted(members, ends)
    lists.records[at], lists.cosines[at] = renumbered(near, members), cosines
    job = replace(job, surroundings=lists)
    evidence = gather(job, Pairs(*renumbered(np.array([pairs.left, pairs.right]), members)), traits)
    evidence = replace(evidence, pair_count=pair_count)
    return Share(
        home.emptied(), members, counts_member, job if keeps_job else None, evidence, outlines
    )


def _joined(crew: Crew, share: Share) -> Evidence:
    crew.layout, crew.members, crew.counts_member = share.home.layout, *share[1:3]
    crew.pair_count = share.evidence.pair_count
    return replace(share.evidence, team=crew)


def _scores(share: Share, log_odds: Array) -> Scores:
    pairs = share.evidence.pairs
    return Scores(Pairs(share.members[pairs.left], share.members[pairs.right]), chance_of(log_odds))


def _fit(matcher: Boosted, chance: Array, crew: Crew, share: Share) -> tuple[Scores, BoostedScorer]:
    evidence = with_outlook(_joined(crew, share), share.outlines, chance)
    log_odds, reading = matcher.prior.believe(evidence)
    return _scores(share, log_odds), BoostedScorer(matcher.prior, reading)


def fitted(
    lists: Sharded, blocker: TopK, matcher: Boosted, surveyed: Survey
) -> tuple[Sharded, BoostedScorer]:
    shares = lists.together(
        partial(prepare, blocker, surveyed.traits, surveyed.outlined, False)
    ).keep()
    chance = chance_levels(surveyed.job, shares.first(lambda share: share.evidence.pair_count))
    found = shares.together(partial(_fit, matcher, chance))
    return found.map(lambda both: both[0]), found.first(lambda both: both[1])


def _apply(scorer: BoostedScorer, crew: Crew, share: Share) -> Scores:
    job = share.job or share.home.job
    return _scores(share, scorer.log_odds(job, _joined(crew, share), Labels.none()))


def applied(lists: Sharded, blocker: TopK, scorer: BoostedScorer, traits: Traits) -> Sharded:
    shares = lists.together(partial(prepare, blocker, traits, None, scorer.correction is not None))
    return shares.keep().together(partial(_apply, scorer))
