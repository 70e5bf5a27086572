from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kubernetes.utils.quantity import parse_quantity as clients_parse

from rayhelm.api.quantity import parse_quantity, scalar_text


@pytest.mark.parametrize(
    ("text", "amount"),
    [("1G", 10**9), ("1Gi", 2**30), ("500m", "0.5"), (".5", "0.5"), ("1e3", 1000), ("1E", 10**18)],
)
def test_units(text, amount):
    assert parse_quantity(text) == Decimal(amount)


@pytest.mark.parametrize("text", ["", "8GB", "8gi", "8 Gi", "1K", "Gi", "1e", "NaN", "1_0", "٣"])
def test_what_kubernetes_refuses_is_refused(text):
    with pytest.raises(ValueError, match="not a Kubernetes quantity"):
        parse_quantity(text)


@settings(derandomize=True, deadline=None)
@given(
    st.decimals(0, 10_000, places=3),
    st.sampled_from(["", "n", "u", "m", "k", "M", "G", "T", "P", "Ki", "Mi", "Gi", "Ti", "Pi"]),
)
def test_it_agrees_with_the_kubernetes_client(number, unit):
    assert parse_quantity(f"{number}{unit}") == clients_parse(f"{number}{unit}")


@pytest.mark.parametrize(
    ("value", "text"), [(True, "true"), (1e6, "1000000"), (1e-7, "0.0000001"), (2.5, "2.5")]
)
def test_a_scalar_is_written_as_its_author_would(value, text):
    assert scalar_text(value) == text
