"""The choices that make one neural matcher, checked as soon as they are given."""

from dataclasses import dataclass
from numbers import Real
from typing import Literal, get_args

from matchwell.embeddings.words import check_counts
from matchwell.errors import InputError

Summary = Literal["sif", "rnn", "attention", "hybrid"]
Comparison = Literal["cosine", "euclidean", "concatenation", "difference", "product"]
Unit = Literal["gru", "lstm"]
Stacking = Literal["standard", "residual", "highway"]
Place = Literal["before", "between", "after"]
Loss = Literal["logistic", "triplet", "contrastive"]


@dataclass(frozen=True, kw_only=True)
class Design:
    summary: Summary = "hybrid"
    comparison: Comparison | tuple[Comparison, ...] = ("concatenation", "difference")
    """Several are read side by side."""
    hidden: int = 128
    classifier_dropout: float = 0.2

    unit: Unit = "gru"
    layers: int = 1
    stacking: Stacking = "standard"
    dropout: float = 0.0
    dropout_at: Place = "before"
    """Before, between or after the recurrent layers."""
    heads: int = 1
    scaled: bool = False
    """Whether alignment divides its dot products by the root of their length."""

    loss: Loss = "logistic"
    match_weight: float | None = None
    """How many non-matches a match counts for. None: the root of their ratio in the labels."""
    epochs: int = 15
    batch_size: int | None = None
    """None: 8 to 64 pairs, so that few labels still give many steps."""
    learning_rate: float = 2e-3
    longest: int = 100
    """The words of a field that are read."""

    def __post_init__(self) -> None:
        if isinstance(self.comparison, list):
            object.__setattr__(self, "comparison", tuple(self.comparison))
        for option, given, choices in [
            ("summary", self.summary, Summary),
            *(("comparison", each, Comparison) for each in self.comparisons or [()]),
            ("unit", self.unit, Unit),
            ("stacking", self.stacking, Stacking),
            ("dropout_at", self.dropout_at, Place),
            ("loss", self.loss, Loss),
        ]:
            if given not in (names := get_args(choices)):
                raise InputError(f"Unknown {option} {given!r}. Choose from: {', '.join(names)}.")
        check_counts(self, "hidden", "layers", "heads", "longest")
        check_counts(self, "epochs", least=0)
        if self.batch_size is not None:
            check_counts(self, "batch_size")
        for option in ["learning_rate", *["match_weight"] * (self.match_weight is not None)]:
            if not (isinstance(number := getattr(self, option), Real) and 0 < float(number) < 1e9):
                raise InputError(f"{option} is {number!r}. Use a number above 0.")
        for option in ("dropout", "classifier_dropout"):
            if not (isinstance(number := getattr(self, option), Real) and 0 <= float(number) < 1):
                raise InputError(f"{option} is {number!r}. Use 0 or more, and less than 1.")
        if self.hidden % 2 or self.hidden % self.heads:
            raise InputError(
                f"hidden is {self.hidden}, and is shared out over 2 directions and {self.heads} "
                "head(s). Use a multiple of both."
            )

    @property
    def comparisons(self) -> tuple[Comparison, ...]:
        return self.comparison if isinstance(self.comparison, tuple) else (self.comparison,)
