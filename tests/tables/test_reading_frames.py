import subprocess
import sys
from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

from matchwell.errors import InputError
from matchwell.tables.reading import read_table
from matchwell.tables.table import as_kind

TYPED = pl.DataFrame(
    {
        "id": [2**60 + 1, None],
        "zip": [10115.0, float("nan")],
        "price": [Decimal("1.50"), None],
        "seen": [datetime(2020, 1, 2), datetime(2020, 1, 2, 3, 4, 5)],
        "tags": [["é", "b"], []],
        "took": [timedelta(hours=1), None],
        "note": ["007", ""],
    }
)
SPELLED = [
    (str(2**60 + 1), "10115", "1.50", "2020-01-02", '["é", "b"]', "1:00:00", "007"),
    (None, None, None, "2020-01-02 03:04:05", None, None, None),
]


def test_typed_values_are_spelled_for_matching_and_kept_for_output(tmp_path):
    TYPED.write_parquet(tmp_path / "a[1].parquet")
    for source in [TYPED, TYPED.lazy(), TYPED.to_arrow(), tmp_path / "a[1].parquet"]:
        table = read_table(source)
        assert table.cells.rows() == SPELLED
        assert_frame_equal(table.original, TYPED)


@pytest.mark.parametrize("source", [TYPED, TYPED.to_arrow(), pd.DataFrame({"a": [1]})], ids=type)
def test_the_same_kind_comes_back(source):
    table = read_table(source, name="left")

    assert type(as_kind(table.original, table.kind)) is type(source)
    assert (table.name, table.path) == ("left", None)
    assert read_table(table) is table


def test_pandas_columns_go_back_out_unchanged():
    frame = pd.DataFrame(
        {
            "int": [1, 2],
            "long": pd.array([2**60 + 1, None], dtype="Int64"),
            "float": [1.5, np.nan],
            "flag": pd.array([True, None], dtype="boolean"),
            "text": ["007", None],
            "kind": pd.Categorical(["a", None]),
            "day": [date(2020, 1, 2), None],
            "seen": pd.to_datetime(["2020-01-02 03:04", None]),
            "zoned": pd.to_datetime(["2020-01-02 03:04", None]).tz_localize("Europe/Paris"),
        }
    )

    pd.testing.assert_frame_equal(as_kind(read_table(frame).original, "pandas"), frame)


@pytest.mark.parametrize(
    ("values", "spelled"),
    [
        ([1, "a", 2.0, np.nan, pd.NA, pd.NaT], ["1", "a", "2", None, None, None]),
        ([10**40, 1], [str(10**40), "1"]),
        ([{"a": [1]}, ["b"], {"y", "x"}], ['{"a": [1]}', '["b"]', '["x", "y"]']),
        ([np.array([1, 2]), None], ["[1, 2]", None]),
        ([Decimal("1.5"), Decimal("1.50")], ["1.5", "1.50"]),
        ([date(2020, 1, 2), datetime(2020, 1, 2, 3)], ["2020-01-02", "2020-01-02 03:00:00"]),
        ([None, None], [None, None]),
        (pd.Series([np.int64(1), 2, None], dtype=object), ["1", "2", None]),
        (pd.Categorical([2**60 + 1, None]), [str(2**60 + 1), None]),
        (pd.array([1, None], dtype="int64[pyarrow]"), ["1", None]),
        (pd.arrays.SparseArray([1.0, np.nan]), ["1", None]),
        (pd.period_range("2020-01", periods=1, freq="M"), ["2020-01"]),
        (np.array(["2020-01-02"], dtype="datetime64[s]"), ["2020-01-02"]),
        (np.array([0.1, 3], dtype="float32"), ["0.1", "3"]),
        (pd.to_datetime(["2020-01-02 00:00+02:00"]), ["2020-01-02"]),
    ],
)
def test_awkward_pandas_columns(values, spelled):
    assert read_table(pd.DataFrame({"a": values})).cells["a"].to_list() == spelled


def test_pandas_names_become_distinct_text_and_an_id_index_a_column():
    index = pd.Index(["x"], name="ID")
    frame = pd.DataFrame([[1, 2, 3, 4]], columns=[0, "a", "a", ("b", "c")], index=index)

    assert read_table(frame).cells.to_dicts() == [
        {"ID": "x", "0": "1", "a": "2", "a_2": "3", "b c": "4"}
    ]


def test_repeated_arrow_names():
    assert read_table(pa.table([[1], [2]], names=["a", "a"])).cells.columns == ["a", "a_2"]


def test_blank_rows_of_a_data_frame_are_kept():
    assert read_table(pl.DataFrame({"a": [None, "x"]})).cells.rows() == [(None,), ("x",)]


def test_pandas_works_without_pyarrow():
    script = (
        "import sys; sys.modules['pyarrow'] = None; import pandas as pd;"
        "from matchwell.tables import reading, table;"
        "frame = pd.DataFrame({'a': ['x', None], 'b': pd.array([1, None])});"
        "print(table.as_kind(reading.read_table(frame).original, 'pandas').equals(frame))"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b"True"


@pytest.mark.parametrize(("source", "cause"), [([1], "from a list"), (pl.DataFrame(), "no col")])
def test_what_is_not_a_table_is_refused(source, cause):
    with pytest.raises(InputError, match=f"left.*{cause}"):
        read_table(source, name="left")


def test_columns_are_found_whatever_their_case_and_spacing():
    table = read_table(pl.DataFrame({"First Name": [1], "ID": [1], "Id": [1]}), name="left")

    assert [table.column("first_name"), table.column("Id")] == ["First Name", "Id"]
    assert table.find("town") is None
    with pytest.raises(InputError, match=r"left has no column 'frist name'.*mean 'First Name'"):
        table.column("frist name")
    with pytest.raises(InputError, match="could mean 'ID' or 'Id'"):
        table.find("id")
