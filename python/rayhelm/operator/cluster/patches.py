"""What changes on running pods: the user's metadata, and notes for the next operator."""

import math
from collections.abc import Iterator, Sequence

from rayhelm.api import kueue, labels
from rayhelm.manifests.metadata import PARTS, eviction_notes, noted_keys
from rayhelm.operator.cluster.machines.loss import newly_lost, verdict_on
from rayhelm.operator.cluster.machines.slow_starts import toleration_patches
from rayhelm.operator.cluster.outdated import clock_note
from rayhelm.operator.cluster.patch import Patch
from rayhelm.operator.cluster.removal.candidate import Verdict
from rayhelm.operator.cluster.removal.facts import Facts
from rayhelm.operator.cluster.seen import Seen
from rayhelm.state.pod import by_group

# Time for Kueue to lift it by itself.
_FINALIZER_SECONDS = 3
# By then Ray's state shows every drain that it had accepted.
_DRAIN_SHOWS_SECONDS = 60
# It relays connections, which a node autoscaler would cut.
_SPENT = {
    "annotations": {**eviction_notes(is_busy=True), labels.SPENT: "true"},
    "labels": {labels.COMPONENT: None},
}


def decide_patches(facts: Facts, verdict: Verdict, protections: Sequence[Patch]) -> list[Patch]:
    seen = facts.seen
    if lost := _due([Patch(x, verdict_on(x, since)) for x, since in newly_lost(seen)], facts):
        # Alone, since each holds for one version of its pod.
        return lost
    patches = [*_finalizers(seen), *_spent_wakers(seen), *toleration_patches(seen)]
    if facts.head.is_wanted:
        patches += [*_notes(facts, verdict), *_refused_drains(facts), *_metadata(seen, verdict)]
        patches += (each for each in protections if each.pod.name not in verdict.leaving)
    return _due(patches, facts)


def _due(patches: Sequence[Patch], facts: Facts) -> list[Patch]:
    now = facts.seen.now
    return [x for x in patches if x.pod.uid and now >= facts.retries[x.pod.name].patch_at]


def _finalizers(seen: Seen) -> Iterator[Patch]:
    """Kueue may keep its own on a group that was never admitted, or whose node is lost."""
    for pod in seen.all_pods:
        # With a grace period of 0, only finalizers hold it.
        is_held = pod.is_forced and kueue.FINALIZER in pod.finalizers
        if is_held and seen.now >= (pod.deadline or seen.now) + _FINALIZER_SECONDS:
            yield Patch(pod, kueue.without_finalizer(pod.finalizers, pod.version))


def _spent_wakers(seen: Seen) -> Iterator[Patch]:
    relaying = (pod for pod in seen.wakers if seen.waker_states.get(pod.name) == "relaying")
    return (Patch(pod, _SPENT) for pod in relaying if not pod.is_spent)


def _notes(facts: Facts, verdict: Verdict) -> Iterator[Patch]:
    """Each outdated pod's clock, and the spec that the head fits."""
    seen = facts.seen
    for pod in seen.pods:
        clock = facts.outdated.clocks[pod.name]
        notes: dict[str, str | None] = {}
        if clock.since is None:
            if pod.outdated_note and clock.was_current:
                notes[labels.OUTDATED_SINCE] = None
        elif pod.name in verdict.waiting:
            # Rounded up, so that no deadline comes early.
            note = clock_note(math.ceil(clock.since), seen.generation)
            if note != pod.outdated_note:
                notes[labels.OUTDATED_SINCE] = note
        fits = pod is facts.head.pod and not seen.target.head_is_outdated
        # The old note may be all that tells what a pod with an old hash was made from.
        if fits and pod.head_spec != seen.target.note and not _awaits_stamps(seen):
            notes[labels.HEAD_SPEC] = seen.target.note
        if notes and pod.is_live:
            yield Patch(pod, {"annotations": notes})


def _refused_drains(facts: Facts) -> Iterator[Patch]:
    """All hosts of the group stayed, so a later loss of one is a loss again."""
    seen = facts.seen
    for hosts in by_group(facts.workers.sound).values():
        if not (marked := [pod for pod in hosts if pod.drained_at]):
            continue
        is_old = seen.now - max(pod.drained_at or 0 for pod in marked) > _DRAIN_SHOWS_SECONDS
        is_at_work = all((node := seen.nodes.get(x.name)) and not node.idle_seconds for x in hosts)
        if is_old and is_at_work and hosts[0].name not in seen.removing:
            yield from (Patch(pod, {"annotations": {labels.DRAINED_AT: None}}) for pod in marked)


def _metadata(seen: Seen, verdict: Verdict) -> Iterator[Patch]:
    """One write, so that the note and what it lists cannot differ."""
    for pod in seen.pods:
        if pod.name in verdict.leaving or not (wanted := seen.target.metadata_to_patch(pod)):
            continue
        patch = {
            part: {
                key: wanted.defaults[part].get(key) for key in noted_keys(pod.metadata_note, part)
            }
            | wanted.given[part]
            for part in PARTS
        }
        stamp = {labels.METADATA: f"{pod.original_hash} {wanted.note}" if wanted.note else None}
        if pod.has_old_stamp:
            stamp[labels.RESTAMPED_HASH] = pod.template_hash
        yield Patch(pod, {**patch, "annotations": patch["annotations"] | stamp})


def _awaits_stamps(seen: Seen) -> bool:
    old = (pod for pod in seen.pods if pod.has_old_stamp and pod.is_live)
    return any((pod.is_head, pod.type_name) in seen.target.metadata for pod in old)
