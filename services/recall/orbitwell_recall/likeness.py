"""Which memories a new text is like, for the write gate and for reflection."""

from collections.abc import Sequence
from datetime import datetime

from orbitwell_common.messages.briefs import Likeness
from orbitwell_common.text.moments import reduce_query
from orbitwell_common.text.terms import overlap, term_ids
from orbitwell_recall.entries import Entry
from orbitwell_recall.search import Question, Search
from orbitwell_recall.shelf import Shelf

_LIKE, _TWIN = 4, 0.75


async def alike(search: Search, texts: Sequence[str], now: datetime) -> tuple[tuple[Likeness, ...], ...]:
    shelf = search.shelf
    memories = {key for key, entry in shelf.owners.items() if entry.id in shelf.memories}
    forgotten = [entry for entry in shelf.entries if entry.forgotten]
    found = []
    for text in texts:
        ranked = (await search.run(Question(reduce_query(text), now, _LIKE, memories, learned=False))).ranked
        found.append(
            tuple(
                Likeness(
                    id=hit.item.id,
                    text=hit.text,
                    at=hit.item.at,
                    cosine=hit.signals["meaning"],
                    overlap=max(overlap(text[:4000], hit.text), overlap(text[:4000], hit.item.text[:4000])),
                    coverage=hit.signals["window"],
                )
                for hit in ranked
            )
            + _hidden_twins(shelf, forgotten, text)
        )
    return tuple(found)


def _hidden_twins(shelf: Shelf, forgotten: Sequence[Entry], text: str) -> tuple[Likeness, ...]:
    wanted = set(term_ids(text[:4000]))
    sharing = (each.id for each in forgotten if not wanted.isdisjoint(each.term_set(0)))
    return tuple(
        Likeness(id=memory.id, text="", at=memory.at, cosine=0.0, overlap=share, coverage=0.0, forgotten=True)
        for memory in filter(None, map(shelf.memories.get, sharing))
        if (share := overlap(text[:4000], memory.text[:4000])) >= _TWIN
    )


async def compare(search: Search, query: str, texts: Sequence[str]) -> tuple[float, ...]:
    vector = await search.embed(reduce_query(query))
    others = [None if vector is None else await search.embed(text) for text in texts]
    return tuple(0.0 if vector is None or other is None else float(search.scale(vector @ other)) for other in others)
