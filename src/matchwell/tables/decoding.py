"""A text file as UTF-8, which for a file in UTF-8 is a view of it and no copy."""

import mmap
import os
import re
from pathlib import Path

from matchwell.errors import InputError

# In order of preference. Given more candidates, the detector misreads short Western files.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_SAMPLE_BYTES = 2**18
# In none of the encodings does a character go on after four such bytes.
_TO_END_OF_CHARACTER = re.compile(rb"(?:....)*?[\x00-\x7f]{4}|.*", re.DOTALL)
_MARKS = re.compile(rb"(?:\xef\xbb\xbf)*")
# A header with NULs is binary or UTF-16 without its mark; further down, NULs only pad cells.
_NUL_IN_HEADER = re.compile(rb"[^\n]{0,4096}\x00")


def not_text(path: Path) -> InputError:
    return InputError(
        f"{path.name} is not text in UTF-8, UTF-16 or Windows-1252, or mixes them. "
        "Save it again as UTF-8, or give it the extension of its real format."
    )


def read_utf8(path: Path) -> memoryview:
    """The file's text without a byte-order mark. Its `obj` is an `mmap` unless it is a copy."""
    from charset_normalizer import from_bytes

    with path.open("rb") as file:
        has_size = os.fstat(file.fileno()).st_size  # Empty files and pipes cannot be mapped.
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if has_size else file.read()
    # Tables full of codes and punctuation look like noise to the detector, so none is ruled out.
    readings = from_bytes(_sample(content), cp_isolation=_ENCODINGS, threshold=float("inf"))
    encoding = min((found.encoding for found in readings), key=_ENCODINGS.index, default="utf_8")
    try:
        content = content if encoding == "utf_8" else str(content, encoding).encode()
    except UnicodeDecodeError as error:
        raise not_text(path) from error
    if not readings or _NUL_IN_HEADER.match(content):
        raise not_text(path)
    return memoryview(content)[_end(_MARKS, content, 0) :]


def _sample(content: bytes | mmap.mmap) -> bytes:
    """The first stretch that is not all ASCII, since only that tells encodings apart."""
    starts = range(0, len(content), _SAMPLE_BYTES)
    start = next((at for at in starts if not content[at : at + _SAMPLE_BYTES].isascii()), 0)
    return content[start : _end(_TO_END_OF_CHARACTER, content, start + _SAMPLE_BYTES)]


def _end(pattern: re.Pattern[bytes], content: bytes | mmap.mmap, start: int) -> int:
    found = pattern.match(content, start)
    return found.end() if found else start
