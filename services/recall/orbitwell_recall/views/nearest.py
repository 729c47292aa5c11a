"""A list of memories in the order of their meaning. Unlike a recall it filters first, has pages, and is not logged."""

from collections.abc import Sequence
from datetime import datetime

from msgspec.structs import replace

from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.domain.records import Memory
from orbitwell_common.messages.reads import ListMemories, MemoryPage
from orbitwell_common.models.port import Vectors
from orbitwell_common.text.moments import reduce_query
from orbitwell_recall.search.steps import Search
from orbitwell_recall.views.browsing import labels_of, matching_memories, memory_page
from orbitwell_recall.views.word_search import with_words


async def list_by_meaning(search: Search, request: ListMemories, query: str, now: datetime) -> MemoryPage:
    """Those that have all its words come first, since an embedder makes little of a name or a code."""
    state = search.state
    if (vector := await search.embed(reduce_query(query))) is None:
        raise Unavailable("The embedder did not answer, so nothing can be found by meaning now. Search by words.")
    found = await matching_memories(state, replace(request, q=None), now)
    worded = {memory.id for memory in with_words(found, query, state.entries, labels_of)}
    groups = [[memory for memory in found if (memory.id in worded) == first] for first in (True, False)]
    end, ordered = request.offset + request.limit, list[Memory]()
    for group in groups:
        ordered += await _nearest(search, vector, group, end - len(ordered)) if len(ordered) < end else []
    return memory_page(state, [each for each in ordered if each.id in state.entries], len(found), request, now)


async def _nearest(search: Search, vector: Vectors, memories: Sequence[Memory], most: int) -> list[Memory]:
    """Each by its nearest moment. Those that have no vector yet come last."""
    state, owners = search.state, dict[str, dict[int, str]]()
    for entry in filter(None, (state.entries.get(memory.id) for memory in memories)):
        owners.setdefault(state.group_of(entry), {}).update(dict.fromkeys(entry.keys, entry.id))
    cosines: dict[str, float] = {}
    for group, ids in owners.items():
        depth, best = most, dict[str, float]()
        while len(best) < most:
            depth *= 2
            for key, cosine in (await search.index.search(group, vector, min(depth, len(ids)), ids.keys())).items():
                best.setdefault(ids[key], cosine)
            if depth >= len(ids):
                break
        cosines |= best
    return sorted(memories, key=lambda memory: -cosines.get(memory.id, -2.0))[:most]
