import json
import secrets
from contextlib import ExitStack

import pytest

from benchmarks.instance import Space
from orbitwell_common.settings import Settings
from orbitwell_instance import wiring
from tests.continuity.world import embedded, world
from tests.support import files_holding

START = "2026-03-02T12:00Z"


def opener(topology, request, data):
    if topology == "embedded":
        return embedded(data)
    url, prefix = request.getfixturevalue("nats_url"), f"t{secrets.token_hex(6)}"
    return lambda **overrides: wiring.nats_host(Settings(data=data, nats_prefix=prefix, **overrides), url, "one")


@pytest.fixture(scope="package")
def lives(embedder, tmp_path_factory, request):
    """One for each topology, started when first asked for."""
    started = {}
    with ExitStack() as stack:

        def of(topology):
            if topology not in started:
                life = stack.enter_context(
                    world(opener(topology, request, tmp_path_factory.mktemp("data")), embedder, START)
                )
                stack.enter_context(life.running())
                life.folders = [life.data, *([request.getfixturevalue("nats_store")] if topology == "nats" else [])]
                started[topology] = life
            return started[topology]

        yield of


@pytest.fixture
def log():
    return "embedded"


both_topologies = pytest.mark.parametrize("log", ["embedded", "nats"])


@pytest.fixture
def life(lives, log):
    life = lives(log)
    life.space = Space(life.http, secrets.token_hex(6))
    life.http.headers["X-Orbitwell-Space"] = life.space.name
    life.script.say = lambda _: "I see."
    life.at(START)
    return life


@pytest.fixture
def word():
    return "Zq" + "".join(secrets.choice("bcdfghjklmnpqrtvwxz") for _ in range(10))


def on_disk(life, word):
    return [file for folder in life.folders for file in files_holding(folder, word)]


def say(life, prompt, reply="I see."):
    life.script.say = lambda _: reply
    (seen,) = life.chat(prompt)
    life.script.say = lambda _: "I see."
    return seen


def propose(life):
    life.space.call("POST", "jobs/reflect", date=START[:10])
    return life.items("proposals")


def unasked(life, *prompts):
    """All that the automatic channels would give a model, in lower case."""
    life.space.call("POST", "jobs/portraits")
    paths = ("handoff", "flash", "portraits/user", "proposals", "dreams")
    shown = [life.space.call("GET", path) for path in paths]
    shown += [life.space.ambient(prompt, trial=True) for prompt in (*prompts, "What did we talk about today?")]
    return json.dumps(shown, ensure_ascii=False).lower()
