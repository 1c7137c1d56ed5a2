"""Spell typed values as a person would type them, so that they compare equal to text."""

import json
from datetime import datetime, time
from decimal import Decimal

import numpy as np
import polars as pl

# Whole numbers up to here are written in full: most are ids that passed through a float.
_LARGEST_IN_FULL = 1e21


def spell_frame(frame: pl.DataFrame) -> pl.DataFrame:
    """Return every column as text, with null for each kind of empty value."""
    columns = []
    for text in map(spell_column, frame):
        empty = text == ""
        # Most columns have no empty string, and then share their memory with the original.
        columns.append(text.set(empty.fill_null(False), None) if empty.any() else text)
    return pl.DataFrame(columns)


def spell_column(column: pl.Series) -> pl.Series:
    dtype = column.dtype
    if dtype.is_nested() or dtype in (pl.Object, pl.Binary, pl.Duration):
        # polars has no cast from these to text.
        return pl.Series(column.name, map(spell_value, column.to_list()), dtype=pl.String)
    value = pl.first()
    if dtype.is_float():
        number = value.fill_nan(None)
        is_whole = (number == number.floor()) & (number.abs() < _LARGEST_IN_FULL)
        whole = number.cast(pl.Int128, strict=False).cast(pl.String)
        text = pl.when(is_whole).then(whole).otherwise(number.cast(pl.String))
    elif isinstance(dtype, pl.Datetime):
        offset = "%:z" if dtype.time_zone else ""
        text = (
            pl.when(value.dt.time() == time())
            .then(value.dt.to_string("%Y-%m-%d"))
            .otherwise(value.dt.to_string(f"%Y-%m-%d %H:%M:%S%.f{offset}"))
        )
    elif dtype == pl.Time:
        text = value.dt.to_string("%H:%M:%S%.f")
    else:
        return column.cast(pl.String)
    return column.to_frame().select(text).to_series().alias(column.name)


def spell_value(value: object) -> str | None:
    """Spell one Python object, for the columns that polars cannot convert as a whole."""
    if isinstance(value, np.ndarray | np.bool_ | np.number):
        value = value.tolist()
    match value:
        case None | str():
            return value
        case bool():
            return str(value).lower()
        case float() if value != value:
            return None
        case float() if value.is_integer() and abs(value) < _LARGEST_IN_FULL:
            return str(int(value))
        case Decimal():
            return format(value, "f")
        case datetime() if value.time() == time():
            return value.date().isoformat()
        case bytes():
            return value.decode(errors="backslashreplace")
        case dict() | list() | tuple() | set() | frozenset():
            return _as_json(value) if value else None
    return str(value)


class WrittenNumber(str):
    """A JSON number kept as written, because a float would lose digits and trailing zeros."""

    __slots__ = ()


def _as_json(value: object) -> str:
    # json.dumps can neither write a number verbatim nor take keys of any type.
    match value:
        case dict():
            members = (f"{_as_json(str(key))}: {_as_json(item)}" for key, item in value.items())
            return "{" + ", ".join(members) + "}"
        case list() | tuple() | np.ndarray():
            return "[" + ", ".join(map(_as_json, value)) + "]"
        case set() | frozenset():
            # The order of a set changes with the hash seed.
            return "[" + ", ".join(sorted(map(_as_json, value))) + "]"
        case WrittenNumber() | int() | float() | Decimal() | np.number() | np.bool_():
            return spell_value(value) or "null"
    return json.dumps(spell_value(value), ensure_ascii=False)
