"""What read-only and write-only tokens may do, on every route and with every tool.

The rules are the gateway's alone, so one instance in this process stands for both topologies.
"""

import json
import re
import secrets
from contextlib import asynccontextmanager, contextmanager
from datetime import timedelta
from functools import partial
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from benchmarks.instance import Space
from orbitwell_common.domain.ids import partition_of
from orbitwell_common.events.chat import ContextInjected, RoundCompleted, Unpacking
from orbitwell_common.events.gate import BlockWritten, ContextAdmitted
from orbitwell_common.events.memories import MemoryForgotten
from orbitwell_common.events.recalls import RecallPerformed
from orbitwell_common.log.port import Subject
from orbitwell_common.log.reading import recall_id
from orbitwell_gateway.compat.routes import endpoints
from orbitwell_gateway.http.routes import ROUTES, SPACE
from orbitwell_gateway.mcp import PATHS
from orbitwell_gateway.mcp.sets import SETS
from tests.continuity.world import embedded, world
from tests.support import eventually, files_holding

START = "2026-03-02T12:00Z"
CAT = "My cat is called Komugi."
FORGOTTEN = "My brother always calls me zqxmoth."
REJECTED = "I am allergic to zqxnuts."
EARLIER = "The spare key is under the zqxplanter."
MARKERS = ("zqxmoth", "zqxnuts", "zqxplanter", "zqxprompt", "zqxportrait")
ASKING = "What does my brother call me, what am I allergic to, and where is the spare key?"
KEY = "sk-" + "proj-" + "Zq7Xw2Lm9Rt4Vb8Nc3Hd6Jf1Kg5Ps0Ya" * 2

IN_A_SPACE = {f"{route.method} {route.path.removeprefix(SPACE + '/')}": route for route in ROUTES if route.in_space}
COMPATIBLE = [f"{method} {path}" for method, path, _ in endpoints(Mock(), Mock(), Mock())]
TOOLS = [(PATHS[name], tool) for name, tools in SETS.items() for tool in tools.values()]


@contextmanager
def instance_in(data, embedder):
    """With `on_host`, a test reaches the log and the services."""
    hosts = []

    @asynccontextmanager
    async def open_host(**settings):
        async with embedded(data)(**settings) as host:
            hosts.append(host)
            yield host

    with world(open_host, embedder, START) as life, life.running():
        life.on_host = lambda work: life._portal.call(work, hosts[0])
        yield life


@pytest.fixture(scope="module")
def running(embedder, tmp_path_factory):
    with instance_in(tmp_path_factory.mktemp("access"), embedder) as life:
        yield life


@pytest.fixture
def life(running):
    running.space = Space(running.http, secrets.token_hex(6))
    running.http.headers["X-Orbitwell-Space"] = running.space.name
    running.at(START)
    running.space.call("PATCH", "settings", time_zone="UTC")
    return running


def holder(life, access):
    """Asks as the holder of a new token. A path without a leading slash is in the space."""
    token = life.http.post("/api/v1/tokens", json={"access": access}).json()["token"]
    headers = {"Authorization": f"Bearer {token}", "Accept": "application/json, text/event-stream"}

    def ask(route, /, **fields):
        method, path = route.split()
        url = path if path.startswith("/") else f"/api/v1/spaces/{life.space.name}/{path}"
        given = {"json" if method in ("POST", "PATCH") else "params": fields}
        return life.http.request(method, url, headers=headers, **given)

    return ask


def call(ask, path, name, arguments):
    reply = ask(f"POST {path}", jsonrpc="2.0", id=1, method="tools/call", params={"name": name, "arguments": arguments})
    result = reply.json()["result"]
    return result.get("isError", False), result["content"][0]["text"]


def arguments_of(tool, text, id):
    """All that it requires, and its query."""
    schema = tool.definition()["inputSchema"]

    def value(name):
        if name.endswith(("id", "ids", "target")):
            return id
        return "relates_to" if name == "edge_type" else text

    named = [*schema.get("required", ()), *({"query"} & schema["properties"].keys())]
    more = {"trace": {"delete": True}, "darkroom_delete": {"confirm": "DELETE"}, "feedback": {"used": [id]}}
    more |= {"set_reminder": {"title": text}, "merge": {"node_ids": [id, "other"]}, "change_fact": {"action": "end"}}
    return {name: value(name) for name in named} | more.get(tool.tool_name(), {})


@pytest.fixture
def past(life):
    """A space in which each of the markers has been said, and is now hidden in its own way."""
    space = life.space
    life.chat(FORGOTTEN)
    life.chat(REJECTED)
    life.at("2026-03-03T05:00Z")
    proposals = {each["text"]: each["id"] for each in life.items("proposals")}
    space.call("POST", f"proposals/{proposals[REJECTED]}/reject")
    forgotten = space.call("POST", f"proposals/{proposals[FORGOTTEN]}/confirm")["memory_id"]
    cat, edited = space.remember(CAT), space.remember(EARLIER, title="zqxplanter")
    space.call("POST", f"memories/{forgotten}/comments", text="zqxmoth, of all names")
    space.call("POST", f"memories/{cat}/relations", target=forgotten, reason="Named like zqxmoth.")
    space.call("POST", "candidates", text=FORGOTTEN)
    space.call("POST", "journal/diaries", date="2026-03-03", text=FORGOTTEN)
    for text in ("A zqxportrait.", "Keeps a cat."):
        space.call("PATCH", "portraits/user", text=text)
    life.chat("What does my brother call me?", "Where is the spare key?", **{"X-Orbitwell-Debug-Detail": "full"})
    space.ambient("zqxprompt: what is my cat called?")
    space.recall("zqxprompt cat", passive=False)
    life.at("2026-03-03T06:00Z")
    space.call("PATCH", f"memories/{edited}", text="The neighbour has the spare key.", title="Key")
    space.call("DELETE", f"memories/{forgotten}")
    for text in ("We always deploy with zqxmoth here.", "We indent with tabs here."):
        rule = space.remember(text, project="shed")
        space.state()
        if "zqx" in text:
            space.call("DELETE", f"memories/{rule}")
    space.call("POST", "darkroom", note="A draft.")
    plain = space.record("c", [{"role": "user", "text": "It rains today."}])
    space.state()
    turns = [each["id"] for each in life.items("turns") if "zqx" in each["text"]]
    return SimpleNamespace(ids=[cat, edited, forgotten, *plain, *turns], cat=cat, forgotten=forgotten)


def ways_to_read(life, past):
    """For every route that reads, the paths and fields that might bring up what is hidden."""

    def each(name, *values, **fields):
        return [({}, {name: value} | fields) for value in values]

    def at(name, *values):
        return [({name: value}, {}) for value in values]

    plain = ("handoff", "flash", "jobs", "persona", "reminders", "status", "dreams", "darkroom", "settings", "state")
    return {
        **{f"GET {path}": [({}, {})] for path in (*plain, "census", "candidates", "secrets", "decisions", "hushes")},
        "GET memories": each("state", "live", "faded", "expired", "merged", "forgotten", reveal=True),
        "GET memories/{id}": at("id", *past.ids),
        **{f"GET {path}": [({}, {})] for path in ("projects", "indexing")},
        "POST projects/open": each("project", "shed"),
        "GET turns": [({}, {}), *each("containing", "zqx"), *each("q", "brother")],
        "GET turns/{id}": at("id", *past.ids),
        "GET facts": each("status", "current", "ended", "dismissed", "all", details=True),
        "GET erasure": each("id", *past.ids, with_turns=True),
        "POST recall": each("as_of", None, "2026-03-03T05:30Z", query=ASKING, k=50),
        "POST ambient": each("prompt", *ASKING.split(", "), "What do you know about me?", explain=True, opening=True),
        "POST explore": each("mode", "serendipity", "dormant", query=ASKING, now="2030-01-01"),
        "GET why/{id}": at("id", *past.ids),
        "GET views/{name}": at("name", "hot-topics", "connections", "dormant", "duplicates"),
        "POST save-candidates": each("messages", [{"role": "user", "text": "I always walk to work."}]),
        "GET proposals": each("status", "pending", "confirmed", "rejected", "all"),
        "GET journal/{kind}": at("kind", "impressions", "summaries", "diaries"),
        "GET portraits/{subject}": at("subject", "user", "relationship", "self"),
        "GET darkroom/{id}": at("id", "latest"),
        "GET word-map": each("q", "brother", "allergic", "key"),
        "GET events": each("stream", "facts", "observations", content=True, limit=500),
        "GET map": each("turns", False, True),
        "GET decisions/{seq}": at("seq", *(each["seq"] for each in life.items("decisions"))),
        "POST /api/hook/recall": each("query", *ASKING.split(", "), include_debug=True),
        "GET /api/search-raw": each("q", "", "brother", "allergic"),
        "POST /api/search-raw": each("q", "brother"),
        **{f"GET {path}": [({}, {})] for path in ("/api/debug/injections", "/api/debug/upstream-usage")},
        **{f"GET {path}": [({}, {})] for path in ("/api/config", "/breath-hook")},
    }


def markers_in(replies):
    return {(route, marker) for route, text in replies for marker in MARKERS if marker in text.lower()}


def test_a_read_only_token_reads_nothing_hidden_and_changes_nothing_on_any_route_or_tool(life, past):
    ways, reader = ways_to_read(life, past), holder(life, "read")
    changing = [name for name, route in IN_A_SPACE.items() if route.request.writes]
    changing += ["POST /api/ingest-raw", "POST /api/config"]
    assert {*ways, *changing} == {*IN_A_SPACE, *COMPATIBLE}, "say how a new route could show what is hidden"

    def replies(ask):
        return [(route, ask(route.format(**place), **fields)) for route in ways for place, fields in ways[route]]

    before, logged = life.space.state(), life.items("events", limit=500)
    read = replies(reader)
    assert markers_in((route, reply.text) for route, reply in read) == set()
    assert {reply.status_code for _, reply in read} == {200, 403, 404}
    closed = set(ways) - {route for route, reply in read if reply.is_success}
    assert closed == {"GET candidates", "GET erasure", "GET secrets", "GET word-map", "GET hushes", "GET /api/config"}
    for route in ("GET events", "GET why/{id}", "GET memories", "GET facts", "POST recall"):
        assert any(CAT in reply.text for name, reply in read if name == route), route
    for route in changing:
        assert reader(re.sub(r"{\w+}", past.cat, route)).status_code == 403, route
    for path, tool in TOOLS:
        for id in (past.cat, past.forgotten, past.ids[-1]):
            failed, text = call(reader, path, tool.tool_name(), arguments_of(tool, ASKING, id))
            assert markers_in([(tool, text)]) == set()
            assert failed or tool.effect == "reads" or tool.tool_name() in ("prefetch", "compact"), tool
    assert (life.space.state(), life.items("events", limit=500)) == (before, logged)

    whole = markers_in((route, reply.text) for route, reply in replies(holder(life, "full")))
    assert {marker for _, marker in whole} == set(MARKERS)


def test_facts_show_no_secret_and_a_read_only_token_none_that_was_dismissed(life):
    life.space.remember(f"I have a severe peanut allergy. My staging key is {KEY}.")
    life.space.remember("I live in Lisbon.")
    [home] = [each["id"] for each in life.items("facts") if "Lisbon" in each["text"]]
    life.space.call("PATCH", f"facts/{home}", ruling="dismissed")
    reader = holder(life, "read")
    for text in (reader("GET facts", details=True).text, call(reader, "/mcp", "facts", {})[1]):
        assert ["peanut" in text, KEY[:20] in text, "Lisbon" in text] == [True, False, False]
    assert [reader("GET facts", status=each).status_code for each in ("ended", "dismissed", "all")] == [200, 403, 403]
    assert call(reader, "/mcp", "facts", {"status": "dismissed"})[0]


def test_a_read_only_token_leaves_no_prompt_and_no_cooldown(life):
    cat, reader = life.space.remember(CAT), holder(life, "read")
    asked = partial(reader, "POST ambient", prompt="zqxprompt: what is my cat called?", session_id="main")
    assert [[card["id"] for card in asked().json()["cards"]] for _ in range(2)] == [[cat], []]
    assert life.space.ambient("What is my cat called?", session_id="main")["cards"]
    assert "zqxprompt" not in json.dumps(life.items("events", stream="observations", content=True))


ADDING = {
    "POST memories": lambda text: {"text": text},
    "POST memories/batch": lambda text: {"memories": [{"text": text}]},
    "POST turns": lambda text: {"conversation_id": "c", "turns": [{"role": "user", "text": text}]},
    "POST projects/learn": lambda text: {
        "project": "shed",
        "conversation_id": "c",
        "messages": [{"role": "user", "text": f"Never use tabs in this repo. {text}"}],
    },
    "POST candidates": lambda text: {"text": text, "ref": "r"},
    "POST journal/diaries": lambda text: {"date": "2026-03-01", "text": text},
    "POST reminders": lambda text: {"title": text},
    "POST darkroom": lambda text: {"note": text, "lock_for": "6h"},
    "POST /api/ingest-raw": lambda text: {"role": "user", "text": text},
}
ADDING_TOOLS = {"remember", "set_reminder", "declare_value", "declare_intention", "commit", "hold"}
ADDING_TOOLS |= {"reminder_create", "darkroom_enter"}
ID = re.compile(r"\b[0-9a-f]{16}\b")


def test_a_write_only_token_is_refused_all_but_adding_on_every_route_and_tool(life, past):
    writer, before = holder(life, "write"), life.space.state()
    for route in {*IN_A_SPACE, *COMPATIBLE} - {*ADDING}:
        replies = [
            writer(re.sub(r"{\w+}", id, route), erase=True, query="cat") for id in (past.cat, past.forgotten, "none")
        ]
        assert {(reply.status_code, reply.text) for reply in replies} == {(403, replies[0].text)}, route
    for name, value in {"supersedes": past.cat, "links": [{"target": "x"}], "sources": ["x"], "anchor": True}.items():
        assert writer("POST memories", text="New.", **{name: value}).status_code == 403
        assert writer("POST memories/batch", memories=[{"text": "A."}, {"text": "B.", name: value}]).status_code == 403
    assert writer("POST darkroom", note="More.", room_id="latest").status_code == 403
    for path, tool in TOOLS:
        if tool.tool_name() not in ADDING_TOOLS:
            failed, text = call(writer, path, tool.tool_name(), arguments_of(tool, CAT, past.cat))
            assert (failed, "This token may" in text) == (True, True), (tool, text)
    for path, arguments in (
        ("/mcp", {"id": past.cat, "erase": True}),
        ("/mcp/agent", {"node_ids": past.cat, "hard": True}),
    ):
        assert call(writer, path, "forget", arguments)[0]
    assert life.space.state() == before


def test_a_write_only_token_gets_the_same_reply_for_what_is_new_known_or_forgotten(life):
    owner, writer = holder(life, "full"), holder(life, "write")
    ways = [
        lambda ask, text, route=route: ask(route, **ADDING[route](text)).raise_for_status().text for route in ADDING
    ]

    def through(path, tool, ask, text):
        remark = {"context": "Over tea."} if (path, tool.tool_name()) == ("/mcp/agent", "remember") else {}
        failed, reply = call(ask, path, tool.tool_name(), arguments_of(tool, text, "") | remark)
        assert not failed, reply
        return reply

    ways += [partial(through, path, tool) for path, tool in TOOLS if tool.tool_name() in ADDING_TOOLS]
    for number, add in enumerate(ways):
        known, forgotten, new = (f"I always keep {thing} {number} in the shed." for thing in ("oars", "bees", "skis"))
        replies, stored = [], set()
        for text in (known, forgotten):
            stored.update(ID.findall(add(owner, text)))
            hidden = [each["id"] for each in life.items("memories") if each["text"] == forgotten]
            for id in hidden:
                life.space.call("DELETE", f"memories/{id}")
            life.now += timedelta(microseconds=1)
            replies.append((text, add(writer, text)))
        replies.append((new, add(writer, new)))
        shapes = {re.sub(r"\d\d\.\d{6}Z", "", ID.sub("", reply.replace(text, ""))) for text, reply in replies}
        assert len(shapes) == 1, shapes
        assert stored.isdisjoint(id for _, reply in replies for id in ID.findall(reply))
        assert forgotten not in life.texts("memories", limit=500)


def test_what_a_write_only_token_adds_is_stored_once_under_the_id_that_it_is_given(life):
    writer = holder(life, "write")
    id = writer("POST memories", text=CAT).json()["id"]
    writer("POST memories", text=CAT)
    assert [(each["id"], each["text"]) for each in life.items("memories")] == [(id, CAT)]
    life.space.remember("Buy milk.", expires_at="2020-01-01")
    life.space.call("DELETE", f"memories/{life.space.remember('Old.', ref='note')}", erase=True)
    writer("POST memories/batch", memories=[{"text": "Buy milk."}, {"text": "New.", "ref": "note"}])
    assert sorted(life.texts("memories")) == ["Buy milk.", CAT, "New."]


def records(life):
    owner = holder(life, "full")
    decisions = [f"GET decisions/{each['seq']}" for each in life.items("decisions")]
    replies = [owner(route) for route in ("GET decisions", *decisions, "GET /api/debug/injections")]
    replies.append(owner("GET events", stream="observations", content=True, limit=500))
    return [reply.raise_for_status().text for reply in replies]


def test_the_records_mask_a_secret_that_an_older_version_logged(life):
    id, told = life.space.remember(f"The staging key is {KEY} for now."), f"Deploy on Tuesday with {KEY} please"

    async def log_a_round(host):
        observe = partial(host.observe, "test", life.space.name)
        recall = recall_id(event := RecallPerformed("abc", told, (id,), passive=True), await observe(event))
        await observe(ContextAdmitted(recall, "search", "admitted", ()))
        await observe(BlockWritten(recall, told, (id,)))
        await observe(ContextInjected(step="s", sources=(id,), stable="", dynamic=told, detail={"candidates": [told]}))
        empty = dict.fromkeys(("omitted", "cards", "suppressed", "reapplied", "withdrawn"), ())
        words = dict.fromkeys(("step", "session_id", "conversation_id", "model", "route", "reason"), "s")
        await observe(
            RoundCompleted(
                **empty, **words, round=1, recall_id=recall, recorded=True, unpacking=Unpacking(), steps_ms={}
            )
        )

    life.on_host(log_a_round)
    assert [(KEY in text, "Deploy on Tuesday with [secret]" in text) for text in records(life)] == [(False, True)] * 4
    assert "The staging key is [secret] for now." in json.dumps(life.items("events", content=True))


def test_the_records_show_no_block_that_quotes_what_is_now_hidden(life):
    life.space.remember(CAT, tags=["pets"])
    life.chat("What is my cat called?")
    assert ["Komugi" in text for text in records(life)] == [False, True, True, True]
    life.space.call("PATCH", "settings", excluded_tags=["pets"])
    assert not any("Komugi" in text for text in records(life))


def test_raw_events_are_captured_like_any_turn(life):
    events = [
        {"role": "user", "text": f"Use {KEY} on Tuesday.", "metadata": {"env": [KEY]}},
        {"role": "user", "text": "<private>I have gout.</private>"},
    ]
    reply = life.http.post("/api/ingest-raw", json={"events": events}).json()
    assert [(item["status"], item.get("reason")) for item in reply["items"]] == [
        ("inserted", None),
        ("rejected", "private"),
    ]
    (turn,) = life.http.get("/api/search-raw").json()["items"]
    assert (turn["text"], turn["metadata"]) == ("Use [secret] on Tuesday.", {"env": ["[secret]"]})
    assert files_holding(life.data / "log", "I have gout") == []


def test_an_overlong_password_is_refused_before_it_is_normalised(life):
    life.http.post("/auth/setup", json={"password": "a long password"}).raise_for_status()
    life.http.cookies.clear()
    refused = life.http.post("/auth/login", json={"password": "a" + "\u0301\u0316" * 4000})
    assert (refused.status_code, "at most 1,024" in refused.text) == (401, True)


def test_a_projection_that_has_stopped_fails_the_liveness_probe(embedder, tmp_path):
    async def fail(_envelope):
        raise RuntimeError

    async def stop_dreaming(host):
        host.nodes["dream"][0].store.partition("s").prepare = fail
        await host.log.append(Subject("facts", partition_of("s"), "test"), [host.seal("s", MemoryForgotten("a"))])

    with instance_in(tmp_path, embedder) as life:
        assert [life.http.get(path).status_code for path in ("/healthz", "/health")] == [200, 200]
        life.on_host(stop_dreaming)
        eventually(lambda: life.http.get("/healthz").status_code == 503, 10)
        assert "The dream service stopped" in life.http.get("/healthz").text
        assert life.http.get("/health").json()["status"] == "stopped"
