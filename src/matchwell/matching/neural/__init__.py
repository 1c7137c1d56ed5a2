"""The design space of neural matchers in Chapter 4 of Han Li's dissertation (DeepMatcher).

Words are embedded, each field is summarised, the two summaries are compared, and a classifier reads
the comparisons. `NeuralMatcher` takes a choice for each part; the four named models are presets.
"""

import matchwell.embeddings  # noqa: F401  # First, to say what to install before torch is missed.
from matchwell.matching.neural.matchers import RNN, SIF, Attention, Hybrid, NeuralMatcher

__all__ = ["RNN", "SIF", "Attention", "Hybrid", "NeuralMatcher"]
