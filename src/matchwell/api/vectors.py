"""`pair_vectors`: the adapter's vectors as a table, for a classifier that runs elsewhere."""

import os
from dataclasses import fields
from typing import Any

import numpy as np
import polars as pl

from matchwell.api.frames import pair_frame
from matchwell.api.options import Names, PathLike, check_names, check_numbers
from matchwell.api.tasks import task_of
from matchwell.embeddings.pair_text import PairText
from matchwell.matching.adapter.vectoriser import Parts
from matchwell.runtime import running
from matchwell.tables.ids import read_answers
from matchwell.tables.reading import read_table
from matchwell.tables.table import as_kind
from matchwell.tables.writing import check_output, write_table


def pair_vectors(
    left: object,
    right: object = None,
    *,
    pairs: object,
    output: PathLike | None = None,
    id: str | None = None,
    columns: Names = None,
    ignore: Names = None,
    seed: int = 0,
    threads: int | None = None,
    **parts: Any,
) -> Any:
    """For each line of `pairs`: `left_id, right_id`, its `label` if it has one, and `v0, v1, ...`.

    `parts` are those of `Adapter`, from `tokenizer` to `cache`. `output` is best a Parquet file.
    """
    check_numbers(k=None, seed=seed, threads=threads)
    check_names(parts, [field.name for field in fields(Parts)], "pair_vectors")
    chosen = Parts(**parts)
    check_output(
        output, [each for each in (left, right, pairs) if isinstance(each, str | os.PathLike)]
    )
    with running(threads=threads):
        given = read_table(pairs, name="the pairs")
        task = task_of(left, right, id=id, columns=columns, ignore=ignore, pairs=pairs, seed=seed)
        labels = (
            [read_answers(given, "label").cast(pl.Int8).alias("label")]
            if given.find("label")
            else []
        )
        assert task.asked is not None
        # In one table, a pair is read the same way round as the matcher reads it.
        text = PairText.of(task.job.records, *np.sort(task.records_of(*task.asked), axis=0))
        vectors = chosen.vectoriser(task.job.records, seed).vectors(text)
    rows = pl.DataFrame(task.asked, ["left", "right"], orient="col").hstack(labels)
    names = [f"v{at}" for at in range(vectors.shape[1])]
    table = pair_frame(task, rows, with_cells=False).hstack(
        pl.from_numpy(vectors, names, orient="row")
    )
    if output is not None:
        write_table(table, output)
    return as_kind(table, task.ids[0].table.kind)
