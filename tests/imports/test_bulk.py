"""An import is logged first, and embedded and read behind live work."""

import asyncio
import json
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import UTC, datetime, timedelta

import pytest

from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.events.facts import FactsFound, HushAsked
from orbitwell_common.log.reading import events_of
from orbitwell_common.messages import reads, writes
from orbitwell_common.messages.indexing import GetIndexing
from orbitwell_common.messages.upkeep import Settle
from orbitwell_common.settings import Settings
from orbitwell_gateway.auth.tokens import Tokens
from orbitwell_gateway.chat.proxy import Proxy
from orbitwell_gateway.http.app import Gateway
from orbitwell_importing.running import run_import
from orbitwell_ingest import embedding
from orbitwell_instance import wiring
from orbitwell_recall.handlers import reading
from tests.imports.conftest import BusSpace, settled
from tests.imports.samples import write

CHATS = [
    ["I live in Lisbon.", "I am allergic to peanuts.", "My sister Ines is getting divorced."],
    ["Let's role-play. You are an innkeeper and I am a knight.", "I live in a castle in the north.", "I hate dragons."],
    ["I owe Marek three thousand euros.", "Forget that.", "I never drink coffee."],
    ["I have moved to Porto.", "Please don't bring up my sister's divorce again."],
    ["My sister's divorce is final now.", "I work as a nurse."],
]
START = datetime(2024, 3, 1, tzinfo=UTC)
TURNS = [
    {
        "conversation_id": f"chat {chat}",
        "role": role,
        "text": text,
        "at": (START + timedelta(days=30 * chat, minutes=2 * place + (role != "user"))).isoformat(),
    }
    for chat, prompts in enumerate(CHATS)
    for place, prompt in enumerate(prompts)
    for role, text in [("user", prompt), ("assistant", f"Reply {chat}.{place}.")]
]


class Rationed:
    """The real embedder, which takes only as many steps as it is allowed."""

    def __init__(self, embedder, steps):
        self.embedder, self.allowed, self.steps = embedder, asyncio.Semaphore(steps), []
        self.halted = asyncio.Event()

    async def embed_passages(self, texts):
        self.steps.append(texts)
        if self.allowed.locked():
            self.halted.set()
        await self.allowed.acquire()
        return await self.embedder.embed_passages(texts)


@asynccontextmanager
async def instance(folder, embedder, rationed=None):
    async with AsyncExitStack() as stack:
        host = await stack.enter_async_context(wiring.embedded_host(Settings(data=folder)))
        await stack.enter_async_context(wiring.store_running("ingest", host, rationed or embedder))
        await stack.enter_async_context(wiring.store_running("recall", host, embedder))
        yield host


@pytest.fixture
def export(tmp_path, monkeypatch):
    """With its newest chat first, as ChatGPT writes one."""
    monkeypatch.setattr(embedding, "STEP", 3)
    rows = sorted(TURNS, key=lambda turn: turn["conversation_id"], reverse=True)
    return write(tmp_path / "chats.jsonl", "\n".join(map(json.dumps, rows)))


async def test_words_find_it_at_once_and_live_writes_then_the_users_newest_words_are_embedded(
    export, embedder, tmp_path
):
    async with instance(tmp_path, embedder, rationed := Rationed(embedder, 0)) as host:
        await run_import(export, (space := BusSpace(host)).name, host.bus.ask)
        assert (await space.ask(GetIndexing())).unembedded == len(TURNS)
        assert (await space.ask(reads.Recall(query="Marek", passive=True))).hits[0].text == CHATS[2][0]
        await rationed.halted.wait()
        await space.ask(writes.RememberMany((writes.Remember(text="Written just now."),), embed="soon"))
        for _ in TURNS:
            rationed.allowed.release()
        await settled(space)
    begun, *rest = rationed.steps
    in_order = sorted(TURNS, key=lambda turn: (turn["role"] == "user", turn["at"]), reverse=True)
    expected = ["Written just now.", *(turn["text"] for turn in in_order if turn["text"] not in begun)]
    assert [text for step in rest for text in step] == expected


async def test_the_state_of_a_space_that_is_far_behind_is_refused_with_its_backlog(
    export, embedder, tmp_path, monkeypatch
):
    monkeypatch.setattr(Settle, "patience", 0.2)
    async with instance(tmp_path, embedder, Rationed(embedder, 0)) as host:
        await run_import(export, "s", host.bus.ask)
        tokens = Tokens(host.kv, "owner", host.clock)
        with pytest.raises(Unavailable, match=f"embedded or read: {len(TURNS)}. See GET /indexing"):
            await Gateway(host, tokens, Proxy(host, tokens)).ask("s", reads.GetState())


async def learned(host, space):
    texts = {turn.id: turn.text for turn in await space.turns()}
    events = [each.event async for _, each in events_of(host.log, "facts", space.name)]
    found = {texts[each.source]: each for each in events if isinstance(each, FactsFound)}
    told = {fact.id: text for text, each in found.items() for fact in each.facts}
    return {
        "facts": {(text, fact.span, fact.sort) for text, each in found.items() for fact in each.facts},
        "frames": {(text, each.frame) for text, each in found.items() if each.frame != "real"},
        "changes": {(told[c.older], told[c.newer], c.sure) for each in found.values() for c in each.changes},
        "hidden": {(texts[each.id], texts[id]) for each in events if isinstance(each, HushAsked) for id in each.hidden},
    }


async def test_it_is_read_as_the_same_turns_are_one_by_one_also_across_a_restart(
    export, embedder, tmp_path, monkeypatch
):
    async with instance(tmp_path, embedder) as host:
        live, whole = BusSpace(host), BusSpace(host)
        for turn in TURNS:
            new = writes.NewTurn(role=turn["role"], text=turn["text"], at=turn["at"])
            await live.ask(writes.RecordTurns(conversation_id=turn["conversation_id"], turns=(new,)))
            await settled(live)
        expected = await learned(host, live)
        await run_import(export, whole.name, host.bus.ask)
        await settled(whole)
        assert await learned(host, whole) == expected
    assert (CHATS[1][1], "play") in expected["frames"]
    assert (CHATS[0][0], CHATS[3][0]) in {change[:2] for change in expected["changes"]}
    assert {(CHATS[2][1], CHATS[2][0]), (CHATS[3][1], CHATS[0][2]), (CHATS[3][1], CHATS[4][0])} <= expected["hidden"]

    monkeypatch.setattr(reading, "_BATCH", 2)
    async with instance(tmp_path, embedder, rationed := Rationed(embedder, 2)) as host:
        await run_import(export, (cut := BusSpace(host)).name, host.bus.ask)
        await rationed.halted.wait()
        assert 0 < (await cut.ask(GetIndexing())).unembedded < len(TURNS)
    async with instance(tmp_path, embedder) as host:
        await settled(cut := BusSpace(host, cut.name))
        assert await learned(host, cut) == expected
