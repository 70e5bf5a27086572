"""What a Ray pod needs for TLS, and the names that its certificate has."""

import re
from base64 import b64encode
from collections.abc import Mapping

from rayhelm.api import labels, tls
from rayhelm.api.cluster import Cluster, ResolvedType
from rayhelm.api.merge import Json
from rayhelm.manifests.identity import Owner
from rayhelm.manifests.parts import program_text
from rayhelm.manifests.serve_proxy import SCRIPT_FOLDER

VOLUME, FOLDER = "rayhelm-tls", "/etc/rayhelm-tls"
# Beside the start script. The kubelet writes it from an annotation.
CERTIFICATE_FILE = "tls.crt"
VARIABLES = {
    tls.SWITCH: "1",
    **{name: f"{FOLDER}/{key}" for name, key in tls.SECRET_KEYS.items()},
    tls.CERTIFICATE: f"{SCRIPT_FOLDER}/{CERTIFICATE_FILE}",
}
# The kubelet's own gRPC probe speaks no TLS. Any answer will do, a refusal too.
_HANDSHAKE = f"""
import os, socket, ssl, sys
context = ssl._create_unverified_context()
context.set_alpn_protocols(["h2"])
with socket.create_connection((os.environ["RAY_HEAD_IP"], sys.argv[1])) as plain:
    try:
        context.load_cert_chain(os.environ["{tls.CERTIFICATE}"], os.environ["{tls.KEY}"])
        context.wrap_socket(plain).recv(1)
    except ssl.SSLError:
        pass"""
# The first process is the supervisor, whose Python need not be on the PATH.
_WITH_PYTHON = 'exec "$(type -P python3 || echo /proc/1/exe)" -ISc "$0" "$1"'


def handshake_probe(port: int) -> Json:
    return {"exec": {"command": ["bash", "-c", _WITH_PYTHON, _HANDSHAKE, str(port)]}}


def awaiting_certificate(pod_type: ResolvedType) -> str:
    """Shell lines to put before each start command."""
    functions = re.sub(r"(?m)^#.*\n", "", program_text("supervisor/certificate.sh"))
    return (
        f"{functions}{'await_certificate' if pod_type.start_commands else 'start_when_certified'}\n"
    )


def head_names(cluster: Cluster, namespace: str) -> list[str]:
    """All by which a client in Kubernetes may dial it."""
    owners = [cluster.name, *([serving.service] if (serving := cluster.spec.serving) else [])]
    endings = ("", f".{namespace}", f".{namespace}.svc", f".{namespace}.svc.cluster.local")
    return [labels.head_service_name(owner) + ending for owner in owners for ending in endings]


def secret_of(owner: Owner, name: str, files: Mapping[str, bytes]) -> Json:
    data = {key: b64encode(content).decode() for key, content in files.items()}
    metadata = {"name": name, **owner.metadata()}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data}
