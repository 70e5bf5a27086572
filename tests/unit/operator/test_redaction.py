"""No secret passes, wherever a text was cut."""

import random
import string

import pytest

from rayhelm.operator.runtime.redaction import Redactor


def hiding(*values):
    redactor = Redactor()
    for value in values:
        redactor.hide(value)
    return redactor


@pytest.mark.parametrize("seed", range(50))
def test_at_most_five_characters_are_left_of_a_value_that_was_cut(seed):
    dice = random.Random(seed)
    value = "".join(
        dice.choices(string.ascii_uppercase[: dice.randint(1, 26)], k=dice.randint(4, 80))
    )
    text = f"key={value} and {value}\nagain: {value}."
    cut = dice.randrange(len(text))

    for part in (text[:cut], text[cut:], f"{text[:cut]}\n...\n{text[cut:]}"):
        for line in hiding(value).text(part).splitlines():
            assert sum(map(str.isupper, line)) <= 5


def test_each_line_of_a_key_is_hidden_and_a_short_value_is_left():
    redactor = hiding("-----BEGIN-----\r\n  MIIEvQIBADAN\r\n", "1")

    assert redactor.text("exit code 1: bad line MIIEvQIBADAN") == "exit code 1: bad line [secret]"


def test_names_in_a_status_stay_as_they_are():
    status = {"head": {"pod": "demo-head"}, "outdated": [{"waitingFor": "demo"}], "cost": 1}

    assert hiding("demo").status(status) == status | {"outdated": [{"waitingFor": "[secret]"}]}
