"""A search of the space as it was. Only the part that bears on the query is folded again, from its own events."""

from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
from msgspec import structs

from orbitwell_common.domain.records import Turn
from orbitwell_common.events import Envelope
from orbitwell_common.events.facts import FactsEmbedded, FactsFound
from orbitwell_common.events.field import FeedbackGiven, FieldMoved
from orbitwell_common.events.memories import (
    CommentAdded,
    ContentErased,
    MemoryEdited,
    MemoryRemembered,
    TextEmbedded,
    TurnRecorded,
)
from orbitwell_common.events.recalls import Query, RecallPerformed
from orbitwell_common.folds.places import SPACE, Place, Places
from orbitwell_common.log.reading import facts_at
from orbitwell_common.messages.reads import Recall
from orbitwell_common.runtime.host import Host
from orbitwell_common.runtime.queries import Parameters
from orbitwell_recall.field.field_boosts import attraction
from orbitwell_recall.indexes.keys import Keys
from orbitwell_recall.projection.state import RecallState
from orbitwell_recall.projection.temporary import TemporaryStore
from orbitwell_recall.search import ranking, requests
from orbitwell_recall.search.candidates import Pool
from orbitwell_recall.search.steps import Question, Search

WHOLE = 300
"""A space that had no more memories and turns than this is folded whole. A search would gather about as many."""

# Beyond the hits that are asked for, this many candidates bring the turns around them.
_CONTENDERS = 30
# What the last verdicts taught may have been undone since, and so draws nothing to the query in the present.
_VERDICTS = 50

_QUERIES = (RecallPerformed, FeedbackGiven)
# Made later, of a text as that stood.
_DERIVED = {kind.__name__ for kind in (TextEmbedded, FactsFound, FactsEmbedded)}


@dataclass(frozen=True, kw_only=True)
class _SearchOfAPart(Search):
    """How rare a word is cannot be told from texts that were chosen for having it, so the present space says."""

    rarity: dict[str, float]

    def _weighed(self, pool: Pool) -> Pool:
        return replace(pool, rarity={term: self.rarity.get(term, own) for term, own in pool.rarity.items()})


async def as_of(host: Host, present: Search, request: Recall, then: datetime, now: datetime) -> tuple[Search, Question]:
    """The space as the log had it then, less what has been forgotten, hidden or erased since."""
    today = await requests.of_recall(present.state, request, now)
    stored = await present.state.places.find(kinds=(MemoryRemembered, TurnRecorded), until=then, last=WHOLE + 1)
    if len(stored) <= WHOLE:
        ids, rarity = {place.about[0] for place in stored}, dict[str, float]()
    else:
        ids, rarity = await _candidates(present, today, then)
    store = await _rebuilt(host, present.state, ids, then)
    shared = present.embed, present.scale, present.rerank, present.weights, present.heads
    past = _SearchOfAPart(store.state, store.index, *shared, rarity=rarity)
    question = await requests.of_recall(store.state, request, now)
    # What hides a turn can be anywhere in the space, and only the present knows all of it.
    keep = question.keep
    return past, replace(question, keep=lambda item: keep(item) and (not isinstance(item, Turn) or today.keep(item)))


async def _candidates(present: Search, question: Question, then: datetime) -> tuple[set[str], dict[str, float]]:
    """What the present indexes find among what there was, and what they would find differently. And words' rarity."""
    state, ids, rarity = present.state, set[str](), dict[str, float]()
    among = (await _keys_until(state, then)).only(question.among)
    for parsed in present.parsed_queries(question):
        vector = await present.embed(parsed.text)
        drawn = (await attraction(state, present.index, parsed, vector)).keys(state)
        pool, signals = await present.measured(parsed, vector, among, drawn, question.projects)
        ids.update(entry.id for entry in pool.entries)
        rarity |= pool.rarity
        best = np.argsort(-ranking.scores(signals, present.weights)).tolist() if pool.keys else []
        contenders = (pool.entries[row] for row in best[: question.limit + _CONTENDERS])
        around = {code for entry in contenders for _, code in state.timeline.around(entry)}
        ids.update(entry.id for entry in await state.entries.fetch(around))
    edited = await state.places.find(kinds=(MemoryEdited,), after=then)
    verdicts = await state.places.find(kinds=(FeedbackGiven,), until=then, last=_VERDICTS)
    return ids.union(*(place.about for place in edited), *(place.about[1:] for place in verdicts)), rarity


async def _keys_until(state: RecallState, then: datetime) -> Keys:
    p = Parameters()
    sql = f"""SELECT code, moments FROM "Entry"
        WHERE seq IN (SELECT seq FROM "Place" WHERE time <= {p(then.timestamp())})"""
    return Keys.of_moments(*await state.tables.query(sql, p).fetch_arrays())


async def _places_of(places: Places, ids: set[str], then: datetime) -> tuple[set[int], set[str]]:
    """Of the events that make these things as they were, with all that those need. And all that they are about."""
    found: dict[int, Place] = {}
    known = set[str]()
    while ids:
        known |= ids
        new = await places.find(about=ids, but=(*_QUERIES, FieldMoved, CommentAdded))
        new = [place for place in new if place.time <= then or place.kind in (*_DERIVED, MemoryEdited.__name__)]
        found |= {place.seq: place for place in new}
        ids = {id for place in new for id in place.needs} - known
    return set(found), known


async def _rebuilt(host: Host, present: RecallState, ids: set[str], then: datetime) -> TemporaryStore:
    places = present.places
    seqs, known = await _places_of(places, {SPACE, *ids}, then)
    moves = {seq: each async for seq, each in facts_at(host.log, await places.last_moves(known, then))}
    bodies = (body for each in moves.values() if isinstance(each.event, FieldMoved) for body in each.event.bodies)
    referred = {id for body in bodies if body.id in known for id in body.references} - known
    asked = await places.find(subject=referred, kinds=_QUERIES)
    seqs |= (await _places_of(places, referred, then))[0]
    events = moves | {seq: each async for seq, each in facts_at(host.log, [*seqs, *(place.seq for place in asked)])}
    queries = (each.event for each in events.values() if isinstance(each.event, Query))
    await present.fetch_ids(known.union(referred, *(query.hits for query in queries)))
    store = TemporaryStore(present.space, host.settings.generation)
    await store.play(_in_order(present, events, {place.about[0] for place in asked}, then))
    there = (entry.id for entry in store.state.entries)
    gone = tuple(id for id in there if not _still_there(present, id))
    await store.play([(0, Envelope(id="", space=present.space, time=then, event=ContentErased(gone)))])
    return store


def _still_there(present: RecallState, id: str) -> bool:
    return present.live(id) and present.live(present.links.survivor(id))


def _in_order(
    present: RecallState, events: dict[int, Envelope], queries: set[str], then: datetime
) -> list[tuple[int, Envelope]]:
    """A vector made later counts, if the text that it is of was there by then.

    Queries come last. With most moves left out, the fold would take some of them for no longer needed.
    """
    first, last, reworded = list[tuple[int, Envelope]](), list[tuple[int, Envelope]](), set[str]()
    for seq, envelope in sorted(events.items()):
        match envelope.event:
            case Query(hits=hits) as query:
                if all(_still_there(present, id) for id in hits):
                    last.append((seq, structs.replace(envelope, event=structs.replace(query, hits=()))))
            case TextEmbedded(id) if id in queries:
                last.append((seq, envelope))
            case TextEmbedded(id) if id in reworded:
                pass
            case MemoryEdited(id, moments=moments) if envelope.time > then:
                reworded.update([id] if moments is not None else [])
            case _:
                first.append((seq, envelope))
    return first + last
