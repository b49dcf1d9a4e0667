import pytest

from tests.supervisors.daemons import Daemons


@pytest.fixture
def daemons(scratch):
    found = Daemons(scratch)
    yield found
    found.close()
