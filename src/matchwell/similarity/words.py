"""How well one record accounts for each token of another, allowing for how people misspell."""

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from matchwell.runtime import Array, kernel
from matchwell.similarity.edits import edit_distance
from matchwell.tables.tokens import WORD, Tokens

SEARCHED_TOKENS = 32
"""Tokens of a value that are searched for a near spelling; long texts get exact overlap only."""

# Soundex's classes for a to z, with m apart from n. Vowels, h, w and y have none.
_SOUNDS = np.array([int(digit) for digit in "01230120022475012623010202"])


@intrinsic
def count_bits(context: object, bits: types.Type) -> object:
    def generate(context: object, builder: ir.IRBuilder, signature: object, args: list) -> object:
        return builder.ctpop(args[0])

    return bits(bits), generate


@kernel
def mark(tokens: Tokens, values: Array, record: int, marks: Array, present: bool) -> None:
    """Set, for each term of a record, a bit per field that holds it; or clear them again."""
    for field in range(values.shape[1]):
        value = values[record, field]
        if value < 0:
            continue
        bit, keep = (1 << field, -1) if present else (0, 0)
        for at in range(
            np.uint64(tokens.char_start[value]), np.uint64(tokens.char_start[value + 1])
        ):
            term = np.uint32(tokens.grams[at])
            marks[term] = marks[term] & keep | bit
        for token in range(tokens.token_start[value], tokens.token_start[value + 1]):
            term = np.uint32(tokens.token_term[token])
            marks[term] = marks[term] & keep | bit


@kernel
def gram_share(tokens: Tokens, at: int, size: int, marks: Array, fields: int) -> float:
    """The share of a token's inner trigrams that occur in those `fields` of the marked record.

    Trigrams ignore spaces, so this finds "kdl52xbr6" in "kdl 52xbr6" and the other way round.
    """
    found = 0
    for centre in range(at + 1, at + size - 1):
        found += marks[tokens.grams[centre]] & fields != 0
    return found / (size - 2) if size > 2 else 0.0


@kernel
def _shortens(chars: Array, short: int, short_size: int, full: int, full_size: int) -> float:
    """Likeness of two words with one first letter: an initial, a start, or letters left out."""
    matched, gaps = 1, 0
    for at in range(1, full_size):
        if matched < short_size:
            same = chars[short + matched] == chars[full + at]
            matched += same
            gaps += not same
    if matched < short_size:
        return 0.0
    return 0.6 if gaps or short_size < 3 else 0.8


@kernel
def _next_sound(chars: Array, at: int, stop: int, last: int) -> tuple[int, int]:
    """The next consonant sound that differs from the `last` (0 at the end), and where it ends."""
    while at < stop:
        sound = _SOUNDS[chars[at] - 97] if 97 <= chars[at] <= 122 else np.int64(chars[at])
        at += 1
        if sound and sound != last:
            return at, int(sound)
    return at, 0


@kernel
def _sound_alike(chars: Array, a: int, a_size: int, b: int, b_size: int) -> bool:
    """Whether two words have the same three or more consonant sounds, as Catherine and Kathryn."""
    a_stop, b_stop, ours, theirs, sounds = a + a_size, b + b_size, a - a, b - b, -1
    while ours == theirs and (ours or sounds < 0):
        a, ours = _next_sound(chars, a, a_stop, ours)
        b, theirs = _next_sound(chars, b, b_stop, theirs)
        sounds += 1
    return ours == theirs and sounds >= 3


@kernel
def nearest_spelling(
    tokens: Tokens, value: int, token: int, other: int, own_marks: Array, table: Array
) -> float:
    """How like `token` of `value` is the likest token of `other` that nothing else explains.

    For numbers and codes a single edit is reported as a negative likeness: it is a typing error in
    a table of people and another product in a catalogue, and only the job can tell which.
    """
    chars, size = tokens.chars, np.int64(tokens.token_size[token])
    at = tokens.char_start[value] + tokens.token_from[token]
    is_word = tokens.token_class[token] == WORD
    first, base = tokens.token_start[other], tokens.char_start[other]
    stop = min(tokens.token_start[other + 1], first + SEARCHED_TOKENS)
    best, initials = 0.0, 0
    for rival in range(first, stop):
        rival_at, rival_size = base + tokens.token_from[rival], np.int64(tokens.token_size[rival])
        if is_word and initials < size:
            if chars[rival_at] == chars[at + initials]:
                initials += 1
            elif rival_size > 3:  # An acronym may skip "of" and "the".
                initials = 1 if chars[rival_at] == chars[at] else 0
        if own_marks[tokens.token_term[rival]] or is_word != (tokens.token_class[rival] == WORD):
            continue
        longest = max(size, rival_size)
        allowed = 2 if is_word and longest > 5 else 1
        apart = count_bits(tokens.token_letters[token] ^ tokens.token_letters[rival])
        if longest > 2 and abs(size - rival_size) <= allowed and apart <= 2 * allowed:
            edits = edit_distance(chars, at, size, rival_at, rival_size, table)
            if edits <= allowed:
                if not is_word:
                    return -1.0
                best = max(best, 1.0 - 0.8 * edits / longest)
        could_rhyme = is_word and best < 0.6 and abs(size - rival_size) <= 2 and 3 < longest < 14
        if could_rhyme and _sound_alike(chars, at, size, rival_at, rival_size):
            best = 0.6
        if is_word and chars[at] == chars[rival_at]:
            if size < rival_size:
                best = max(best, _shortens(chars, at, size, rival_at, rival_size))
            elif size > rival_size:
                best = max(best, _shortens(chars, rival_at, rival_size, at, size))
    return max(best, 0.8) if initials == size > 1 else best
