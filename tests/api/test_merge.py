from collections import Counter
from datetime import UTC, date, datetime

import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import matchwell
from matchwell import InputError
from tests.jobs import LEFT, RIGHT, linked, text_table

CONTACTS = pl.DataFrame(
    [
        ("a", "Ann Lee", "ann@old.org", "00123", "3 Jan 2021", "web", "7"),
        ("b", "ANN LEE", "ann@new.org", None, "2023-06-01", "ERP", "7"),
        ("c", "Ann M. Lee", "N/A", "123", "13/12/2024", "crm", "7"),
        ("d", "Bo Chan", None, "1.50", None, "web", "2"),
    ],
    ["id", "name", "email", "code", "updated", "system", "cluster"],
    orient="row",
)


def kept(values, keep=None, *, placeholder=None, **more):
    table = pl.DataFrame({"v": values, **more}).with_columns(cluster=0)
    return matchwell.merge(table, keep=keep, placeholder=placeholder)["v"].item()


def test_each_column_follows_its_rule_and_names_its_row():
    keep = {"name": "longest", "Email": "newest:updated", "code,system": "prefer:system=erp,CRM"}
    merged = matchwell.merge(CONTACTS, keep=keep)
    assert merged[:, :8].rows() == [
        ("a", "Ann M. Lee", "ann@new.org", "123", "3 Jan 2021", "ERP", "7", 3),
        ("d", "Bo Chan", None, "1.50", None, "web", "2", 1),
    ]
    assert merged.columns[6:9] == ["cluster", "cluster_size", "name_from_id"]
    assert merged[:, 8:].rows() == [("c", "b", "c", "a", "b"), ("d", None, "d", None, "d")]


def test_a_rule_without_a_column_is_for_all_the_others():
    merged = matchwell.merge(CONTACTS, keep=["newest:updated", "name=commonest"])
    assert merged.row(0)[:4] == ("c", "Ann Lee", "ann@new.org", "123")


def test_spellings_of_one_value_vote_together_and_the_commonest_comes_back():
    assert kept(["Lea", "Lea", "Lea", "LEE", "Lee", "lee.", "Lee"]) == "Lee"
    assert kept(["2", "2", "1.50", "1.5", "1.50"]) == "1.50"


@pytest.mark.parametrize("missing", [None, "", "   ", "-", "N/A", "Not available", "000-000-0000"])
@pytest.mark.parametrize("keep", ["commonest", "longest", "newest:year", "prefer:year=2003,2002"])
def test_blanks_and_placeholders_never_beat_a_value(missing, keep):
    assert kept(["Al", missing, missing], keep, year=[2001, 2002, 2003]) == "Al"


def test_a_placeholder_of_ones_own():
    emails = ["No@mail.org", "no@mail.org", "al@york.org"]
    assert kept(emails, placeholder="no@mail.org") == "al@york.org"


def test_what_only_looks_like_a_placeholder_is_not_lost():
    assert [kept([cell, None]) for cell in ("NA", "€")] == ["NA", "€"]
    assert kept(["0", "0", "5"]) == "0"


@pytest.mark.parametrize(
    "dates",
    [
        ["31.12.2023", "Feb 1st, 2024", "2024-01-31"],
        ["12/31/2023", "02/01/2024", "01/03/2024"],
        ["31/12/2023", "01/02/2024", "03/01/2024"],
        ["2024-02-01 09:00", "1 Feb 2024 1:30 pm", "2024-02-01T13:29:59"],
        ["9999-99-99", "5-Apr-13", "unknown"],
        ["01/01/2020", "02/03/2024", "01/02/2023"],
        [date(2023, 1, 1), date(2024, 1, 1), None],
        [datetime(2024, 1, 1, microsecond=n, tzinfo=UTC) for n in (1, 3, 2)],
        ["9", "10", "2"],
    ],
    ids=str,
)
def test_newest_reads_dates_in_any_spelling(dates):
    assert kept(["a", "b", "c"], "newest:on", on=dates) == "b"


def test_dates_whose_order_is_unknown_are_refused():
    with pytest.raises(InputError, match="day or the month comes first in '01/02/2024'"):
        kept(["a", "b"], "newest:on", on=["01/02/2024", "02/01/2024"])


@pytest.mark.parametrize(
    ("keep", "message"),
    [
        ("name=best", "Cannot read the merging rule"),
        ("newest", "newest:DATE_COLUMN"),
        ("nme=longest", "Did you mean 'name'"),
        ("newest:name", "'ANN LEE' in column 'name', which is not a date"),
        ("prefer:system=shop", "source 'shop'"),
        ("prefer:system=crm,erpp", "source 'erpp'"),
        (["name=longest", "Name=commonest"], "two merging rules for the column 'name'"),
    ],
)
def test_bad_rules_name_their_cause(keep, message):
    with pytest.raises(InputError, match=message):
        matchwell.merge(CONTACTS, keep=keep)


def test_a_source_may_have_sent_no_rows():
    assert kept(["a", "b"], "prefer:from=shop,crm", **{"from": ["web", "crm"]}) == "b"


ROW = st.tuples(
    *[st.sampled_from([None, "n/a", "x", "yy", "zz", "long"])] * 2,
    st.sampled_from([None, 2001, 2002]),
    st.integers(0, 2),
)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    st.lists(ROW, min_size=1, max_size=12), st.sampled_from(["commonest", "longest", "newest:y"])
)
def test_against_brute_force_in_either_row_order(rows, keep):
    schema = {"v": pl.String, "w": pl.String, "y": pl.Int64, "cluster": pl.Int64}
    table = pl.DataFrame(rows, schema, orient="row").with_row_index("id", 10)
    merged = matchwell.merge(table, keep=keep).sort("cluster")
    for record in merged.iter_rows(named=True):
        members = [row for row in table.rows() if row[4] == record["cluster"] and row[1]]
        merits = {"commonest": lambda r: 0, "longest": lambda r: len(r[1])}
        merit = merits.get(keep, lambda r: r[3] or 0)
        ranks = {row: (row[1] != "n/a", merit(row)) for row in members}
        ahead = [row for row in members if ranks[row] == max(ranks.values())]
        votes = Counter(row[1] for row in ahead)
        best = min(ahead, key=lambda r: (-votes[r[1]], r.count(None), r[0]), default=(None, None))
        assert (record["v_from_id"], record["v"]) == best[:2]
    assert matchwell.merge(table.reverse(), keep=keep).sort("cluster").equals(merged)
    unnamed = [matchwell.merge(t.drop("id"), keep=keep) for t in (table, table.reverse())]
    assert unnamed[0].sort("cluster")[:, :5].equals(unnamed[1].sort("cluster")[:, :5])


def test_a_corrected_file_may_leave_rows_without_a_cluster(tmp_path):
    path = tmp_path / "mine.csv"
    path.write_text("key;name;Group\n01;a;x\n02;b;\n03;c; x\n04;d;\n05;e;n/a\n06;f;n/a\n")
    merged = matchwell.merge(path, id="key", cluster="group")
    assert merged.select("key", "cluster_size").rows() == [
        *(("01", 2), ("02", 1), ("04", 1), ("05", 1), ("06", 1))
    ]


def test_our_columns_never_collide_with_the_users():
    names = ["a_from_id", "a", "A_from_id_input", "Cluster", "cluster_size", "*", "group"]
    table = pl.DataFrame({name: [name, name] for name in names}).with_columns(g=1)
    merged = matchwell.merge(table, cluster="g")
    assert len({name.casefold() for name in merged.columns}) == 2 * len(names) + 2
    assert merged.row(0) == (*names, 1, 2, *[0] * len(names))
    assert [merged[name].item() for name in ("a", "a_from_id", "cluster")] == ["a", 0, 1]


def test_a_result_merges_into_the_kind_and_types_given():
    table = pd.DataFrame(
        {"name": ["Ann Lee", "Bo Chan", "ann lee"], "age": [31, 50, 31], "cluster": list("xxx")}
    )
    merged = matchwell.dedupe(table).merge()
    assert merged.iloc[:, :5].to_dict("list") == {
        "name": ["Ann Lee", "Bo Chan"],
        "age": [31, 50],
        "cluster_input": ["x", "x"],
        "cluster": [0, 1],
        "cluster_size": [2, 1],
    }


@pytest.mark.parametrize("keep", [None, "newest:updated", "prefer:system=crm"])
def test_no_rows_merge_to_no_records(keep):
    assert matchwell.merge(CONTACTS.clear(), keep=keep).shape == (0, 13)


def test_lookup_has_every_left_row_with_its_best_match_or_blanks():
    right = text_table(RIGHT)
    right = pl.concat([right.with_columns(id="Z" + pl.col("id")), right])
    result = matchwell.link(LEFT, right, cardinality="n:n")
    lookup, best = (
        result.lookup,
        dict(result.matches.group_by("left_id").agg(pl.max("score")).rows()),
    )
    assert lookup.columns == result.matches.columns
    assert lookup.select("^left_.*$").rows() == text_table(LEFT).rows()
    assert lookup["score"].to_list() == [best.get(id) for id in lookup["left_id"]]
    assert set(lookup.drop_nulls("score")[:, :2].rows()) <= linked(result)
    assert set(lookup.filter(pl.col("score").is_null()).select("^right_.*$").rows()) == {
        (None,) * 5
    }
    assert matchwell.link(LEFT, right.reverse(), cardinality="n:n").lookup.equals(lookup)


def test_lookup_keeps_a_pandas_index_and_takes_only_given_pairs_that_match():
    left = pd.DataFrame({"name": ["Ann Lee", "Bo Chan"]}, index=["p", "q"])
    pairs = pl.DataFrame({"left_id": [0, 1], "right_id": [0, 0]})
    lookup = matchwell.link(left, left, pairs=pairs).lookup
    assert lookup["right_name"].fillna("").to_dict() == {"p": "Ann Lee", "q": ""}
    assert matchwell.link(left, left.head(0)).lookup["score"].isna().tolist() == [True, True]


def test_dates_in_both_orders_cannot_say_which_is_newest():
    dates = ["03/11/2025", "06/20/2025", "25/01/2025"]
    table = pl.DataFrame({"cluster": [0, 0, 1], "city": ["a", "b", "c"], "updated": dates})
    with pytest.raises(matchwell.InputError, match="03/11/2025"):
        matchwell.merge(table, keep="newest:updated")


def test_a_folder_of_parquet_is_one_table(tmp_path):
    table = pl.DataFrame({"id": ["a", "b", "c"], "cluster": [7, 9, 7], "city": ["x", "y", None]})
    table[:2].write_parquet(tmp_path / "part-0.parquet")
    table[2:].write_parquet(tmp_path / "part-1.parquet")
    assert matchwell.merge(tmp_path).equals(matchwell.merge(table))
