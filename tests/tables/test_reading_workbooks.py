from datetime import date, datetime, time

import openpyxl
import pytest

from matchwell.errors import InputError
from matchwell.tables.reading import read_table


@pytest.fixture
def workbook(tmp_path):
    def save(hidden=(), **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            sheet.sheet_state = "hidden" if name in hidden else "visible"
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


def test_each_cell_is_spelled_by_its_own_type(workbook):
    spellings = [
        (7, "7"),
        ("007", "007"),
        ("1.50", "1.50"),
        ("1" * 40, "1" * 40),
        (123456789012345, "123456789012345"),
        (0.1 + 0.2, "0.3"),
        (51.123456789012, "51.123456789012"),
        (1e-12, "1e-12"),
        (True, "true"),
        ("NA", "NA"),
        ("null", "null"),
        (date(2020, 1, 2), "2020-01-02"),
        (datetime(2020, 1, 2, 3, 4, 5), "2020-01-02 03:04:05"),
        (time(3, 4), "03:04:00"),
        ("2020-01-02 00:00:00", "2020-01-02 00:00:00"),
        (" a\nb ", " a\nb "),
    ]
    path = workbook(Data=[["value"], *([value] for value, _ in spellings)])

    assert read_table(path).cells["value"].to_list() == [text for _, text in spellings]


def test_titles_margins_and_empty_rows_are_dropped(workbook):
    rows = [["Customers"], [], [None, " id", "tel", "tel"], [None, 1, "a", "b"], [], [None, 2, "c"]]

    cells = read_table(workbook(Data=rows)).cells

    assert cells.columns == ["id", "tel", "tel_2"]
    assert cells.rows() == [("1", "a", "b"), ("2", "c", None)]


def test_empty_and_hidden_sheets_need_no_choice(workbook):
    path = workbook(Blank=[], Data=[["a"], [1]], Lists=[["b"], [2]], hidden=["Lists"])

    assert read_table(path).cells.to_dicts() == [{"a": "1"}]


def test_one_of_several_sheets_must_be_chosen(workbook):
    path = workbook(Ours=[["a"], [1]], Theirs=[["b"], [2]])

    assert read_table(path, sheet="theirs").cells.columns == ["b"]
    chosen = read_table(f"{path}#Ours", sheet="Theirs")
    assert (chosen.name, chosen.path, chosen.cells.columns) == ("book.xlsx#Ours", path, ["a"])
    with pytest.raises(InputError, match=r"'Ours', 'Theirs'.*book\.xlsx#Ours"):
        read_table(path)
    with pytest.raises(InputError, match=r"no sheet 'Mine'.*'Ours', 'Theirs'"):
        read_table(path, sheet="Mine")


def test_a_header_alone_is_a_table_and_nothing_is_not(workbook):
    assert read_table(workbook(Data=[["id", "name"]])).cells.shape == (0, 2)
    with pytest.raises(InputError, match="is empty"):
        read_table(workbook(Data=[]))
