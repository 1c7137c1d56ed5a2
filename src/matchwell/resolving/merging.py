"""Choose, for each cluster and column, the row whose value goes into the merged record.

A rule is a list of merits. Each merit in turn drops the rows that are behind in their cluster, so
that no column needs a sort of its own. Only rows come out: the cells are never respelled.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import polars as pl

from matchwell.errors import InputError
from matchwell.tables.profile import Profile
from matchwell.tables.table import Table
from matchwell.tables.values import Kind, day_comes_first, plain_text, plain_values

_RULE = re.compile(
    r"(?:(?P<columns>.+?)=)??\s*"
    r"(?:(?P<plain>commonest|longest)|newest:(?P<date>.+)|prefer:(?P<by>.+?)=(?P<sources>.+))\s*",
    re.IGNORECASE,
)
_STARTS_GROUP = pl.col("group").ne_missing(pl.col("group").shift())
_SAMPLE_ROWS = 20_000
_MOST_UNREAD = 0.2  # The share of a date column that may be typing errors.


@dataclass(frozen=True, eq=False)
class Rule:
    """With neither part, the commonest value wins."""

    longest: bool = False
    standing: pl.Series | None = None
    """A number for each row, such as its date. The highest wins, and null is lowest."""


def read_rules(table: Table, entries: Sequence[str]) -> dict[str, Rule]:
    """Every column's rule. An entry is `COLUMNS=RULE`, or `RULE` for the columns not named."""
    rules: dict[str | None, Rule] = {}
    for entry in entries:
        if not (found := _RULE.fullmatch(entry)):
            raise InputError(
                f"Cannot read the merging rule {entry!r}. Write COLUMN=RULE, or RULE for every "
                "column, where RULE is commonest, longest, newest:DATE_COLUMN or "
                "prefer:SOURCE_COLUMN=FIRST,SECOND."
            )
        if found["plain"]:
            rule = Rule(longest=found["plain"].lower() == "longest")
        elif found["date"]:
            rule = Rule(standing=_recency(table, table.column(found["date"])))
        else:
            rule = Rule(standing=_preference(table, table.column(found["by"]), found["sources"]))
        named = found["columns"]
        names = [named] if not named or table.find(named) else named.split(",")
        for column in (name and table.column(name) for name in names):
            if rules.setdefault(column, rule) is not rule:
                which = f"the column {column!r}" if column else "the columns that are not named"
                raise InputError(f"There are two merging rules for {which}. Leave one out.")
    return {name: rules.get(name) or rules.get(None, Rule()) for name in table.cells.columns}


def _kind(cells: pl.Series) -> Kind:
    if len(cells) > _SAMPLE_ROWS:
        # By content, so that the order of the rows changes nothing.
        hashes = cells.drop_nulls().hash()
        cells = cells.drop_nulls().filter(hashes <= (hashes.bottom_k(_SAMPLE_ROWS).max() or 0))
    return Profile(cells.name, cells).kind


def _for_each_row(cells: pl.Series, distinct: pl.Series, results: pl.Series) -> pl.Series:
    known = pl.DataFrame({"cell": distinct, "result": results})
    return cells.to_frame("cell").join(known, on="cell", how="left", maintain_order="left")[:, 1]


def _recency(table: Table, column: str) -> pl.Series:
    typed, cells = table.original[column], table.cells[column]
    if typed.dtype.is_temporal():
        return typed.to_physical()
    distinct, kind = cells.drop_nulls().unique(), _kind(cells)
    if kind == "number":  # A year, a version or seconds since 1970.
        return _for_each_row(cells, distinct, plain_values(distinct, kind)["number"])

    def moments(day_first: bool) -> pl.Series:
        clock = pl.col("text").str.slice(9).cast(pl.Int64, strict=False).fill_null(0)
        moment = pl.when(pl.col("text").is_not_null()).then(pl.col("number") * 10**6 + clock)
        return plain_values(distinct, "date", day_first=day_first).select(moment).to_series()

    read = moments(day_comes_first(distinct, distinct.clear()))
    unread = distinct.filter(read.is_null())
    unread = unread.filter(plain_values(unread, "date")["text"].is_not_null())
    if cells.is_in(unread.implode()).sum() > _MOST_UNREAD * cells.count():
        raise InputError(
            f"{table.name} has {unread.min()!r} in column {column!r}, which is not a date. "
            "For newest, name a column of dates, such as 2024-01-31."
        )
    # With points the day is always first. With slashes or dashes, only a 13th or later tells.
    slashed = distinct.filter(distinct.str.contains(r"^\s*\d\d?[/-]\d\d?[/-]"))
    shown = {
        slashed.str.contains(rf"^\s*{before}(1[3-9]|[23]\d)[/-]").any()
        for before in ("", r"\d+[/-]")
    }
    untold = slashed.filter(slashed.str.contains(r"^\s*(?:(?:0?\d|1[0-2])[/-]){2}"))
    # A column that shows both orders tells as little as one that shows neither.
    if len(untold) and len(shown) == 1 and not moments(True).rank().equals(moments(False).rank()):
        raise InputError(
            f"In {table.name}, column {column!r} does not show whether the day or the month "
            f"comes first in {untold.min()!r}. Write its dates as 2024-01-31."
        )
    return _for_each_row(cells, distinct, read)


def _preference(table: Table, column: str, listed: str) -> pl.Series:
    cells = table.cells[column].str.strip_chars().str.to_lowercase()
    sources = list(dict.fromkeys(source.strip().lower() for source in listed.split(",")))
    present = cells.drop_nulls().unique().sort()
    absent = [source for source in sources if source not in present]
    others = present.filter(~present.is_in(sources)).head(100).to_list()
    # A source may well have sent no rows today, so only what looks like a slip is refused.
    slips = absent if absent == sources else [s for s in absent if get_close_matches(s, others)]
    if slips and others:
        raise InputError(
            f"No row of {table.name} has the source {slips[0]!r} in column {column!r}. "
            f"Choose from: {', '.join(map(repr, present.head(10)))}."
        )
    return cells.replace_strict(sources, range(len(sources), 0, -1), default=0)


def group_rows(labels: pl.Series) -> pl.Series:
    """For each row, the first row with its cluster label. A row without a label stands alone."""
    if labels.dtype == pl.String:
        labels = labels.str.strip_chars()
        words = labels.filter(~labels.str.contains(r"^\d")).unique()
        missing = words.filter(plain_text(words).is_null())
        labels = labels.set(labels.is_in(missing.implode()).fill_null(False), None)
    row, label = pl.col("row"), pl.col("label")
    first = pl.when(label.is_null()).then(row).otherwise(row.first().over(label))
    return labels.to_frame("label").with_row_index("row").select(first).to_series()


def choose_rows(
    cells: pl.DataFrame,
    groups: pl.Series,
    rules: Mapping[str, Rule],
    *,
    id: str | None = None,
    placeholders: Sequence[str] = (),
) -> pl.DataFrame:
    """For each group, in rising order, the row that gives each column its value.

    Ties go to the row with the most filled cells, so that values tend to come from one row, and
    then to the first id or, without ids, the first cells in alphabetical order.
    """
    gaps = cells.select(pl.sum_horizontal(pl.all().is_null())).to_series()
    keys = [groups, gaps, *(cells if id is None else [cells[id]])]
    order = cells.select(pl.arg_sort_by(keys)).to_series()
    rows = pl.DataFrame({"group": groups.gather(order).set_sorted(), "row": order})
    leaders = rows.filter(_STARTS_GROUP)
    rows = rows.filter(pl.len().over("group") > 1)
    rows = rows.with_columns(group=leaders["group"].search_sorted(rows["group"]).set_sorted())
    chosen = []
    for name, rule in rules.items():
        filled = rows.with_columns(cell=cells[name].gather(rows["row"])).drop_nulls("cell")
        winners = [filled.filter(_STARTS_GROUP)]
        if name != id or rule.longest or rule.standing is not None:
            winners.append(_best(filled, cells[name], rule, None if name == id else placeholders))
        column = leaders["row"].alias(name)
        for better in winners:
            column = column.scatter(better["group"], better["row"])
        chosen.append(column)
    return pl.DataFrame(chosen)


def _best(
    rows: pl.DataFrame, cells: pl.Series, rule: Rule, placeholders: Sequence[str] | None
) -> pl.DataFrame:
    """The best row of each group where it may not be the first. For ids, give no `placeholders`."""
    cell, value = pl.col("cell"), pl.col("value")
    differs = (cell != cell.shift()) & ~_STARTS_GROUP
    rows = rows.with_columns(
        disputed=pl.col("group").is_in(rows.filter(differs)["group"].implode())
    )
    merits = [cell.str.strip_chars().str.len_chars()] if rule.longest else []
    if rule.standing is None:
        rows = rows.filter("disputed")
    else:
        rows = rows.with_columns(standing=rule.standing.gather(rows["row"]))
        merits = [pl.col("standing")]
    # Making values plain is the slow part, and only a group that disagrees needs it.
    if placeholders is not None and len(distinct := rows.filter("disputed")["cell"].unique()):
        values = _values(distinct, _kind(cells), placeholders)
        rows = rows.with_columns(value=_for_each_row(rows["cell"], distinct, values))
        votes = [pl.len().over("group", value), pl.len().over("group", cell.hash())]
        merits = [value.is_not_null(), *merits, *votes]
    for merit in merits:
        rows = rows.with_columns(merit=merit)
        rows = rows.filter(pl.col("merit").eq_missing(pl.col("merit").max().over("group")))
    return rows.filter(_STARTS_GROUP)


def _values(distinct: pl.Series, kind: Kind, placeholders: Sequence[str]) -> pl.Series:
    """A number that is the same for all spellings of a value, and null for a placeholder."""
    plain = plain_values(distinct, kind)["text"]
    unwanted = plain_values(pl.Series(placeholders, dtype=pl.String), kind)["text"]
    missing = plain.is_null() | plain.is_in(unwanted.implode())
    if kind == "text":
        # With many fillers such as 000-000-0000, a column is not seen to hold phones or dates.
        missing |= distinct.str.contains(r"^\W*(?:(?:0\W*){7,}|(?:9\W*){7,})$")
    return plain.hash().set(missing, None)
