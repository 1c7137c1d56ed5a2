"""Nothing outlives a back end, and nobody else can use H2O's server."""

import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import psutil
import pytest

from matchwell.errors import InputError
from matchwell.matching.automl import worker
from matchwell.matching.automl.worker import run_apart
from matchwell.runtime import running
from tests.automl import work

pytestmark = pytest.mark.usefixtures("untouched")


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_stopping_the_caller_stops_everything(stop, tmp_path, untouched):
    note = tmp_path / "pids"
    script = f"from tests.automl import work; work.call({str(note)!r})"
    root = Path(__file__).parents[2]
    with subprocess.Popen(
        [sys.executable, "-c", script], cwd=root, stderr=subprocess.PIPE
    ) as caller:
        wait_until(lambda: note.exists() and note.read_text())
        (folder,) = untouched.iterdir()
        assert folder.stat().st_mode & 0o077 == 0
        caller.send_signal(stop)
        assert (b"KeyboardInterrupt" in caller.stderr.read()) == (stop == signal.SIGINT)
    wait_until(lambda: all(has_ended(int(pid)) for pid in note.read_text().split()))


def test_a_back_end_that_ignores_its_budget_is_stopped(monkeypatch):
    monkeypatch.setattr(worker, "GRACE_SECONDS", 0)
    with pytest.raises(InputError, match="larger budget"):
        run_apart("It", partial(time.sleep, 600), 0.1)


def test_a_crash_is_reported_with_its_last_words():
    with pytest.raises(RuntimeError, match=r"(?s)It ended with status 1.*invalid literal"):
        run_apart("It", partial(int, "x"))


def test_h2o_listens_on_one_loopback_port_behind_a_password():
    with running(threads=3):
        seen = run_apart("H2O", work.inspect_server)
    assert seen["sockets"] == [("tcp", "127.0.0.1", seen["port"])]
    assert seen["statuses"] == {"nobody": 401, "wrong password": 401, "owner": 200}
    assert seen["threads"] == 3
    assert "-Dsys.ai.h2o.telemetry.disabled=true" in seen["command"]
    assert seen["password"] not in " ".join(seen["command"])
    wait_until(partial(has_ended, seen["pid"]))
