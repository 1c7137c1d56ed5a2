"""All that is fitted to a job, apart from the code that applies it."""

import os
from dataclasses import asdict, dataclass
from importlib import import_module

from matchwell import storage
from matchwell.errors import InputError
from matchwell.matching.protocol import Scorer
from matchwell.resolving.linking import Cardinality
from matchwell.runtime import Array
from matchwell.similarity.job import Job
from matchwell.tables.schema import Field, Schema
from matchwell.tables.tokens import Frequencies

# A file can name only these, so that loading one never imports code of its choosing.
_SCORERS = {
    "adapter": ("matchwell.matching.adapter", "AdapterScorer"),
    "boosted": ("matchwell.matching.boosted", "BoostedScorer"),
    "magellan": ("matchwell.matching.magellan", "MagellanScorer"),
    "transformer": ("matchwell.matching.transformer", "TransformerScorer"),
    **dict.fromkeys(
        ("sif", "rnn", "attention", "hybrid"), ("matchwell.matching.neural.scorer", "NeuralScorer")
    ),
}
_MAY_HOLD_A_PICKLE = ("adapter",)


@dataclass(frozen=True, repr=False)
class Model:
    one_table: bool
    schema: Schema
    field_weights: Array
    knots: Array
    frequencies: Frequencies
    scorer: Scorer
    threshold: float
    cardinality: Cardinality
    strict: bool
    """Whether the user set the cardinality, which then binds identical rows and given pairs too."""
    k: int | None
    seed: int

    @classmethod
    def of(
        cls,
        job: Job,
        scorer: Scorer,
        threshold: float,
        cardinality: Cardinality,
        strict: bool,
        k: int | None,
    ) -> "Model":
        fitted = job.records.schema, job.field_weights, job.knots, job.frequencies
        return cls(
            job.records.one_table, *fitted, scorer, threshold, cardinality, strict, k, job.seed
        )

    def __repr__(self) -> str:
        fields = ", ".join(map(str, self.schema.fields))
        return f"<Model: {self.scorer.name} on {fields}; threshold {self.threshold}>"

    def save(self, folder: str | os.PathLike[str]) -> None:
        state = vars(self) | {
            "schema": asdict(self.schema),
            "frequencies": asdict(self.frequencies),
            "scorer": {"name": self.scorer.name, "state": self.scorer.state()},
        }
        storage.save(folder, "model", state)

    @classmethod
    def load(cls, folder: str | os.PathLike[str], *, allow_pickle: bool = False) -> "Model":
        """A pickle can run any code as it opens, so a model with one needs `allow_pickle`."""
        state = storage.load(folder, "model")
        if (name := state["scorer"]["name"]) not in _SCORERS:
            raise InputError(f"The model in {folder} needs the matcher {name!r}, which is unknown.")
        module, scorer = _SCORERS[name]
        fields = (
            Field(**f | {"left": tuple(f["left"]), "right": tuple(f["right"])})
            for f in state["schema"]["fields"]
        )
        state["schema"] = Schema(
            tuple(fields), *(tuple(state["schema"][part]) for part in ("ignored", "ids"))
        )
        state["frequencies"] = Frequencies(**state["frequencies"])
        restore = getattr(import_module(module), scorer).restore
        consent = {"allow_pickle": allow_pickle} if name in _MAY_HOLD_A_PICKLE else {}
        state["scorer"] = restore(state["scorer"]["state"], **consent)
        return cls(**state)
