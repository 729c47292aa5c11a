"""What a key-value store must do. Keys are letters, digits, `-` and `_`, in parts joined by dots."""

from typing import NamedTuple, Protocol


class Entry(NamedTuple):
    value: bytes
    revision: int


class KeyValue(Protocol):
    async def get(self, key: str) -> Entry | None: ...

    async def put(self, key: str, value: bytes) -> None: ...

    async def swap(self, key: str, value: bytes, revision: int | None) -> bool:
        """Write only if the key still has this revision, or with None only if it is absent."""

    async def delete(self, key: str) -> None: ...

    async def keys(self, prefix: str) -> list[str]:
        """The keys whose first parts are `prefix`, sorted."""
