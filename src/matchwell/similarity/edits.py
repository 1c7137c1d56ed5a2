"""Edit distance between stretches of one array of characters."""

import numpy as np

from matchwell.runtime import Array, kernel

_TABLE = 2048


def edit_table() -> Array:
    """Scratch space for `edit_distance`, which leaves it clean."""
    return np.zeros(_TABLE, np.uint64)


@kernel
def edit_distance(chars: Array, a: int, a_size: int, b: int, b_size: int, table: Array) -> int:
    """Insertions, deletions, changes and swaps of neighbours, by Hyyrö's bit-parallel method.

    Exact while what lies between the common start and end is at most 64 characters on each side.
    Past that, the rest counts as wrong in the same proportion.
    """
    while a_size and b_size and chars[a] == chars[b]:
        a, b, a_size, b_size = a + 1, b + 1, a_size - 1, b_size - 1
    while a_size and b_size and chars[a + a_size - 1] == chars[b + b_size - 1]:
        a_size, b_size = a_size - 1, b_size - 1
    longest = max(a_size, b_size)
    if a_size == 0 or b_size == 0:
        return longest
    rows, columns = min(a_size, 64), min(b_size, 64)
    one = np.uint64(1)
    for at in range(rows):
        table[chars[a + at] & (_TABLE - 1)] |= one << np.uint64(at)
    plus, minus, diagonal, previous = ~np.uint64(0), np.uint64(0), np.uint64(0), np.uint64(0)
    bottom, distance = np.uint64(rows - 1), np.int64(rows)
    for at in range(columns):
        equal = table[chars[b + at] & (_TABLE - 1)]
        swapped = ((~diagonal & equal) << one) & previous
        diagonal = (((equal & plus) + plus) ^ plus) | equal | minus | swapped
        across_plus, across_minus = minus | ~(diagonal | plus), diagonal & plus
        distance += np.int64(across_plus >> bottom & one) - np.int64(across_minus >> bottom & one)
        across_plus = across_plus << one | one
        plus = across_minus << one | ~(diagonal | across_plus)
        minus, previous = across_plus & diagonal, equal
    for at in range(rows):
        table[chars[a + at] & (_TABLE - 1)] = 0
    if longest <= 64:
        return int(distance)
    return max(int(distance) * longest // 64, abs(a_size - b_size))
