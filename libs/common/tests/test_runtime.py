"""The runtime, shown with a small service that counts forgettings and answers each with a restoring."""

import asyncio
import shutil
from contextlib import asynccontextmanager

import pytest
from msgspec import Struct

from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.domain.ids import PARTITIONS, partition_of
from orbitwell_common.events import decode
from orbitwell_common.events.memories import ContentErased, MemoryForgotten, MemoryRestored
from orbitwell_common.log.port import Subject
from orbitwell_common.messages.base import Request
from orbitwell_common.messages.upkeep import AreYouReady, Scrub, Settle
from orbitwell_common.runtime import leases
from orbitwell_common.runtime.host import Caused
from orbitwell_common.runtime.node import Node
from orbitwell_common.runtime.reactor import Reactor
from orbitwell_common.runtime.store import Store, opened
from orbitwell_common.runtime.tables import Owed
from tests.support import soon


class Seen(Struct, frozen=True):
    id: str
    times: int


class Tally:
    def __init__(self, _space, tables):
        self.tables = tables

    def times(self, id):
        return seen.times if (seen := self.tables[Seen].get(id)) else 0

    def apply(self, seq, envelope):
        match envelope.event:
            case MemoryForgotten("poison"):
                raise RuntimeError
            case MemoryForgotten(id):
                self.tables[Seen].put(Seen(id, self.times(id) + 1))
                self.tables[Owed].put(Owed(envelope.id, "restore", seq))
            case MemoryRestored():
                self.tables[Owed].pop(envelope.cause)


@asynccontextmanager
async def tally(host, *, reacting=False, refused=(), handlers=None):
    async with opened(Store(host, "tally", [Seen], Tally)) as store:
        node = Node("tally", host, store)

        async def react(space, causes):
            if any(cause.seq in refused for cause in causes):
                raise Unavailable("Not this one.")
            outputs = [Caused(MemoryRestored("x"), cause.id) for cause in causes]
            await node.commit(space, lambda state: ([out for out in outputs if out.cause in state.tables[Owed]], None))

        async with node.running(handlers or {}, [Reactor("restore", store, react, batch=4)] if reacting else []):
            yield node


async def append(host, space, id):
    return await host.log.append(Subject("facts", partition_of(space), "test"), [host.seal(space, MemoryForgotten(id))])


async def logged(host, kind):
    envelopes = [decode(record.body) async for batch in host.log.read("facts") for record in batch]
    return [envelope for envelope in envelopes if isinstance(envelope.event, kind)]


async def test_a_read_sees_every_earlier_write(host):
    async with tally(host) as node:
        for count in range(1, 30):
            await append(host, "s", "a")
            assert (await node.view("s")).times("a") == count


async def test_events_that_nobody_reads_gather_until_a_read_needs_them(host, monkeypatch):
    monkeypatch.setattr("orbitwell_common.runtime.follower._LINGER_SECONDS", 3600)
    async with tally(host) as node:
        for _ in range(3):
            await append(host, "s", "a")
        await asyncio.sleep(0.1)
        assert node.store.partition("s").position == 0
        assert (await node.view("s")).times("a") == 3


async def test_a_write_is_decided_on_what_other_services_have_logged_before_it(host, monkeypatch):
    class Count(Request[int], frozen=True):
        service, writes = "tally", True

    async def count(space, _request):
        return await node.commit(space, lambda state: ([], state.times("a")))

    monkeypatch.setattr("orbitwell_common.runtime.follower._LINGER_SECONDS", 3600)
    async with tally(host, handlers={Count: count}) as node:
        await append(host, "s", "a")
        assert await host.bus.ask("s", Count()) == 1


async def test_a_projection_resumes_from_its_position_and_applies_nothing_twice(host):
    for count in (1, 2, 3):
        async with tally(host) as node:
            assert node.store.partition("s").position == await host.log.head("facts")
            await append(host, "s", "a")
            await node.store.partition("s").apply(
                [record async for batch in host.log.read("facts") for record in batch]
            )
            assert (await node.view("s")).times("a") == count


async def test_a_damaged_file_is_rebuilt_from_the_log(host):
    async with tally(host) as node:
        await append(host, "s", "a")
        await node.view("s")
    next(host.folder("tally").rglob("*.duckdb")).write_bytes(b"rubbish" * 5000)
    async with tally(host) as node:
        assert (await node.view("s")).times("a") == 1


async def test_a_partition_that_is_damaged_while_it_runs_is_folded_again_and_no_other_is(host):
    async with tally(host) as node:
        for space in ("s", "t"):
            await append(host, space, "a")
            await node.view(space)
        damaged, sound = map(node.store.partition, "st")
        shutil.rmtree(node.store.folder(damaged.number))

        async def is_mended():
            return node.store.partitions.get(damaged.number) not in (None, damaged)

        await soon(is_mended)
        assert (await node.view("s")).times("a") == 1
        assert node.store.partition("t") is sound


async def test_an_erasure_rewrites_the_file_of_its_own_partition_only(host):
    async with tally(host) as node:
        for space in ("s", "t"):
            await append(host, space, "a")
            await node.view(space)
        await node.store.save()
        before = {file: file.stat().st_ino for file in host.folder("tally").rglob("*.duckdb")}
        await node.commit("s", lambda _: ([ContentErased(("x",))], None))
        await host.bus.ask("s", Scrub(), "tally")
        rewritten = [file.parent for file, inode in before.items() if file.stat().st_ino != inode]
        assert (len(before), rewritten) == (2, [node.store.folder(partition_of("s"))])


async def test_the_files_of_a_projection_that_was_not_partitioned_are_deleted(host):
    (host.folder("tally") / "vectors").mkdir(parents=True)
    (host.folder("tally") / "tally.duckdb").write_text("private words")
    async with tally(host):
        assert all(path.name.isdecimal() for path in host.folder("tally").iterdir())


async def test_spaces_that_were_closed_to_save_memory_come_back_whole(open_host):
    async with open_host(open_spaces=2) as host, tally(host) as node:
        for count in (1, 2):
            for number in range(12):
                await append(host, f"s{number}", "a")
                assert (await node.view(f"s{number}")).times("a") == count
        assert not node.store.crowded


async def test_a_failing_event_stops_the_projection_and_is_never_skipped(host):
    await append(host, "s", "poison")
    await append(host, "s", "a")
    for _ in range(2):
        async with tally(host) as node:
            with pytest.raises(Unavailable, match="stopped after event 0"):
                await node.view("s")
            assert not (await host.bus.ask("", AreYouReady(), "tally")).ready
            await append(host, "in another partition", "a")
            assert (await node.view("in another partition")).times("a")


async def test_a_reactor_that_was_down_answers_each_cause_once(host):
    async with tally(host, reacting=True):
        await append(host, "s", "answered before")
        await host.bus.ask("s", Settle(), "tally")
    for id in "abcdef":
        await append(host, "s", id)
    next(host.folder("tally").rglob("*.duckdb")).unlink()
    async with tally(host, reacting=True):
        await host.bus.ask("s", Settle(), "tally")
    causes = [envelope.cause for envelope in await logged(host, MemoryRestored)]
    assert sorted(causes) == sorted(envelope.id for envelope in await logged(host, MemoryForgotten))


async def test_one_cause_that_always_fails_does_not_hold_up_the_others(host):
    seqs = [await append(host, "s", id) for id in "abcd"]

    async def others_answered():
        return len(await logged(host, MemoryRestored)) == 3

    async with tally(host, reacting=True, refused=seqs[:1]):
        await soon(others_answered)


async def test_a_backlog_that_is_held_waits_for_a_request_and_holds_up_no_other_space(host):
    async def answered():
        return [envelope.space for envelope in await logged(host, MemoryRestored)]

    async with tally(host, reacting=True) as node:
        node.reactors[0].hold("held", 3600)
        await append(host, "held", "a")
        await node.view("held")
        await append(host, "free", "a")
        await soon(answered)
        assert await answered() == ["free"]
        await host.bus.ask("held", Settle(), "tally")
        assert await answered() == ["free", "held"]


async def test_an_output_has_the_same_id_whoever_emits_it(host):
    ids = [decode(host.seal("s", Caused(MemoryRestored("x"), cause))).id for cause in ("one", "one", "two")]
    assert ids[0] == ids[1] != ids[2]


@pytest.mark.parametrize("on_the_old_state", ["writes", "does nothing", "refuses"])
async def test_a_writer_decides_again_when_another_has_written_since_its_last_commit(host, on_the_old_state):
    folding = asyncio.Lock()

    def decide(state):
        if state.times("theirs"):
            return [MemoryForgotten("informed")], "informed"
        if on_the_old_state == "refuses":
            raise LookupError
        return [MemoryForgotten("stale")] if on_the_old_state == "writes" else [], "stale"

    async def prepare(_envelope):
        async with folding:
            pass

    async with tally(host) as node:
        node.store.partition("s").prepare = prepare
        await node.commit("s", lambda _: ([MemoryForgotten("ours")], None))
        async with folding:
            await host.log.append(
                Subject("facts", partition_of("s"), "tally"), [host.seal("s", MemoryForgotten("theirs"))]
            )
            committing = asyncio.create_task(node.commit("s", decide))
            await asyncio.wait([committing], timeout=0.1)
        assert await committing == "informed"
    assert [each.event.id for each in await logged(host, MemoryForgotten)] == ["ours", "theirs", "informed"]


async def test_two_writers_that_both_think_they_hold_a_partition_never_both_win(open_nats_host):
    def once(id):
        return lambda state: ([] if state.times(id) else [MemoryForgotten(id)], None)

    async with open_nats_host("one") as one, open_nats_host("two") as two, tally(one) as first, tally(two) as second:
        for id in map(str, range(25)):
            await asyncio.gather(first.commit("s", once(id)), second.commit("s", once(id)))
        assert len(await logged(one, MemoryForgotten)) == 25


async def test_partitions_are_shared_among_replicas_and_taken_over_from_a_dead_one(open_nats_host):
    async with open_nats_host("one") as one, open_nats_host("two", lease_seconds=1.0) as two:

        async def written_by(host):
            return (await leases.renew(host, "tally")).written_by(host.name)

        assert len(await written_by(one)) == PARTITIONS
        theirs, mine = await written_by(two), await written_by(one)
        assert theirs
        assert mine
        assert len(theirs) + len(mine) == len(theirs | mine) == PARTITIONS

        async def all_mine():
            return len(await written_by(one)) == PARTITIONS

        await soon(all_mine)
