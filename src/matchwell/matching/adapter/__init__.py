"""The EM adapter of Paganelli et al. (EDBT 2021): a pair becomes one vector, for AutoML to read."""

import matchwell.embeddings  # noqa: F401  # First, to say what to install before torch is missed.
from matchwell.matching.adapter.matcher import Adapter, AdapterScorer

__all__ = ["Adapter", "AdapterScorer"]
