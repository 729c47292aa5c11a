"""What a key-value store must do. Keys are letters, digits, `-` and `_`, in parts joined by dots."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

CONTENT = "content"
"""The first part of a key whose value holds someone's words. Write it once, with `swap`, so it can be destroyed."""


class Entry(NamedTuple):
    value: bytes
    revision: int


class KeyValue(Protocol):
    async def get(self, key: str) -> Entry | None: ...

    async def get_many(self, keys: Sequence[str]) -> dict[str, bytes]:
        """The values of those that exist."""

    async def put(self, key: str, value: bytes) -> None: ...

    async def put_many(self, values: Mapping[str, bytes]) -> None:
        """A failure may leave some of them stored."""

    async def swap(self, key: str, value: bytes, revision: int | None) -> bool:
        """Write only if the key still has this revision, or with None only if it is absent."""

    async def delete(self, key: str) -> None:
        """Nothing is left in its place."""

    async def delete_many(self, keys: Sequence[str]) -> None:
        """A failure may leave some of them."""

    async def destroy(self, keys: Sequence[str]) -> None:
        """Delete keys under CONTENT and remove their bytes from the disk. Those already gone are no error."""

    async def keys(self, prefix: str) -> list[str]:
        """The keys whose first parts are `prefix`, sorted."""
