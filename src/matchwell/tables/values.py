"""Detect what kind of value a column holds, and give every value one plain spelling.

Two cells that differ only in formatting must come out as the same text, so that every later stage
can compare integers.
"""

import html
from collections.abc import Callable
from functools import cache, partial
from typing import Literal

import polars as pl

Kind = Literal["text", "number", "date", "phone"]

LONGEST_COMPARED = 2000
"""Characters of a cell that are compared; what follows is only carried to the output."""

_PLACEHOLDERS = [
    *("", "n a", "na", "nan", "nat", "nil", "none", "null", "undefined", "unknown", "unk"),
    *("missing", "blank", "empty", "tba", "tbc", "tbd", "xxx", "xxxx", "no data"),
    *("not applicable", "not available", "not given", "not known", "not provided"),
    *("not specified", "unspecified", "n d", "k a", "div 0"),
]
# Letters that Unicode does not decompose, and that people type as plain ones.
_PLAIN_LETTERS = dict(zip("ßæœøđðłıþς", "ss ae oe o d d l i th σ".split(), strict=True))  # noqa: SIM905
_CURRENCY = r"[\p{Sc}%\s'’]|^(?i:usd|eur|gbp|chf|rs\.?|kr\.?)|(?i:usd|eur|gbp|chf|kr\.?)$"
_GROUPED = {
    ".": r"^[-+]?((\d+|\d{1,3}(,\d{2,3})*,\d{3})(\.\d+)?|\.\d+)$",
    ",": r"^[-+]?((\d+|\d{1,3}(\.\d{3})+)(,\d+)?|,\d+)$",
}
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_CLOCK = r"[t ]\s*(\d{1,2}):(\d\d)(?::(\d\d)(?:\.\d+)?)?\s*([ap]m)?\s*(?:z|utc|[-+]\d\d:?\d\d)?$"
_KIND_SHARE = 0.8  # Typing errors must not stop a column from being dates or numbers.

# Expressions are made once: for a single record, making one costs as much as running it.
_CELL = pl.col("cell")
_PLAIN_AT_FIRST = (
    _CELL.str.to_lowercase().str.replace_all("[^a-z0-9]+", " ").str.strip_chars(" "),
    (
        _CELL.str.contains(
            "(?i-u)&#?[a-z0-9_]+;|://|www[.]|[0-9][.,][0-9]|(^|[ -/:-@\\[-`{-~])0[0-9]"
        )
        | _CELL.str.contains("[^ -~]|['`+]")
        | (_CELL.str.len_bytes() > LONGEST_COMPARED)
    ).alias("is_special"),
)
_PLAIN_IN_FULL = (
    _CELL.str.to_lowercase()
    .str.replace_all(r"https?://(www\.)?|www\.|['’`]", "")
    .str.replace_all(r"(\p{L}\d*\+?)\+( |$)", "${1} plus ")
    .str.replace_all(r"(\d),(\d{3})\b", "${1}${2}")
    # A point stays only between digits, where "1.5" must differ from "15".
    .str.replace_all(r"(\d)[.,](\d+)", "${1}\u0001${2}")
    .str.replace_all(r"[^\p{L}\p{N}\p{M}\x01]+", " ")
    .str.replace_all(r"\x010+\b|(\x01\d*[1-9])0+\b", "${1}")
    .str.replace_all("\u0001", ".", literal=True)
    .str.replace_all(r"(^| )0+(\d)", "${1}${2}")
    .str.strip_chars()
)
_UNLESS_PLACEHOLDER = pl.when(~_CELL.is_in(_PLACEHOLDERS)).then(_CELL)
# Forms that demand a phone number or a date get 000-000-0000 and 9999-99-99.
_FILLER = r"^(0*|1{7,}|9{7,}|99991231|20000000)$"


def _only_where(
    wanted: pl.Series,
    cells: pl.Series,
    change: Callable[[pl.Series], pl.Series],
    others: pl.Series | None = None,
) -> pl.Series:
    """`change` of the wanted cells, among the `others` or the cells as they are.

    Most rules could change few cells of a column, and a rule that is not run costs nothing.
    """
    others = cells if others is None else others
    if not wanted.any():
        return others
    if wanted.all(ignore_nulls=False):
        return change(cells)
    return others.clone().scatter(wanted.arg_true(), change(cells.filter(wanted)))


def _without_accents(cells: pl.Series) -> pl.Series:
    # Only the accents of alphabets go: the marks of Indic scripts and kana tell words apart.
    text = cells.str.replace_all("[™®©]", " ").str.normalize("NFKD").str.to_lowercase()
    text = text.str.replace_all("[\u0300-\u036f\u00ad\u200b-\u200d]", "").str.normalize("NFC")
    return text.str.replace_many(_PLAIN_LETTERS)


def _plain_in_full(cells: pl.Series) -> pl.Series:
    cells = cells.str.slice(0, LONGEST_COMPARED)
    cells = _only_where(
        cells.str.contains(r"&#?\w+;"), cells, lambda own: pl.Series(map(html.unescape, own))
    )
    cells = _only_where(cells.str.contains("[^[:ascii:]]"), cells, _without_accents)
    return cells.to_frame("cell").select(_PLAIN_IN_FULL).to_series()


def plain_text(cells: pl.Series) -> pl.Series:
    """Lower-case words without accents or punctuation; null for blanks and placeholders."""
    text, is_special = cells.to_frame("cell").select(_PLAIN_AT_FIRST)
    text = _only_where(is_special, cells, _plain_in_full, text)
    return text.to_frame("cell").select(_UNLESS_PLACEHOLDER).to_series()


def _has_decimal_comma(bare: pl.Series, usual: bool) -> bool:
    commas, points = (bare.str.contains(_GROUPED[mark]).sum() for mark in ",.")
    return usual if commas == points else bool(commas > points)


def _numbers(cells: pl.Series, comma: bool = False) -> pl.Series:
    """Digits with at most a sign and a point, by the decimal mark that fits most of the cells."""
    return _only_where(cells.str.contains("^0|[^0-9]|^$"), cells, partial(_marked_numbers, comma))


def _marked_numbers(comma: bool, cells: pl.Series) -> pl.Series:
    bare = cells.str.replace_all(_CURRENCY, "")
    mark = "," if _has_decimal_comma(bare, comma) else "."
    return bare.to_frame("cell").select(_bare_digits(mark)).to_series()


@cache
def _bare_digits(mark: str) -> pl.Expr:
    return pl.when(_CELL.str.contains(_GROUPED[mark])).then(
        _CELL.str.replace_all("[,+]" if mark == "." else "[.+]", "")
        .str.replace(",", ".", literal=True)
        .str.replace(r"\.0+$|(\.\d*[1-9])0+$", "${1}")
        .str.replace(r"^(-?)0*(\d)", "${1}${2}")
        .str.replace(r"^(-?)(\.|$)", "${1}0${2}")
    )


def _dates(cells: pl.Series, day_first: bool) -> pl.Series:
    """Eight digits, then the time unless it is midnight. An impossible date keeps its digits."""

    def spelled(cells: pl.Series) -> pl.Series:
        frame = cells.to_frame("cell")
        for step in _date_steps(day_first):
            frame = frame.select(step)
        return frame.to_series()

    is_iso = cells.str.contains("^[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}$")
    return _only_where(~is_iso, cells, spelled, cells.str.replace_all("-", "", literal=True))


@cache
def _date_steps(day_first: bool) -> list[list[pl.Expr]]:
    cell = _CELL.str.to_lowercase().str.strip_chars()
    names = ["first", "second", "third", "hour", "minute", "seconds", "half"]
    first, second, third, hour, minute, seconds, half = (pl.col(name) for name in names)
    parts = [
        cell.str.extract_groups(_CLOCK).struct.rename_fields(names[3:]).alias("clock"),
        cell.str.replace(_CLOCK, "")
        .str.replace(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*", "")
        .str.replace_all(r"(\d)(st|nd|rd|th)( of)?", "${1}")
        .str.replace(r"^((?:1[5-9]|20)\d\d)(\d\d)(\d\d)$", "${1} ${2} ${3}")
        .str.extract_groups(
            r"^\W*(\d{1,4}|[a-z]{3,9})[^a-z\d]+(\d{1,2}|[a-z]{3,9})[^a-z\d]+(\d{1,4})[^a-z\d]*$"
        )
        .struct.rename_fields(names[:3]),
    ]

    def number(part: pl.Expr) -> pl.Expr:
        named = part.str.slice(0, 3).replace_strict(_MONTHS, range(1, 13), default=None)
        return pl.coalesce(part.cast(pl.Int64, strict=False), named)

    hours, minutes, whole_seconds = (
        p.cast(pl.Int64, strict=False) for p in (hour, minute, seconds)
    )
    hours = pl.when(half.is_null()).then(hours).otherwise(hours % 12 + 12 * (half == "pm"))
    numbers = [
        *map(number, (first, second, third)),
        (hours * 10000 + minutes * 100 + whole_seconds.fill_null(0)).alias("clock"),
        first.str.contains("^[0-9]{4}$").alias("year_first"),
        first.str.contains("[a-z]").alias("first_named"),
        second.str.contains("[a-z]").alias("second_named"),
        third.str.contains("^(..|....)$").alias("ends_in_year"),
    ]
    year_first, clock = pl.col("year_first"), pl.col("clock")
    month_first = pl.col("first_named") | (
        ~pl.col("second_named") & ((second > 12) | ((first <= 12) & (not day_first)))
    )
    year = pl.when(year_first).then(first).otherwise(third)
    year = year + pl.when(year >= 100).then(0).when(year < 35).then(2000).otherwise(1900)
    month = pl.when(~year_first & month_first).then(first).otherwise(second)
    day = pl.when(year_first).then(third).when(month_first).then(second).otherwise(first)
    date = pl.when((day < 100) & (pl.col("ends_in_year") | year_first)).then(
        (year * 10000 + month * 100 + day).cast(pl.String)
        + pl.when(clock > 0).then(" " + clock.cast(pl.String).str.zfill(6)).otherwise(pl.lit(""))
    )
    return [parts, [pl.col(name).struct.unnest() for name in ("cell", "clock")], numbers, [date]]


def _serial_dates(cells: pl.Series) -> pl.Series:
    """A spreadsheet that lost a column's format shows its dates as days since 30 December 1899."""
    return (cells.str.head(5).cast(pl.Int32) - 25569).cast(pl.Date).dt.to_string("%Y%m%d")


def _days(dates: pl.Series) -> pl.Series:
    return dates.str.slice(0, 8).str.to_date("%Y%m%d", strict=False).cast(pl.Float64)


def _phones(cells: pl.Series) -> pl.Series:
    cell = pl.col("cell").str.strip_chars(" '\"`\u00a0")  # Spreadsheets quote numbers to keep them.
    digits = cell.str.replace(r"\(0\)|\s*(?i:x|ext\.?)\s*\d+$", "")
    digits = digits.str.replace_all(r"\D", "").str.strip_chars_start("0")
    dialled = cell.str.contains(r"^\+?[\d\s()./-]+((?i:x|ext\.?)\s*\d+)?$")
    return cells.to_frame("cell").select(pl.when(dialled).then(digits)).to_series()


def detect_kind(sample: pl.Series, counts: pl.Series) -> Kind:
    """The kind of most rows, from distinct cells that are not placeholders and their counts."""

    def most(fits: pl.Series, share: float = _KIND_SHARE) -> bool:
        return counts.filter(fits).sum() >= share * float(counts.sum())

    if not most(sample.str.contains(r"\d")) or sample.is_empty():
        return "text"
    dates = _dates(sample, day_first=True)
    if most(dates.is_not_null()) and most(_days(dates).is_not_null(), 0.6):
        return "date"
    if most(_numbers(sample).is_not_null()) and not most(
        sample.str.contains(r"^\+\d{8}|\d \d+ \d")
    ):
        return "number"
    if most(_phones(sample).str.len_chars().is_between(7, 15)):
        return "phone"
    return "text"


def day_comes_first(cells: pl.Series, others: pl.Series, usual: bool = True) -> bool:
    """Whether 01/02/2024 is in February: by the column's own dates, else by the other table's."""
    parts = cells.str.extract_groups(r"^\s*(\d{1,2})\W+(\d{1,2})\W").struct.unnest()
    if parts.to_series().null_count() == len(cells):
        return usual
    first, second = (part.cast(pl.Int64, strict=False) for part in parts)
    if lead := int((first > 12).sum()) - int((second > 12).sum()):
        return lead > 0
    if others.is_empty() or others is cells:
        return usual
    known = _dates(others, day_comes_first(others, others.clear()))
    shared = [_dates(cells, order).is_in(known.implode()).sum() for order in (True, False)]
    return shared[0] >= shared[1]


def writes_decimal_commas(cells: pl.Series) -> bool:
    return _has_decimal_comma(cells.str.replace_all(_CURRENCY, ""), False)


def plain_values(
    cells: pl.Series, kind: Kind, *, day_first: bool = True, comma: bool = False
) -> pl.DataFrame:
    """Each cell's plain `text`, and its `number` (days for a date) where it has one.

    `comma` is the decimal mark to assume where the cells do not show theirs.
    """
    number = pl.Series(dtype=pl.Float64).clear(len(cells))
    if cells.null_count() == len(cells):
        return pl.DataFrame({"text": cells, "number": number})
    if kind == "text":
        return pl.DataFrame({"text": plain_text(cells), "number": number})
    if kind == "number":
        text = _numbers(cells, comma)
        number = text.cast(pl.Float64, strict=False)
    elif kind == "date":
        text = _dates(cells, day_first)
        if 2 * text.count() < cells.count():
            text = _only_where(cells.str.contains(r"^\d{5}(\.0+)?$"), cells, _serial_dates, text)
        number = _days(text)
    else:
        text = _phones(cells)
    if text.null_count() > cells.null_count():
        text = _only_where(text.is_null(), cells, plain_text, text)
    if kind != "number":
        text = _only_where(text.str.contains(_FILLER), text, lambda own: own.clear(len(own)))
    return pl.DataFrame({"text": text, "number": number})
