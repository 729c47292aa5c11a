import asyncio
import random
import re
import sqlite3
from contextlib import aclosing, closing

import pytest

from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.log import jetstream
from orbitwell_common.log.port import Fenced, Retention, Subject
from orbitwell_common.log.sqlite import SqliteLog
from tests.support import files_holding, soon

INGEST = Subject("facts", 3, "ingest")
RECALL = Subject("facts", 3, "recall")
ELSEWHERE = Subject("facts", 30, "ingest")


async def bodies(log, stream="facts", after=0, **options):
    return [record.body async for batch in log.read(stream, after, **options) for record in batch if record.body]


async def test_an_empty_log_has_no_head_and_nothing_to_read(host):
    assert await host.log.head("facts") == 0
    assert await bodies(host.log) == []
    assert await host.log.get("facts", 1) is None


async def test_events_are_read_in_the_order_written_across_subjects(host):
    first = await host.log.append(INGEST, [b"a", b"b"])
    await host.log.append(ELSEWHERE, [b"c"])
    await host.log.append(RECALL, [b"d"])
    assert await bodies(host.log) == [b"a", b"b", b"c", b"d"]
    assert await bodies(host.log, after=first) == [b"c", b"d"]
    assert await bodies(host.log, partition=3) == [b"a", b"b", b"d"]
    assert await host.log.get("facts", first) == b"b"


async def test_there_is_a_head_for_the_stream_the_partition_and_the_subject(host):
    ingest, recall, elsewhere = [await host.log.append(subject, [b"x"]) for subject in (INGEST, RECALL, ELSEWHERE)]
    assert await host.log.head(*INGEST) == ingest
    assert await host.log.head("facts", 3) == recall
    assert await host.log.head("facts") == elsewhere
    assert await host.log.head("facts", 4) == await host.log.head("observations") == 0


async def test_a_stale_writer_is_fenced_and_writes_nothing(host):
    first = await host.log.append(INGEST, [b"a"], after=0)
    await host.log.append(RECALL, [b"another subject does not count"])
    await host.log.append(INGEST, [b"b", b"c"], after=first)
    for stale in (0, first):
        with pytest.raises(Fenced):
            await host.log.append(INGEST, [b"late"], after=stale)
    assert b"late" not in await bodies(host.log)


async def test_of_racing_writers_exactly_one_wins(host):
    racers = [host.log.append(INGEST, [b"%d" % number], after=0) for number in range(10)]
    results = await asyncio.gather(*racers, return_exceptions=True)
    assert sum(isinstance(result, Fenced) for result in results) == 9
    assert len(await bodies(host.log)) == 1


async def test_a_follower_gets_the_past_and_then_what_comes(host):
    await host.log.append(INGEST, [b"past"])
    async with aclosing(host.log.read("facts", follow=True)) as batches:
        assert [record.body for record in await anext(batches)] == [b"past"]
        waiting = asyncio.ensure_future(anext(batches))
        await asyncio.sleep(1.2)
        assert not waiting.done()
        await host.log.append(ELSEWHERE, [b"new"])
        assert [record.body for record in await waiting] == [b"new"]


async def test_many_events_and_large_ones_come_back_whole(host):
    written = [b"%d" % number for number in range(700)] + [bytes([number]) * 900_000 for number in range(25)]
    await host.log.append(Subject("facts", 30, "recall"), written[:1])
    early = await host.log.append(ELSEWHERE, written[1:2])
    await host.log.append(INGEST, written[2:], after=0)
    assert await bodies(host.log) == written
    assert await host.log.head("facts", 30) == early


async def test_the_log_and_its_identity_outlast_reopening(open_host):
    async with open_host() as host:
        identity, seq = host.log.identity, await host.log.append(INGEST, [b"kept"])
    async with open_host() as host:
        assert (host.log.identity, await host.log.head(*INGEST), await bodies(host.log)) == (identity, seq, [b"kept"])


@pytest.mark.parametrize("stream", ["facts", "observations"])
async def test_destroying_removes_the_bytes_and_spares_the_rest(host, stream, tmp_path_factory):
    subject, word = Subject(stream, 3, "ingest"), f"qx{host.log.identity}"
    seqs = [await host.log.append(subject, [body]) for body in (b"before", word.encode(), b"after", word.encode())]
    assert files_holding(tmp_path_factory.getbasetemp(), word)
    for _ in range(2):
        await host.log.destroy(stream, seqs[1::2])
    assert not files_holding(tmp_path_factory.getbasetemp(), word)
    assert await bodies(host.log, stream) == [b"before", b"after"]
    assert await host.log.head(*subject) == await host.log.head(stream, 3) >= seqs[2]
    with pytest.raises(Fenced):
        await host.log.append(subject, [b"stale"], after=0)
    assert await host.log.append(subject, [b"next"], after=await host.log.head(*subject)) > seqs[3]


async def test_a_follower_of_a_partition_gets_its_events_and_no_others(host):
    async with aclosing(host.log.read("facts", partition=3, follow=True)) as batches:
        for number in range(70):
            await host.log.append(ELSEWHERE, [b"theirs"])
            seq = await host.log.append((INGEST, RECALL)[number % 2], [b"%d" % number])
            assert await anext(batches) == [(seq, b"%d" % number)]
    assert await bodies(host.log, partition=3) == [b"%d" % number for number in range(70)]
    assert await host.log.get_many("facts", [seq, 2, seq + 9]) == [(2, b"0"), (seq, b"69")]


async def test_destroying_a_few_facts_leaves_the_rest_of_the_file_alone_and_many_give_their_room_back(tmp_path):
    dice, file = random.Random(1), tmp_path / "facts.sqlite"
    written = [b"zq%05dx " % number * dice.choice([3, 40, 200, 1500]) for number in range(600)]
    async with SqliteLog.open(tmp_path, Retention(60, 1 << 20)) as log:
        for start in range(0, 600, 7):
            await log.append(INGEST, written[start : start + 7])
        await log.destroy("facts", [])
        before, order = file.read_bytes(), dice.sample(range(600), 450)
        for number in order[:25]:
            await log.destroy("facts", [number + 1])
            assert not files_holding(tmp_path, f"zq{number:05}x")
        after = file.read_bytes()
        assert sum(before[at : at + 4096] != after[at : at + 4096] for at in range(0, len(before), 4096)) < 90
        await log.destroy("facts", [number + 1 for number in order[25:]])
        assert file.stat().st_size < len(before) / 2
        assert {int(number) for number in re.findall(rb"zq(\d{5})x", file.read_bytes())} == {*range(600)} - {*order}
        assert await bodies(log) == [body for number, body in enumerate(written) if number not in order]


async def test_observations_are_bounded_by_size_and_facts_are_not(open_host):
    async with open_host(observation_mib=1) as host:
        for stream in ("facts", "observations"):
            await host.log.append(Subject(stream, 0, "recall"), [b"%2000d" % number for number in range(1100)])
        kept = await bodies(host.log, "observations")
        assert sum(map(len, kept)) <= 1 << 20
        assert kept[-1] == b"%2000d" % 1099
        assert len(await bodies(host.log)) == 1100


async def test_observations_are_bounded_by_age(open_host):
    async with open_host() as host:
        await host.log.append(Subject("observations", 0, "recall"), [b"old"])

    async def gone():
        async with open_host(observation_days=0.3 / 86_400) as host:
            return not await bodies(host.log, "observations")

    await soon(gone)


async def test_a_reader_gets_an_append_whose_writer_gave_up_waiting(host):
    subject = Subject("facts", 0, "w")
    async with aclosing(host.log.read("facts", follow=True)) as batches, asyncio.timeout(30):
        await host.log.append(subject, [b"first"])
        await anext(batches)
        reading = asyncio.ensure_future(anext(batches))
        writing = asyncio.ensure_future(host.log.append(subject, [bytes(500_000)]))
        await asyncio.sleep(0.0005)
        writing.cancel()
        await asyncio.sleep(0.5)
        if await host.log.head("facts") == 1:  # it was stopped in time
            await host.log.append(subject, [bytes(500_000)])
        assert len((await reading)[0].body) == 500_000


async def test_a_read_goes_on_where_it_was_when_the_broker_drops_its_reader(open_nats_host):
    written, read, dropped = [b"%d" % number for number in range(700)], [], 0
    async with open_nats_host("one") as host:
        await host.log.append(INGEST, written)
        broker, stream = host.log._js, host.log._name("facts")
        async for batch in host.log.read("facts"):
            for consumer in () if read else await broker.consumers_info(stream):
                dropped += await broker.delete_consumer(stream, consumer.name)
            read += [record.body for record in batch]
    assert dropped == 1
    assert read == written


async def test_an_idle_follower_whose_reader_fell_silent_gets_what_someone_waits_for(open_nats_host, monkeypatch):
    monkeypatch.setattr(jetstream, "_FOLLOWING_PULL_SECONDS", 3600)
    async with open_nats_host("one") as host, aclosing(host.log.read("facts", partition=3, follow=True)) as batches:
        await host.log.append(INGEST, [b"before"])
        await anext(batches)
        reading, subscriptions = asyncio.ensure_future(anext(batches)), host.log._client._subs
        await subscriptions[max(subscriptions)].unsubscribe()
        await host.log.append(INGEST, [b"after"])
        await host.log.head("facts", 3)
        assert [record.body for record in await asyncio.wait_for(reading, 60)] == [b"after"]


async def test_bytes_that_another_program_keeps_in_place_are_not_called_destroyed(tmp_path):
    async with SqliteLog.open(tmp_path, Retention(60, 1 << 20)) as log:
        seq = await log.append(Subject("facts", 0, "w"), [b"zqxheld"])
        with closing(sqlite3.connect(tmp_path / "facts.sqlite")) as other:
            other.execute("BEGIN")
            other.execute("SELECT * FROM events").fetchall()
            with pytest.raises(Unavailable, match="Another program"):
                await log.destroy("facts", [seq])
        await log.destroy("facts", [seq])
        assert files_holding(tmp_path, "zqxheld") == []
