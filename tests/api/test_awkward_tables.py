import polars as pl
import pytest

import matchwell
from benchmarks.generators import people
from tests.jobs import LEFT, RIGHT, linked, partition, text_table

PEOPLE = people(300)
# Whole rows only: with a name or a birthday missing, relatives cannot be told apart.
SINGLES = PEOPLE.left.drop_nulls().join(
    PEOPLE.gold.unique("cluster", keep="first", maintain_order=True), on="id", how="semi"
)


def clusters(**columns):
    return matchwell.dedupe(pl.DataFrame(columns)).clusters["cluster"].to_list()


@pytest.mark.parametrize("rows", [0, 1])
def test_tables_of_no_rows_and_one(rows):
    table = text_table(LEFT).head(rows)
    assert len(matchwell.dedupe(table).clusters) == rows
    assert (
        len(matchwell.link(table, LEFT).matches) == len(matchwell.link(LEFT, table).matches) == rows
    )
    assert len(matchwell.link(table, table).matches) == rows
    assert len(matchwell.block(table)) == 0


def test_blank_rows_match_nothing():
    blank = {"name": [None, "", "N/A", " ", "Ann Lee"], "city": [None, "null", "-", None, "York"]}
    assert clusters(**blank) == [0, 1, 2, 3, 4]
    assert linked(matchwell.link(pl.DataFrame(blank), pl.DataFrame(blank))) == {(4, 4)}


def test_values_shared_by_many_rows_are_no_evidence():
    filled = SINGLES.with_columns(
        email=pl.lit("noemail@example.org"), dob=pl.lit("1900-01-01"), phone=pl.lit("000-000-0000")
    )
    without = SINGLES.drop("email", "dob")
    assert partition(matchwell.dedupe(filled)) == partition(matchwell.dedupe(without))
    half = pl.when(pl.int_range(pl.len()) % 2 == 0).then(pl.lit("noemail@example.org"))
    partly = SINGLES.with_columns(email=half.otherwise("email"))
    assert len(partition(matchwell.dedupe(partly))) == len(partly)


def test_ids_and_cells_return_as_typed_and_still_match(tmp_path):
    (tmp_path / "a.csv").write_text(
        f"id,name,code,price\n007,Ann Lee,00123,1.50\n{'9' * 40},Bo Chan,00456,2.00\n"
    )
    (tmp_path / "b.csv").write_text("id,name,code,price\n1.0,BO CHAN,456,2\n007,ann lee,123,1.5\n")
    found = matchwell.link(tmp_path / "a.csv", tmp_path / "b.csv").matches
    assert found.select("left_id", "right_id", "left_code", "left_price").rows() == [
        ("007", "007", "00123", "1.50"),
        ("9" * 40, "1.0", "00456", "2.00"),
    ]


def test_a_users_columns_never_collide_with_ours():
    table = pl.DataFrame({"key": ["a", "b"], "id": ["Ann Lee", "Bo Chan"], "Cluster": ["x", "y"]})
    assert matchwell.dedupe(table, id="key").clusters.columns == [
        "key",
        "id",
        "Cluster_input",
        "cluster",
    ]
    found = matchwell.link(table, table, id="key").matches
    assert found.select("left_id", "left_id_input").rows() == [("a", "Ann Lee"), ("b", "Bo Chan")]


def test_two_hundred_columns():
    wide = PEOPLE.left.with_columns(
        (pl.col("surname").hash(n) % 7).cast(pl.String).alias(f"c{n}") for n in range(194)
    )
    assert matchwell.evaluate(matchwell.dedupe(wide), PEOPLE.gold).recall > 0.6
    assert len(matchwell.link(wide.head(50), wide.head(50)).matches) >= 50


def test_names_in_any_script_stay_distinct_and_accents_agree():
    names = [
        "王小明",
        "李小龙",
        "Иван Петров",
        "محمد علي",
        "किरण शर्मा",
        "Zoë Müller",
        "Zoe\u0308 Mu\u0308ller",
    ]
    assert clusters(name=names) == [0, 1, 2, 3, 4, 5, 5]


def test_titles_that_differ_only_in_a_number_stay_apart():
    series = ["Annual Report of the Harbour Board", "Winter Games", "World Chess Championship"]
    titles = [f"{name} {year}" for name in series for year in range(1990, 2010)]
    assert clusters(title=titles) == list(range(len(titles)))
    table = pl.DataFrame({"title": titles})
    assert linked(matchwell.link(table, table.select(pl.col("title") + " (book)"))) == {
        (n, n) for n in range(60)
    }


def test_very_many_identical_rows():
    table = pl.concat([SINGLES.drop("id")[[0] * 100_000], SINGLES.drop("id")[1:]])
    assert matchwell.dedupe(table).clusters["cluster"].n_unique() == len(SINGLES)
    assert len(matchwell.link(table, table, cardinality="1:1").matches) == len(table)
    with pytest.raises(matchwell.InputError, match="100,000 identical rows"):
        matchwell.link(table, table)


def test_spellings_of_dates_and_numbers_change_nothing():
    left, right = SINGLES.head(150), PEOPLE.left
    dates = pl.col("dob").str.to_date(strict=False)
    respelled = right.with_columns(dob=pl.coalesce(dates.dt.strftime("%m/%d/%Y"), "dob"))
    assert (
        matchwell.link(left, respelled)
        .matches[:, :3]
        .equals(matchwell.link(left, right).matches[:, :3])
    )
    commas = text_table(RIGHT).with_columns(pl.col("cost").str.replace(".", ",", literal=True))
    assert (
        matchwell.link(LEFT, commas)
        .matches[:, :3]
        .equals(matchwell.link(LEFT, RIGHT).matches[:, :3])
    )


@pytest.mark.parametrize("form", ["polars", "lazy", "arrow", "csv", "parquet", "ndjson"])
def test_names_that_polars_takes_for_patterns(tmp_path, form):
    plain = text_table(LEFT)
    odd = plain.clone()
    odd.columns = names = ["^i.*$", "^($", *plain.columns[2:]]
    given = {"polars": odd, "lazy": odd.lazy(), "arrow": odd.to_arrow()}.get(form)
    if given is None:
        getattr(odd, f"write_{form}")(given := tmp_path / f"odd.{form}")

    result = matchwell.dedupe(given, id="^i.*$")

    assert result.table.columns == ["^i.*$_", "^($_", *names[2:], "cluster"]
    assert odd.columns == names
    assert result.table.rows() == matchwell.dedupe(plain).table.rows()
    assert len(result.merge({"^($": "longest"})) == result.table["cluster"].n_unique()
