"""Checks of the options that matchers with a transformer share."""

import math
from collections.abc import Collection
from numbers import Real

from matchwell.errors import InputError


def check_choice(options: object, name: str, choices: Collection[object]) -> None:
    if (given := getattr(options, name)) not in list(choices):
        raise InputError(f"Unknown {name} {given!r}. Choose from: {', '.join(map(str, choices))}.")


def check_positive(options: object, name: str) -> None:
    if not (isinstance(number := getattr(options, name), Real) and 0 < float(number) < math.inf):
        raise InputError(f"{name} is {number!r}. Use a number above 0.")
