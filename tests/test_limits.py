"""Beyond a limit the refusal must come before the memory is asked for."""

import subprocess
import sys

from tests.jobs import LEFT

CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (2 * 2**30, 2 * 2**30))
import polars as pl
import matchwell

names = pl.select(name=pl.int_range(20_000).hash().cast(pl.String) + " x", town=pl.lit("York"))
copies = names[[0] * 100_000]
long = pl.DataFrame({"name": ["Ann Lee " * 2_000_000, "Bo Chan"]})
for job in (
    lambda: matchwell.link(copies, copies),
    lambda: matchwell.block(copies),
    lambda: matchwell.block(names, names, k=20_000),
    lambda: matchwell.block(names, names, columns="name,town", rule="same(town)"),
    lambda: len(matchwell.dedupe(long).merge()["name"][0]),
):
    try:
        print(job())
    except matchwell.InputError as error:
        print(str(error).replace("\\n", " "))
"""


def test_limits_hold_under_a_memory_cap(monkeypatch):
    # Each thread's stack and heap count against the cap.
    for pool in ("POLARS_MAX_THREADS", "NUMBA_NUM_THREADS", "OMP_NUM_THREADS"):
        monkeypatch.setenv(pool, "1")
    said = subprocess.check_output([sys.executable, "-c", CAPPED], text=True).splitlines()
    linked, blocked, large_k, loose_rule, long_cell = said
    assert "100,000 identical rows" in linked
    assert "100,000 identical rows" in blocked
    assert "or fewer" in large_k
    assert "over the limit of 100,000,000" in loose_rule
    assert long_cell == "16000000"


def test_a_full_standard_output_is_told_without_a_traceback():
    command = [sys.executable, "-m", "matchwell", "merge", LEFT, "--cluster", "brand"]
    with open("/dev/full", "w") as full:  # noqa: PTH123
        failed = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert failed.stderr.startswith("Error: Cannot write to standard output: No space left")
    assert (failed.returncode, failed.stderr.count("\n")) == (2, 1)
