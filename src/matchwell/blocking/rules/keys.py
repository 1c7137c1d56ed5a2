"""What a rule compares: a column, or something derived from it such as its last word."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import NamedTuple

import polars as pl

from matchwell.errors import InputError

BARE_NAME = r"[^\W\d]\w*"
KEYWORDS = ("and", "or", "not")
MOST_STEPS = 10

_LARGEST_WHOLE = 10**9
_SOUNDS = ("aeiouyhw", "bfpv", "cgjkqsxz", "dt", "l", "mn", "r")


def whole_number(name: str, given: object, least: int = 1, most: int = _LARGEST_WHOLE) -> int:
    if not isinstance(given, Integral) or not least <= int(given) <= most:
        raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {given!r}.")
    return int(given)


def _soundex(text: pl.Expr) -> pl.Expr:
    letters = text.str.replace_all("[^a-z]", "")
    first = letters.str.head(1)
    # H and W do not part two letters of one sound, as vowels do.
    codes = (first + letters.str.slice(1).str.replace_all("[hw]", "")).str.replace_many(
        {letter: str(code) for code, sound in enumerate(_SOUNDS) for letter in sound}
    )
    for code in range(1, len(_SOUNDS)):
        codes = codes.str.replace_all(f"{code}+", str(code))
    digits = codes.str.slice(1).str.replace_all("0", "").str.pad_end(3, "0").str.head(3)
    return pl.when(letters == "").then(text).otherwise(first + digits)


STEPS: dict[str, Callable[..., pl.Expr]] = {
    "first_word": lambda text: text.str.split(" ").list.first(),
    "last_word": lambda text: text.str.split(" ").list.last(),
    "prefix": lambda text, size: text.str.head(size).str.strip_chars(),
    "suffix": lambda text, size: text.str.tail(size).str.strip_chars(),
    "soundex": _soundex,
}
SIZED_STEPS = ("prefix", "suffix")


class Step(NamedTuple):
    name: str
    size: int | None = None

    def apply(self, text: pl.Expr) -> pl.Expr:
        return STEPS[self.name](text) if self.size is None else STEPS[self.name](text, self.size)


def _quoted(name: str) -> str:
    if re.fullmatch(BARE_NAME, name) and name.lower() not in KEYWORDS:
        return name
    return '"' + name.replace('"', '""') + '"'


@dataclass(frozen=True)
class Key:
    column: str
    right: str | None = None
    """The column that it is compared with, where that has another name."""
    steps: tuple[Step, ...] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.column, str) or not isinstance(self.right, str | None):
            raise InputError(f"A key is made of column names, and {self!r} is not.")
        if len(self.steps) > MOST_STEPS:
            raise InputError(f"A key can be derived in at most {MOST_STEPS} steps. Use fewer.")
        if self.right == self.column:
            object.__setattr__(self, "right", None)

    @classmethod
    def of(cls, key: "Key | str") -> "Key":
        return key if isinstance(key, Key) else cls(key)

    def then(self, name: str, size: int | None = None) -> "Key":
        size = whole_number(f"The length of a {name}", size) if name in SIZED_STEPS else None
        return replace(self, steps=(*self.steps, Step(name, size)))

    def first_word(self) -> "Key":
        return self.then("first_word")

    def last_word(self) -> "Key":
        return self.then("last_word")

    def prefix(self, size: int) -> "Key":
        return self.then("prefix", size)

    def suffix(self, size: int) -> "Key":
        return self.then("suffix", size)

    def soundex(self) -> "Key":
        return self.then("soundex")

    def __str__(self) -> str:
        text = "=".join(_quoted(name) for name in (self.column, self.right) if name is not None)
        for name, size in self.steps:
            text = f"{name}({text})" if size is None else f"{name}({text}, {size})"
        return text
