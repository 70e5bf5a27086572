"""Where the API server is, and how to be trusted by it."""

import ssl
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit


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


def trusting(authority: str | None) -> ssl.SSLContext:
    """Verifies as kubectl does, against a file of certificates or else the system's."""
    context = ssl.create_default_context(cafile=authority)
    # Python 3.13 would refuse the certificates of older clusters, which lack key identifiers.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return context
