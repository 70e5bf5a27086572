"""The files in a ConfigMap."""

import base64

from rayhelm.api.merge import Json
from rayhelm.state.faults import Fault


def files_of(config_map: Json) -> dict[str, bytes]:
    texts = {key: text.encode() for key, text in config_map.get("data", {}).items()}
    return texts | {key: base64.b64decode(x) for key, x in config_map.get("binaryData", {}).items()}


def files_missing(name: str | None) -> Fault:
    message = f"The ConfigMap {name} of serve.filesFrom does not exist. Create it."
    return Fault("FilesMissing", message)
