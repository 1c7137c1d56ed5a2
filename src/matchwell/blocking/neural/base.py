"""The chapter's template: a vector for each record, then a pairing that keeps to the budget."""

import os
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
import torch

from matchwell import storage
from matchwell.blocking.neural.lessons import Course
from matchwell.blocking.neural.networks import Lexicon, Network
from matchwell.blocking.neural.pairing import Approximate, Found, Nearest, Pairing
from matchwell.blocking.topk import within_budget
from matchwell.embeddings.devices import choose_device, seeded
from matchwell.embeddings.sequences import Words, batches_by_length
from matchwell.embeddings.words import Subwords, WordEmbedding, check_counts, restore
from matchwell.errors import InputError
from matchwell.runtime import Array, report
from matchwell.similarity.job import Job
from matchwell.similarity.pairs import Pairs
from matchwell.tables.records import Records

WORD_SIZE = 512
_K = 20  # For direct calls. The verbs have the debugger choose.
_MOST_EXACT = 10**10  # Pairs that a processor scores in a minute or two.
_BATCH = 1024


@dataclass(frozen=True, kw_only=True)
class VectorBlocker(ABC):
    k: int | None = None
    """Candidates per row of the smaller table, at most."""
    pairing: Pairing | None = None
    """None is `Nearest()`, or `Approximate()` for large tables without a GPU."""
    device: str | None = None
    """None is a GPU when there is one."""
    _embedded: tuple[Records, Array] | None = field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.k is not None:
            check_counts(self, "k")
        if not isinstance(self.pairing, Pairing | None):
            raise InputError(
                f"pairing is {self.pairing!r}. Use Nearest(), Threshold(limit), LSH() or "
                "Approximate(), from matchwell.blocking.neural."
            )
        choose_device(self.device)

    @property
    def lacks_k(self) -> bool:
        return self.k is None and (self.pairing is None or self.pairing.needs_k)

    def fit(self, job: Job, matches: Pairs | None = None) -> Self:
        """This blocker with the job's vectors kept, so that trying another k costs only pairing."""
        return replace(self, _embedded=(job.records, self.vectors(job)))

    def vectors(self, job: Job) -> Array:
        """A row for each record."""
        if self._embedded and self._embedded[0] is job.records:
            return self._embedded[1]
        device = choose_device(self.device)
        with seeded(job.seed, device):
            return self._embed(job, device)

    @abstractmethod
    def _embed(self, job: Job, device: torch.device) -> Array: ...

    def block(self, job: Job) -> Pairs:
        records, device = job.records, choose_device(self.device)
        # The smaller table asks, as the budget is counted in its rows.
        queries, others = sorted(
            (
                side.start + np.flatnonzero(~records.blank[side])
                for side in (records.left, records.right)
            ),
            key=len,
        )
        if not len(queries):
            return Pairs.none()
        is_large = device.type == "cpu" and len(queries) * len(others) > _MOST_EXACT
        pairing = self.pairing or (Approximate() if is_large else Nearest())
        k, vectors = _K if self.lacks_k else self.k, self.vectors(job)
        with seeded(job.seed, device):
            # In one table, a record finds itself too.
            depth = k and k + records.one_table
            found = pairing.search(vectors[queries], vectors[others], depth, device, job.seed)
        found = Found(queries[found.query], others[found.other])
        found = found.only(found.query != found.other)
        pairs = Pairs.of(*found)
        if k is None or (not records.one_table and records.copies.max() == 1):
            return pairs
        ranks = np.full(len(pairs), k)
        np.minimum.at(ranks, pairs.find(*found), found.ranks())
        return within_budget(job, pairs[ranks < k], -ranks[ranks < k], k)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Keep the options and all that was trained, for `matchwell.blocking.neural.load`."""
        storage.save(folder, "blocker", self.state())

    def state(self) -> storage.State:
        options = {f.name: getattr(self, f.name) for f in fields(self) if f.repr}
        pairing: Any = self.pairing
        if pairing is not None:
            options["pairing"] = {"kind": type(pairing).__name__, **asdict(pairing)}
        return options | {"kind": type(self).__name__, "device": None}

    @classmethod
    def restore(cls, options: storage.State) -> Self:
        if pairing := options["pairing"]:
            kinds = {kind.__name__: kind for kind in Pairing.__subclasses__()}
            pairing = kinds[pairing.pop("kind")](**pairing)
        return cls(**options | {"pairing": pairing})


@dataclass(frozen=True, kw_only=True)
class WordBlocker(VectorBlocker):
    """A blocker whose network makes a record's vector from its words' vectors."""

    words: WordEmbedding = field(default_factory=lambda: Subwords(size=WORD_SIZE))
    sample: int = 10_000
    """The most records to fit the network to."""
    _network: Network | None = field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_counts(self, "sample")
        if not isinstance(self.words, WordEmbedding):
            raise InputError(
                f"words is {self.words!r}. Use Subwords(), CharacterGrams(), VectorFile(path) or "
                "Learned(), from matchwell.embeddings.words."
            )

    @abstractmethod
    def _untrained(self, width: int) -> Network:
        """The network for word vectors of this width."""

    def _train(self, network: Any, course: Course, matches: Pairs) -> None:
        """Fit what `_untrained` made. A plain average has nothing to fit."""

    def _weights(self, words: Words) -> Array:
        return np.ones(len(words.vocabulary), np.float32)

    def fit(self, job: Job, matches: Pairs | None = None) -> Self:
        """Train, unless that is done already. Only cross-tuple training reads `matches`."""
        device, records, words = choose_device(self.device), job.records, Words.of(job.records)
        report("Embedding words")
        embedding = self.words.fit(words, job.seed)
        lexicon = Lexicon(embedding.vectors(words.vocabulary), self._weights(words), device)
        if not len(words.vocabulary):
            return replace(self, _embedded=(records, np.zeros((len(records), 1), np.float32)))
        if not lexicon.vectors.any():
            raise InputError(
                f"{self.words} has a vector for no word of the tables. "
                "Use vectors in the tables' language, or Learned()."
            )
        with seeded(job.seed, device):
            network = (self._network or self._untrained(lexicon.vectors.shape[1])).to(device)
            if self._network is None:
                sample = records.sample(range(len(records)), self.sample, job.seed)
                course = Course(lexicon, words.of_record, sample, np.random.default_rng(job.seed))
                self._train(network, course, matches or Pairs.none())
            vectors = _apply(network, lexicon, words)
        return replace(self, words=embedding, _network=network, _embedded=(records, vectors))

    def _embed(self, job: Job, device: torch.device) -> Array:
        return self.fit(job).vectors(job)

    def state(self) -> storage.State:
        state = super().state() | {"words": self.words.state()}
        if self._network is not None:
            arrays = {name: t.cpu().numpy() for name, t in self._network.state_dict().items()}
            state |= {"width": self._network.width, "weights": storage.Weights(arrays)}
        return state

    @classmethod
    def restore(cls, options: storage.State) -> Self:
        options = options | {"words": restore(options["words"])}
        width, weights = options.pop("width", None), options.pop("weights", None)
        blocker = super().restore(options)
        if weights is None:
            return blocker
        with seeded(0, torch.device("cpu")):
            network = blocker._untrained(width)
        network.load_state_dict({name: torch.tensor(a) for name, a in weights.arrays.items()})
        return replace(blocker, _network=network)


def _apply(network: Network, lexicon: Lexicon, words: Words) -> Array:
    records = words.of_record
    batches = batches_by_length(records.lengths, _BATCH)
    with torch.no_grad():
        size = network(lexicon, records.take(batches[0][:1])).shape[1]
        vectors = np.empty((len(records), size), np.float32)
        for done, batch in enumerate(batches, 1):
            vectors[batch] = network(lexicon, records.take(batch)).cpu().numpy()
            report("Embedding records", done, len(batches))
    return vectors
