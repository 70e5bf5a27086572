"""The Secrets that hold a cluster's token."""

from rayhelm.api import labels
from rayhelm.api.merge import Json
from rayhelm.manifests.identity import Owner


def token_secret(owner: Owner, token: str) -> Json:
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": labels.token_secret_name(owner.name), **owner.metadata()},
        "stringData": {labels.TOKEN_KEY: token},
    }


def token_copy(owner: Owner, head_name: str, head_uid: str, token: str) -> Json:
    """The token that one head runs with. It goes with that pod."""
    secret = token_secret(owner, token)
    head = {"apiVersion": "v1", "kind": "Pod", "name": head_name, "uid": head_uid}
    secret["metadata"] |= {"name": labels.token_copy_name(head_name), "ownerReferences": [head]}
    return secret
