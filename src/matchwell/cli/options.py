"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

_FORMATS = "CSV, TSV, Parquet, xlsx or JSON Lines."

Left = Annotated[Path, Argument(help=f"The first table: {_FORMATS}")]
Right = Annotated[Path, Argument(help="The second table.")]
MaybeRight = Annotated[Path | None, Argument(help="The second table, if there is one.")]
OneTable = Annotated[Path, Argument(help=f"The table: {_FORMATS}")]
Output = Annotated[
    Path | None,
    Option("--output", "-o", help="Where to write, in its extension's format. Default: stdout."),
]
Id = Annotated[
    str | None,
    Option(
        metavar="COL",
        help="The id column (or LEFT=RIGHT). Default: one called id, else the row number from 0.",
    ),
]
Columns = Annotated[
    list[str] | None,
    Option(metavar="COLS", help="Compare only these, as in name,city or title=name."),
]
Ignore = Annotated[list[str] | None, Option(metavar="COLS", help="Never compare these.")]
Labels = Annotated[
    Path | None, Option(help="Known answers, as left_id,right_id,label with 1 or 0.")
]
GivenPairs = Annotated[Path | None, Option(help="Decide exactly these left_id,right_id pairs.")]
K = Annotated[
    int | None,
    Option("--k", help="Candidates per row of the smaller table. Default: chosen from the data."),
]
Blocker = Annotated[
    list[str] | None,
    Option(
        metavar="NAME",
        help="topk (default), learned, or with the deep extra: average, sif, pca, autoencoder, "
        "seq2seq, ctt, hybrid, deeper, transformer. Repeat for a union.",
    ),
]
Rule = Annotated[
    list[str] | None,
    Option(metavar="EXPR", help="A hand-written blocking rule; repeat for a union."),
]
Matcher = Annotated[
    str,
    Option(
        metavar="NAME",
        help="boosted; or with labels magellan, sif, rnn, attention, hybrid, adapter or "
        "transformer. Options follow a colon, as in adapter:embedder=minilm,budget=120.",
    ),
]
Prior = Annotated[
    str | None,
    Option(metavar="PATH", help="The pre-trained model, or none. Default: the one built in."),
]
Cardinality = Annotated[
    str, Option(help="auto, 1:1, n:1 (each left row has one match at most), 1:n or n:n.")
]
Threshold = Annotated[
    float | None, Option(help="The least score of a match. Default: chosen from the scores.")
]
Model = Annotated[Path | None, Option(metavar="DIR", help="Apply a saved model; fit nothing.")]
AllowPickle = Annotated[
    bool,
    Option(
        "--allow-pickle",
        help="Open a model that holds a pickle, which can run any code. Only for models you trust.",
    ),
]
SaveModel = Annotated[Path | None, Option(metavar="DIR", help="Keep the model in this folder.")]
Report = Annotated[Path | None, Option(metavar="F.html", help="Write a report of the run.")]
Gold = Annotated[Path | None, Option(help="The true matches, for the report's plots.")]
Keep = Annotated[
    list[str] | None,
    Option(
        metavar="[COLS=]RULE",
        help="Which value a merged record keeps: commonest (default), longest, newest:DATE_COL or "
        "prefer:SOURCE_COL=A,B. Repeatable.",
    ),
]
Placeholder = Annotated[
    list[str] | None,
    Option(metavar="VALUE", help="A value that, like N/A, loses to any other in a merged record."),
]
Seed = Annotated[int, Option(help="The seed of all sampling.")]
Threads = Annotated[int | None, Option(help="Default: one per core.")]
Spark = Annotated[
    str | None, Option(metavar="MASTER", help="Run on Spark; files may then be folders.")
]
