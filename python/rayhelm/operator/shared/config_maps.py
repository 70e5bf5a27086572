"""Fetches the files in a ConfigMap."""

from rayhelm.clients.kube import CONFIGMAPS
from rayhelm.operator.runtime.api import Api
from rayhelm.state.config_map import files_of


async def files_in(api: Api, name: str) -> dict[str, bytes] | None:
    """None if it does not exist."""
    found = await api.get(CONFIGMAPS, name)
    return files_of(found) if found else None
