"""Making a space's map, and keeping its places for the next."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from cachetools import TTLCache

from orbitwell_common.messages.surveys import FieldMap
from orbitwell_common.models.port import Vectors, unpack
from orbitwell_common.runtime.host import Host
from orbitwell_recall.indexes.ports import VectorIndex
from orbitwell_recall.projection.state import RecallState
from orbitwell_recall.views.map.drawing import Place, draw
from orbitwell_recall.views.map.layout import Layout
from orbitwell_recall.views.map.past import read_past

_KEPT_SPACES, _KEPT_SECONDS = 4, 1800
# Searches share the index's thread, and wait for one such fetch at most.
_FETCHED = 500
# A space is laid out anew once this share of it is new or gone. Until then its points stay where they are.
_CHANGE = 0.1


@dataclass
class _CachedMap:
    layout: Layout
    texts: dict[str, int]
    """The hash of each text that it was laid out for."""
    places: dict[str, Place] = field(default_factory=dict)

    def add(self, vectors: Mapping[str, Vectors]) -> None:
        places = self.layout.place(np.array(list(vectors.values()), np.float32)).tolist()
        self.places.update(zip(vectors, map(tuple, places), strict=True))


class Mapper:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._sheets: TTLCache[tuple[str, bool, str], _CachedMap] = TTLCache(_KEPT_SPACES, _KEPT_SECONDS)
        self._one_at_a_time = asyncio.Lock()

    async def map(self, state: RecallState, index: VectorIndex, *, turns: bool) -> FieldMap:
        entries = [entry for entry in state.entries if entry.findable and (turns or entry.id in state.memories)]
        entries.sort(key=lambda entry: (entry.id in state.turns, entry.seq))
        items = [(state.item(entry.id), entry.seq) for entry in entries]
        keys = {entry.id: entry.key for entry in entries if entry.embedded}
        texts = {item.id: hash(item.text) for item, _ in items if item.id in keys}
        relations, generation = list(state.relations), self._host.settings.generation
        async with self._one_at_a_time:
            past = await read_past(self._host.log, state.space, generation)
            places: dict[str, Place] = {}
            if sheet := await self._sheet(index, (state.space, turns, generation), keys, texts):
                queries = {id: unpack(vector)[0] for id, vector in past.queries.items() if id not in sheet.places}
                await asyncio.to_thread(sheet.add, queries)
                places = {id: sheet.places[id] for id in (*keys, *past.queries) if id in sheet.places}
            return await asyncio.to_thread(draw, items, relations, places, past)

    async def _sheet(
        self, index: VectorIndex, name: tuple[str, bool, str], keys: dict[str, int], texts: dict[str, int]
    ) -> _CachedMap | None:
        sheet = self._sheets.get(name)
        if sheet and len(changed := texts.items() ^ sheet.texts.items()) <= _CHANGE * len(texts):
            vectors = await self._fetch(
                index, [(id, keys[id]) for id in sorted({id for id, _ in changed} & keys.keys())]
            )
        elif vectors := await self._fetch(index, list(keys.items())):
            layout = await asyncio.to_thread(lambda: Layout.of(np.stack(list(vectors.values()))))
            sheet = self._sheets[name] = _CachedMap(layout, {id: texts[id] for id in vectors})
        else:
            return None
        await asyncio.to_thread(sheet.add, vectors)
        return sheet

    async def _fetch(self, index: VectorIndex, keys: Sequence[tuple[str, int]]) -> dict[str, Vectors]:
        vectors: dict[str, Vectors] = {}
        for start in range(0, len(keys), _FETCHED):
            part = keys[start : start + _FETCHED]
            found = await index.fetch([key for _, key in part])
            vectors |= {id: found[key] for id, key in part if key in found}
        return vectors
