import polars as pl
import pytest

from benchmarks.generators import people
from matchwell import InputError
from matchwell.tables.reading import read_table
from matchwell.tables.schema import align

PEOPLE = people(400).left.drop("id")


def fields(*frames, **options):
    schema = align([read_table(frame) for frame in frames], ids=[None] * len(frames), **options)
    return {(field.left, field.right) for field in schema.fields}


def test_columns_pair_by_contents_whatever_their_names_and_order():
    right = PEOPLE.tail(250).select(reversed(PEOPLE.columns))
    names = {name: f"c{place}" for place, name in enumerate(right.columns)}
    assert fields(PEOPLE.head(250), right.rename(names)) == {
        ((old,), (new,)) for old, new in names.items()
    }


def test_a_name_in_two_columns_pairs_with_the_whole_name():
    whole = PEOPLE.select("city", name=pl.concat_str("first_name", "surname", separator=" "))
    split = PEOPLE.select("first_name", "surname", "city")
    assert (("first_name", "surname"), ("name",)) in fields(split, whole)


def test_columns_that_number_the_rows_are_never_evidence():
    numbered = PEOPLE.select("surname", ref=pl.format("C-{}", pl.int_range(pl.len())))
    assert fields(numbered, numbered) == {(("surname",), ("surname",))}


def test_columns_can_be_chosen_paired_and_ignored():
    right = PEOPLE.rename({"surname": "last"})
    assert fields(PEOPLE, right, columns=["Surname=last, city"]) == {
        (("surname",), ("last",)),
        (("city",), ("city",)),
    }
    assert fields(PEOPLE, right, columns=["surname"]) == {(("surname",), ("last",))}
    assert (("city",), ("city",)) not in fields(PEOPLE, right, ignore=["city"])
    with pytest.raises(InputError, match="no column 'town'"):
        fields(PEOPLE, right, ignore=["town"])


def test_a_chosen_column_is_not_forced_on_an_unlike_one():
    right = PEOPLE.select("dob", last="surname")
    assert fields(PEOPLE, right, columns=["surname=last,city"]) == {(("surname",), ("last",))}


def test_references_and_earlier_results_are_left_out_of_one_table():
    table = PEOPLE.select("surname", cluster="city", CustomerNo=pl.int_range(pl.len()).hash())
    assert fields(table) == {(("surname",), ("surname",))}


def test_thousands_of_columns_with_other_names_are_refused():
    left, right = (pl.DataFrame({f"{side}{n}": ["a", "b"] for n in range(600)}) for side in "lr")
    with pytest.raises(InputError, match="too many to pair"):
        align([read_table(left), read_table(right)], ids=[None, None])
