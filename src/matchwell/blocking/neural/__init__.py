"""DeepBlocker's design space (Li 2019, Chapter 5): embed words, then records, then pair them.

`base` joins the three steps, `blockers` has a class for each way to embed a record, and `pairing`
one for each way to pair vectors. The word embeddings are in `matchwell.embeddings.words`.
"""

import matchwell.embeddings  # noqa: F401  Says how to install torch before anything needs it.
from matchwell.blocking.neural.base import VectorBlocker
from matchwell.blocking.neural.blockers import (
    CTT,
    PCA,
    PRESETS,
    SIF,
    Autoencoder,
    Average,
    DeepER,
    Hybrid,
    Seq2seq,
    Transformer,
    load,
)
from matchwell.blocking.neural.pairing import LSH, Approximate, Nearest, Threshold

__all__ = [
    "CTT",
    "LSH",
    "PCA",
    "PRESETS",
    "SIF",
    "Approximate",
    "Autoencoder",
    "Average",
    "DeepER",
    "Hybrid",
    "Nearest",
    "Seq2seq",
    "Threshold",
    "Transformer",
    "VectorBlocker",
    "load",
]
