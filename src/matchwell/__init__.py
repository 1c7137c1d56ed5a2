"""Find the records, in one or two messy tables, that are the same thing."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matchwell.api.debugging import debug as debug
    from matchwell.api.estimator import PairVectorizer as PairVectorizer
    from matchwell.api.evaluation import evaluate as evaluate
    from matchwell.api.labelling import label as label
    from matchwell.api.labelling import start_labelling as start_labelling
    from matchwell.api.merging import merge as merge
    from matchwell.api.saved import SavedTable as SavedTable
    from matchwell.api.training import train_blocker as train_blocker
    from matchwell.api.vectors import pair_vectors as pair_vectors
    from matchwell.blocking.neural import CTT as CTT
    from matchwell.blocking.neural import Autoencoder as Autoencoder
    from matchwell.blocking.neural import Seq2seq as Seq2seq
    from matchwell.blocking.topk import TopK as TopK
    from matchwell.engine.model import Model as Model
    from matchwell.errors import InputError as InputError
    from matchwell.matching.adapter import Adapter as Adapter
    from matchwell.matching.boosted import Boosted as Boosted
    from matchwell.matching.magellan import Magellan as Magellan
    from matchwell.matching.neural import RNN as RNN
    from matchwell.matching.neural import SIF as SIF
    from matchwell.matching.neural import Attention as Attention
    from matchwell.matching.neural import Hybrid as Hybrid
    from matchwell.matching.neural import NeuralMatcher as NeuralMatcher
    from matchwell.matching.transformer import Transformer as Transformer
    from matchwell.spark.dispatch import block as block
    from matchwell.spark.dispatch import dedupe as dedupe
    from matchwell.spark.dispatch import link as link
    from matchwell.tables.joined import read_joined as read_joined

__version__ = "0.1.0"

# Imported on first use, so that `import matchwell` and `--help` wait for no library.
_HOMES = {
    "Boosted": "matching.boosted",
    "InputError": "errors",
    "Magellan": "matching.magellan",
    "Model": "engine.model",
    "SavedTable": "api.saved",
    "TopK": "blocking.topk",
    "block": "spark.dispatch",
    "debug": "api.debugging",
    "dedupe": "spark.dispatch",
    "evaluate": "api.evaluation",
    "label": "api.labelling",
    "link": "spark.dispatch",
    "merge": "api.merging",
    "read_joined": "tables.joined",
    "start_labelling": "api.labelling",
    "train_blocker": "api.training",
}
__all__ = list(_HOMES)
# Not in `__all__`, since `import *` and `help` must work without the deep extra.
_HOMES |= dict.fromkeys(("Autoencoder", "CTT", "Seq2seq"), "blocking.neural")
_HOMES |= dict.fromkeys(("Attention", "Hybrid", "NeuralMatcher", "RNN", "SIF"), "matching.neural")
_HOMES |= {"Adapter": "matching.adapter", "Transformer": "matching.transformer"}
_HOMES |= {"PairVectorizer": "api.estimator", "pair_vectors": "api.vectors"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'matchwell' has no attribute {name!r}")
    return getattr(import_module(f"matchwell.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
