"""The dissertation's way to make a clean set dirty (Section 4.5): values slip into the title."""

from dataclasses import replace

import numpy as np
import polars as pl

from benchmarks.datasets import Dataset


def dirty(
    table: pl.DataFrame, title: str | None = None, *, chance: float = 0.5, seed: int = 0
) -> pl.DataFrame:
    """Move each value to the end of `title` with the given chance, and leave its cell empty.

    The title is by default the first column that is not `id`. The ids stay where they are.
    """
    columns = [name for name in table.columns if name != "id"]
    title = title or columns[0]
    others = [name for name in columns if name != title]
    draws = np.random.default_rng(seed).random((len(others), len(table))) < chance
    moves = {name: pl.Series(draw) for name, draw in zip(others, draws, strict=True)}
    moved = [pl.when(move).then(name) for name, move in moves.items()]
    joined = pl.concat_str(title, *moved, separator=" ", ignore_nulls=True)
    return table.with_columns(
        joined.replace("", None).alias(title),
        *(pl.when(~move).then(name).alias(name) for name, move in moves.items()),
    )


def dirtied(dataset: Dataset, *, chance: float = 0.5, seed: int = 0) -> Dataset:
    """Both tables made dirty, each by its own draws. What matches what does not change."""
    left, right = (
        None if table is None else dirty(table, chance=chance, seed=2 * seed + side)
        for side, table in enumerate((dataset.left, dataset.right))
    )
    return replace(dataset, name=f"dirtied-{dataset.name}", left=left, right=right)
