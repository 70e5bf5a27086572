"""The Secret that holds a cluster's token."""

from rayhelm.pods.identity import Owner
from rayhelm.spec import labels
from rayhelm.spec.merge import Json


def token_secret(owner: Owner, token: str) -> Json:
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": labels.token_secret_name(owner.name), **owner.metadata()},
        "stringData": {labels.TOKEN_KEY: token},
    }
