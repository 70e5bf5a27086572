"""One change to a running pod."""

from typing import NamedTuple

from rayhelm.api.merge import Json
from rayhelm.state.pod import Pod


class Patch(NamedTuple):
    pod: Pod
    metadata: Json
    """A null removes a key."""
    unless_owner: str | None = None
    """A node of Ray's. Nothing is written while its processes own objects or actors."""
    spec: Json | None = None
