"""Precision, recall and F1 over pairs, whether a result or its gold is pairs or clusters."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from matchwell.api.results import Result
from matchwell.errors import InputError
from matchwell.tables.ids import identify, pair_columns, read_answers
from matchwell.tables.reading import read_table
from matchwell.tables.table import Table

_PAIR = ["left", "right"]


@dataclass(frozen=True)
class Evaluation:
    found: int
    """Pairs that the result calls matches, or offers as candidates."""
    gold: int
    correct: int
    possible: int | None = None
    """For candidates only: all the pairs that there are."""

    @property
    def precision(self) -> float:
        return self.correct / self.found if self.found else 1.0

    @property
    def recall(self) -> float:
        return self.correct / self.gold if self.gold else 1.0

    @property
    def f1(self) -> float:
        return 2 * self.correct / (self.found + self.gold) if self.found + self.gold else 1.0

    @property
    def size_ratio(self) -> float | None:
        return None if self.possible is None else self.found / max(self.possible, 1)

    def figures(self) -> dict[str, float]:
        counts = {"found": self.found, "gold": self.gold, "correct": self.correct}
        shares = {"precision": self.precision, "recall": self.recall, "f1": self.f1}
        return (
            shares | ({} if self.size_ratio is None else {"size_ratio": self.size_ratio}) | counts
        )

    def __str__(self) -> str:
        formats = dict.fromkeys(("precision", "recall", "f1"), ".4f") | {"size_ratio": ".4g"}
        figures = self.figures().items()
        return "\n".join(f"{name:<11}{figure:{formats.get(name, '')}}" for name, figure in figures)


def _read(table: Table, id: str | None, verdict: str) -> pl.DataFrame:
    """`id, cluster`, or `left, right, yes`, where `yes` is the `verdict` column if there is one."""
    if names := pair_columns(table):
        left, right = (table.cells[name].str.strip_chars() for name in names)
        yes = read_answers(table, verdict) if table.find(verdict) else True
        return pl.DataFrame({"left": left, "right": right}).with_columns(yes=yes).drop_nulls()
    if not table.find("cluster"):
        raise InputError(
            f"{table.name} holds neither pairs nor clusters. It needs the columns left_id and "
            f"right_id, or cluster; it has {', '.join(table.cells.columns)}."
        )
    ids = identify(table, id if id and table.find(id) else None)
    return pl.DataFrame({"id": ids.text, "cluster": table.cells[table.column("cluster")]})


def _pairs_within(clusters: pl.DataFrame, *by: str) -> int:
    sizes = clusters.drop_nulls().group_by(*by).len()["len"].cast(pl.Int64)
    return int((sizes * (sizes - 1) // 2).sum())


def _together(pairs: pl.DataFrame, clusters: pl.DataFrame) -> int:
    """How many of the pairs lie in one cluster."""
    for side in _PAIR:
        pairs = pairs.join(clusters.rename({"id": side, "cluster": f"{side}_cluster"}), on=side)
    return len(pairs.filter(pl.col("left_cluster") == pl.col("right_cluster")))


def _distinct(pairs: pl.DataFrame, one_table: bool) -> pl.DataFrame:
    if one_table:
        ordered = {"left": pl.min_horizontal(_PAIR), "right": pl.max_horizontal(_PAIR)}
        pairs = pairs.with_columns(**ordered).filter(pl.col("left") != pl.col("right"))
    return pairs.unique()


def _ids(frame: pl.DataFrame) -> pl.Series:
    return frame["id"] if "id" in frame.columns else pl.concat([frame["left"], frame["right"]])


def _possible(found: pl.DataFrame, gold: pl.DataFrame, sizes: list[int], one_table: bool) -> int:
    if one_table:
        rows = sizes[0] if sizes else pl.concat([_ids(found), _ids(gold)]).n_unique()
        return rows * (rows - 1) // 2
    left, right = sizes or (pl.concat([found[side], gold[side]]).n_unique() for side in _PAIR)
    return left * right


def evaluate(
    result: object, gold: object, *, id: str | None = None, tables: Sequence[object] = ()
) -> Evaluation:
    """Score a result of `link`, `dedupe` or `block`, or a table or file like one, against `gold`.

    Gold is `left_id, right_id` or `id, cluster`. With a `label` column it is taken to be
    incomplete, and only its pairs count. Pairs without a `score` are candidates, whose size ratio
    needs the input `tables`; without them it goes by the ids seen, and so is an upper bound.
    """
    if len(tables) > 2:
        raise InputError(f"There are {len(tables)} input tables. Give one or two.")
    if isinstance(result, Result):
        id, result = id or result.scored.task.ids[0].column, result.table
    ours, theirs = read_table(result, name="the result"), read_table(gold, name="the gold")
    found, truth = _read(ours, id, "match"), _read(theirs, id, "label")
    found_clusters, gold_clusters = "id" in found.columns, "id" in truth.columns
    comparable = _ids(found).is_in(_ids(truth).implode()).any() or not (len(found) and len(truth))
    if not comparable and (found_clusters or gold_clusters):
        raise InputError(f"{ours.name} and {theirs.name} have no id in common. Name the id column.")
    one_table = found_clusters or gold_clusters or len(tables) == 1
    found = found if found_clusters else _distinct(found.filter("yes").drop("yes"), one_table)
    truth = truth if gold_clusters else _distinct(truth, one_table)

    def among(pairs: pl.DataFrame, others: pl.DataFrame) -> int:
        if "id" in others.columns:
            return _together(pairs, others)
        return len(pairs.join(others, on=_PAIR, how="semi"))

    count = _pairs_within(found, "cluster") if found_clusters else len(found)
    if not gold_clusters:
        count = among(truth, found) if theirs.find("label") else count
        gold_count, correct = int(truth["yes"].sum()), among(truth.filter("yes"), found)
    elif found_clusters:
        both = found.join(truth, on="id")
        gold_count, correct = (
            _pairs_within(truth, "cluster"),
            _pairs_within(both, "cluster", "cluster_right"),
        )
    else:
        gold_count, correct = _pairs_within(truth, "cluster"), among(found, truth)
    if found_clusters or ours.find("score") or ours.find("match"):
        return Evaluation(count, gold_count, correct)
    sizes = [read_table(table).cells.height for table in tables]
    return Evaluation(count, gold_count, correct, _possible(found, truth, sizes, one_table))
