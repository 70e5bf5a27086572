"""Reads a cluster's token, and makes its Secret again when that is gone."""

import base64
import secrets
import time

from rayhelm.errors import UserError
from rayhelm.kube import SECRETS
from rayhelm.operator.api import Api
from rayhelm.operator.journal import Journal
from rayhelm.pods import Owner, token_secret
from rayhelm.spec.cluster import Cluster

# With only `get` on Secrets there is no watch, so they are read again this often.
_FRESH_SECONDS = 30


class SecretMissingError(UserError):
    pass


class Tokens:
    """Outlives the lease, so that a Secret deleted during an outage comes back the same."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, str], str] = {}
        self._ever: set[str] = set()
        self._read_at: dict[tuple[str, str], float] = {}

    def current(self, cluster: Cluster) -> str | None:
        return self._known.get(cluster.token_secret) if cluster.token_secret else None

    def expire(self) -> None:
        self._read_at.clear()

    def hidden(self, text: str) -> str:
        for token in self._ever:
            text = text.replace(token, "[token]")
        return text

    async def refresh(self, api: Api, journal: Journal, owner: Owner, cluster: Cluster) -> None:
        source = cluster.token_secret
        if not source or time.time() - self._read_at.get(source, 0) < _FRESH_SECONDS:
            return
        name, key = source
        secret = await api.call(api.kube.get, SECRETS, owner.namespace, name)
        if secret is None and not cluster.spec.auth.existing_secret:
            known = self._known.get(source)
            made = token_secret(owner, known or secrets.token_hex(32))
            secret = await api.call(api.kube.create, SECRETS, made)
            if known:
                journal.tell("SecretRestored", f"Put the Secret {name} back, with the same token.")
        encoded = ((secret or {}).get("data") or {}).get(key, "")
        token = base64.b64decode(encoded).decode("latin-1").strip()
        if not token:
            raise SecretMissingError(f"No Secret {name} has a token under the key {key}. Make one.")
        if not (token.isascii() and token.isprintable()):
            raise SecretMissingError(f"The token in the Secret {name} must be one line of ASCII.")
        self._known[source], self._read_at[source] = token, time.time()
        self._ever.add(token)
