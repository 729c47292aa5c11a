import json

import pytest

from tests.chat import rules
from tests.chat.conftest import ASK_CAT, CAT, KEYS, both_topologies, upstreams

HELLO = [{"role": "user", "content": "Hello."}]


@pytest.mark.parametrize(
    "route",
    [
        *(f"POST /v1/{path}" for path in ("chat/completions", "messages", "messages/count_tokens", "responses")),
        *(f"POST /api/{path}" for path in ("hook/recall", "ingest-raw", "search-raw", "config")),
        *(f"GET /api/{path}" for path in ("search-raw", "config", "debug/injections", "debug/upstream-usage")),
        "GET /v1/models",
    ],
)
def test_every_route_needs_a_token(chat, route):
    for headers in (
        {"Authorization": ""},
        {"Authorization": "Bearer wrong"},
        {"Authorization": "", "x-api-key": "wrong"},
    ):
        assert chat.instance.http.request(*route.split(), headers=headers).status_code == 401


def test_health_is_open_and_shows_settings_to_the_owner_alone(chat, provider):
    open_ = chat.instance.http.get("/health", headers={"Authorization": ""})
    assert (open_.json()["status"], open_.json()["ready"], provider.url in open_.text) == ("ok", True, False)
    shown = json.dumps([chat.get("/health"), chat.get("/api/config")])
    assert provider.url in shown
    assert not any(key in shown for key in KEYS.values())


def test_the_hook_route_gives_cards_and_keeps_a_cooldown(chat):
    id = chat.space.remember(CAT + " She sleeps in the laundry basket all day" + ", and then some more" * 12 + ".")
    linked = chat.space.remember("The vet is on Harbour Road.")
    chat.space.call("POST", f"memories/{id}/relations", target=linked)

    def ask(**fields):
        return chat.post("/api/hook/recall", **fields).json()

    found = ask(prompt=ASK_CAT, max_chars=1, max_notes=1, unknown=True)
    assert (found["ok"], found["session_id"], found["recalled_ids"], found["notes"]) == (
        True,
        "hook",
        [id],
        found["cards"],
    )
    assert len(found["cards"][0]["text"]) == 160
    assert found["cards"][0]["text"] in found["additional_context"]
    again = ask(query=ASK_CAT, include_debug=True)
    assert (again["cards"], again["additional_context"], again["debug"]["candidates"][0]["reason"]) == (
        [],
        "",
        "cooldown",
    )
    assert ask(messages=[{"role": "user", "content": ASK_CAT}], session_id="b")["recalled_ids"] == [id, linked]
    assert ask(message=ASK_CAT, session_id="c", include_diffused=False)["recalled_ids"] == [id]
    assert chat.post("/api/hook/recall", {"X-Ombre-Session-Id": "d"}, query="Hi").json()["session_id"] == "d"
    assert chat.post("/api/hook/recall", query=" ").status_code == 400


@both_topologies
def test_raw_events_are_ingested_once_and_found_again(chat):
    chat.space.remember(CAT)
    told = {"role": "user", "text": "下周三要去杭州出差<attachment id='a'>x</attachment>", "source_event_id": 7}
    events = [
        told | {"created_at": "2026-03-03T10:00:00Z", "metadata": {"mood": ["calm", 2**70]}},
        {"role": "assistant", "text": "Safe travels."},
        {"role": "system", "text": "Rules."},
        {"role": "user", "text": " "},
        {"role": "user", "text": chat.space.ambient(ASK_CAT)["block"]},
        {"role": "user", "text": "When?", "created_at": "someday"},
        "words",
    ]
    batch = {"source": "bridge", "conversation_id": "c", "session_id": "s", "client": "phone", "events": events}
    first = chat.post("/api/ingest-raw", **batch).json()
    assert [first[name] for name in ("inserted", "duplicate", "rejected")] == [2, 0, 5]
    reasons = ["invalid_role", "empty_text", "injected_context", "invalid_event", "invalid_event"]
    assert [item["reason"] for item in first["items"][2:]] == reasons
    assert chat.post("/api/ingest-raw", **batch | {"events": events[::-1]}).json()["duplicate"] == 2
    assert chat.post("/api/ingest-raw", role="user", text="Bare.", created_at=1772532000000).json()["inserted"] == 1
    assert chat.post("/api/ingest-raw", events=[told] * 1001).status_code == 413
    assert chat.post("/api/ingest-raw", events=[told, {"role": "user", "text": "a" * 300_000}]).status_code == 413

    (item,) = chat.get("/api/search-raw", q="杭州")["items"]
    assert item | {"ingested_at": None} == {
        **{name: batch[name] for name in ("source", "conversation_id", "session_id", "client")},
        "id": first["items"][0]["id"],
        "source_event_id": "7",
        "role": "user",
        "text": "下周三要去杭州出差",
        "created_at": "2026-03-03T10:00:00Z",
        "ingested_at": None,
        "metadata": {"mood": ["calm", 2**70]},
    }
    assert chat.post("/api/search-raw", q="fe trav").json()["items"][0]["text"] == "Safe travels."
    filters = [{}, {"session_id": "s"}, {"role": "assistant"}, {"until": "2026-03-03"}, {"limit": 0}, {"source": "x"}]
    assert [chat.get("/api/search-raw", **each)["count"] for each in filters] == [3, 2, 1, 2, 1, 0]


def test_the_debug_record_shows_what_was_sent_and_why(chat, provider):
    id = chat.space.remember(CAT)
    window = chat.window(headers={"X-Ombre-Session-Id": "evening"})
    window.say(ASK_CAT)
    window.say(f"Once more: {ASK_CAT}")
    chat.window(headers={"X-Orbitwell-Session-Id": "evening"}).say("Thanks!")
    chat.window().say("Thanks!")
    _, second, first = chat.rounds(session_id="evening")
    assert provider.seen[0].body["messages"][0]["content"].startswith(first["dynamic_context"] + "\n")
    assert (first["injected_bucket_ids"], first["dynamic_tokens"] > 0) == ([id], True)
    assert {"history", "recall"} <= first["prepare_timing_debug"]["steps_ms"].keys()
    assert (second["reapplied_ids"], second["suppressed_candidates"][0]["reason"]) == ([id], "already_visible")
    items = chat.get("/api/debug/injections", include_context="false")["items"]
    assert [(item["session_id"], item["round_id"]) for item in items] == [
        ("main", 1),
        *(("evening", n) for n in (3, 2, 1)),
    ]
    assert "Komugi" not in json.dumps(items)
    assert chat.get("/api/search-raw", session_id="evening")["count"] == 6


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"deadline_seconds": -1}, "deadline_seconds"),
        ({"injct": False}, "Did you mean `inject`"),
        ({"injct": None}, "not a setting"),
        ({"cors_origins": ["https://a.example/"]}, "cors_origins"),
        ({"upstreams": [{"name": "a", "base_url": "localhost"}]}, "base_url"),
        ({"upstreams": [{"name": "a", "base_url": "http://127.0.0.1/v1", "api_key": "sk-pasted"}]}, "api_key_env"),
        (
            {"upstreams": [{"name": "a", "base_url": "http://127.0.0.1/v1", "api_key_env": "sk-pasted"}]},
            "never the key",
        ),
        ({"upstreams": [{"name": "a", "base_url": "http://127.0.0.1/v1", "api_key_env": "TEST_UNSET"}]}, "TEST_UNSET"),
    ],
)
def test_a_change_with_one_fault_applies_nothing(chat, change, cause):
    before = chat.get("/api/config")
    response = chat.post("/api/config", gateway={"max_cards": 5} | change)
    assert (response.status_code, cause in response.text, "sk-pasted" in response.text) == (400, True, False)
    assert chat.get("/api/config") == before


def test_settings_change_at_once_and_only_for_the_owner(chat, provider):
    assert chat.post("/api/config", {"Authorization": f"Bearer {chat.token()}"}, gateway={}).status_code == 403
    assert chat.post("/api/config", gateway={}, telepathy={}).status_code == 400
    chat.configure(**chat.get("/api/config")["gateway"])
    assert chat.post("/api/config", gateway={"upstreams": []}).json()["updated"] == ["gateway.upstreams"]
    response = chat.post("/v1/chat/completions", model="gpt", messages=HELLO)
    assert (response.status_code, "ORBITWELL_UPSTREAM_URL" in response.text) == (503, True)


def test_browsers_are_let_in_only_from_the_listed_origins(chat):
    def allowed(origin):
        asking = {
            "Origin": origin,
            "Access-Control-Request-Method": "POST",
            "Access-Control-Request-Headers": "x-api-key",
        }
        preflight = chat.instance.http.options("/v1/messages", headers=asking | {"Authorization": ""})
        streamed = chat.post("/v1/chat/completions", {"Origin": origin}, model="gpt", messages=HELLO, stream=True)
        return [response.headers.get("access-control-allow-origin") for response in (preflight, streamed)]

    assert allowed("https://chat.example") == [None, None]
    chat.configure(cors_origins=["https://chat.example"])
    assert allowed("https://chat.example") == ["https://chat.example"] * 2
    assert allowed("https://other.example") == [None, None]


def test_the_openai_cache_key_is_the_session_or_the_conversation_unless_the_client_has_one(chat, provider):
    chat.configure(upstreams=upstreams(provider, prompt_cache="openai", prompt_cache_retention="24h"))
    window = chat.window()
    window.say("One.")
    window.say("Two.")
    chat.window().say("Three.")
    chat.window(headers={"X-Ombre-Session-Id": "evening"}).say("Four.")
    chat.window(prompt_cache_key="mine").say("Five.")
    chat.window(headers={"X-Ombre-Session-Id": "long" * 40}).say("Six.")
    keys = [request.body["prompt_cache_key"] for request in provider.seen]
    assert (keys[0] == keys[1] != keys[2], keys[3:5]) == (True, ["evening", "mine"])
    assert provider.last["prompt_cache_retention"] == "24h"


def test_anthropic_cache_markers_go_where_the_strategy_says(chat, provider):
    window = chat.window("anthropic", "claude", tools=True, system="Be brief.")
    for role in ("user", "assistant") * 3:
        window.messages.append({"role": role, "content": "word " * 2000})
    window.say("Now.")
    assert ["cache_control" in json.dumps(message) for message in provider.last["messages"]] == [0, 0, 0, 1, 0, 0, 0]
    assert len(rules.markers(provider.last)) == 3

    automatic = {"protocol": "anthropic", "prompt_cache": "anthropic", "prompt_cache_retention": "1h"}
    chat.configure(upstreams=upstreams(provider, **automatic))
    chat.window().say("Hello.")
    assert rules.markers(provider.last) == [provider.last["cache_control"]] == [{"type": "ephemeral", "ttl": "1h"}]
