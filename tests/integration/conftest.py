import secrets

import pytest

from benchmarks.instance import Instance


@pytest.fixture(scope="session", params=["serve", "up"])
def topology(request):
    return request.param


@pytest.fixture(scope="session")
def instance(topology, tmp_path_factory):
    """Shared by the tests that leave it running. Each of them has a space of its own."""
    with Instance(tmp_path_factory.mktemp(topology) / "data", topology, {"log_level": "debug"}) as running:
        yield running


@pytest.fixture
def space(instance):
    return instance.space(secrets.token_hex(6))


@pytest.fixture
def own_instance(topology, tmp_path):
    """For a test that stops or breaks it."""
    with Instance(tmp_path / "data", topology) as running:
        yield running
