"""The self-supervised tasks of Section 5.4. Each trains a network through a part that it drops."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from matchwell.blocking.neural.networks import Lexicon, Network, Reader, two_layers
from matchwell.embeddings.devices import fast_precision
from matchwell.embeddings.sequences import Sequences, batches_by_length
from matchwell.runtime import Array, report
from matchwell.similarity.pairs import Pairs

_BATCH, _SEQUENCE_BATCH = 256, 64
_KEPT_WORDS = 0.6
# The classifier's first cut, on a scale where thinned copies are near 0.5 and strangers near 1.1.
_CUT, _STEEPNESS = 0.8, 30


@dataclass(frozen=True)
class Course:
    """What a network learns from, and for how long."""

    lexicon: Lexicon
    records: Sequences
    sample: Array
    """The records to train on."""
    draw: np.random.Generator
    """All chance but the first weights comes from here, so that every device sees the same."""
    epochs: int = 0
    rate: float = 1e-3

    @property
    def sampled(self) -> Sequences:
        return self.records.take(self.sample)

    def batches(self, count: int) -> list[Array]:
        return np.array_split(self.draw.permutation(count), -(-count // _BATCH))

    def train(
        self,
        parts: Mapping[nn.Module, float],
        batches: Callable[[], list[Array]],
        loss_of: Callable[[Array], Tensor],
    ) -> None:
        """Train each part with Adam at its share of the rate; keep the epoch of least loss."""
        model = nn.ModuleList(parts).to(self.lexicon.device)
        groups = [
            {"params": part.parameters(), "lr": share * self.rate} for part, share in parts.items()
        ]
        optimiser = torch.optim.Adam(groups, fused=True)
        least, best = np.inf, deepcopy(model.state_dict())
        for epoch in range(self.epochs):
            losses = []
            for batch in batches():
                with fast_precision(self.lexicon.device):
                    loss = loss_of(batch)
                optimiser.zero_grad()
                loss.backward()
                nn.utils.clip_grad_norm_(model.parameters(), 1)
                optimiser.step()
                losses.append(loss.detach())
            if (mean := torch.stack(losses).mean().item()) < least:
                least, best = mean, deepcopy(model.state_dict())
            report("Training the blocker", epoch + 1, self.epochs)
        model.load_state_dict(best)


def reproduce_vectors(course: Course, encoder: nn.Module, inputs: Tensor) -> None:
    """The autoencoder's task: a decoder must get each input back from its code."""
    hidden, size = encoder.get_parameter("2.weight").shape[::-1]
    decoder = two_layers(size, hidden, inputs.shape[1])

    def loss_of(batch: Array) -> Tensor:
        return (decoder(encoder(inputs[batch])) - inputs[batch]).square().sum(1).mean()

    course.train({encoder: 1, decoder: 1}, lambda: course.batches(len(inputs)), loss_of)


def reproduce_words(course: Course, reader: Reader) -> None:
    """Seq2seq's task: a second LSTM must name each word, from those before it and the code."""
    lexicon, width, size = course.lexicon, reader.width, reader.lstm.hidden_size
    records = course.records.take(course.sample, reader.longest)
    decoder, output = nn.LSTM(width + size, size, batch_first=True), nn.Linear(size, width)

    # In float32: torch fails outright where it has no bfloat16 kernel for an LSTM.
    @torch.autocast(lexicon.device.type, enabled=False)
    def loss_of(batch: Array) -> Tensor:
        taken = records.take(batch)
        code = reader(lexicon, taken)
        words, real = taken.padded()
        before = functional.pad(lexicon.table[words[:, :-1]], (0, 0, 1, 0))
        inputs = torch.cat([before, code[:, None].expand(-1, words.shape[1], -1)], 2)
        states, _ = decoder(inputs, (code[None], torch.zeros_like(code[None])))
        # The choice is among the batch's words: scoring a whole vocabulary would cost the most.
        choices, right = np.unique(taken.items, return_inverse=True)
        scores = output(states[real.nonzero()]) @ lexicon.table[choices].T * width**0.5
        return functional.cross_entropy(scores, torch.as_tensor(right, device=lexicon.device))

    # One step of Adam can stretch a recurrence by rate * size. At the decoder's rate, the reader
    # would forget the words before the decoder had learned to ask for them.
    course.train(
        {reader: min(8 / size, 1), decoder: 1, output: 1},
        lambda: batches_by_length(records.lengths, _SEQUENCE_BATCH, course.draw),
        loss_of,
    )


def thinned(records: Sequences, draw: np.random.Generator) -> Sequences:
    """A random 60% of each record's words, which stands in for a match of that record."""
    shuffled = records.items[np.argsort(records.owners + draw.random(len(records.items)))]
    lengths = np.ceil(_KEPT_WORDS * records.lengths).astype(np.int64)
    place = np.arange(len(shuffled)) - records.start[records.owners]
    return Sequences.of(shuffled[place < lengths[records.owners]], lengths)


def _distance_classifier(size: int) -> nn.Module:
    """Two layers that read a difference, and start as a cut on its mean.

    From random weights, the summaries shrink to the few directions that tell most strangers
    apart. From this start, only the pairs that are on the wrong side move them.
    """
    first, second = nn.Linear(size, 64), nn.Linear(64, 1, bias=False)
    nn.init.uniform_(first.weight, 0, 2 / size)
    nn.init.constant_(first.bias, -_CUT)
    nn.init.constant_(second.weight, -_STEEPNESS / 64)
    return nn.Sequential(first, nn.Tanh(), second)


def tell_apart(
    course: Course,
    aggregator: Network,
    summariser: nn.Module,
    matches: Pairs,
    negatives: int,
) -> None:
    """Cross-tuple training: a classifier must tell a record's match from other records.

    The matches are the given ones, and a thinned copy of each record of the course's sample.
    """
    size = len(summariser.get_parameter("2.bias"))
    classifier = _distance_classifier(size)
    anchors = np.concatenate([matches.left, matches.right, course.sample])
    with torch.no_grad():
        whole = aggregator(course.lexicon, course.records.take(anchors))
    given = 2 * len(matches)

    def loss_of(batch: Array) -> Tensor:
        real, made = batch[batch < given], batch[batch >= given]
        batch = np.concatenate([real, made])
        with torch.no_grad():
            thin = thinned(course.records.take(anchors[made]), course.draw)
            copies = aggregator(course.lexicon, thin)
        partners = whole[(real + len(matches)) % max(given, 1)]
        summaries = summariser(torch.cat([whole[batch], partners, copies]))
        own, partner = functional.normalize(summaries).chunk(2)  # Pairing reads only the angles.
        # The batch is a random draw, so its other records are the negatives, summarised once.
        shifts = range(1, min(negatives + 1, len(batch)))
        others = torch.stack([partner, *(own.roll(shift, 0) for shift in shifts)])
        scores = classifier((own - others).abs() * size**0.5)[..., 0].float()

        record = anchors[batch]
        other = np.array([np.roll(record, shift) for shift in shifts], np.int64).ravel()
        record = np.tile(record, len(shifts))
        differ = np.flatnonzero((record != other) & (matches.find(record, other) < 0))
        wrong = functional.softplus(scores[1:].flatten()[differ])
        return (functional.softplus(-scores[0]).sum() + wrong.sum()) / len(batch)

    course.train({summariser: 1, classifier: 1}, lambda: course.batches(len(anchors)), loss_of)
