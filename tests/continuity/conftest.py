import secrets

import pytest

from benchmarks.instance import Space
from tests.continuity.world import embedded, world

START = "2026-03-02T12:00Z"


def shared(embedder, data, **settings):
    with world(embedded(data), embedder, START) as life, life.running(**settings):
        yield life


@pytest.fixture(scope="package")
def without_a_model(embedder, tmp_path_factory):
    yield from shared(embedder, tmp_path_factory.mktemp("plain"))


@pytest.fixture(scope="package")
def with_a_model(embedder, tmp_path_factory):
    yield from shared(embedder, tmp_path_factory.mktemp("model"), model=True)


def fresh(life):
    life.space = Space(life.http, secrets.token_hex(6))
    life.http.headers["X-Orbitwell-Space"] = life.space.name
    life.at(START)
    return life


@pytest.fixture
def life(without_a_model):
    return fresh(without_a_model)


@pytest.fixture
def modelled(with_a_model):
    return fresh(with_a_model)


@pytest.fixture(params=["life", "modelled"])
def either(request):
    return request.getfixturevalue(request.param)
