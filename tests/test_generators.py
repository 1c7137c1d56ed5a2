import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from rapidfuzz import fuzz, utils

from benchmarks.generators import DOMAINS, generated_job, people, products
from benchmarks.peers import SPLINK_SETS

ROOT = Path(__file__).parents[1]


def tables_of(job):
    return [table for table in (job.left, job.right) if table is not None]


def assert_well_formed(job):
    for table in tables_of(job):
        assert table.columns[0] == "id"
        assert table["id"].is_unique().all()
        assert 2 <= table.width <= 13
    assert all(set(frame.dtypes) == {pl.String} for frame in [*tables_of(job), job.gold])
    if job.right is None:
        assert job.gold.columns == ["id", "cluster"]
        assert job.gold["id"].equals(job.left["id"])
    else:
        assert job.gold.columns == ["left_id", "right_id"]
        assert job.gold.is_unique().all()
        assert set(job.gold["left_id"]) <= set(job.left["id"])
        assert set(job.gold["right_id"]) <= set(job.right["id"])


def matching_pairs(job):
    if job.right is not None:
        return job.gold.rows()
    pairs = job.gold.join(job.gold, on="cluster", maintain_order="left_right")
    return pairs.filter(pl.col("id") < pl.col("id_right")).select("id", "id_right").rows()


def share_of_matches_closer_than_a_stranger(job):
    texts = [
        {row[0]: " ".join(filter(None, row[1:])) for row in table.rows()}
        for table in tables_of(job)
    ]
    left, right = texts[0], texts[-1]
    strangers = list(right.values())
    wins = [
        fuzz.token_set_ratio(left[a], right[b], processor=utils.default_process)
        >= fuzz.token_set_ratio(left[a], strangers[n % len(right)], processor=utils.default_process)
        for n, (a, b) in enumerate(matching_pairs(job))
    ]
    return sum(wins) / len(wins)


@pytest.mark.parametrize("domain", DOMAINS)
@pytest.mark.parametrize("rows", [2, 20, 150])
def test_jobs_are_well_formed_and_of_the_size_asked_for(domain, rows):
    for seed in range(12):
        job = generated_job(seed, rows, domain)
        assert_well_formed(job)
        assert sum(table.height for table in tables_of(job)) == rows


@pytest.mark.parametrize("domain", DOMAINS)
def test_gold_pairs_resemble_each_other(domain):
    jobs = [generated_job(seed, 200, domain) for seed in range(8)]
    shares = [share_of_matches_closer_than_a_stranger(job) for job in jobs if matching_pairs(job)]
    assert sum(shares) / len(shares) > 0.9


def test_jobs_come_in_every_shape():
    shapes = set()
    for seed in range(120):
        job = generated_job(seed, 200)
        if job.right is None:
            largest = job.gold["cluster"].unique_counts().max()
            shapes.add("singletons" if largest == 1 else "small" if largest < 20 else "large")
        elif job.gold.is_empty():
            shapes.add("no links")
        else:
            shapes.add(":".join("1" if ids.is_unique().all() else "n" for ids in job.gold))
    assert shapes == {"singletons", "small", "large", "no links", "1:1", "1:n", "n:1", "n:n"}


def test_the_seed_alone_decides_the_data():
    script = """
from benchmarks.generators import generated_job, people, products
for job in [*(generated_job(seed, 40) for seed in range(40)), people(200), products(200)]:
    for table in (job.left, job.right, job.gold):
        print(ascii(table.rows()) if table is not None else None)
"""
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", script], cwd=ROOT, env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    )
    assert first == second


def test_a_job_of_one_row_is_refused():
    with pytest.raises(ValueError, match="at least 2 rows"):
        generated_job(0, rows=1)


def test_people_have_skewed_names_gaps_and_clusters():
    job = people(5000)
    assert_well_formed(job)
    assert job.left.columns == ["id", "first_name", "surname", "dob", "city", "postcode", "email"]
    assert job.left.height == 5000
    assert 2800 < job.gold["cluster"].n_unique() < 3400
    assert min(job.left.drop("id").null_count().row(0)) > 0
    counts = job.left["first_name"].drop_nulls().unique_counts()
    assert counts.max() > 10 * counts.median()
    assert share_of_matches_closer_than_a_stranger(job) > 0.98


def test_products_link_one_to_one_and_leave_some_unmatched():
    job = products(2000)
    assert_well_formed(job)
    assert (job.left.height, job.right.height, job.gold.height) == (2000, 2000, 1400)
    assert all(ids.is_unique().all() for ids in job.gold)
    assert share_of_matches_closer_than_a_stranger(job) > 0.98


def test_the_sets_with_splink_settings_can_be_listed_without_splink():
    script = "import sys, benchmarks.peers; print('splink' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT).strip() == b"False"
    assert people(10).name in SPLINK_SETS


def test_the_bundled_example_has_matches_and_unmatched_rows_on_both_sides():
    folder = ROOT / "src" / "matchwell" / "example"
    matches = pl.read_csv(folder / "matches.csv")
    for side in ("left", "right"):
        assert set(matches[f"{side}_id"]) < set(pl.read_csv(folder / f"{side}.csv")["id"])
