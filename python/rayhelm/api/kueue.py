"""The pod metadata through which Kueue admits plain pods."""

from collections.abc import Iterable

_DOMAIN = "kueue.x-k8s.io"
QUEUE = f"{_DOMAIN}/queue-name"
GROUP = f"{_DOMAIN}/pod-group-name"
GROUP_SIZE = f"{_DOMAIN}/pod-group-total-count"
RETRIABLE = f"{_DOMAIN}/retriable-in-group"
GATE = f"{_DOMAIN}/admission"
FINALIZER = f"{_DOMAIN}/managed"
EVICTION = "TerminationTarget"
"""The pod condition that it sets before it deletes a pod."""


def without_finalizer(finalizers: Iterable[str], version: str) -> dict[str, object]:
    """A patch of a pod's metadata. It replaces the whole list, so it holds for one version."""
    others = [each for each in finalizers if each != FINALIZER]
    return {"finalizers": others, "resourceVersion": version}
