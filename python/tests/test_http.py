"""Certificates, proxies, outages and changing files, with servers that run on loopback.

A name such as mirror.test is only ever given to a proxy of ours, so nothing looks it up.
"""

import os
import select
import signal
import socket
import ssl
import subprocess
import time
from http.server import BaseHTTPRequestHandler

import pytest
from command import Shell
from mirror import INDEX, Loopback, Mirror, publish
from rasters import Db
from test_alphaearth import BOX, SMALL, fetch


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("published")
    publish(folder)
    return folder


@pytest.fixture(scope="module")
def rows(folder, tmp_path_factory):
    """What the small request gives when it is read from disk."""
    return imported(Db(tmp_path_factory.mktemp("from_disk")), folder)


def imported(db, source):
    db.run(fetch(source, SMALL + " REPLACE"))
    return db.run("SELECT lon, lat, embedding FROM t")


@pytest.fixture
def db(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith("SSL_CERT"):
            monkeypatch.delenv(name)
    return Db(tmp_path)


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    """The certificate of an authority of our own, which has signed server.pem beside it."""
    folder = tmp_path_factory.mktemp("certificates")
    request = "openssl req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    (folder / "trusted").mkdir()
    of_authority = "-subj /CN=authority -keyout authority.key -out trusted/authority.pem"
    of_server = (
        "-subj /CN=server -keyout server.key -out server.pem"
        " -CA trusted/authority.pem -CAkey authority.key -addext basicConstraints=CA:FALSE"
        " -addext subjectAltName=IP:127.0.0.1,DNS:mirror.test"
    )
    for arguments in [of_authority, of_server]:
        subprocess.run(f"{request} {arguments}".split(), cwd=folder, check=True)
    return folder / "trusted" / "authority.pem"


@pytest.fixture
def plain(folder):
    with Mirror(folder) as server:
        yield server


@pytest.fixture
def secure(folder, authority):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(authority.parents[1] / "server.pem", authority.parents[1] / "server.key")
    with Mirror(folder, tls) as server:
        yield server


class ProxyHandler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_CONNECT(self):
        self.server.methods.append("CONNECT")
        self.send_response(self.server.status)
        self.end_headers()
        if self.server.status == 200:
            self.relay(b"")

    def do_GET(self):
        self.server.methods.append("GET")
        self.relay(f"GET {self.path} HTTP/1.1\r\nRange: {self.headers['Range']}\r\n\r\n".encode())

    def relay(self, opening):
        with socket.create_connection(self.server.target.server_address) as target:
            target.sendall(opening)
            other_end = {self.connection: target, target: self.connection}
            while True:
                ready = select.select(list(other_end), [], [])[0][0]
                if not (data := ready.recv(1 << 16)):
                    return
                other_end[ready].sendall(data)


class SocksHandler(ProxyHandler):
    def handle(self):
        """RFC 1928, without a password, for a host that is given by name."""
        _, methods = self.rfile.read(2)
        self.rfile.read(methods)
        self.wfile.write(bytes([5, 0]))

        *_, length = self.rfile.read(5)
        self.rfile.read(length + 2)
        self.wfile.write(bytes([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]))
        self.server.methods.append("SOCKS")
        self.relay(b"")


class Proxy(Loopback):
    """Sends everything to one mirror, whatever host is asked for."""

    def __init__(self, target):
        super().__init__(ProxyHandler)
        self.target = target
        self.methods = []
        self.status = 200
        self.url = f"http://127.0.0.1:{self.server_port}"


@pytest.fixture
def proxies(db, plain, secure, authority, monkeypatch):
    """A proxy for each of three variables. The first leads to `plain`, the others to `secure`."""
    monkeypatch.setenv("SSL_CERT_FILE", str(authority))
    with Proxy(plain) as for_http, Proxy(secure) as for_https, Proxy(secure) as for_all:
        proxies = {"http_proxy": for_http, "https_proxy": for_https, "all_proxy": for_all}
        for name, proxy in proxies.items():
            monkeypatch.setenv(name, proxy.url)
        yield proxies


def used(proxies):
    return {name for name, proxy in proxies.items() if proxy.methods}


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "SSL_CERT_DIR"])
def test_an_authority_of_the_systems_is_trusted(db, secure, authority, rows, monkeypatch, variable):
    monkeypatch.setenv(variable, str(authority if "FILE" in variable else authority.parent))
    assert imported(db, secure) == rows


def test_an_unknown_authority_fails_at_once(db, secure, monkeypatch):
    db.fails(fetch(secure, SMALL), "certificate", "UnknownIssuer", "SSL_CERT_FILE")
    assert (secure.connections, secure.requests) == (1, [])

    monkeypatch.setenv("SSL_CERT_FILE", str(db.folder / "mistyped.pem"))
    db.fails(fetch(secure, SMALL), "certificate", "mistyped.pem")


def test_a_certificate_for_another_name_fails_at_once(db, secure, proxies):
    db.fails(fetch("https://other.test/annual", SMALL), "not valid for name")
    assert (secure.connections, secure.requests) == (1, [])


def test_a_language_model_has_the_same_trust(db, folder, secure, authority, monkeypatch):
    db.run(fetch(folder, SMALL))
    monkeypatch.setenv("LANDQL_LLM_URL", secure.url)
    monkeypatch.setenv("LANDQL_LLM_MODEL", "m")
    ask = "ASK 'What is at lat 43.7033, lon -72.0028?' FROM t"
    db.run(ask)
    assert "UnknownIssuer" in db.notes
    assert secure.connections == 1

    # The mirror is no model, so being told so is as far as a request can get.
    monkeypatch.setenv("SSL_CERT_FILE", str(authority))
    db.run(ask)
    assert "answered 501" in db.notes


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_the_scheme_picks_the_proxy(db, proxies, rows, scheme):
    assert imported(db, f"{scheme}://mirror.test/annual") == rows
    assert used(proxies) == {f"{scheme}_proxy"}


def test_all_proxy_serves_a_scheme_that_has_none(db, proxies, rows, monkeypatch):
    monkeypatch.delenv("https_proxy")
    assert imported(db, "https://mirror.test/annual") == rows
    assert used(proxies) == {"all_proxy"}


def test_a_proxy_may_speak_socks(db, proxies, rows, monkeypatch):
    proxy = proxies["https_proxy"]
    proxy.RequestHandlerClass = SocksHandler
    monkeypatch.setenv("https_proxy", proxy.url.replace("http", "socks5h"))
    assert imported(db, "https://mirror.test/annual") == rows
    assert set(proxy.methods) == {"SOCKS"}


def test_this_machine_is_reached_directly_and_a_redirect_picks_again(db, plain, proxies, rows):
    plain.redirect = "https://mirror.test"
    assert imported(db, plain) == rows
    assert used(proxies) == {"https_proxy"}


def test_a_proxy_that_wants_a_password_is_asked_once(db, proxies):
    proxies["https_proxy"].status = 407
    db.fails(fetch("https://mirror.test/annual", SMALL), "407", "password")
    assert proxies["https_proxy"].methods == ["CONNECT"]


def test_a_circle_of_redirects_ends(db, plain):
    plain.redirect = plain.url.removesuffix("/annual")
    db.fails(fetch(plain, SMALL), "redirects too many times")


def is_tile(first):
    """Headers are read in pages of 32 KiB."""
    return first % 32768 != 0


def test_a_server_that_has_never_served_is_soon_given_up_on(db, plain):
    plain.fault = lambda *_: "drop"
    db.fails(fetch(plain, SMALL), INDEX, "after 5 attempts")
    assert len(plain.requests) == 5


def test_a_server_that_has_served_is_waited_for_longer(db, plain, rows):
    # The first request for a file's header fails five times.
    plain.fault = lambda _name, _first, number: 503 if 1 <= number <= 5 else None
    db.run(fetch(plain, SMALL))
    assert db.notes.count("503 Service Unavailable; waiting and trying again") == 1
    assert db.run("SELECT lon, lat, embedding FROM t") == rows


@pytest.mark.parametrize("fault", [503, "silence"])
def test_ctrl_c_ends_a_wait(db, plain, fault):
    plain.retry_after = 200
    plain.fault = lambda _name, first, _number: fault if is_tile(first) else None
    command = [Shell.command, "db", "-c", fetch(plain, SMALL, options=", cache = 'cache'")]

    with subprocess.Popen(command, cwd=db.folder) as process:
        while not any(is_tile(first) for _, first, _ in plain.requests):
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        # That is less than either wait would take.
        assert process.wait(timeout=20) == 130
    assert not (db.folder / "db").exists()


MONDAY = "Mon, 01 Jan 2024 00:00:00 GMT"
TUESDAY = "Tue, 02 Jan 2024 00:00:00 GMT"


@pytest.mark.parametrize(
    ("before", "after", "fault"),
    [
        ({"ETag": '"1"'}, {"ETag": '"2"'}, None),
        ({"ETag": 'W/"1"'}, {"ETag": 'W/"2"'}, None),
        ({"Last-Modified": MONDAY}, {"Last-Modified": TUESDAY}, None),
        ({}, {}, "grown"),
        ({}, {}, 416),
    ],
)
def test_a_file_that_changes_between_ranges_imports_nothing(db, plain, rows, before, after, fault):
    assert imported(db, plain) == rows
    plain.validators = lambda _name, first: after if is_tile(first) else before
    plain.fault = lambda _name, first, _number: fault if is_tile(first) else None
    db.fails(fetch(plain, BOX + " REPLACE"), ".tiff", "changed on the server")
    assert db.run("SELECT lon, lat, embedding FROM t") == rows


def test_copies_of_a_file_with_one_tag_are_the_same_file(db, plain, rows):
    def validators(name, first):
        if is_tile(first):
            return {"ETag": f'W/"{name}"', "Last-Modified": TUESDAY}
        return {"ETag": f'"{name}"', "Last-Modified": MONDAY}

    plain.validators = validators
    assert imported(db, plain) == rows
