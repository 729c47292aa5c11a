"""Setting a provider up through the API: what its test says, and where its key does and does not go."""

import asyncio
import gzip
import json
import secrets
import socket
from dataclasses import replace

import pytest

from benchmarks.instance import Space
from orbitwell_common.kv.provider import Secret, StoredProvider, change_provider
from orbitwell_common.models.language import ModelFailed
from orbitwell_common.runtime.background_model import open_background_model
from orbitwell_instance import restoring
from tests.chat.wire import Say
from tests.continuity.world import embedded
from tests.setup.parts import KEY, MODELS, chat, save, unset_world
from tests.support import files_holding

PROVIDER = "/api/v1/provider"


@pytest.fixture(scope="module")
def running(embedder, tmp_path_factory):
    with unset_world(embedded(tmp_path_factory.mktemp("setup")), embedder) as life, life.running():
        yield life


@pytest.fixture
def http(running):
    running.http.headers["X-Orbitwell-Space"] = secrets.token_hex(6)
    yield running.http
    running.http.post("/api/config", json={"gateway": {"upstreams": None}}).raise_for_status()
    running.http.delete(PROVIDER).raise_for_status()


def saved(http):
    return http.get(PROVIDER).json()["saved"]


def background(http, model):
    return http.post(f"{PROVIDER}/background", json={"model": model})


@pytest.mark.parametrize(
    ("path", "fields", "finding"),
    [
        ("/v1", {"key": f" {KEY}\n"}, "works"),
        ("/v1", {"key": f'"Authorization: Bearer {KEY}"'}, "works"),
        ("/ｖ１", {"key": f"export OPENAI_API_KEY='{KEY}'"}, "works"),
        ("/v1/chat/completions/", {"key": KEY}, "works"),
        ("/v1", {"key": KEY, "protocol": "anthropic"}, "works"),
        ("/keyless/v1", {}, "works"),
        ("/keyless/v1", {"key": KEY, "preset": "openrouter"}, "works"),
        ("/keyless/v1", {"key": "mistaken", "preset": "openrouter"}, "key_refused"),
        ("/gemini", {"key": "mistaken", "preset": "gemini"}, "key_refused"),
        ("/v1", {"key": "mistaken"}, "key_refused"),
        ("/v1", {}, "key_needed"),
        ("/v1", {"key": "ｓｋ one"}, "bad_key"),
        ("", {"key": KEY}, "needs_v1"),
        ("/keyless", {}, "needs_v1"),
        ("/nowhere", {"key": KEY}, "no_list"),
        ("/site", {"key": KEY}, "no_list"),
        ("/bare/v1", {}, "no_models"),
        ("/moved", {"key": KEY}, "redirected"),
        ("/broken", {"key": KEY}, "refused"),
        (f"/v1?key={KEY}", {}, "bad_address"),
    ],
)
def test_the_test_names_the_cause_and_only_what_works_is_saved(http, provider, path, fields, finding):
    trial = save(http, provider.root + path, **fields)
    works = finding == "works"
    assert (trial["finding"], trial["models"], trial["saved"]) == (finding, MODELS * works, works)
    assert (saved(http) is not None) == works
    assert "zqxkey" not in json.dumps(trial)


def test_an_address_that_cannot_be_reached_is_told_from_one_without_tls(http, provider):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        assert save(http, f"http://127.0.0.1:{silent.getsockname()[1]}/v1")["finding"] == "unreachable"
    assert save(http, provider.url.replace("http:", "https:"))["finding"] == "untrusted"


def test_a_guessed_or_redirected_address_gets_no_key(http, provider):
    assert save(http, provider.root, key=KEY)["detail"] == provider.url
    save(http, f"{provider.root}/moved", key=KEY)
    assert provider.asked == [("/models", KEY), ("/v1/models", ""), ("/moved/models", KEY)]


def test_the_stored_key_stays_with_its_address(http, provider, running):
    save(http, provider.url, key=KEY)
    background(http, MODELS[1]).raise_for_status()
    assert save(http, f"{provider.url}/")["saved"]
    assert (saved(http)["key"], saved(http)["background_model"]) == ("stored", MODELS[1])
    assert save(http, f"{provider.root}/gemini")["finding"] == "key_needed"
    assert chat(http).is_success
    assert provider.seen[-1].key == KEY

    assert save(http, f"{provider.root}/nowhere", anyway=True)["saved"]
    assert (saved(http)["key"], saved(http)["background_model"]) == ("none", None)
    assert {path for path, key in provider.asked if key} == {"/v1/models"}
    assert files_holding(running.data, "zqxkey") == []


def test_no_route_shows_the_key_even_if_the_provider_echoes_it(http, provider, capfd):
    save(http, provider.url, key=KEY)
    echo = (
        json.dumps({"error": {"message": f"Incorrect API key: {KEY}, or {KEY[:8]}*****{KEY[-4:]}"}})
        .replace("/", "\\/")
        .encode()
    )
    provider.will("Hello.", Say(status=401, raw=echo))
    replies = [chat(http), refused := chat(http, "And again."), http.post(f"{PROVIDER}/test")]
    space = f"/api/v1/spaces/{http.headers['X-Orbitwell-Space']}"
    paths = [PROVIDER, "/api/config", "/health", "/metrics", "/api/v1/diagnosis", "/api/v1/system", "/v1/models"]
    paths += ["/api/debug/injections", "/api/debug/upstream-usage", f"{space}/events", "/dashboard/setup?step=provider"]
    replies += [http.get(path).raise_for_status() for path in paths]
    assert (refused.status_code, refused.json()["error"]["message"]) == (401, "Incorrect API key: [key], or [key]")
    assert [reply.url for reply in replies if "zqxkey" in reply.text] == []
    assert "zqxkey" not in "".join(capfd.readouterr())


def test_the_folder_that_holds_the_key_is_closed_to_other_accounts(http, provider, running):
    (log := running.data / "log").chmod(0o755)
    save(http, provider.url, key=KEY)
    holding = files_holding(running.data, "zqxkey")
    assert holding
    assert all(file.startswith(f"{log}/") for file in holding)
    assert log.stat().st_mode & 0o777 == 0o700


def test_only_the_owner_may_see_or_change_the_provider(http, provider):
    token = http.post("/api/v1/tokens", json={}).json()["token"]
    routes = [("GET", ""), ("POST", ""), ("DELETE", ""), ("POST", "/test"), ("POST", "/background")]
    headers = {"Authorization": f"Bearer {token}"}
    assert {http.request(method, PROVIDER + path, headers=headers).status_code for method, path in routes} == {403}


def test_a_provider_from_the_settings_is_shown_and_not_replaced(http, provider):
    save(http, provider.url, key=KEY)
    http.post("/api/config", json=http.get("/api/config").json()).raise_for_status()
    assert chat(http).is_success

    keyless = f"{provider.root}/keyless/v1"
    http.post("/api/config", json={"gateway": {"upstreams": [{"name": "mine", "base_url": keyless}]}})
    assert http.post(PROVIDER, json={"base_url": provider.url, "key": KEY}).status_code == 409
    http.get("/v1/models").raise_for_status()
    assert provider.asked[-1] == ("/keyless/v1/models", "")
    page = http.get("/dashboard/setup?step=provider").text
    assert (keyless in page, "set outside the dashboard" in page, 'name="key"' in page) == (True, True, False)


def test_a_background_model_from_the_settings_is_shown_and_not_replaced(provider, embedder, tmp_path):
    with unset_world(embedded(tmp_path), embedder) as life, life.running(llm_url=provider.url, llm_model="my-own"):
        save(life.http, provider.url, key=KEY)
        assert background(life.http, MODELS[1]).status_code == 409
        page = life.http.get("/dashboard/setup?step=provider").text
        assert ("uses the model my-own" in page, 'role="switch"' in page) == (True, False)


def test_a_token_is_marked_at_its_first_request(http):
    made = http.post("/api/v1/tokens", json={}).json()

    def first_used():
        return next(each for each in http.get("/api/v1/tokens").json()["items"] if each["id"] == made["id"])[
            "first_used"
        ]

    assert first_used() is None
    http.get("/v1/models", headers={"Authorization": f"Bearer {made['token']}"})
    assert first_used()


def test_after_a_restore_the_key_is_asked_for_again(http, provider, embedder, tmp_path):
    save(http, provider.url, key=KEY)
    background(http, MODELS[1]).raise_for_status()
    (file := tmp_path / "backup").write_bytes(http.get("/api/v1/backup").content)
    assert b"zqxkey" not in gzip.decompress(file.read_bytes())

    async def restore():
        async with embedded(tmp_path / "new")() as host:
            await restoring.fill(host, file, restoring.check(file))

    asyncio.run(restore())
    provider.asked.clear()
    with unset_world(embedded(tmp_path / "new"), embedder) as life, life.running():
        for page in ("setup?step=provider", "setup", "chat"):
            assert "it must be entered again" in life.http.get(f"/dashboard/{page}").text
        assert "Enter it again" in chat(life.http).json()["error"]["message"]
        assert (provider.asked, provider.seen) == ([], [])
        save(life.http, provider.url, key=KEY)
        assert chat(life.http).is_success
        assert saved(life.http)["background_model"] == MODELS[1]


def test_services_that_share_only_the_broker_follow_the_switch(open_nats_host, nats_store, embedder, provider):
    def reflect(day):
        """Who is sent this day's words, by any job. A question about an earlier day may still be on its way."""
        food = next(foods)
        provider.will(*[Say(status=503, raw=b"{}")] * 4)
        space.record(day, [{"role": "user", "text": f"I am allergic to {food}.", "at": f"{day}T10:00"}])
        space.call("POST", "jobs/reflect", date=day)
        provider.script.clear()
        return {(seen.body["model"], seen.key) for seen in list(provider.seen) if food in json.dumps(seen.body)}

    foods = iter(["peanuts", "shellfish", "sesame", "walnuts"])
    with unset_world(open_nats_host, embedder) as life, life.running():
        space = Space(life.http, "default")
        save(life.http, provider.url, key=KEY)
        assert reflect("2025-03-04") == set()
        background(life.http, MODELS[1]).raise_for_status()
        assert reflect("2025-03-05") == {(MODELS[1], KEY)}
        save(life.http, provider.url, key="zqxkey-second")
        assert reflect("2025-03-06") == {(MODELS[1], "zqxkey-second")}
        assert files_holding(nats_store, KEY) == []
        background(life.http, None).raise_for_status()
        assert reflect("2025-03-07") == set()

        assert chat(life.http).is_success
        assert files_holding(nats_store, "zqxkey")
        life.http.delete(PROVIDER).raise_for_status()
        assert chat(life.http).status_code == 503
        assert files_holding(nats_store, "zqxkey") == []


@pytest.mark.parametrize("change", [{"background_model": None}, {"key": Secret("zqxkey-second")}], ids=["off", "key"])
async def test_work_in_progress_asks_nothing_more_after_a_change(tmp_path, provider, change):
    stored = StoredProvider(
        preset="", base_url=provider.url, protocol="openai", key=Secret(KEY), background_model=MODELS[1]
    )
    async with embedded(tmp_path)() as host, open_background_model(host) as model:

        async def work(lent):
            await lent.ask("Say nothing.", "before", dict)
            await change_provider(host.kv, lambda _: replace(stored, **change))
            await lent.ask("Say nothing.", "after", dict)

        provider.will("{}", "{}")
        await change_provider(host.kv, lambda _: stored)
        with pytest.raises(ModelFailed, match="changed under Set-up"):
            await model.lend(work)
    assert [seen.body["messages"][-1]["content"] for seen in provider.seen] == ['"before"']


async def test_work_in_progress_stops_when_the_switch_is_turned_off(tmp_path, provider):
    stored = {"preset": "", "base_url": provider.url, "protocol": "openai", "key": Secret(KEY)}
    async with embedded(tmp_path)() as host, open_background_model(host) as model:

        async def work(_lent):
            await change_provider(host.kv, lambda _: StoredProvider(**stored))
            await asyncio.Event().wait()

        await change_provider(host.kv, lambda _: StoredProvider(**stored, background_model=MODELS[1]))
        with pytest.raises(ModelFailed, match="changed under Set-up"):
            await model.lend(work)
