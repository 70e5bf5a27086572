"""Shows that a head of the new spec can run, before the old one goes.

Kubernetes must accept it in a dry run. A new image must also start, and new `packages` must build,
in a small pod: the *check*.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from rayhelm.operator.cluster.backoff import FIRST_RETRY_SECONDS, Backoff
from rayhelm.operator.cluster.health import Failure, Health
from rayhelm.operator.cluster.seen import Seen
from rayhelm.state.faults import REFUSED, Fault
from rayhelm.state.pod import Pod


@dataclass
class TrialMemory:
    accepted: str = ""
    """The template that has passed its dry run."""
    backoff: Backoff = field(default_factory=Backoff)
    failed_check: str = ""


@dataclass(frozen=True)
class Trial:
    doubt: str | None = None
    """What has yet to show it."""
    fault: Fault | None = None
    may_retry: bool = True
    dry_run: bool = False
    launch_check: bool = False
    failures: Sequence[Failure] = ()

    @property
    def check_at_full_size(self) -> bool:
        """A LimitRange may refuse a small pod."""
        return self.fault is not None and self.fault.reason == REFUSED


def try_next_head(
    seen: Seen, health: Health, memory: TrialMemory, *, is_needed: bool, is_overdue: bool
) -> Trial:
    target, failures = seen.target, []
    for creation in seen.results.created("dry run", "image check"):
        if creation.fault:
            memory.backoff = memory.backoff.failed(creation.fault, seen.now)
            failures.append(Failure(creation.type_name, None, creation.fault, is_head=True))
        elif creation.purpose == "dry run":
            memory.accepted = creation.template_hash
            memory.backoff = Backoff(memory.backoff.template_hash)
    memory.backoff = memory.backoff.of(target.head_hash)
    check, waits_for = current_check(seen), None
    needs_dry_run = is_needed and memory.accepted != target.head_hash
    needs_check = is_needed and not needs_dry_run and bool(target.image_check)
    if needs_dry_run:
        waits_for = "a spec whose head Kubernetes accepts"
    elif needs_check and not (check and check.has_succeeded):
        has_packages = target.wanted.spec.packages
        waits_for = "its packages to be built" if has_packages else "the new image to start"
        failures += _judge(check, seen, health, memory) if check else []
    fault, may_retry = memory.backoff.fault, seen.now >= memory.backoff.until
    if needs_check and is_overdue and fault and fault.is_lack_of_room:
        # The old head may be what takes the room.
        waits_for = None
    elif needs_check and check and check.blocked and check.is_queued and not is_overdue:
        waits_for = f"{waits_for}: its check {check.blocked.message}"
    elif waits_for and fault:
        waits_for = f"{waits_for}: the new head {fault.message.splitlines()[0]}"
    launch_check = needs_check and check is None and may_retry
    return Trial(waits_for, fault, may_retry, needs_dry_run and may_retry, launch_check, failures)


def current_check(seen: Seen) -> Pod | None:
    wanted = seen.target.image_check
    checks = (pod for pod in seen.image_checks if pod.template_hash == wanted and not pod.deadline)
    return min(checks, key=lambda pod: (pod.created, pod.name), default=None)


def _judge(check: Pod, seen: Seen, health: Health, memory: TrialMemory) -> list[Failure]:
    fault = check.ended or health.stuck.get(check.name)
    if fault is None or memory.failed_check == check.name:
        return []
    fault = Fault(fault.reason, f"was not started, since its image check {fault.message}")
    memory.failed_check = check.name
    memory.backoff = memory.backoff.failed(fault, seen.now, 6 * FIRST_RETRY_SECONDS)
    return [Failure(seen.cluster.head.name, None, fault, is_head=True)]
