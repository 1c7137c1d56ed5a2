"""A random job: a domain, a choice of columns, some sources and a shape, put together."""

from random import Random
from typing import Any

import polars as pl

from benchmarks.datasets import Dataset
from benchmarks.generators.corruptions import SpacelessScript
from benchmarks.generators.domains import DOMAINS
from benchmarks.generators.domains.base import Domain, Entity
from benchmarks.generators.shapes import dedupe_shape, link_shape
from benchmarks.generators.sources import Source
from benchmarks.generators.vocabulary import fill, log_uniform, skewed, synonyms, words

FAMILY = "generated"
# These describe the row and not the entity, so matching rows disagree on them.
ROW_COLUMNS = synonyms("""
    updated=order_date=created total=balance=score source=channel status=stage batch=ticket""")
STATUSES = words("active closed pending new archived")


def generated_job(seed: int, rows: int | None = None, domain: str | None = None) -> Dataset:
    """A job of `rows` rows in all, in one of `DOMAINS`. The seed draws what is not given."""
    rng = Random(seed)
    drawn_domain = rng.choices(list(DOMAINS), [kind.WEIGHT for kind in DOMAINS.values()])[0]
    drawn_rows = round(log_uniform(rng, rng.choice((20, 400, 400)), 6000))
    domain, rows = domain or drawn_domain, drawn_rows if rows is None else rows
    if rows < 2:
        raise ValueError(f"A job needs at least 2 rows, not {rows}.")
    linking = rng.random() < 0.5
    shape = link_shape(rng, rows) if linking else (dedupe_shape(rng, rows),)
    count = 1 + max(map(max, shape))
    world = DOMAINS[domain](rng, count)
    entities = world.population(count)
    tables = []
    for prefix, numbers, sources in zip("ab", shape, _sources(rng, world, linking), strict=False):
        rng.shuffle(numbers)
        table = _table(rng, world, entities, numbers, sources, renames=prefix == "b")
        ids = pl.Series("id", [f"{prefix}{row}" for row in range(len(numbers))])
        keys = pl.DataFrame({"id": ids, "cluster": numbers}).cast(pl.String)
        tables.append((table.insert_column(0, ids), keys))
    name = f"generated-{domain}-{seed}"
    left, left_keys = tables[0]
    if not linking:
        return Dataset(name, FAMILY, left, None, left_keys)
    right, right_keys = tables[1]
    pairs = left_keys.join(right_keys, on="cluster").select(left_id="id", right_id="id_right")
    return Dataset(name, FAMILY, left, right, pairs.sort(pl.all()))


def _sources(rng: Random, world: Domain, linking: bool) -> list[list[Source]]:
    """The sources that feed each table."""
    noise = rng.choice((log_uniform(rng, 0.02, 0.3), rng.uniform(0.2, 1), rng.uniform(0.2, 1)))
    # With few columns there is nothing to outvote an error, and the gold would be undecidable.
    noise *= min(1.5, 0.55 + 0.13 * len(world.columns))
    customs: dict[str, Any] = {}
    script = SpacelessScript(rng) if rng.random() < 0.05 else None
    counts = rng.choices((1, 4), (85, 15), k=2) if linking else [rng.choice((1, 1, 2, 3, 5, 12))]
    levels = [noise * rng.choice((0.05, 0.5, 1, 1)), noise][-len(counts) :]
    rng.shuffle(levels)
    return [
        [Source(rng, level * rng.uniform(0.7, 1), customs, script) for _ in range(count)]
        for count, level in zip(counts, levels, strict=True)
    ]


def _table(
    rng: Random,
    world: Domain,
    entities: list[Entity],
    numbers: list[int],
    sources: list[Source],
    renames: bool,
) -> pl.DataFrame:
    columns = world.table_columns()
    copy_rate = rng.choice((0, 0, 0, 0.1, 0.4, 0.8))
    misplaces = rng.random() < 0.2 and len(columns) > 1
    latest: dict[int, list[str | None]] = {}
    records = []
    for number in numbers:
        if number not in latest or rng.random() >= copy_rate:
            source = rng.choice(sources)
            cells = world.describe(entities[number], source)
            record = [source.write(key, kind, cells[key], spare) for key, kind, spare in columns]
            if misplaces:
                _misplace(rng, source, record)
            latest[number] = record
        records.append(latest[number])
    renames = renames and rng.random() < 0.4
    names = [rng.choice(world.other_names(key)) if renames else key for key, _, _ in columns]
    table = dict(zip(names, map(list, zip(*records, strict=True)), strict=True))
    for key in world.row_columns(list(ROW_COLUMNS), room=12 - len(table)):
        name = rng.choice(ROW_COLUMNS[key]).replace(" ", "_") if renames else key
        table[name] = [_row_value(rng, key, sources[0]) for _ in numbers]
    order = rng.sample(list(table), len(table)) if rng.random() < 0.2 else list(table)
    return pl.DataFrame(table, schema=dict.fromkeys(table, pl.String)).select(order)


def _misplace(rng: Random, source: Source, record: list[str | None]) -> None:
    if source.sometimes("swaps cells", 0.15):
        at = rng.choice((0, rng.randrange(len(record) - 1)))
        record[at], record[at + 1] = record[at + 1], record[at]
    for at in range(1, len(record)):
        if record[at] and source.sometimes("spills into the first cell", 0.6):
            record[0], record[at] = f"{record[0] or ''} {record[at]}".strip(), None


def _row_value(rng: Random, key: str, source: Source) -> str:
    match key:
        case "updated":
            return source.date(rng.randint(737_000, 738_500))
        case "total":
            return source.money(rng.lognormvariate(4, 1.2))
        case "source":
            return skewed(rng, ("web", "import", "phone", "store"))
        case "status":
            return skewed(rng, STATUSES)
    return fill(rng, source.habit("batch", ("B-##", "T######", "########")))
