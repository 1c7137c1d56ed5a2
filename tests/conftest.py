import os

import pytest

if os.environ.get("PYTEST_XDIST_WORKER"):
    # Idle threads that spin would take the other worker's core.
    os.environ["OMP_WAIT_POLICY"] = "passive"
    os.environ["OPENBLAS_NUM_THREADS"] = "1"


def pytest_sessionfinish(session):
    """A skipped test fails the run, so that a missing extra or program cannot hide a fault."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if reporter and reporter.stats.get("skipped") and session.exitstatus == pytest.ExitCode.OK:
        reporter.write_line("\nA test was skipped, which counts as a failure.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
