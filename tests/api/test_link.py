import numpy as np
import polars as pl
import pytest

import matchwell
from benchmarks.generators import generated_job, people, products
from matchwell import InputError
from tests.jobs import GOLD, LEFT, RIGHT, linked, text_table


@pytest.fixture(scope="module")
def example():
    return matchwell.link(LEFT, RIGHT)


def test_the_example_links_with_no_options(example):
    assert matchwell.evaluate(example, GOLD).f1 > 0.95
    assert example.matches.columns[:4] == ["left_id", "right_id", "score", "left_title"]
    assert "title = product" in example.summary
    assert "stock" in example.summary.partition("Ignored")[2]


@pytest.mark.parametrize(
    "convert", [pl.DataFrame.to_pandas, pl.DataFrame.to_arrow, pl.DataFrame.clone]
)
def test_the_kind_of_table_given_comes_back(example, convert):
    left, right = convert(pl.read_csv(LEFT)), convert(pl.read_csv(RIGHT))
    result = matchwell.link(left, right)
    assert type(result.matches) is type(left)
    assert {tuple(map(str, pair)) for pair in linked(result)} == linked(example)


def test_row_order_ids_and_threads_change_nothing():
    job = products(3000)
    shuffled = [
        table.sample(fraction=1, shuffle=True, seed=1).with_columns(id="x" + pl.col("id"))
        for table in (job.left, job.right)
    ]
    first = matchwell.link(job.left, job.right, threads=1).matches
    second = matchwell.link(*shuffled, threads=3).matches.with_columns(
        pl.col("left_id", "right_id").str.slice(1)
    )
    assert first.sort(pl.all()).equals(second.sort(pl.all()))


def test_tables_with_nothing_in_common_give_no_matches():
    assert matchwell.link(LEFT, people(300).left).matches.is_empty()
    first, second = (people(600, seed=seed).left for seed in (1, 2))
    assert len(matchwell.link(first, second).matches) == 0


def test_twenty_rows_are_enough():
    left, gold = text_table(LEFT).head(10), text_table(GOLD)
    gold = gold.filter(pl.col("left_id").is_in(left["id"].implode()))
    right = text_table(RIGHT).filter(pl.col("id").is_in(gold["right_id"].implode()))
    assert linked(matchwell.link(left, right)) == set(gold.rows())


def test_many_rows_may_match_one_unless_the_user_says_otherwise():
    left = text_table(LEFT)
    variants = [
        left.with_columns(id=pl.col("id") + tail, title=pl.col("title") + tail)
        for tail in ("", " new", " sale")
    ]
    assert len(matchwell.link(pl.concat(variants), left).matches) > 0.95 * 3 * len(left)
    limited = matchwell.link(pl.concat(variants), left, cardinality="1:1").matches
    assert limited["right_id"].n_unique() == len(limited) == len(left)


def test_given_pairs_are_all_decided_in_order():
    gold = text_table(GOLD).head(6)
    asked = pl.concat([gold, gold.with_columns(pl.col("right_id").reverse()), gold.head(1)])
    result = matchwell.link(LEFT, RIGHT, pairs=asked).matches
    assert result.columns[:4] == ["left_id", "right_id", "score", "match"]
    assert result[:, :2].equals(asked)
    assert result["match"].to_list() == [True] * 6 + [False] * 6 + [True]


def test_a_threshold_only_removes_matches(example):
    assert linked(matchwell.link(LEFT, RIGHT, threshold=0.999)) < linked(example)


@pytest.mark.parametrize("k", [1, 3, 30])
def test_candidates_keep_to_their_budget(k):
    job = products(500)
    candidates = matchwell.block(job.left.head(300), job.right, k=k)
    assert 0.9 * 300 * k <= len(candidates) <= 300 * k
    assert not candidates[:, :2].is_duplicated().any()


def test_a_blocker_of_ones_own_limits_the_matches(example):
    class EveryOtherPair:
        def block(self, job):
            pairs = matchwell.TopK().block(job)
            return pairs[np.arange(0, len(pairs), 2)]

    assert set() < linked(matchwell.link(LEFT, RIGHT, blocker=EveryOtherPair())) < linked(example)


def test_no_prior_and_no_labels_still_finds_the_clear_matches():
    assert matchwell.evaluate(matchwell.link(LEFT, RIGHT, prior="none"), GOLD).f1 > 0.8


def test_scores_are_probabilities_on_jobs_that_the_prior_has_not_seen():
    jobs = [
        job
        for seed in range(90_000, 90_030)
        if (job := generated_job(seed, rows=1000)).right is not None
    ]
    scores, right = [], []
    for job in jobs:
        found = matchwell.link(job.left, job.right, threshold=0.1, cardinality="n:n").matches
        scores += found["score"].to_list()
        gold = set(job.gold.rows())
        right += [pair in gold for pair in found[:, :2].rows()]
    assert np.mean(right) == pytest.approx(np.mean(scores), abs=0.08)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 0}, "k is 0"),
        ({"threshold": 50}, "0 to 1"),
        ({"cardinality": "2:1"}, "Choose from: auto"),
        ({"matcher": "magic"}, "Unknown matcher"),
        ({"blocker": "magic"}, "Unknown blocker"),
        ({"prior": "nowhere"}, "not a saved prior"),
        ({"id": "brand=maker"}, "repeated ids"),
        ({"pairs": GOLD, "rule": "brand"}, "would do nothing"),
    ],
)
def test_bad_options_name_their_cause(options, message):
    with pytest.raises(InputError, match=message):
        matchwell.link(LEFT, RIGHT, **options)
