"""Lay out bar and line charts as shapes, which the templates write as inline SVG."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import ceil, log10
from typing import NamedTuple

WIDTH, HEIGHT = 480, 250
LEFT, RIGHT, TOP, BOTTOM = 50, 466, 10, 206


class Tick(NamedTuple):
    at: float
    label: str


class Bar(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    tip: str
    muted: bool


class Point(NamedTuple):
    x: float
    y: float
    tip: str


@dataclass(frozen=True)
class Chart:
    x_name: str
    y_name: str
    x_ticks: Sequence[Tick]
    y_ticks: Sequence[Tick]
    bars: Sequence[Bar] = ()
    points: Sequence[Point] = ()
    rule: Tick | None = None
    """A named upright line."""
    chosen: Point | None = None
    """The point of this run."""
    frame: tuple[int, ...] = field(default=(WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM), init=False)


def across(share: float) -> float:
    return round(LEFT + share * (RIGHT - LEFT), 1)


def up(share: float) -> float:
    return round(BOTTOM - share * (BOTTOM - TOP), 1)


def short(number: float) -> str:
    for size, suffix in ((1e9, "bn"), (1e6, "M"), (1e3, "k")):
        if number >= size:
            return f"{number / size:.3g}{suffix}"
    return f"{number:.3g}"


def count_bars(
    counts: Sequence[int], tips: Sequence[str], muted: Sequence[bool]
) -> tuple[list[Bar], list[Tick]]:
    """On a logarithmic scale, for the few doubtful pairs matter beside the many clear ones."""
    decades = max(1, ceil(log10(max(*counts, 1))))

    def height(count: int) -> float:
        return (log10(count) + 0.3) / (decades + 0.3)  # A count of 1 must still show.

    step = (RIGHT - LEFT) / len(counts)
    bars = [
        Bar(
            x=round(LEFT + step * (at + 0.08), 1),
            y=up(height(count)),
            width=round(step * 0.84, 1),
            height=round(BOTTOM - up(height(count)), 1),
            tip=tips[at],
            muted=muted[at],
        )
        for at, count in enumerate(counts)
        if count
    ]
    return bars, [Tick(up(height(10**n)), short(10**n)) for n in range(decades + 1)]


class Axis(NamedTuple):
    name: str
    low: float
    high: float
    is_share: bool

    @classmethod
    def of_shares(cls, name: str, shares: Sequence[float]) -> "Axis":
        """Up to 100%, from as high a round figure as shows them all."""
        return cls(
            name, next(low for low in (0.95, 0.9, 0.75, 0.5, 0) if low <= min(shares)), 1, True
        )

    @classmethod
    def of_counts(cls, name: str, counts: Sequence[int]) -> "Axis":
        most = max(*counts, 5)
        unit = 10 ** int(log10(most / 5))
        step = next(n * unit for n in (1, 2, 3, 4, 5, 6, 8, 10) if 5 * n * unit >= most)
        return cls(name, 0, 5 * step, False)

    def place(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)

    def labels(self) -> list[tuple[float, str]]:
        values = [self.low + (self.high - self.low) * step / 5 for step in range(6)]
        return [(self.place(v), f"{v:.0%}" if self.is_share else short(v)) for v in values]


def line_chart(x: Axis, y: Axis, points: Sequence[Point], chosen: Point) -> Chart:
    def placed(point: Point) -> Point:
        return Point(across(x.place(point.x)), up(y.place(point.y)), point.tip)

    return Chart(
        x.name,
        y.name,
        [Tick(across(share), label) for share, label in x.labels()],
        [Tick(up(share), label) for share, label in y.labels()],
        points=[placed(point) for point in points],
        chosen=placed(chosen),
    )
