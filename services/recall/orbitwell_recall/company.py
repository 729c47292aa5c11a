"""Gathering what may accompany direct hits. The gate decides what does."""

from msgspec.structs import replace

from orbitwell_common.messages.finding import Accompany, Companion, Company
from orbitwell_common.runtime.field import tie_weight
from orbitwell_recall import fading
from orbitwell_recall.entries import first_key
from orbitwell_recall.excerpts import excerpt
from orbitwell_recall.graph import diffuse
from orbitwell_recall.nudges import nearest_moved
from orbitwell_recall.search import Question, Search
from orbitwell_recall.visibility import Visibility

_ASSOCIATIONS, _PERSONA, _LENSED = 6, 10, 10
# Ties of this weight in all give a resonance of one half.
_RESONANT = 2.0


async def company(search: Search, request: Accompany) -> Company:
    shelf = search.shelf
    reading = search.readings(Question(request.query, request.now, 0))[0]

    visibility = Visibility(shelf, request.exclude_tags)

    def current(id: str) -> bool:
        return id in shelf.memories and fading.current(shelf, id, request.now) and visibility.shows(id)

    def salience(id: str) -> float:
        if not current(id) or fading.faded(shelf, id, request.now):
            return 0.0
        memory = shelf.memories[id]
        closed = memory.resolved or memory.digested
        return 0.0 if closed and not reading.about_the_past else 0.7 + 0.06 * memory.importance

    def companion(id: str, beside: str | None = None, *path: str) -> Companion:
        return Companion(excerpt=excerpt(shelf, shelf.memories[id]), closeness=0.0, beside=beside, path=path)

    direct = {id: confidence for id, confidence in request.direct.items() if shelf.live(id)}
    links = [(id, link) for id in direct for link in shelf.links.of(id)]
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
    paths = diffuse(direct, shelf.links.of, salience)[:_ASSOCIATIONS] if request.walk else []
    associations = [
        replace(companion(path.ids[-1], path.ids[0], *path.types), strength=path.strength, confidence=path.confidence)
        for path in paths
    ]
    persona = [companion(id) for id in sorted(shelf.persona) if current(id) and id not in direct]

    vector = await search.embed(reading.text) if associations or persona or shelf.learned.moved else None
    moved = await nearest_moved(shelf, search.index, vector, _LENSED)
    lensed = [companion(id) for id in moved if id not in direct and salience(id)]
    keys = {each.excerpt.id: first_key(shelf.space, each.excerpt.id) for each in (*associations, *persona, *lensed)}
    cosines = {}
    if vector is not None and keys:
        cosines = await search.index.search(shelf.space, vector, len(keys), set(keys.values()))

    def measured(companions: list[Companion]) -> list[Companion]:
        return [
            replace(each, closeness=float(search.scale(cosines.get(keys[each.excerpt.id], 0.0)))) for each in companions
        ]

    def through_the_field(each: Companion) -> Companion:
        ties = shelf.learned.field.ties_of(each.excerpt.id)
        weight = sum(tie_weight(ties[id], request.now) for id in direct if id in ties)
        closeness = float(search.scale(moved[each.excerpt.id]))
        return replace(
            each, closeness=closeness, gap=closeness - each.closeness, resonance=weight / (weight + _RESONANT)
        )

    return Company(
        lensed=tuple(sorted(map(through_the_field, measured(lensed)), key=lambda each: -each.gap)),
        associations=tuple(measured(associations)),
        contradictions=tuple(contradictions),
        origins=tuple(origins),
        persona=tuple(sorted(measured(persona), key=lambda each: -each.closeness)[:_PERSONA]),
    )
