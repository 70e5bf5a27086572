"""A head that no longer fits goes when its replacement has come far enough."""

from collections.abc import Iterator

from rayhelm.operator.cluster.head.replacement import Stage
from rayhelm.operator.cluster.removal.candidate import Candidate, Reason, Removal, Waiting
from rayhelm.operator.cluster.removal.facts import Facts

OUTDATED, OVERDUE = Reason("Outdated", is_upgrade=True), Reason("Deadline", is_upgrade=True)


def candidates(facts: Facts) -> Iterator[Candidate]:
    seen, replacement = facts.seen, facts.replacement
    if (head := replacement.head) is None:
        return
    if replacement.waits_for:
        yield Waiting(head, replacement.waits_for)
    if replacement.stage is Stage.FOREIGN:
        yield Removal(head, OUTDATED, "Ray 1.x's operator made it")
    elif replacement.stage is Stage.UNSTARTED:
        yield Removal(head, OUTDATED, "its spec changed before it came up", only_if_unchanged=True)
    elif replacement.stage is Stage.OVERDUE:
        yield Removal(head, OVERDUE, "upgrade.deadlineMinutes has passed")
    elif replacement.stage is Stage.EMPTY and (node := facts.drainable(head)):
        cause = "its token changed" if seen.token_changed else "its dashboard is gone"
        cause = "its certificates are to be renewed" if seen.renews_certificates else cause
        cause = "its spec changed" if seen.target.head_is_outdated else cause
        # Ray drains a head under a connected driver, and takes no heed of its workers.
        yield Removal(
            head,
            OUTDATED,
            f"{cause}, and the cluster is idle",
            drain=node,
            last_look=lambda activity: activity.keeps_head(replacement.hopeless),
        )
