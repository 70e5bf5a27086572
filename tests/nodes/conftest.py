import pytest

from support.machines import Machines


@pytest.fixture
def machines(namespace):
    """After the namespace, so that all nodes are back when its pods are removed."""
    with Machines() as found:
        yield found
