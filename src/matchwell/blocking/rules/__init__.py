"""Hand-written blockers, which combine with `&` and `|` and print as the text of `--rule`."""

from matchwell.blocking.rules.base import Rule
from matchwell.blocking.rules.blocks import Canopy, Same, Suffixes, Tokens, Window
from matchwell.blocking.rules.keys import Key
from matchwell.blocking.rules.logic import And, Or, all_of, any_of
from matchwell.blocking.rules.measures import (
    Cosine,
    Dice,
    Difference,
    Edit,
    EditSimilarity,
    Jaccard,
    Measured,
    Overlap,
)

__all__ = [
    "And",
    "Canopy",
    "Cosine",
    "Dice",
    "Difference",
    "Edit",
    "EditSimilarity",
    "Jaccard",
    "Key",
    "Measured",
    "Or",
    "Overlap",
    "Rule",
    "Same",
    "Suffixes",
    "Tokens",
    "Window",
    "all_of",
    "any_of",
]
