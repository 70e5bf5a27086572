"""A STAND-IN for Ray's TLS. It verifies the real certificates, as they were when Ray started."""

from datetime import UTC, datetime

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from rayhelm.api import labels
from rayhelm.certificates import files_in
from rayhelm.clients.gcs.rpc import Identity
from rayhelm.manifests.tls import VOLUME


def secret_of(pod):
    volumes = (x for x in pod.spec.get("volumes", []) if x["name"] == VOLUME)
    return next((each["secret"]["secretName"] for each in volumes), None)


def identity_of(pod, files):
    """None until the operator has signed its certificate."""
    signed = pod.stored and pod.stored["metadata"]["annotations"][labels.CERTIFICATE]
    return Identity(files["ca.crt"], signed.encode(), files["tls.key"]) if signed else None


def mounted(pod, api):
    return files_in(api.get("secrets", pod.namespace, secret_of(pod)))


def shake_hands(client, server, host, now):
    if not (client and server):
        return client is server
    names = _read(server).extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    is_named = host in names.get_values_for_type(x509.DNSName)
    return is_named and _trusts(client, server, now) and _trusts(server, client, now)


def _read(identity):
    return x509.load_pem_x509_certificate(identity.certificate)


def _trusts(one, other, now):
    shown, authority = _read(other), x509.load_pem_x509_certificate(one.trusted)
    try:
        shown.verify_directly_issued_by(authority)
    except (ValueError, InvalidSignature):
        return False
    moment = datetime.fromtimestamp(now, UTC)
    holds = all(
        x.not_valid_before_utc <= moment < x.not_valid_after_utc for x in (shown, authority)
    )
    return holds and load_pem_private_key(other.key, None).public_key() == shown.public_key()
