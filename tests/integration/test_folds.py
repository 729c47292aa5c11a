"""Random lives, lived through the real services: the state is always what a replay of the log gives."""

import asyncio
import random
import shutil
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from datetime import UTC, datetime

import pytest

from orbitwell_common.domain.errors import Conflict, Invalid, NotFound
from orbitwell_common.messages import briefs, field, reads, writes
from orbitwell_common.messages.base import STORES
from orbitwell_common.messages.upkeep import Settle
from orbitwell_common.runtime import stored
from orbitwell_instance import wiring

pytestmark = pytest.mark.slow

WORDS = ["otter", "heron", "ferry", "猫", "杭州", "rye", "piano"]


@asynccontextmanager
async def services(host, embedder):
    async with AsyncExitStack() as stack:
        for name in STORES:
            await stack.enter_async_context(wiring.store_running(name, host, embedder))
        yield


def random_request(chance, ids):
    text, one, other = " ".join(chance.sample(WORDS, 2)), chance.choice(ids), chance.choice(ids)
    turn = writes.NewTurn(role="user", text=text, at=f"2026-03-0{chance.randint(1, 3)}")
    choices = {
        writes.Remember(text=text): 8,
        writes.Remember(text=text, supersedes=one, kind=chance.choice(["note", "whisper"])): 2,
        writes.RecordTurns(conversation_id=chance.choice("ab"), turns=(turn,)): 4,
        writes.EditMemory(id=one, text=f"{text}. " * chance.choice([1, 90])): 2,
        writes.EditMemory(id=one, title=text, kind=chance.choice(["note", "whisper"])): 2,
        writes.ForgetMemory(one): 2,
        writes.RestoreMemory(one): 2,
        writes.ForgetMemory(one, erase=True): 1,
        writes.EraseTurn(one, erase=True): 1,
        writes.Relate(id=one, target=other, confidence=chance.random()): 3,
        writes.Unrelate(one, other): 1,
        writes.AddComment(id=one, text=text): 2,
        reads.Recall(query=text, k=2): 6,
        field.Feedback(query=text, used=tuple({one, other})): 6,
        field.Feedback(query=text, wrong=(one,)): 2,
        field.Feedback(query=text, undo=(one,)): 2,
        field.ResetLearning(one): 1,
        writes.Unmerge(one): 1,
        **({writes.Merge((one, other)): 2} if one != other else {}),
    }
    return chance.choices(list(choices), list(choices.values()))[0]


async def snapshot(host):
    for name in STORES:
        await host.bus.ask("s", Settle(), name)
    recalls = [reads.Recall(query=word, k=100, passive=True, now="2030-01-01") for word in WORDS]
    hits = [[(hit.id, round(hit.score, 4)) for hit in (await host.bus.ask("s", recall)).hits] for recall in recalls]
    views = [
        reads.ListMemories(q="otter", now="2030-01-01"),
        reads.ListMemories(unasked=True, now="2030-01-01"),
        reads.SearchTurns(unasked=True),
        briefs.GetFlash(now="2030-01-01"),
        briefs.Brief(datetime(2030, 1, 1, tzinfo=UTC)),
    ]
    seen = [await host.bus.ask("s", view) for view in views]
    return await host.bus.ask("s", reads.GetState()), hits, seen, await host.log.head("facts")


@pytest.mark.parametrize(("open_host", "seed"), [("embedded", 0), ("embedded", 1), ("nats", 2)], indirect=["open_host"])
async def test_the_state_after_any_life_is_that_of_a_restart_and_of_a_replay(host, embedder, seed, monkeypatch):
    if seed:  # as in a space too large for its cache, where each row is read when it is needed
        monkeypatch.setattr(stored, "CACHED", 0)
        monkeypatch.setattr(stored, "_ROW", 1e9)
    chance, ids = random.Random(seed), ["none"]
    for _ in range(2):
        async with services(host, embedder):
            for _ in range(80):
                with suppress(NotFound, Conflict, Invalid):
                    reply = await host.bus.ask("s", random_request(chance, ids[-12:]))
                    ids += [item.id for item in getattr(reply, "items", [reply]) if isinstance(item, writes.Written)]
            lived = await snapshot(host)
    assert lived[0].memories > 3
    for _ in ("restarted", "replayed"):
        async with services(host, embedder):
            assert await snapshot(host) == lived
        await asyncio.to_thread(shutil.rmtree, host.settings.projections)
