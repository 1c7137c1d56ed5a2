import polars as pl
import pytest

from matchwell.tables.values import day_comes_first, detect_kind, plain_text, plain_values


def plain(kind, *cells, **options):
    return plain_values(pl.Series(cells, dtype=pl.String), kind, **options)["text"].to_list()


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Café  MÜLLER", "cafe\u0301 muller"),
        ("Straße", "STRASSE"),
        ("O’Brien &amp; Sons", "obrien & sons"),
        ("ＡＢＣ－１２", "abc 12"),
        ("1,200 mAh", "1200\u00a0mah"),
        ("Track 007, v2.50", "track 7 v2.5"),
        ("https://www.example.org/", "example.org"),
    ],
)
def test_formatting_makes_no_difference(first, second):
    assert len(set(plain("text", first, second))) == 1


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("1.5 l", "15 l"),
        ("1.05", "1.5"),
        ("Galaxy S8+", "Galaxy S8"),
        ("किरण", "करण"),
        ("かき", "かぎ"),
    ],
)
def test_real_differences_stay(first, second):
    assert len(set(plain("text", first, second))) == 2


def test_placeholders_are_missing():
    cells = pl.Series(["N/A", " ", "-", "NULL", "unknown", "#N/A", "?", None])
    assert plain_text(cells).is_null().all()


def test_numbers_follow_the_decimal_mark_of_their_column():
    assert plain("number", "$1,234.50", "007", "0.0", "-3.10") == ["1234.5", "7", "0", "-3.1"]
    assert plain("number", "1.234,50 €", "12,5", "1.234") == ["1234.5", "12.5", "1234"]
    assert plain("number", "1" * 40) == ["1" * 40]


def test_dates_in_any_spelling_agree():
    spellings = ["2013-04-05", "5-Apr-13", "April 5th, 2013", "05.04.2013", "20130405"]
    assert set(plain("date", *spellings, "2013/04/05 00:00:00", "Fri 5 April 2013")) == {"20130405"}
    assert plain("date", "4/5/2013 1:30 PM", day_first=False) == plain(
        "date", "2013-04-05T13:30:00"
    )


def test_day_and_month_are_told_by_the_column_or_else_the_other_table():
    unclear, nothing = pl.Series(["01/02/2024", "03/04/2024"]), pl.Series([], dtype=pl.String)
    assert not day_comes_first(pl.Series(["01/02/2024", "03/24/2024"]), nothing)
    assert not day_comes_first(unclear, pl.Series(["2024-01-02", "2024-03-04"]))
    assert day_comes_first(unclear, pl.Series(["2024-02-01", "2024-04-03"]))


def test_phones_are_their_digits_and_fillers_are_missing():
    assert plain("phone", "(020) 7946-0958", "020 7946 0958 x12", "000-000-0000") == [
        "2079460958"
    ] * 2 + [None]


@pytest.mark.parametrize(
    ("kind", "cells"),
    [
        ("date", ["1/2/2020", "Mar 3, 1999"]),
        ("number", ["$5.00", "12"]),
        ("phone", ["212-555-0101", "(646) 555 0199"]),
        ("text", ["12 High Street", "3 Mill Lane"]),
    ],
)
def test_kinds_come_from_contents(kind, cells):
    assert detect_kind(pl.Series(cells), pl.Series([1, 1])) == kind


def test_a_date_column_that_lost_its_format_is_still_dates():
    assert plain("date", "41369", "41370.0") == plain("date", "2013-04-05", "6 Apr 2013")
