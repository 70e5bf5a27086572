"""Ray's variables for TLS, and the Secrets from which a client of a cluster gets its files."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from rayhelm.api import labels
from rayhelm.api.merge import Json

# Not at run time, since the models would slow each command that only needs the names.
if TYPE_CHECKING:
    from rayhelm.api.cluster import Cluster, ResolvedType

SWITCH = "RAY_USE_TLS"
AUTHORITY, CERTIFICATE, KEY = "RAY_TLS_CA_CERT", "RAY_TLS_SERVER_CERT", "RAY_TLS_SERVER_KEY"
# The keys of the clients' Secret, as cert-manager names them.
SECRET_KEYS = {AUTHORITY: "ca.crt", CERTIFICATE: "tls.crt", KEY: "tls.key"}

SecretKey = tuple[str, str]
"""A Secret's name, and a key in it."""


@dataclass(frozen=True)
class ClientFiles:
    authority: SecretKey
    identity: tuple[SecretKey, SecretKey] | None
    """A certificate and its key. Without them, the authority's Secret must be able to sign one."""

    @property
    def secrets(self) -> list[str]:
        return sorted({name for name, _ in (self.authority, *(self.identity or ()))})


def is_set_by_hand(pod_type: ResolvedType) -> bool:
    return _variables(pod_type).get(SWITCH, "").lower() in ("1", "true")


def is_encrypted(cluster: Cluster) -> bool:
    return cluster.tls is not None or is_set_by_hand(cluster.head)


def client_files(cluster: Cluster) -> ClientFiles | None:
    """None without TLS, or where the head has its authority from no Secret."""
    found: dict[str, SecretKey | None] = {}
    if cluster.tls:
        found = {x: (labels.tls_secret_name(cluster.name), key) for x, key in SECRET_KEYS.items()}
    elif is_set_by_hand(cluster.head):
        paths = _variables(cluster.head)
        found = {x: _mounted_from(cluster.head, paths.get(x, "")) for x in SECRET_KEYS}
    authority, certificate, key = map(found.get, SECRET_KEYS)
    if authority is None:
        return None
    return ClientFiles(authority, (certificate, key) if certificate and key else None)


def _variables(pod_type: ResolvedType) -> dict[str, str]:
    return {each["name"]: each.get("value", "") for each in pod_type.container.get("env", [])}


def _mounted_from(pod_type: ResolvedType, path: str) -> SecretKey | None:
    file, mounts = PurePosixPath(path), pod_type.container.get("volumeMounts", [])
    above = [each for each in mounts if file.is_relative_to(each["mountPath"])]
    if not (mount := max(above, key=lambda each: len(each["mountPath"]), default=None)):
        return None
    inside = str(PurePosixPath(mount.get("subPath", ""), file.relative_to(mount["mountPath"])))
    volumes = (x for x in pod_type.pod["spec"].get("volumes", []) if x["name"] == mount["name"])
    volume: Json = next(volumes, {})
    for source in (volume, *volume.get("projected", {}).get("sources", [])):
        secret = source.get("secret", {})
        keys = {each["path"]: each["key"] for each in secret.get("items", [])} or {inside: inside}
        if (name := secret.get("secretName") or secret.get("name")) and inside in keys:
            return name, keys[inside]
    return None
