"""Which memories a new text is like, for the write gate and for reflection."""

from collections.abc import Sequence
from datetime import datetime

from orbitwell_common.messages.briefs import Likeness
from orbitwell_common.text.moments import reduce_query
from orbitwell_common.text.terms import overlap
from orbitwell_recall.privacy.scope import Scope
from orbitwell_recall.privacy.visibility import Visibility
from orbitwell_recall.projection.state import RecallState
from orbitwell_recall.search.steps import Question, Search

_LIKE = 4


async def alike(
    search: Search, texts: Sequence[str], project: str | None, now: datetime
) -> tuple[tuple[Likeness, ...], ...]:
    state, scope = search.state, Scope.of(search.state, project)
    memories = scope.keys(state, state.timeline.keys(layer="memory"))
    visibility = await Visibility.of(state)
    found = []
    for text in texts:
        ranked = (await search.run(Question(reduce_query(text), now, _LIKE, memories, learned=False))).ranked
        found.append(
            tuple(
                Likeness(
                    id=hit.item.id,
                    text=hit.text if visibility.shows(hit.item.id, outdated=True) else "",
                    at=hit.item.at,
                    cosine=hit.signals["meaning"],
                    overlap=max(overlap(text[:4000], hit.text), overlap(text[:4000], hit.item.text[:4000])),
                    coverage=hit.signals["window"],
                )
                for hit in ranked
            )
            + _withdrawn(state, text, now)
        )
    return tuple(found)


def _withdrawn(state: RecallState, text: str, now: datetime) -> tuple[Likeness, ...]:
    ids = {id for id, _, _ in state.hidden.withdrawn.claims.repeated_in(text[:4000])}
    return tuple(
        Likeness(id=id, text="", at=now, cosine=0.0, overlap=1.0, coverage=0.0, forgotten=True) for id in sorted(ids)
    )


async def compare(search: Search, query: str, texts: Sequence[str]) -> tuple[float, ...]:
    vector = await search.embed(reduce_query(query))
    others = [None if vector is None else await search.embed(text) for text in texts]
    return tuple(0.0 if vector is None or other is None else float(search.scale(vector @ other)) for other in others)
