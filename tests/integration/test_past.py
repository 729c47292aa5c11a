"""`why`, the map and `as_of` read their own events, however many others share their partition."""

from contextlib import AsyncExitStack
from itertools import count

import pytest
import pytest_asyncio

from orbitwell_common.domain.ids import partition_of
from orbitwell_common.messages import field, reads, surveys, writes
from orbitwell_common.settings import Settings
from orbitwell_instance import wiring
from orbitwell_recall.search import as_of, candidates
from tests.imports.conftest import BusSpace, settled

pytestmark = pytest.mark.asyncio(loop_scope="module")

THINGS = ["kettle", "ladder", "violin", "tent", "lamp", "atlas", "kayak", "drill", "quilt", "easel"]
ROOMS = ["attic", "cellar", "shed", "hall", "study", "porch", "pantry", "loft", "barn", "nursery"]
QUERIES = ["my car", "who wakes me up?", "what is the rent?", "Do I live in Lisbon?", "what size?"]
NEIGHBOURS_EVENTS = 600


class Past:
    """A space, its time `then`, and what has happened to it before and since."""

    async def fill(self, host):
        self.host, self.space = host, (space := BusSpace(host))
        texts = [f"The {thing} is kept in the {room}." for thing in THINGS for room in ROOMS]
        await space.ask(writes.RememberMany(tuple(writes.Remember(text=text) for text in texts)))
        self.car, dog = await space.remember("I drive a green Skoda."), await space.remember("My dog is Bruno.")
        self.old, new = await space.remember("The rent is 900."), await space.remember("The flat costs more now.")
        await space.ask(writes.Relate(id=new, target=self.old, type="supersedes"))
        said = [("user", "Which tyres fit my car?"), ("assistant", "Size 195."), ("user", "I have moved to Porto.")]
        await space.remember("I live in Lisbon.", at="2020-01-01")
        turns = tuple(writes.NewTurn(role=role, text=text) for role, text in said)
        await space.ask(writes.RecordTurns(conversation_id="c", turns=turns))
        for query, used in [("my car", self.car), ("who wakes me up?", dog), ("my car", self.car)]:
            await space.ask(field.Feedback(query=query, used=(used,)))
        await settled(space)
        self.found = {query: (await space.ask(reads.Recall(query=query, passive=True))).hits for query in QUERIES}
        self.then = host.clock().isoformat()
        await space.ask(writes.EditMemory(id=self.car, text="I go everywhere on foot."))
        await space.ask(writes.Unrelate(id=new, target=self.old, type="supersedes"))
        await space.ask(field.ResetLearning(dog))
        await space.remember("My car is a red Fiat.")
        names = (f"neighbour {number}" for number in count())
        neighbour = BusSpace(host, next(name for name in names if partition_of(name) == partition_of(space.name)))
        turns = tuple(writes.NewTurn(role="assistant", text=f"Reply {each}.") for each in range(NEIGHBOURS_EVENTS // 2))
        await neighbour.ask(writes.RecordTurns(conversation_id="c", turns=turns))

    async def counting(self, request):
        """The answer, and how many events it took from the log."""
        log, taken = self.host.log, []
        get_many, read = log.get_many, log.read

        async def getting(*asked):
            taken.extend(found := await get_many(*asked))
            return found

        async def reading(*asked, **options):
            async for batch in read(*asked, **options):
                taken.extend(batch)
                yield batch

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(log, "get_many", getting)
            patch.setattr(log, "read", reading)
            return await self.space.ask(request), len(taken)


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def past(tmp_path_factory, embedder):
    async with AsyncExitStack() as stack:
        host = await stack.enter_async_context(wiring.embedded_host(Settings(data=tmp_path_factory.mktemp("past"))))
        for name in ("ingest", "recall", "gravity-updater"):
            await stack.enter_async_context(wiring.store_running(name, host, embedder))
        await (made := Past()).fill(host)
        yield made


async def test_why_reads_the_events_of_its_memory(past):
    history, taken = await past.counting(field.Why(past.car))
    assert ([each.what for each in history.items], taken) == (["remembered", "used", "used", "edited"], 6)
    history, taken = await past.counting(field.Why(past.old))
    assert ([each.what for each in history.items], taken) == (["remembered", "related", "unrelated"], 3)


async def test_the_map_reads_the_moves_and_their_queries(past):
    drawn, taken = await past.counting(surveys.GetFieldMap())
    assert len(drawn.points.id) > 100
    assert any(move.mass > 1 for move in drawn.moves)
    assert taken == 3 + 1 + 3  # the moves, the reset and the feedback


@pytest.mark.parametrize("query", QUERIES)
async def test_as_of_folds_a_part_of_a_large_space_and_finds_what_was_found_then(past, monkeypatch, query):
    request, found = reads.Recall(query=query, as_of=past.then), past.found[query]
    whole, all_of_it = await past.counting(request)
    assert [(hit.text, hit.score) for hit in whole.hits] == [
        (hit.text, pytest.approx(hit.score, abs=0.02)) for hit in found
    ]
    monkeypatch.setattr(as_of, "WHOLE", 0)
    monkeypatch.setattr(candidates, "DEPTH", 10)
    part, taken = await past.counting(request)
    assert (part.hits[0].text, part.hits[0].superseded_by) == (found[0].text, found[0].superseded_by)
    assert 0 < 2 * taken < all_of_it < NEIGHBOURS_EVENTS
