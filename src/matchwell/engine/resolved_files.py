"""Keep a resolved table in a folder, so that adding a batch writes little more than the batch.

`table.json` holds the clusters and answers, and names a subfolder for the model and for each shard.
Subfolders never change, and `table.json` is replaced last, so a kill leaves the old table whole.
"""

import os
import secrets
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from filelock import FileLock

from matchwell import storage
from matchwell.engine.model import Model
from matchwell.engine.resolved import Resolved
from matchwell.engine.shards import Shard, Shards
from matchwell.errors import InputError
from matchwell.matching.understudy import Understudy
from matchwell.runtime import Array, each
from matchwell.similarity.vectors import Vectors
from matchwell.tables.atomic import replacing
from matchwell.tables.ids import Answers
from matchwell.tables.plain import Plain
from matchwell.tables.tokens import Frequencies

_PARTS = f"part-{'[0-9a-f]' * 12}"


@dataclass(frozen=True)
class Stored:
    """What a folder held when it was last read or written here."""

    folder: Path
    state: storage.State
    resolved: Resolved = field(repr=False)


def _checksum(file: Path) -> int:
    return zlib.crc32(np.memmap(file, np.uint8, "r").data)


def _write_shard(part: Path, shard: Shard, rows: pl.DataFrame) -> dict[str, int]:
    plain, frequencies = shard.plain, shard.frequencies
    contents: dict[str, Any] = {
        "rows.arrow": rows,
        "texts.arrow": plain.texts.to_frame("text"),
        **{f"{name}.npy": getattr(plain, name) for name in ("values", "numbers", "value_field")},
        **{f"{name}.npy": getattr(frequencies, name) for name in ("hashes", "counts")},
        **{f"{name}.npy": getattr(shard, name) for name in ("of_row", "a_row")},
        **{f"vectors-{name}.npy": array for name, array in shard.vectors._asdict().items()},
        **{f"postings-{name}.npy": array for name, array in shard.postings._asdict().items()},
    }

    def write(name: str) -> int:
        with replacing(part / name) as temporary, temporary.open("wb") as file:
            if name.endswith(".npy"):
                np.save(file, contents[name], allow_pickle=False)
            else:
                contents[name].write_ipc(file, compression="lz4")
        return _checksum(part / name)

    return dict(zip(contents, each(write, list(contents)), strict=True))


def _read_shard(part: Path, checksums: dict[str, int]) -> tuple[Shard, pl.DataFrame]:
    # Kernels trust their arrays, so a damaged one must never reach them.
    if each(_checksum, [part / Path(name).name for name in checksums]) != list(checksums.values()):
        raise ValueError(part)

    def array(name: str) -> Array:
        return np.asarray(np.load(part / f"{name}.npy", mmap_mode="c"))

    texts, rows = (pl.read_ipc((part / f"{name}.arrow").read_bytes()) for name in ("texts", "rows"))
    plain = Plain(array("values"), texts["text"], array("numbers"), array("value_field"))
    vectors, postings = (
        Vectors(*(array(f"{kind}-{name}") for name in Vectors._fields))
        for kind in ("vectors", "postings")
    )
    frequencies = Frequencies(array("hashes"), array("counts"), len(plain.values))
    return Shard(plain, array("of_row"), array("a_row"), frequencies, vectors, postings), rows


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock"):
            yield
    except OSError as error:
        raise InputError(
            f"Cannot save to {folder}: {error.strerror or error}. Any earlier table is unchanged."
        ) from error


def save(
    folder: str | os.PathLike[str], resolved: Resolved, rows: pl.DataFrame, before: Stored | None
) -> Stored:
    """`before` says what need not be written again."""
    storage.check_folder(folder)
    folder = Path(folder).resolve()
    with _locked(folder):
        if not (before and before.folder == folder and (folder / "table.json").exists()):
            before = None
        elif storage.load(folder, "table")["stamp"] != before.state["stamp"]:
            raise InputError(
                f"The table in {folder} was changed after it was opened here, and saving would "
                "undo that. Open it again, and add the batch again."
            )

        def new_part() -> Path:
            (part := folder / f"part-{secrets.token_hex(6)}").mkdir()
            return part

        written = (
            zip(before.resolved.shards.parts, before.state["shards"], strict=True) if before else ()
        )
        entries, shards = {id(shard): entry for shard, entry in written}, []
        for shard, first in zip(resolved.shards.parts, resolved.shards.firsts, strict=False):
            if id(shard) not in entries:
                files = _write_shard(part := new_part(), shard, rows.slice(first, len(shard)))
                entries[id(shard)] = {"folder": part.name, "checksums": files}
            shards.append(entries[id(shard)])
        if not before:
            resolved.model.save(model := new_part())
        state = {
            "stamp": secrets.token_hex(8),
            "model": before.state["model"] if before else model.name,
            "shards": shards,
            "understudy": resolved.understudy and asdict(resolved.understudy),
            "answers": asdict(resolved.answers),
            **{name: getattr(resolved, name) for name in ("habits", "clusters", "cluster_count")},
        }
        storage.save(folder, "table", state)
        for part in folder.glob(_PARTS):
            if part.name not in {state["model"], *(entry["folder"] for entry in shards)}:
                shutil.rmtree(part, ignore_errors=True)  # Windows keeps files that are in use.
    return Stored(folder, state, resolved)


def load(folder: str | os.PathLike[str], allow_pickle: bool) -> tuple[Stored, list[pl.DataFrame]]:
    """The table, and the user's rows in each of its shards."""
    state, folder = storage.load(folder, "table"), Path(folder).resolve()
    try:
        parts = [
            _read_shard(folder / Path(entry["folder"]).name, entry["checksums"])
            for entry in state["shards"]
        ]
    except (OSError, ValueError) as error:
        raise InputError(
            f"The table in {folder} is damaged, or is being saved just now. "
            "Try again, or restore it from a copy."
        ) from error
    resolved = Resolved(
        model=Model.load(folder / Path(state["model"]).name, allow_pickle=allow_pickle),
        understudy=state["understudy"] and Understudy(**state["understudy"]),
        shards=Shards([shard for shard, _ in parts]),
        answers=Answers(**state["answers"]),
        **{name: state[name] for name in ("habits", "clusters", "cluster_count")},
    )
    return Stored(folder, state, resolved), [rows for _, rows in parts]
