"""The plan of a large job, made on the driver from the few records that its sample touches."""

from functools import partial

import numpy as np

from matchwell.blocking.composite import WINDOW, CompositeKeys, paired, probe_size, tagged
from matchwell.engine.model import Model
from matchwell.engine.planning import Plan, make_plan
from matchwell.matching.protocol import Labels, Matcher
from matchwell.matching.understudy import Understudy
from matchwell.runtime import Array
from matchwell.similarity.glancing import Glancer
from matchwell.similarity.job import Job
from matchwell.similarity.pairs import Pairs
from matchwell.similarity.sampling import (
    SEARCHED,
    WORD_BUDGET,
    followed_words,
    seed_count,
    word_index,
    word_vectors,
)
from matchwell.spark.crew import Crew, grouped
from matchwell.spark.homes import Home
from matchwell.spark.resolving import Scores
from matchwell.spark.searching import Shortlist, merged, shortlist
from matchwell.spark.sharded import Sharded
from matchwell.tables.distinct import sorted_distinct


def collected(homes: Sharded, blank: Home, numbers: Array) -> Job:
    """Some records, as a job on the driver."""
    return blank.unpack(homes.collect(lambda home: home.parcel(home.own(numbers))))[0]


def _view(homes: Sharded, blank: Home, pool: int) -> Glancer:
    """All records that planning will draw or find. Among them, it draws and finds the same."""
    extent, seed = blank.layout.extent, blank.job.seed
    count = pool * seed_count(extent)

    def drawn(home: Home) -> Array:
        seeds = home.sampled(count, seed)[: None if home.asks else 0]
        return np.union1d(seeds, home.sampled(probe_size(extent), 1, extent.records))

    job, numbers = blank.unpack(homes.collect(lambda home: home.parcel(drawn(home))))
    glancer = Glancer(job)
    seeds = glancer.words.sample(job.by_size[0], count, seed)
    followed = followed_words(glancer, seeds)
    asking = word_vectors(glancer.words, followed)

    def answer(home: Home) -> Shortlist:
        words = home.job.records
        among, vectors = (
            range(len(words) * (extent.one_table or not home.asks)),
            word_vectors(words, followed),
        )
        index = word_index(vectors, followed, among)
        # A seed may find itself.
        return shortlist(vectors, index, home.first, seeds, asking, SEARCHED + 1, WORD_BUDGET)

    found = homes.map(answer).rdd.treeReduce(merged, 1 + (homes.size > 16)).records
    return Glancer(collected(homes, blank, sorted_distinct(np.append(numbers, found[found >= 0]))))


def plan_for(homes: Sharded, blank: Home, teacher: Matcher | Model) -> Plan | None:
    return make_plan(partial(_view, homes, blank), teacher, Labels.none())


def follow(keys: CompositeKeys, understudy: Understudy, crew: Crew, home: Home) -> Scores:
    """Join on the plan's keys, and score the pairs where their left record lives."""
    crew.layout, extent = home.layout, home.layout.extent
    bits, right_start = extent.records.bit_length(), 0 if extent.one_table else extent.left

    def tags() -> dict[int, dict[int, Array]]:
        messages: dict[int, dict[int, Array]] = {}
        for key, columns in enumerate(keys.columns(Glancer(home.job))):
            own = tagged(columns, bits, home.first)
            for to, at in grouped((own >> np.uint64(bits)) % np.uint64(crew.size)):
                messages.setdefault(to, {})[key] = own[at]
        return messages

    def joined() -> tuple[Pairs, int]:
        inbox, found, crowded = crew.exchange(tags).values(), np.empty(0, np.int64), 0
        for key in range(len(keys.keys)):
            own = np.concatenate([np.empty(0, np.uint64), *(m[key] for m in inbox if key in m)])
            found = sorted_distinct(np.append(found, paired(own, bits, right_start)))
            block = own >> np.uint64(bits)
            crowded += len(
                sorted_distinct(block[WINDOW + 1 :][block[WINDOW + 1 :] == block[: -WINDOW - 1]])
            )
        return Pairs.from_keys(found), crowded

    def received() -> tuple[Pairs, int]:
        found, crowded = crew.step(joined)
        (own,) = crew.sent(lambda: home.layout.home(found.left), found.keys)
        return Pairs.from_keys(own), crowded

    pairs, crowded = crew.step(received)
    members = sorted_distinct(np.append(pairs.left, pairs.right))
    job = home.gathered(crew, members)
    within = Pairs(*np.searchsorted(members, [pairs.left, pairs.right]).astype(np.int32))
    return Scores(pairs, understudy.score(job, within, Labels.none()), crowded)
