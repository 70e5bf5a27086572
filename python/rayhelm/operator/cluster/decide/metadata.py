"""Patches changed labels and annotations onto running pods."""

from rayhelm.api import labels
from rayhelm.api.merge import Json
from rayhelm.manifests.metadata import PARTS, Metadata, noted_keys
from rayhelm.operator.cluster.decide.memory import Memory
from rayhelm.operator.cluster.decide.seen import Seen
from rayhelm.operator.cluster.decide.steps import Steps
from rayhelm.operator.shared.pod import Pod


def decide_metadata(seen: Seen, memory: Memory, now: float, steps: Steps) -> None:
    leaving = {removal.pod.name for removal in steps.removals} | set(seen.removing)
    for pod in seen.pods:
        wanted = _lacking(pod, seen)
        if wanted and pod.uid and pod.name not in leaving and now >= memory.of(pod.name).patch_at:
            steps.metadata.append((pod, _patch(pod, wanted)))


def needs_old_spec(seen: Seen) -> bool:
    """Whether only the head's note of the spec still tells what some pod of 0.1.0 was given."""
    return any(pod.inferred_note and _lacking(pod, seen) for pod in seen.pods)


def _lacking(pod: Pod, seen: Seen) -> Metadata | None:
    wanted = seen.target.metadata.get((pod.is_head, pod.type_name))
    if wanted is None or not pod.is_live or not pod.template_hash:
        return None
    if pod.inferred_note:
        return wanted
    if pod.metadata_note:
        return None if pod.metadata_note == wanted.note(pod.template_hash) else wanted
    return None if wanted.is_empty else wanted


def _patch(pod: Pod, wanted: Metadata) -> Json:
    """One write, so that the note and what it lists cannot differ. A null removes a key."""
    patch = {}
    for part in PARTS:
        before = noted_keys(pod.metadata_note, part) + noted_keys(pod.inferred_note, part)
        patch[part] = {key: wanted.defaults[part].get(key) for key in before} | wanted.given[part]
    patch["annotations"][labels.METADATA] = wanted.note(pod.template_hash)
    if pod.template_hash == wanted.template_hash:
        patch["annotations"][labels.TEMPLATE_HASH] = wanted.released_hash
    return patch
