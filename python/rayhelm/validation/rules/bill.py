"""Schedules, spare workers and the cost limit."""

from collections.abc import Iterator, Mapping
from datetime import date, timedelta

from rayhelm.api.cluster import Cluster
from rayhelm.api.keys import Keys
from rayhelm.api.minimums import during
from rayhelm.api.schedule import Schedule, minutes_of, weekday_of, zone_of
from rayhelm.validation.findings import Finding, error, has_errors, quoted, warning
from rayhelm.validation.rules.scaling import above_max
from rayhelm.validation.rules.subject import Subject
from rayhelm.validation.rules.times import check_time_zone

# A week of winter and one of summer, since zones shift against each other.
_DAYS = [date(2026, month, 5) + timedelta(n) for month in (1, 7) for n in range(7)]


def check(subject: Subject) -> Iterator[Finding]:
    cluster, sound = subject.cluster, {}
    for name, schedule in cluster.spec.schedules.items():
        findings = list(_hours(("schedules", name), schedule))
        yield from findings
        yield from _minimums(("schedules", name, "minWorkers"), schedule, subject)
        if schedule.min_workers and not has_errors(findings):
            sound[name] = schedule
    yield from _totals(cluster, sound)
    yield from _out_of_reach(subject)


def _hours(keys: Keys, schedule: Schedule) -> Iterator[Finding]:
    for index, day in enumerate(schedule.days):
        if weekday_of(day) is None:
            fix = "List each day, as in [Mon, Tue, Wed, Thu, Fri, Sat, Sun]."
            yield error("bad-schedule", (*keys, "days", index), f"{quoted(day)} is not a day.", fix)
    for key, text, last in (("from", schedule.start, "23:59"), ("to", schedule.end, "24:00")):
        if not 0 <= minutes_of(text) <= minutes_of(last):
            message = f"{quoted(text)} is not a time from 00:00 to {last}."
            fix = 'Write hours and minutes, as in "18:00". Some tools need the quotes.'
            yield error("bad-schedule", (*keys, key), message, fix)
    keys = (*keys, "timeZone")
    findings = list(check_time_zone(keys, schedule.time_zone))
    if has_errors(findings):
        yield from findings
    elif zone_of(schedule.time_zone) is None:
        # Kubernetes reads a job's zone, but this one is read by us.
        message = f"The time zone database here has no {quoted(schedule.time_zone)}."
        yield error("bad-time-zone", keys, message, "Correct it, or install Python's tzdata.")


def _minimums(keys: Keys, schedule: Schedule, subject: Subject) -> Iterator[Finding]:
    workers = subject.cluster.workers
    for name, count in schedule.min_workers.items():
        if (worker := workers.get(name)) is None:
            message = f"No worker type is named {quoted(name)}."
            fix = f"Name one of: {', '.join(workers)}."
            yield error("bad-schedule", (*keys, name), message, fix)
        elif fault := above_max(subject, worker, "minWorkers", count):
            yield error("min-above-max", (*keys, name), *fault)


def _totals(cluster: Cluster, schedules: Mapping[str, Schedule]) -> Iterator[Finding]:
    limits = {"maxWorkers": cluster.spec.max_workers, "maxCost": cluster.spec.max_cost}
    for key, limit in limits.items():
        if limit is None:
            continue
        totals = {names: _total(cluster, names, key) for names in ((), *_overlaps(schedules))}
        names = max(totals, key=totals.__getitem__)
        # Without a schedule, maxWorkers is the scaling rules' to judge.
        if totals[names] > limit and (names or key == "maxCost"):
            when = f" during {' and '.join(names)}" if names else ""
            verb = "cost" if key == "maxCost" else "add up to"
            message = (
                f"The cluster's {key} is {limit:g}, but minWorkers {verb} {totals[names]:g}{when}."
            )
            yield error("minimums-above-limit", (key,), message, "Raise it, or lower the minimums.")


def _overlaps(schedules: Mapping[str, Schedule]) -> list[tuple[str, ...]]:
    """Return the sets of schedules that are in force together as one of them begins."""
    spans = (each.span(day) for each in schedules.values() for day in _DAYS)
    starts = {span[0] for span in spans if span}
    return sorted({tuple(n for n, s in schedules.items() if s.holds_at(at)) for at in starts})


def _total(cluster: Cluster, names: tuple[str, ...], key: str) -> float:
    workers = during(cluster, names).workers.values()
    return round(sum(w.min_workers * (w.cost if key == "maxCost" else 1) for w in workers), 9)


def _out_of_reach(subject: Subject) -> Iterator[Finding]:
    limit = subject.cluster.spec.max_cost
    for name, each in subject.cluster.workers.items():
        if fault := above_max(subject, each, "spareWorkers", each.spare_workers):
            yield warning("out-of-reach", subject.where(each, ("spareWorkers",)), *fault)
        is_judged = each.max_workers and not subject.lost(each, "cost")
        cost, unit = each.cost * each.hosts, "group" if each.hosts > 1 else "pod"
        if limit is not None and round(cost, 9) > limit and is_judged:
            message = f"One {unit} of {name} costs {cost:g}, above maxCost ({limit:g})."
            yield warning("out-of-reach", ("maxCost",), message, "Raise it, or none will start.")
