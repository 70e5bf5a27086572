"""The files in a ConfigMap."""

import base64

from rayhelm.clients.kube import CONFIGMAPS
from rayhelm.operator.runtime.api import Api


async def files_in(api: Api, name: str) -> dict[str, bytes] | None:
    """None if it does not exist."""
    if not (found := await api.get(CONFIGMAPS, name)):
        return None
    texts = {key: text.encode() for key, text in found.get("data", {}).items()}
    return texts | {key: base64.b64decode(x) for key, x in found.get("binaryData", {}).items()}
