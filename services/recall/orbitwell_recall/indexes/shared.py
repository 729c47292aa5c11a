"""What keeps an index right when the owners of every partition write to it.

A replica may be behind, rebuilding or paused, so its writes may be old. Each one therefore says "this is how the key
stood at this place in the log", and the server keeps the latest. A deleted key stays as a tombstone with its place.
One more tombstone for each partition, its mark, says up to which place it is whole, which shows when data is lost.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Self, TypeVar

from orbitwell_common.log.port import Log
from orbitwell_common.runtime.damage import Damaged

T = TypeVar("T")

# Marks count down from here, above the key of any moment.
_FIRST_MARK = 2**63 - 1


class SharedIndex(ABC):
    """Writes wait for `commit`, and only the last one to each key is sent."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._mark_key = _FIRST_MARK
        self.whole_to = 0

    async def part(self, partition: int) -> Self:
        """One partition's view of it, over the same connection, with waiting writes and a mark of its own."""
        part = copy.copy(self)
        part._mark_key = _FIRST_MARK - partition
        await part._prepare()
        return part

    @abstractmethod
    async def commit(self, position: int) -> None:
        """Send the waiting writes, as the state of their keys at `position`. Those that fail keep waiting."""

    @abstractmethod
    async def _read_mark(self) -> int | None:
        """None if an index that was there has gone."""

    @abstractmethod
    async def _write_mark(self, position: int) -> bool:
        """False if there is no index to put it in yet."""

    @abstractmethod
    async def _prepare(self) -> None:
        """Forget the waiting writes, and make the index if it is missing."""

    @abstractmethod
    async def drop(self) -> None:
        """Delete the index for good."""

    async def clear(self) -> None:
        await self.drop()
        await self._prepare()
        self.whole_to = 0

    async def resume(self, position: int, log: Log) -> None:
        """For a fold that had written everything up to `position` when it last stopped."""
        # The log has been put back to an earlier state, and places that are used again would be refused as old.
        if (await self._read_mark() or 0) > await log.head("facts"):
            await self.clear()
        self.whole_to = position

    async def audit(self) -> None:
        whole_to = self.whole_to  # it may move on while the mark is read
        if (mark := await self._read_mark()) is None or mark < whole_to:
            raise Damaged(self._title, "has lost data")

    async def vouch(self, position: int) -> None:
        """Call it once everything up to `position` is committed."""
        await self.audit()
        if await self._write_mark(position):
            self.whole_to = position


def in_groups(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))
