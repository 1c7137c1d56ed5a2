"""Replace a file in one step, so that a kill or a full disk never leaves half of one."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from matchwell.errors import InputError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield an empty file beside `path`, which takes its place if the block succeeds."""
    # Renaming onto a symbolic link would replace the link and leave its file stale.
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".matchwell-{secrets.token_hex(6)}{target.suffix}")
    try:
        if target.exists() and not target.is_file():
            raise InputError(f"Cannot write {path}: it is not a regular file. Give a file name.")
        # While it is written, the successor of a private file must be private too.
        temporary.touch(mode=0o600 if target.exists() else 0o666, exist_ok=False)
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Any earlier file is unchanged. "
            "Check that its folder exists, is writable and has room, and that it is not open."
        ) from error
    finally:
        with suppress(OSError):
            temporary.unlink()
