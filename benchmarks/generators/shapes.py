"""The shape of a job: which entity, by number, each row of each table describes."""

import math
from collections.abc import Callable
from random import Random

from benchmarks.generators.vocabulary import log_uniform


def dedupe_shape(rng: Random, rows: int) -> list[int]:
    pair_rate = log_uniform(rng, 0.005, 0.3)
    uniform_size = rng.choice((2, 2, 3, 5, 10))
    sizes: list[Callable[[], int]] = [
        lambda: 1,
        lambda: 1 + (rng.random() < pair_rate),
        lambda: rng.randint(1 + (pair_rate > 0.08), uniform_size),
        _geometric(rng, log_uniform(rng, 1.15, 10)),
        _zipf(rng, min(500, rows // 5)),
    ]
    draw_size = rng.choices(sizes, (10, 25, 13, 32, 20))[0]
    return _rows_of(_sizes(draw_size, rows), first_entity=0)


def link_shape(rng: Random, rows: int) -> tuple[list[int], list[int]]:
    ratio = rng.uniform(1, 1.3) if rng.random() < 0.35 else log_uniform(rng, 1, 30)
    smaller = max(round(rows / (1 + ratio)), min(8, rows // 2))
    lengths = [smaller, rows - smaller]
    rng.shuffle(lengths)
    repeats = rng.choices(((False, False), (True, False), (True, True)), (57, 28, 15))[0]
    sizes = []
    for length, repeated in zip(lengths, repeats, strict=True):
        draw_size = _geometric(rng, log_uniform(rng, 1.1, 3) if repeated else 1)
        if repeated and not all(repeats) and rng.random() < 0.4:
            looked_up = _geometric(rng, max(1.5, 1.2 * length / smaller))
            draw_size = rng.choice((looked_up, _zipf(rng, min(100, length // 4))))
        sizes.append(_sizes(draw_size, length))
    shares = (0, log_uniform(rng, 0.03, 0.3), rng.uniform(0.3, 1), 1)
    shared = math.ceil(rng.choices(shares, (8, 27, 48, 17))[0] * min(map(len, sizes)))
    tables = [_rows_of(sizes[0], 0), _rows_of(sizes[1], len(sizes[0]) - shared)]
    rng.shuffle(tables)
    return tables[0], tables[1]


def _geometric(rng: Random, mean: float) -> Callable[[], int]:
    if mean <= 1:
        return lambda: 1
    return lambda: 1 + int(rng.expovariate(-math.log(1 - 1 / mean)))


def _zipf(rng: Random, largest: int) -> Callable[[], int]:
    tail = rng.uniform(0.6, 1.5)
    return lambda: int(rng.paretovariate(tail)) % max(largest, 3) or 1


def _sizes(draw_size: Callable[[], int], rows: int) -> list[int]:
    sizes = []
    while rows:
        sizes.append(min(draw_size(), rows))
        rows -= sizes[-1]
    return sizes


def _rows_of(sizes: list[int], first_entity: int) -> list[int]:
    return [entity for entity, size in enumerate(sizes, first_entity) for _ in range(size)]
