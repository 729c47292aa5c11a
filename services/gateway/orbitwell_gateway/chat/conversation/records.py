"""The chat proxy's records in the key-value store, which hold ids and hashes."""

from collections.abc import Iterable, Mapping
from typing import Generic, TypeVar

import msgspec
from cachetools import TTLCache

from orbitwell_common.kv.content import rounds_prefix
from orbitwell_common.kv.port import KeyValue

T = TypeVar("T")
Keys = dict[str, bytes]

# Far less than the time after which a record is packed, so that no replica holds one that the store has let go.
_CACHED_SECONDS = 7 * 86_400


class Records(Generic[T]):
    """Values of one type under hashed names.

    Those that this replica noted are in memory too, since they may still be on their way to the store. For values that
    are `changing`, the store has the last word.
    """

    def __init__(self, kv: KeyValue, name: str, kind: type[T], *, changing: bool = False, cached: int = 20_000) -> None:
        self._kv = kv
        self._name = name
        self._changing = changing
        self._decode = msgspec.json.Decoder(kind).decode
        self._known: TTLCache[tuple[str, str], T] = TTLCache(cached, _CACHED_SECONDS)

    async def get(self, space: str, names: Iterable[str], *, offline: bool = False) -> dict[str, T]:
        names = list(names)
        found = {name: value for name in names if (value := self._known.get((space, name))) is not None}
        if not offline:
            stored = await self.stored(space, [name for name in names if self._changing or name not in found])
            found |= stored
            if not self._changing:
                self._known.update({(space, name): value for name, value in stored.items()})
        return found

    async def stored(self, space: str, names: Iterable[str]) -> dict[str, T]:
        """As the store has them now."""
        if not (wanted := {f"{rounds_prefix(space)}.{self._name}.{name}": name for name in names}):
            return {}
        return {wanted[key]: self._decode(raw) for key, raw in (await self._kv.get_many(list(wanted))).items()}

    def note(self, space: str, values: Mapping[str, T]) -> Keys:
        self._known.update({(space, name): value for name, value in values.items()})
        return {f"{rounds_prefix(space)}.{self._name}.{name}": msgspec.json.encode(v) for name, v in values.items()}

    def forget(self, space: str) -> None:
        for key in [key for key in self._known if key[0] == space]:
            self._known.pop(key, None)
