import os
import signal
import stat
import subprocess
import sys

import pytest

from matchwell.errors import InputError
from matchwell.tables.writing import replacing

STALLED_WRITER = """
import signal, sys
from matchwell.tables.writing import replacing
signal.signal(signal.SIGINT, signal.default_int_handler)
with replacing(sys.argv[1]) as temporary:
    temporary.write_text("half of the new")
    print("writing", flush=True)
    sys.stdin.read()
"""

# A limit on file size makes writes fail part of the way through, as a full disk does.
CRAMPED_WRITER = """
import resource, sys
import polars as pl
from matchwell.errors import InputError
from matchwell.tables.writing import write_table
frame = pl.DataFrame({"a": pl.int_range(5000, eager=True).hash()})
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
try:
    write_table(frame, sys.argv[1])
except InputError as error:
    print(error)
"""


@pytest.mark.parametrize("kill", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_a_killed_writer_leaves_the_old_file_whole(tmp_path, kill):
    path = tmp_path / "out.csv"
    path.write_text("old")
    command = [sys.executable, "-c", STALLED_WRITER, path]

    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        assert writer.stdout.readline() == b"writing\n"
        writer.send_signal(kill)
        assert writer.wait() == -kill

    assert path.read_text() == "old"
    if kill == signal.SIGINT:
        assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("extension", [".csv", ".parquet", ".xlsx", ".jsonl"])
def test_a_full_disk_leaves_the_old_file_whole(tmp_path, extension):
    path = tmp_path / f"out{extension}"
    path.write_text("old")

    message = subprocess.check_output([sys.executable, "-B", "-c", CRAMPED_WRITER, path], text=True)

    assert f"Cannot write {path}" in message
    assert "File too large" in message
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_link_is_followed_and_permissions_are_kept(tmp_path):
    real, link = tmp_path / "real.csv", tmp_path / "link.csv"
    real.write_text("old")
    real.chmod(0o640)
    link.symlink_to(real)

    with replacing(link) as temporary:
        temporary.write_text("new")

    assert link.is_symlink()
    assert (real.read_text(), stat.S_IMODE(real.stat().st_mode)) == ("new", 0o640)


def test_a_new_file_gets_the_usual_permissions(tmp_path):
    (tmp_path / "usual").touch()

    with replacing(tmp_path / "new") as temporary:
        temporary.write_text("new")

    assert (tmp_path / "new").stat().st_mode == (tmp_path / "usual").stat().st_mode


@pytest.mark.parametrize(("name", "cause"), [("pipe", "not a regular"), ("gone/a", "No such")])
def test_only_files_in_real_folders_are_replaced(tmp_path, name, cause):
    os.mkfifo(tmp_path / "pipe")

    with pytest.raises(InputError, match=cause), replacing(tmp_path / name):
        pass
