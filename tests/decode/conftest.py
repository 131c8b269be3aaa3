import pytest

from tests.support.registry import StandInRegistry


@pytest.fixture
def registry():
    with StandInRegistry() as server:
        yield server
