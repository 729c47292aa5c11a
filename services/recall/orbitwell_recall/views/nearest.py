"""A list of memories in the order of their meaning. Unlike a recall it filters first, has pages, and is not logged."""

from datetime import datetime

import numpy as np

from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.messages.reads import ListMemories, MemoryPage
from orbitwell_common.models.port import Vectors
from orbitwell_common.runtime.stored import Codes
from orbitwell_common.text.moments import reduce_query
from orbitwell_recall.indexes.keys import Keys
from orbitwell_recall.search.steps import Search
from orbitwell_recall.views.browsing import matching_memories, memory_page
from orbitwell_recall.views.filters import NEWEST
from orbitwell_recall.views.word_search import has_words


async def list_by_meaning(search: Search, request: ListMemories, query: str, now: datetime) -> MemoryPage:
    """Those that have all its words come first, since an embedder makes little of a name or a code."""
    state = search.state
    if (vector := await search.embed(reduce_query(query))) is None:
        raise Unavailable("The embedder did not answer, so nothing can be found by meaning now. Search by words.")
    selection = await matching_memories(state, request, now)
    listed = f"code, moments, findable, {has_words(query, selection.value)} AS worded"
    codes, moments, findable, worded = await selection.columns(listed, NEWEST)
    lacking, ordered = request.offset + request.limit, []
    for own in (worded, ~worded):
        cosines: dict[int, float] = {}
        for shown in (True, False) if lacking > 0 else ():
            some = own & (findable == shown)
            cosines |= await _nearest(search, state.group(findable=shown), vector, codes[some], moments[some], lacking)
        # Those that have no vector yet come last, and those beyond the page in any order.
        measured = np.isin(codes[own], list(cosines))
        nearest = sorted(codes[own][measured].tolist(), key=lambda code: -cosines[code])
        ordered += [np.array(nearest, np.int64), codes[own][~measured]]
        lacking -= int(own.sum())
    return await memory_page(state, np.concatenate(ordered), request, now)


async def _nearest(
    search: Search, group: str, vector: Vectors, codes: Codes, moments: Codes, most: int
) -> dict[int, float]:
    """Each by its nearest moment."""
    keys, firsts = Keys.of_moments(codes, moments), np.sort(codes)
    depth, best = most, dict[int, float]()
    while keys and len(best) < most:
        depth *= 2
        for key, cosine in (await search.index.search(group, vector, min(depth, len(keys)), keys)).items():
            best.setdefault(int(firsts[firsts.searchsorted(key, "right") - 1]), cosine)
        if depth >= len(keys):
            break
    return best
