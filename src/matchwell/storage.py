"""Keep nested JSON values, arrays and files in a folder, with a version. Loading runs no code."""

import hashlib
import io
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, cast

import numpy as np

from matchwell.errors import InputError
from matchwell.tables.atomic import replacing

FORMAT_VERSION = 2
"""Version 1 lacks `Field.emails`, `Reading.identity` and `Encoder.apart`. Their defaults fit."""
State = dict[str, Any]


@dataclass(frozen=True)
class Weights:
    """A network's arrays by name. They get a safetensors file, which other tools can open."""

    arrays: dict[str, np.ndarray]


@dataclass(frozen=True)
class Attachment:
    """A file in another library's format. It is kept as it is, and never opened here."""

    content: bytes
    suffix: Literal[".pickle", ".h2o"]


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _safetensors() -> Any:
    try:
        from safetensors import numpy
    except ImportError as error:
        raise InputError(
            "A neural model needs safetensors, from the deep extra. "
            'In a clone of matchwell, run: pip install ".[deep]"'
        ) from error
    return numpy


def check_folder(folder: str | os.PathLike[str]) -> None:
    """Refuse a place where nothing can be saved, before any time is spent on the job."""
    nearest = next(
        path for path in (Path(folder), *Path(folder).absolute().parents) if path.exists()
    )
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot save to {folder}: {nearest} is not a folder that can be written.")


def save(folder: str | os.PathLike[str], kind: str, state: State) -> None:
    """Write `kind`.json and its arrays. Until the last step, what was there before still loads."""
    folder = Path(folder)
    arrays: dict[str, Any] = {}
    files: dict[str, bytes] = {}

    def set_aside(array: np.ndarray | Weights | Attachment) -> State:
        if isinstance(array, Attachment):
            files[name := f"{kind}-{_digest(array.content)}{array.suffix}"] = array.content
            return {"$file": name}
        if isinstance(array, Weights):
            content = _safetensors().save(array.arrays)
            files[name := f"{kind}-{_digest(content)}.safetensors"] = content
            return {"$weights": name}
        arrays[name := f"a{len(arrays)}"] = array
        return {"$array": name}

    body = json.loads(json.dumps(state, default=set_aside))
    packed = io.BytesIO()
    np.savez(packed, allow_pickle=False, **arrays)
    files[name := f"{kind}-{_digest(packed.getvalue())}.npz"] = packed.getvalue()
    content = {"arrays": name, "state": body}
    header = {"version": FORMAT_VERSION, "checksum": _digest(json.dumps(content).encode())}
    check_folder(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for name, file in files.items():
        with replacing(folder / name) as temporary:
            temporary.write_bytes(file)
    with replacing(folder / f"{kind}.json") as temporary:
        temporary.write_text(json.dumps(header | content, indent=1) + "\n")
    for stale in folder.glob(f"{kind}-{'[0-9a-f]' * 16}.*"):
        if stale.suffix in (".npz", ".safetensors", ".pickle", ".h2o") and stale.name not in files:
            stale.unlink()


def load(folder: str | os.PathLike[str], kind: str) -> State:
    index = Path(folder) / f"{kind}.json"
    if not index.is_file():
        raise InputError(f"{folder} is not a saved {kind}: there is no file {index}.")
    damaged = f"The {kind} in {folder} is damaged. Restore it from a copy, or save it again."
    try:
        content = json.loads(index.read_bytes())
        version, checksum = content.pop("version"), content.pop("checksum")
        newer = version > FORMAT_VERSION
        packed = b"" if newer else (index.parent / Path(content["arrays"]).name).read_bytes()
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(damaged) from error
    if newer:
        raise InputError(
            f"The {kind} in {folder} has format version {version}, and this matchwell reads up to "
            f"{FORMAT_VERSION}. Upgrade matchwell."
        )
    if (
        checksum != _digest(json.dumps(content).encode())
        or _digest(packed) not in content["arrays"]
    ):
        raise InputError(damaged)

    def read(name: str) -> bytes:
        file = index.parent / Path(name).name
        if not file.is_file() or _digest(found := file.read_bytes()) not in file.name:
            raise InputError(damaged)
        return found

    def taken_back(node: State) -> object:
        if "$weights" in node:
            return Weights(_safetensors().load(read(node["$weights"])))
        if "$file" in node:
            return Attachment(read(node["$file"]), cast(Any, Path(node["$file"]).suffix))
        return arrays[node["$array"]] if "$array" in node else node

    with np.load(io.BytesIO(packed), allow_pickle=False) as arrays:
        return json.loads(json.dumps(content["state"]), object_hook=taken_back)
