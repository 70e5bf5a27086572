"""The authority and the key of one cluster with `tls`, as its Secrets hold them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from rayhelm.api.tls import SECRET_KEYS
from rayhelm.certificates import Authority, Files, key_text, new_key, validity

# Ray's processes dial each other there too, and so does a forwarded port.
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class Keyring:
    files: Files
    """Those of the clients, and the authority's key.

    A copy of that key lets a running head get workers after the user has replaced the authority.
    """

    @classmethod
    def new(cls, name: str, seconds: float, now: float, own: Authority | None) -> "Keyring":
        authority = own or Authority.new(f"rayhelm {name}", now, now + seconds)
        key, expires = new_key(), min(now + seconds, authority.expires)
        certificate = authority.certify(key, (), now, expires)
        shared = {"ca.crt": authority.trusted, "tls.crt": certificate, "tls.key": key}
        return cls(shared | {"ca.key": key_text(authority.key)})

    @cached_property
    def authority(self) -> Authority:
        return Authority.among({x: self.files.get(x, b"") for x in ("ca.crt", "ca.key")}, "")

    @cached_property
    def validity(self) -> tuple[float, float]:
        return validity(self.files.get("tls.crt", b""))

    @property
    def for_clients(self) -> Files:
        return {key: self.files[key] for key in SECRET_KEYS.values()}

    def certify(self, hosts: Iterable[str]) -> str:
        """All pods share one key, and all their certificates end together."""
        signed = self.authority.certify(self.files["tls.key"], [*hosts, *_LOOPBACK], *self.validity)
        return signed.decode()

    def why_renew(self, seconds: float, own: Authority | None, now: float) -> str | None:
        """Early, since a head has to fall idle for it."""
        made, expires = self.validity
        if own and own.trusted != self.files["ca.crt"]:
            return "the authority has changed"
        if own and own.expires <= expires and own.expires - made <= seconds:
            return None  # New ones would end no later.
        is_old = now > made + min(seconds, expires - made) / 3
        return "a third of their time has passed" if is_old else None
