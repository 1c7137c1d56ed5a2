import polars as pl
import pytest

import matchwell
from benchmarks.generators import people
from tests.jobs import LEFT, RIGHT, partition, text_table

JOB = people(2000)


@pytest.fixture(scope="module")
def result():
    return matchwell.dedupe(JOB.left)


def test_every_row_comes_back_in_order_with_its_cluster(result):
    assert result.clusters.drop("cluster").equals(JOB.left)
    assert matchwell.evaluate(result, JOB.gold).f1 > 0.96


def test_row_order_and_threads_change_nothing(result):
    assert partition(matchwell.dedupe(JOB.left.reverse(), threads=1)) == partition(result)


def test_a_table_without_duplicates_gives_singletons():
    one_each = JOB.left.join(
        JOB.gold.unique("cluster", keep="first", maintain_order=True), on="id", how="semi"
    )
    for table in (one_each, one_each.head(20), text_table(LEFT), text_table(RIGHT)):
        assert matchwell.dedupe(table).clusters["cluster"].n_unique() == len(table)


def test_clusters_of_two_and_of_hundreds_come_out_whole():
    person = JOB.left.drop_nulls().row(0, named=True)
    copies = [
        {**person, "id": f"copy{n}"} | {name: person[name][:at] + letter + person[name][at + 1 :]}
        for n, (name, at, letter) in enumerate(
            (name, at, letter)
            for name in ("first_name", "surname", "city", "email")
            for at in range(4)
            for letter in "abcdefghijklmnop"
        )
    ]
    result = matchwell.dedupe(pl.concat([JOB.left, pl.DataFrame(copies)]))
    largest = max(partition(result), key=len)
    assert {copy["id"] for copy in copies} | {person["id"]} <= largest
    assert len(largest) < len(copies) + 10
    assert matchwell.evaluate(result.clusters.head(len(JOB.left)), JOB.gold).f1 > 0.95
