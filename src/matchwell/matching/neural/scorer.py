"""A trained network with its word embedding: it scores pairs, and says which words it heeded."""

from dataclasses import asdict, dataclass, fields
from typing import ClassVar

import numpy as np
import torch

from matchwell.embeddings import words as embeddings
from matchwell.embeddings.devices import choose_device, seeded
from matchwell.matching.neural.batches import Text
from matchwell.matching.neural.design import Design
from matchwell.matching.neural.network import Network, evaluate
from matchwell.matching.neural.training import ends_of
from matchwell.matching.protocol import Labels
from matchwell.matching.validation import Calibration
from matchwell.runtime import Array
from matchwell.similarity.job import Job
from matchwell.similarity.pairs import Pairs
from matchwell.storage import State, Weights


@dataclass(frozen=True, repr=False, eq=False)
class NeuralScorer:
    uses_rivals: ClassVar[bool] = False

    network: Network
    embedding: embeddings.WordEmbedding
    common: dict[str, float]
    """The SIF weights of the training tables' common words, which a later job must not change."""
    calibration: Calibration
    validation: tuple[float, ...]
    """F1 on the held-out labels after each epoch. The network is that of the best."""

    @property
    def name(self) -> str:
        return self.network.design.summary

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    def _text(self, job: Job, ends: Array) -> Text:
        longest = self.network.design.longest
        return Text.of(job.records, ends, self.embedding, self.common, longest, self.device)

    def score(self, job: Job, pairs: Pairs, labels: Labels) -> Array:
        if not len(pairs):
            return np.empty(0, np.float32)
        ends = ends_of(pairs)
        with seeded(job.seed, self.device):
            text = self._text(job, ends)
            return self.calibration(evaluate(self.network, text, ends, "Scoring"))

    def saliency(self, job: Job, first: int, second: int) -> list[tuple[int, int, str, float]]:
        """The side, field, text and saliency of each word of two records.

        Saliency is the length of the log-odds' gradient by the word's vector (Section 4.6.1).
        """
        text = self._text(job, ends := np.array([[first, second]]))
        batch = text.batch(ends)
        # cuDNN gives no gradient for an RNN that is not being trained.
        with torch.enable_grad(), torch.backends.cudnn.flags(enabled=False):
            vectors = batch.vectors.requires_grad_()
            (gradient,) = torch.autograd.grad(self.network(batch).sum(), vectors)
        side, field = np.divmod(batch.cells.owners, batch.field_count)
        words, weights = text.vocabulary[batch.cells.items], gradient.norm(dim=1)
        found = zip(side.tolist(), field.tolist(), words, weights.tolist(), strict=True)
        return [each for each in found if each[2]]

    def state(self) -> State:
        network = self.network
        return {
            "design": {field.name: getattr(network.design, field.name) for field in fields(Design)},
            "shape": network.shape,
            "weights": Weights({k: v.cpu().numpy() for k, v in network.state_dict().items()}),
            "embedding": self.embedding.state(),
            "common": self.common,
            "calibration": asdict(self.calibration),
            "validation": self.validation,
        }

    @classmethod
    def restore(cls, state: State, device: str | None = None) -> "NeuralScorer":
        with seeded(0, torch.device("cpu")):  # Making a network draws from torch's generator.
            network = Network(Design(**state["design"]), *state["shape"])
        network.load_state_dict({k: torch.tensor(v) for k, v in state["weights"].arrays.items()})
        return cls(
            network.to(choose_device(device)).eval().requires_grad_(False),
            embeddings.restore(state["embedding"]),
            state["common"],
            Calibration(**state["calibration"]),
            tuple(state["validation"]),
        )
