"""The adapter as a scikit-learn transformer, over tables that have a pair on each line."""

from dataclasses import fields
from importlib.util import find_spec
from typing import Any

import numpy as np
import polars as pl

from matchwell.api.options import Names, column_names
from matchwell.embeddings.pair_text import PairText
from matchwell.errors import InputError
from matchwell.matching.adapter.vectoriser import Parts
from matchwell.runtime import Array
from matchwell.tables.ids import identify, read_pairs
from matchwell.tables.joined import split_joined
from matchwell.tables.reading import read_table
from matchwell.tables.records import prepare
from matchwell.tables.schema import align

if find_spec("sklearn") is None:
    raise InputError(
        "PairVectorizer needs scikit-learn, from the automl extra. "
        'In a clone of matchwell, run: pip install ".[deep,automl]"'
    )

from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted


class PairVectorizer(TransformerMixin, BaseEstimator):
    """From columns such as `left_title` and `right_title` to one vector for each line.

    The options are those of `Adapter`, and `columns`, `ignore` and `seed` those of `link`.
    """

    def __init__(
        self,
        *,
        tokenizer: str = Parts.tokenizer,
        embedder: Any = Parts.embedder,
        combiner: str = Parts.combiner,
        reading: str = Parts.reading,
        layers: int = Parts.layers,
        longest: int = Parts.longest,
        precision: str = Parts.precision,
        device: str | None = Parts.device,
        cache: Any = Parts.cache,
        columns: Names = None,
        ignore: Names = None,
        seed: int = 0,
    ) -> None:
        self.tokenizer, self.embedder, self.combiner = tokenizer, embedder, combiner
        self.layers, self.longest, self.precision = layers, longest, precision
        self.reading, self.device, self.cache = reading, device, cache
        self.columns, self.ignore, self.seed = columns, ignore, seed

    def fit(self, X: object, y: object = None) -> "PairVectorizer":
        """Pair up the columns, and learn any word vectors. Labels play no part."""
        parts = Parts(**{field.name: getattr(self, field.name) for field in fields(Parts)})
        tables = split_joined([read_table(X, name="X")])[:2]
        columns, ignore = column_names(self.columns), column_names(self.ignore)
        self.schema_ = align(tables, ids=["id", "id"], columns=columns, ignore=ignore)
        self.vectoriser_ = parts.vectoriser(prepare(tables, self.schema_), self.seed)
        return self

    def transform(self, X: object) -> Array:
        check_is_fitted(self)
        left, right, (lines,) = split_joined([read_table(X, name="X")])
        records = prepare([left, right], self.schema_)
        first, second = read_pairs(lines, identify(left), identify(right))
        text = PairText.of(records, records.of_row[0][first], records.of_row[1][second])
        return self.vectoriser_.vectors(text)

    def get_feature_names_out(self, input_features: object = None) -> Array:
        check_is_fitted(self)
        blank = pl.DataFrame(schema={str(at): pl.String for at in range(len(self.schema_.fields))})
        width = self.vectoriser_.vectors(PairText(blank, blank)).shape[1]
        return np.array([f"v{at}" for at in range(width)], object)
