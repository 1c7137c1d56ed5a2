"""A small job in words that tiny random models know. Row i matches row i."""

from random import Random

import polars as pl

import matchwell

ROWS = 80
WORDS = """
    acorn anchor apple badger barn beacon birch bridge brook candle castle cedar cherry cliff clover
    copper coral crown daisy delta eagle elm falcon fern forge fox garden glen granite harbor hazel
    heron hill honey iron island ivy lake lantern lily lion maple meadow mill moon oak olive orchard
    otter pearl pine plum quarry raven reed river rose sage silver star stone swan tower willow
""".split()  # noqa: SIM905
_rng = Random(0)
_NAMES = [" ".join(_rng.sample(WORDS, 3)) for _ in range(ROWS)]
_CITIES = ["london", "paris", "rome", "oslo"]
LEFT, RIGHT = (
    pl.DataFrame(
        {
            "id": [f"{prefix}{row}" for row in range(ROWS)],
            "name": [name + _rng.choice(endings) for name in _NAMES],
            "city": [_CITIES[row % 4] if _rng.random() < 0.8 else None for row in range(ROWS)],
        }
    )
    for prefix, endings in (("a", [""]), ("b", ["", " inn"]))
)
PAIRS = pl.DataFrame(
    [
        (f"a{at}", f"b{(at + step) % ROWS}", int(not step))
        for at in range(ROWS)
        for step in (0, 4, 8)
    ],
    ["left_id", "right_id", "label"],
    orient="row",
)
TRAIN, TEST = PAIRS[:180], PAIRS[180:]


def link(matcher="boosted", left=LEFT, **options):
    options = {"labels": TRAIN, "pairs": TEST} | options
    return matchwell.link(left, RIGHT, matcher=matcher, **options)


def f1(result):
    found, truth = result.matches["match"], TEST["label"] == 1
    return 2 * (found & truth).sum() / (found.sum() + truth.sum())


def joined(pairs):
    for side, table in (("left", LEFT), ("right", RIGHT)):
        named = table.rename({name: f"{side}_{name}" for name in table.columns})
        pairs = pairs.join(named, on=f"{side}_id", maintain_order="left")
    return pairs
