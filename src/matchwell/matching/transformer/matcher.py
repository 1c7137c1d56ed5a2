"""Fine-tune the cross-encoder, keep it as it was after its best epoch, and save it whole."""

import json
import os
from copy import deepcopy
from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from matchwell.embeddings import hub, require
from matchwell.embeddings.checks import check_positive
from matchwell.embeddings.devices import choose_device, fast_precision, seeded
from matchwell.embeddings.pace import Pace
from matchwell.embeddings.pair_text import PairText
from matchwell.embeddings.pieces import Pieces, pair_tokenizer
from matchwell.embeddings.sequences import batches_by_length
from matchwell.embeddings.words import check_counts
from matchwell.matching.protocol import Labels
from matchwell.matching.transformer.network import CrossEncoder, pieces_of
from matchwell.matching.validation import Calibration, merit, split
from matchwell.runtime import Array, report
from matchwell.similarity.job import Job
from matchwell.similarity.pairs import Pairs
from matchwell.storage import State, Weights

_CHUNK = 1 << 15
_ENOUGH_EXAMPLES = 2000  # Few labels get more epochs, until the network has seen about so many.
_WARM_UP = 0.1
_NEW_WEIGHTS_RATE = 1e-3


@dataclass(frozen=True, repr=False, eq=False)
class TransformerScorer:
    name: ClassVar[str] = "transformer"
    uses_rivals: ClassVar[bool] = False

    tokenizer: Any
    network: CrossEncoder
    calibration: Calibration
    validation: tuple[float, ...]
    """F1 on the held-out labels after each epoch. The network is that of the best."""

    def score(self, job: Job, pairs: Pairs, labels: Labels) -> Array:
        scores = np.empty(len(pairs), np.float32)
        text = PairText.of(job.records, pairs.left, pairs.right)
        pace = Pace("Scoring", len(pairs), "To wait less, use fewer candidates, as with --k 3.")
        with seeded(job.seed, self.network.encoder.device):
            for part in (slice(start, start + _CHUNK) for start in range(0, len(pairs), _CHUNK)):
                pieces = pieces_of(text[part], job.records.schema, self.tokenizer)
                pace.start()
                scores[part] = self.calibration(self.network.log_odds(pieces, pace))
        return scores

    def state(self) -> State:
        return {
            "config": json.loads(self.network.encoder.config.to_json_string()),
            "tokenizer": self.tokenizer.to_str(),
            "weights": Weights({k: v.cpu().numpy() for k, v in self.network.state_dict().items()}),
            "calibration": asdict(self.calibration),
            "validation": self.validation,
        }

    @classmethod
    def restore(cls, state: State, device: str | None = None) -> "TransformerScorer":
        require("transformers")
        from tokenizers import Tokenizer
        from transformers import AutoConfig, AutoModel

        # Private settings and the choice of attention can name code on the hub to be fetched.
        settings = {
            name: setting
            for name, setting in state["config"].items()
            if not name.startswith("_") and not name.endswith("_implementation")
        }
        with seeded(0, torch.device("cpu")):  # Making a network draws from torch's generator.
            config = AutoConfig.for_model(**settings)
            network = CrossEncoder(AutoModel.from_config(config, trust_remote_code=False))
        network.load_state_dict({k: torch.tensor(v) for k, v in state["weights"].arrays.items()})
        return cls(
            Tokenizer.from_str(state["tokenizer"]),
            network.to(choose_device(device)),
            Calibration(**state["calibration"]),
            tuple(state["validation"]),
        )


@dataclass(frozen=True, kw_only=True)
class Transformer:
    uses_rivals: ClassVar[bool] = False

    model: str | os.PathLike[str] = "minilm"
    """A preset, a name on the hub, or a folder. Ditto's is "roberta"."""
    epochs: int | None = None
    """None: 2, and up to 10 for few labels."""
    batch_size: int = 16
    learning_rate: float | None = None
    """None: 1e-4 for a network as narrow as MiniLM, and less for wider ones."""
    longest: int = 256
    """The word pieces of a pair that are read."""
    augment: int = 0
    """Altered copies of each match that are trained on too."""
    device: str | None = None

    def __post_init__(self) -> None:
        hub.model_name(self.model, "model")
        choose_device(self.device)
        check_counts(self, "batch_size", *["epochs"] * (self.epochs is not None))
        check_counts(self, "longest", least=8)
        check_counts(self, "augment", least=0)
        if self.learning_rate is not None:
            check_positive(self, "learning_rate")

    def fit(self, job: Job, pairs: Pairs, labels: Labels) -> tuple[TransformerScorer, Array]:
        train, valid = split(job, labels, "transformer")
        seen, held = (PairText.of(job.records, s.pairs.left, s.pairs.right) for s in (train, valid))
        seen, origins = seen.augmented(np.flatnonzero(train.matches), self.augment, job.seed)
        device = choose_device(self.device)
        report("Loading the transformer")
        with seeded(job.seed, device):
            own, encoder = hub.pretrained(self.model)
            tokenizer = pair_tokenizer(own, encoder.config, self.longest)
            network = CrossEncoder(encoder).to(device)
            taught, tested = (pieces_of(t, job.records.schema, tokenizer) for t in (seen, held))
            log_odds, history = self._train(
                network, (taught, train.matches[origins]), (tested, valid.matches), job.seed
            )
        calibration = Calibration.fit(log_odds, valid.matches)
        scorer = TransformerScorer(tokenizer, network, calibration, history)
        scores = np.empty(len(pairs), np.float32)
        unlabelled = labels.pairs.find(pairs.left, pairs.right) < 0
        scores[unlabelled] = scorer.score(job, pairs[unlabelled], labels)
        scores[pairs.find(train.pairs.left, train.pairs.right)] = train.matches
        scores[pairs.find(valid.pairs.left, valid.pairs.right)] = calibration(log_odds)
        return scorer, scores

    def _optimiser(self, network: CrossEncoder) -> torch.optim.Optimizer:
        encoder = network.encoder
        # Few pieces occur in the labels, and updating the whole table would take most of a step.
        encoder.get_input_embeddings().requires_grad_(False)
        rate = self.learning_rate or min(1e-4, 1e-4 * (384 / encoder.config.hidden_size) ** 1.75)
        new = [*network.sharing.parameters(), *network.head.parameters()]
        groups: list[dict[str, Any]] = [
            {"params": [weight for weight in encoder.parameters() if weight.requires_grad]},
            {"params": new, "lr": max(rate, _NEW_WEIGHTS_RATE)},
        ]
        return torch.optim.AdamW(groups, rate, fused=True)

    def _train(
        self,
        network: CrossEncoder,
        train: tuple[Pieces, Array],
        valid: tuple[Pieces, Array],
        seed: int,
    ) -> tuple[Array, tuple[float, ...]]:
        """The best epoch's log-odds for the held-out pairs, and each epoch's F1 on them."""
        (pieces, matches), device = train, network.encoder.device
        lengths, random = pieces.sequences.lengths, np.random.default_rng(seed)
        epochs = self.epochs or int(np.clip(_ENOUGH_EXAMPLES // len(matches), 2, 10))
        steps = epochs * -(-len(matches) // self.batch_size)
        optimiser = self._optimiser(network)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda step: min((step + 1) / (_WARM_UP * steps), 1 - step / steps)
        )
        truth = torch.tensor(matches, dtype=torch.float32, device=device)
        weight = ((1 - truth.mean()) / truth.mean()).sqrt()
        pace = Pace("Training", epochs * lengths.sum(), "To wait less, use fewer labels or epochs.")
        merits = []
        pace.start()
        for _ in range(epochs):
            network.train()
            for batch in batches_by_length(lengths, self.batch_size, random):
                with fast_precision(device):
                    guesses = network(pieces, batch)
                functional.binary_cross_entropy_with_logits(
                    guesses, truth[batch], pos_weight=weight
                ).backward()
                nn.utils.clip_grad_norm_(network.parameters(), 1.0)
                optimiser.step()
                optimiser.zero_grad()
                schedule.step()
                pace.advance(lengths[batch].sum())
            log_odds = network.log_odds(valid[0])
            merits.append(merit(log_odds, valid[1]))
            if merits[-1] == max(merits):
                best = log_odds, deepcopy(network.state_dict())
        network.load_state_dict(best[1])
        return best[0], tuple(f1 for f1, _ in merits)
