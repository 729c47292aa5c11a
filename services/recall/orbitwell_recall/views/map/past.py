"""What the log says of how the field came to be as it is."""

from dataclasses import dataclass, field
from datetime import datetime

from orbitwell_common.events.field import Body, FeedbackGiven, FieldMoved, FieldReset
from orbitwell_common.events.memories import MemoriesRelated, TextEmbedded
from orbitwell_common.events.recalls import RecallPerformed
from orbitwell_common.log.port import Log
from orbitwell_common.log.reading import events_of


@dataclass
class Past:
    """Events are known by their place in the log."""

    times: dict[int, datetime] = field(default_factory=dict)
    bodies: list[tuple[int, Body]] = field(default_factory=list)
    relations: dict[str, int] = field(default_factory=dict)
    queries: dict[str, bytes] = field(default_factory=dict)
    """Their vectors."""


async def read_past(log: Log, space: str, generation: str) -> Past:
    past, asked, moved = Past(), set[str](), set[str]()
    async for seq, envelope in events_of(log, "facts", space):
        match envelope.event:
            case TextEmbedded(id, made_by, vectors=vector):
                if id in asked and made_by == generation:
                    past.queries[id] = vector
            case RecallPerformed(id, embedding=embedding) | FeedbackGiven(id, embedding=embedding):
                asked.add(id)
                if embedding and embedding.generation == generation:
                    past.queries[id] = embedding.vector
            case FieldMoved(bodies=bodies):
                past.times[seq] = envelope.time
                past.bodies += [(seq, body) for body in bodies]
                moved.update(body.id for body in bodies)
            case FieldReset(whose):
                past.times[seq] = envelope.time
                past.bodies += [(seq, Body(id=id)) for id in sorted(moved) if whose in (None, id)]
            case MemoriesRelated(relation):
                past.times[seq] = envelope.time
                past.relations.setdefault(relation.id, seq)
    return past
