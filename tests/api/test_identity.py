from pathlib import Path

import polars as pl
import pytest

import matchwell
from matchwell.matching import prior
from matchwell.matching.identity import Identity
from tests.contacts import FEATURES, TABLE


def shares_joined(result):
    """Per role, the share of rows that are in their original's cluster."""
    rows = TABLE.with_columns(result.clusters["cluster"])
    joined = pl.col("cluster") == pl.col("cluster").first().over("of")
    return dict(rows.with_columns(joined=joined).group_by("role").agg(pl.mean("joined")).rows())


@pytest.mark.parametrize(("dropped", "least"), [([], 0.8), (["born"], 0.8), (["email"], 0.6)])
def test_people_who_moved_are_joined_and_relatives_are_not(dropped, least):
    # With the gaps, 87% of those who moved still share a contact, and 64% a phone.
    found = shares_joined(matchwell.dedupe(FEATURES.drop(dropped)))
    assert found["copy"] > 0.98 and found["moved"] > least and found["relative"] < 0.1


def test_a_given_name_parts_people_and_a_city_does_not(tmp_path, monkeypatch):
    result = matchwell.dedupe(FEATURES, save_model=tmp_path)
    parting = result.scored.model.scorer.reading.identity.parting
    assert [name for name, sure in zip(FEATURES.columns, parting, strict=False) if sure] == [
        "first"
    ]
    assert matchwell.dedupe(FEATURES, model=tmp_path).clusters.equals(result.clusters)
    monkeypatch.setattr(prior, "find_identity", lambda *_: Identity())
    assert shares_joined(matchwell.dedupe(FEATURES))["relative"] > shares_joined(result)["relative"]


def test_a_model_of_format_2_keeps_its_audit():
    found = shares_joined(matchwell.dedupe(FEATURES, model=Path(__file__).with_name("v2-contacts")))
    assert found["moved"] > 0.8 and found["relative"] < 0.1


def test_namesakes_who_share_a_filler_address_stay_apart():
    originals = FEATURES.filter(TABLE["role"] == "original")
    namesakes = originals[40:80].with_columns(
        *originals[:40].select("first", "last"), id="namesake" + pl.col("id")
    )
    namesakes = namesakes.with_columns(phone=None, born=None, street=pl.col("street").str.reverse())
    table = pl.concat([FEATURES, namesakes], how="vertical_relaxed")
    is_filled = pl.col("id").is_in([*originals["id"][:40], *namesakes["id"]])
    table = table.with_columns(
        email=pl.when(is_filled).then(pl.lit("office@mail.example")).otherwise("email")
    )
    assert matchwell.dedupe(table).clusters["cluster"].is_duplicated()[-40:].sum() <= 2


def test_a_family_address_does_not_outweigh_two_birthdays():
    ours = TABLE.select(pl.col("email", "born").first().over("of"))
    is_tried = (TABLE["role"] == "relative") & (ours["born"] != TABLE["born"]).fill_null(False)
    table = FEATURES.with_columns(email=pl.when(is_tried).then(ours["email"]).otherwise("email"))
    assert is_tried.sum() > 30 and shares_joined(matchwell.dedupe(table))["relative"] < 0.2


def test_two_tables_are_audited_too():
    is_original = TABLE["role"] == "original"
    found = matchwell.link(FEATURES.filter(is_original), FEATURES.filter(~is_original)).matches
    for role, least, most in [("moved", 0.8, 1), ("relative", 0, 0.1)]:
        share = found["right_id"].str.starts_with(role).sum() / (TABLE["role"] == role).sum()
        assert least <= share <= most


def test_a_saved_table_finds_those_who_moved(tmp_path):
    is_new = (TABLE["role"] == "moved") & FEATURES["email"].is_not_null()
    is_new &= TABLE.select(pl.col("email").first().over("of").is_not_null()).to_series()
    matchwell.dedupe(FEATURES.filter(~is_new), save_table=tmp_path)
    found = matchwell.SavedTable.load(tmp_path).lookup_all(FEATURES.filter(is_new))
    assert (found["match_id"] == found["id"].str.replace("moved", "original")).all(
        ignore_nulls=False
    )
