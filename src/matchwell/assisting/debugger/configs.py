"""Choose the sets of fields, called configs, on which records are compared (Section 3.3)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from matchwell.runtime import Array
from matchwell.tables.records import Records
from matchwell.tables.tokens import DIGITS

AttributeType = Literal["string", "numeric", "categorical", "boolean"]

MOST_ATTRIBUTES = 8  # n attributes make n(n + 1) / 2 configs, each of which is a join.
_LEAST_SHARED_VALUES = 0.2
_ALPHA = 0.2  # Scores that change by less than this share give roughly the same list.


@dataclass(frozen=True)
class Attribute:
    field: int
    type: AttributeType
    e_score: float
    """High where the field is filled and its values are distinct, in both tables."""
    lengths: tuple[float, float]
    """The mean number of words, in the left and the right table."""
    shared_values: float = 1.0
    """The Jaccard score of the two tables' sets of values."""

    @property
    def is_promising(self) -> bool:
        return self.type == "string" or (
            self.type != "numeric" and self.shared_values >= _LEAST_SHARED_VALUES
        )


Config = tuple[Attribute, ...]


def _e_score(filled: int, distinct: int, rows: int) -> float:
    if not filled:
        return 0.0
    present, unique = filled / rows, distinct / filled
    return 2 * present * unique / (present + unique)


def _describe(records: Records, field: int, words: Array) -> Attribute:
    columns = [records.values[rows, field] for rows in (records.of_row[0], records.of_row[-1])]
    filled = [column[column >= 0] for column in columns]
    distinct = [np.flatnonzero(np.bincount(values)) for values in filled]
    sides = list(zip(map(len, filled), map(len, distinct), map(len, columns), strict=True))
    kind: AttributeType = "string"
    if records.schema.fields[field].kind == "number":
        kind = "numeric"
    elif all(values**2 <= cells for cells, values, _ in sides):
        kind = "boolean" if max(map(len, distinct)) <= 2 else "categorical"
    left, right = (
        words[own].sum() / max(len(c), 1) for own, c in zip(filled, columns, strict=True)
    )
    shared = len(np.intersect1d(distinct[0], distinct[1], assume_unique=True))
    either = max(sum(map(len, distinct)) - shared, 1)
    e_score = _e_score(*sides[0]) * _e_score(*sides[1])
    return Attribute(field, kind, e_score, (left, right), shared / either)


def describe_attributes(records: Records) -> list[Attribute]:
    words_before = np.concatenate([[0], (records.tokens.token_class != DIGITS).cumsum()])
    words = np.diff(words_before[records.tokens.token_start])
    return [_describe(records, field, words) for field in range(len(records.schema.fields))]


def promising(attributes: Sequence[Attribute]) -> Config:
    """The root config. A table of nothing but numbers is still joined, on those."""
    usable = sorted((a for a in attributes if a.e_score > 0), key=lambda a: -a.e_score)
    return tuple([a for a in usable if a.is_promising] or usable)[:MOST_ATTRIBUTES]


def _without(config: Config, dropped: Attribute) -> Config:
    return tuple(attribute for attribute in config if attribute is not dropped)


def _weakest(config: Config) -> Attribute:
    return min(config, key=lambda attribute: attribute.e_score)


def _default_descendants(config: Config) -> list[Config]:
    if len(config) < 2:
        return []
    children = [_without(config, attribute) for attribute in config]
    return children + _default_descendants(_without(config, _weakest(config)))


def find_long_attribute(config: Config) -> Attribute | None:
    """FindLongAttr: the attribute that would swamp half of the configs below `config` with it."""
    totals = np.sum([attribute.lengths for attribute in config], axis=0)
    slack = (len(config) - 1) * _ALPHA / (1 + _ALPHA) * totals.max() / totals.sum()
    below = _default_descendants(config)
    for attribute in config:
        share = (attribute.lengths / totals).min()
        swamped = [share >= 1 - slack / (len(config) - len(r)) for r in below if attribute in r]
        if swamped and np.mean(swamped) >= 0.5:
            return attribute
    return None


def config_tree(root: Config) -> list[list[Config]]:
    """The tree, level by level. Each level's first config is the parent of the next level."""
    levels = [[root]] if root else []
    while levels and len(parent := levels[-1][0]) > 1:
        dropped = find_long_attribute(_without(parent, _weakest(parent))) or _weakest(parent)
        levels.append([_without(parent, a) for a in (dropped, *_without(parent, dropped))])
    return levels
