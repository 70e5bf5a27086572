"""Worker counts and costs."""

from collections.abc import Iterator

from rayhelm.validation.findings import Finding, error
from rayhelm.validation.rules.subject import Subject


def check(subject: Subject) -> Iterator[Finding]:
    yield from _limits(subject)
    yield from _costs(subject)


def _limits(subject: Subject) -> Iterator[Finding]:
    workers = subject.cluster.workers.values()
    for worker in workers:
        if worker.min_workers > worker.max_workers and not subject.lost(worker, "maxWorkers"):
            yield error(
                "min-above-max",
                subject.where(worker, ("minWorkers",)),
                f"minWorkers of {worker.name} is {worker.min_workers}, "
                f"above its maxWorkers ({worker.max_workers}).",
                "Lower it, or raise maxWorkers.",
            )
    limit = subject.cluster.spec.max_workers
    total = sum(worker.min_workers for worker in workers)
    if limit is not None and total > limit:
        shares = ", ".join(f"{w.name} {w.min_workers}" for w in workers if w.min_workers)
        yield error(
            "minimums-above-limit",
            ("maxWorkers",),
            f"The cluster's maxWorkers is {limit}, but minWorkers add up to {total} ({shares}).",
            f"Raise it to {total} or more, or lower the minimums.",
        )


def _costs(subject: Subject) -> Iterator[Finding]:
    workers = subject.cluster.workers.values()
    priced = [w.name for w in workers if subject.find(w, ("cost",)) or subject.lost(w, "cost")]
    for worker in workers:
        if priced and worker.name not in priced:
            yield error(
                "partial-cost",
                (*subject.where(worker), "cost"),
                f"{worker.name} has no cost, while {priced[0]} has one. "
                "Your prices and the default ones cannot be compared.",
                "Set cost on every worker type, or on none.",
            )
