"""Making a space's map, and keeping its places for the next."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np
from cachetools import TTLCache

from orbitwell_common.messages.surveys import FieldMap
from orbitwell_common.models.port import Vectors, unpack
from orbitwell_common.runtime.host import Host
from orbitwell_recall.indexes.ports import VectorIndex
from orbitwell_recall.projection.state import RecallState
from orbitwell_recall.projection.times import time_of
from orbitwell_recall.views.map.drawing import Place, Point, draw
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


async def _points(state: RecallState, *, turns: bool) -> tuple[list[Point], dict[str, int], dict[str, int]]:
    """No text leaves DuckDB. For those that are embedded, it also gives their keys and the hashes of their texts."""
    of_an_item = "code, body->>'created' AS created, hash(folded) AS text"
    items = f'SELECT {of_an_item}, tags FROM "Memory"' + f' UNION ALL SELECT {of_an_item}, [] FROM "Turn"' * turns
    query = state.tables.query(
        f"""SELECT id, seq, turn, time, created, tags, code, embedded, text
        FROM "Entry" JOIN ({items}) USING (code) WHERE findable ORDER BY turn, seq"""
    )

    def listed() -> tuple[list[Point], dict[str, int], dict[str, int]]:
        points, keys, texts = [], {}, {}
        for id, seq, turn, time, created, tags, code, embedded, text in query.rows():
            points.append(Point(id, seq, turn, time_of(time), datetime.fromisoformat(created), tags))
            if embedded:
                keys[id], texts[id] = code, text
        return points, keys, texts

    return await asyncio.to_thread(listed)


async def _texts(state: RecallState, ids: Sequence[str]) -> list[str]:
    await state.fetch_ids(ids)
    return [state.item(id).text for id in ids if state.live(id)]


class Mapper:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._sheets: TTLCache[tuple[str, bool, str], _CachedMap] = TTLCache(_KEPT_SPACES, _KEPT_SECONDS)
        self._one_at_a_time = asyncio.Lock()

    async def map(self, state: RecallState, index: VectorIndex, *, turns: bool) -> FieldMap:
        items, keys, texts = await _points(state, turns=turns)
        relations, generation = list(state.relations), self._host.settings.generation
        async with self._one_at_a_time:
            past = await read_past(self._host.log, state.places, generation)
            places: dict[str, Place] = {}
            if sheet := await self._sheet(index, (state.space, turns, generation), keys, texts):
                queries = {id: unpack(vector)[0] for id, vector in past.queries.items() if id not in sheet.places}
                await asyncio.to_thread(sheet.add, queries)
                places = {id: sheet.places[id] for id in (*keys, *past.queries) if id in sheet.places}
            loop = asyncio.get_running_loop()

            def read(ids: Sequence[str]) -> list[str]:
                return asyncio.run_coroutine_threadsafe(_texts(state, ids), loop).result()

            return await asyncio.to_thread(draw, items, relations, places, past, read)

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
