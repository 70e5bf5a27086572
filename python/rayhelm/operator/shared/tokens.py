"""The tokens that one cluster has had, and the copy from which a new operator learns a head's."""

import base64
import math
import secrets
from collections.abc import Iterable
from dataclasses import dataclass

from rayhelm.api import labels
from rayhelm.api.cluster import Cluster
from rayhelm.clients.kube import SECRETS, ApiError, Json
from rayhelm.manifests.identity import Owner
from rayhelm.manifests.secret import token_copy, token_secret
from rayhelm.operator.runtime.api import Api, is_transient
from rayhelm.operator.runtime.redaction import Redactor
from rayhelm.state.faults import Fault
from rayhelm.state.pod import Pod

# With only `get` on Secrets there is no watch, so they are read again this often.
_FRESH_SECONDS = 30

Source = tuple[str, str]
"""A Secret's name, and a key in it."""


@dataclass(frozen=True)
class Reading:
    """What was in the Secret."""

    source: Source
    time: float
    is_lacking: bool = False
    """Our own Secret is not there, and is to be made."""
    fault: Fault | None = None


class Tokens:
    """Outlives the lease: a running head keeps its token whatever becomes of the Secret."""

    def __init__(self) -> None:
        self._known: dict[Source, str] = {}
        self._ever: dict[str, None] = {}
        self._reading: Reading | None = None
        self._recalled: set[str] = set()
        self._next_copy = "", 0.0
        """A head's uid, and when to try again to copy its token."""

    def current(self, cluster: Cluster) -> str | None:
        return self._known.get(cluster.token_secret) if cluster.token_secret else None

    def candidates(self, source: Source | None) -> list[str | None]:
        """What a running head may take, the likeliest first."""
        if source is None:
            return [None]
        return [*filter(None, [self._known.get(source)]), *reversed(self._ever)]

    async def create_secret(self, api: Api, cluster: Cluster, owner: Owner, now: float) -> None:
        manifest = token_secret(owner, self.current(cluster) or secrets.token_hex(32))
        self._take(cluster, await api.create(SECRETS, manifest), now)

    def hide_from(self, redactor: Redactor) -> None:
        for token in self._ever:
            redactor.hide(token, "[token]")

    def expire(self) -> None:
        self._reading = None

    async def read(self, api: Api, cluster: Cluster, now: float) -> Reading | None:
        """Return None with authentication off."""
        source, last = cluster.token_secret, self._reading
        if source is None:
            return None
        is_fresh = last and last.source == source and now - last.time < _FRESH_SECONDS
        if last and is_fresh and not (last.fault or last.is_lacking):
            return last
        return self._take(cluster, await api.get(SECRETS, source[0]), now)

    async def read_and_recall(
        self, api: Api, cluster: Cluster, now: float, heads: Iterable[tuple[Pod, Source, bool]]
    ) -> Reading | None:
        """Each head comes with whether it has refused a token. None where it is not known."""
        try:
            reading = await self.read(api, cluster, now)
            for head, source, has_refused in heads:
                if has_refused or source not in self._known:
                    await self._recall(api, head, source)
        except ApiError as error:
            if not is_transient(error):
                return Reading(("", ""), now, fault=Fault("ApiRefused", str(error)))
            if self.current(cluster) is None:
                raise
            return None
        return reading

    def _take(self, cluster: Cluster, secret: Json | None, now: float) -> Reading:
        assert cluster.token_secret
        name, key = source = cluster.token_secret
        token = _token_in(secret, key)
        is_lacking, problem = secret is None and not cluster.spec.auth.existing_secret, None
        if not token and not is_lacking:
            problem = f"No Secret {name} has a token under the key {key}. Make one."
        elif not (token.isascii() and token.isprintable()):
            problem = f"The token in the Secret {name} must be one line of ASCII."
        elif token:
            self._known[source], self._ever[token] = token, None
        fault = Fault("SecretMissing", problem) if problem else None
        self._reading = Reading(source, now, is_lacking, fault)
        return self._reading

    async def _recall(self, api: Api, head: Pod, source: Source) -> None:
        """Learn the head's token from its copy. It stands in for a Secret that has none."""
        if head.uid in self._recalled:
            return
        copy = await api.get(SECRETS, labels.token_copy_name(head.name))
        self._recalled.add(head.uid)
        if token := _token_in(copy, labels.TOKEN_KEY):
            self._known.setdefault(source, token)
            self._ever[token] = None

    def lacks_copy(self, head: Pod, now: float) -> bool:
        uid, due = self._next_copy
        return uid != head.uid or now >= due

    async def copy(self, api: Api, owner: Owner, head: Pod, token: str, now: float) -> None:
        """Store a token that the head has accepted."""
        self._next_copy = head.uid, now + _FRESH_SECONDS
        try:
            await api.create(SECRETS, token_copy(owner, head.name, head.uid, token))
        except ApiError as error:
            if "already exists" not in error.message:
                raise
        self._next_copy = head.uid, math.inf


def _token_in(secret: Json | None, key: str) -> str:
    encoded = ((secret or {}).get("data") or {}).get(key, "")
    return base64.b64decode(encoded).decode("latin-1").strip()
