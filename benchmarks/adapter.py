"""The adapter beside Paganelli et al. (2021): F1, the back ends without it, and embedding speed."""

import time
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import matchwell
from benchmarks import harness
from benchmarks.datasets import Dataset, load
from matchwell.embeddings import hub
from matchwell.embeddings.encoder import Encoder
from matchwell.embeddings.pair_text import PairText
from matchwell.embeddings.pieces import reads_segments
from matchwell.embeddings.sequences import Words
from matchwell.embeddings.words import Learned, compared, unit
from matchwell.engine.task import read_task
from matchwell.matching.adapter.parts import mean_word_vectors, sequences
from matchwell.matching.adapter.vectoriser import Parts
from matchwell.matching.automl import BACKENDS, fit_classifier
from matchwell.runtime import Array

SMALL = ("beer", "itunes-amazon", "fodors-zagats", "dirty-itunes-amazon")
TABLE_5 = {  # The mean of the three systems after an hour, with the hybrid tokenizer and ALBERT.
    "beer": 80.7,
    "itunes-amazon": 89.6,
    "fodors-zagats": 94.4,
    "dirty-itunes-amazon": 86.4,
    "amazon-google": 64.7,
    "abt-buy": 72.4,
    "walmart-amazon": 59.8,
    "dirty-walmart-amazon": 60.3,
    "dblp-acm": 96.8,
    "dirty-dblp-acm": 96.6,
    "dblp-scholar": 93.4,
    "dirty-dblp-scholar": 92.7,
}
VARIANTS = (
    *("tokenizer=hybrid", "tokenizer=unstructured", "tokenizer=attribute"),
    *("combiner=concatenation", "augment=2", "layers=4"),
)
IDS = ["left_id", "right_id"]
Rows = Iterator[list[object]]


def f1_of(dataset: Dataset, matcher: object, scored_on: str = "test") -> tuple[float, float]:
    """F1 and seconds, learning from the train and valid pairs that are not scored."""
    assert dataset.splits
    asked = dataset.splits[scored_on]
    labels = pl.concat([dataset.splits[part] for part in ("train", "valid") if part != scored_on])
    labels = labels.join(asked, on=IDS, how="anti").unique().unique(IDS, keep="none")
    given: dict[str, Any] = {"labels": labels, "pairs": asked.select(IDS), "matcher": matcher}
    start = time.perf_counter()
    found = matchwell.link(dataset.left, dataset.right, prior="none", **given).matches["match"]
    return 100 * f1_score(asked["label"] == 1, found), time.perf_counter() - start


def accuracy(datasets: list[Dataset], options: Namespace) -> Rows:
    """Seconds include embedding only what the cache lacks."""
    figures = []
    for dataset in datasets:
        f1, seconds = f1_of(dataset, options.matcher, options.scored_on)
        figures.append([f1, TABLE_5[dataset.name]])
        yield [dataset.name, *figures[-1], seconds]
    yield ["mean (target on the four small sets: 87)", *np.mean(figures, axis=0), None]


def variants(datasets: list[Dataset], options: Namespace) -> Rows:
    """One option changed at a time."""
    for variant in options.variants:
        matcher = f"{options.matcher}{',' if ':' in options.matcher else ':'}{variant}"
        f1s = [f1_of(dataset, matcher, options.scored_on)[0] for dataset in datasets]
        yield [variant, np.mean(f1s), ", ".join(f"{f1:.1f}" for f1 in f1s)]


@dataclass
class Unadapted:
    """Section 5.1: both records' fields side by side, text as the mean of its word2vec vectors."""

    backend: str = "flaml"
    budget: float = 60
    embedding: Any = field(default=None, repr=False)
    uses_rivals = False

    def fit(self, job: Any, pairs: Any, labels: Any) -> tuple[Any, Array]:
        records, learned = job.records, Learned(level="word", size=32, epochs=3)
        self.embedding = self.embedding or learned.fit(Words.of(records))
        texts = pl.concat([records.texts, pl.Series([""])])  # The last is for a missing value.
        cells = records.values[np.column_stack([pairs.left, pairs.right])]
        columns = [
            np.append(records.numbers, np.nan)[values][:, None]
            if each.kind in ("number", "date")
            else mean_word_vectors(self.embedding, texts[values])
            for side in cells.transpose(1, 2, 0)
            for each, values in zip(records.schema.fields, side, strict=True)
        ]
        vectors = np.hstack(columns, dtype=np.float32)
        seen = vectors[pairs.find(labels.pairs.left, labels.pairs.right)]
        classifier = fit_classifier(self.backend, seen, labels.matches, budget=self.budget, seed=0)
        return self, classifier.probabilities(vectors)


def backends(datasets: list[Dataset], options: Namespace) -> Rows:
    for dataset in datasets:
        unadapted = Unadapted(budget=options.budget)
        for backend in options.backends.split(","):
            unadapted.backend = backend
            both = unadapted, f"adapter:automl={backend},budget={options.budget}"
            without, adapted = (f1_of(dataset, each, options.scored_on)[0] for each in both)
            yield [dataset.name, backend, without, adapted, adapted - without]


def plain_vectors(encoder: Encoder, text: PairText) -> Array:
    """The same sequences by transformers alone: float32, in file order, 32 at a time."""
    tokenizer, network = hub.pretrained(encoder.model)
    options = {"padding": True, "truncation": True, "max_length": encoder.longest}
    options |= {"return_token_type_ids": reads_segments(network), "return_tensors": "pt"}

    def means(*texts: list[str]) -> Array:
        found = []
        for start in range(0, len(texts[0]), 32):
            inputs = tokenizer(*(each[start : start + 32] for each in texts), **options)
            with torch.inference_mode():
                states, real = network(**inputs)[0], inputs["attention_mask"][..., None]
            found.append(((states * real).sum(dim=1) / real.sum(dim=1)).numpy())
        return np.concatenate(found)

    sides = [
        sequences(side, "hybrid").to_numpy().reshape(-1, len(text)).T.ravel().tolist()
        for side in (text.left, text.right)
    ]
    vectors = compared(*(unit(means(side)) for side in sides)) if encoder.apart else means(*sides)
    return vectors.reshape(len(text), text.left.width, -1).mean(axis=1)


def _cross_validated_f1(vectors: Array, matches: Array) -> float:
    """One error moves a small test split's F1 by two or three points, so it cannot show one."""
    classifier = make_pipeline(StandardScaler(), LogisticRegression(C=0.05, max_iter=500))
    folds = (StratifiedKFold(5, shuffle=True, random_state=seed) for seed in range(10))
    guesses = (cross_val_predict(classifier, vectors, matches, cv=each) for each in folds)
    return float(100 * np.mean([f1_score(matches, each) for each in guesses]))


def speed(datasets: list[Dataset], options: Namespace) -> Rows:
    """Both times include loading the model, and neither uses the cache."""
    for dataset in datasets:
        assert dataset.splits
        pairs = pl.concat([dataset.splits["train"], dataset.splits["valid"]])
        task = read_task([dataset.left, dataset.right], pairs=pairs)
        assert task.asked
        records = task.job.records
        text = PairText.of(records, *task.records_of(*task.asked))
        for model in options.embedders.split(","):
            parts = Parts(embedder=model, reading=options.reading, cache=False, device="cpu")
            parts.vectoriser(records, 0).vectors(text[:1])  # Downloads, imports and compiles.
            start = time.perf_counter()
            vectoriser = parts.vectoriser(records, 0)
            ours = vectoriser.vectors(text)
            middle = time.perf_counter()
            plain = plain_vectors(vectoriser.embedder, text)
            fast, slow = middle - start, time.perf_counter() - middle
            f1s = (_cross_validated_f1(each, pairs["label"].to_numpy()) for each in (plain, ours))
            yield [dataset.name, model, slow, fast, slow / fast, *f1s]


PARTS = {
    "accuracy": (accuracy, ["set", "F1", "Table 5", "seconds"]),
    "variants": (variants, ["option", "mean F1", "by set"]),
    "backends": (backends, ["set", "back end", "F1 without", "F1 with the adapter", "gain"]),
    "speed": (
        speed,
        ["set", "embedder", "plain, s", "ours, s", "times (target: 3)", "plain F1", "our F1"],
    ),
}


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=["accuracy"])
    parser.add_argument("--matcher", default="adapter", help="for accuracy and variants")
    parser.add_argument("--backends", default=",".join(BACKENDS))
    parser.add_argument("--budget", type=float, default=60, help="for backends")
    parser.add_argument("--embedders", default="minilm,albert", help="for speed")
    parser.add_argument("--reading", default="auto", help="for speed")
    parser.add_argument("--variants", nargs="+", default=VARIANTS, help="options for --matcher")
    parser.add_argument("--scored-on", choices=["test", "valid"], default="test")
    options = parser.parse_args()
    names = TABLE_5 if options.sets == ["all"] else options.sets or SMALL
    datasets = [load(options.data, name) for name in names]
    for part in options.parts:
        rows, header = PARTS[part]
        harness.print_table(header, rows(datasets, options))


if __name__ == "__main__":
    main()
