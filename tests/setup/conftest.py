import pytest

from tests.setup.parts import listing_provider


@pytest.fixture
def provider():
    with listing_provider() as server:
        yield server
