"""Translates the first version of the template hash, until each pod is stamped anew."""

from dataclasses import replace
from functools import cached_property

from rayhelm.api.cluster import Cluster
from rayhelm.manifests.first_hash import config_metadata, first_hashes
from rayhelm.manifests.identity import HASH_VERSION, template_hash
from rayhelm.manifests.metadata import note_of
from rayhelm.operator.shared.pod import Pod


class Stamps:
    def __init__(self, *specs: Cluster | None) -> None:
        """The specs that pods may have been made from, the oldest last."""
        self._specs = specs

    def current(self, pod: Pod) -> Pod:
        """The pod as if today's operator had made it. One from no known spec stays outdated."""
        if pod.template_hash.startswith(HASH_VERSION) or pod.is_waker or pod.is_image_check:
            return pod
        if pod.template_hash not in self._known:
            return pod
        stamp, note = self._known[pod.template_hash]
        note = pod.metadata_note or note
        return replace(pod, template_hash=stamp, metadata_note=note, has_old_stamp=True)

    @cached_property
    def _known(self) -> dict[str, tuple[str, str]]:
        return {
            first: (template_hash(spec, each), note_of(config_metadata(spec, each)))
            for spec in filter(None, self._specs)
            for each in (spec.head, *spec.workers.values())
            for first in first_hashes(spec, each)
        }
