"""Settles what the reasons want: by priority, within the upgrade's budget, and in whole groups."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from rayhelm.operator.cluster.removal.budget import ration
from rayhelm.operator.cluster.removal.candidate import Candidate, Removal, Verdict, Waiting
from rayhelm.operator.cluster.removal.facts import Facts
from rayhelm.state.pod import Pod, by_group

Reasons = Sequence[Callable[[Facts], Iterable[Candidate]]]


def arbitrate(reasons: Reasons, facts: Facts, owed: dict[str, str]) -> Verdict:
    """`owed` is the memory of the budget, within which some reasons are rationed."""
    wanted, waiting = _gather(reasons, facts, {})
    rationed = [wanted.pop(name) for name, x in list(wanted.items()) if x.reason.is_rationed]
    granted, held, replacements = ration(rationed, facts, owed)
    wanted |= {each.pod.name: each for each in granted}
    start = Verdict(leaving=facts.seen.removing, replacements=replacements, owed=frozenset(owed))
    return _added_to(start, wanted, waiting | held, facts)


def extend(verdict: Verdict, reasons: Reasons, facts: Facts) -> Verdict:
    """By reasons that are not rationed."""
    return _added_to(verdict, *_gather(reasons, facts, dict(verdict.waiting)), facts)


def _gather(
    reasons: Reasons, facts: Facts, waiting: dict[str, str]
) -> tuple[dict[str, Removal], dict[str, str]]:
    """The first word on each pod holds."""
    wanted: dict[str, Removal] = {}
    for candidate in (each for reason in reasons for each in reason(facts)):
        if isinstance(candidate, Waiting):
            waiting.setdefault(candidate.pod.name, candidate.waits_for)
        else:
            wanted.setdefault(candidate.pod.name, candidate)
    return wanted, waiting


def _added_to(
    verdict: Verdict, wanted: dict[str, Removal], waiting: dict[str, str], facts: Facts
) -> Verdict:
    if any(each.pod.group for each in wanted.values()):
        workers = facts.workers
        for hosts in (*by_group(workers.sound).values(), *workers.half_started.values()):
            _keep_whole(hosts, wanted, waiting, facts)
    removals = [*verdict.removals, *(x for x in wanted.values() if _may_remove(x.pod, facts))]
    return replace(verdict, removals=removals, leaving={*verdict.leaving, *wanted}, waiting=waiting)


def _keep_whole(
    hosts: Sequence[Pod], wanted: dict[str, Removal], waiting: dict[str, str], facts: Facts
) -> None:
    """Extend each removal of a host to its group, or else take it back."""
    if not (own := [wanted.pop(pod.name) for pod in hosts if pod.name in wanted]):
        return
    forced = next((each for each in own if each.reason.takes_its_group), None)
    if forced and not forced.only_if_unchanged:
        wanted |= {pod.name: replace(forced, pod=pod) for pod in hosts}
        for pod in hosts:
            waiting.pop(pod.name, None)
        return
    others = [pod for pod in hosts if all(each.pod is not pod for each in own)]
    # The others wait for a host that has not started, and so have no work.
    has_unstarted = any(each.drain is None for each in own)
    are_unused = has_unstarted and not any(pod.name in facts.seen.nodes for pod in others)
    if (forced or are_unused or not others) and all(_may_remove(pod, facts) for pod in hosts):
        own += [Removal(pod, own[0].reason, own[0].why) for pod in others]
        wanted |= {each.pod.name: replace(each, with_group=True) for each in own}
        return
    for each in own:
        if each.reason.is_upgrade:
            waiting.setdefault(each.pod.name, f"the rest of its group; {each.why}")


def _may_remove(pod: Pod, facts: Facts) -> bool:
    # Only a pod that is known to exist has the uid by which it is deleted.
    is_due = facts.seen.now >= facts.retries[pod.name].delete_at
    return bool(pod.uid) and pod.name not in facts.seen.removing and is_due
