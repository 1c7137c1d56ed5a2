"""Parse JSON Lines with numbers as written.

polars' reader turns 1.50 into 1.5 and refuses ids of 40 digits, so the standard library parses.
"""

import json
from itertools import chain

import polars as pl

from matchwell.errors import InputError
from matchwell.tables.header import check_width, distinct_names, without_blank_rows
from matchwell.tables.spelling import WrittenNumber, spell_value

_DECODER = json.JSONDecoder(
    parse_int=WrittenNumber, parse_float=WrittenNumber, parse_constant=float, strict=False
)


def read_json_lines(text: str, *, name: str) -> pl.DataFrame:
    # Not splitlines(), which also breaks at characters that JSON strings may hold.
    lines = text.split("\n" if "\n" in text else "\r")
    records = [_record(line, number, name) for number, line in enumerate(lines, 1) if line.strip()]
    keys = list(dict.fromkeys(chain.from_iterable(records)))
    check_width(len(keys), name)
    columns = [
        _column(column_name, [record.get(key) for record in records], name)
        for key, column_name in zip(keys, distinct_names(keys), strict=True)
    ]
    return without_blank_rows(pl.DataFrame(columns))


def _record(line: str, number: int, name: str) -> dict[str, object]:
    try:
        record = _DECODER.decode(line)
    except json.JSONDecodeError as error:
        problem = f"is not valid JSON ({error.msg}, at character {error.colno})"
    else:
        if isinstance(record, dict):
            return record
        problem = "is not a JSON object"
    raise InputError(
        f"{name}, line {number}: {line.strip()[:60]!r} {problem}. "
        'Write one whole record on each line, like {"id": 1, "name": "Ann"}.'
    )


def _column(name: str, values: list[object], file_name: str) -> pl.Series:
    is_text = set(map(type, values)) <= {str, WrittenNumber, type(None)}
    texts = values if is_text else list(map(spell_value, values))
    try:
        return pl.Series(name, texts, dtype=pl.String)
    except UnicodeEncodeError as error:
        raise InputError(
            f"{file_name}: {error.object[:60]!r} in column {name!r} holds half of a character, "
            "as when an emoji is cut in two. Correct that value."
        ) from error
