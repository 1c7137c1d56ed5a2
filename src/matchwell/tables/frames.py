"""Convert between polars and other data frames.

polars' own pandas conversions need pyarrow, refuse columns of mixed types and round long ids
that have gaps, so pandas is converted here one column at a time.
"""

from datetime import UTC
from typing import Any

import numpy as np
import polars as pl

from matchwell.tables.header import distinct_names
from matchwell.tables.spelling import spell_value

_UNIFORM_OBJECTS = {"string", "integer", "floating", "boolean", "date", "time", "bytes"}


def from_arrow(table: Any) -> pl.DataFrame:
    return pl.DataFrame(table.rename_columns(distinct_names(table.column_names)))


def from_pandas(frame: Any) -> pl.DataFrame:
    labels = [_label(name) for name in frame.columns]
    columns = [column for _, column in frame.items()]
    if not any(map(_is_id, labels)):
        for level, name in enumerate(frame.index.names):
            if _is_id(_label(name)):
                labels.insert(0, _label(name))
                columns.insert(0, frame.index.get_level_values(level).to_series())
    names = distinct_names(labels)
    return pl.DataFrame(
        [_to_polars(column).alias(name) for name, column in zip(names, columns, strict=True)]
    )


def to_pandas(frame: pl.DataFrame) -> Any:
    import pandas as pd

    return pd.DataFrame({column.name: _to_pandas(column) for column in frame})


def _label(name: object) -> str:
    levels = name if isinstance(name, tuple) else (name,)
    return " ".join(filter(None, map(spell_value, levels)))


def _is_id(label: str) -> bool:
    return label.strip().casefold() == "id"


def _to_polars(column: Any) -> pl.Series:
    import pandas as pd

    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        return pl.Series(column.to_numpy(), nan_to_null=True)
    if isinstance(dtype, np.dtype) and dtype.kind in "mM":
        # polars has no unit of seconds.
        return pl.Series((column.dt.as_unit("us") if column.dt.unit == "s" else column).to_numpy())
    # polars knows time zones by name, so times with a bare offset are kept as text below.
    if isinstance(dtype, pd.DatetimeTZDtype) and (
        hasattr(dtype.tz, "key") or hasattr(dtype.tz, "zone") or dtype.tz == UTC
    ):
        instants = _to_polars(column.dt.tz_convert(None)).dt.replace_time_zone("UTC")
        return instants.dt.convert_time_zone(str(dtype.tz))
    if isinstance(dtype, pd.ArrowDtype):
        return pl.Series(column.array.__arrow_array__())
    if dtype.kind in "biuf" and hasattr(dtype, "numpy_dtype"):
        values = pl.Series(column.to_numpy(dtype=dtype.numpy_dtype, na_value=0))
        return values.set(pl.Series(column.isna().to_numpy()), None)

    objects = column.astype(object).to_numpy(na_value=None, copy=True)
    content = pd.api.types.infer_dtype(objects[column.notna().to_numpy()])
    if content == "string" and isinstance(dtype, pd.CategoricalDtype):
        return pl.Series(objects.tolist(), dtype=pl.Categorical)
    is_too_long = content == "integer" and max(map(abs, filter(None, objects)), default=0) >= 2**63
    # pandas counts datetimes as dates.
    is_mixed = content == "date" and len(set(map(type, filter(None, objects)))) > 1
    if content in _UNIFORM_OBJECTS and not is_too_long and not is_mixed:
        return pl.Series(objects.tolist())
    return pl.Series(map(spell_value, objects), dtype=pl.String)


def _to_pandas(column: pl.Series) -> Any:
    import pandas as pd

    dtype = column.dtype
    if dtype.is_nested() or dtype in (pl.Date, pl.Int128):
        return pd.Series(column.to_list(), dtype=object)
    if (dtype.is_integer() or dtype == pl.Boolean) and column.has_nulls():
        values = pd.array(column.fill_null(strategy="zero").to_numpy(writable=True))
        values[column.is_null().to_numpy()] = pd.NA
        return pd.Series(values)
    converted = pd.Series(column.to_numpy())
    if isinstance(dtype, pl.Datetime) and dtype.time_zone:
        return converted.dt.tz_localize("UTC").dt.tz_convert(dtype.time_zone)
    return converted.astype("category") if dtype in (pl.Categorical, pl.Enum) else converted
