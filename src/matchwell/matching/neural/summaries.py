"""The four attribute summaries of Section 4.4. Each turns a batch into a row per cell."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from matchwell.matching.neural.batches import VECTOR_LENGTH, Batch
from matchwell.matching.neural.design import Design
from matchwell.matching.neural.layers import Align, Highway, Recurrent, pick


class SifSummary(nn.Module):
    """The average of the word vectors, in which common words count for less."""

    def __init__(self, design: Design, word_size: int, field_count: int) -> None:
        super().__init__()

    def forward(self, batch: Batch) -> Tensor:
        # Scaled to a word's length: the average of more words is shorter, so long texts would
        # all seem close.
        totals = batch.total(batch.vectors * batch.weights[:, None])
        return functional.normalize(totals, dim=1) * VECTOR_LENGTH


class _LearnedSummary(nn.Module):
    """All fields share one summary, which a learned vector tells what field it is reading."""

    def __init__(self, design: Design, word_size: int, field_count: int) -> None:
        super().__init__()
        self.size = design.hidden
        self.project = nn.Linear(word_size, self.size, bias=False)
        # At the start, the projection keeps the vectors' lengths and angles as well as it can.
        nn.init.orthogonal_(self.project.weight, max(word_size / self.size, 1) ** 0.5)
        self.fields = nn.Parameter(torch.zeros(field_count, self.size))

    def words(self, batch: Batch) -> Tensor:
        return self.project(batch.vectors) + pick(self.fields, batch.field)


class RnnSummary(_LearnedSummary):
    def __init__(self, design: Design, word_size: int, field_count: int) -> None:
        super().__init__(design, word_size, field_count)
        self.recurrent = Recurrent(design)

    def forward(self, batch: Batch) -> Tensor:
        return self.recurrent.last(self.words(batch), batch)


class AttentionSummary(_LearnedSummary):
    def __init__(self, design: Design, word_size: int, field_count: int) -> None:
        super().__init__(design, word_size, field_count)
        self.align = Align(design)

    def forward(self, batch: Batch) -> Tensor:
        words = self.words(batch)
        lengths = batch.tensor(batch.cells.lengths)[:, None]
        return batch.total(self.align(words, words, batch)) / lengths.sqrt()


class HybridSummary(_LearnedSummary):
    def __init__(self, design: Design, word_size: int, field_count: int) -> None:
        super().__init__(design, word_size, field_count)
        self.encode, self.context = Recurrent(design), Recurrent(design)
        self.align = Align(design)
        self.importance = nn.Sequential(Highway(2 * self.size, self.size), nn.Linear(self.size, 1))

    def forward(self, batch: Batch) -> Tensor:
        words = self.words(batch)
        compared = self.align(words, self.encode(words, batch), batch)
        context = pick(self.context.last(words, batch), batch.facing)
        importance = self.importance(torch.cat([compared, context], dim=1)).float()
        # A softmax within each cell. The clamp keeps its sums finite and above 0.
        weights = importance.clamp(-30, 30).exp()
        return batch.total(compared * weights) / batch.total(weights)


SUMMARIES = {
    "sif": SifSummary,
    "rnn": RnnSummary,
    "attention": AttentionSummary,
    "hybrid": HybridSummary,
}
