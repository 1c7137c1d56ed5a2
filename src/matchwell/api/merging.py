"""`merge`: one record for each cluster, and the row that each of its values came from."""

from collections.abc import Iterable
from typing import Any

from matchwell.api.frames import merged_frame
from matchwell.api.options import Names, column_names
from matchwell.api.results import DedupeResult, Result
from matchwell.errors import InputError
from matchwell.resolving.merging import read_rules
from matchwell.tables.ids import identify
from matchwell.tables.reading import read_table
from matchwell.tables.table import as_kind


def merge(
    clusters: object,
    *,
    keep: Names = None,
    placeholder: str | Iterable[str] | None = None,
    id: str | None = None,
    cluster: str = "cluster",
) -> Any:
    """Merge a result of `dedupe`, or any table or file whose column `cluster` groups its rows.

    `keep` holds rules, as in `{"name": "longest", "email": "newest:updated"}`. A column without
    one keeps its commonest value. `placeholder` names more values that stand for a missing one.
    """
    if isinstance(clusters, DedupeResult):
        ids, labels = clusters.scored.task.ids[0], clusters.table["cluster"]
        ids, column = identify(ids.table, id) if id else ids, None
    elif isinstance(clusters, Result):
        raise InputError("Only clusters can be merged. For a result of link, use its lookup.")
    else:
        table = read_table(clusters, name="the clusters")
        ids, column = identify(table, id), table.column(cluster)
        labels = table.original[column]
    rules = read_rules(ids.table, column_names(keep))
    rules = {name: rule for name, rule in rules.items() if name != column}
    return as_kind(merged_frame(ids, labels, rules, column_names(placeholder)), ids.table.kind)
