"""Finds the API server and the credentials for it, in kubectl's order."""

import os
import ssl
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from rayhelm.errors import UserError

_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


@dataclass(frozen=True)
class Credentials:
    host: str
    namespace: str
    tls: ssl.SSLContext
    authorization: Callable[[], dict[str, str]]
    """Gives the headers that say who calls, and refreshes a token when it is due."""
    context: str | None = None
    server_name: str | None = None
    proxy: str | None = None
    configuration: Any = None
    """A kubeconfig as the `kubernetes` package has it."""

    @property
    def route(self) -> str:
        """For messages, so without the proxy's password."""
        if self.proxy is None:
            return self.host
        return f"{self.host} through the proxy {urlsplit(self.proxy).netloc.rpartition('@')[2]}"


def load(context: str | None, kubeconfig: str | None) -> Credentials:
    """Reads the kubeconfig files or, in a pod that has none, the ServiceAccount."""
    paths = kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
    present = [path for path in paths.split(os.pathsep) if path and _exists(path)]
    if present:
        # Only here, because the stock Ray image has no `kubernetes` package.
        from rayhelm.clients.kube.kubeconfig import read

        return read(paths, context)
    if context is None and "KUBERNETES_SERVICE_HOST" in os.environ:
        try:
            return _of_this_pod()
        except OSError as error:
            raise UserError(
                f"Cannot use this pod's ServiceAccount in {_ACCOUNT}: {error}"
            ) from error
    raise UserError(f"There is no kubeconfig at {paths}. Set KUBECONFIG to your cluster's.")


def _exists(path: str) -> bool:
    # Unlike pathlib's, these do not raise when the home is closed or unknown, as for any UID.
    return os.path.exists(os.path.expanduser(path))  # noqa: PTH110, PTH111


def _of_this_pod() -> Credentials:
    address = os.environ["KUBERNETES_SERVICE_HOST"]
    port = os.environ.get("KUBERNETES_SERVICE_PORT", "443")

    def authorization() -> dict[str, str]:
        # The kubelet replaces the file before its token expires.
        return {"authorization": f"Bearer {(_ACCOUNT / 'token').read_text().strip()}"}

    return Credentials(
        host=f"https://[{address}]:{port}" if ":" in address else f"https://{address}:{port}",
        namespace=(_ACCOUNT / "namespace").read_text().strip(),
        tls=trusting(str(_ACCOUNT / "ca.crt")),
        authorization=authorization,
    )


def trusting(authority: str | None) -> ssl.SSLContext:
    """Verifies as kubectl does, against a file of certificates or else the system's."""
    context = ssl.create_default_context(cafile=authority)
    # Python 3.13 would refuse the certificates of older clusters, which lack key identifiers.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return context
