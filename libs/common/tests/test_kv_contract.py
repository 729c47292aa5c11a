import asyncio

import nats

from orbitwell_common.kv.content import content_key, erase_content


async def test_a_value_is_there_from_put_until_delete(host):
    assert await host.kv.get("tokens.a") is None
    await host.kv.put("tokens.a", b"one")
    await host.kv.put("tokens.a", b"two")
    assert (await host.kv.get("tokens.a")).value == b"two"
    await host.kv.delete("tokens.a")
    await host.kv.delete("tokens.never")
    assert await host.kv.get("tokens.a") is None


async def test_keys_are_listed_by_whole_prefix(host):
    assert await host.kv.keys("tokens") == []
    for key in ("tokens.b", "tokens.a", "tokens.gone", "tokensmith.c"):
        await host.kv.put(key, b"x")
    await host.kv.delete("tokens.gone")
    assert await host.kv.keys("tokens") == ["tokens.a", "tokens.b"]


async def test_of_racing_swaps_exactly_one_wins(host):
    assert sum(await asyncio.gather(*(host.kv.swap("leases.a", b"x", None) for _ in range(5)))) == 1
    revision = (await host.kv.get("leases.a")).revision
    assert sum(await asyncio.gather(*(host.kv.swap("leases.a", b"y", revision) for _ in range(5)))) == 1


async def test_a_deleted_key_counts_as_absent(host):
    await host.kv.put("leases.a", b"x")
    revision = (await host.kv.get("leases.a")).revision
    await host.kv.delete("leases.a")
    assert not await host.kv.swap("leases.a", b"y", revision)
    assert await host.kv.swap("leases.a", b"y", None)


async def test_many_values_are_written_and_read_by_many_at_once(host):
    batches = [{f"chat.{batch}.{item}": b"%d" % item for item in range(20)} for batch in range(100)]
    await asyncio.gather(*map(host.kv.put_many, batches))
    assert [await host.kv.get_many([*batch, "chat.absent"]) for batch in batches] == batches


async def test_erasure_takes_the_values_of_its_sources_and_those_that_name_none(host):
    keys = [
        content_key(*each) for each in [("a", "k", "n", "xy"), ("a", "k", "o"), ("a", "k", "p", "y"), ("b", "k", "q")]
    ]
    for key in keys:
        assert await host.kv.swap(key, b"words", None)
    for _ in range(2):
        await erase_content(host.kv, "a", {"x"})
    assert set(await host.kv.get_many(keys)) == set(keys[2:])


async def test_on_nats_a_deleted_key_leaves_no_marker_and_an_older_marker_goes_when_it_is_met(open_nats_host, nats_url):
    async with open_nats_host() as host, await nats.connect(nats_url) as client:
        js, name = client.jetstream(), host.settings.nats_prefix
        await host.kv.put_many({f"chat.{each}": b"x" for each in range(40)})
        await asyncio.gather(*(host.kv.delete_many([f"chat.{each}" for each in range(39)]) for _ in range(2)))
        assert (await js.stream_info(f"KV_{name}")).state.messages == 1
        await js.publish(f"$KV.{name}.chat.39", headers={"KV-Operation": "DEL"})
        assert await host.kv.keys("chat") == []
        assert (await js.stream_info(f"KV_{name}")).state.messages == 0
