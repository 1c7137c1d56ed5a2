"""Check options as users give them, and turn names into blockers and matchers."""

import os
import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import fields, replace
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Any, Union, cast, get_args, get_origin

import matchwell
from matchwell.blocking.protocol import Blocker
from matchwell.blocking.topk import TopK
from matchwell.engine.task import Task
from matchwell.errors import InputError
from matchwell.matching.boosted import Boosted
from matchwell.matching.prior import Prior, shipped_prior
from matchwell.matching.protocol import Matcher
from matchwell.resolving.linking import Cardinality

if TYPE_CHECKING:
    from matchwell.assisting.debugger.verifier import Oracle
    from matchwell.blocking.neural import VectorBlocker

PathLike = str | os.PathLike[str]
Names = str | Iterable[str] | Mapping[str, str] | None
Blockers = str | Blocker | Iterable[str | Blocker] | None
Rules = Blockers


def _learned(task: Task, k: int | None, prior: PathLike | None) -> Blocker:
    from matchwell.assisting.learned_rules import learn_blocker

    return learn_blocker(task, Boosted(prior=choose_prior(prior)))


_BLOCKERS: dict[str, Callable[[Task, int | None, PathLike | None], Blocker]] = {
    "topk": lambda task, k, prior: TopK(k=k),
    "learned": _learned,
}
_NEURAL_BLOCKERS = (
    *("average", "sif", "pca", "autoencoder", "seq2seq", "ctt", "hybrid", "deeper", "transformer"),
)
_MATCHERS = {  # Each name's class in `matchwell`, which imports it on first use.
    "boosted": "Boosted",
    "magellan": "Magellan",
    "sif": "SIF",
    "rnn": "RNN",
    "attention": "Attention",
    "hybrid": "Hybrid",
    "adapter": "Adapter",
    "transformer": "Transformer",
}
_TRUTHS = {"true": True, "false": False}


def column_names(names: Names) -> list[str]:
    if isinstance(names, Mapping):
        return [f"{left}={right}" for left, right in names.items()]
    listed = [names] if isinstance(names, str) else list(() if names is None else names)
    return ["=".join(map(str, n)) if isinstance(n, tuple | list) else str(n) for n in listed]


def _known(name: object, choices: Iterable[str], option: str) -> str:
    if not isinstance(name, str) or name.lower() not in choices:
        raise InputError(f"Unknown {option} {name!r}. Choose from: {', '.join(choices)}.")
    return name.lower()


def _listed(given: object) -> list[Any]:
    if isinstance(given, Iterable) and not isinstance(given, str | Blocker):
        return list(given)
    return [] if given is None else [given]


def _name_and_settings(given: object, choices: Iterable[str], option: str) -> tuple[str, str]:
    """From a name, which options may follow as in "adapter:embedder=minilm,budget=120"."""
    if isinstance(given, Matcher) and (twin := type(given).__name__).lower() in choices:
        raise InputError(
            f"matchwell.{twin} is a matcher. For the blocker, use {twin.lower()!r}, or import "
            f"{twin} from matchwell.blocking.neural."
        )
    name, _, settings = given.partition(":") if isinstance(given, str) else (given, "", "")
    return _known(name, choices, option), settings


def choose_blockers(
    blocker: Blockers, rule: Rules, k: int | None, prior: PathLike | None = None
) -> Callable[[Task], list[Blocker]]:
    """Check names and rules now; the blockers are made once there is a task to fit them to."""
    given = _listed(blocker)
    if rule is not None:
        from matchwell.blocking.parsing import parse_rule

        given += [each if isinstance(each, Blocker) else parse_rule(each) for each in _listed(rule)]
    makers = [_maker(each, k, prior) for each in given or ["topk"]]
    return lambda task: [make(task) for make in makers]


def _maker(given: object, k: int | None, prior: PathLike | None) -> Callable[[Task], Blocker]:
    if not isinstance(given, Blocker):
        name, settings = _name_and_settings(given, [*_BLOCKERS, *_NEURAL_BLOCKERS], "blocker")
        if name in _BLOCKERS:
            if settings.strip():
                raise InputError(f"The blocker {name!r} takes no options. For its size, use --k.")
            return lambda task: _BLOCKERS[name](task, k, prior)
    elif not _is_neural(given):
        return lambda task: cast(Blocker, given)
    neural = choose_neural(given)
    # Given pairs take the place of blocking, and training would be wasted.
    return lambda task: tuned(neural, task, k, prior) if task.asked is None else neural


def _is_neural(blocker: object) -> bool:
    # Whoever holds one has imported the package, and nobody else should wait for torch.
    neural = sys.modules.get("matchwell.blocking.neural")
    return neural is not None and isinstance(blocker, neural.VectorBlocker)


def choose_neural(blocker: object) -> "VectorBlocker":
    if _is_neural(blocker):
        return cast("VectorBlocker", blocker)
    name, settings = _name_and_settings(blocker, _NEURAL_BLOCKERS, "neural blocker")
    from matchwell.blocking.neural import PRESETS

    return PRESETS[name](**_options(name, settings, PRESETS[name]))


def tuned(
    blocker: "VectorBlocker",
    task: Task,
    k: int | None,
    prior: PathLike | None,
    oracle: "Oracle | None" = None,
) -> "VectorBlocker":
    """Trained on the task, with its own k, or else the given one, or else the debugger's."""
    labels = task.labels
    blocker = replace(blocker, k=blocker.k or k).fit(task.job, labels.pairs[labels.matches])
    if not blocker.lacks_k:
        return blocker
    from matchwell.assisting.choosing_k import choose_k

    return choose_k(task, blocker, prior=choose_prior(prior), oracle=oracle)


def choose_prior(prior: PathLike | None) -> Prior:
    if prior is None:
        return shipped_prior()
    return Prior() if str(prior).lower() == "none" else Prior.load(prior)


def choose_matcher(matcher: str | Matcher, prior: PathLike | None) -> Matcher:
    if isinstance(matcher, Matcher):
        return matcher
    name, settings = _name_and_settings(matcher, _MATCHERS, "matcher")
    kind, chosen = getattr(matchwell, _MATCHERS[name]), choose_prior(prior)
    takes_prior = any(field.name == "prior" for field in fields(kind))
    return kind(**_options(name, settings, kind), **{"prior": chosen} if takes_prior else {})


def _options(name: str, settings: str, kind: Any) -> dict[str, object]:
    types = {field.name: field.type for field in fields(kind) if field.repr}
    options: dict[str, object] = {}
    for setting in filter(str.strip, settings.split(",")):
        option, _, text = (part.strip() for part in setting.partition("="))
        check_names([option], types, repr(name))
        if not text or option in options:
            raise InputError(
                f"In {settings!r}, {option} needs one value. Write {name}:{option}=VALUE, with "
                "commas between options."
            )
        options[option] = _typed(option, text, types[option])
    return options


def check_names(given: Iterable[str], known: Collection[str], owner: str) -> None:
    for name in given:
        if name not in known:
            choices = f"Choose from: {', '.join(known)}." if known else "It takes none."
            raise InputError(f"{owner} has no option {name!r}. {choices}")


def _typed(option: str, text: str, annotation: Any) -> object:
    """What `text` spells among an option's types, or else itself, for its class to judge."""
    is_union = get_origin(annotation) in (Union, UnionType)
    types = [
        get_origin(each) or each for each in (get_args(annotation) if is_union else [annotation])
    ]
    if NoneType in types and text.lower() == "none":
        return None
    if bool in types and text.lower() in _TRUTHS:
        return _TRUTHS[text.lower()]
    if bool in types and len(types) == 1:
        raise InputError(f"{option} is {text!r}. Use true or false.")
    if tuple in types and "+" in text:
        return tuple(text.split("+"))
    for number in {int, float}.intersection(types):
        with suppress(ValueError):
            return number(text)
    return text


def choose_cardinality(cardinality: str) -> Cardinality | None:
    name = _known(cardinality, ("auto", *get_args(Cardinality)), "cardinality")
    return None if name == "auto" else cast(Cardinality, name)


def check_numbers(
    *, k: int | None, seed: int, threads: int | None, threshold: float | None = None
) -> None:
    for name, number, least in (("k", k, 1), ("threads", threads, 1), ("seed", seed, 0)):
        if number is not None and not (isinstance(number, Integral) and least <= number < 2**31):
            raise InputError(f"{name} is {number!r}. Use a whole number of {least} or more.")
    if threshold is not None and not (isinstance(threshold, Real) and 0 <= threshold <= 1):
        raise InputError(f"threshold is {threshold!r}. It is a probability: use 0 to 1.")
