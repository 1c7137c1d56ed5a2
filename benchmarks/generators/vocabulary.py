"""Invented words, drawn with the skewed frequencies of real ones."""

import math
from collections.abc import Callable, Sequence
from random import Random
from string import ascii_lowercase, ascii_uppercase, digits
from typing import Any


def words(text: str) -> list[str]:
    """A word list written as one string, in which an underscore stands for a space."""
    return [word.replace("_", " ") for word in text.split()]


def synonyms(text: str) -> dict[str, list[str]]:
    """A table written as `word=other=other word=other`."""
    return {word: others for word, *others in (entry.split("=") for entry in words(text))}


NICKNAMES = synonyms("""
    James=Jim=Jimmy Mary=Molly John=Jack=Johnny Elizabeth=Liz=Beth Robert=Bob=Rob Anna=Annie
    Michael=Mike Margaret=Peggy=Maggie William=Bill=Will Susan=Sue David=Dave Katherine=Kate=Kathy
    Richard=Dick=Rick Jennifer=Jenny Thomas=Tom Patricia=Pat Joseph=Joe Rebecca=Becky Daniel=Dan
    Deborah=Debbie Charles=Chuck=Charlie Victoria=Vicky Anthony=Tony Alexandra=Sasha=Alex
    Edward=Ted=Ed Jose=Pepe Mohammed=Muhammad=Mohd Stephen=Steve=Steven Francisco=Paco""")
ABBREVIATIONS = synonyms("""
    Street=St=St. Road=Rd=Rd. Avenue=Ave=Av. Drive=Dr Lane=Ln Court=Ct Place=Pl Boulevard=Blvd
    North=N=N. South=S=S. East=E=E. West=W=W. Apartment=Apt=# Suite=Ste Saint=St. Mount=Mt and=&=+
    Limited=Ltd=Ltd. Incorporated=Inc=Inc. Corporation=Corp=Corp. Company=Co=Co. LLC=L.L.C.
    International=Intl=Int'l University=Univ=Univ. Association=Assn=Assoc Department=Dept
    Services=Svcs Center=Ctr=Centre National=Natl Institute=Inst Technologies=Tech Group=Grp
    Management=Mgmt Community=Cmty Hospital=Hosp Brothers=Bros Journal=J. Proceedings=Proc.
    Conference=Conf. Transactions=Trans. Symposium=Symp. with=w/ Black=Blk White=Wht Grey=Gray
    Silver=Slv Wireless=Wi-Fi Professional=Pro Edition=Ed. Volume=Vol. Part=Pt. II=2 III=3 IV=4
    Stainless=SS Large=L Medium=M Small=S Restaurant=Rest. featuring=feat.=ft. Season=S""")
STREET_TYPES = words("Street Road Avenue Drive Lane Court Place Boulevard Way Close")
MAIL_HOSTS = words("postbox.com mailo.net inbex.org quickpost.co netmail.io homeline.net")
COLOURS = words("Black White Silver Blue Red Grey Green Pink Navy Beige Gold Purple")
PRODUCT_TYPES = words("""
    Headphones Camera Monitor Laptop Printer Speaker Kettle Blender Jacket Shoes Backpack Drill
    Shampoo Coffee Router Keyboard Lamp Charger Cable Hard_Drive Memory_Card Toner_Cartridge Watch
    Vacuum_Cleaner Frying_Pan T-Shirt Olive_Oil Dog_Food Office_Chair Television Software Tent""")
FEATURES = words("""
    Wireless Digital Portable Compact Professional Stainless Premium Classic Slim Smart Organic
    Waterproof Rechargeable Adjustable Heavy_Duty Lightweight HD USB LED Cotton Ultra Automatic""")
FUNCTION_WORDS = words("of the and for in with a on to from")

# Onsets, vowels and codas: each row sounds like a different language.
SOUNDS = [
    ("b c d f g h j k l m n p r s t w br ch cl gr sh st th tr", "a e i o u a e o ee ou ay",
     "n r l s t m ck ll rd ng"),
    ("b c d f g l m n p r s t v z ch qu gr", "a e i o a o u a e i ia é í", "n s r l z"),
    ("b d f g h k l m n r s t w z sch st kr", "a e i o u a e ei au ü ö", "n r l s ch tz ck rg nd"),
    ("k s t n h m y r w b d j g sh ch", "a i u e o a", "n"),
    ("b d g k l m n p r s t v z kr sl zh dr", "a e i o u o a y", "v k n r sk l"),
]  # fmt: skip


def log_uniform(rng: Random, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def zipf_rank(uniform: Any, size: int, exponent: float = 1.05, offset: float = 4.0) -> Any:
    """Turn a uniform number, or an array of them, into a Zipf-Mandelbrot rank in [0, size)."""
    power = 1 - exponent
    first, last = offset**power, (size + offset - 1e-3) ** power
    return abs((first + uniform * (last - first)) ** (1 / power) - offset)


def skewed(rng: Random, options: Sequence[str]) -> str:
    """One of the options, the earlier ones more often."""
    return options[int(len(options) * rng.random() ** 2)]


def fill(rng: Random, pattern: str) -> str:
    """The pattern with a random digit for each # and a random capital for each @."""
    alphabets = {"#": digits, "@": ascii_uppercase}
    return "".join(rng.choice(alphabets[mark]) if mark in alphabets else mark for mark in pattern)


def near_miss(rng: Random, word: str) -> str:
    """A different word that is one letter away."""
    at = rng.randrange(len(word) // 2, len(word))
    if rng.random() < 0.4:
        return word + rng.choice("aesn")
    letters = "aeiou" if word[at] in "aeiou" else ascii_lowercase
    return word[:at] + rng.choice(letters.replace(word[at], "")) + word[at + 1 :]


class Language:
    """Makes pronounceable words from one row of sounds."""

    def __init__(self, rng: Random) -> None:
        self.rng = rng
        onsets, vowels, self.codas = map(words, rng.choice([SOUNDS[0], *SOUNDS]))
        self.syllables = [onset + vowel for onset in onsets for vowel in vowels] + vowels * 2

    def word(self) -> str:
        rng = self.rng
        count = rng.choice((1, 2, 2, 2, 2, 3, 3))
        parts = rng.choices(self.syllables, k=count)
        if count == 1 or rng.random() < 0.3:
            parts[0] += rng.choice(self.codas)
        if count == 1 or rng.random() < 0.6:
            parts.append(rng.choice(self.codas))
        return "".join(parts).capitalize()


class Lexicon:
    """Call it for a word. Words are invented on first use, so a large lexicon costs nothing."""

    def __init__(
        self,
        rng: Random,
        invent: Callable[[], str],
        size: float,
        known: Sequence[str] = (),
        offset: float = 4.0,
    ) -> None:
        self.rng, self.invent, self.offset = rng, invent, offset
        self.size = max(int(size), len(known), 2)
        self.by_rank = dict(enumerate(known))

    def __call__(self) -> str:
        return self.word(int(zipf_rank(self.rng.random(), self.size, offset=self.offset)))

    def word(self, rank: int) -> str:
        if rank not in self.by_rank:
            commoner = self.by_rank.get(rank // 3, "")
            resembles = commoner and self.rng.random() < 0.06
            self.by_rank[rank] = near_miss(self.rng, commoner) if resembles else self.invent()
        return self.by_rank[rank]
