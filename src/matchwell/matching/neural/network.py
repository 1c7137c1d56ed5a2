"""The template of Figure 4.2: summarise each field, compare the summaries, classify."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from matchwell.embeddings.sequences import batches_by_length
from matchwell.matching.neural.batches import Batch, Text
from matchwell.matching.neural.design import Design
from matchwell.matching.neural.layers import Highway
from matchwell.matching.neural.summaries import SUMMARIES
from matchwell.runtime import Array, report

COMPARISONS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "cosine": lambda a, b: functional.cosine_similarity(a, b, dim=-1)[..., None],
    "euclidean": lambda a, b: (a - b).norm(dim=-1, keepdim=True),
    "concatenation": lambda a, b: torch.cat([a, b], dim=-1),
    "difference": lambda a, b: (a - b).abs(),
    "product": lambda a, b: a * b,
}
_SCORED_AT_ONCE = 256


class Network(nn.Module):
    def __init__(self, design: Design, word_size: int, field_count: int, one_table: bool) -> None:
        super().__init__()
        self.design, self.one_table = design, one_table
        self.shape = word_size, field_count, one_table
        self.summary = SUMMARIES[design.summary](design, word_size, field_count)
        size = word_size if design.summary == "sif" else design.hidden
        shape = (1, field_count, size)
        # The triplet and contrastive losses place whole records, so they need a vector for each.
        self.place = None
        if design.loss != "logistic":
            self.place = nn.Linear(field_count * size, design.hidden)
            shape = (1, 1, design.hidden)
        width = self._compared(torch.zeros(shape), torch.zeros(shape)).shape[1] + 2 * field_count
        self.classifier = nn.Sequential(
            nn.Dropout(design.classifier_dropout),
            Highway(width, design.hidden),
            nn.Linear(design.hidden, 1),
        )

    def summaries(self, batch: Batch) -> Tensor:
        """By pair, side and field."""
        summaries = self.summary(batch).unflatten(0, (-1, 2, batch.field_count))
        if self.place is None:
            return summaries
        return self.place(summaries.flatten(2))[:, :, None].float()

    def cosines(self, batch: Batch) -> Tensor:
        left, right = self.summaries(batch).flatten(2).unbind(1)
        return functional.cosine_similarity(left, right)

    def _compared(self, left: Tensor, right: Tensor) -> Tensor:
        parts = [COMPARISONS[name](left, right) for name in self.design.comparisons]
        return torch.cat(parts, dim=-1).flatten(1)

    def _classify(self, summaries: Tensor, empty: Tensor) -> Tensor:
        # Without the marks, two empty fields would look like two that agree.
        features = torch.cat([self._compared(*summaries.unbind(1)), empty.flatten(1)], dim=1)
        return self.classifier(features)[:, 0].float()

    def forward(self, batch: Batch) -> Tensor:
        """Each pair's log-odds."""
        summaries, empty = (
            self.summaries(batch),
            batch.empty.unflatten(0, (-1, 2, batch.field_count)),
        )
        log_odds = self._classify(summaries, empty)
        if self.one_table:  # Neither record comes first.
            return (log_odds + self._classify(summaries.flip(1), empty.flip(1))) / 2
        return log_odds


@contextmanager
def _full_precision() -> Iterator[None]:
    """cuDNN otherwise rounds an RNN's products to 10 bits, and a GPU's scores would drift."""
    before = torch.backends.cudnn.allow_tf32
    torch.backends.cudnn.allow_tf32 = False
    try:
        yield
    finally:
        torch.backends.cudnn.allow_tf32 = before


def evaluate(
    work: Callable[[Batch], Tensor], text: Text, ends: Array, stage: str | None = None
) -> Array:
    """`work` for each row of two records. It is in float32, so that batching changes no score."""
    results = np.empty(len(ends), np.float32)
    batches = batches_by_length(text.lengths(ends), _SCORED_AT_ONCE)
    with torch.no_grad(), _full_precision():
        for done, which in enumerate(batches, 1):
            results[which] = work(text.batch(ends[which])).cpu().numpy()
            if stage:
                report(stage, done, len(batches))
    return results
