"""Keeps the two Secrets of a cluster with `tls`, and signs its pods' certificates.

Ray's servers read their certificates only as they start. So a renewal outdates the head, and the
Secrets are made anew only while the cluster has no Ray pod.
"""

import math
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from rayhelm.api import labels
from rayhelm.api.cluster import Cluster
from rayhelm.api.times import timestamp
from rayhelm.clients.kube import SECRETS, ApiError, Json, label
from rayhelm.errors import InvalidInput
from rayhelm.manifests.identity import Owner
from rayhelm.manifests.tls import secret_of
from rayhelm.operator.cluster.seen import Certificates
from rayhelm.operator.runtime.api import Api, is_transient
from rayhelm.operator.shared.identity import NO_LIBRARY
from rayhelm.state.faults import Fault

if TYPE_CHECKING:
    from rayhelm.certificates import Authority, Files
    from rayhelm.operator.cluster.keyring import Keyring

# With only `get` on Secrets there is no watch, so they are read again this often.
_FRESH_SECONDS = 30


class CertificateKeeper:
    """Outlives the lease: a running head needs its authority whatever becomes of the Secret."""

    def __init__(self) -> None:
        self._keyring: Keyring | None = None
        self._own: Authority | None = None
        self._stored: dict[str, Json | None] = {}
        self._fault: Fault | None = None
        self._read: tuple[object, float] = None, -math.inf

    def expire(self) -> None:
        self._read = None, -math.inf

    async def look(self, api: Api, cluster: Cluster, has_pods: bool, now: float) -> Certificates:
        """`cluster` is what the head runs, if there is one."""
        if (settings := cluster.tls) is None:
            return Certificates()
        asked, read_at = self._read
        try:
            if asked != (settings, has_pods) or self._fault or now - read_at >= _FRESH_SECONDS:
                await self._read_secrets(api, cluster, has_pods, now)
                self._read = (settings, has_pods), now
        except ImportError:
            return Certificates(fault=Fault("NoCryptography", NO_LIBRARY))
        except ApiError as error:
            if not is_transient(error):
                return Certificates(fault=Fault("ApiRefused", str(error)))
            if not (has_pods and self._keyring):
                raise
        return self._judge(cluster, has_pods, now)

    async def store(self, api: Api, cluster: Cluster, owner: Owner, anew: bool, now: float) -> None:
        """The authority's Secret goes first, since the other can be made again from it."""
        from rayhelm.operator.cluster.keyring import Keyring

        assert cluster.tls
        self.expire()
        if anew:
            self._keyring = Keyring.new(cluster.name, cluster.tls.seconds, now, self._own)
        for name, files in self._unstored(cluster):
            if old := self._stored[name]:
                await api.delete(SECRETS, name, old["metadata"]["uid"], None, None)
            await api.create(SECRETS, secret_of(owner, name, files))

    def certify(self, hosts: Iterable[str]) -> str:
        return self._keyring.certify(hosts) if self._keyring else ""

    async def _read_secrets(self, api: Api, cluster: Cluster, has_pods: bool, now: float) -> None:
        from rayhelm.certificates import Authority, files_in
        from rayhelm.operator.cluster.keyring import Keyring

        assert cluster.tls
        names, own = _names(cluster), cluster.tls.existing_secret
        stored = {name: await api.get(SECRETS, name) for name in names}
        own_files = files_in(await api.get(SECRETS, own)) if own else {}
        self._stored, self._own, self._fault = stored, None, None
        self._keyring = self._keyring if has_pods else None
        with suppress(InvalidInput, ValueError):
            found = Keyring(files_in(stored[names[0]]))
            if found.authority and found.validity and "tls.key" in found.files:
                self._keyring = found
        for name, secret in stored.items():
            if secret and label(secret, labels.MANAGED_BY) != labels.MANAGER:
                said = f"The Secret {name} exists and is not rayhelm's. Give yours another name."
                self._fault = Fault("SecretTaken", said)
        try:
            self._own = Authority.among(own_files, own) if own else None
            if self._own and self._own.expires <= now:
                raise InvalidInput(f"The authority in the Secret {own} has expired. Renew it.")
        except InvalidInput as error:
            # A running head goes on with the copy.
            self._own = None
            self._fault = self._fault if has_pods else Fault("BadAuthority", str(error))

    def _judge(self, cluster: Cluster, has_pods: bool, now: float) -> Certificates:
        assert cluster.tls
        keyring, seconds = self._keyring, cluster.tls.seconds
        if self._fault:
            return Certificates(fault=self._fault)
        if keyring is None and has_pods:
            said = (
                f"The Secret {_names(cluster)[0]} is lost, so no worker gets a certificate until "
                "the head is replaced. Restore it, or delete the head's pod, which ends its work."
            )
            return Certificates(
                renewal="their authority is lost", fault=Fault("SecretMissing", said)
            )
        if keyring is None:
            return Certificates(must_store=True, anew=True)
        is_usable = bool(self._own or not cluster.tls.existing_secret)
        renewal = keyring.why_renew(seconds, self._own, now) if is_usable else None
        if renewal and not has_pods:
            return Certificates(must_store=True, anew=True)
        made, expires = keyring.validity
        cure = "Let it fall idle, or delete the head's pod" if renewal else "Renew your authority"
        end = f"The certificates end at {timestamp(expires)}, and new connections with them."
        ending = Fault("CertificatesEnding", f"{end} {cure}.")
        return Certificates(
            expires,
            renewal,
            must_store=bool(self._unstored(cluster)),
            warning=ending if now > expires - (expires - made) / 3 else None,
            fault=ending if now >= expires else None,
        )

    def _unstored(self, cluster: Cluster) -> list[tuple[str, "Files"]]:
        from rayhelm.certificates import files_in

        assert self._keyring
        wanted = zip(_names(cluster), (self._keyring.files, self._keyring.for_clients), strict=True)
        return [(name, files) for name, files in wanted if files_in(self._stored[name]) != files]


def _names(cluster: Cluster) -> tuple[str, str]:
    return labels.authority_secret_name(cluster.name), labels.tls_secret_name(cluster.name)
