"""A service's projection: the partitions that this replica holds, each in a folder of its own."""

import asyncio
import shutil
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any, Generic, TypeVar

from orbitwell_common.domain.ids import partition_of
from orbitwell_common.events.spaces import INSTANCE
from orbitwell_common.runtime.columns import Kind
from orbitwell_common.runtime.database import Database, Engine, Moved
from orbitwell_common.runtime.host import Host
from orbitwell_common.runtime.ownership import ALL
from orbitwell_common.runtime.partition import F, Partition
from orbitwell_common.runtime.tables import Owed, Tables
from orbitwell_common.telemetry.effects import Effects

# With this many times `open_spaces` open, folds wait for some to be closed.
_CROWDED = 4


class Store(Generic[F]):
    def __init__(
        self,
        host: Host,
        name: str,
        rows: Sequence[Kind],
        build: Callable[[str, Tables], F] | None,
        origin: str = "",
        *,
        needs_instance: bool = False,
    ) -> None:
        """`origin` names whatever else the rows depend on. When it changes, they are folded again from the start.

        If it `needs_instance`, every replica holds the partition that has the instance's own events.
        """
        self.host = host
        self.name = name
        self.clock = host.clock
        self.effects = Effects(name)
        self.partitions: dict[int, Partition[F]] = {}
        self.everywhere = frozenset([partition_of(INSTANCE)] * needs_instance)
        self._rows: list[Kind] = [*rows, Owed]
        self._build = build
        self._origin = f"{host.log.identity} {origin}"
        self._engine = Engine()
        self._closing: dict[int, AsyncExitStack] = {}

    async def open(self) -> None:
        """Whatever else is in its folder is an earlier layout's, and may hold text."""
        self.host.folder(self.name).mkdir(parents=True, exist_ok=True)
        for path in set(self.host.folder(self.name).iterdir()) - set(map(self.folder, ALL)):
            await asyncio.to_thread(shutil.rmtree if path.is_dir() else Path.unlink, path)

    async def close(self) -> None:
        await asyncio.gather(*map(self.release, list(self.partitions)))

    def folder(self, number: int) -> Path:
        return self.host.folder(self.name) / f"{number:02}"

    def on_disk(self) -> frozenset[int]:
        return frozenset(number for number in ALL if self.folder(number).exists())

    def database(self, number: int, origin: str = "") -> Database:
        return Database(self._engine, self.folder(number) / f"{self.name}.duckdb", self._rows, self._origin + origin)

    async def new_partition(self, number: int, stack: AsyncExitStack) -> Partition[F]:
        """What is put on `stack` is closed after the partition."""
        assert self._build
        return Partition(number, self.database(number), self._build)

    async def hold(self, number: int) -> Partition[F]:
        async with AsyncExitStack() as stack:
            partition = await self.new_partition(number, stack)
            stack.push_async_callback(partition.close)
            await partition.open(await self.host.log.head("facts"))
            self.partitions[number], self._closing[number] = partition, stack.pop_all()
        return partition

    async def release(self, number: int) -> None:
        del self.partitions[number]
        await self._closing.pop(number).aclose()

    async def delete(self, number: int) -> None:
        if number in self.partitions:
            await self.release(number)
        await asyncio.to_thread(shutil.rmtree, self.folder(number), ignore_errors=True)

    def partition(self, space: str) -> Partition[F]:
        if (partition := self.partitions.get(partition_of(space))) is None:
            raise Moved
        return partition

    async def space(self, name: str) -> F:
        """Good until the next `await`: after that it may have been closed, and no longer follow the log."""
        return await self.partition(name).space(name)

    def owing(self) -> list[str]:
        return [space for partition in self.partitions.values() for space in partition.owing]

    def due(self) -> list[str]:
        """The spaces that may have work to be done now."""
        now = self.clock().timestamp()
        return [space for each in self.partitions.values() for space, time in each.owing.items() if time <= now]

    async def rest(self, space: str) -> None:
        """Leave a space alone until its next cause is due or its next event comes, so that it need not stay open."""
        partition = self.partition(space)
        if (due := (await partition.space(space)).tables.owed.earliest()) is not None:
            partition.owing[space] = due

    def _open_spaces(self) -> int:
        return sum(len(partition.used) for partition in self.partitions.values())

    @property
    def crowded(self) -> bool:
        return self._open_spaces() > _CROWDED * self.host.settings.open_spaces

    async def close_idle_spaces(self) -> None:
        """Those beyond `open_spaces`, once they are saved."""
        if self._open_spaces() > (most := self.host.settings.open_spaces):
            used = [(time, name, each) for each in self.partitions.values() for name, time in each.used.items()]
            idle = sorted(used, key=lambda each: each[0])[:-most]
            for partition in {partition for *_, partition in idle}:
                await partition.save()
                for time, name, _ in idle:
                    if partition.used.get(name) == time:
                        partition.close_space(name)

    async def save(self) -> None:
        for partition in list(self.partitions.values()):
            await partition.save()


S = TypeVar("S", bound=Store[Any])


@asynccontextmanager
async def opened(store: S) -> AsyncIterator[S]:
    try:
        await store.open()
        yield store
    finally:
        await store.close()
