"""Outputs, labels and models under real kills, a full disk and careless paths."""

import os
import signal
import subprocess
import sys

import polars as pl
import pytest
from typer.testing import CliRunner

import matchwell
from matchwell.cli import app
from matchwell.tables.ids import identify
from matchwell.tables.label_file import LabelFile
from matchwell.tables.reading import read_table
from matchwell.tables.writing import write_table
from tests.jobs import LEFT, RIGHT

# It stalls at the last moment: when the new file is about to take the place of the old one.
WRITER = """
import resource, signal, sys
import numpy as np
from matchwell import InputError, storage
from matchwell.tables.ids import identify
from matchwell.tables.label_file import LabelFile
from matchwell.tables.reading import read_table
what, fault, table = sys.argv[1:]
ids = identify(read_table(table))
signal.signal(signal.SIGINT, signal.default_int_handler)
if fault == "full":
    resource.setrlimit(resource.RLIMIT_FSIZE, (40, 40))
else:
    def stall(event, arguments):
        if event == "os.rename" and str(arguments[1]).endswith((".json", ".csv")):
            print("writing", flush=True)
            sys.stdin.read()
    sys.addaudithook(stall)
try:
    if what == "labels":
        LabelFile("labels.csv", ids, ids).append(2, 3, False)
    else:
        storage.save("model", "model", {"weights": np.ones(9)})
except InputError as error:
    print(error)
"""


@pytest.mark.parametrize("what", ["labels", "model"])
@pytest.mark.parametrize("fault", ["SIGKILL", "SIGINT", "full"])
def test_labels_and_models_outlive_a_fault(tmp_path, what, fault):
    ids = identify(read_table(LEFT))
    LabelFile(tmp_path / "labels.csv", ids, ids).append(0, 1, True)
    matchwell.link(LEFT, RIGHT, save_model=tmp_path / "model")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    command = [sys.executable, "-B", "-c", WRITER, what, fault, LEFT]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}

    with subprocess.Popen(command, cwd=tmp_path, **pipes) as writer:
        said = writer.stdout.readline()
        if fault == "full":
            assert "File too large" in said
        else:
            writer.send_signal(getattr(signal, fault))
            assert writer.wait() == -getattr(signal, fault)

    assert {path: path.read_bytes() for path in before} == before
    assert not matchwell.Model.load(tmp_path / "model").one_table


def invoke(line):
    return CliRunner().invoke(app, line.split())


@pytest.mark.parametrize(
    "line",
    [
        "link a.csv b.csv -o sub/../b.csv",
        "link a.csv b.csv --labels l.csv -o soft.csv",
        "link a.csv b.csv --pairs hard.csv -o l.csv",
        "link a.csv b.csv --gold l.csv --report r.html -o ./l.csv",
        "link a.csv b.csv --model sub --save-model sub/.",
        "link a.csv b.csv --save-model new.csv -o new.csv",
        "dedupe a.csv --merged a.csv",
        "dedupe a.csv --merged new.csv -o sub/../new.csv",
        "merge soft.csv -o hard.csv",
        "block a.csv --labels l.csv -o l.csv",
        "debug a.csv --pairs l.csv -o l.csv",
        "label a.csv --labels a.csv --terminal",
        "label a.csv --labels l.csv --oracle soft.csv",
        "label a.csv --labels l.csv --pairs hard.csv --terminal",
    ],
)
def test_an_output_is_never_an_input_or_another_output(tmp_path, monkeypatch, line):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sub").mkdir()
    for name in ("a.csv", "b.csv", "l.csv"):
        (tmp_path / name).write_text("id,name\n1,Ann\n")
    (tmp_path / "soft.csv").symlink_to("l.csv")
    os.link("l.csv", "hard.csv")

    message = str(invoke(line).exception)

    assert "would overwrite the input" in message or "Two outputs" in message
    assert [path.read_text() for path in tmp_path.glob("*.*")] == ["id,name\n1,Ann\n"] * 5


def test_merging_and_lookup_on_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").write_text("id,name\n01,Ann Lee\n02,Bo Chan\n03,Ann Lee.\n")
    (tmp_path / "b.csv").write_text("id,name\nx,Bo Chan\n")
    invoke("dedupe a.csv -o clusters.csv --merged m.csv --keep name=longest")
    merged = "id,name,cluster,cluster_size,name_from_id\n01,Ann Lee.,0,2,03\n02,Bo Chan,1,1,02\n"
    assert (tmp_path / "m.csv").read_text() == merged
    assert invoke("merge clusters.csv --keep name=longest").stdout == merged
    invoke("link a.csv b.csv --lookup -o lookup.xlsx")
    assert read_table("lookup.xlsx").cells["right_id"].to_list() == [None, "x", None]


def test_parquet_bytes_do_not_depend_on_how_threads_cut_the_rows(tmp_path):
    whole = pl.select(n=pl.int_range(300_000))
    write_table(whole, tmp_path / "a.parquet")
    write_table(pl.concat(whole.iter_slices(70_001), rechunk=False), tmp_path / "b.parquet")
    assert (tmp_path / "a.parquet").read_bytes() == (tmp_path / "b.parquet").read_bytes()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("last", ['"é, ü"', 'é 12" ü'])
def test_what_is_odd_may_come_late_in_a_large_file(tmp_path, encoding, last):
    text = "Title\n\nid,name\n" + '1,"Lee, A"\n' * 120_000 + f"2,{last}\n3,b"
    (tmp_path / "a.csv").write_bytes(text.encode(encoding))
    rows = read_table(tmp_path / "a.csv").cells
    assert (len(rows), rows.tail(2).rows()) == (120_002, [("2", last.strip('"')), ("3", "b")])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a," * 10**6, "over the limit of 16,384"),
        ("id,name\n1,é\n".encode() + b"2,b\n" * 10**5 + b"3,\xe9\n", "or mixes them"),
    ],
    ids=["wide", "mixed"],
)
def test_files_beyond_reading_are_refused(tmp_path, content, message):
    (tmp_path / "a.csv").write_bytes(content)
    with pytest.raises(matchwell.InputError, match=message):
        read_table(tmp_path / "a.csv")
