"""Gathering what may accompany direct hits. The gate decides what does."""

from msgspec.structs import replace

from orbitwell_common.messages.finding import Accompany, Companion, Company
from orbitwell_recall.excerpts import excerpt
from orbitwell_recall.graph import diffuse
from orbitwell_recall.search import Question, Search

_ASSOCIATIONS, _PERSONA = 6, 10


async def company(search: Search, request: Accompany) -> Company:
    shelf = search.shelf
    reading = search.readings(Question(request.query, request.now, 0))[0]

    def current(id: str) -> bool:
        memory = shelf.memories.get(id)
        standing = memory is not None and shelf.findable(shelf.entries[id]) and not memory.expired(request.now)
        return standing and shelf.successor(id) is None

    def salience(id: str) -> float:
        if not current(id):
            return 0.0
        memory = shelf.memories[id]
        closed = memory.resolved or memory.digested
        return 0.0 if closed and not reading.about_the_past else 0.7 + 0.06 * memory.importance

    def companion(id: str, beside: str | None = None, *path: str) -> Companion:
        return Companion(excerpt=excerpt(shelf, shelf.memories[id]), closeness=0.0, beside=beside, path=path)

    direct = {id: confidence for id, confidence in request.direct.items() if shelf.live(id)}
    links = [(id, link) for id in direct for link in shelf.relations_of(id)]
    contradictions = [
        companion(other, id, link.type)
        for id, link in links
        if link.type == "contradicts" and current(other := link.target if link.source == id else link.source)
    ]
    origins = [
        companion(link.target, id, link.type)
        for id, link in links
        if link.source == id and (link.type == "supersedes" or (link.type == "derived_from" and current(link.target)))
    ]
    paths = diffuse(direct, shelf.relations_of, salience)[:_ASSOCIATIONS] if request.walk else []
    associations = [
        replace(companion(path.ids[-1], path.ids[0], *path.types), strength=path.strength, confidence=path.confidence)
        for path in paths
    ]
    persona = [companion(id) for id in sorted(shelf.persona) if current(id) and id not in direct]

    keys = {each.excerpt.id: shelf.entries[each.excerpt.id].key for each in (*associations, *persona)}
    vector = await search.embed(reading.text) if keys else None
    cosines = {} if vector is None else await search.index.search(shelf.space, vector, len(keys), set(keys.values()))

    def measured(companions: list[Companion]) -> list[Companion]:
        return [
            replace(each, closeness=float(search.scale(cosines.get(keys[each.excerpt.id], 0.0)))) for each in companions
        ]

    return Company(
        associations=tuple(measured(associations)),
        contradictions=tuple(contradictions),
        origins=tuple(origins),
        persona=tuple(sorted(measured(persona), key=lambda each: -each.closeness)[:_PERSONA]),
    )
