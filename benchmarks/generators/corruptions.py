"""Ways in which one cell goes wrong, and which of them each kind of column suffers."""

import re
import unicodedata
from collections.abc import Callable
from functools import partial
from random import Random
from string import ascii_lowercase, digits

from benchmarks.generators.vocabulary import ABBREVIATIONS, synonyms, words

Corruption = Callable[[Random, str], str]

OCR = synonyms("o=0=c l=1=i i=l=1 s=5 b=6=h m=rn rn=m e=c g=q=9 u=v n=ri 0=O 1=l=7 5=S 8=B=3")
PHONETIC = synonyms(
    "ph=f f=ph c=k k=c ck=k s=z=ss z=s y=i i=y=ie ee=ea ll=l l=ll v=w t=tt ou=u e=a"
)
PLACEHOLDERS = words("N/A n/a - unknown NULL none ? 0")


def typo(rng: Random, text: str) -> str:
    if len(text) < 3:
        return text
    at = rng.randrange(rng.random() > 0.15, len(text) - 1)
    head, this, following, tail = text[:at], text[at], text[at + 1], text[at + 2 :]
    other = rng.choice(digits if this.isdigit() else ascii_lowercase)
    typed = (following, this + other + following, other + following, following + this)
    return head + rng.choice((*typed, this + other)) + tail


def wrong_digit(rng: Random, text: str) -> str:
    places = [at for at, letter in enumerate(text) if letter.isdigit()]
    if not places:
        return text
    at = rng.choice(places)
    if at + 1 in places and rng.random() < 0.3:
        return text[:at] + text[at + 1] + text[at] + text[at + 2 :]
    return text[:at] + rng.choice(digits) + text[at + 1 :]


def confuse(table: dict[str, list[str]], rng: Random, text: str) -> str:
    present = [letters for letters in table if letters in text]
    if not present:
        return text
    letters = rng.choice(present)
    return text.replace(letters, rng.choice(table[letters]), 1)


def drop_word(rng: Random, text: str) -> str:
    parts = text.split()
    if len(parts) > 2:
        del parts[rng.randrange(len(parts))]
    return " ".join(parts)


def move_word(rng: Random, text: str) -> str:
    parts = text.split() or [text]
    parts.insert(rng.randrange(len(parts)), parts.pop(rng.randrange(len(parts))))
    return " ".join(parts)


def shorten_word(rng: Random, text: str) -> str:
    parts = text.split() or [text]
    at = rng.randrange(len(parts))
    if len(parts) > 1 and len(parts[at]) > 5 and parts[at].isalpha():
        parts[at] = parts[at][: rng.randint(3, 4)] + rng.choice((".", ""))
    return " ".join(parts)


def join_words(rng: Random, text: str) -> str:
    return text.replace(" ", rng.choice(("", "-")), 1)


def truncate(rng: Random, text: str) -> str:
    return text[: max(10, int(len(text) * rng.uniform(0.6, 0.95)))]


def abbreviate(rng: Random, text: str) -> str:
    return " ".join(
        rng.choice(ABBREVIATIONS[word]) if word in ABBREVIATIONS else word for word in text.split()
    )


def without_punctuation(text: str) -> str:
    return " ".join(re.sub(r"[,:;()\[\]\"|]|\.(?!\d)| - ", " ", text).split())


def without_accents(text: str) -> str:
    return unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()


class SpacelessScript:
    """Rewrites words in CJK characters, so that alike words stay alike; codes stay as they are."""

    def __init__(self, rng: Random) -> None:
        self.rng = rng
        self.characters: dict[str, str] = {}

    def __call__(self, text: str) -> str:
        written = re.sub(r"\b(?![A-Z]{2})[^\W\d]+\b", self._word, text)
        return re.sub(r"(?<=[一-鿿]) | (?=[一-鿿])", "", written)

    def _word(self, match: re.Match[str]) -> str:
        word = match.group().lower()
        chunks = [word[at : at + 3] for at in range(0, len(word), 3)]
        for chunk in chunks:
            if chunk not in self.characters:
                self.characters[chunk] = chr(0x4E00 + self.rng.randrange(6000))
        return "".join(self.characters[chunk] for chunk in chunks)


_SPELLING: list[Corruption] = [typo, typo, partial(confuse, OCR), partial(confuse, PHONETIC)]
CORRUPTIONS: dict[str, list[Corruption]] = {
    "name": [*_SPELLING, typo, join_words],
    "text": [*_SPELLING, drop_word, drop_word, move_word, shorten_word, join_words, truncate],
    "code": [typo, wrong_digit, partial(confuse, OCR)],
    "digits": [wrong_digit],
    "plain": [],
}
