"""Rules as users meet them: on raw cells, named columns and tables that are too large for them."""

import gc
import tracemalloc

import numpy as np
import polars as pl
import pytest

import matchwell
from matchwell.blocking.parsing import parse_rule
from matchwell.blocking.rules import Key, Same, base, columns
from matchwell.engine.task import read_task
from matchwell.errors import InputError

LEFT = pl.DataFrame(
    {
        "id": ["a", "b", "c"],
        "Full Name": ["José Müller", "Ann O'Neil", "Li Wei"],
        "born": ["1980-01-31", "1975-12-25", None],
        "zip": ["02139", "21301", "n/a"],
        "price": ["$1,200.50", "$0.80", "$7"],
    }
)
RIGHT = pl.DataFrame(
    {
        "id": ["x", "y", "z"],
        "name": ["JOSE MULLER", "ann oneil", "Wei Li"],
        "born": ["31 Jan 1980", "27/12/1975", None],
        "zip": ["2145", "21301", "n/a"],
        "price": ["1200.5", "1.1", "call us"],
    }
)


def blocked(*tables, **options):
    found = matchwell.block(*tables, **options)
    return sorted(left + right for left, right in found.select("left_id", "right_id").rows())


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("full_name", ["ax", "by"]),
        ("NAME", ["ax", "by"]),
        ('jaccard("Full Name"=name) >= 1', ["ax", "by", "cz"]),
        ("born", ["ax"]),
        ("difference(born) <= 2", ["ax", "by"]),
        ("difference(prefix(born, 4)) < 5", ["ax", "by"]),
        ("zip", ["by"]),
        ("prefix(zip, 3)", ["ax", "by"]),
        ("difference(price) <= 0.3", ["ax", "by"]),
        ("difference(price) < 0.3", ["ax"]),
        ("id", []),
    ],
)
@pytest.mark.parametrize("ignore", [None, ["born", "zip", "price"]])
def test_rules_compare_plain_values_of_matched_and_ignored_columns(rule, expected, ignore):
    assert blocked(LEFT, RIGHT, rule=rule, ignore=ignore) == expected


def test_a_name_stands_against_the_columns_that_are_joined_to_match_it():
    first, last = ["ann", "bob", "carl", "dora", "emil"], ["lee", "ray", "fox", "kim", "orr"]
    left = pl.DataFrame({"id": list("abcde"), "first": first, "last": last})
    right = left.select("id", name=pl.col("first") + " " + pl.col("last"))

    assert blocked(left, right, rule="name") == ["aa", "bb", "cc", "dd", "ee"]


@pytest.mark.parametrize(
    ("rule", "says"),
    [
        ("zip AND bron", "no column 'bron'. Did you mean 'born'"),
        ("zip=postcode", "right table has no column 'postcode'"),
        ("price", "Write price=COLUMN"),
        ("difference(name) <= 1", "no numbers or dates"),
    ],
)
def test_a_column_that_cannot_serve_is_named(rule, says):
    with pytest.raises(InputError, match=says):
        matchwell.block(LEFT, RIGHT.drop("price"), rule=rule, ignore="price")


def test_one_name_that_is_a_number_does_not_make_a_column_numeric():
    table = pl.DataFrame({"name": ["21", *(f"cafe {letter}" for letter in "abcdefghijkl")]})

    with pytest.raises(InputError, match=r"almost no numbers or dates.*'cafe a'"):
        matchwell.block(table, rule="difference(name) <= 2")


def test_a_rules_pairs_lead_back_to_rows():
    job = read_task([LEFT, RIGHT.reverse()]).job
    pairs = Same("born").block(job)

    assert job.records.a_row[[pairs.left, pairs.right]].tolist() == [[0], [2]]


def test_soundex_gives_the_textbook_codes():
    codes = {"robert": "r163", "rupert": "r163", "rubin": "r150", "ashcraft": "a261"}
    codes |= {"tymczak": "t522", "pfister": "p236", "honeyman": "h555", "lee": "l000", "李": "李"}
    (step,) = Key("name").soundex().steps

    found = pl.DataFrame({"name": list(codes)}).select(code=step.apply(pl.col("name")))

    assert found["code"].to_list() == list(codes.values())


def test_a_window_takes_numbers_in_their_own_order():
    table = pl.DataFrame({"id": list("abcd"), "size": ["100", "9", "20", "-3"]})

    assert blocked(table, rule="window(size, 2)") == ["ac", "bc", "bd"]


def test_link_and_dedupe_keep_to_the_rule():
    both = pl.concat([LEFT.rename({"Full Name": "name"}), RIGHT])

    assert set(matchwell.link(LEFT, RIGHT, blocker=Same("born")).matches["left_id"]) == {"a"}
    assert matchwell.dedupe(both, rule="born").clusters["cluster"].n_unique() == 5


def test_what_was_read_for_a_job_goes_with_it():
    job = read_task([LEFT, RIGHT]).job
    parse_rule("tokens() OR canopy(name)").block(job)
    sources = {id(job), id(job.records)}
    assert sources <= columns._remembered.keys()

    del job
    gc.collect()

    assert not sources & columns._remembered.keys()


@pytest.fixture(scope="module")
def crowd():
    draw, size = np.random.default_rng(0), 60_000
    table = {
        "name": [f"p{a} q{b}" for a, b in draw.integers(0, 3000, (size, 2))],
        "city": draw.choice(["Paris", "Lyon", "Nice"], size, p=[0.8, 0.15, 0.05]),
        "country": ["France"] * size,
        "age": draw.integers(0, 5000, size),
    }
    return read_task([pl.DataFrame(table)]).job


@pytest.mark.parametrize(
    ("rule", "largest"),
    [
        ("city", "'paris'"),
        ("name OR city", "'paris'"),
        ("country AND city", "'france' \\+ 'paris'"),
        ("jaccard(city) >= 0.5", "'paris'"),
    ],
)
def test_a_huge_rule_is_refused_before_memory_is_spent(crowd, rule, largest):
    tracemalloc.start()
    with pytest.raises(InputError, match=rf"about 1,\d+,\d+,\d+ pairs.*largest keys are {largest}"):
        parse_rule(rule).block(crowd)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert peak < 200e6


def test_a_rule_with_few_pairs_but_too_much_work_is_refused(crowd, monkeypatch):
    monkeypatch.setattr(base, "MOST_VISITS", 100_000)

    with pytest.raises(InputError, match="would have to look at"):
        parse_rule("overlap(name) >= 1 AND difference(age) <= 2").block(crowd)


def test_equalities_are_folded_into_the_index_of_another_condition(crowd):
    rule = parse_rule("city AND country AND difference(age) <= 1")

    # Each pair is seen from both ends, and each record sees itself.
    assert rule.cost(crowd) == 2 * len(rule.block(crowd)) + len(crowd.records)


@pytest.mark.parametrize(
    "text", ["first_word(name)", "overlap(name) >= 1 AND difference(age) <= 900", "age OR name"]
)
def test_the_estimate_from_a_sample_is_close(crowd, text):
    rule = parse_rule(text)

    assert rule.estimate(crowd) == pytest.approx(len(rule.block(crowd)), rel=0.05)
