"""Vectors kept on disk, so that each is computed once and a stopped run resumes.

No text is kept, but much of a text can be guessed from its vector: only the user may read the file.
"""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from matchwell.errors import InputError
from matchwell.runtime import Array

Place = bool | str | os.PathLike[str]
"""A folder, True for the usual one, or False for no cache."""

_MEGABYTES = 2000
_WANTED = "key IN (SELECT value FROM json_each(?))"
_SET_UP = """
    PRAGMA page_size = 16384;
    PRAGMA auto_vacuum = FULL;
    CREATE TABLE IF NOT EXISTS vectors (key INTEGER UNIQUE, vector BLOB);
"""


@dataclass(frozen=True)
class Cache:
    file: Path
    most_bytes: int

    @classmethod
    def at(cls, place: Place) -> "Cache | None":
        if place is True:
            home = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
            place = os.environ.get("MATCHWELL_CACHE") or Path(home, "matchwell")
        if place is False or str(place).lower() == "none":
            return None
        megabytes = os.environ.get("MATCHWELL_CACHE_MB") or str(_MEGABYTES)
        if not megabytes.isdecimal():
            raise InputError(f"MATCHWELL_CACHE_MB is {megabytes!r}. Use a whole number.")
        return cls(Path(place).expanduser() / "vectors.sqlite", int(megabytes) * 10**6)

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        try:
            self.file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.file.touch(mode=0o600)  # SQLite gives its journal the same mode.
            with closing(sqlite3.connect(self.file, timeout=120)) as database, database:
                database.executescript(_SET_UP)
                yield database
        except OSError as error:
            raise InputError(
                f"Cannot keep the embedding cache in {self.file.parent}: {error.strerror}. Set "
                "the option cache, or MATCHWELL_CACHE, to a folder that can be written, or to none."
            ) from error
        except sqlite3.Error as error:
            raise InputError(
                f"Cannot use the embedding cache: {error}. Delete {self.file}, which loses only "
                "time, or set MATCHWELL_CACHE to another folder or to none."
            ) from error

    def fill(self, keys: Array, vectors: Array) -> Array:
        """Put what is kept for the sorted int64 `keys` in `vectors`, and say which are missing."""
        with self._opened() as database:
            query = f"SELECT key, vector FROM vectors WHERE {_WANTED}"
            rows = database.execute(query, [json.dumps(keys.tolist())]).fetchall()
        missing = np.ones(len(keys), bool)
        if rows:
            found, blobs = zip(*rows, strict=True)
            at = np.searchsorted(keys, found)
            vectors[at] = np.frombuffer(b"".join(blobs), vectors.dtype).reshape(len(at), -1)
            missing[at] = False
        return missing

    def keep(self, keys: Array, vectors: Array) -> None:
        """Add vectors, and drop the oldest while the file is too large."""
        with self._opened() as database:
            rows = zip(keys.tolist(), map(bytes, vectors), strict=True)
            database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)
            oldest = "DELETE FROM vectors WHERE rowid < (SELECT min(rowid) FROM vectors) + 256"
            while _bytes_used(database) > self.most_bytes and database.execute(oldest).rowcount:
                pass


def _bytes_used(database: sqlite3.Connection) -> int:
    pages, free, size = (
        database.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("page_count", "freelist_count", "page_size")
    )
    return (pages - free) * size
