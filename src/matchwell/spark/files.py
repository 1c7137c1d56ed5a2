"""Start Spark, and read and write files or folders of them, for the command line."""

import os
import shutil
import socket
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import unquote, urlsplit

import polars as pl
from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

from matchwell.errors import InputError
from matchwell.spark.frames import as_data_frame
from matchwell.spark.loading import blocks
from matchwell.spark.result import SparkResult
from matchwell.spark.verbs import on_spark, plain_errors
from matchwell.tables.reading import read_table
from matchwell.tables.writing import write_table


def _first_line(error: Exception) -> str:
    cause = getattr(error, "java_exception", None)
    return str(cause.toString() if cause else error).strip().splitlines()[0]


def _check_reachable(master: str) -> None:
    """Spark itself would try for a minute, and then fail in the middle of something else."""
    reason: Exception | None = None
    for place in master.removeprefix("spark://").split(","):
        try:
            host = urlsplit(f"//{place}")
            socket.create_connection((host.hostname, host.port or 7077), timeout=10).close()
            return
        except (OSError, ValueError) as error:
            reason = error
    raise InputError(
        f"Cannot reach the Spark master {master}: {reason}. Check the address and that the "
        "cluster is up, or try local[*]."
    )


@contextmanager
def session(master: str) -> Iterator[SparkSession]:
    home = os.environ.get("JAVA_HOME")
    if not shutil.which(Path(home, "bin", "java") if home else "java"):
        raise InputError(
            "Spark needs Java 17 or newer, and there is no java program on the PATH or under "
            "JAVA_HOME. Install one, for example with: apt-get install default-jre-headless"
        )
    # Only Arrow passes between Spark and us.
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
    if master.startswith("spark://"):
        _check_reachable(master)
    settings = {"spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false"}
    settings |= {"spark.log.level": "OFF", "spark.executorEnv.POLARS_MAX_THREADS": "1"}
    if master.startswith("local"):
        # All is on this machine, and nothing should listen to others.
        os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        os.environ["SPARK_LOCAL_HOSTNAME"] = "localhost"
        settings |= {"spark.driver.host": "127.0.0.1"}
    try:
        builder = SparkSession.builder.master(master).appName("matchwell")
        spark = builder.config(map=dict(settings)).getOrCreate()
    except (Py4JError, PySparkException, OSError) as error:
        raise InputError(
            f"Cannot start Spark with the master {master!r}: {_first_line(error)} "
            "Check the address and that the cluster is up, or try local[*]."
        ) from error
    try:
        yield spark
    finally:
        spark.stop()


def _read_file(path: str, content: bytes) -> pl.DataFrame:
    with TemporaryDirectory() as folder:
        (file := Path(folder, PurePosixPath(path).name)).write_bytes(content)
        return read_table(file).original


def _in_order(columns: list[str], path: str, content: bytes) -> pl.DataFrame:
    table = read_table(_read_file(path, content), name=PurePosixPath(path).name)
    if table.cells.width != len(columns):
        raise InputError(
            f"{table.name} has other columns than the first file: {', '.join(columns)}."
        )
    return pl.DataFrame([table.cells[table.column(name)].alias(name) for name in columns])


def read(spark: SparkSession, path: str) -> DataFrame:
    """Parquet is split by Spark. Any other file is read whole by one task, as on one machine."""
    try:
        files = spark.read.format("binaryFile").load(path)
        if not (names := sorted(map(unquote, files.inputFiles()))):
            raise InputError(f"There are no files in {path}.")
        if names[0].lower().endswith(".parquet"):
            return spark.read.parquet(path)
    except PySparkException as error:
        raise InputError(f"Cannot read {path}: {_first_line(error)}") from error
    load = spark.sparkContext.binaryFiles
    columns = load(names[0]).map(lambda file: _read_file(*file).clear()).collect()[0]
    # One partition a file keeps the rows in the order of the files' names.
    contents = spark.sparkContext.union([load(name) for name in names])
    return as_data_frame(contents.map(lambda file: _in_order(columns.columns, *file)), columns)


def write(result: SparkResult, output: Path | None) -> None:
    """One file is put together through this machine's disk, a block at a time."""
    with TemporaryDirectory() as folder:
        parts = [Path(folder, "0.arrow")]
        result.columns.write_ipc(parts[0])
        for block in blocks(result.in_order()).toLocalIterator():
            parts.append(Path(folder, f"{len(parts)}.arrow"))
            block.cast(result.columns.schema).write_ipc(parts[-1])
        write_table(pl.concat([pl.read_ipc(part) for part in parts]), output)


def run(
    master: str, verb: str, arguments: dict[str, Any], output: Path | None, is_folder: bool
) -> str:
    """Run a command, and return its summary."""
    with session(master) as spark, plain_errors():
        for name in {"left", "right", "table"}.intersection(arguments):
            if arguments[name] is not None:
                arguments[name] = read(spark, address(arguments[name]))
        result = on_spark(verb, arguments)
        if not is_folder:
            write(result, output)
            return result.summary
        try:
            result.table.write.parquet(address(output))
        except PySparkException as error:
            raise InputError(f"Cannot write {output}: {_first_line(error)}") from error
        return result.summary


def address(path: Path | None) -> str:
    """A path turns s3a://bucket into s3a:/bucket."""
    assert path
    scheme, *rest = path.parts
    if len(scheme) > 2 and scheme.endswith(":"):
        return f"{scheme}//{'/' * (scheme == 'file:')}{'/'.join(rest)}"
    return str(path.absolute())
