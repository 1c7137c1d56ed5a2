import json
import os
import subprocess
import sys

import pytest

from benchmarks.generators import people
from matchwell.tables.reading import read_table
from tests.jobs import GOLD, LEFT, RIGHT


def run(*arguments, cwd=None, **env):
    command = [sys.executable, "-m", "matchwell", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=os.environ | env)


def test_demo():
    assert "Matches:" in run("demo").stdout


@pytest.mark.parametrize("suffix", ["csv", "tsv", "parquet", "xlsx", "jsonl"])
def test_link_then_evaluate_in_each_format(tmp_path, suffix):
    out = tmp_path / f"out.{suffix}"
    linked = run("link", LEFT, RIGHT, "-o", out)
    assert (linked.returncode, linked.stdout) == (0, "")
    assert all(word in linked.stderr for word in ("Compared", "Ignored", "Candidates", "Doubtful"))
    assert json.loads(run("evaluate", out, "--gold", GOLD, "--json").stdout)["f1"] > 0.95


def test_output_is_the_same_bytes_under_any_hash_seed_and_thread_count():
    first = run("link", LEFT, RIGHT, "--threads", 1, PYTHONHASHSEED="1").stdout
    assert first.startswith("left_id,right_id,score,")
    assert first == run("link", LEFT, RIGHT, "--threads", 4, PYTHONHASHSEED="2").stdout


def test_clusters_and_merged_records_are_the_same_bytes_too(tmp_path):
    people(600).left.write_csv(tmp_path / "a.csv")
    for n in "14":
        outputs = "-o", f"{n}.xlsx", "--merged", f"{n}.parquet"
        run("dedupe", "a.csv", *outputs, "--threads", n, cwd=tmp_path, PYTHONHASHSEED=n)
    for suffix in ("xlsx", "parquet"):
        assert (tmp_path / f"1.{suffix}").read_bytes() == (tmp_path / f"4.{suffix}").read_bytes()


def test_dedupe_and_block(tmp_path):
    run("dedupe", LEFT, "-o", tmp_path / "clusters.csv")
    assert (
        read_table(tmp_path / "clusters.csv").cells.drop("cluster").equals(read_table(LEFT).cells)
    )
    run("block", LEFT, RIGHT, "--k", 3, "-o", tmp_path / "pairs.csv")
    assert "recall     1.0000" in run("evaluate", tmp_path / "pairs.csv", "--gold", GOLD).stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["gone.csv", RIGHT], "no file gone.csv"),
        ([LEFT, RIGHT, "--columns", "colour"], "no column 'colour'"),
        (["twice.csv", RIGHT], "repeated ids"),
        ([LEFT, RIGHT, "--labels", "labels.csv"], "'nobody'"),
        (["out.csv", RIGHT], "overwrite the input"),
    ],
)
def test_bad_input_exits_with_2_and_leaves_the_output_alone(tmp_path, arguments, cause):
    (tmp_path / "twice.csv").write_text("id,name\n1,a\n1,b\n")
    (tmp_path / "labels.csv").write_text("left_id,right_id,label\nnobody,1,1\n")
    (tmp_path / "out.csv").write_text("earlier\n")
    failed = run("link", *arguments, "-o", "out.csv", cwd=tmp_path)
    assert failed.returncode == 2
    assert cause in failed.stderr
    assert "Traceback" not in failed.stderr
    assert (tmp_path / "out.csv").read_text() == "earlier\n"


def test_help_imports_no_heavy_library():
    code = "import sys, matchwell.cli; print({'numpy', 'polars', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
