import json
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import pytest

import matchwell
from matchwell.web.server import listen

EXAMPLE = Path(matchwell.__file__).parent / "example"
TABLES = EXAMPLE / "left.csv", EXAMPLE / "right.csv"


class Client:
    def __init__(self, server, labels):
        self.server, self.labels, self.address = server, labels, urlsplit(server.address)

    def send(self, method, path, **headers):
        connection = HTTPConnection(self.address.netloc, timeout=60)
        path = path if path.startswith("/") else self.address.path + path
        headers = {"Origin": f"http://{self.address.netloc}"} | headers
        connection.request(method, path, headers={k: v for k, v in headers.items() if v})
        reply = connection.getresponse()
        body = reply.read().decode()
        connection.close()
        return reply, body

    def answer_path(self):
        ticket = json.loads(self.send("GET", "state")[1])["ticket"]
        return f"act/no?{urlencode({'ticket': ticket})}"

    def saved(self):
        return self.labels.read_text().splitlines()[1:] if self.labels.exists() else []


@pytest.fixture(scope="module")
def client(serve, tmp_path_factory):
    labels = tmp_path_factory.mktemp("answers") / "labels.csv"
    return Client(serve(*TABLES, "--labels", labels), labels)


@pytest.mark.parametrize("path", ["/", "/state", "/wrong/state", "/%C3%A9/state", "//state"])
def test_nothing_is_served_without_the_token(client, path):
    reply, body = client.send("GET", path)

    assert reply.status == 403
    assert client.address.path.strip("/") not in body


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "site.invalid", "Origin": "http://site.invalid"},
        {"Host": "localhost.site.invalid", "Origin": "http://localhost.site.invalid"},
        {"Origin": "http://site.invalid"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
)
def test_other_hosts_and_origins_can_neither_read_nor_answer(client, headers):
    before = client.saved()

    assert client.send("GET", "state", **headers)[0].status == 403
    assert client.send("POST", client.answer_path(), **headers)[0].status == 403
    assert client.saved() == before


def test_an_answer_needs_an_origin_a_post_and_a_known_action(client):
    before, path = client.saved(), client.answer_path()

    assert client.send("POST", path, Origin=None)[0].status == 403
    assert client.send("GET", path)[0].status == 405
    assert client.send("POST", path.replace("act/no", "act/maybe"))[0].status == 400
    assert client.send("POST", "act/no")[0].status == 400
    assert client.saved() == before


def test_a_forwarded_port_gets_the_page_with_a_strict_policy(client):
    reply, _ = client.send("GET", "", Host="localhost:9", Origin=None)

    assert reply.status == 200
    policy = reply.headers["Content-Security-Policy"].replace(";", "").split()
    assert policy[:2] == ["default-src", "'none'"]
    assert {word for word in policy if not word[0].isalpha() or ":" in word} == {"'none'", "'self'"}


def test_an_answer_sent_many_times_at_once_counts_once(client):
    before, path = client.saved(), client.answer_path()

    with ThreadPoolExecutor(4) as pool:
        statuses = pool.map(lambda _: client.send("POST", path)[0].status, range(4))

    assert sorted(statuses) == [200, 409, 409, 409]
    assert len(client.saved()) == len(before) + 1


def test_an_answer_that_cannot_be_saved_is_asked_again(client):
    path, folder = client.answer_path(), client.labels.parent
    moved = folder.rename(folder.with_name("moved"))
    try:
        reply, body = client.send("POST", path)
    finally:
        moved.rename(folder)

    assert reply.status == 500
    assert "not saved" in json.loads(body)["notice"]
    assert client.answer_path() == path


def test_ctrl_c_ends_with_a_summary(serve, tmp_path):
    own = Client(serve(*TABLES, "--labels", tmp_path / "a.csv", "--lost"), tmp_path / "a.csv")
    own.send("POST", own.answer_path())

    own.server.process.send_signal(signal.SIGINT)

    assert own.server.process.wait(60) == 0
    assert "Answered 1, of which 0 match" in own.server.process.stderr.read()


def test_it_listens_on_loopback_and_names_a_port_in_use():
    with listen(0) as taken:
        host, port = taken.getsockname()
        assert (taken.family, host) == (socket.AF_INET, "127.0.0.1")
        with pytest.raises(matchwell.InputError, match=f"port {port}.*--port"):
            listen(port)
