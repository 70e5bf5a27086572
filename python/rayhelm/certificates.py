"""Authorities and the certificates that they sign. All is in PEM, and times are in seconds.

Import it only for a cluster with TLS, since an operator's image need not have `cryptography`.
"""

import ipaddress
from base64 import b64decode
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID

from rayhelm.api.tls import ClientFiles
from rayhelm.errors import InvalidInput

_PEM = serialization.Encoding.PEM
# A node's clock may be behind the operator's.
_SKEW_SECONDS = 3600
_CLIENT_SECONDS = 10 * 365 * 86400
_BOTH_ENDS = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
# As cert-manager stores an authority, and as Ray's guide does.
_PAIRS = (("tls.crt", "tls.key"), ("ca.crt", "ca.key"))

Files = Mapping[str, bytes]


@dataclass(frozen=True)
class Authority:
    chain: list[x509.Certificate]
    """Its own certificate first, and then those above it."""
    key: ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey

    @classmethod
    def new(cls, name: str, now: float, expires: float) -> "Authority":
        key = ec.generate_private_key(ec.SECP256R1())
        signing = x509.KeyUsage(*(False,) * 5, True, True, False, False)
        draft = (
            _draft(name, key, now, expires)
            .issuer_name(_named(name))
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(signing, critical=True)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
        )
        return cls([draft.sign(key, hashes.SHA256())], key)

    @classmethod
    def among(cls, files: Files, secret: str) -> "Authority":
        for certificate, key in _PAIRS:
            with suppress(KeyError, ValueError, TypeError, UnsupportedAlgorithm):
                chain = x509.load_pem_x509_certificates(files[certificate])
                above = x509.load_pem_x509_certificates(files.get("ca.crt") or files[certificate])
                private = serialization.load_pem_private_key(files[key], None)
                is_usable = _may_sign(chain[0]) and private.public_key() == chain[0].public_key()
                if is_usable and isinstance(
                    private, ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey
                ):
                    return cls(list(dict.fromkeys([*chain, *above])), private)
        raise InvalidInput(
            f"The Secret {secret} holds no authority. It needs a CA's certificate and its RSA or "
            "ECDSA key, in PEM with no password, as tls.crt and tls.key or as ca.crt and ca.key."
        )

    @property
    def trusted(self) -> bytes:
        return b"".join(each.public_bytes(_PEM) for each in self.chain)

    @property
    def expires(self) -> float:
        return self.chain[0].not_valid_after_utc.timestamp()

    def certify(self, key: bytes, hosts: Iterable[str], now: float, expires: float) -> bytes:
        """For either end of a connection, since Ray has only one setting for both."""
        names = [_host(each) for each in dict.fromkeys(hosts)]
        draft = (
            _draft("ray", serialization.load_pem_private_key(key, None), now, expires)
            .issuer_name(self.chain[0].subject)
            .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
            .add_extension(x509.ExtendedKeyUsage(_BOTH_ENDS), critical=False)
        )
        if names:
            draft = draft.add_extension(x509.SubjectAlternativeName(names), critical=False)
        return draft.sign(self.key, hashes.SHA256()).public_bytes(_PEM)


def files_in(secret: Mapping[str, Any] | None) -> Files:
    return {key: b64decode(text) for key, text in ((secret or {}).get("data") or {}).items()}


def new_key() -> bytes:
    return key_text(ec.generate_private_key(ec.SECP256R1()))


def key_text(key: Any) -> bytes:
    plain = serialization.NoEncryption()
    return bytes(key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, plain))


def validity(certificate: bytes) -> tuple[float, float]:
    """When it was signed here, and when it expires."""
    read = x509.load_pem_x509_certificate(certificate)
    begins, ends = read.not_valid_before_utc.timestamp(), read.not_valid_after_utc.timestamp()
    return begins + _SKEW_SECONDS, ends


def client_identity(
    wanted: ClientFiles, secrets: Mapping[str, Files], now: float
) -> tuple[bytes, bytes, bytes]:
    """Whom a client trusts, its certificate and its key. `secrets` are those that it names."""

    def read(name: str, key: str) -> bytes:
        if not (data := secrets[name].get(key)):
            raise InvalidInput(f"No Secret {name} has the key {key}, which TLS needs. Restore it.")
        return data

    trusted = read(*wanted.authority)
    if wanted.identity:
        return trusted, read(*wanted.identity[0]), read(*wanted.identity[1])
    authority, key = Authority.among(secrets[wanted.authority[0]], wanted.authority[0]), new_key()
    return trusted, authority.certify(key, (), now, now + _CLIENT_SECONDS), key


def _draft(name: str, key: Any, now: float, expires: float) -> x509.CertificateBuilder:
    return (
        x509.CertificateBuilder()
        .subject_name(_named(name))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(datetime.fromtimestamp(now - _SKEW_SECONDS, UTC))
        .not_valid_after(datetime.fromtimestamp(expires, UTC))
    )


def _named(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name[:64])])


def _host(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)


def _may_sign(certificate: x509.Certificate) -> bool:
    """One of X.509's first version has no extensions, and may."""
    found = (each.value for each in certificate.extensions)
    is_ca = any(isinstance(each, x509.BasicConstraints) and each.ca for each in found)
    return is_ca or certificate.version is x509.Version.v1
