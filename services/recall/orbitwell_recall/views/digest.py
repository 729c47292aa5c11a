"""The digest of everything in a space that a replay must bring back."""

import asyncio
import hashlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import msgspec

from orbitwell_common.runtime.queries import Query
from orbitwell_recall.projection.columns import ENTRIES
from orbitwell_recall.projection.state import RecallState

Encode = Callable[[str], bytes]


async def digest(state: RecallState) -> str:
    """Of one JSON list, which is never whole in memory. Places in the log are left out: another may renumber them."""

    def bodies(table: str, encode: Encode) -> tuple[Query, Encode]:
        return state.tables.query(f'SELECT body FROM "{table}" ORDER BY id'), encode

    parts: list[object] = [
        state.settings,
        bodies("Memory", str.encode),
        bodies("Turn", str.encode),
        state.unmasked.in_order(),
        [each.id for each in state.hidden.discarded.in_order() if each.id in state.turns],
        state.relations.in_order(),
        state.comments.in_order(),
        state.projects.all(),
        bodies("Entry", _lasting),
        state.learned.field.bodies.in_order(),
        state.learned.field.ties.in_order(),
    ]
    return await asyncio.to_thread(_hashed, parts)


def _lasting(body: str) -> bytes:
    entry = ENTRIES.decode(body)
    return msgspec.json.encode((entry.id, entry.moments, entry.embedded, entry.forgotten, entry.restored))


def _hashed(parts: list[object]) -> str:
    state = hashlib.sha256()
    for place, part in enumerate(parts):
        state.update(b"," if place else b"[")
        if isinstance(part, tuple):
            state = part[0].stream(partial(_with_list, state, part[1]))
        else:
            state.update(msgspec.json.encode(part))
    state.update(b"]")
    return state.hexdigest()


def _with_list(before: Any, encode: Encode, rows: Iterator[tuple[str]]) -> Any:
    (state := before.copy()).update(b"[")
    for place, (body,) in enumerate(rows):
        state.update(b"," * bool(place) + encode(body))
    state.update(b"]")
    return state
