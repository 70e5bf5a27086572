"""Kubeconfigs that kubectl takes, against stand-ins on loopback for the server and its proxies."""

import base64
import contextlib
import hashlib
import json
import select
import socket
import socketserver
import ssl
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from rayhelm.clients.kube import PODS, Kube
from rayhelm.clients.kube.forward import open_tunnel
from rayhelm.errors import RayhelmError
from support.shell import run

NAME = "api.invalid"  # only the proxies know it
EXEC_API = "client.authentication.k8s.io/v1"
NO_KEY_IDENTIFIERS = "subjectKeyIdentifier=none\nauthorityKeyIdentifier=none\n"


class Api(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        certified = "certificate" if self.connection.getpeercert() else None
        caller = self.headers["Authorization"] or certified
        self.server.callers.append(caller)
        if key := self.headers["Sec-WebSocket-Key"]:
            proof = hashlib.sha1(f"{key}258EAFA5-E914-47DA-95CA-C5AB0DC85B11".encode()).digest()
            headers = {"Upgrade": "websocket", "Connection": "Upgrade"}
            self.answer(101, headers | {"Sec-WebSocket-Accept": base64.b64encode(proof).decode()})
            # Each of the two channels first names its port.
            self.wfile.write(b"\x82\x03\x00\x50\x00\x82\x03\x01\x50\x00\x82\x06\x00hello")
            self.rfile.read(1)  # until the client ends
            self.close_connection = True
            return
        denial = 'pods is forbidden: User "system:anonymous" cannot get resource "pods"'
        body = json.dumps({"kind": "Pod"} if caller else {"message": denial}).encode()
        self.answer(200 if caller else 403, {"Content-Length": len(body)})
        self.wfile.write(body)

    def answer(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


class Proxy(socketserver.StreamRequestHandler):
    """Speaks SOCKS5 and HTTP's CONNECT, and leads to the test's server whatever is asked for."""

    def handle(self):
        self.server.asked.append(self.socks() if self.rfile.peek(1)[0] == 5 else self.connect())
        with socket.create_connection(self.server.upstream) as upstream:
            other = {upstream: self.request, self.request: upstream}
            with contextlib.suppress(OSError):
                while data := (source := select.select(list(other), [], [])[0][0]).recv(1 << 16):
                    other[source].sendall(data)

    def counted(self):
        return self.rfile.read(self.rfile.read(1)[0])

    def socks(self):
        self.rfile.read(1)
        login = None
        if 2 in self.counted():
            self.wfile.write(b"\x05\x02")
            self.rfile.read(1)
            login = (self.counted() + b":" + self.counted()).decode()
            self.wfile.write(b"\x01\x00")
        else:
            self.wfile.write(b"\x05\x00")
        assert self.rfile.read(4)[3] == 3, "The client resolved the name itself."
        host, _ = self.counted(), self.rfile.read(2)
        self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
        return host.decode(), login

    def connect(self):
        first, *headers = [line.decode().split() for line in iter(self.rfile.readline, b"\r\n")]
        logins = [words[2] for words in headers if words[0].lower() == "proxy-authorization:"]
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        return first[1].split(":")[0], base64.b64decode(logins[0]).decode() if logins else None


@contextlib.contextmanager
def serving(server):
    server.daemon_threads = True
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    with server:
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    """As older EKS and GKE clusters have them, with no key identifiers."""
    folder = tmp_path_factory.mktemp("certificates")
    authority = "basicConstraints=critical,CA:TRUE\nkeyUsage=keyCertSign"
    for name, extensions, signer in [
        ("ca", authority, ["-signkey", "ca.key"]),
        ("stranger", authority, ["-signkey", "stranger.key"]),
        ("leaf", f"subjectAltName=DNS:{NAME},IP:127.0.0.1", ["-CA", "ca.crt", "-CAkey", "ca.key"]),
    ]:
        (folder / "extensions").write_text(NO_KEY_IDENTIFIERS + extensions)
        key = ["-newkey", "rsa:2048", "-nodes", "-keyout", f"{name}.key"]
        request = run("openssl", "req", "-new", *key, "-subj", f"/CN={name}", cwd=folder).stdout
        sign = ["-req", "-extfile", "extensions", "-set_serial", "1", "-out", f"{name}.crt"]
        run("openssl", "x509", *sign, *signer, input=request, cwd=folder)
    return folder


@pytest.fixture
def api(certificates):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificates / "leaf.crt", certificates / "leaf.key")
    tls.load_verify_locations(certificates / "ca.crt")
    tls.verify_mode = ssl.CERT_OPTIONAL
    server = ThreadingHTTPServer(("127.0.0.1", 0), Api)
    server.socket, server.callers = tls.wrap_socket(server.socket, server_side=True), []
    with serving(server):
        yield server


@pytest.fixture
def proxy(api):
    with serving(socketserver.ThreadingTCPServer(("127.0.0.1", 0), Proxy)) as server:
        server.upstream, server.asked = api.server_address, []
        server.address = f"127.0.0.1:{server.server_address[1]}"
        yield server


@pytest.fixture
def connect(api, certificates, tmp_path, monkeypatch):
    for name in ("https_proxy", "http_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)

    def connect(cluster=None, user=None):
        usual = {
            "server": f"https://127.0.0.1:{api.server_port}",
            "certificate-authority": str(certificates / "ca.crt"),
        }
        config = {
            "current-context": "a",
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
            "clusters": [{"name": "a", "cluster": usual | (cluster or {})}],
            "users": [{"name": "a", "user": {"token": "t"} if user is None else user}],
        }
        (tmp_path / "config").write_text(json.dumps(config))
        return Kube.connect(kubeconfig=str(tmp_path / "config"))

    return connect


def call_and_forward(kube):
    assert kube.get(PODS, "default", "head") == {"kind": "Pod"}
    with contextlib.closing(open_tunnel(kube, "default", "head", 80)) as tunnel:
        assert tunnel.recv(5) == b"hello"


def plugin(code):
    return {"exec": {"apiVersion": EXEC_API, "command": sys.executable, "args": ["-c", code]}}


def printing(**status):
    answer = {"apiVersion": EXEC_API, "kind": "ExecCredential", "status": status}
    return f"print({json.dumps(answer)!r})"


def test_certificates_need_no_key_identifiers(connect, api, certificates, monkeypatch):
    lenient = ssl.create_default_context

    def as_in_python_3_13(**options):
        context = lenient(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    strict = as_in_python_3_13(cafile=certificates / "ca.crt")
    with (
        socket.create_connection(api.server_address) as plain,
        pytest.raises(ssl.SSLCertVerificationError, match="Key Identifier"),
    ):
        strict.wrap_socket(plain, server_hostname=NAME)
    monkeypatch.setattr(ssl, "create_default_context", as_in_python_3_13)
    call_and_forward(connect())


def test_the_server_is_still_verified_unless_the_kubeconfig_says_not_to(connect, certificates):
    stranger = {"certificate-authority": str(certificates / "stranger.crt")}
    for wrong in (stranger, {"tls-server-name": "other.invalid"}):
        with pytest.raises(RayhelmError, match="certificate verify failed"):
            connect(wrong).get(PODS, "default", "head")
        with pytest.raises(RayhelmError, match="certificate verify failed"):
            open_tunnel(connect(wrong), "default", "head", 80)
        call_and_forward(connect(wrong | {"insecure-skip-tls-verify": True}))


@pytest.mark.parametrize("scheme", ["socks5", "http"])
@pytest.mark.parametrize(("written", "login"), [("", None), ("me:p%40ss@", "me:p@ss")])
def test_calls_and_tunnels_go_through_the_proxy(
    connect, proxy, monkeypatch, scheme, written, login
):
    monkeypatch.setenv("NO_PROXY", "*")  # which kubectl does not apply to proxy-url
    url = f"{scheme}://{written}{proxy.address}"
    call_and_forward(connect({"server": f"https://{NAME}", "proxy-url": url}))
    assert proxy.asked == [(NAME, login)] * 2


def test_the_environments_proxy_serves_all_but_its_exceptions(connect, proxy, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", f"socks5://{proxy.address}")
    monkeypatch.setenv("NO_PROXY", "127.0.0.0/8")
    call_and_forward(connect())
    assert proxy.asked == []
    call_and_forward(connect({"server": f"https://{NAME}"}))
    assert proxy.asked == [(NAME, None)] * 2


def test_a_proxy_that_is_wrong_or_down_is_one_line_without_its_password(connect):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"me:hunter2@127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(RayhelmError, match="proxy-url is not usable") as wrong:
            connect({"proxy-url": f"ftp://{address}"})
        kube = connect({"proxy-url": f"socks5://{address}"})
        with pytest.raises(RayhelmError, match=r"through the proxy .* Connection refused") as down:
            kube.get(PODS, "default", "head")
        with pytest.raises(RayhelmError, match=r"through the proxy .* Connection refused"):
            open_tunnel(kube, "default", "head", 80)
    assert "hunter2" not in f"{wrong.value}{down.value}"


@pytest.mark.parametrize(
    ("user", "expected"),
    [
        (plugin("import sys; sys.exit('SSO session\\nexpired')"), "SSO session expired. Log in"),
        (plugin("print('Please log in')"), "failed: failed to decode"),
        (plugin(printing()), "gave neither a token nor a certificate"),
        (plugin(printing(clientCertificateData="x")), "gave neither a token nor a certificate"),
        (
            {"exec": {"apiVersion": EXEC_API, "command": "./absent", "installHint": "Get\nit."}},
            r"plugin \./absent is not installed\. Get it\.",
        ),
    ],
)
def test_a_failed_plugin_stops_the_command(connect, api, user, expected):
    with pytest.raises(RayhelmError, match=expected):
        connect(user=user).get(PODS, "default", "head")
    assert api.callers == []


def test_a_plugin_that_fails_at_a_terminal_stops_the_command(connect, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setattr(sys, "stdin", None)
    with pytest.raises(RayhelmError, match=r"credential plugin \S+ failed\. Log in"):
        connect(user=plugin("raise SystemExit(1)"))


def test_a_plugin_gives_a_token_or_a_certificate_and_yields_to_one(connect, api, certificates):
    pair = {
        "clientCertificateData": (certificates / "leaf.crt").read_text(),
        "clientKeyData": (certificates / "leaf.key").read_text(),
    }
    own = {
        "client-certificate": str(certificates / "leaf.crt"),
        "client-key": str(certificates / "leaf.key"),
    }
    for user in (plugin(printing(token="new")), plugin(printing(**pair)), plugin("1/0") | own):
        call_and_forward(connect(user=user))
    assert api.callers == ["Bearer new"] * 2 + ["certificate"] * 4


def test_a_plugin_that_fails_on_a_refresh_stops_the_call(connect, tmp_path):
    expired = printing(token="old", expirationTimestamp="2000-01-01T00:00:00Z")
    (tmp_path / "session").touch()
    kube = connect(user=plugin(f"open('session'); {expired}"))
    assert kube.get(PODS, "default", "head")
    (tmp_path / "session").unlink()
    with pytest.raises(RayhelmError, match="credential plugin"):
        kube.get(PODS, "default", "head")


def test_a_user_without_credentials_is_not_told_to_ask_for_rights(connect):
    with pytest.raises(RayhelmError, match="got no credentials"):
        connect(user={}).get(PODS, "default", "head")
