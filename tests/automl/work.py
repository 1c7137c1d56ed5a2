"""What the tests run in a worker, which must be able to import it."""

import os
import signal
import socket
import subprocess
from functools import partial
from pathlib import Path

import psutil
import requests

from matchwell.matching.automl.h2o_server import start_server
from matchwell.matching.automl.worker import run_apart


def linger(note):
    Path("litter").touch()
    child = subprocess.Popen(["sleep", "600"])
    Path(note).write_text(f"{os.getpid()} {child.pid}")
    child.wait()


def call(note):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    run_apart("It", partial(linger, note))


def inspect_server():
    url, (user, password) = start_server(Path.cwd())
    (server,) = psutil.Process().children()
    logins = {"nobody": None, "wrong password": (user, "x"), "owner": (user, password)}
    answers = {who: requests.get(f"{url}/3/Cloud", auth=login) for who, login in logins.items()}
    sockets = {
        ("tcp" if each.type == socket.SOCK_STREAM else "udp", *each.laddr)
        for each in server.net_connections()
    }
    return {
        "sockets": sorted(sockets),
        "port": int(url.rpartition(":")[2]),
        "statuses": {who: answer.status_code for who, answer in answers.items()},
        "threads": answers["owner"].json()["nodes"][0]["nthreads"],
        "command": server.cmdline(),
        "password": password,
        "pid": server.pid,
    }
