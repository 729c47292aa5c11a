import json
import signal
import socket

import pytest

from benchmarks.instance import Instance
from tests.chat.conftest import ASK_BIKE, ASK_CAT, BIKE, CAT, KEYS, PAIRINGS, both_topologies, upstreams
from tests.chat.outages import broken
from tests.chat.windows import assert_each_extends_the_last, blocks_in
from tests.chat.wire import Say
from tests.support import eventually, files_holding

ONE, TWO = KEYS.values()
HELLO = [{"role": "user", "content": "Hello."}]
pairings = pytest.mark.parametrize(("client", "model"), PAIRINGS)
distributed = pytest.mark.parametrize("mode", ["up"])


def refusing(status, message="No.", **options):
    return Say(status=status, raw=json.dumps({"error": {"message": message, "type": "theirs"}}).encode(), **options)


@pairings
@pytest.mark.parametrize("stream", [False, True])
def test_a_providers_error_keeps_its_status_and_loses_the_key(chat, provider, client, model, stream):
    provider.will(refusing(429, f"Slow down, {ONE}.", headers={"Retry-After": "7"}))
    window = chat.window(client, model, stream=stream)
    with pytest.raises(window.STATUS_ERROR) as raised:
        window.say("Hello.")
    response = raised.value.response
    assert (response.status_code, response.headers["retry-after"]) == (429, "7")
    assert response.json()["error"]["message"] == "Slow down, [key]."
    assert (chat.said(), chat.rounds(), chat.calls()[0]["outcome"]) == (["Hello."], [], "status_429")
    assert files_holding(chat.instance.data / "log", ONE) == []


@pairings
@pytest.mark.parametrize("then", ["end", "drop", "error"])
def test_a_stream_that_stops_early_is_an_error_and_completes_no_round(chat, provider, client, model, then):
    provider.will(Say("A long enough answer.", events=5, then=then))
    window = chat.window(client, model, stream=True)
    with pytest.raises(window.ERROR, match="Overloaded" if then == "error" else "ended before|broke off"):
        window.say("Hello.")
    assert (chat.said(), chat.rounds(), len(provider.seen)) == (["Hello."], [], 1)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("raw", [b"<html>Welcome</html>", b"", b'{"error": {"message": "No credit."}}', b"\xff\xfe"])
def test_a_success_that_is_no_reply_is_a_502(chat, provider, stream, raw):
    provider.will(Say(raw=raw))
    response = chat.post("/v1/chat/completions", model="gpt", messages=HELLO, stream=stream)
    assert (response.status_code, response.json()["error"]["type"]) == (502, "upstream_error")
    assert chat.said() == ["Hello."]


def test_a_provider_that_is_silent_or_absent_is_a_502_and_its_connection_is_closed(chat, provider):
    chat.configure(upstreams=upstreams(provider, timeout_seconds=0.3))
    for stream, events in [(False, 0), (True, 0), (True, 4)]:
        provider.will(Say("A long enough answer.", events=events, then="hang"))
        response = chat.post("/v1/chat/completions", model="gpt", messages=HELLO, stream=stream)
        assert (response.status_code, "silent for 0.3 s" in response.text) == (200 if events else 502, True)
    eventually(lambda: not provider.held, 10)
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        chat.configure(upstreams=upstreams(provider, base_url=f"http://127.0.0.1:{unlistening.getsockname()[1]}/v1"))
        response = chat.post("/v1/messages", model="gpt", messages=HELLO)
    assert (response.status_code, response.json()["type"], response.json()["error"]["type"]) == (
        502,
        "error",
        "upstream_error",
    )
    assert chat.said() == ["Hello."]


@pytest.mark.parametrize(("stream", "events"), [(False, 0), (True, 0), (True, 4)])
def test_a_client_that_leaves_closes_the_providers_connection(chat, provider, stream, events):
    provider.will(Say("A long enough answer.", events=events, then="hang"))
    body = json.dumps({"model": "gpt", "messages": HELLO, "stream": stream})
    headers = chat.headers | {"Authorization": chat.instance.http.headers["Authorization"], "Content-Length": len(body)}
    lines = [
        "POST /v1/chat/completions HTTP/1.1",
        "Host: test",
        *(f"{name}: {value}" for name, value in headers.items()),
    ]
    with socket.create_connection(("127.0.0.1", chat.instance.port)) as client:
        client.sendall("\r\n".join([*lines, "", body]).encode())
        eventually(lambda: provider.held)
    eventually(lambda: not provider.held, 10)
    assert [call["outcome"] for call in eventually(chat.calls)] == ["client_disconnected"]
    assert (chat.said(), chat.rounds()) == (["Hello."], [])


def test_a_reply_that_the_user_stopped_keeps_its_injection(chat, provider):
    chat.space.remember(CAT)
    provider.will(Say("A long enough answer.", events=4, then="hang"))
    window = chat.window()
    window.messages = [{"role": "user", "content": ASK_CAT}]
    with window.sdk.chat.completions.create(model="gpt", messages=window.messages, stream=True) as stream:
        next(stream)
    eventually(chat.calls)
    window.messages.append({"role": "assistant", "content": "A lon"})
    window.say("Never mind.")
    assert_each_extends_the_last(provider.seen)
    assert blocks_in(provider.last) == [0]


def test_keys_are_tried_in_order_and_rest_after_failing(chat, provider):
    def keys_used(*script):
        provider.seen.clear()
        provider.will(*script)
        status = chat.post("/v1/chat/completions", model="gpt", messages=HELLO, stream=True).status_code
        return status, [request.key for request in provider.seen]

    chat.configure(upstreams=upstreams(provider, api_key_envs=["TEST_KEY_TWO"]), key_cooldown_seconds=0)
    assert keys_used(refusing(400)) == (400, [ONE])
    assert keys_used(Say("Begun, then lost.", events=3, then="drop")) == (200, [ONE])
    assert keys_used(Say(events=0, then="drop")) == (200, [ONE, TWO])
    assert keys_used() == (200, [ONE])
    chat.configure(key_cooldown_seconds=300)
    assert keys_used(refusing(401)) == (200, [ONE, TWO])
    assert keys_used() == (200, [TWO])
    assert keys_used(refusing(503)) == (503, [TWO])
    assert keys_used(refusing(500), refusing(429)) == (429, [ONE, TWO])


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("chat/completions", b'{"model": ', 400, "not valid JSON"),
        ("chat/completions", [], 400, "object"),
        ("chat/completions", {"model": "gpt", "messages": []}, 400, "`messages` is empty"),
        (
            "chat/completions",
            {"model": "gpt", "messages": [{"role": "user", "content": 3}]},
            400,
            "messages[0].content",
        ),
        ("chat/completions", {"model": "nobody", "messages": HELLO}, 400, "nobody"),
        ("chat/completions", {"model": "claude", "messages": HELLO, "n": 2}, 400, "`n`"),
        ("chat/completions", {"model": "gpt", "messages": HELLO, "stream": "yes"}, 400, "`stream`"),
        ("chat/completions", b'{"a":' + b"[" * 70 + b"]" * 70 + b"}", 422, "64 levels"),
        ("messages", b" " * (33 << 20), 413, "32 MiB"),
        ("messages", {"model": "claude"}, 400, "`messages`"),
        ("messages/count_tokens", {"model": "gpt", "messages": HELLO}, 400, "not translated"),
        ("responses", {"model": "claude", "input": "Hello."}, 400, "not translated"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_is_told_its_problem_and_reaches_no_provider(chat, provider, path, body, status, cause):
    response = chat.instance.http.post(f"/v1/{path}", content=body if isinstance(body, bytes) else json.dumps(body))
    assert (response.status_code, provider.seen) == (status, [])
    assert cause in response.json()["error"]["message"]
    assert ("type" in response.json()) == path.startswith("messages")


@distributed
@pytest.mark.parametrize("how", [signal.SIGSTOP, signal.SIGKILL], ids=["hung", "down"])
@pytest.mark.parametrize("name", ["recall", "gate", "nats-server"])
@pytest.mark.slow
def test_without_a_service_the_chat_goes_on_and_the_omission_is_recorded(chat, provider, name, how):
    chat.space.remember_all([{"text": CAT}, {"text": BIKE}])
    provider.will(Say("I know.", thought="Hm."), Say("I do not know.", thought="Hm?"))
    window = chat.window("anthropic", "claude", token=chat.token(), stream=True)
    window.say(ASK_CAT)
    chat.settle()
    # The bus soon gives up on a service by itself, so the others are in no hurry. Without the broker nobody answers.
    chat.configure(deadline_seconds=1 if name == "nats-server" else 30)
    counted = sum(chat.get("/health")["omissions"].values())

    with broken(chat.instance, name, how):
        assert window.say(ASK_BIKE).text == "I do not know."
    if name == "nats-server":
        # Nobody can say that the cat is not forgotten, so it is left out, and then so is the thinking bound to it.
        assert blocks_in(provider.last) == []
        assert "Hm." not in provider.sent
    else:
        assert blocks_in(provider.last) == [0]

    record = chat.rounds()[0]
    assert record["reason"] == "unavailable"
    # The deadline ends the wait for a hung broker, before its client gives up by itself.
    hung_broker = (name, how) == ("nats-server", signal.SIGSTOP)
    causes = {"recall: timeout"} if hung_broker else {"recall: timeout", "recall: unavailable"}
    assert causes & set(record["omitted"])
    assert sum(chat.get("/health")["omissions"].values()) > counted
    assert chat.said()[2:] == [ASK_BIKE, "I do not know."]
    chat.configure(deadline_seconds=30)
    window.say("Thanks.")
    assert blocks_in(provider.last) == [0]


@distributed
@pytest.mark.slow
def test_a_memory_forgotten_while_recall_is_hung_is_not_put_back(chat, provider):
    cat, _ = chat.space.remember_all([{"text": CAT}, {"text": BIKE}])
    window = chat.window()
    window.say(ASK_CAT)
    window.say(ASK_BIKE)
    chat.settle()
    with broken(chat.instance, "recall", signal.SIGSTOP):
        chat.space.call("DELETE", f"memories/{cat}")
        window.say("Count to one.")
    assert blocks_in(provider.last) == [2]
    with broken(chat.instance, "ingest", signal.SIGSTOP):
        window.say("Count to two.")
    assert blocks_in(provider.last) == [2]


@distributed
@pytest.mark.slow
def test_without_recall_a_block_is_left_out_if_a_turn_or_a_tag_could_hide_it(chat, provider):
    chat.space.remember(CAT)
    chat.space.record("earlier", [{"role": "user", "text": BIKE}])
    window = chat.window()
    window.say(ASK_CAT)
    window.say(ASK_BIKE)
    assert blocks_in(provider.last) == [0, 2]
    chat.settle()
    with broken(chat.instance, "recall", signal.SIGSTOP):
        window.say("Count to one.")
        assert blocks_in(provider.last) == [0]
        chat.space.call("PATCH", "settings", excluded_tags=["health"])
        window.say("Count to two.")
        assert blocks_in(provider.last) == []


class Replica(Instance):
    """A second gateway on the broker of `orbitwell up`."""

    def __init__(self, first, data):
        super().__init__(data, "gateway", command=(*first.command, "service"))
        broker = json.loads((first.data / "log" / "nats" / "server.conf").read_text())
        self.environment = dict(first.environment)
        token = (first.data / "token").read_text().strip()
        self.configure(nats_url=f"nats://{broker['authorization']['token']}@{broker['listen']}", token=token)
        data.mkdir()
        (data / "token").write_text(token)


@both_topologies
@pytest.mark.slow
def test_injections_reasoning_and_settings_outlast_the_gateway_that_made_them(chat, provider, mode, tmp_path):
    chat.space.remember_all([{"text": CAT}, {"text": BIKE}])
    chat.configure(max_cards=3, deadline_seconds=30)
    provider.will("I know.", Say(calls=[("look", {})], thought="Let me see."))
    window = chat.window("openai", "claude", tools=True, forgetful=True)
    window.say(ASK_CAT)
    window.say(ASK_BIKE)
    if mode == "serve":
        chat.instance.stop()
        chat.instance.start()
        window.answer_tools()
        assert chat.get("/api/config")["gateway"]["max_cards"] == 3
    else:
        with Replica(chat.instance, tmp_path / "replica") as replica:
            first, window.sdk = window.sdk, chat.sdk(port=replica.port)
            window.answer_tools()
            window.say("Count to one.")
            window.sdk = first
            chat.configure(max_cards=4)
            eventually(lambda: replica.http.get("/api/config").json()["gateway"]["max_cards"] == 4)
    window.say(ASK_CAT)
    assert_each_extends_the_last(provider.seen)
    assert (len(blocks_in(provider.last)), "Let me see." in provider.sent) == (2, True)
    assert len({turn["conversation_id"] for turn in chat.turns()}) == 1
