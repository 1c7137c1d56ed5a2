"""Alter a benchmark set at random, so that no family teaches one match rate, shape or schema."""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.random import Generator

from benchmarks.datasets import Dataset
from matchwell.resolving.clustering import components
from matchwell.similarity.pairs import Pairs
from matchwell.tables.reading import read_table
from matchwell.tables.schema import align

_OURS = ["id", "_side", "_entity", "_luck"]


def stacked(dataset: Dataset) -> pl.DataFrame:
    """All rows under the left table's column names, with their `_side` and `_entity`."""
    assert dataset.gold is not None
    if dataset.right is None:
        entities = dataset.gold.select("id", _entity=pl.col("cluster").rank("dense"))
        return dataset.left.join(entities, on="id", maintain_order="left").with_columns(_side=0)
    schema = align([read_table(dataset.left), read_table(dataset.right)], ids=["id", "id"])
    names = {f.right[0]: f.left[0] for f in schema.fields if f.left and f.right}
    right = dataset.right.rename(
        lambda name: names.get(name, name if name == "id" else f"{name}_2")
    )
    rows = pl.concat(
        [dataset.left.with_columns(_side=0), right.with_columns(_side=1)], how="diagonal"
    )
    first = dataset.gold["left_id"].replace_strict(dataset.left["id"], range(len(dataset.left)))
    second = dataset.gold["right_id"].replace_strict(
        right["id"], range(len(dataset.left), len(rows))
    )
    entity = components(len(rows), Pairs.of(first.to_numpy(), second.to_numpy()))
    return rows.with_columns(_entity=entity)


def _luck(rows: pl.DataFrame, draw: Generator) -> pl.Series:
    """A random number that the rows of an entity share."""
    entity = rows["_entity"].to_numpy()
    return pl.Series(draw.random(entity.max() + 1)[entity])


def _place(*within: str) -> pl.Expr:
    return pl.int_range(pl.len()).over("_entity", *within)


def _reshaped(rows: pl.DataFrame, draw: Generator) -> pl.DataFrame:
    if rows["_side"].max():
        return rows.with_columns(_side=0)
    rows = rows.with_columns(_side=draw.integers(2, size=len(rows)))
    kind = draw.choice(["1:1", "1:n", "n:n"], p=[0.45, 0.35, 0.2])
    if kind == "n:n":
        return rows
    several = pl.len().over("_entity") > 1
    rows = rows.with_columns(_side=pl.when(several).then(_place().clip(0, 1)).otherwise("_side"))
    return rows.filter(_place("_side") == 0) if kind == "1:1" else rows


def _with_fewer_matches(rows: pl.DataFrame, draw: Generator) -> pl.DataFrame:
    kept = 0 if draw.random() < 0.1 else 2 ** draw.uniform(-4.5, 0)
    whole = _luck(rows, draw) < kept
    if not rows["_side"].max():
        return rows.filter(whole | (_place() == 0))
    # Sometimes one table stays complete, as a reference list does.
    survivor = _luck(rows, draw) < draw.choice([0.5, 0.5, 0.15, 0.85])
    return rows.filter(whole | (pl.col("_side") == survivor.cast(pl.Int32)))


def _shrunk(rows: pl.DataFrame, size: int, columns: list[str], draw: Generator) -> pl.DataFrame:
    """Whole entities. A random sample loses the look-alikes, so mostly keep a sorted stretch."""
    if len(rows) <= size:
        return rows
    if draw.random() < 0.35:
        return rows.filter(_luck(rows, draw) < size / len(rows))
    text = pl.col(columns[0] if draw.random() < 0.5 else draw.choice(columns)).str.to_lowercase()
    rows = rows.sort(text.drop_nulls().first().over("_entity"), "_entity")
    stretch = np.arange(len(rows)) // max(size // 4, 5)
    chosen = draw.choice(stretch[-1] + 1, min(4, stretch[-1] + 1), replace=False)
    kept = rows.with_columns(_luck=np.isin(stretch, chosen))
    return rows.filter(kept.select(pl.col("_luck").first().over("_entity")).to_series())


def _with_other_columns(rows: pl.DataFrame, columns: list[str], draw: Generator) -> pl.DataFrame:
    def joined(names: list[str]) -> pl.Expr:
        return pl.concat_str(names, separator=" ", ignore_nulls=True).alias(names[0])

    def sometimes(most: float) -> pl.Series:
        return pl.Series(draw.random(len(rows)) < draw.uniform(0, most))

    if draw.random() < 0.25:
        dropped = [name for name in columns[1:] if draw.random() < 0.25]
        rows, columns = rows.drop(dropped), [name for name in columns if name not in dropped]
    if draw.random() < 0.2:
        rows = rows.with_columns(pl.when(~sometimes(0.4)).then(name) for name in columns[1:])
    if draw.random() < 0.1:
        for name in columns[1:]:
            moved = sometimes(0.5)
            first = pl.when(moved).then(joined([columns[0], name])).otherwise(columns[0])
            rows = rows.with_columns(first, pl.when(~moved).then(name))
    if draw.random() < 0.15:
        merged = columns[: draw.integers(1, len(columns)) + 1] if len(columns) > 1 else columns
        rows = rows.with_columns(joined(merged)).drop(merged[1:])
    return rows


def altered(dataset: Dataset, rows: pl.DataFrame, seed: int) -> Dataset:
    """A random job cut from `rows`, which are `stacked(dataset)`."""
    draw = np.random.default_rng(seed)
    columns = [name for name in rows.columns if name not in _OURS]
    was_link = dataset.right is not None
    rows = rows.sample(fraction=1, shuffle=True, seed=seed)
    if draw.random() < 0.3:
        rows = _reshaped(rows, draw)
    is_link = bool(rows["_side"].max())
    if draw.random() < 0.2:
        rows = rows.filter(_place("_side") < draw.integers(1 if is_link else 2, 5))
    if (change := draw.random()) < 0.4:
        rows = _with_fewer_matches(rows, draw)
    elif change < 0.6:
        rows = rows.filter(
            (pl.len().over("_entity") > 1) | (_luck(rows, draw) < 0.2 * draw.random())
        )
    size = draw.integers(20, 300) if draw.random() < 0.2 else int(2 ** draw.uniform(9, 12.5))
    rows = _with_other_columns(_shrunk(rows, size, columns, draw), columns, draw)

    if not (was_link and is_link):
        rows = rows.with_columns(id=pl.int_range(pl.len()).cast(pl.String))
    sides = [rows.filter(_side=side) for side in range(1 + is_link)]
    if not is_link:
        gold = rows.select("id", cluster="_entity")
    else:
        gold = sides[0].join(sides[1], on="_entity").select(left_id="id", right_id="id_right")
        if was_link:
            gold = gold.join(dataset.gold, on=["left_id", "right_id"], how="semi")
    left, *right = (side.drop("_side", "_entity") for side in sides)
    return replace(dataset, left=left, right=right[0] if right else None, gold=gold, splits=None)
