"""When a schedule is in force, and the rules for schedules, spares and the cost limit."""

from datetime import datetime

import pytest

from rayhelm.api.schedule import Schedule
from rayhelm.validation.check_values import check_values
from rayhelm.validation.source import read_documents


def checked(text):
    text += "\npodTypes: {w: {cost: 2, maxWorkers: 3}, v: {cost: 2, maxWorkers: 3}}"
    return check_values(read_documents(text.encode(), "f")[0].data, "demo")


@pytest.mark.parametrize(
    ("day", "start", "end", "first", "last"),
    [
        ("Mon", "8:45", "18:00", "2026-01-05T08:45+01", "2026-01-05T18:00+01"),
        ("monday", "08:45", "18:00", "2026-07-06T08:45+02", "2026-07-06T18:00+02"),
        ("Fri", "22:00", "06:00", "2026-01-09T22:00+01", "2026-01-10T06:00+01"),
        ("Fri", "00:00", "24:00", "2026-01-09T00:00+01", "2026-01-10T00:00+01"),
        ("Fri", "09:00", "09:00", "2026-01-09T09:00+01", "2026-01-10T09:00+01"),
        ("Sat", "22:00", "06:00", "2026-03-28T22:00+01", "2026-03-29T06:00+02"),
        ("Sat", "22:00", "06:00", "2026-10-24T22:00+02", "2026-10-25T06:00+01"),
        ("Sun", "02:15", "02:45", "2026-03-29T01:15+01", "2026-03-29T03:45+02"),
        ("Sun", "02:15", "02:45", "2026-10-25T02:15+02", "2026-10-25T02:45+01"),
    ],
)
def test_it_is_in_force_for_one_unbroken_span(day, start, end, first, last):
    keys = {"days": [day], "from": start, "to": end, "timeZone": "Europe/Berlin"}
    schedule = Schedule.model_validate(keys)
    first, last = (int(datetime.fromisoformat(each).timestamp()) for each in (first, last))
    times = range(first - 86400, last + 86400, 900)
    assert list(filter(schedule.holds_at, times)) == list(range(first, last, 900))


def test_a_time_means_the_same_quoted_or_not():
    text = 'schedules: {a: {from: 08:45, to: 18:00}, b: {from: "08:45", to: "18:00"}}'
    (cluster,), findings = checked(text)
    assert (cluster.spec.schedules["a"], findings) == (cluster.spec.schedules["b"], [])


TWO = "schedules: {a: {to: 12:00, minWorkers: {w: 2}}, b: {from: %s, minWorkers: {v: 2}}}\n"


@pytest.mark.parametrize(
    ("text", "code", "path", "words"),
    [
        ("schedules: {a: {days: [Mon-Fri]}}", "bad-schedule", "schedules.a.days[0]", "each day"),
        ("schedules: {a: {to: 1080}}", "bad-schedule", "schedules.a.to", "quotes"),
        ("schedules: {a: {from: 24:00}}", "bad-schedule", "schedules.a.from", "23:59"),
        ("schedules: {a: {timeZone: berlin}}", "bad-time-zone", "schedules.a.timeZone", "Europe/"),
        (
            "schedules: {a: {minWorkers: {x: 1}}}",
            "bad-schedule",
            "schedules.a.minWorkers.x",
            "v, w",
        ),
        (
            "schedules: {a: {minWorkers: {w: 4}}}",
            "min-above-max",
            "schedules.a.minWorkers.w",
            "(3)",
        ),
        (TWO % "11:00" + "maxWorkers: 3", "minimums-above-limit", "maxWorkers", "4 during a and b"),
        (TWO % "11:00" + "maxCost: 7", "minimums-above-limit", "maxCost", "cost 8 during"),
        ("maxCost: 3\npodDefaults: {minWorkers: 1}", "minimums-above-limit", "maxCost", "cost 4."),
        ("maxCost: 1", "out-of-reach", "maxCost", "costs 2"),
        ("podDefaults: {spareWorkers: 4}", "out-of-reach", "podDefaults.spareWorkers", "(3)"),
    ],
)
def test_each_mistake_is_named(text, code, path, words):
    findings = checked(text)[1]
    assert {(each.code, each.path) for each in findings} == {(code, path)}
    assert words in str(findings[0])


def test_schedules_that_never_meet_are_not_added_up():
    assert checked(TWO % "12:00" + "maxWorkers: 2\nmaxCost: 4")[1] == []
