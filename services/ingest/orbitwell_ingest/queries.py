"""Logged queries that give away what is being erased, although they did not return it."""

import asyncio

from orbitwell_common.events import Event
from orbitwell_common.events.memories import CommentAdded, MemoryEdited, MemoryRemembered, TurnRecorded
from orbitwell_common.events.recalls import Query
from orbitwell_common.log.reading import events_of, facts_at
from orbitwell_common.messages.reads import OwnTerms
from orbitwell_common.runtime.node import Node
from orbitwell_common.text.moments import reduce_query
from orbitwell_common.text.terms import term_ids
from orbitwell_ingest.state import IngestState


def _words_of(event: Event) -> tuple[str, str]:
    """Its title and its text."""
    match event:
        case MemoryRemembered(item) | TurnRecorded(item) | CommentAdded(item):
            return getattr(item, "title", None) or "", item.text
        case MemoryEdited(changes=changes):
            return changes.title or "", changes.text or ""
    return "", ""


async def revealing_queries(node: Node[IngestState], space: str, going: set[str]) -> set[str]:
    """Those that use a word found only in what is `going`, in any version, or that are one of its texts."""
    state, log = await node.view(space), node.host.log
    places = [int(each.id) for each in state.content_of(going) if each.query is None]
    words = [_words_of(fact.event) async for _, fact in facts_at(log, places)]
    written, said = await asyncio.to_thread(
        lambda: (
            {term for title, text in words for term in term_ids(f"{title} {text}")},
            {reduce_query(text) for _, text in words if text},
        )
    )
    own = set(await node.host.bus.ask(space, OwnTerms(tuple(going), tuple(written))))
    asked = sorted(int(each.id) for each in await state.queries())
    return {
        query.id
        for logged in ((facts_at(log, asked), events_of(log, "observations", space)) if own or said else ())
        async for _, envelope in logged
        if isinstance(query := envelope.event, Query)
        and (reduce_query(query.query) in said or not own.isdisjoint(term_ids(query.query)))
    }
