"""The official Ray image, on which the operator runs, keeps the time of Los Angeles."""

import logging
import time

import pytest

from rayhelm.api.bill import _date
from rayhelm.api.schedule import Schedule
from rayhelm.operator.runtime import logs

JUST_AFTER_MIDNIGHT = 1798848060  # 2027-01-02T00:01:00Z, a Saturday


@pytest.fixture(autouse=True, params=["America/Los_Angeles", "Asia/Kathmandu"])
def zone(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", request.param)
        time.tzset()
        assert time.localtime(JUST_AFTER_MIDNIGHT).tm_gmtoff
        yield
    time.tzset()


@pytest.mark.parametrize("formatter", [logs._Text(), logs._Json()])
def test_the_log_is_in_utc(formatter):
    record = logging.makeLogRecord({"created": JUST_AFTER_MIDNIGHT, "levelname": "INFO"})
    assert "2027-01-02T00:01:00Z" in formatter.format(record)


@pytest.mark.parametrize(
    "entry",
    [
        {"days": ["Sat"], "from": "00:00", "to": "00:02"},
        {"days": ["Sat"], "from": "01:00", "to": "01:02", "timeZone": "Europe/Berlin"},
    ],
)
def test_a_schedule_keeps_its_own_zone(entry):
    holds = Schedule.model_validate(entry).holds_at
    assert [holds(JUST_AFTER_MIDNIGHT + later) for later in (-61, 0, 60)] == [False, True, False]


def test_the_bill_counts_days_in_utc():
    assert _date(JUST_AFTER_MIDNIGHT) == "2027-01-02"
