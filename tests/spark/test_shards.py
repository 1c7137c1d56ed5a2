"""The code that executors run, against one machine. `test_cluster` has the real Spark."""

import numpy as np
import polars as pl
import pytest

import matchwell
from benchmarks.generators import generated_job
from benchmarks.generators.large import people, products
from matchwell import InputError
from matchwell.engine import planning
from matchwell.resolving.clustering import components
from matchwell.similarity.pairs import Pairs
from matchwell.spark import crew, loading, resolving
from matchwell.spark.sharded import Sharded
from tests import contacts
from tests.jobs import GOLD, LEFT, RIGHT, linked, partition, text_table
from tests.spark.pretend import PretendRDD, pretend

PEOPLE, SHOPS = people(2_500, seed=4), products(900, seed=4)


@pytest.fixture
def on_shards(monkeypatch):
    return pretend(monkeypatch)


def share_in_common(first, second):
    return len(first & second) / max(len(first), len(second))


@pytest.mark.parametrize("partitions", [1, 7])
def test_links_are_those_of_one_machine(on_shards, partitions):
    found = on_shards("link", SHOPS.left, SHOPS.right, partitions=partitions)
    expected = matchwell.link(SHOPS.left, SHOPS.right)
    assert found.shards >= 4
    assert found.table.drop("score").equals(expected.table.drop("score"))
    assert np.allclose(found.table["score"], expected.table["score"], atol=2e-3)


@pytest.mark.parametrize("planned", [False, True])
def test_clusters_are_those_of_one_machine(on_shards, monkeypatch, planned):
    monkeypatch.setattr(planning, "LARGE", 2_000 if planned else 10**9)
    monkeypatch.setattr(loading, "SHARD_ROWS", 400)
    found, expected = on_shards("dedupe", PEOPLE.left), matchwell.dedupe(PEOPLE.left)
    assert ("keys, chosen on a sample" in found.summary) == planned
    assert found.shards == 7
    assert found.table.drop("cluster").equals(PEOPLE.left)
    assert partition(found) == partition(expected)


def test_relatives_are_parted_as_on_one_machine(on_shards):
    found, expected = on_shards("dedupe", contacts.FEATURES), matchwell.dedupe(contacts.FEATURES)
    assert found.shards >= 4 and partition(found) == partition(expected)


def test_two_tables_are_planned_alike(on_shards, monkeypatch):
    monkeypatch.setattr(planning, "LARGE", 2_000)
    rows = people(8_000, seed=2)
    place = pl.int_range(pl.len()).over(rows.gold["cluster"])
    left, right = rows.left.filter(place == 0), rows.left.filter(place == 1)
    found = on_shards("link", left, right)
    assert "keys, chosen on a sample" in found.summary
    assert linked(found) == linked(matchwell.link(left, right))


@pytest.mark.parametrize("seed", range(4))
def test_other_kinds_of_job(on_shards, seed):
    job = generated_job(300 + seed, 500)
    if job.right is None:
        found, expected = (
            partition(on_shards("dedupe", job.left)),
            partition(matchwell.dedupe(job.left)),
        )
    else:
        found = linked(on_shards("link", job.left, job.right))
        expected = linked(matchwell.link(job.left, job.right))
    assert len(found ^ expected) <= 0.005 * len(expected)


def test_rivals_in_several_runs_change_little(on_shards, monkeypatch):
    monkeypatch.setattr(crew, "LONGEST_RUN", 1_000)
    found = linked(on_shards("link", SHOPS.left, SHOPS.right))
    assert share_in_common(found, linked(matchwell.link(SHOPS.left, SHOPS.right))) > 0.98


def test_a_limit_holds_across_shards_and_identical_rows(on_shards):
    left = pl.concat([SHOPS.left, SHOPS.left[:50].with_columns(pl.col("id") + "again")])
    found = on_shards("link", left, SHOPS.right, cardinality="1:1", threshold=0.1)
    assert found.table["left_id"].is_unique().all()
    assert found.table["right_id"].is_unique().all()
    assert linked(found) == linked(
        matchwell.link(left, SHOPS.right, cardinality="1:1", threshold=0.1)
    )


def test_models_travel_both_ways(on_shards, tmp_path):
    left, right = text_table(LEFT), text_table(RIGHT)
    labels = matchwell.label(left, right, labels=tmp_path / "labels.csv", oracle=GOLD, budget=40)
    trained = matchwell.link(
        left, right, labels=tmp_path / "labels.csv", save_model=tmp_path / "here"
    )
    assert labels is not None and trained.model.scorer.correction is not None
    found = on_shards("link", left, right, model=tmp_path / "here")
    assert linked(found) == linked(matchwell.link(left, right, model=tmp_path / "here"))
    fitted = on_shards("link", left, right, save_model=tmp_path / "there")
    assert linked(matchwell.link(left, right, model=tmp_path / "there")) == linked(fitted)


@pytest.mark.parametrize("tables", [[PEOPLE.left[:600]], [SHOPS.left, SHOPS.right]])
def test_candidates_are_those_of_one_machine(on_shards, tables):
    tables = [pl.concat([t, t[:9].with_columns(pl.col("id") + "again")]) for t in tables]
    assert linked(on_shards("block", *tables)) == set(matchwell.block(*tables)[:, :2].rows())
    within = linked(on_shards("block", *tables, k=3))
    assert share_in_common(within, set(matchwell.block(*tables, k=3)[:, :2].rows())) > 0.9


def test_no_ids_blank_rows_and_a_counter(on_shards, monkeypatch):
    monkeypatch.setattr(loading, "_SAMPLE_ROWS", 300)
    blank = PEOPLE.left.clear(3)
    table = pl.concat([PEOPLE.left[:700], blank]).drop("id").with_row_index("line")
    found = on_shards("dedupe", table)
    assert "line (it numbers the rows)" in found.summary
    assert partition(found, "line") == partition(matchwell.dedupe(table), "line")
    pairs = on_shards("link", SHOPS.left.drop("id"), SHOPS.right.drop("id")).table
    assert SHOPS.left["title"].gather(pairs["left_id"]).equals(pairs["left_title"])


@pytest.mark.parametrize("rows", [0, 1, 3])
def test_tables_smaller_than_their_shards(on_shards, rows):
    table = PEOPLE.left[:rows]
    assert on_shards("dedupe", table).table["cluster"].n_unique() == rows
    assert linked(on_shards("link", table, PEOPLE.left[:40])) == linked(
        matchwell.link(table, PEOPLE.left[:40])
    )


def test_bad_input_is_named(on_shards, monkeypatch):
    monkeypatch.setattr(loading, "_SAMPLE_ROWS", 5)
    with pytest.raises(InputError, match="1 empty or repeated ids"):
        on_shards(
            "dedupe", pl.concat([PEOPLE.left, PEOPLE.left[:1].with_columns(city=pl.lit("x"))])
        )
    with pytest.raises(InputError, match="through a model"):
        on_shards("dedupe", PEOPLE.left, labels="labels.csv")


def test_a_component_that_is_too_large_is_split_and_reported(on_shards, monkeypatch):
    monkeypatch.setattr(resolving, "LARGEST_COMPONENT", 3)
    table = PEOPLE.left.unique(pl.exclude("id"), maintain_order=True)
    found = on_shards("dedupe", table)
    assert "Split:" in found.summary
    assert max(map(len, partition(found))) <= 3 < max(map(len, partition(matchwell.dedupe(table))))


@pytest.mark.parametrize("shape", ["random", "chain"])
def test_components_are_those_of_union_find(shape):
    draw, count = np.random.default_rng(0), 2_000
    ends = draw.integers(count, size=(2, 1_100))
    if shape == "chain":
        order = draw.permutation(count)
        ends = np.array([order[:-1], order[1:]])
    pairs, layout = Pairs.of(*ends), crew.Layout(np.array([0, 300, 300, 1_200, count]), 4)

    def work(team, own):
        team.layout = layout
        return resolving.connect(team, own)

    shares = Sharded(PretendRDD([pairs[first::4]] for first in range(4)), [])
    lowest, sizes = map(np.concatenate, zip(*shares.together(work).collect(tuple), strict=True))
    assert np.array_equal(lowest, components(count, pairs))
    assert sizes.max() == np.bincount(lowest).max()
