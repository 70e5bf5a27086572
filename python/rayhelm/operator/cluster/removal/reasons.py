"""Every reason to remove a pod. Where two name one pod, the earlier wins."""

from rayhelm.operator.cluster.removal import (
    asleep,
    broken_group,
    checked,
    downsized,
    failed,
    half_started,
    hanging,
    idle,
    lost,
    outdated_head,
    outdated_workers,
    spare_guards,
    spent_wakers,
    stranded,
    surplus,
    suspended,
    yielded,
)

MUST_GO = (
    lost.candidates,
    hanging.candidates,
    suspended.candidates,
    asleep.candidates,
    spent_wakers.candidates,
    spare_guards.candidates,
    stranded.candidates,
    failed.candidates,
    outdated_head.candidates,
    checked.candidates,
    half_started.candidates,
    broken_group.candidates,
    outdated_workers.candidates,
)
"""Asked first, so that the plan can replace these pods."""

NOT_NEEDED = (
    downsized.candidates,
    yielded.candidates,
    idle.candidates,
    surplus.candidates,
)
"""Asked once the plan has said which workers it needs."""
