"""A table as the rest of matchwell sees it, whatever it was read from."""

from collections.abc import Callable
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, NamedTuple
from unicodedata import normalize

import polars as pl

from matchwell.errors import InputError
from matchwell.tables.distinct import Distinct, distinct
from matchwell.tables.frames import to_pandas

Kind = Literal["polars", "pandas", "arrow"]


class Census(NamedTuple):
    """What a sample cannot tell of a column."""

    rows: int
    distinct: int
    numbers: int  # How many different numbers its cells end in,
    span: int  # and how far apart the least and the greatest of those are.


ENDING_NUMBER = r"(\d{1,15})$"


@dataclass(frozen=True)
class Table:
    """Text to match on, beside the typed values that go back out in results."""

    name: str  # For messages.
    cells: pl.DataFrame  # Every column is text, exactly as typed; an empty cell is null.
    original: pl.DataFrame  # The same rows and names, in the types they came in.
    kind: Kind = "polars"
    path: Path | None = None
    index: Any = None  # A pandas table's index, unless it became a column.
    census: Callable[[str], Census] | None = None  # Where these rows are only a sample.
    _distinct: dict[str, Distinct] = field(default_factory=dict, init=False, repr=False)

    def distinct(self, column: str) -> Distinct:
        if column not in self._distinct:
            self._distinct[column] = distinct(self.cells[column])
        return self._distinct[column]

    def column(self, wanted: str) -> str:
        """Return the column meant by `wanted`: exactly, else ignoring case and spacing."""
        found = self.find(wanted)
        if found is not None:
            return found
        names = {_loosely(name): name for name in self.cells.columns}
        closest = get_close_matches(_loosely(wanted), names, n=1)
        guess = f" Did you mean {names[closest[0]]!r}?" if closest else ""
        raise InputError(
            f"{self.name} has no column {wanted!r}.{guess} "
            f"Use one of: {', '.join(map(repr, self.cells.columns))}."
        )

    def find(self, wanted: str) -> str | None:
        """Like `column`, but None if there is no such column. Ambiguity is still an error."""
        if wanted in self.cells.columns:
            return wanted
        alike = [name for name in self.cells.columns if _loosely(name) == _loosely(wanted)]
        if len(alike) > 1:
            raise InputError(
                f"In {self.name}, {wanted!r} could mean {' or '.join(map(repr, alike))}. "
                "Name the column exactly, or rename one of them."
            )
        return alike[0] if alike else None


def as_kind(frame: pl.DataFrame, kind: Kind) -> Any:
    """Return a result as the kind of data frame that the user passed in."""
    if kind == "pandas":
        return to_pandas(frame)
    return frame.to_arrow() if kind == "arrow" else frame


def _loosely(name: str) -> str:
    return "".join(normalize("NFKC", name).casefold().replace("_", " ").split())
