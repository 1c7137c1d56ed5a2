"""Serve the labelling page on the loopback interface."""

import os
import secrets
import socket
from collections.abc import Callable
from contextlib import suppress

import uvicorn

from matchwell.api.reviewing import Review
from matchwell.errors import InputError
from matchwell.web.app import labelling_app

_LOOPBACK = "127.0.0.1"


def listen(port: int) -> socket.socket:
    """Port 0 is any free one."""
    try:
        listener = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}. "
            "Choose another with --port, or leave it out."
        ) from error
    # Otherwise the body of each reply waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(review: Review, listener: socket.socket, goal: int, ready: Callable[[str], None]) -> None:
    """Until Ctrl-C. `ready` is told the page's address, which holds its secret token."""
    token = secrets.token_urlsafe(24)
    config = uvicorn.Config(
        labelling_app(review, token, goal),
        log_level="warning",
        access_log=False,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
    )
    with suppress(KeyboardInterrupt):
        ready(f"http://{_LOOPBACK}:{listener.getsockname()[1]}/{token}/")
        uvicorn.Server(config).run([listener])
