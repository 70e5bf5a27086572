"""Brings a cluster's client and dashboard ports to this machine."""

import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from rayhelm.api import tls
from rayhelm.api.status import Ports
from rayhelm.clients.dashboard import Dashboard, DashboardError, TokenRefused
from rayhelm.clients.kube.forward import LocalPort
from rayhelm.errors import InvalidInput
from rayhelm.sdk.head import TOKEN_VARIABLE, Head, PortName
from rayhelm.sdk.versions import Local, mismatch


@dataclass(frozen=True)
class Connection:
    address: str
    """For Ray Client."""
    dashboard_url: str
    token: str | None = field(repr=False)
    environment: dict[str, str] = field(repr=False)
    """The variables with which Ray finds the cluster."""

    def merged_into(self, environment: Mapping[str, str]) -> dict[str, str]:
        # With another cluster's TLS settings, Ray could not talk to this one.
        merged = {k: x for k, x in environment.items() if k != tls.SWITCH} | self.environment
        if merged["RAY_AUTH_MODE"] == "disabled":
            # Another cluster's token must not travel to this one, which would also refuse it.
            return {key: x for key, x in merged.items() if not key.startswith(TOKEN_VARIABLE)}
        return merged


@contextmanager
def connected(
    head: Head,
    local: Callable[[], Local | None] = lambda: None,
    client_port: int | None = 0,
    dashboard_port: int | None = 0,
) -> Iterator[Connection]:
    """A port of 0 is any. None is Ray's usual one, or any if that is taken.

    It only warns of a `local` Ray that does not match, since the dashboard works across versions.
    """
    head.dial("dashboard").close()  # A missing right shows now, and not inside the user's program.
    status = head.status()
    if status.ray_version and status.python_version:
        found = local()
        if warning := found and mismatch(found, status.ray_version, status.python_version):
            head.output.warn(warning)
    with ExitStack() as ports:
        dashboard = f"http://{ports.enter_context(forwarded(head, 'dashboard', dashboard_port))}"
        address = f"ray://{ports.enter_context(forwarded(head, 'client', client_port))}"
        auth = head.auth_settings()
        environment = {"RAY_ADDRESS": address, "RAY_API_SERVER_ADDRESS": dashboard, **auth}
        environment |= ports.enter_context(_tls_settings(head))
        connection = Connection(address, dashboard, auth.get(TOKEN_VARIABLE), environment)
        _check_token(head, connection)
        yield connection


@contextmanager
def forwarded(head: Head, name: PortName, asked: int | None = 0) -> Iterator[str]:
    """Gives the local host and port."""
    with closing(_listen(head, name, asked)) as listening:
        yield f"127.0.0.1:{listening.port}"


@contextmanager
def _tls_settings(head: Head) -> Iterator[dict[str, str]]:
    """Ray reads its key from a file, which only this user can read and which goes afterwards."""
    if (identity := head.tls_identity()) is None:
        yield {}
        return
    with tempfile.TemporaryDirectory(prefix="rayhelm-") as folder:
        paths = {name: Path(folder, file) for name, file in tls.SECRET_KEYS.items()}
        for path, content in zip(paths.values(), identity, strict=True):
            path.write_bytes(content)
        yield {tls.SWITCH: "1", **{name: str(path) for name, path in paths.items()}}


def _listen(head: Head, name: PortName, asked: int | None) -> LocalPort:
    listen = partial(LocalPort, dial=partial(head.dial, name), on_error=head.tell)
    if asked is None:
        with suppress(OSError):
            return listen(getattr(Ports(), name))
    try:
        return listen(asked or 0)
    except OSError as error:
        why = os.strerror(error.errno or 0)
        raise InvalidInput(
            f"Cannot listen on port {asked}: {why}. Change --{name}-port."
        ) from error


def _check_token(head: Head, connection: Connection) -> None:
    """Only warns: the user may have the head's token, and need the ports to use it."""
    try:
        Dashboard(connection.dashboard_url, lambda: connection.token).session()
    except DashboardError as error:
        if isinstance(error, TokenRefused):
            head.output.warn(str(error))
