"""Worker counts and costs."""

from collections.abc import Iterator

from rayhelm.api.cluster import ResolvedType
from rayhelm.validation.findings import Finding, error
from rayhelm.validation.rules.subject import Subject


def check(subject: Subject) -> Iterator[Finding]:
    workers = subject.cluster.workers.values()
    for worker in workers:
        if fault := above_max(subject, worker, "minWorkers", worker.min_workers):
            yield error("min-above-max", subject.where(worker, ("minWorkers",)), *fault)
    limit = subject.cluster.spec.max_workers
    total = sum(worker.min_workers for worker in workers)
    if limit is not None and total > limit:
        shares = ", ".join(f"{w.name} {w.min_workers}" for w in workers if w.min_workers)
        message = (
            f"The cluster's maxWorkers is {limit}, but minWorkers add up to {total} ({shares})."
        )
        fix = f"Raise it to {total} or more, or lower the minimums."
        yield error("minimums-above-limit", ("maxWorkers",), message, fix)
    priced = [w.name for w in workers if subject.find(w, ("cost",)) or subject.lost(w, "cost")]
    for worker in workers:
        if priced and worker.name not in priced:
            message = (
                f"{worker.name} has no cost, while {priced[0]} has one. "
                "Your prices and the default ones cannot be compared."
            )
            fix = "Set cost on every worker type, or on none."
            yield error("partial-cost", (*subject.where(worker), "cost"), message, fix)


def above_max(
    subject: Subject, worker: ResolvedType, key: str, count: int
) -> tuple[str, str] | None:
    """The message and the fix for a count that the type may not reach."""
    if count <= worker.max_workers or subject.lost(worker, "maxWorkers"):
        return None
    message = f"{key} of {worker.name} is {count}, above its maxWorkers ({worker.max_workers})."
    return message, "Lower it, or raise maxWorkers."
