"""Read the text of `--rule`. It is only ever matched against this grammar, never run.

rule      = all {OR all}
all       = part {AND part}
part      = "(" rule ")" | condition | key
condition = NAME "(" [key] {"," [NAME "="] NUMBER} ")" [comparison NUMBER]
key       = single ["=" single]
single    = column | STEP "(" key ["," NUMBER] ")"
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any, NamedTuple

from matchwell.blocking import rules
from matchwell.blocking.rules import Key, Measured, Rule, Same, all_of, any_of
from matchwell.blocking.rules.base import Condition, Keyed
from matchwell.blocking.rules.keys import BARE_NAME, KEYWORDS, MOST_STEPS, SIZED_STEPS, STEPS
from matchwell.errors import InputError

_CONDITIONS: dict[str, type[Condition]] = {
    member.name: member
    for member in vars(rules).values()
    if isinstance(member, type) and issubclass(member, Condition) and hasattr(member, "name")
}
_TOKEN = re.compile(
    rf"""(?P<name>{BARE_NAME})
    |(?P<number>-?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
    |(?P<quoted>"(?:[^"]|"")*+"|'(?:[^']|'')*+'|`(?:[^`]|``)*+`)
    |(?P<sign>[<>=]=?|&&?|\|\|?|[(),])
    |(?P<other>\S)""",
    re.VERBOSE,
)
_SYNONYMS = {"&": "and", "&&": "and", "|": "or", "||": "or", "==": "="}
_COMPARISONS = ("<", "<=", ">", ">=")
_QUOTE_HINT = 'Put a column name with spaces or signs in quotes, as in "unit price".'
_SHOWN = 60  # Characters on each side of a fault.


class _Token(NamedTuple):
    kind: str  # A sign or a keyword is its own kind.
    text: str
    at: int


def _tokens(text: str) -> Iterator[_Token]:
    for found in _TOKEN.finditer(text):
        kind, word = str(found.lastgroup), found.group().lower()
        if kind == "sign" or word in KEYWORDS:
            kind = _SYNONYMS.get(word, word)
        yield _Token(kind, found.group(), found.start())
    yield _Token("end", "", len(text))


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = list(_tokens(text))
        self.position = 0

    def peek(self, ahead: int = 0) -> _Token:
        return self.tokens[min(self.position + ahead, len(self.tokens) - 1)]

    def accept(self, *kinds: str) -> _Token | None:
        token = self.peek()
        if token.kind not in kinds:
            return None
        self.position += 1
        return token

    def expect(self, *kinds: str, wanted: str, hint: str = "") -> _Token:
        if token := self.accept(*kinds):
            return token
        token = self.peek()
        if token.kind == "other" and token.text in "\"'`":
            raise self.fault(token, "This quote is never closed.")
        if token.kind == "not" or token.text == "!":
            hint = "A rule says which pairs to keep, and cannot be negated."
        found = "the rule ends" if token.kind == "end" else f"found {token.text[:_SHOWN]!r}"
        raise self.fault(token, f"Expected {wanted}, but {found}. {hint}".rstrip())

    def fault(self, token: _Token, problem: str) -> InputError:
        start = max(token.at - _SHOWN, 0)
        shown = "".join(c if c.isprintable() else " " for c in self.text[start : token.at + _SHOWN])
        return InputError(
            f"Cannot read the rule at character {token.at + 1}. {problem}\n"
            f"  {shown}\n  {' ' * (token.at - start)}^"
        )

    @contextmanager
    def blaming(self, token: _Token) -> Iterator[None]:
        """Rules check their own arguments; this adds the place to what they say."""
        try:
            yield
        except InputError as error:
            raise self.fault(token, str(error)) from None

    def rule(self) -> Rule:
        # A stack in place of recursion, so that no depth of parentheses can overflow Python's.
        # Each level holds the token that opened it, and its alternatives: lists of parts.
        levels: list[tuple[_Token, list[list[Rule]]]] = [(self.peek(), [[]])]
        while True:
            while opening := self.accept("("):
                levels.append((opening, [[]]))
            part = self.part()
            while len(levels) > 1 and self.accept(")"):
                part = self.close(*levels.pop(), part)
            if len(levels) > 1 and self.peek().kind == "end":
                raise self.fault(levels[-1][0], "This parenthesis is never closed.")
            wanted = "AND, OR or ')'" if len(levels) > 1 else "AND, OR or the end of the rule"
            hint = _QUOTE_HINT if self.peek(-1).kind == "name" else ""
            joint = self.expect("and", "or", "end", wanted=wanted, hint=hint)
            if joint.kind == "end":
                return self.close(*levels.pop(), part)
            alternatives = levels[-1][1]
            alternatives[-1].append(part)
            if joint.kind == "or":
                alternatives.append([])

    def close(self, opening: _Token, alternatives: list[list[Rule]], last: Rule) -> Rule:
        alternatives[-1].append(last)
        with self.blaming(opening):
            return any_of(map(all_of, alternatives))

    def called(self) -> str | None:
        """The name of the function that starts here, if one does."""
        is_call = self.peek().kind == "name" and self.peek(1).kind == "("
        return self.peek().text.lower() if is_call else None

    def part(self) -> Rule:
        name = self.called()
        rule = self.condition(_CONDITIONS[name]) if name in _CONDITIONS else Same(self.key())
        if token := self.accept(*_COMPARISONS):
            raise self.fault(
                token,
                "Only a measure takes a threshold, and only one, as in jaccard(title) >= 0.4 "
                "or difference(price) <= 20.",
            )
        return rule

    def condition(self, kind: type[Condition]) -> Rule:
        start = self.peek()
        self.position += 2
        given: dict[str, Any] = {"key": self.key()} if issubclass(kind, Keyed) else {}
        while not self.accept(")"):
            if given:
                hint = _QUOTE_HINT if self.peek(-1).kind == "name" else ""
                self.expect(",", wanted="',' or ')'", hint=hint)
            option = self.option(kind, [name for name in kind.options() if name not in given])
            given[option] = self.number()
        if issubclass(kind, Measured):
            sign = "<" if kind.is_distance else ">"
            hint = "A rule says which pairs to keep." if self.peek().kind in _COMPARISONS else ""
            comparison = self.expect(sign, sign + "=", wanted=f"{sign}= and a threshold", hint=hint)
            given |= {"strict": comparison.kind == sign, "threshold": self.number()}
        with self.blaming(start):
            return kind(**given)

    def option(self, kind: type[Condition], free: list[str]) -> str:
        token = self.peek()
        if free and token.kind == "number":
            return free[0]
        if token.text.lower() in free:
            self.position += 1
            self.expect("=", wanted="'=' and a number")
            return token.text.lower()
        takes = f"these options, once each: {', '.join(kind.options())}"
        hint = " To compare two columns, write left=right." if issubclass(kind, Keyed) else ""
        raise self.fault(
            token, f"{kind.name}() takes {takes if kind.options() else 'no options'}.{hint}"
        )

    def number(self) -> Any:
        text = self.expect("number", wanted="a number").text
        return int(text) if re.fullmatch(r"-?\d{1,15}", text) else float(text)

    def key(self, depth: int = 0) -> Key:
        left = self.single(depth)
        if not (sign := self.accept("=")):
            return left
        right = self.single(depth)
        if left.steps != right.steps or left.right is not None or right.right is not None:
            raise self.fault(
                sign, "Both sides must be one column in the same form, as in last_word(a=b)."
            )
        return Key(left.column, right.column, left.steps)

    def single(self, depth: int) -> Key:
        start, step = self.peek(), self.called()
        if step is None:
            hint = _QUOTE_HINT if start.kind != "end" else ""
            token = self.expect("name", "quoted", wanted="a column", hint=hint)
            mark = token.text[0]
            quoted = token.kind == "quoted"
            return Key(token.text[1:-1].replace(mark * 2, mark) if quoted else token.text)
        if step not in STEPS:
            known = [*STEPS] if step in _CONDITIONS else [*_CONDITIONS, *STEPS]
            guess = "".join(f" Did you mean {n}()?" for n in get_close_matches(step, known, n=1))
            problem = f"{step[:_SHOWN]}() cannot be used here.{guess}"
            raise self.fault(start, f"{problem} Use one of: {', '.join(known)}.")
        if depth >= MOST_STEPS:
            raise self.fault(start, f"A key can be derived in at most {MOST_STEPS} steps.")
        self.position += 2
        key, size = self.key(depth + 1), None
        if step in SIZED_STEPS:
            self.expect(",", wanted=f"a length, as in {step}(name, 3)")
            size = self.number()
        self.expect(")", wanted="')'")
        with self.blaming(start):
            return key.then(step, size)


def parse_rule(text: str) -> Rule:
    """The rule that `text` spells. A fault raises `InputError`, which points at its place."""
    if not isinstance(text, str):
        raise InputError(f"A rule is text, not {text!r}. Pass a rule object as the blocker.")
    return _Parser(text).rule()
