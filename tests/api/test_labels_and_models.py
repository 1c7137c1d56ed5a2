import json
from pathlib import Path

import polars as pl
import pytest

import matchwell
from benchmarks.generators import people, products
from matchwell import InputError
from tests.jobs import GOLD, LEFT, RIGHT, linked, partition, text_table

JOB = products(800)


def labels_of(count, seed=0):
    candidates = matchwell.block(JOB.left, JOB.right, k=3)[:, :2].sample(count, seed=seed)
    gold = JOB.gold.with_columns(label=1)
    return candidates.join(gold, on=["left_id", "right_id"], how="left").fill_null(0)


def f1(**options):
    return matchwell.evaluate(matchwell.link(JOB.left, JOB.right, **options), JOB.gold).f1


@pytest.mark.parametrize("seed", range(3))
def test_a_few_labels_do_no_harm(seed):
    unlabelled, labels = f1(), labels_of(20, seed)
    for some in (labels, labels.filter(label=1), labels.filter(label=0), labels.head(1)):
        assert f1(labels=some) >= unlabelled - 0.01


def test_many_labels_teach_without_a_prior():
    assert f1(labels=labels_of(1000), prior="none") > max(f1(prior="none") + 0.02, f1() - 0.02)


def test_answers_stand_in_links():
    (left, right), (_, other) = text_table(GOLD).head(2).rows()
    labels = pl.DataFrame(
        [(left, right, 0), (left, other, 1)], ["left_id", "right_id", "label"], orient="row"
    )
    for cardinality in ("auto", "1:1"):
        found = linked(matchwell.link(LEFT, RIGHT, labels=labels, cardinality=cardinality))
        assert (left, other) in found
        assert (left, right) not in found
    assert sum(pair[1] == other for pair in found) == 1


def test_answers_stand_in_clusters_even_for_identical_rows():
    table = pl.DataFrame({"name": ["Ann Lee", "Ann Lee", "Bo Chan", "Xavier Quist"]})
    labels = pl.DataFrame({"left_id": [0, 3], "right_id": [1, 2], "label": [0, 1]})
    assert matchwell.dedupe(table, labels=labels).clusters["cluster"].to_list() == [0, 1, 2, 2]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([(0, 1, 1), (1, 0, 0)], "both 1 and 0"),
        ([(0, 1, 1), (1, 2, 1), (0, 2, 0)], "also join them"),
        ([(0, 7, 1)], "the id '7'"),
        ([(0, 1, 2)], "label '2'"),
    ],
)
def test_bad_labels_are_refused(rows, message):
    labels = pl.DataFrame(rows, ["left_id", "right_id", "label"], orient="row")
    with pytest.raises(InputError, match=message):
        matchwell.dedupe(pl.DataFrame({"name": ["Ann", "Bo", "Cy"]}), labels=labels)


@pytest.mark.parametrize("count", [0, 30, 900])
def test_a_saved_model_gives_the_same_result(tmp_path, count):
    labels = labels_of(count) if count else None
    fitted = matchwell.link(JOB.left, JOB.right, labels=labels, save_model=tmp_path)
    assert matchwell.link(JOB.left, JOB.right, labels=labels, model=tmp_path).matches.equals(
        fitted.matches
    )
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".json", ".npz"]


def test_a_model_carries_over_to_other_rows(tmp_path):
    matchwell.dedupe(people(1500, seed=1).left).model.save(tmp_path)
    other = people(400, seed=2)
    assert matchwell.evaluate(matchwell.dedupe(other.left, model=tmp_path), other.gold).f1 > 0.95
    with pytest.raises(InputError, match="no column 'city'"):
        matchwell.dedupe(other.left.drop("city"), model=tmp_path)
    with pytest.raises(InputError, match="fitted by dedupe"):
        matchwell.link(LEFT, RIGHT, model=tmp_path)
    assert len(partition(matchwell.dedupe(other.left.head(1), model=tmp_path))) == 1


def test_damaged_and_newer_models_are_refused(tmp_path):
    matchwell.link(LEFT, RIGHT, save_model=tmp_path)
    index, (arrays,) = tmp_path / "model.json", tmp_path.glob("*.npz")
    text, packed = index.read_text(), arrays.read_bytes()
    for broken, message in [
        (json.dumps(json.loads(text) | {"version": 99}), "Upgrade matchwell"),
        (text[:500], "damaged"),
        (text.replace('"strict": false', '"strict": true'), "damaged"),
    ]:
        index.write_text(broken)
        with pytest.raises(InputError, match=message):
            matchwell.Model.load(tmp_path)
    index.write_text(text)
    arrays.write_bytes(packed[:-1])
    with pytest.raises(InputError, match="damaged"):
        matchwell.Model.load(tmp_path)


def test_a_model_remembers_the_id_columns():
    left, right = text_table(LEFT).rename({"id": "sku"}), text_table(RIGHT).rename({"id": "item"})
    fitted = matchwell.link(left, right, id="sku=item")
    assert linked(matchwell.link(left, right, model=fitted.model)) == linked(fitted)
    with pytest.raises(InputError, match="LEFT=RIGHT"):
        matchwell.link(left, right, id="sku")


@pytest.mark.parametrize(
    "folder", sorted(Path(__file__).parents[1].glob("models/*")), ids=lambda path: path.name
)
def test_models_of_every_format_version_still_give_their_matches(folder):
    found, saved = (
        matchwell.link(LEFT, RIGHT, model=folder).matches,
        pl.read_csv(folder / "matches.csv"),
    )
    assert found[:, :2].equals(saved[:, :2])
    assert found["score"].to_list() == pytest.approx(saved["score"].to_list(), abs=0.02)
