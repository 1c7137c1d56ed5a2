"""Detect what kind of value a column holds, and give every value one plain spelling.

Two cells that differ only in formatting must come out as the same text, so that every later stage
can compare integers.
"""

import html
from collections.abc import Callable
from typing import Any, Literal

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
_PUNCTUATION = r"[^\p{L}\p{N}\p{M}\x01]+"
_CURRENCY = r"[\p{Sc}%\s'’]|^(?i:usd|eur|gbp|chf|rs\.?|kr\.?)|(?i:usd|eur|gbp|chf|kr\.?)$"
_GROUPED = {
    ".": r"^[-+]?(\d+|\d{1,3}(,\d{2,3})*,\d{3})?(\.\d+)?$",
    ",": r"^[-+]?(\d+|\d{1,3}(\.\d{3})+)?(,\d+)?$",
}
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_CLOCK = r"[t ]\s*(\d{1,2}):(\d\d)(?::(\d\d)(?:\.\d+)?)?\s*([ap]m)?\s*(?:z|utc|[-+]\d\d:?\d\d)?$"
_KIND_SHARE = 0.8  # Typing errors must not stop a column from being dates or numbers.


def _only_where(
    cells: pl.Series, wanted: pl.Series, change: Callable[[pl.Series], Any]
) -> pl.Series:
    rows = wanted.arg_true()
    return cells.clone().scatter(rows, change(cells[rows])) if len(rows) else cells


def _without_accents(cells: pl.Series) -> pl.Series:
    # Only the accents of alphabets go: the marks of Indic scripts and kana tell words apart.
    text = cells.str.replace_all("[™®©]", " ").str.normalize("NFKD").str.to_lowercase()
    text = text.str.replace_all("[\u0300-\u036f\u00ad\u200b-\u200d]", "").str.normalize("NFC")
    return text.str.replace_many(_PLAIN_LETTERS)


def _spelled_out(cells: pl.Series) -> pl.Series:
    """Without punctuation, for cells with web addresses, apostrophes, plus signs, decimals or padding."""
    return (
        cells.str.replace_all(r"https?://(www\.)?|www\.|['’`]", "")
        .str.replace_all(r"(\p{L}\d*\+?)\+( |$)", "${1} plus ")
        .str.replace_all(r"(\d),(\d{3})\b", "${1}${2}")
        # A point stays only between digits, where "1.5" must differ from "15".
        .str.replace_all(r"(\d)[.,](\d+)", "${1}\u0001${2}")
        .str.replace_all(_PUNCTUATION, " ")
        .str.replace_all(r"\x010+\b|(\x01\d*[1-9])0+\b", "${1}")
        .str.replace_all("\u0001", ".", literal=True)
        .str.replace_all(r"(^| )0+(\d)", "${1}${2}")
    )


def plain_text(cells: pl.Series) -> pl.Series:
    """Lower-case words without accents or punctuation; null for blanks and placeholders.

    Each rule runs only on the cells that it could change, which in most columns are few.
    """
    cells = cells.rename("cell")
    if (cells.str.len_bytes() > LONGEST_COMPARED).any():
        cells = cells.str.slice(0, LONGEST_COMPARED)
    escaped = cells.str.contains(r"&#?\w+;")
    cells = _only_where(cells, escaped, lambda own: list(map(html.unescape, own)))
    cells = _only_where(cells, cells.str.len_bytes() != cells.str.len_chars(), _without_accents)
    cells = cells.str.to_lowercase()
    special = cells.str.contains(r"://|www\.|['’`+\x01]|\d[.,]\d|(^|[^a-z0-9])0\d")
    text = cells.str.replace_all(_PUNCTUATION, " ")
    if special.any():
        text = text.scatter(special.arg_true(), _spelled_out(cells.filter(special)))
    text = text.str.strip_chars(" ")
    return text.set(text.is_in(_PLACEHOLDERS).fill_null(False), None)


def _fits(cells: pl.Series, mark: str) -> pl.Series:
    return cells.str.contains(_GROUPED[mark]) & cells.str.contains(r"\d")


def _has_decimal_comma(cells: pl.Series, usual: bool) -> bool:
    bare = cells.str.replace_all(_CURRENCY, "")
    lead = _fits(bare, ",").sum() - _fits(bare, ".").sum()
    return lead > 0 if lead else usual


def _numbers(cells: pl.Series, comma: bool | None = None) -> pl.Series:
    """Digits with at most a sign and a point; by default, by the mark that fits most cells."""
    bare = cells.str.replace_all(_CURRENCY, "")
    mark = "," if (_has_decimal_comma(cells, False) if comma is None else comma) else "."
    digits = (
        pl.col("bare")
        .str.replace_all("[,+]" if mark == "." else "[.+]", "")
        .str.replace(",", ".", literal=True)
        .str.replace(r"\.0+$|(\.\d*[1-9])0+$", "${1}")
        .str.replace(r"^(-?)0*(\d)", "${1}${2}")
        .str.replace(r"^(-?)(\.|$)", "${1}0${2}")
    )
    frame = pl.DataFrame({"bare": bare, "fits": _fits(bare, mark)})
    return frame.select(pl.when("fits").then(digits)).to_series()


def _dates(cells: pl.Series, day_first: bool) -> pl.Series:
    """Eight digits, then the time unless it is midnight. An impossible date keeps its digits."""
    cell = pl.col("cell").str.to_lowercase().str.strip_chars()
    frame = cells.to_frame("cell").select(
        clock=cell.str.extract_groups(_CLOCK),
        day=cell.str.replace(_CLOCK, "")
        .str.replace(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*", "")
        .str.replace_all(r"(\d)(st|nd|rd|th)( of)?", "${1}")
        .str.replace(r"^((?:1[5-9]|20)\d\d)(\d\d)(\d\d)$", "${1} ${2} ${3}")
        .str.extract_groups(
            r"^\W*(\d{1,4}|[a-z]{3,9})[^a-z\d]+(\d{1,2}|[a-z]{3,9})[^a-z\d]+(\d{1,4})[^a-z\d]*$"
        ),
    )
    names = ["first", "second", "third", "hour", "minute", "seconds", "half"]
    frame = frame.select(pl.col("day").struct.rename_fields(names[:3]).struct.unnest()).hstack(
        frame.select(pl.col("clock").struct.rename_fields(names[3:]).struct.unnest())
    )
    first, second, third, hour, minute, seconds, half = (pl.col(name) for name in names)

    def number(part: pl.Expr) -> pl.Expr:
        named = part.str.slice(0, 3).replace_strict(_MONTHS, range(1, 13), default=None)
        return pl.coalesce(part.cast(pl.Int64, strict=False), named)

    year_first = first.str.contains(r"^\d{4}$")
    month_first = first.str.contains("[a-z]") | (
        ~second.str.contains("[a-z]")
        & ((number(second) > 12) | ((number(first) <= 12) & (not day_first)))
    )
    year = pl.when(year_first).then(number(first)).otherwise(number(third))
    year = year + pl.when(year >= 100).then(0).when(year < 35).then(2000).otherwise(1900)
    month = pl.when(~year_first & month_first).then(number(first)).otherwise(number(second))
    day = number(pl.when(year_first).then(third).when(month_first).then(second).otherwise(first))
    hours = pl.when(half.is_null()).then(number(hour)).otherwise(number(hour) % 12)
    hours = hours + 12 * (half == "pm").fill_null(False)
    clock = hours * 10000 + number(minute) * 100 + number(seconds).fill_null(0)
    return frame.select(
        pl.when((day < 100) & third.str.len_chars().is_in([2, 4]).or_(year_first)).then(
            (year * 10000 + month * 100 + day).cast(pl.String)
            + pl.when(clock > 0)
            .then(" " + clock.cast(pl.String).str.zfill(6))
            .otherwise(pl.lit(""))
        )
    ).to_series()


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
    first, second = (part.cast(pl.Int64, strict=False) for part in parts)
    if first.is_null().all():
        return usual
    if lead := int((first > 12).sum()) - int((second > 12).sum()):
        return lead > 0
    if others.is_empty() or others is cells:
        return usual
    known = _dates(others, day_comes_first(others, others.clear()))
    shared = [_dates(cells, order).is_in(known.implode()).sum() for order in (True, False)]
    return shared[0] >= shared[1]


def habit_of(cells: pl.Series, kind: Kind, usual: bool | None = None) -> bool:
    """Whether dates have the day first, or numbers a decimal comma; `usual` if no cell shows it."""
    if kind == "date":
        return day_comes_first(cells, cells, usual is not False)
    return kind == "number" and _has_decimal_comma(cells, bool(usual))


def plain_values(cells: pl.Series, kind: Kind, habit: bool | None = None) -> pl.DataFrame:
    """Each cell's plain `text`, and its `number` (days for a date) where it has one."""
    number = pl.repeat(None, len(cells), dtype=pl.Float64, eager=True)
    if kind == "text":
        return pl.DataFrame({"text": plain_text(cells), "number": number})
    if kind == "number":
        text = _numbers(cells, habit)
        number = text.cast(pl.Float64, strict=False)
    elif kind == "date":
        text = _dates(cells, habit is not False)
        number = _days(text)
    else:
        text = _phones(cells)
    odd = text.is_null().arg_true()
    if len(odd):
        text = text.scatter(odd, plain_text(cells[odd]))
    # Forms that demand a phone number or a date get 000-000-0000 and 9999-99-99.
    filler = r"^(0*|1{7,}|9{7,}|99991231|20000000)$" if kind != "number" else "^$"
    return pl.DataFrame({"text": text, "number": number}).with_columns(
        pl.when(~pl.col("text").str.contains(filler)).then("text")
    )
