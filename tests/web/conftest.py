import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass

import pytest
from selenium import webdriver

_QUIET = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage"),
]


def _program(name):
    # Given no path, Selenium would download one.
    return shutil.which(name) or pytest.fail(
        f"{name} is not on the PATH. On Debian: apt-get install chromium chromium-driver"
    )


def start_browser():
    options = webdriver.ChromeOptions()
    options.binary_location = _program("chromium")
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in [*_QUIET, "--window-size=1200,800", *(["--no-sandbox"] if is_root else [])]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(options, webdriver.ChromeService(_program("chromedriver")))


@pytest.fixture(scope="session")
def chromium():
    with start_browser() as driver:
        yield driver


@pytest.fixture
def browser(chromium):
    chromium.get("about:blank")
    chromium.get_log("browser")
    return chromium


@dataclass
class Server:
    process: subprocess.Popen
    address: str


@pytest.fixture(scope="module")
def serve():
    """Starts `matchwell label` as a user would, and waits for its address."""
    started = []

    def start(*arguments):
        command = [sys.executable, "-m", "matchwell", "label", "--no-browser", *arguments]
        started.append(process := subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        said = ""
        for line in process.stderr:
            if found := re.search(r"http://\S+", line):
                return Server(process, found[0])
            said += line
        pytest.fail(f"The server did not start: {said}")

    yield start
    for process in started:
        process.kill()
        process.communicate()
