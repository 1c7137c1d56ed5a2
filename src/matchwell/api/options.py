"""Check options as users give them, and turn names into blockers and matchers."""

import os
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral, Real
from typing import cast, get_args

from matchwell.blocking.protocol import Blocker
from matchwell.blocking.topk import TopK
from matchwell.engine.task import Task
from matchwell.errors import InputError
from matchwell.matching.boosted import Boosted
from matchwell.matching.prior import Prior, shipped_prior
from matchwell.matching.protocol import Matcher
from matchwell.resolving.linking import Cardinality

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
_MATCHERS: dict[str, Callable[[Prior], Matcher]] = {"boosted": lambda prior: Boosted(prior=prior)}


def column_names(names: Names) -> list[str]:
    if isinstance(names, Mapping):
        return [f"{left}={right}" for left, right in names.items()]
    listed = [names] if isinstance(names, str) else list(() if names is None else names)
    return ["=".join(map(str, n)) if isinstance(n, tuple | list) else str(n) for n in listed]


def _known(name: object, choices: Iterable[str], option: str) -> str:
    if not isinstance(name, str) or name.lower() not in choices:
        raise InputError(f"Unknown {option} {name!r}. Choose from: {', '.join(choices)}.")
    return name.lower()


def choose_blockers(
    blocker: Blockers, rule: Rules, k: int | None, prior: PathLike | None = None
) -> Callable[[Task], list[Blocker]]:
    """Check names and rules now; the blockers are made once there is a task to fit them to."""
    given = [blocker] if isinstance(blocker, str | Blocker) else list(blocker or ())
    if rule is not None:
        from matchwell.blocking.parsing import parse_rule

        rules = [rule] if isinstance(rule, str | Blocker) else rule
        given += [each if isinstance(each, Blocker) else parse_rule(each) for each in rules]
    chosen = [
        each if isinstance(each, Blocker) else _known(each, _BLOCKERS, "blocker")
        for each in given or ["topk"]
    ]
    return lambda task: [_BLOCKERS[c](task, k, prior) if isinstance(c, str) else c for c in chosen]


def choose_prior(prior: PathLike | None) -> Prior:
    if prior is None:
        return shipped_prior()
    return Prior() if str(prior).lower() == "none" else Prior.load(prior)


def choose_matcher(matcher: str | Matcher, prior: PathLike | None) -> Matcher:
    if isinstance(matcher, Matcher):
        return matcher
    return _MATCHERS[_known(matcher, _MATCHERS, "matcher")](choose_prior(prior))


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
