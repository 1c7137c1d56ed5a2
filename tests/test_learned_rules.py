from dataclasses import replace
from itertools import combinations
from random import Random
from string import ascii_lowercase

import numpy as np
import polars as pl
import pytest

import matchwell
from benchmarks.generators import generated_job
from matchwell.assisting.learned_rules import learn_blocker, learning
from matchwell.assisting.learned_rules.features import ladders_for, levels_of
from matchwell.assisting.learned_rules.forest import forest_clauses, negative_paths
from matchwell.assisting.learned_rules.sample import Sample, draw_sample
from matchwell.assisting.learned_rules.selection import Selector
from matchwell.blocking.parsing import parse_rule
from matchwell.engine.task import read_task
from matchwell.errors import InputError
from matchwell.matching.boosted import Boosted

ROWS = 400


def answers(matches, others=()):
    rows = [(str(a), str(b), 1) for a, b in matches] + [(str(a), str(b), 0) for a, b in others]
    return pl.DataFrame(rows, ["left_id", "right_id", "label"], orient="row")


@pytest.fixture(scope="module")
def shops():
    """Row i matches row i. The code would be a perfect key, but one in ten lacks it."""
    rng = Random(0)
    words = ["".join(rng.choices(ascii_lowercase, k=6)) for _ in range(150)]
    names = [rng.sample(words, 4) for _ in range(ROWS)]
    left = pl.DataFrame(
        {
            "id": [str(row) for row in range(ROWS)],
            "shop name": [" ".join(name) for name in names],
            "or": ["".join(rng.choices(ascii_lowercase, k=8)) for _ in range(ROWS)],
            "rent": [rng.randrange(500, 900) for _ in range(ROWS)],
            "opened": [
                f"20{rng.randrange(10, 24)}-03-{rng.randrange(13, 29)}" for _ in range(ROWS)
            ],
        }
    )
    right = left.with_columns(
        pl.Series("shop name", [" ".join(rng.sample(name, 3)) for name in names]),
        *(pl.when(pl.int_range(ROWS) % 10 != 9).then(name) for name in ("or", "rent", "opened")),
    ).rename({"shop name": 'the "title"'})
    complete = [row for row in range(30) if row % 10 != 9]
    return left, right, answers([(r, r) for r in complete], [(r, r + 1) for r in complete])


@pytest.fixture(scope="module")
def task(shops):
    return read_task(shops[:2], labels=shops[2])


@pytest.fixture(scope="module")
def rule(task):
    return learn_blocker(task)


def kept_matches(rule, task):
    rows = np.arange(ROWS)
    return rule.block(task.job).find(*task.records_of(rows, rows)) >= 0


def test_matches_that_lack_values_are_kept_though_no_answer_shows_one(rule, task):
    assert kept_matches(rule, task).all()
    assert len(rule.block(task.job)) < 5 * ROWS


def test_the_printed_rule_gives_the_same_candidates(rule, shops):
    left, right, labels = shops
    assert parse_rule(str(rule)) == rule
    learned = matchwell.block(left, right, blocker="learned", labels=labels)
    assert learned.equals(matchwell.block(left, right, rule=str(rule)))


def test_row_order_has_no_say(rule, shops):
    left, right, labels = (table.sample(fraction=1, shuffle=True, seed=1) for table in shops)
    assert learn_blocker(read_task([left, right], labels=labels)) == rule


def test_a_level_counts_the_conditions_that_hold_and_each_parses_back(task):
    ladders, pairs = ladders_for(task.job.records), draw_sample(task, Boosted()).pairs[::20]
    for ladder, levels in zip(ladders, levels_of(task.job, ladders, pairs), strict=True):
        for level, condition in enumerate(ladder, 1):
            assert np.array_equal(levels >= level, condition.holds(task.job, pairs)), condition
            assert parse_rule(str(condition)) == condition


@pytest.mark.parametrize("one_table", [False, True])
def test_the_sample_stands_for_every_pair_and_match(shops, one_table):
    tables = shops[:1] if one_table else shops[:2]
    task = read_task(tables, labels=answers([(0, 1)]))
    sample = draw_sample(task, Boosted())
    assert sample.stands_for.sum() == pytest.approx(ROWS * (ROWS - 1) / 2 if one_table else ROWS**2)
    assert sample.match_share.sum() == pytest.approx(1)
    assert sample.chance[sample.pairs.find(task.labels.pairs.left, task.labels.pairs.right)] == 1


def test_paths_to_a_non_match_become_drop_rules():
    def split(feature, threshold, below, above):
        return {
            "split_feature": feature,
            "threshold": threshold,
            "left_child": below,
            "right_child": above,
        }

    yes, no = {"leaf_value": 1}, {"leaf_value": -1}
    tree = split(0, 4.5, split(1, 1e-35, split(0, 1.5, no, yes), yes), split(2, 2.5, no, yes))
    assert set(negative_paths(tree)) == {frozenset({(0, 2), (1, 1)}), frozenset({(2, 3)})}


@pytest.fixture
def planted():
    """A pair matches if feature 0 or 1 is at its top, and feature 2 is too. Feature 3 is noise."""
    levels = np.random.default_rng(0).choice(3, (4, 20_000), p=[0.6, 0.3, 0.1]).astype(np.uint8)
    matches = ((levels[0] == 2) | (levels[1] == 2)) & (levels[2] == 2)
    ones = np.ones(len(matches))
    return levels, Sample(None, ones, matches / matches.sum(), matches * 1.0, ones > 0)


def test_the_forest_and_the_selector_recover_a_planted_rule(planted):
    levels, sample = planted
    wanted = {frozenset({(0, 2), (1, 2)}), frozenset({(2, 2)})}
    offered = forest_clauses(levels, sample, seed=0)
    assert wanted <= set(offered)
    assert set(Selector(levels, sample, records=10).choose(offered)) == wanted


def test_the_selector_does_as_well_as_trying_every_two_clauses(planted):
    levels, sample = planted
    sample = replace(sample, stands_for=np.random.default_rng(1).exponential(size=levels.shape[1]))
    selector = Selector(levels, sample, records=10)
    steps = [(feature, level) for feature in range(4) for level in (1, 2)]
    clauses = [frozenset(some) for size in (1, 2) for some in combinations(steps, size)]
    best = min(map(selector.cost, combinations(clauses, 2)))
    assert selector.cost(selector.choose(forest_clauses(levels, sample, 0))) <= best + 1e-9


def test_a_rule_whose_index_is_too_costly_gives_way(rule, task, monkeypatch):
    limit = rule.cost(task.job) - 1
    monkeypatch.setattr(learning, "MOST_VISITS", limit)
    cheaper = learn_blocker(task)
    assert cheaper.cost(task.job) <= limit
    assert kept_matches(cheaper, task).mean() >= 0.9


@pytest.mark.parametrize(("seed", "domain"), [(1, "people"), (2, "products"), (4, "citations")])
def test_rules_from_actively_chosen_answers_keep_most_matches(seed, domain, tmp_path):
    job, labels = generated_job(seed, 600, domain), tmp_path / "labels.csv"
    matchwell.label(job.left, job.right, labels=labels, oracle=job.gold, budget=60)
    candidates = matchwell.block(job.left, job.right, blocker="learned", labels=labels)
    tables = [table for table in (job.left, job.right) if table is not None]
    found = matchwell.evaluate(candidates, job.gold, tables=tables)
    assert found.recall > 0.95
    assert found.size_ratio < 0.1


@pytest.mark.parametrize("rows", [1, 3])
def test_tiny_tables_and_one_answer_are_enough(shops, rows):
    left, right = (table.head(rows) for table in shops[:2])
    found = matchwell.block(left, right, blocker="learned", labels=answers([(0, 0)]))
    assert ("0", "0") in found.select("left_id", "right_id").rows()


@pytest.mark.parametrize(
    ("labels", "cause"), [(None, "there are none"), (answers([], [(0, 1)]), "labelled 1")]
)
def test_without_a_labelled_match_it_says_how_to_get_one(shops, labels, cause):
    with pytest.raises(InputError, match=f"{cause}.*matchwell label"):
        matchwell.block(*shops[:2], blocker="learned", labels=labels)


def test_matches_with_nothing_in_common_are_refused():
    left, right = (pl.DataFrame({"id": ["0"], "name": [name]}) for name in ("aaaaaa", "zzzzzz"))
    with pytest.raises(InputError, match="nothing in common"):
        matchwell.block(left, right, blocker="learned", labels=answers([(0, 0)]))
