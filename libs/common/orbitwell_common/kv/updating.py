"""Changing a value that several processes may change at once."""

from collections.abc import Callable
from typing import TypeVar

import msgspec

from orbitwell_common.kv.port import KeyValue

T = TypeVar("T")


async def update(kv: KeyValue, key: str, kind: type[T], change: Callable[[T], T]) -> T:
    """Store what `change` makes of the value, or of an empty `kind`. It is called again if another got in between."""
    while True:
        entry = await kv.get(key)
        value = change(msgspec.json.decode(entry.value, type=kind) if entry else kind())
        if await kv.swap(key, msgspec.json.encode(value), entry.revision if entry else None):
            return value
