import csv
import io
import subprocess
import sys

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from matchwell.errors import InputError
from matchwell.tables.reading import read_table

HEADER = ("id", "name", "price")
ROWS = [("007", "José Müller", "1,50"), ("1" * 40, "NA", None), ("3.10", 'a "b"; c', "null")]


def saved(separator=",", ending="\n", rows=(HEADER, *ROWS), **options):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=ending, **options).writerows(rows)
    return text.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        cells = read_table(path).cells
        assert set(cells.dtypes) == {pl.String}
        return [tuple(cells.columns), *cells.rows()]

    return read


AS_PEOPLE_SAVE = {
    "clean": saved(),
    "semicolons": saved(";"),
    "tabs": saved("\t"),
    "pipes": saved("|"),
    "declared separator": "sep=;\r\n" + saved(";", "\r\n"),
    "crlf": saved(ending="\r\n"),
    "cr": saved(ending="\r"),
    "cr cr lf": saved(ending="\r\r\n"),
    "no last line break": saved().rstrip(),
    "all quoted": saved(quoting=csv.QUOTE_ALL),
    "bom": saved(quoting=csv.QUOTE_ALL).encode("utf-8-sig"),
    "windows-1252": saved().encode("cp1252"),
    "utf-16": saved("\t", "\r\n").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + saved()).encode("utf-16-be"),
    "title": "Customers\n" + saved(),
    "titles and a gap": "Customers, May\nExported today\n\n" + saved(";"),
    "padded title": "Customers,,\n,,\n" + saved(),
    "title of two cells": "Customers\nExported,2024-05-01\n\n" + saved(),
    "groups above the header": ",Details,\n" + saved(),
    "empty rows": "\n" + saved(ending="\n\n") + ",,\n  \n",
    "padded header": saved(rows=[(" id", "name\xa0", " price "), *ROWS]),
    "empty last columns": saved(ending=",,\n"),
    "separator ends data rows": saved(rows=[HEADER]) + saved(ending=",\n", rows=ROWS),
    "short row": saved().replace("NA,", "NA"),
}


@pytest.mark.parametrize("way", AS_PEOPLE_SAVE)
def test_files_as_people_save_them_read_like_clean_ones(read, way):
    assert read(AS_PEOPLE_SAVE[way]) == [HEADER, *ROWS]


@pytest.mark.parametrize("name", ["a.CSV", "a.txt", "a.Tsv", "a [1]*.csv", "a.xlsx#b.csv"])
def test_file_names(read, name):
    assert read(saved("\t"), name) == [HEADER, *ROWS]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("cell", ["é", "Ø", "½ €5 ™ ©®", "ÿþ¤¦§", "ÀÁÂÃÄÅÆ", "’s"])
def test_short_western_files_are_never_misread(read, cell, encoding):
    assert read(f"a\n{cell}\n".encode(encoding)) == [("a",), (cell,)]


@pytest.mark.parametrize(
    "cell", ['12" pizza', '"Big" Joe', '"Big" "Joe"', 'a""b', '"The "Big" one"', " padded "]
)
def test_stray_quotes_and_spaces_stay_as_typed(read, cell):
    text = f'id,name\r\n1,{cell}\r\n2,"x,\r\ny"\r\n3,{cell}\r\n'
    assert read(text)[1:] == [("1", cell), ("2", "x,\r\ny"), ("3", cell)]


def test_a_space_after_every_separator_is_part_of_it(read):
    text = 'name, id\n"Lee, Ann", 1\nBo, "2, 3"\n'
    assert read(text) == [("name", "id"), ("Lee, Ann", "1"), ("Bo", "2, 3")]


def test_a_nul_that_pads_a_cell_is_kept(read):
    assert read("id,name\n1,Ann\0\n")[1] == ("1", "Ann\0")


def test_a_record_under_a_header_with_gaps_is_not_a_second_header(read):
    assert read("name,,,town\nAnn,a,b,Ely\nBo,c,d,Rye\n")[1] == ("Ann", "a", "b", "Ely")


def test_lists_inside_cells_are_not_taken_for_columns(read):
    assert read("id,authors\n" + "1,a;b;c;d\n" * 50)[:2] == [("id", "authors"), ("1", "a;b;c;d")]


def test_repeated_and_empty_headers_get_names(read):
    names = ("column_1", "tel", "tel_3", "tel_2", "column_5")
    assert read(",tel,tel,tel_2,\n0,1,2,3,4\n") == [names, tuple("01234")]


def test_a_header_that_lacks_names_is_not_a_title(read):
    assert read("name,\nAnn,1\nBo,2\n") == [("name", "column_2"), ("Ann", "1"), ("Bo", "2")]


def test_one_column_keeps_its_commas_and_its_explicitly_empty_records(read):
    text = 'name\nLee, Ann\n\n""\n"Ng, Bo"\nCy; Di\nEd\n'
    assert read(text) == [("name",), ("Lee, Ann",), (None,), ("Ng, Bo",), ("Cy; Di",), ("Ed",)]


def test_a_list_of_surnames_and_forenames_is_one_column(read):
    assert read("name\nLee, Ann\nNg, Bo\n") == [("name",), ("Lee, Ann",), ("Ng, Bo",)]


def test_a_header_alone_is_a_table_without_rows(read):
    assert read("id;name") == [("id", "name")]


def test_names_that_polars_takes_for_patterns(read):
    assert read("*,^a.*$,ab\n1,,3\n,,\n") == [("*", "^a.*$_", "ab"), ("1", None, "3")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "a.csv is empty"),
        ("a.csv", "\n,,\n", "a.csv is empty"),
        ("a.csv", 'id,name\n1,"a\nb"\n2,Lee, Ann\n3,c\n', "line 4: '2,Lee, Ann' has more cells"),
        ("a.csv", "id,name\n1,Lee, Ann\n", "line 2: '1,Lee, Ann' has more cells"),
        ("a.csv", "id,name\n" + "1,a\n" * 9000 + "2,b,,c", "line 9002: '2,b,,c' has more cells"),
        ("a.csv", 'id,name\n1,a\n2,"Lee, A', "line 3: .* no closing quote"),
        ("a.csv", b"PK\x03\x04\x00\x00", "not text"),
        ("a.csv", "id,name\n".encode("utf-16-le"), "Save it again as UTF-8"),
        ("a.jsonl", "", "is empty"),
        ("a.jsonl", '{"a": 1}\n\n{"a": \n', "line 3: .* not valid JSON"),
        ("a.jsonl", '[{"a": 1}]', "line 1: .* not a JSON object"),
        ("a.jsonl", '{"a": "\\ud83d"}', "half of a character"),
        ("a.parquet", "id,name\n", "not a readable Parquet file"),
        ("a.parquet", "", "not a readable Parquet file"),
        ("a.xlsx", "id,name\n", "not a readable xlsx workbook"),
        ("a.xls", "id,name\n", r"ends in one of: \.csv"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_bad_files_are_refused_with_the_cause(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


def test_missing_files_and_folders_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"no file .*gone\.csv"):
        read_table(tmp_path / "gone.csv")
    with pytest.raises(InputError, match="directory"):
        read_table(tmp_path)


def test_json_values_come_back_as_written(read):
    text = (
        f'{{"id": {"9" * 40}, "price": 1.50, "tags": [1.10, "é", {{"a": null}}]}}\r\n\r\n'
        '{"id": "007", "price": NaN, "ok": true, "tags": "a\u2028b"}\n{}\n'
        '{"id": 1e3, "price": ""}'
    )
    assert read(text, "a.ndjson") == [
        ("id", "price", "tags", "ok"),
        ("9" * 40, "1.50", '[1.10, "é", {"a": null}]', None),
        ("007", None, "a\u2028b", "true"),
        ("1e3", None, None, None),
    ]


def test_json_keys_may_first_appear_far_down(read):
    text = '{"b": 1}\n' * 2_000 + "\n" * 4_000 + '{"": "x", "a": "y", "b": 2}'
    assert read(text, "a.jsonl") == [
        ("b", "column_2", "a"),
        *[("1", None, None)] * 2_000,
        ("2", "x", "y"),
    ]
    with pytest.raises(InputError, match="line 6002: "):
        read(text + "\n{", "a.jsonl")


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    rows=st.lists(st.tuples(*[st.text('ab1é ,;|\t"\n\r\\', max_size=6)] * 2), max_size=6),
    separator=st.sampled_from(",;\t|"),
)
def test_any_well_formed_file_reads_back(tmp_path_factory, rows, separator):
    rows = [(f"r{number}", *row) for number, row in enumerate(rows)]
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(saved(separator, "\r\n", [HEADER, *rows]).encode())

    assert read_table(path).cells.fill_null("").rows() == rows


def test_reading_and_writing_csv_imports_no_heavy_library(tmp_path):
    (tmp_path / "a.csv").write_text(saved(), encoding="utf-8")
    script = (
        "import sys; from matchwell.tables import reading, writing;"
        "writing.write_table(reading.read_table('a.csv').original, 'b.csv');"
        "print({'pandas', 'pyarrow', 'fastexcel', 'xlsxwriter'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).strip() == b"set()"
