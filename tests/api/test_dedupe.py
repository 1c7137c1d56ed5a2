from random import Random

import polars as pl
import pytest

import matchwell
from benchmarks.generators import generated_job, people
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
    # Whole rows only: with a name or a birthday missing, relatives cannot be told apart.
    one_each = JOB.left.drop_nulls().join(
        JOB.gold.unique("cluster", keep="first", maintain_order=True), on="id", how="semi"
    )
    for table in (one_each, one_each.head(20), text_table(LEFT), text_table(RIGHT)):
        assert matchwell.dedupe(table).clusters["cluster"].n_unique() == len(table)


def test_clusters_of_two_and_of_hundreds_come_out_whole():
    jobs = (generated_job(seed, 1500, "customers") for seed in range(92_000, 92_100))
    job = next(j for j in jobs if j.right is None and j.gold["cluster"].unique_counts().max() > 200)
    result = matchwell.dedupe(job.left)
    truth = job.gold.group_by("cluster").agg("id")["id"].to_list()
    largest, found = set(max(truth, key=len)), max(partition(result), key=len)
    assert len(largest & found) > 0.9 * len(largest | found)
    twos = [frozenset(members) for members in truth if len(members) == 2]
    assert len(partition(result).intersection(twos)) > 0.85 * len(twos)


def test_a_pandas_index_stays_on_the_result():
    frame = JOB.left.drop("id").head(40).to_pandas().iloc[::-2]
    assert matchwell.dedupe(frame).clusters.index.equals(frame.index)


def test_members_of_a_household_stay_apart():
    draw = Random(0)
    given = "Ann Bert Cleo Dirk Emma Finn Gus Hana Ivo Jill Kurt Lena Max Nora Otto Pia".split()  # noqa: SIM905
    homes = JOB.left.drop_nulls().unique("postcode", keep="first", maintain_order=True).head(80)
    persons = [
        (name, *home, f"{draw.randint(1940, 2005)}-0{draw.randint(1, 9)}-{draw.randint(10, 28)}")
        for home in homes.select("surname", "city", "postcode").rows()
        for name in draw.sample(given, draw.randint(1, 4))
    ]
    again = [(first, last + "e", *rest) for first, last, *rest in persons[:30]]
    table = pl.DataFrame(persons + again, ["first", "last", "city", "zip", "born"], orient="row")
    gold = pl.DataFrame({"cluster": [*range(len(persons)), *range(30)]})
    assert matchwell.evaluate(matchwell.dedupe(table), gold).f1 > 0.95
