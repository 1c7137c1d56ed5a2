"""Run a back end in a process and a folder of its own, and leave neither behind.

AutoGluon and H2O write files, print, change global settings and start processes. Kept apart, all
of that ends with one signal, whether the work finished, failed or was interrupted.
"""

import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from matchwell.errors import InputError
from matchwell.runtime import running, thread_count

# A back end needs time to start and to fit its first model, however small the budget is.
GRACE_SECONDS = 60.0
_Result = TypeVar("_Result")
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def too_little_time(backend: str) -> InputError:
    return InputError(
        f"{backend} finished no model within the time budget. Give it a larger budget, or use "
        "the back end flaml, which starts faster."
    )


def _environment(folder: Path) -> dict[str, str]:
    # A proxy would be sent the requests that are meant for H2O on this machine.
    kept = {name: text for name, text in os.environ.items() if not name.lower().endswith("_proxy")}
    return kept | {
        "no_proxy": "*",
        "DO_NOT_TRACK": "1",
        "TMPDIR": str(folder),
        "MPLCONFIGDIR": str(folder),
        "PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path),
        **dict.fromkeys(_THREAD_VARIABLES, str(thread_count())),
    }


def run_apart(backend: str, work: Callable[[], _Result], seconds: float | None = None) -> _Result:
    """What `work` returns. Its working folder is one that only this user can open."""
    with tempfile.TemporaryDirectory(prefix="matchwell-") as name:
        folder = Path(name)
        with (folder / "task").open("wb") as file:
            pickle.dump((work, thread_count()), file, pickle.HIGHEST_PROTOCOL)
        with (
            (folder / "log").open("wb") as log,
            subprocess.Popen(
                [sys.executable, "-c", f"import {__name__} as worker; worker._serve({name!r})"],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                cwd=folder,
                env=_environment(folder),
                start_new_session=True,
            ) as child,
        ):
            try:
                child.wait(None if seconds is None else max(seconds, 0) + GRACE_SECONDS)
            except subprocess.TimeoutExpired:
                raise too_little_time(backend) from None
            finally:
                with suppress(ProcessLookupError, PermissionError):  # All of them have ended.
                    os.killpg(child.pid, signal.SIGKILL)
                child.wait()
        if child.returncode:
            last_words = (folder / "log").read_text(errors="replace")[-2000:]
            raise RuntimeError(f"{backend} ended with status {child.returncode}:\n{last_words}")
        outcome = pickle.loads((folder / "outcome").read_bytes())
    if isinstance(outcome, InputError):
        raise outcome
    return outcome


def _end_with_parent(folder: Path) -> None:
    """The input closes when the parent dies, even by a signal that it cannot catch."""
    os.read(0, 1)
    shutil.rmtree(folder, ignore_errors=True)
    os.killpg(os.getpid(), signal.SIGKILL)


def _serve(name: str) -> None:
    folder = Path(name)
    threading.Thread(target=_end_with_parent, args=(folder,), daemon=True).start()
    with (folder / "task").open("rb") as file:
        work, threads = pickle.load(file)
    try:
        with running(threads=threads):
            outcome = work()
    except InputError as error:
        outcome = error
    (folder / "outcome").write_bytes(pickle.dumps(outcome))
    os._exit(0)  # The libraries' own tidying is slow, and the parent removes everything.
