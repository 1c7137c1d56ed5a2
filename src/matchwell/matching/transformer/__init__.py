"""A cross-encoder that is fine-tuned on serialised pairs, in the manner of Ditto."""

import matchwell.embeddings  # noqa: F401  # First, to say what to install before torch is missed.
from matchwell.matching.transformer.matcher import Transformer, TransformerScorer

__all__ = ["Transformer", "TransformerScorer"]
