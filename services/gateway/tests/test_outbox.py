import asyncio
import random
import sqlite3
from contextlib import closing

import pytest

from orbitwell_common.domain.errors import Invalid, Unavailable
from orbitwell_common.runtime import roster
from orbitwell_common.runtime.waiting_writes import flush_waiting, flushing
from orbitwell_gateway.chat import outbox as module
from orbitwell_gateway.chat.outbox import Outbox
from orbitwell_gateway.chat.spool import Spool
from orbitwell_gateway.chat.writes import PutKeys
from tests.support import files_holding, soon


class Service:
    """What the outbox writes to. It fails for the words that it is told to, and for all while it is down."""

    def __init__(self, folder):
        self.folder, self.taken, self.failures, self.down = folder, [], {}, False

    def outbox(self):
        return Outbox(Spool(self.folder), self.write)

    async def write(self, _space, write):
        [word] = write.values
        await asyncio.sleep(0)
        if self.failures.get(word) == "hang":
            await asyncio.Event().wait()
        if error := Unavailable("Down.") if self.down else self.failures.get(word):
            raise error
        self.taken.append(word)
        return []


@pytest.fixture
def service(tmp_path, monkeypatch):
    for name in ("_FIRST_PAUSE", "_LONGEST_PAUSE", "_FAREWELL_SECONDS", "_GRACE_SECONDS"):
        monkeypatch.setattr(module, name, 0.005)
    return Service(tmp_path / "waiting")


async def say(outbox, *words, conversation="one", space="s"):
    await outbox.secure(outbox.post(space, conversation, [PutKeys({word: b""}) for word in words]), 0)


async def drained(outbox):
    async def idle():
        return not outbox.waiting

    await soon(idle)


@pytest.mark.parametrize("seed", range(4))
async def test_through_outages_and_restarts_every_write_arrives_in_its_conversations_order(service, seed):
    chance, said = random.Random(seed), []
    for last in (False, False, False, True):
        async with (outbox := service.outbox()).running():
            for _ in range(12):
                service.down ^= chance.random() < 0.3
                said.append(word := f"{chance.choice('abc')}-marker-{len(said)}")
                await say(outbox, word, conversation=word[0])
            if last:
                service.down = False
                await drained(outbox)
    arrived = list(dict.fromkeys(service.taken))
    assert sorted(arrived, key=lambda word: word[0]) == sorted(said, key=lambda word: word[0])
    assert files_holding(service.folder, "marker") == []


async def test_a_write_that_is_refused_unreadable_or_faulty_holds_up_no_other(service):
    service.down = True
    async with (outbox := service.outbox()).running():
        await say(outbox, "damaged", "refused", "faulty", "good")
    with closing(sqlite3.connect(service.folder / "waiting.sqlite")) as file, file:
        file.execute("UPDATE writes SET body = x'c1' WHERE id = 1")
    service.down, service.failures = False, {"refused": Invalid("No."), "faulty": KeyError()}
    async with (outbox := service.outbox()).running():
        await drained(outbox)
    assert (service.taken, outbox.omissions) == (["good"], {"record: abandoned": 2, "record: set_aside": 1})
    service.failures = {}
    async with (outbox := service.outbox()).running():
        await drained(outbox)
    assert service.taken == ["good", "faulty"]


async def test_a_write_that_hangs_holds_up_only_its_own_conversation(service, monkeypatch):
    monkeypatch.setattr(module, "_ATTEMPT_SECONDS", 0.05)
    service.down, service.failures = True, {"stuck": "hang"}
    async with (outbox := service.outbox()).running():
        await say(outbox, "stuck", "behind")
        await say(outbox, "beside", conversation="two")
    service.down = False

    async def taken():
        return service.taken

    async with service.outbox().running():
        await soon(taken)
    assert service.taken == ["beside"]


async def test_a_flush_leaves_no_byte_of_its_space_or_says_why_not(service, host):
    async def enrolled():
        return host.replica is None or await roster.enrolled_replicas(host, "gateway")

    await flush_waiting(host, "s")  # no gateway is running
    service.down = True
    async with (outbox := service.outbox()).running(), flushing(host, outbox.flush), roster.enrolled(host, "gateway"):
        await soon(enrolled)
        await say(outbox, "quince", "faulty")
        await say(outbox, "stuck", space="other")
        with pytest.raises(Unavailable, match="is down"):
            await flush_waiting(host, "s")
        service.down, service.failures = False, {"stuck": Unavailable("Down."), "faulty": KeyError()}
        await flush_waiting(host, "s")
        assert service.taken == ["quince"]
        assert [bool(files_holding(service.folder, word)) for word in ("quince", "faulty", "stuck")] == [0, 0, 1]
