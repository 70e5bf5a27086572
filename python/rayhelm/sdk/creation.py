"""Creates an object once, however often an answer is lost or the command is repeated."""

import time

from rayhelm.clients.kube import ApiError, Json, Kind
from rayhelm.errors import Unavailable
from rayhelm.sdk.target import Target

_TRIES = 4


def create(target: Target, kind: Kind, manifest: Json) -> Json | None:
    """None where there is one of that name already, which an earlier try may have made."""
    for tried in range(_TRIES):
        time.sleep(tried)
        try:
            return target.kube.create(kind, manifest)
        except ApiError as error:
            if error.status == 409:
                return None
            if 400 <= error.status < 500:
                raise
            failure = error
    name = manifest["metadata"]["name"]
    raise Unavailable(f"{failure}\nThe {kind.name} {name} may have been created all the same.")


def create_or_get(target: Target, kind: Kind, manifest: Json) -> Json:
    name = manifest["metadata"]["name"]
    found = create(target, kind, manifest) or target.kube.get(kind, target.namespace, name)
    if found is None:
        raise Unavailable(f"The {kind.name} {name} has just been deleted. Try again.")
    return found
