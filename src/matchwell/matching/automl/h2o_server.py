"""Start H2O so that nothing leaves the machine, and nobody else on it gets in."""

import hashlib
import os
import secrets
import shutil
import subprocess
import time
from importlib.util import find_spec
from pathlib import Path

from matchwell.errors import InputError
from matchwell.runtime import thread_count

_LOOPBACK = "127.0.0.1"
_USER = "matchwell"
_INSTALL = (
    "Install Java 17 (on Debian or Ubuntu: sudo apt-get install default-jre-headless), or set "
    "JAVA_HOME to it."
)


def _java() -> str:
    home = os.environ.get("JAVA_HOME")
    found = (home and shutil.which("java", path=Path(home, "bin"))) or shutil.which("java")
    if not found:
        raise InputError(f"H2O needs Java, and none was found. {_INSTALL}")
    return found


def check_java() -> None:
    """macOS has a program called java even where no Java is installed."""
    program = _java()
    if subprocess.run([program, "-XX:-UsePerfData", "-version"], capture_output=True).returncode:
        raise InputError(f"H2O needs Java, and {program} does not run. {_INSTALL}")


def _jar() -> str:
    package = find_spec("h2o")
    assert package and package.origin
    return str(Path(package.origin).parent / "backend" / "bin" / "h2o.jar")


def start_server(folder: Path) -> tuple[str, tuple[str, str]]:
    """The address and login of a new server. Call it in `run_apart`, which also ends the server.

    `h2o.init` is not used: it attaches to any server on its port, and the one that it starts has
    no password and looks for peers by multicast.
    """
    password = secrets.token_hex(16)
    digest = hashlib.md5(password.encode(), usedforsecurity=False).hexdigest()
    (logins := folder / "logins").write_text(f"{_USER}: MD5:{digest}\n")
    # Even with -disable_net, a node multicasts its heartbeat unless it is given a list of peers.
    (peers := folder / "peers").write_text("")
    address, log = folder / "address", folder / "server.log"
    command = [
        _java(),
        *(f"-XX:ActiveProcessorCount={thread_count()}", "-XX:+UseParallelGC", "-XX:-UsePerfData"),
        *(f"-Djava.io.tmpdir={folder}", f"-Duser.home={folder}"),
        "-Djava.net.preferIPv4Stack=true",
        "-Dsys.ai.h2o.telemetry.disabled=true",
        "-Dsys.ai.h2o.automl.algo_parameters.all.enabled=true",
        # XGBoost listens on a port of its own.
        "-Dsys.ai.h2o.ext.core.toggle.XGBoost=false",
        *("-jar", _jar()),
        *("-ip", _LOOPBACK, "-web_ip", _LOOPBACK),
        # H2O counts up from here to a free port, and writes which one it took.
        *("-baseport", str(20_000 + secrets.randbelow(10_000)), "-notify_local", str(address)),
        # The port for other nodes, which takes no password, is not opened.
        *("-disable_net", "-flatfile", str(peers), "-name", secrets.token_hex(8)),
        *("-hash_login", "-login_conf", str(logins), "-user_name", _USER, "-disable_flow"),
        *("-ice_root", str(folder), "-nthreads", str(thread_count()), "-log_level", "WARN"),
        "-allow_unsupported_java",
    ]
    with log.open("wb") as output:
        server = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    while not (address.exists() and (found := address.read_text().strip())):
        if server.poll() is not None:
            said = log.read_text(errors="replace").strip()[-500:]
            raise InputError(f"H2O did not start under {command[0]}. {_INSTALL} It said: {said}")
        time.sleep(0.05)
    return f"http://{found}", (_USER, password)


def connect() -> None:
    """Point this process's h2o client at a new server in the working folder."""
    url, login = start_server(Path.cwd())
    import h2o
    from h2o.utils.progressbar import ProgressBar

    # The client would otherwise notice the end of a job up to 5 s late.
    ProgressBar.MAX_PROGRESS_CHECK_INTERVAL = 0.3
    h2o.connect(url=url, auth=login, verbose=False, telemetry=False)
