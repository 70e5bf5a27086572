"""Finds the API server and the credentials for it, in kubectl's order."""

import os
from pathlib import Path

from rayhelm.clients.kube.credentials import Credentials, trusting
from rayhelm.errors import InvalidInput

_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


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
            raise InvalidInput(
                f"Cannot use this pod's ServiceAccount in {_ACCOUNT}: {error}"
            ) from error
    raise InvalidInput(f"There is no kubeconfig at {paths}. Set KUBECONFIG to your cluster's.")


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
