import pytest

from rayhelm.sdk.status import Status
from rayhelm.ui.concerns import concerns_of
from rayhelm.ui.formats import link, prose
from rayhelm.ui.paging import Paged


@pytest.mark.parametrize(
    ("asked", "first"), [(None, 0), ("2", 50), ("99", 100), ("0", 0), ("-1", 0), ("9" * 5000, 0)]
)
def test_any_page_number_gives_a_page(asked, first):
    assert Paged.of(range(120), asked).rows[0] == first


def test_messages_and_names_stay_text():
    assert prose("<b> `<i>` `") == "&lt;b&gt; <code>&lt;i&gt;</code> `"
    assert link("clusters", "ml", "../a?b", user="a&b", since=None) == (
        "/clusters/ml/..%2Fa%3Fb?user=a%26b"
    )


def test_a_fault_comes_before_a_warning_and_a_mere_wait_is_neither():
    def waiting(reason):
        return {"demand": "GPU=8", "count": 1, "reason": reason, "message": "too large"}

    status = Status(
        notes=["No operator."],
        waiting=[waiting("Starting"), waiting("Held"), waiting("Infeasible")],
        packages={"state": "Failed", "message": "No such version."},
    )
    assert [(each.tone, each.message) for each in concerns_of(status)] == [
        ("bad", "Its packages cannot be built. No such version."),
        ("warn", "No operator."),
        ("warn", "1 x GPU=8 can never start: too large"),
    ]
