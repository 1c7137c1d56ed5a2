"""Keys under which similar values are sure to meet, and most others do not."""

from collections.abc import Callable
from itertools import product

import numpy as np
import polars as pl

from matchwell.runtime import Array
from matchwell.similarity.join import Asked, Lookup, Stored
from matchwell.similarity.join_bags import Bags, Terms, words_or_grams

SLACK = 1e-6
"""Bounds are widened by this, so that rounding cannot lose a pair that is on the threshold."""

_SPOILED_SHARE = 0.8


def _by_size(terms: Terms, kept: Array, size: Array, smallest: Array, largest: Array) -> Lookup:
    """Store each kept term with its owner's size, and ask for it in a range of sizes."""
    width = int(size.max(initial=0)) + 1
    owner, base = terms.bags.owners[kept], terms.bags.items[kept].astype(np.int64) * width
    low = np.ceil(smallest[kept] - SLACK).clip(0, width - 1).astype(np.int64)
    high = np.floor(largest[kept] + SLACK).clip(0, width - 1).astype(np.int64)
    asked = Asked(owner, base + low, base + high)
    return Lookup(Stored(owner, base + size[kept]), asked, terms.names, width)


def _places(bags: Bags) -> Array:
    return np.arange(len(bags.items)) - bags.start[bags.owners]


def set_prefixes(terms: Terms, bounds: Callable[[Array, Array], tuple[Array, Array]]) -> Lookup:
    """The prefix filter: sets that share enough terms share one of their rarest.

    `bounds` takes a set's size, and how many of its terms are left from the first shared one on.
    It gives the fewest terms that a partner must share, and the most that it can have.
    """
    size = terms.bags.sizes[terms.bags.owners]
    remaining = size - _places(terms.bags)
    fewest, most = bounds(size.astype(float), remaining.astype(float))
    return _by_size(terms, remaining >= fewest - SLACK, size, fewest, most)


def edit_prefixes(texts: pl.Series, most_edits: Array) -> Lookup:
    """An edit spoils at most q of a text's q-grams, so one of its rarest q * edits + 1 survives."""
    lengths = texts.str.len_chars().to_numpy().astype(np.int64)
    # Longer grams are rarer, which helps for as long as the edits cannot spoil them all.
    q = int(np.clip(_SPOILED_SHARE * lengths.sum() / max(most_edits.sum(), 1), 2, 4))
    grams = Terms.of(words_or_grams(texts, q))
    # Short texts can be close and share no gram. They meet under a last term that all texts have.
    owners = np.append(grams.bags.owners, np.arange(len(texts)))
    items = np.append(grams.bags.items, np.full(len(texts), len(grams.names)))
    names = pl.concat([grams.names, pl.Series(["(any short value)"])])
    terms = Terms(Bags.of(owners, items, len(texts)), names)
    length, edits = lengths[terms.bags.owners], most_edits[terms.bags.owners]
    kept = _places(terms.bags) <= q * edits
    return _by_size(terms, kept, length, length - edits, length + edits)


def edit_segments(texts: pl.Series, edits: int) -> Lookup:
    """Pass-Join (Li, Deng, Wang and Feng): of `edits + 1` segments, one is left untouched.

    For a few edits this lets far fewer pairs through than q-grams do, above all on short texts.
    """
    frame = texts.to_frame("text").with_row_index("owner")
    parts = edits + 1

    def cut(segment: int, longer: int, shift: int) -> pl.DataFrame:
        """Where a segment of a text with `longer` more characters would lie in each text."""
        own = pl.col("text").str.len_chars().cast(pl.Int64)
        length = own + longer
        start, stop = (length * end // parts + shift for end in (segment, segment + 1))
        return frame.filter(length > 0, start >= 0, stop <= own).select(
            "owner",
            name=pl.col("text").str.slice(start, stop - start),
            place=length * parts + segment,
        )

    stored = pl.concat(cut(segment, 0, 0) for segment in range(parts))
    around = range(-edits, edits + 1)
    # Some untouched segment has no more edits than segments before it, nor after it.
    asked = pl.concat(
        cut(segment, longer, shift)
        for segment, longer, shift in product(range(parts), around, around)
        if abs(shift) <= segment and abs(shift + longer) <= edits - segment
    )
    keys = stored.select("name", "place").unique().sort("name", "place").with_row_index("key")
    (owner, key), (asker, wanted) = (
        side.join(keys, on=["name", "place"]).select("owner", "key").cast(pl.Int32).to_numpy().T
        for side in (stored, asked)
    )
    names = keys["name"].replace("", "(any short value)")
    return Lookup(Stored(owner, key), Asked(asker, wanted, wanted), names)


def nearby(points: Array, reach: float, names: pl.Series) -> Lookup:
    """For ascending `points`, with any NaN last: those within `reach` of each."""
    known = np.flatnonzero(~np.isnan(points))
    points = points[known]
    margin = reach + SLACK + 1e-12 * (np.abs(points) + reach)
    low = np.searchsorted(points, points - margin)
    high = np.searchsorted(points, points + margin, side="right") - 1
    return Lookup(Stored(known, known), Asked(known, low, high), names)
