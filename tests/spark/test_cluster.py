"""Real Spark: two executor processes, on loopback."""

import datetime
import os
import socket
import subprocess
import sys

import polars as pl
import psutil
import pytest

import matchwell
from benchmarks.generators.large import people
from matchwell.engine import planning
from matchwell.runtime import running
from matchwell.spark import files
from tests.jobs import LEFT, RIGHT, linked, partition

CLUSTER = "local-cluster[2,1,1024]"


@pytest.fixture(scope="module")
def spark():
    with files.session(CLUSTER) as session:
        yield session


def executors():
    children = psutil.Process().children(recursive=True)
    return [
        child
        for child in children
        if child.status() != psutil.STATUS_ZOMBIE and "ExecutorBackend" in " ".join(child.cmdline())
    ]


def test_an_executor_killed_in_mid_run_changes_nothing(spark, monkeypatch, tmp_path):
    monkeypatch.setattr(planning, "LARGE", 2_000)
    table = (
        people(3_000, seed=8)
        .left.with_columns(
            pl.col("id").cast(pl.Int32),
            pl.col("dob").str.to_date(),
            seen=datetime.datetime(2024, 1, 2, 3),
            changed=datetime.datetime(2024, 1, 2, 3, tzinfo=datetime.UTC),
            owed=pl.lit("1.50").cast(pl.Decimal(8, 2)),
            tags=pl.lit(["a", "b"]),
            active=True,
        )
        .rename({"city": "address.city"})
    )
    table.write_parquet(tmp_path / "people.parquet")
    frame, killed = spark.read.parquet(str(tmp_path / "people.parquet")).repartition(3), []

    def kill(stage, done, total):
        if stage == "Resolving":
            killed.extend(executors())
            killed[0].kill()

    with running(progress=kill):
        result = matchwell.dedupe(frame)
    assert len(killed) == 2
    assert result.clusters.drop("cluster").schema.simpleString() == frame.schema.simpleString()
    found = pl.from_arrow(result.clusters.toArrow()).sort("id")
    found = found.with_columns(pl.col("changed").dt.convert_time_zone("UTC"))
    assert found.drop("cluster").equals(table)
    assert partition(type("Found", (), {"table": found})) == partition(matchwell.dedupe(table))

    for process in psutil.Process().children(recursive=True):
        if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            for connection in process.net_connections():
                assert connection.laddr.ip.removeprefix("::ffff:") in ("127.0.0.1", "::1")


def test_a_folder_of_files_is_linked_into_one_file(spark, tmp_path):
    left = pl.read_csv(LEFT, infer_schema=False)
    (tmp_path / "left").mkdir()
    left[:30].write_csv(tmp_path / "left" / "a part.csv")
    left[30:].select(reversed(left.columns)).write_csv(tmp_path / "left" / "b.csv", separator=";")
    result = matchwell.link(*(files.read(spark, str(path)) for path in (tmp_path / "left", RIGHT)))
    files.write(result, tmp_path / "out.csv")
    found, expected = (
        pl.read_csv(tmp_path / "out.csv", infer_schema=False),
        matchwell.link(LEFT, RIGHT),
    )
    assert found.drop("score").equals(expected.table.drop("score"))
    assert len(linked(expected)) > 20


def test_a_bad_file_in_an_executor_is_named(spark, tmp_path):
    (tmp_path / "empty.csv").write_text("\n")
    with pytest.raises(matchwell.InputError, match=r"empty\.csv is empty"), files.plain_errors():
        files.read(spark, str(tmp_path / "empty.csv"))


def run(*arguments, **environment):
    command = [sys.executable, "-m", "matchwell", "dedupe", LEFT, *arguments]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)


def test_a_missing_java_is_named(tmp_path):
    done = run("--spark", CLUSTER, JAVA_HOME=str(tmp_path))
    assert done.returncode == 2
    assert "Spark needs Java" in done.stderr


def test_an_unreachable_master_is_named(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # Ours, and not listening.
        done = run(
            "--spark", f"spark://127.0.0.1:{closed.getsockname()[1]}", "-o", tmp_path / "out"
        )
    assert done.returncode == 2
    assert "Cannot reach the Spark master" in done.stderr
    assert "Traceback" not in done.stderr
