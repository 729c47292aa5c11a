"""What the log says of how the field came to be as it is."""

from dataclasses import dataclass, field
from datetime import datetime

from orbitwell_common.events.field import Body, FeedbackGiven, FieldMoved, FieldReset
from orbitwell_common.events.memories import MemoriesRelated, TextEmbedded
from orbitwell_common.events.recalls import RecallPerformed
from orbitwell_common.folds.places import Places
from orbitwell_common.log.port import Log
from orbitwell_common.log.reading import facts_at


@dataclass
class Past:
    """Events are known by their place in the log."""

    times: dict[int, datetime] = field(default_factory=dict)
    bodies: list[tuple[int, Body]] = field(default_factory=list)
    relations: dict[str, int] = field(default_factory=dict)
    queries: dict[str, bytes] = field(default_factory=dict)
    """The vectors of those that have pulled something."""


async def read_past(log: Log, places: Places, generation: str) -> Past:
    past, moved = Past(), set[str]()
    for place in await places.find(kinds=(MemoriesRelated,)):
        past.times[place.seq] = place.time
        past.relations.setdefault(place.about[0], place.seq)
    async for seq, envelope in facts_at(log, (each.seq for each in await places.find(kinds=(FieldMoved, FieldReset)))):
        past.times[seq] = envelope.time
        match envelope.event:
            case FieldMoved(bodies=bodies):
                past.bodies += [(seq, body) for body in bodies]
                moved.update(body.id for body in bodies)
            case FieldReset(whose):
                past.bodies += [(seq, Body(id=id)) for id in sorted(moved) if whose in (None, id)]
    pulling = {pull.id for _, body in past.bodies for pull in body.pulls}
    asked = await places.find(subject=pulling, kinds=(RecallPerformed, FeedbackGiven))
    embedded = await places.find(subject=(place.about[0] for place in asked), kinds=(TextEmbedded,))
    async for _, envelope in facts_at(log, (place.seq for place in (*asked, *embedded))):
        match envelope.event:
            case TextEmbedded(id, made_by, vectors=vector) if made_by == generation:
                past.queries[id] = vector
            case RecallPerformed(id, embedding=embedding) | FeedbackGiven(id, embedding=embedding):
                if embedding and embedding.generation == generation:
                    past.queries[id] = embedding.vector
    return past
