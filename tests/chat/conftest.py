import json
import secrets
import threading

import anthropic
import openai
import pytest

from benchmarks.instance import Instance
from tests.chat.provider import Provider
from tests.chat.windows import AnthropicWindow, OpenAIWindow
from tests.support import eventually

KEYS = {f"TEST_KEY_{name}": f"sk-{name.lower()}-5f3a9c71d2e8" for name in ("ONE", "TWO")}
PAIRINGS = [("openai", "gpt"), ("openai", "claude"), ("anthropic", "gpt"), ("anthropic", "claude")]
CAT, ASK_CAT = "My cat is called Komugi.", "What is my cat called?"
BIKE, ASK_BIKE = "My bicycle is a green Brompton.", "What colour is my bicycle?"


def upstreams(provider, **changes):
    shared = {"base_url": provider.url, "api_key_env": "TEST_KEY_ONE"}
    return [
        shared | {"name": "first", "models": ["gpt", "reasoner", {"id": "nick", "upstream_model": "real"}]} | changes,
        shared
        | {"name": "second", "protocol": "anthropic", "models": ["claude"], "prompt_cache": "anthropic_explicit"},
    ]


@pytest.fixture(scope="session")
def running_provider():
    with Provider() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def provider(running_provider):
    """Nothing may be refused, unless the test takes the refusal."""
    running_provider.reset()
    yield running_provider
    running_provider.go_on.set()
    assert running_provider.refusals == []


@pytest.fixture(scope="package")
def instances(running_provider, tmp_path_factory):
    """One for each topology, started when first asked for."""
    started = {}

    def of(mode):
        if mode not in started:
            gateway = {"upstreams": upstreams(running_provider), "deadline_seconds": 30}
            settings = {"log_level": "debug", "gateway": json.dumps(gateway)}
            started[mode] = Instance(tmp_path_factory.mktemp(f"chat-{mode}") / "data", mode, settings)
            started[mode].environment |= KEYS
            started[mode].start()
        return started[mode]

    yield of
    for instance in started.values():
        instance.stop()
        output = instance.output.read_text()
        assert not [secret for secret in (*KEYS.values(), "Komugi", "stack=") if secret in output]


@pytest.fixture
def mode():
    return "serve"


both_topologies = pytest.mark.parametrize("mode", ["serve", "up"])


@pytest.fixture
def chat(instances, mode, provider):
    made = Chat(instances(mode))
    yield made
    if made.changed:
        made.configure(**dict.fromkeys(made.changed))


@pytest.fixture(scope="session")
def connections():
    """Making a client for each window would load the certificate store each time."""
    Chat.connections = openai.DefaultHttpxClient(trust_env=False), anthropic.DefaultHttpxClient(trust_env=False)
    yield
    for client in Chat.connections:
        client.close()


@pytest.fixture(autouse=True)
def _connected(connections):
    return connections


class Chat:
    """A new space of an instance."""

    def __init__(self, instance):
        self.instance = instance
        self.space = instance.space(secrets.token_hex(6))
        self.headers = {"X-Orbitwell-Space": self.space.name}
        self.changed = set()

    def sdk(self, client="openai", token=None, port=None):
        url = f"http://127.0.0.1:{port or self.instance.port}"
        token = token or self.instance.http.headers["Authorization"].split()[1]
        shared = {"api_key": token, "max_retries": 0, "default_headers": self.headers, "timeout": 60}
        if client == "openai":
            return openai.OpenAI(base_url=f"{url}/v1", http_client=self.connections[0], **shared)
        return anthropic.Anthropic(base_url=url, http_client=self.connections[1], **shared)

    def window(self, client="openai", model="gpt", token=None, **options):
        return (OpenAIWindow if client == "openai" else AnthropicWindow)(self.sdk(client, token), model, **options)

    def post(self, path, headers=None, **body):
        return self.instance.http.post(path, json=body, headers=self.headers | (headers or {}))

    def get(self, path, **query):
        response = self.instance.http.get(path, params=query, headers=self.headers)
        assert response.is_success, response.text
        return response.json()

    def configure(self, **settings):
        self.changed |= settings.keys()
        response = self.post("/api/config", gateway=settings)
        assert response.is_success, response.text

    def token(self, **fields):
        return self.instance.http.post("/api/v1/tokens", json=fields).json()["token"]

    def settle(self):
        """A busy machine may push a round's writes past the deadline."""
        eventually(lambda: self.get("/health")["waiting_writes"] == 0)

    def turns(self):
        self.settle()
        return self.space.call("GET", "turns", order="oldest", limit=500)["items"]

    def said(self):
        return [turn["text"] for turn in self.turns()]

    def rounds(self, **query):
        self.settle()
        return [item["payload"] for item in self.get("/api/debug/injections", **{"limit": 100} | query)["items"]]

    def calls(self):
        self.settle()
        return self.get("/api/debug/upstream-usage", limit=100)["items"]
