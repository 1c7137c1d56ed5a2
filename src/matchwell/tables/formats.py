"""What a path says about a file: its format and, for a workbook, its sheet."""

import os
import re
from pathlib import Path
from typing import Literal

from matchwell.errors import InputError

Format = Literal["csv", "tsv", "parquet", "xlsx", "jsonl"]

_FORMATS: dict[str, Format] = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".txt": "csv",
    ".parquet": "parquet",
    ".xlsx": "xlsx",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
}
_WITH_SHEET = re.compile(r"(.*\.xlsx)#([^/\\]+)", re.IGNORECASE)


def format_of(path: Path) -> Format:
    if path.suffix.lower() not in _FORMATS:
        raise InputError(
            f"Cannot tell the format of {path} from its extension. "
            f"Use a file that ends in one of: {', '.join(_FORMATS)}."
        )
    return _FORMATS[path.suffix.lower()]


def split_sheet(source: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """Split `book.xlsx#Sheet` into the file and the sheet, unless a file has that very name."""
    path = Path(os.path.expanduser(source))  # noqa: PTH111 - Path's own raises on `~$book.xlsx`.
    found = _WITH_SHEET.fullmatch(str(path))
    if found and not path.exists():
        return Path(found[1]), found[2]
    return path, None
