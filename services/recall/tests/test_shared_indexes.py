"""Several replicas of recall's projection writing to one Qdrant (in its client's local mode) and one OpenSearch."""

import asyncio
import random
import secrets
import shutil
from contextlib import AsyncExitStack, aclosing, nullcontext
from dataclasses import replace

import httpx
import msgspec
import numpy as np
import pytest
from qdrant_client import AsyncQdrantClient

from orbitwell_common.domain.records import Memory
from orbitwell_common.events import memories as events
from orbitwell_common.log.port import Record, Subject
from orbitwell_common.models.port import pack
from orbitwell_common.runtime.damage import Damaged
from orbitwell_common.runtime.store import opened
from orbitwell_common.settings import Settings
from orbitwell_common.text.terms import term_id
from orbitwell_instance import wiring
from orbitwell_recall.indexes.arrays import ArrayIndex
from orbitwell_recall.indexes.opensearch import OpenSearchIndex
from orbitwell_recall.indexes.postings import PostingsIndex
from orbitwell_recall.indexes.qdrant import QdrantIndex
from orbitwell_recall.projection.store import RecallStore
from tests.support import soon

pytestmark = pytest.mark.filterwarnings("ignore:Payload indexes have no effect")

WORDS = ["fig", "kiwi", "plum", "yam"]
QUERY = np.array([1, 2, 4, 8], np.float32)


async def deletions_forgotten(http):
    """Until its clock's next tick, OpenSearch refuses an older version of a document that was deleted."""

    async def takes_an_older_one():
        return (await http.put("_doc/probe?version=1&version_type=external_gte", json={})).status_code != 409

    await http.delete("_doc/probe?version=2&version_type=external_gte")
    await soon(takes_an_older_one)


class Replicas:
    def __init__(self, host, stack, opensearch_url):
        self.host, self.name = host, f"t{secrets.token_hex(6)}"
        self.qdrant = AsyncQdrantClient(":memory:")
        self.opensearch_url = opensearch_url
        self._stack = stack

    async def open(self, folder, *, shared=True):
        vectors, texts = ArrayIndex(), PostingsIndex()
        if shared and self.opensearch_url:
            texts = await OpenSearchIndex.open(self.opensearch_url, self.name)
            await self._stack.enter_async_context(aclosing(texts))
        elif shared:
            vectors = await QdrantIndex.open(self.qdrant, self.name)
        settings = msgspec.structs.replace(self.host.settings, data=self.host.settings.data / folder)
        store = RecallStore(replace(self.host, settings=settings), lambda *_: nullcontext((vectors, texts)))
        return await (await self._stack.enter_async_context(opened(store))).hold(0)

    async def contents(self, catalogue):
        if not self.opensearch_url:
            return [await catalogue.vectors.search(group, QUERY, 100) for group in ("s", "s/hidden")]
        text = (await catalogue.space("s")).text
        return [await text.search({term_id(word): 1.0}, 100) for word in WORDS]

    async def lose(self, how):
        if self.opensearch_url:
            async with httpx.AsyncClient(
                base_url=f"{self.opensearch_url}/{self.name}-terms-0", trust_env=False
            ) as http:
                if how == "dropped":
                    return (await http.delete(str(http.base_url).rstrip("/"))).raise_for_status()
                await http.post("_refresh")
                emptying = http.post("_delete_by_query?refresh=true", json={"query": {"match_all": {}}})
                (await emptying).raise_for_status()
                return await deletions_forgotten(http)
        if how == "dropped":
            return await self.qdrant.delete_collection(self.name)
        points, _ = await self.qdrant.scroll(self.name, limit=1000)
        return await self.qdrant.delete(self.name, [point.id for point in points])

    async def history(self, seed, length=40):
        """Memories that are written, embedded, edited, forgotten, restored and erased in any order."""
        dice, words, story = random.Random(seed), {}, []
        for number in range(length):
            word, id = dice.choice(WORDS), dice.choice(list(words) or [None])
            match dice.choice(["new", "embed", "embed", "embed", "edit", "edit", "hide", "show", "erase"]):
                case step if step == "new" or len(words) < 3:
                    words[id := f"m{number}"], now = word, self.host.clock()
                    memory = Memory(id=id, text=word, at=now, created=now, updated=now)
                    story.append(events.MemoryRemembered(memory, ((0, len(word)),)))
                case "embed":
                    vector = pack(np.eye(4, dtype=np.float32)[[WORDS.index(words[id])]])
                    story.append(events.TextEmbedded(id, self.host.settings.generation, 0, 1, vector))
                case "edit":
                    words[id] = word
                    story.append(events.MemoryEdited(id, events.MemoryChanges(text=word), ((0, len(word)),)))
                case "hide" | "show" as step:
                    story.append((events.MemoryForgotten if step == "hide" else events.MemoryRestored)(id))
                case "erase":
                    del words[id]
                    story.append(events.ContentErased((id,)))
        bodies = [self.host.seal("s", event) for event in story]
        return [Record(await self.host.log.append(Subject("facts", 0, "test"), [body]), body) for body in bodies]


@pytest.fixture(params=["qdrant", "opensearch"])
async def replicas(request, tmp_path):
    url = request.getfixturevalue("opensearch_url") if request.param == "opensearch" else None
    async with wiring.embedded_host(Settings(data=tmp_path)) as host, AsyncExitStack() as stack:
        yield Replicas(host, stack, url)


async def test_the_index_always_shows_the_furthest_replica_whatever_those_behind_write(replicas):
    dice, log = random.Random(1), await replicas.history(1, 40 if replicas.opensearch_url else 300)
    alone, *sharing = [await replicas.open(name, shared=name != "alone") for name in ("alone", "a", "b", "c")]
    states = []
    while behind := [each for each in sharing if each.position < log[-1].seq]:
        replica = dice.choices(behind, [9, 3, 1][: len(behind)])[0]
        batch = [record for record in log if record.seq > replica.position][: dice.randint(1, 5)]
        await replica.apply(batch)
        await alone.apply(batch)
        states.append(await replicas.contents(alone))
        assert await replicas.contents(replica) == states[-1]
    assert len(set(map(str, states))) > 3


@pytest.mark.parametrize("how", ["dropped", "emptied"])
async def test_a_loss_is_noticed_by_a_replica_that_runs_and_by_one_that_starts_and_a_new_fold_mends_it(replicas, how):
    log, running = await replicas.history(3), await replicas.open("running")
    await running.apply(log)
    await running.save()
    await running.audit()
    whole = await replicas.contents(running)
    await replicas.lose(how)
    with pytest.raises(Damaged, match="has lost data"):
        await running.audit()
    shutil.copytree(replicas.host.settings.data / "running", replicas.host.settings.data / "restarted")
    with pytest.raises(Damaged, match="has lost data"):
        await (await replicas.open("restarted")).audit()
    fresh = await replicas.open("fresh")
    assert await replicas.contents(fresh) != whole
    await fresh.apply(log)
    await fresh.save()
    assert await replicas.contents(fresh) == whole
    await running.audit()


async def test_an_index_that_is_ahead_of_the_log_is_cleared(replicas):
    log, before = await replicas.history(3), await replicas.open("before")
    await before.apply([Record(seq + 1000, body) for seq, body in log])
    await before.save()
    assert any(await replicas.contents(before))
    assert not any(await replicas.contents(await replicas.open("after")))


async def test_one_partition_that_is_built_again_does_not_vouch_for_another():
    index = await QdrantIndex.open(client := AsyncQdrantClient(":memory:"), "test")

    async def filled(partition, position):
        await (part := await index.part(partition)).put("s", [partition], QUERY[None])
        await part.commit(position)
        await part.vouch(position)
        return part

    lost = await filled(1, 5)
    await client.delete_collection("test")
    await (await filled(2, 9)).audit()
    with pytest.raises(Damaged):
        await lost.audit()


async def test_a_mark_that_moves_on_while_it_is_being_read_is_no_loss():
    class Slow(QdrantIndex):
        overtaking = None

        async def _read_mark(self):
            mark, work, self.overtaking = await super()._read_mark(), self.overtaking, None
            await (work or asyncio.sleep(0))
            return mark

    index = await Slow.open(AsyncQdrantClient(":memory:"), "test")
    await index.put("s", [1], QUERY[None])
    await index.commit(1)
    index.overtaking = index.vouch(1)
    await index.audit()
    assert await index._read_mark() == 1
