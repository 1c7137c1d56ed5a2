"""The dissertation's baseline without deep learning: Magellan's features and five classifiers."""

from matchwell.matching.magellan.matcher import Magellan, MagellanScorer

__all__ = ["Magellan", "MagellanScorer"]
