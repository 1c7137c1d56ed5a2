"""Tables of millions of people or products, made a column at a time, for timing."""

from collections.abc import Sequence
from random import Random
from string import ascii_lowercase, ascii_uppercase

import numpy as np
import polars as pl

from benchmarks.datasets import Dataset
from benchmarks.generators.corruptions import without_accents
from benchmarks.generators.domains.products import BOILERPLATE, SIZES, UNITS
from benchmarks.generators.jobs import FAMILY
from benchmarks.generators.vocabulary import (
    COLOURS,
    FEATURES,
    MAIL_HOSTS,
    NICKNAMES,
    PRODUCT_TYPES,
    Language,
    Lexicon,
    zipf_rank,
)


class _Columns:
    """Draws whole columns at random."""

    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.word_rng = Random(seed)
        self.languages = [Language(self.word_rng) for _ in range(8)]

    def chance(self, rate: float, rows: int) -> pl.Series:
        return pl.Series(self.rng.random(rows, dtype=np.float32) < rate)

    def digits(self, low: int, high: int, rows: int) -> pl.Series:
        return pl.Series(self.rng.integers(low, high, rows)).cast(pl.String)

    def uniform(self, options: Sequence[str], rows: int) -> pl.Series:
        return pl.Series(list(options)).gather(self.rng.integers(len(options), size=rows))

    def zipf(self, size: int, offset: float, rows: int, known: Sequence[str] = ()) -> pl.Series:
        lexicon = Lexicon(self.word_rng, self._word, size, known)
        ranks = zipf_rank(self.rng.random(rows), size, offset=offset).astype(np.int64)
        used, places = np.unique(ranks, return_inverse=True)
        return pl.Series([lexicon.word(rank) for rank in used.tolist()]).gather(places)

    def _word(self) -> str:
        return without_accents(self.word_rng.choice(self.languages).word())

    def mistype(self, column: pl.Series, rate: float, alphabet: str = ascii_lowercase) -> pl.Series:
        """Replace, insert, drop or transpose one character in a share of the cells."""
        rows = self.chance(rate, len(column)).arg_true()
        count = len(rows)
        draws = pl.DataFrame(
            {
                "text": column.gather(rows),
                "place": self.rng.random(count),
                "kind": self.rng.integers(4, size=count),
                "letter": self.uniform(alphabet, count),
            }
        )
        text, kind, letter = pl.col("text"), pl.col("kind"), pl.col("letter")
        at = (pl.col("place") * (text.str.len_chars() - 1)).cast(pl.Int64)
        this, following = text.str.slice(at, 1), text.str.slice(at + 1, 1)
        typed = (
            pl.when(kind == 0)
            .then(this + letter)
            .when(kind == 1)
            .then(this + letter + following)
            .when(kind == 2)
            .then(this)
            .otherwise(following + this)
        )
        mistyped = draws.select(text.str.slice(0, at) + typed + text.str.slice(at + 2)).to_series()
        return column.clone().scatter(rows, mistyped)

    def replace(self, column: pl.Series, rate: float, other: pl.Series | None = None) -> pl.Series:
        """Take a share of the cells from `other`, or else blank them."""
        kept = ~self.chance(rate, len(column))
        return pl.select(pl.when(kept).then(column).otherwise(other)).to_series()


def people(rows: int, seed: int = 0) -> Dataset:
    """One table of people in households, with 1.6 rows for each person on average."""
    draw = _Columns(seed)
    person = np.repeat(np.arange(rows), draw.rng.geometric(1 / 1.6, rows))[:rows]
    count = int(person[-1]) + 1
    draw.rng.shuffle(person)
    truth = _population(draw, count)[person]

    first = truth["first_name"]
    nicknames = {name: short[0] for name, short in NICKNAMES.items()}
    first = draw.replace(first, 0.1, first.replace(nicknames))
    first = draw.replace(first, 0.02, first.str.head(1))
    # A column in reverse order gives each row a stranger's value, as after a marriage or a move.
    surname = draw.replace(truth["surname"], 0.01, truth["surname"].reverse())
    postcode = draw.replace(truth["postcode"], 0.04, truth["postcode"].reverse())
    day = truth["dob"]
    day = draw.replace(day, 0.05, day + draw.rng.choice((-365, -30, -10, -1, 1, 10, 30, 365), rows))
    ids = _ids("", rows)
    table = {
        "id": ids,
        "first_name": draw.replace(draw.mistype(first, 0.08), 0.03),
        "surname": draw.replace(draw.mistype(surname, 0.08), 0.03),
        "dob": draw.replace(day.cast(pl.Date).cast(pl.String), 0.05),
        "city": draw.replace(draw.mistype(truth["city"], 0.05), 0.08),
        "postcode": draw.replace(draw.mistype(postcode, 0.05, ascii_uppercase), 0.1),
        "email": draw.replace(draw.mistype(truth["email"], 0.06), 0.25),
    }
    gold = pl.DataFrame({"id": ids, "cluster": person}).cast(pl.String)
    return Dataset("people", FAMILY, pl.DataFrame(table), None, gold)


def _population(draw: _Columns, count: int) -> pl.DataFrame:
    household = np.cumsum(draw.rng.random(count) < 0.7)
    homes = int(household[-1]) + 1
    city = draw.zipf(3000, 3, homes)
    letters = [draw.uniform(ascii_uppercase, homes) for _ in range(2)]
    district = city.str.head(2).str.to_uppercase() + draw.digits(1, 60, homes)
    postcode = district + " " + draw.digits(0, 10, homes) + letters[0] + letters[1]
    first = draw.zipf(6000, 15, count, list(NICKNAMES))
    surname = draw.zipf(100_000, 40, homes).gather(household)
    mailbox = draw.replace(first + ".", 0.5, first.str.head(1)) + surname
    email = mailbox + draw.digits(1, 1000, count) + "@" + draw.uniform(MAIL_HOSTS, count)
    return pl.DataFrame(
        {
            "first_name": first,
            "surname": surname,
            "dob": draw.rng.integers(-13_000, 13_000, count),
            "city": city.gather(household),
            "postcode": postcode.gather(household),
            "email": email.str.to_lowercase(),
        }
    )


def products(rows: int, seed: int = 0) -> Dataset:
    """Two shops' titles, `rows` each, of which 70% have one partner. Many are sibling variants."""
    draw = _Columns(seed)
    count = 2 * rows - round(0.7 * rows)
    catalogue, order = _catalogue(draw, count), draw.rng.permutation(count)
    layouts = (
        ("brand", "line", "model", "feature", "other_feature", "type", "size", "colour"),
        ("brand", "feature", "line", "type", "colour", "size", "other_feature", "model", "advert"),
    )
    tables, keys = [], []
    for prefix, stocked, layout in zip("ab", (order[:rows], order[-rows:]), layouts, strict=True):
        product = draw.rng.permutation(stocked)
        ids = _ids(prefix, rows)
        tables.append(pl.DataFrame({"id": ids, "title": _titles(draw, catalogue[product], layout)}))
        keys.append(pl.DataFrame({"id": ids, "product": product}))
    pairs = keys[0].join(keys[1], on="product", maintain_order="left")
    gold = pairs.select(left_id="id", right_id="id_right")
    return Dataset("products", FAMILY, tables[0], tables[1], gold)


def _catalogue(draw: _Columns, count: int) -> pl.DataFrame:
    """Families of products, whose members differ in size and in the end of their model code."""
    starts = (draw.rng.random(count) < 0.6) | (np.arange(count) % 10 == 0)
    family, variant = np.cumsum(starts) - 1, np.arange(count) % 10
    families = int(family[-1]) + 1
    letters = [draw.uniform(ascii_uppercase, families) for _ in range(2)]
    stem = letters[0] + letters[1] + "-" + draw.digits(10, 10_000, families)
    shared = pl.DataFrame(
        {
            "brand": draw.zipf(8000, 10, families),
            "line": draw.zipf(200_000, 300, families),
            "type": draw.zipf(1500, 10, families, PRODUCT_TYPES),
            "feature": draw.zipf(5000, 4, families, FEATURES),
            "other_feature": draw.replace(draw.zipf(20_000, 10, families), 0.3),
            "colour": draw.replace(draw.uniform(COLOURS, families), 0.4),
            "model": draw.replace(stem, 0.25),
            "unit": draw.uniform([spellings[0] for spellings, _ in UNITS], families),
        }
    )[family]
    size = (draw.rng.integers(len(SIZES), size=families)[family] + variant) % len(SIZES)
    return shared.with_columns(
        model=pl.col("model") + pl.Series(variant).cast(pl.String),
        amount=pl.Series(SIZES).cast(pl.String).gather(size),
    )


def _titles(draw: _Columns, stock: pl.DataFrame, layout: Sequence[str]) -> pl.Series:
    amount, unit, model = stock["amount"], stock["unit"], stock["model"]
    parts = stock.with_columns(
        model=draw.replace(draw.replace(model, 0.3, model.str.replace("-", "")), 0.12),
        size=draw.replace(amount + unit, 0.3, amount + " " + unit),
        brand=draw.replace(stock["brand"], 0.04),
        feature=draw.replace(stock["feature"], 0.25),
        other_feature=draw.replace(stock["other_feature"], 0.35),
        colour=draw.replace(stock["colour"], 0.15),
        advert=draw.replace(draw.uniform(BOILERPLATE, stock.height), 0.75),
    )
    titles = parts.select(pl.concat_str(layout, separator=" ", ignore_nulls=True)).to_series()
    return draw.mistype(titles, 0.15)


def _ids(prefix: str, rows: int) -> pl.Series:
    return prefix + pl.int_range(rows, eager=True).cast(pl.String)
