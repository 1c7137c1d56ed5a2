from random import Random

import polars as pl
import pytest

import matchwell
from matchwell.matching import prior
from matchwell.matching.identity import Identity

SYLLABLES = "al an ber bro car dan del en far gor hal is jen kel lan mar nor ol per ros tan ul"
HOME = ("last", "street", "city", "zip")


def contacts(count=1500):
    """Each row is an `original`, or its `copy`, the same person `moved`, or a `relative`."""
    draw = Random(0)

    def words(how_many, size):
        return ["".join(draw.choices(SYLLABLES.split(), k=size)) for _ in range(how_many)]

    given, family, cities, streets = words(300, 2), words(2000, 3), words(200, 3), words(900, 3)

    def person():
        first, last, city = draw.choice(given), draw.choice(family), draw.randrange(len(cities))
        return {
            "first": first,
            "last": last,
            "email": f"{first}.{last}{draw.randrange(99)}@mail.example",
            "phone": "-".join(str(draw.randrange(200, 999)) for _ in range(3)),
            "street": f"{draw.randrange(1, 500)} {draw.choice(streets)} road",
            "city": cities[city],
            "zip": str(10_000 + 37 * city),
            "born": f"{draw.randint(1940, 2005)}-0{draw.randint(1, 9)}-{draw.randint(10, 28)}",
        }

    rows = []
    for at in range(count):
        one, other = person(), person()
        variants = {
            "copy": one | {"street": one["street"].replace("road", "rd")},
            "moved": one | {key: other[key] for key in HOME[1:]},
            "relative": other | {key: one[key] for key in HOME},
        }
        rows.append(one | {"id": f"original{at}", "role": "original", "of": at})
        for role in draw.choices([*variants, None], (15, 3, 5, 77)):
            if role:
                rows.append(variants[role] | {"id": f"{role}{at}", "role": role, "of": at})
    for row in rows:
        row |= {key: None for key in ("email", "phone", "born") if draw.random() < 0.2}
    return pl.DataFrame(rows)


TABLE = contacts()
FEATURES = TABLE.drop("role", "of")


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


def test_two_tables_are_audited_too():
    is_original = TABLE["role"] == "original"
    found = matchwell.link(FEATURES.filter(is_original), FEATURES.filter(~is_original)).matches
    for role, least, most in [("moved", 0.8, 1), ("relative", 0, 0.1)]:
        share = found["right_id"].str.starts_with(role).sum() / (TABLE["role"] == role).sum()
        assert least <= share <= most
