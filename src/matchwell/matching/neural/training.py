"""Train a network, and keep it as it was after the epoch that validated best."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim.swa_utils import get_ema_multi_avg_fn

from matchwell.embeddings.devices import fast_precision
from matchwell.embeddings.sequences import batches_by_length
from matchwell.matching.neural.batches import Batch, Text
from matchwell.matching.neural.network import Network, evaluate
from matchwell.matching.protocol import Labels
from matchwell.matching.validation import merit
from matchwell.runtime import Array, report
from matchwell.similarity.pairs import Pairs

_MARGIN = 0.3  # Of cosine, for both the triplet and the contrastive loss.
_STEEPEST = 5.0


def ends_of(pairs: Pairs) -> Array:
    return np.column_stack([pairs.left, pairs.right])


def contrastive_loss(cosines: Tensor, matches: Tensor) -> Tensor:
    """Matches are pulled together, and others pushed apart until they are below the margin."""
    return torch.where(matches, 1 - cosines, (cosines - _MARGIN).relu()) ** 2


def triplet_loss(near: Tensor, far: Tensor) -> Tensor:
    return (far - near + _MARGIN).relu()


def triplets(labels: Labels, random: np.random.Generator) -> Array:
    """Rows of a match and then a non-match, one for each labelled non-match.

    The match shares a record with the non-match, as its anchor, if any does; else it is random.
    """
    near = random.permutation(ends_of(labels.pairs[labels.matches]))
    far = ends_of(labels.pairs[~labels.matches])
    match_of = np.full(max(near.max(), far.max()) + 1, -1)
    match_of[near] = np.arange(len(near))[:, None]
    chosen = match_of[far].max(axis=1)
    chosen = np.where(chosen < 0, random.integers(len(near), size=len(far)), chosen)
    return np.column_stack([near[chosen], far])


@dataclass(frozen=True)
class Trainer:
    network: Network
    text: Text
    train: Labels
    valid: Labels
    random: np.random.Generator

    def run(self) -> tuple[float, ...]:
        """Train in place, and return the validation F1 after each epoch."""
        network, pairs = self.network, ends_of(self.train.pairs)
        learning: nn.Module = network
        if network.design.loss != "logistic":
            # The records are placed first; the classifier then learns to read their places.
            if network.design.loss == "triplet":
                self._epochs(
                    network, triplets(self.train, self.random), self._triplet, network.cosines
                )
            else:
                self._epochs(network, pairs, self._contrastive, network.cosines)
            learning = network.classifier
        return self._epochs(learning, pairs, self._logistic, network)

    def _weighted(self, losses: Tensor, matches: Tensor) -> Tensor:
        share = self.train.matches.mean()
        weight = self.network.design.match_weight or ((1 - share) / share) ** 0.5
        return (losses * torch.where(matches, float(weight), 1.0)).mean()

    def _logistic(self, batch: Batch, which: Array) -> Tensor:
        matches = batch.tensor(self.train.matches[which])
        losses = functional.binary_cross_entropy_with_logits(
            self.network(batch), matches.float(), reduction="none"
        )
        return self._weighted(losses, matches)

    def _contrastive(self, batch: Batch, which: Array) -> Tensor:
        matches = batch.tensor(self.train.matches[which])
        return self._weighted(contrastive_loss(self.network.cosines(batch), matches), matches)

    def _triplet(self, batch: Batch, which: Array) -> Tensor:
        return triplet_loss(*self.network.cosines(batch).view(-1, 2).unbind(1)).mean()

    def _epochs(
        self,
        learning: nn.Module,
        examples: Array,
        loss: Callable[[Batch, Array], Tensor],
        score: Callable[[Batch], Tensor],
    ) -> tuple[float, ...]:
        network, text, design = self.network, self.text, self.network.design
        network.requires_grad_(False)
        weights = list(learning.requires_grad_(True).parameters())
        optimiser = torch.optim.Adam(weights, design.learning_rate, fused=True)
        size = design.batch_size or int(np.clip(len(examples) // 80, 8, 64))
        # What is validated and kept is a running average of the weights over about an epoch,
        # which does not depend on the luck of the last few batches.
        average = [weight.detach().clone() for weight in weights]
        follow = get_ema_multi_avg_fn(1 - min(size / len(examples), 1))
        merits, best = [], deepcopy(network.state_dict())
        for epoch in range(design.epochs):
            network.eval()
            learning.train()
            batches = batches_by_length(text.lengths(examples), size, self.random)
            for done, which in enumerate(batches, epoch * len(batches) + 1):
                optimiser.zero_grad()
                with fast_precision(text.vectors.device):
                    cost = loss(text.batch(examples[which]), which)
                cost.backward()
                nn.utils.clip_grad_norm_(weights, _STEEPEST)
                optimiser.step()
                follow(average, weights, None)
                report("Training", done, design.epochs * len(batches))
            network.eval()
            _exchange(weights, average)
            merits.append(
                merit(evaluate(score, text, ends_of(self.valid.pairs)), self.valid.matches)
            )
            if merits[-1] == max(merits):
                best = deepcopy(network.state_dict())
            _exchange(weights, average)
        network.load_state_dict(best)
        network.eval().requires_grad_(False)
        return tuple(f1 for f1, _ in merits)


def _exchange(ours: list[nn.Parameter], theirs: list[Tensor]) -> None:
    for at, weight in enumerate(ours):
        kept = weight.detach().clone()
        weight.data.copy_(theirs[at])
        theirs[at] = kept
