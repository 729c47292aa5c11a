from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from orbitwell_common.events import Envelope
from orbitwell_common.log.reading import events_of
from orbitwell_common.messages.writes import Remember
from orbitwell_common.runtime.node import Node
from orbitwell_common.runtime.tables import Tables
from orbitwell_ingest import decisions, drafts, embedding, service
from orbitwell_ingest.state import IngestState

NOW = datetime(2030, 1, 1, tzinfo=UTC)


def test_a_batch_that_another_replica_fenced_halfway_logs_only_the_rest():
    batch = [drafts.draft_memory(Remember(text=text), NOW, ZoneInfo("UTC"), "") for text in ("one", "two", "three")]
    state = IngestState(Tables(), "model")
    events, stored = decisions.remember(state, batch)
    state.apply(1, Envelope(id="first", space="s", time=NOW, event=events[0]))
    assert decisions.remember(state, batch) == (events[1:], stored)


async def test_a_text_that_another_replica_has_just_embedded_gets_no_empty_event(host, embedder):
    batch = [drafts.draft_memory(Remember(text=text), NOW, ZoneInfo("UTC"), "") for text in ("one", "two")]
    async with service.projection(host) as store:
        node = Node("ingest", host, store)
        async with node.running({}):
            await node.commit("s", lambda state: decisions.remember(state, batch))
            causes = list((await node.view("s")).owed)
            for stale in (causes[:1], causes):
                await embedding.embed(node, embedder, "s", stale)
    assert [each.event.count async for _, each in events_of(host.log, "facts", "s") if each.cause] == [1, 1]
