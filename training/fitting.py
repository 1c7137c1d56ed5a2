"""Fit the prior's networks, a round at a time, each on what the round before believed."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch

from benchmarks.generators.jobs import FAMILY as GENERATED
from matchwell.matching.context import Context
from matchwell.matching.network import Network
from matchwell.matching.odds import chance_of
from matchwell.matching.portrait import Portrait, portray
from matchwell.matching.prior import Prior, score_round
from matchwell.runtime import Array
from training.examples import Example


class Blur(NamedTuple):
    """Noise added in training, in standard deviations. Without it, unseen families score worse."""

    pair: float
    job: float


ROUNDS = (Blur(pair=0.3, job=0.4), Blur(pair=0.25, job=0.35))
HIDDEN = (96, 32)
PAIRS_PER_JOB = 700
EPOCHS = 4
BATCH = 1024
GENERATED_FAMILIES = 8  # All generated jobs together weigh as much as this many real families.


def _sample(example: Example, log_odds: Array, draw: np.random.Generator) -> tuple[Array, Array]:
    """Mostly the pairs that are in doubt or wrong, with weights that undo that choice."""
    chance, truth = chance_of(log_odds), example.truth
    interest = np.nan_to_num(0.03 + np.abs(truth - chance) + 0.1 * truth + chance * (1 - chance))
    taken = (interest * PAIRS_PER_JOB / max(interest.sum(), 1e-9)).clip(max=1)
    chosen = np.flatnonzero(draw.random(len(taken)) < taken)
    # F1 counts errors against matches, so a job with few matches minds each error more.
    stake = np.nansum(truth) + 0.05 * np.isfinite(truth).sum() + 15
    return chosen, (1 if np.nansum(truth) else 0.5) / (taken[chosen] * stake)


def _fit_network(parts: list[tuple[Array, Array, Array]], blur: Blur) -> Network:
    """Each part is one job's features (a row per pair), truth and weights."""
    features, truth, weights = map(np.concatenate, zip(*parts, strict=True))
    within_jobs = np.mean([part[0].var(axis=0) for part in parts if len(part[0])], axis=0)
    of_job = within_jobs < 0.3 * features.var(axis=0)
    bounds = np.quantile(features[::20], [0.03, 0.97], axis=0).astype(np.float32)
    bounds[:, ~of_job] = [[-np.inf], [np.inf]]
    arrays = features.clip(*bounds), truth, weights / weights.mean()
    x, y, w = (torch.from_numpy(np.asarray(array, np.float32)) for array in arrays)
    mean, spread = x.mean(0), x.std(0).clamp(min=0.15)
    x = (x - mean) / spread

    layers = [torch.nn.Linear(*sizes) for sizes in pairwise([x.shape[1], *HIDDEN, 1])]
    network = torch.nn.Sequential(*(p for layer in layers for p in (layer, torch.nn.ReLU())))[:-1]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=1.0, fused=True)
    steps = EPOCHS * -(-len(x) // BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, steps, pct_start=0.1)
    # Drawing noise for every batch would cost more than the network does.
    noise = torch.randn(1 << 15, x.shape[1]) * torch.where(
        torch.tensor(of_job), blur.job, blur.pair
    )
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(x)).split(BATCH):
            at = int(torch.randint(len(noise) - BATCH, ()))
            log_odds = network(x[rows] + noise[at : at + len(rows)])[:, 0]
            loss = torch.nn.functional.binary_cross_entropy_with_logits(log_odds, y[rows], w[rows])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
    with torch.no_grad():
        layers[0].weight /= spread
        layers[0].bias -= layers[0].weight @ mean
    return Network(
        tuple(layer.weight.detach().numpy() for layer in layers),
        tuple(layer.bias.detach().numpy() for layer in layers),
        bounds,
    )


def fit_prior(examples: Sequence[Example], seed: int = 0) -> Prior:
    draw = np.random.default_rng(seed)
    torch.manual_seed(seed)
    family_sizes = Counter(example.family for example in examples)
    portraits: list[Portrait | None] = [None] * len(examples)
    contexts: list[Context] = []
    networks: list[Network] = []
    for blur in ROUNDS:
        earlier, contexts, parts = contexts, [], []
        for at, example in enumerate(examples):
            log_odds = example.evidence.guess
            if networks:
                # On a new family the last round is often off as a whole; this one must expect it.
                log_odds = score_round(networks[-1], earlier[at]) + np.float32(draw.normal())
            portraits[at] = portrait = portray(example.evidence, log_odds, portraits[at])
            contexts.append(Context(example.evidence, log_odds, portrait))
            chosen, weights = _sample(example, log_odds, draw)
            weights *= GENERATED_FAMILIES if example.family == GENERATED else 1
            weights /= max(family_sizes[example.family], 8)
            parts.append((contexts[-1].features(chosen).T, example.truth[chosen], weights))
        networks.append(_fit_network(parts, blur))
    return Prior(tuple(networks))
