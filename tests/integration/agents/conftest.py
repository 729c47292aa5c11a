import pytest

from tests.agents import Home


@pytest.fixture
def home(instance, space, tmp_path):
    """Its commands reach the running instance, and the test's own space in it."""
    made = Home(tmp_path / "a home's folder")
    made.point_at(instance.http.base_url, (instance.data / "token").read_text())
    made.environment["ORBITWELL_SPACE"] = space.name
    made.environment["ORBITWELL_HOOK_SECONDS"] = "50"
    return made
