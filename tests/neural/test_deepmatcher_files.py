import polars as pl
import pytest

import matchwell
from benchmarks.dirtying import dirtied, dirty
from benchmarks.generators import people, products
from matchwell.errors import InputError
from matchwell.tables.joined import read_joined

IDS = ["ltable_id", "rtable_id"]


@pytest.fixture
def files(tmp_path, monkeypatch):
    """A small job in both of DeepMatcher's forms. Returns the test pairs' labels."""
    monkeypatch.chdir(tmp_path)
    data = products(60)
    data.left.write_csv("tableA.csv")
    data.right.write_csv("tableB.csv")
    others = data.gold.with_columns(pl.col("right_id").shift(1)).drop_nulls()
    pairs = pl.concat([data.gold.with_columns(label=1), others.with_columns(label=0)]).sort(
        "left_id"
    )
    joined = pairs
    for side, table in (("left", data.left), ("right", data.right)):
        prefixed = table.select(pl.all().name.prefix(f"{side}_"))
        joined = joined.join(prefixed, on=f"{side}_id", maintain_order="left")
    for name, part in (("train", slice(0, 60)), ("test", slice(60, None))):
        pairs[part].rename({"left_id": IDS[0], "right_id": IDS[1]}).write_csv(f"{name}.csv")
        lines = joined[part].with_row_index("id", offset=100)
        lines.write_csv(f"{name}-with-ids.csv")
        lines.drop("left_id", "right_id").write_csv(f"{name}-joined.csv")
    return pairs[60:]["label"] == 1


def decided(left, right, **options):
    return matchwell.link(left, right, matcher="magellan", **options).matches


def test_two_tables_with_pairs_by_id(files):
    found = decided("tableA.csv", "tableB.csv", labels="train.csv", pairs="test.csv")
    assert (found["match"] == files).mean() > 0.8


@pytest.mark.parametrize("form", ["joined", "with-ids"])
def test_a_joined_file_is_decided_line_for_line_without_its_labels(form, files):
    test, train = f"test-{form}.csv", f"train-{form}.csv"
    found, lines = decided(test, test, labels=train), pl.read_csv(test, infer_schema=False)
    assert (found["match"] == files).mean() > 0.8
    assert found["left_id"].equals(lines["id" if form == "joined" else "left_id"])
    assert found["right_title"].equals(lines["right_title"])
    lines.with_columns(label=1).write_csv(test)
    assert decided(test, test, labels=train).equals(found)


def test_read_joined_gives_what_link_takes(files):
    joined = read_joined("train-joined.csv", "test-joined.csv")
    train, test = joined.pairs
    assert joined.left.columns == ["id", "title"]
    assert (train["left_id"][0], test["left_id"][0]) == ("100", "2:100")
    found = decided(joined.left, joined.right, labels=train, pairs=test)
    assert (found["match"] == files).mean() > 0.8


def test_faults_in_joined_files_are_named():
    lines = pl.DataFrame({"left_id": [1, 1], "left_name": ["a", "b"], "right_name": ["c", "d"]})
    with pytest.raises(InputError, match="left id '1' stands for different records"):
        read_joined(lines)
    with pytest.raises(InputError, match="different left columns: city"):
        read_joined(lines, lines.with_columns(left_city=pl.lit("x")))
    with pytest.raises(InputError, match="not in the joined form"):
        read_joined(lines.drop("right_name"))


def test_dirtying_moves_about_half_of_the_values_and_loses_none():
    clean = people(400).left
    moved = dirty(clean)

    def contents(table):
        return [sorted(" ".join(filter(None, row)).split()) for row in table.rows()]

    assert moved.columns == clean.columns and moved["id"].equals(clean["id"])
    assert contents(moved) == contents(clean)
    for name in clean.columns[2:]:
        assert moved[name].count() / clean[name].count() == pytest.approx(0.5, abs=0.1)
    assert dirty(clean, chance=0).equals(clean)
    assert dirtied(people(400)).left.equals(moved) and not dirty(clean, seed=1).equals(moved)
