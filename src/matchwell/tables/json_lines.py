"""Parse JSON Lines with numbers as written.

polars' reader turns 1.50 into 1.5 and refuses ids of 40 digits, so the standard library parses.
"""

import json
from itertools import chain

import polars as pl

from matchwell.errors import InputError
from matchwell.tables.header import check_width, distinct_names, without_blank_rows
from matchwell.tables.spelling import WrittenNumber, spell_value

_LINES_AT_ONCE = 2_000  # As Python objects, records take many times the room.
_DECODER = json.JSONDecoder(
    parse_int=WrittenNumber, parse_float=WrittenNumber, parse_constant=float, strict=False
)


def read_json_lines(text: str, *, name: str) -> pl.DataFrame:
    # Not splitlines(), which also breaks at characters that JSON strings may hold.
    lines = text.split("\n" if "\n" in text else "\r")
    places: dict[str, str] = {}  # A key may be empty or a pattern, so columns go by their place.
    parts = []
    for start in range(0, len(lines), _LINES_AT_ONCE):
        numbered = enumerate(lines[start : start + _LINES_AT_ONCE], start + 1)
        records = [_record(line, number, name) for number, line in numbered if line.strip()]
        keys = dict.fromkeys(chain.from_iterable(records))
        places |= {key: str(at) for at, key in enumerate(places | keys)}
        check_width(len(places), name)
        columns = {places[key]: _column(key, [r.get(key) for r in records], name) for key in keys}
        parts.append(pl.DataFrame(columns))
    table = pl.concat(parts, how="diagonal", rechunk=True)
    table.columns = distinct_names(list(places))
    return without_blank_rows(table)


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
        return pl.Series(texts, dtype=pl.String)
    except UnicodeEncodeError as error:
        raise InputError(
            f"{file_name}: {error.object[:60]!r} in column {name!r} holds half of a character, "
            "as when an emoji is cut in two. Correct that value."
        ) from error
