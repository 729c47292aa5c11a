"""An index of a space's events by what they are about, so that its past can be read without reading the log through."""

from collections.abc import Collection, Iterable
from datetime import datetime

from msgspec import Struct

from orbitwell_common.domain.records import MERGED_INTO
from orbitwell_common.events import Envelope, Event, facts, memories, reflection
from orbitwell_common.events.field import FieldMoved, FieldReset
from orbitwell_common.events.recalls import ParaphrasesFound, Query
from orbitwell_common.events.spaces import SettingsChanged
from orbitwell_common.runtime.columns import Stored
from orbitwell_common.runtime.queries import Parameters
from orbitwell_common.runtime.tables import Tables

SPACE = "*"
"""What an event is about if it bears on everything."""

Kinds = Collection[type[Event]]


class Place(Struct, frozen=True, array_like=True):
    """Where an event is in the log. It holds ids and no text, and outlasts an event that is erased."""

    seq: int
    time: datetime
    kind: str
    about: tuple[str, ...]
    """The first is the event's own subject."""
    needs: tuple[str, ...]
    """What else has to be known to tell what the event did."""

    @property
    def id(self) -> str:
        return str(self.seq)


class _Columns(Struct):
    seq: int
    time: float
    kind: str
    about: tuple[str, ...]


def _columns(place: Place) -> _Columns:
    return _Columns(place.seq, place.time.timestamp(), place.kind, place.about)


PLACES = Stored(Place, _columns)


def _about(event: Event) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """And what it needs."""
    match event:
        case memories.TurnRecorded(turn):
            return (turn.id,), ()
        case memories.MemoryRemembered(memory):
            return (memory.id,), ()
        case (
            memories.TextEmbedded(id)
            | memories.MemoryEdited(id)
            | memories.MemoryForgotten(id)
            | memories.MemoryRestored(id)
            | memories.MemoriesUnrelated(id)
            | facts.FactsEmbedded(id)
            | facts.FactRuled(id)
            | reflection.ProposalDecided(id)
            | reflection.ProposalReopened(id)
        ):
            return (id,), ()
        case facts.FactsFound(source=source, facts=found, changes=changes):
            own = (source, *(fact.id for fact in found))
            return (*own, *(change.older for change in changes)), own
        case facts.FactWorded(id=id, changes=changes):
            return (id, *(change.older for change in changes)), (id,)
        case Query(id, hits=hits):
            return (id, *hits), ()
        case FieldMoved(bodies=bodies, ties=ties, withdrawn=withdrawn):
            moved = [each.id for each in bodies] + [each.id for each in ties] + [each.body for each in withdrawn]
            return (SPACE, *moved), ()
        case FieldReset(whose):
            return (whose or SPACE,), ()
        case memories.MemoriesRelated(link):
            about = (link.id, link.source, link.target)
            return about, about if link.type in ("supersedes", MERGED_INTO) else (link.id,)
        case memories.CommentAdded(comment):
            return (comment.memory_id,), ()
        case memories.ContentErased(ids) | memories.TurnsWithheld(ids) | ParaphrasesFound(ids):
            return ids, ()
        case memories.BranchChosen(discarded, resumed):
            return (*discarded, *resumed), ()
        case reflection.MemoryProposed(proposal):
            return (proposal.id, *proposal.sources), (proposal.id,)
        case facts.HushAsked(id, hidden):
            return (SPACE,), (id, *hidden)
        case facts.HushLifted() | facts.ProjectsJoined() | SettingsChanged():
            return (SPACE,), ()
    return (), ()


class Places:
    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._places = tables.stored(PLACES)

    def note(self, seq: int, envelope: Envelope) -> None:
        about, needs = _about(envelope.event)
        if about:
            self._places.put(Place(seq, envelope.time, type(envelope.event).__name__, about, needs))

    async def find(
        self,
        *,
        about: Iterable[str] | None = None,
        subject: Iterable[str] | None = None,
        kinds: Kinds = (),
        but: Kinds = (),
        after: datetime | None = None,
        until: datetime | None = None,
        last: int | None = None,
    ) -> list[Place]:
        """Those that meet every condition given, or the `last` few of them, in the order of the log."""
        p, tests = Parameters(), ["true"]
        if about is not None:
            named = 'SELECT seq, unnest(about) AS name FROM "Place"'
            tests.append(f"seq IN (SELECT seq FROM ({named}) WHERE name IN {p.texts(about)})")
        if subject is not None:
            tests.append(f"about[1] IN {p.texts(subject)}")
        for test, listed in (("IN", kinds), ("NOT IN", but)):
            tests += [f"kind {test} {p.texts(kind.__name__ for kind in listed)}"] if listed else []
        for test, time in ((">", after), ("<=", until)):
            tests += [f"time {test} {p(time.timestamp())}"] if time else []
        sql = f'SELECT body FROM "Place" WHERE {" AND ".join(tests)} ORDER BY seq DESC LIMIT {p(last)}'
        return [PLACES.decode(body) for (body,) in reversed(await self._tables.query(sql, p).fetch())]

    async def last_moves(self, ids: Iterable[str], until: datetime) -> set[int]:
        """Of each of these bodies, and of each tie between two of them. A move says all of what it leaves."""
        p = Parameters()
        wanted = p.texts(ids)
        sql = f"""
            SELECT max(seq) FROM (
                SELECT seq, unnest(about) AS name FROM "Place"
                WHERE kind = {p(FieldMoved.__name__)} AND time <= {p(until.timestamp())}
            ) WHERE split_part(name, ' ', 1) IN {wanted} AND split_part(name, ' ', -1) IN {wanted} GROUP BY name"""
        return {seq for (seq,) in await self._tables.query(sql, p).fetch()}
