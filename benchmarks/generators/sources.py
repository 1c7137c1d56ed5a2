"""A source of records: its habits of spelling, and the errors that it makes."""

from collections.abc import Callable, Sequence
from datetime import date
from random import Random
from typing import Any, TypeVar

from benchmarks.generators.corruptions import (
    CORRUPTIONS,
    PLACEHOLDERS,
    Corruption,
    SpacelessScript,
    abbreviate,
    without_accents,
    without_punctuation,
)
from benchmarks.generators.vocabulary import log_uniform, words

T = TypeVar("T")

MONTHS = words("Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec")
DATE_SPELLINGS = words("""
    {y}-{m:02}-{d:02} {y}-{m:02}-{d:02} {y}-{m:02}-{d:02} {d:02}/{m:02}/{y} {m}/{d}/{y}
    {y}{m:02}{d:02} {d}_{month}_{y} {month}_{d},_{y} {d:02}.{m:02}.{y}""")
PHONE_SPELLINGS = words("{}-{}-{} ({})_{}-{} {}{}{} +1_{}_{}_{} {}/{}-{} {}.{}.{} 0{}_{}{}")
MONEY_SPELLINGS = words("{:.2f} {:.2f} {:.2f} ${:,.2f} {:.1f} {:.2f}_USD")
CASES: list[Callable[[str], str]] = [str, str, str, str.lower, str.upper]


class Source:
    """Draws each habit and error rate when it is first needed, and then keeps to it."""

    def __init__(
        self, rng: Random, noise: float, customs: dict[str, Any], script: SpacelessScript | None
    ) -> None:
        """`noise` runs from 0 to 1.5. `customs` holds the habits that sources tend to share."""
        self.rng, self.noise, self.customs, self.script = rng, noise, customs, script
        self.independence = rng.choice((0.0, 0.3, 0.6, 1.0))
        self.lapse_rate = noise * rng.choice((0.0, 0.0, 0.1, 0.5))
        self.habits: dict[str, Any] = {}
        self.rates: dict[str, float] = {}
        self.column_errors: dict[str, tuple[float, float, list[Corruption]]] = {}

    def habit(self, name: str, options: Sequence[T]) -> T:
        """The option that this source always takes."""
        if name not in self.habits:
            own = self.rng.choice(options)
            custom = self.customs.setdefault(name, own)
            self.habits[name] = own if self.rng.random() < self.independence else custom
        return self.habits[name]

    def usually(self, name: str, options: Sequence[T]) -> T:
        """The option that this source takes, but for lapses."""
        if self.rng.random() < self.lapse_rate:
            return self.rng.choice(options)
        return self.habit(name, options)

    def sometimes(self, name: str, most: float) -> bool:
        """Whether a slip happens this time. The noisiest sources make it at the rate `most`."""
        if name not in self.rates:
            prone = self.rng.random() < 0.7
            self.rates[name] = prone * most * min(1, self.noise * self.rng.uniform(0.3, 1))
        return self.rng.random() < self.rates[name]

    def date(self, day: int) -> str:
        when = date.fromordinal(day)
        return self.habit("date", DATE_SPELLINGS).format(
            y=when.year, m=when.month, d=when.day, month=MONTHS[when.month - 1]
        )

    def phone(self, number: str) -> str:
        return self.usually("phone", PHONE_SPELLINGS).format(number[:3], number[3:6], number[6:])

    def money(self, amount: float) -> str:
        return self.habit("money", MONEY_SPELLINGS).format(amount)

    def web_address(self, host: str) -> str:
        return self.usually("web", ("{}", "www.{}", "https://www.{}/", "http://{}")).format(host)

    def person(self, first: str, middle: str, last: str, orders: Sequence[str]) -> str:
        name = self.usually("name order", orders)
        return " ".join(name.format(first=first, middle=middle, last=last).split())

    def write(self, column: str, kind: str, text: str, dispensable: float) -> str | None:
        """The cell as it is stored. `dispensable` scales how often it may be missing."""
        rng = self.rng
        if column not in self.column_errors:
            self.column_errors[column] = self._draw_errors(kind, dispensable)
        missing_rate, error_rate, corruptions = self.column_errors[column]
        if not text or rng.random() < missing_rate:
            return self.habit("placeholder", [None] * 24 + PLACEHOLDERS)
        if kind == "text" and self.usually("abbreviates", (False, False, True)):
            text = abbreviate(rng, text)
        while rng.random() < error_rate:
            text = rng.choice(corruptions)(rng, text)
            error_rate *= 0.6
        if kind not in ("name", "text"):
            return text
        return (self.script or self._restyle)(text) or None

    def _draw_errors(self, kind: str, dispensable: float) -> tuple[float, float, list[Corruption]]:
        rng = self.rng
        sparse = rng.random() < 0.12 * dispensable**2
        missing_rate = rng.uniform(0.3, 0.9) if sparse else self.noise * rng.random() ** 2 * 0.4
        corruptions = CORRUPTIONS[kind]
        if not corruptions:
            return missing_rate * dispensable, 0.0, []
        most = 0.6 if kind in ("name", "text") else 0.3
        error_rate = self.noise * most * log_uniform(rng, 0.2, 1)
        return missing_rate * dispensable, error_rate, rng.choices(corruptions, k=5)

    def _restyle(self, text: str) -> str:
        if self.habit("strips punctuation", (False, False, False, True)):
            text = without_punctuation(text)
        if not text.isascii() and self.usually("strips accents", (False, True)):
            text = without_accents(text)
        return self.usually("case", CASES)(text)
