"""Large jobs. The size from which a job is planned is lowered, to keep these quick."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest

import matchwell
from benchmarks.generators.large import people, products
from matchwell.blocking.composite import END, RAREST, START, WHOLE, CompositeKeys, Part, hashed
from matchwell.engine import planning, scoring
from matchwell.engine.task import read_task
from matchwell.similarity.glancing import GLANCES, Glancer
from matchwell.tables.distinct import Directory, distinct, sorted_distinct

PEOPLE = people(12_000, seed=5)


@pytest.fixture(autouse=True)
def plan_sooner(monkeypatch):
    monkeypatch.setattr(planning, "LARGE", 5_000)


def groups(result):
    return set(result.table.group_by("cluster").agg(pl.col("id").sort().str.join(" "))["id"])


def test_a_plan_is_as_right_as_the_full_search():
    planned, full = matchwell.dedupe(PEOPLE.left), matchwell.dedupe(PEOPLE.left, blocker="topk")
    assert "keys, chosen on a sample" in planned.summary
    assert full.scored.understudy is None
    assert len(planned.scored.pairs) < len(full.scored.pairs)
    ours, theirs = (matchwell.evaluate(result, PEOPLE.gold).f1 for result in (planned, full))
    assert ours > max(0.97, theirs - 0.005)


def test_a_plan_ignores_row_order_and_threads():
    shuffled = PEOPLE.left.sample(fraction=1, shuffle=True, seed=1)
    first, second = matchwell.dedupe(PEOPLE.left, threads=1), matchwell.dedupe(shuffled, threads=3)
    assert np.array_equal(first.scored.scores, second.scored.scores)
    assert groups(first) == groups(second)


def test_two_tables_are_planned_too():
    rows = PEOPLE.left.join(PEOPLE.gold, on="id")
    place = pl.int_range(pl.len()).over("cluster")
    left, right = rows.filter(place == 0), rows.filter(place == 1)
    gold = left.join(right, on="cluster").select(left_id="id", right_id="id_right")
    result = matchwell.link(left.drop("cluster"), right.drop("cluster"))
    assert result.scored.understudy is not None
    assert matchwell.evaluate(result, gold).f1 > 0.97


def test_text_that_no_keys_serve_gets_the_full_search():
    shops = products(4_000)
    by_default = matchwell.link(shops.left, shops.right)
    assert by_default.scored.understudy is None
    assert by_default.table.equals(matchwell.link(shops.left, shops.right, blocker="topk").table)


def test_rare_matches_are_still_planned_for():
    big = people(40_000, seed=6)
    kept = big.gold["cluster"].is_first_distinct() | (pl.int_range(40_000, eager=True) % 40 == 0)
    result = matchwell.dedupe(big.left.filter(kept))
    assert result.scored.understudy is not None
    assert matchwell.evaluate(result, big.gold.filter(kept)).f1 > 0.9


def test_rare_duplicates_among_households_are_not_drowned():
    small = people(4_000, seed=7)
    kept = small.gold["cluster"].is_first_distinct() | (pl.int_range(4_000, eager=True) % 20 == 0)
    result = matchwell.dedupe(small.left.filter(kept))
    assert matchwell.evaluate(result, small.gold.filter(kept)).f1 > 0.85


def test_a_filler_shared_by_many_rows_joins_nothing():
    filled = PEOPLE.left.with_columns(
        pl.col("email").fill_null("noemail@example.com"), pl.col("dob").fill_null("1900-01-01")
    )
    result = matchwell.dedupe(filled)
    assert matchwell.evaluate(result, PEOPLE.gold).precision > 0.97


def test_a_saved_model_repeats_a_planned_result(tmp_path):
    fitted = matchwell.dedupe(PEOPLE.left, save_model=tmp_path)
    assert groups(matchwell.dedupe(PEOPLE.left, model=tmp_path)) == groups(fitted)


def test_answers_stand_in_a_planned_job(monkeypatch):
    monkeypatch.setattr(planning, "HUGE", 5_000)
    a, b = (
        PEOPLE.gold.group_by("cluster")
        .agg("id")
        .sort("cluster")
        .filter(pl.col("id").list.len() == 2)["id"][0]
    )
    labels = pl.DataFrame({"left_id": [a, "1"], "right_id": [b, "2"], "label": [0, 1]})
    result = matchwell.dedupe(PEOPLE.left, labels=labels)
    cluster = dict(result.table.select("id", "cluster").rows())
    assert result.scored.understudy is not None
    assert cluster[a] != cluster[b]
    assert cluster["1"] == cluster["2"]


def test_a_planned_match_is_explained_by_its_own_score():
    result = matchwell.dedupe(PEOPLE.left)
    at = int(np.abs(result.scored.scores - 0.9).argmin())
    rows = result.scored.task.job.records.a_row[
        [result.scored.pairs.left[at], result.scored.pairs.right[at]]
    ]
    explanation = result.explain(*PEOPLE.left["id"].gather(rows))
    assert explanation.score == pytest.approx(result.scored.scores[at], abs=1e-4)


@pytest.mark.parametrize("sides", [1, 2])
def test_keys_join_as_brute_force_does(sides):
    table = people(300, seed=2).left
    job = read_task([table] if sides == 1 else [table[:120], table[120:]]).job
    records = job.records
    glancer = Glancer(job)
    keys = (
        (Part(1, WHOLE),),
        (Part(0, START, 3), Part(2, END, 4)),
        (Part(3, WHOLE), Part(5, RAREST)),
    )
    texts = [records.column(field).to_list() for field in range(6)]

    def part_of(part, record):
        if (text := texts[part.field][record]) is None:
            return None
        if part.way == RAREST:
            return int(hashed(glancer, part, np.array([record]))[0]) or None
        bare, size = text.replace(" ", ""), part.size or len(text)
        return bare[:size] if part.way == START else bare[-size:]

    values = [
        [tuple(part_of(part, r) for part in key) for key in keys] for r in range(len(records))
    ]
    expected = {
        (a, b)
        for a, b in combinations(range(len(records)), 2)
        if a in records.left and b in records.right
        if any(None not in x and x == y for x, y in zip(values[a], values[b], strict=True))
    }
    found = CompositeKeys(keys).block(job)
    assert set(zip(found.left.tolist(), found.right.tolist(), strict=True)) == expected
    assert CompositeKeys(keys).covers(glancer, found).all()


def test_glances_name_what_happened_to_each_field():
    table = pl.DataFrame(
        {
            "first": ["katherine", "kathrine", "smith"],
            "last": ["smith", "smith", "katherine"],
            "town": ["leeds", None, "york"],
        }
    )
    job = read_task([table]).job
    a, b, c = job.records.of_row[0]
    features = Glancer(job).features(np.int32([a, a]), np.int32([b, c]))
    seen = [
        [{n for n, x in zip(GLANCES, f, strict=True) if x == 1} for f in pair] for pair in features
    ]
    assert seen[0] == [{"differs", "slip", "two_slips"}, {"equal"}, set()]
    assert seen[1] == [{"differs", "moved"}, {"differs", "moved"}, {"differs"}]


def test_far_pairs_are_scored_in_slabs_to_the_same_end(monkeypatch):
    small = people(500, seed=3)
    options = {"blocker": "topk", "k": 60}
    whole = matchwell.dedupe(small.left, **options)
    monkeypatch.setattr(scoring, "SLAB", 8_000)
    assert len(scoring._slabs(whole.scored.task, whole.scored.pairs, True)) > 3
    sliced = matchwell.dedupe(small.left, **options)
    assert len(sliced.scored.pairs) == len(whole.scored.pairs)
    ours, theirs = (matchwell.evaluate(result, small.gold).f1 for result in (sliced, whole))
    assert ours > theirs - 0.01


@pytest.mark.parametrize("size", [0, 1, 2, 1000])
def test_hashes_are_found_as_by_binary_search(size):
    wanted = np.random.default_rng(size).integers(0, 2**64, size, np.uint64).repeat(2)
    hashes = sorted_distinct(wanted)
    assert np.array_equal(Directory(hashes).positions(wanted), np.searchsorted(hashes, wanted))
    cells = pl.Series(wanted % 7).cast(pl.String).extend_constant(None, 2)
    found = distinct(cells)
    assert found.cells.gather(found.of_row).equals(cells)
    assert len(found.cells) == cells.n_unique()
