"""Read and train fastText, word2vec and GloVe vectors, through gensim."""

import struct
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from matchwell.embeddings import require
from matchwell.embeddings.sequences import Sequences, Words
from matchwell.errors import InputError
from matchwell.runtime import Array

_FASTTEXT_MAGIC = struct.pack("<i", 793712314)
_MOST_BUCKETS = 200_000


class Table(NamedTuple):
    known: list[str]
    of_word: Array
    of_gram: Array
    """fastText's buckets of n-grams. Vectors by word have none."""
    gram_lengths: tuple[int, int] = (3, 6)

    def vectors(self, vocabulary: pl.Series) -> Array:
        # Records are in lower case. Files list their commonest words first, so the first wins.
        known = pl.DataFrame({"word": pl.Series(self.known, dtype=pl.String).str.to_lowercase()})
        known = known.with_row_index("row").unique("word", keep="first")
        rows = vocabulary.replace_strict(known["word"], known["row"].cast(pl.Int64), default=-1)
        found = rows.to_numpy() >= 0
        vectors = np.zeros((len(vocabulary), self.of_word.shape[1]), np.float32)
        vectors[found] = self.of_word[rows.to_numpy()[found]]
        if len(self.of_gram) and not found.all():
            vectors[~found] = self._from_grams(vocabulary.filter(~found))
        return vectors

    def _from_grams(self, words: pl.Series) -> Array:
        require("gensim")
        from gensim.models.fasttext import ft_ngram_hashes

        hashes = [ft_ngram_hashes(word, *self.gram_lengths, len(self.of_gram)) for word in words]
        grams = Sequences.of(np.concatenate(hashes).astype(int), np.array([*map(len, hashes)]))
        return grams.matrix(np.ones(len(grams.items), np.float32), len(self.of_gram)) @ self.of_gram


def _table(keyed: Any) -> Table:
    if hasattr(keyed, "vectors_ngrams"):
        lengths = (keyed.min_n, keyed.max_n)
        return Table(keyed.index_to_key, keyed.vectors, keyed.vectors_ngrams, lengths)
    return Table(keyed.index_to_key, keyed.vectors, keyed.vectors[:0])


def read(path: str) -> Table:
    require("gensim")
    try:
        return _read(Path(path), Path(path).stat().st_mtime_ns)
    except (OSError, ValueError, EOFError, AssertionError, struct.error) as error:
        raise InputError(
            f"Cannot read word vectors from {path}: {error}. "
            "Use a fastText .bin, a GloVe text file, or a word2vec file."
        ) from error


@lru_cache(maxsize=1)
def _read(path: Path, changed: int) -> Table:
    """Published files take minutes to read, and a blocker and a matcher may share one."""
    from gensim.models import KeyedVectors
    from gensim.models.fasttext import load_facebook_vectors

    with path.open("rb") as file:
        first_line = file.readline(1 << 16)
    if first_line.startswith(_FASTTEXT_MAGIC):
        return _table(load_facebook_vectors(str(path)))
    cells = first_line.split()
    if len(cells) < 2:
        raise ValueError("its first line is neither a header nor a word with its vector")
    has_header = len(cells) == 2 and all(map(bytes.isdigit, cells))
    binary = has_header and path.suffix == ".bin"
    return _table(
        KeyedVectors.load_word2vec_format(str(path), binary=binary, no_header=not has_header)
    )


def train(
    words: Words, by_character: bool, size: int, epochs: int, seed: int
) -> tuple[list[str], Array, Array]:
    require("gensim")
    from gensim.models import FastText, Word2Vec

    if not len(words.vocabulary):
        return [], np.zeros((0, size), np.float32), np.zeros((0, size), np.float32)
    text = pl.DataFrame(
        {"record": words.of_record.owners, "word": words.vocabulary[words.of_record.items]}
    )
    # Records come sorted by content, which would train on one topic after another.
    sentences = text.group_by("record", maintain_order=True).agg("word")["word"].shuffle(seed)
    # A second worker would make the result depend on timing.
    options = {"vector_size": size, "epochs": epochs, "seed": seed, "workers": 1, "min_count": 1}
    if by_character:
        buckets = min(8 * len(words.vocabulary), _MOST_BUCKETS)
        model = FastText(sentences.to_list(), sg=1, bucket=buckets, **options)
    else:
        model = Word2Vec(sentences.to_list(), sg=1, **options)
    return _table(model.wv)[:3]
