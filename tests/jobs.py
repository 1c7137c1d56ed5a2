"""Small jobs for tests."""

from pathlib import Path

import polars as pl

import matchwell
from matchwell.engine.task import read_task

EXAMPLE = Path(matchwell.__file__).parent / "example"
LEFT, RIGHT, GOLD = (EXAMPLE / f"{name}.csv" for name in ("left", "right", "matches"))


def text_table(path):
    return pl.read_csv(path, infer_schema=False)


def job_of(*tables):
    return read_task([pl.DataFrame(table) for table in tables]).job


def linked(result):
    table = result.table
    return set((table.filter("match") if "match" in table.columns else table)[:, :2].rows())


def partition(result, key="id"):
    groups = result.table.group_by("cluster").agg(key)[key]
    return {frozenset(group) for group in groups}
