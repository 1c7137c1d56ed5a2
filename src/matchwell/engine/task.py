"""Read and check all that the user gave, before any time is spent on matching."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from matchwell.engine.model import Model
from matchwell.errors import InputError
from matchwell.matching.protocol import Labels
from matchwell.resolving.clustering import components
from matchwell.runtime import Array, report
from matchwell.similarity.job import Job
from matchwell.similarity.pairs import Pairs
from matchwell.similarity.weighing import unweighed, weigh
from matchwell.tables.ids import Answers, Ids, identify, read_labels, read_pairs
from matchwell.tables.joined import is_joined, split_joined
from matchwell.tables.reading import read_table
from matchwell.tables.records import Records, prepare
from matchwell.tables.schema import Schema, align
from matchwell.tables.table import Table


@dataclass(frozen=True)
class Task:
    job: Job
    ids: tuple[Ids, Ids]
    """Of the left and the right table; with one table, the same twice."""
    answers: Answers
    asked: tuple[Array, Array] | None = None
    """The left and right rows of the pairs that the user gave."""

    def records_of(self, left_rows: Array, right_rows: Array) -> tuple[Array, Array]:
        of_row = self.job.records.of_row
        return of_row[0][left_rows], of_row[-1][right_rows]

    @cached_property
    def labels(self) -> Labels:
        answers = self.answers
        return Labels.of(*self.records_of(answers.left, answers.right), answers.matches)

    @cached_property
    def asked_pairs(self) -> Pairs | None:
        return None if self.asked is None else Pairs.of(*self.records_of(*self.asked))


def _check_consistent(answers: Answers, ids: Ids) -> None:
    same = Pairs.of(answers.left[answers.matches], answers.right[answers.matches])
    group = components(len(ids.text), same)
    torn = np.flatnonzero(~answers.matches & (group[answers.left] == group[answers.right]))
    if len(torn):
        first, second = (ids.text[int(rows[torn[0]])] for rows in (answers.left, answers.right))
        raise InputError(
            f"The labels say that {first!r} and {second!r} differ, but also join them through "
            "pairs labelled 1. Correct one of those labels."
        )


def _rows_to_part(records: Records, answers: Answers) -> Array:
    """In one table, the identical rows that the user's answers need as records of their own."""
    record = records.of_row[0]
    left, right = record[answers.left], record[answers.right]
    group = components(len(records), Pairs.of(left[answers.matches], right[answers.matches]))
    torn = group[left[~answers.matches & (group[left] == group[right])]]
    rows = np.union1d(answers.left, answers.right)
    rows = rows[np.isin(group[record[rows]], torn) | records.blank[record[rows]]]
    return rows[records.copies[record[rows]] > 1]


def _parted(file: Table, labels: object, pairs: object) -> tuple[list[Table], object, object]:
    """The tables, labels and pairs meant by a joined file that is given as both tables."""
    files = [file] if labels is None else [file, read_table(labels, name="the labels")]
    if not is_joined(files[-1]):
        labels = files.pop()
    left, right, lines = split_joined(files)
    # The file's own labels are never read: they are what its result will be scored against.
    return [left, right], lines[1] if lines[1:] else labels, lines[0] if pairs is None else pairs


def identified(tables: list[Table], id: object, model: Model | None) -> list[Ids]:
    if id is None:
        saved = [*(model.schema.ids if model else ()), None, None]
        return [identify(t, name and t.find(name)) for t, name in zip(tables, saved, strict=False)]
    if not isinstance(id, str):
        raise InputError(f'id is {id!r}. Give a column\'s name, or two as in "left=right".')
    if len(tables) == 2 and "=" in id and not tables[0].find(id):
        return list(map(identify, tables, id.split("=", 1)))
    if len(lacking := [table for table in tables if not table.find(id)]) == len(tables) - 1 == 1:
        raise InputError(
            f"{lacking[0].name} has no column {id!r}, only {', '.join(lacking[0].cells.columns)}. "
            "If the id columns have different names, give them as LEFT=RIGHT."
        )
    return [identify(table, id) for table in tables]


def schema_for(
    tables: Sequence[Table],
    ids: Sequence[str | None],
    columns: Iterable[str],
    ignore: Iterable[str],
    model: Model | None,
) -> Schema:
    if model is None:
        return align(tables, ids=ids, columns=columns, ignore=ignore)
    if model.one_table != (len(tables) == 1):
        verb = "dedupe" if model.one_table else "link"
        raise InputError(f"This model was fitted by {verb}, and only {verb} can apply it.")
    return model.schema


def read_task(
    sources: Sequence[object],
    *,
    id: str | None = None,
    columns: Iterable[str] = (),
    ignore: Iterable[str] = (),
    labels: object = None,
    pairs: object = None,
    model: Model | None = None,
    seed: int = 0,
    weighed: bool = True,
) -> Task:
    """`sources` are one table or two. With a `model`, nothing is fitted to them.

    A task that may be planned need not be `weighed`, which takes an index of the whole table.
    """
    report("Reading")
    names = ["the table"] if len(sources) == 1 else ["the left table", "the right table"]
    tables = [read_table(source, name=name) for source, name in zip(sources, names, strict=True)]
    if len(tables) == 2 and is_joined(tables[0]) and tables[0].cells.equals(tables[1].cells):
        tables, labels, pairs = _parted(tables[0], labels, pairs)
    ids = identified(tables, id, model)
    sides = ids[0], ids[-1]
    answers = Answers.none()
    if labels is not None:
        answers = read_labels(read_table(labels, name="the labels"), *sides)
        if len(tables) == 1:
            _check_consistent(answers, ids[0])
    asked = None if pairs is None else read_pairs(read_table(pairs, name="the pairs"), *sides)

    report("Preparing")
    schema = schema_for(tables, [side.column for side in ids], columns, ignore, model)
    records = prepare(tables, schema)
    if records.one_table and len(apart := _rows_to_part(records, answers)):
        records = prepare(tables, schema, apart)
    if model is None:
        job = unweighed(records, seed)
        return Task(weigh(job) if weighed else job, sides, answers, asked)
    job = Job(records, model.field_weights, model.knots, model.frequencies, model.seed)
    return Task(job, sides, answers, asked)
