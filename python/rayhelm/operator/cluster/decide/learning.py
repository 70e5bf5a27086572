"""Takes the outcome of earlier steps into memory."""

from dataclasses import replace

from rayhelm.operator.cluster.decide.memory import (
    FIRST_RETRY_SECONDS,
    Backoff,
    Memory,
    UpkeepFailure,
)
from rayhelm.operator.cluster.decide.outcome import Creation, RemovalAttempt
from rayhelm.operator.cluster.decide.seen import Seen
from rayhelm.operator.cluster.decide.steps import Failure, Steps
from rayhelm.operator.shared.pod import CREATE_FAILED

_DRAIN_RETRY_SECONDS, _OWNER_RETRY_SECONDS = 3, 10
_LONGEST_DELETE_RETRY_SECONDS = 30
_PATCH_RETRY_SECONDS = 5


def learn(seen: Seen, memory: Memory, now: float, steps: Steps) -> None:
    outcome = seen.outcome
    # Pods that are refused together are one failure.
    refusals = {(each.purpose, each.type_name): each for each in outcome.creations if each.fault}
    for creation in (*(each for each in outcome.creations if not each.fault), *refusals.values()):
        _learn_creation(creation, memory, now, steps)
    for attempt in outcome.removals:
        _learn_removal(attempt, memory, now, steps)
    for name in outcome.unannotated:
        memory.update(name, patch_at=now + _PATCH_RETRY_SECONDS)
    if outcome.service:
        memory.settled_services[outcome.service[0]["metadata"]["name"]] = outcome.service
    if outcome.upkeep_error:
        first = memory.upkeep_failure.first if memory.upkeep_failure else now
        memory.upkeep_failure = UpkeepFailure(*outcome.upkeep_error, first, now)
    if seen.generation != memory.generation:
        memory.generation, memory.cannot_run = seen.generation, frozenset()
    memory.forget_all_but({pod.name for pod in (*seen.pods, *seen.image_checks, *seen.wakers)})


def _learn_creation(creation: Creation, memory: Memory, now: float, steps: Steps) -> None:
    name, template, fault = creation.type_name, creation.template_hash, creation.fault
    if creation.purpose == "waker":
        if fault:
            memory.waker_backoff = memory.waker_backoff.failed(fault, now, FIRST_RETRY_SECONDS)
        return
    if creation.purpose == "worker":
        backoff = memory.backoff(name, template)
        if fault:
            memory.backoffs[name] = backoff.failed(fault, now, FIRST_RETRY_SECONDS)
        elif backoff.fault and backoff.fault.reason == CREATE_FAILED:
            memory.backoffs[name] = Backoff(template)
    elif creation.purpose == "head":
        if fault:
            memory.head_backoff = memory.head_backoff.failed(fault, now, first_seconds=2)
        else:
            memory.head_name = creation.pod_name
    elif fault:
        memory.trial_backoff = memory.trial_backoff.failed(fault, now, FIRST_RETRY_SECONDS)
    elif creation.purpose == "rehearsal":
        memory.rehearsed = template
        memory.trial_backoff = replace(memory.trial_backoff, count=0, until=0, fault=None)
    if fault:
        steps.failures.append(Failure(name, None, fault, now, creation.purpose != "worker"))


def _learn_removal(attempt: RemovalAttempt, memory: Memory, now: float, steps: Steps) -> None:
    pod = attempt.removal.pod
    timers = memory.of(pod.name)
    if attempt.is_drained:
        memory.update(pod.name, is_condemned=True)
    if attempt.is_deleted:
        return
    if attempt.fault:
        tries = timers.delete_tries + 1
        pause = min(2 ** (tries - 1), _LONGEST_DELETE_RETRY_SECONDS)
        # One failed call says nothing of the pod, but three in a row do.
        is_news = not timers.undeletable and (attempt.fault.reason == "DeleteRefused" or tries > 2)
        undeletable = attempt.fault if is_news else timers.undeletable
        memory.update(pod.name, delete_at=now + pause, delete_tries=tries, undeletable=undeletable)
        if is_news:
            steps.failures.append(Failure(pod.type_name, pod.name, attempt.fault, now, pod.is_head))
    elif attempt.removal.drain and not attempt.is_drained:
        pause = _OWNER_RETRY_SECONDS if attempt.owns else _DRAIN_RETRY_SECONDS
        memory.update(pod.name, drain_at=now + pause, owns=attempt.owns)
    else:
        # It has changed, as the watch is about to show.
        memory.update(pod.name, delete_at=now + 1)
    if attempt.is_refused and memory.head_dismissed == pod.name:
        memory.head_dismissed = None
