import os
import zipfile
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from matchwell.errors import InputError
from matchwell.tables import workbook_writing
from matchwell.tables.reading import read_table
from matchwell.tables.writing import check_output, write_table

EXTENSIONS = [".csv", ".TSV", ".txt", ".parquet", ".xlsx", ".jsonl", ".ndjson"]
TEXTS = ["007", "1" * 40, "1.50", "NA", "=1+1", "{=A1}", "mailto:a@example.org", "<r>&</r>"]
TEXTS += [' a,"b"\t;\r\nc ', "山田 😀", "_x0041_", None]


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_text_survives_every_format(tmp_path, extension):
    frame = pl.DataFrame({"id": map(str, range(len(TEXTS))), "=text": TEXTS, "*": TEXTS})

    write_table(frame, tmp_path / f"out{extension}")

    assert_frame_equal(read_table(tmp_path / f"out{extension}").cells, frame)
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize("extension", [".csv", ".xlsx", ".parquet"])
@pytest.mark.parametrize("rows", [0, 2])
def test_typed_columns_read_back_as_the_same_cells(tmp_path, extension, rows):
    frame = pl.DataFrame(
        {
            "long": [2**60 + 1, 2],
            "score": [0.25, float("nan")],
            "small": pl.Series([0.1, 2], dtype=pl.Float32),
            "endless": [float("inf"), 1.0],
            "match": [True, False],
            "price": [Decimal("1.50"), None],
            "born": [date(1850, 1, 2), date(1990, 1, 2)],
            "seen": [datetime(2020, 1, 2, 3, 4, 5), None],
            "tags": [["a", "b"], None],
            "place": [{"town": "Ely"}, None],
            "nothing": [None, None],
        }
    ).head(rows)

    write_table(frame, tmp_path / f"out{extension}")

    assert_frame_equal(read_table(tmp_path / f"out{extension}").cells, read_table(frame).cells)


def test_empty_cells_of_a_single_column_survive_csv(tmp_path):
    write_table(pl.DataFrame({"a": ["x", None, "y"]}), tmp_path / "out.csv")

    assert read_table(tmp_path / "out.csv").cells["a"].to_list() == ["x", None, "y"]


@pytest.mark.parametrize("path", [None, "-"])
def test_no_path_means_standard_output(capsysbinary, path):
    write_table(pl.DataFrame({"id": ["007"] * 60_000, "name": "é"}), path)

    assert capsysbinary.readouterr().out.decode() == "id,name\n" + "007,é\n" * 60_000


def test_xlsx_text_is_text_and_numbers_are_numbers(tmp_path):
    frame = pl.DataFrame({"text": TEXTS[:-1], "score": 0.5, "day": date(2020, 1, 2)})

    write_table(frame, tmp_path / "out.xlsx")

    rows = openpyxl.load_workbook(tmp_path / "out.xlsx").active.iter_rows(min_row=2)
    kinds = {(*(cell.data_type for cell in row), row[0].hyperlink) for row in rows}
    assert kinds == {("s", "n", "d", None)}


def test_xlsx_cells_keep_their_places_types_and_formats(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook_writing, "_CELLS_PER_WRITE", 12)
    rows = [
        (None, None, None, None, None, None),
        ("<a> & b", " x", 1 / 7, True, date(1901, 2, 28), datetime(1950, 3, 4, 5, 6, 7)),
        (None, "\n", -1e-12, False, date(2100, 3, 1), datetime(2030, 12, 31, 23, 59, 59)),
    ]
    frame = pl.DataFrame(rows, ["<r>a</r>", *"bcdef"], orient="row")

    write_table(frame, tmp_path / "out.xlsx")

    # This mode trusts the extent that the sheet declares.
    book = openpyxl.load_workbook(tmp_path / "out.xlsx", read_only=True)
    cells = list(book.active.iter_rows())
    book.close()
    expected = frame.cast({"e": pl.Datetime})
    assert [tuple(c.value for c in row) for row in cells] == [(*frame.columns,), *expected.rows()]
    formats = ["@", "@", "General", "General", "yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss"]
    assert [cell.number_format for cell in cells[2]] == formats


def test_xlsx_keeps_control_characters(tmp_path):
    frame = pl.DataFrame({"text": ["a\x00b\x1f", "\ufffe", "_x005F_", "$1 &amp;"]})

    write_table(frame, tmp_path / "out.xlsx")

    assert_frame_equal(read_table(tmp_path / "out.xlsx").cells, frame)


def test_xlsx_holds_no_trace_of_when_it_was_written(tmp_path):
    for name in ["a.xlsx", "b.xlsx"]:
        write_table(pl.DataFrame({"text": TEXTS}), tmp_path / name)

    assert (tmp_path / "a.xlsx").read_bytes() == (tmp_path / "b.xlsx").read_bytes()
    with zipfile.ZipFile(tmp_path / "a.xlsx") as archive:
        assert {member.date_time[0] for member in archive.infolist()} == {1980}
        assert b">2000-01-01T" in archive.read("docProps/core.xml")


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"a": range(1_048_576)}, "1,048,575 rows"),
        ({f"c{place}": [1] for place in range(16_385)}, "16,384 columns"),
        ({"notes": ["x" * 32_768, None]}, "32,767 characters.*'notes'"),
    ],
)
def test_xlsx_refuses_what_excel_would_cut_off(tmp_path, columns, message):
    with pytest.raises(InputError, match=message):
        write_table(pl.DataFrame(columns), tmp_path / "out.xlsx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("out.doc", "ends in one of"),
        ("folder", "is a folder"),
        ("gone/out.csv", "no folder"),
        ("x" * 300 + ".csv", "too long"),
        ("folder/../in.xlsx", "overwrite the input"),
        ("soft.xlsx", "overwrite the input"),
        ("hard.xlsx", "overwrite the input"),
    ],
    ids=lambda value: value[:20],
)
def test_unusable_outputs_are_refused(tmp_path, output, message):
    (tmp_path / "folder").mkdir()
    (tmp_path / "in.xlsx").touch()
    (tmp_path / "soft.xlsx").symlink_to("in.xlsx")
    (tmp_path / "hard.xlsx").hardlink_to(tmp_path / "in.xlsx")

    with pytest.raises(InputError, match=message):
        check_output(tmp_path / output, [None, tmp_path / "in.xlsx#Sheet"])


def test_a_read_only_folder_is_refused(tmp_path, monkeypatch):
    # Permission bits do not bind root, who often runs the tests in containers.
    monkeypatch.setattr(os, "access", lambda path, mode: False)

    with pytest.raises(InputError, match="is read-only"):
        check_output(tmp_path / "out.csv", [])


def test_checking_a_usable_output_writes_nothing(tmp_path):
    for output in [None, "-", tmp_path / "out.csv"]:
        check_output(output, [tmp_path / "in.csv"])

    assert not list(tmp_path.iterdir())
