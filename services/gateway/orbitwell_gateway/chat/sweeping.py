"""Finding what has grown old without listing the store: a space leaves a note for each period in which it writes."""

from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from cachetools import LRUCache

from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.kv.content import ROUNDS, SWEPT, read_key
from orbitwell_common.kv.port import CONTENT
from orbitwell_common.runtime.host import Host
from orbitwell_gateway.chat.packing import pack_rounds
from orbitwell_gateway.chat.stored_content import REASONING, reasoned_at

# No provider keeps a prompt's cache, or a history of its own, for nearly so long.
IDLE = timedelta(days=90)

_NOTED = 10_000


@dataclass(frozen=True)
class _Calendar:
    name: str
    length: timedelta
    """Of a period."""

    def period(self, time: float) -> int:
        return int(time // self.length.total_seconds())

    def notes(self, period: int) -> str:
        return f"sweeps.{self.name}.{period}"

    @property
    def place(self) -> str:
        """The key of the first period that may still have notes."""
        return f"{SWEPT}.{self.name}"


_REASONING = _Calendar("reasoning", timedelta(days=1))
# Packing reads all of a space's records, and so is done seldom.
_ROUNDS = _Calendar("rounds", timedelta(days=30))


class Sweeper:
    def __init__(self, host: Host) -> None:
        self._kv, self._clock = host.kv, host.clock
        self._noted: LRUCache[str, bool] = LRUCache(_NOTED)

    async def note(self, key: str) -> None:
        """Before this key is written."""
        if (note := self._note_for(key, self._clock().timestamp())) and note not in self._noted:
            await self._kv.put(note, b"due")
            self._noted[note] = True

    def _note_for(self, key: str, time: float) -> str | None:
        if key.startswith(f"{ROUNDS}."):
            return f"{_ROUNDS.notes(_ROUNDS.period(time))}.{key.split('.')[2]}"
        if _is_reasoning(key):
            return f"{_REASONING.notes(_REASONING.period(time))}.{key.split('.')[1]}"
        return None

    async def sweep(self, reasoning_days: float) -> None:
        now = self._clock()
        with suppress(Unavailable):  # the next sweep will do
            if len(await self._kv.get_many([_REASONING.place, _ROUNDS.place])) < 2:
                await self._survey(now.timestamp())
            await self._destroy_reasoning(now - timedelta(days=min(reasoning_days, 10_000)))
            async for spaces in self._due(_ROUNDS, now - IDLE):
                for space in spaces:
                    await pack_rounds(self._kv, f"{ROUNDS}.{space}", now - IDLE)

    async def _survey(self, now: float) -> None:
        """Once for a store that has never been swept, or has been restored: its keys have no notes."""
        times = {key: reasoned_at(key) for key in await self._kv.keys(CONTENT) if _is_reasoning(key)}
        times |= dict.fromkeys(await self._kv.keys(ROUNDS), now)
        await self._kv.put_many({note: b"due" for each in times.items() if (note := self._note_for(*each))})
        first = {_REASONING: min([now, *times.values()]), _ROUNDS: now}
        # A replica may have noted something just before this period began.
        await self._kv.put_many({each.place: b"%d" % (each.period(time) - 1) for each, time in first.items()})

    async def _destroy_reasoning(self, before: datetime) -> None:
        async def destroy(spaces: list[str]) -> None:
            keys = [key for space in spaces for key in await self._kv.keys(f"{CONTENT}.{space}.{REASONING}")]
            if stale := [key for key in keys if reasoned_at(key) < before.timestamp()]:
                await self._kv.destroy(stale)

        async for spaces in self._due(_REASONING, before):
            await destroy(spaces)
        await destroy(await self._spaces(_REASONING, _REASONING.period(before.timestamp())))

    async def _due(self, calendar: _Calendar, before: datetime) -> AsyncIterator[list[str]]:
        """The spaces of each period that has ended by then. Their notes go when the caller has dealt with them."""
        place, end = await self._kv.get(calendar.place), calendar.period(before.timestamp())
        for period in range(int(place.value) if place else end, end):
            yield (spaces := await self._spaces(calendar, period))
            await self._kv.delete_many([f"{calendar.notes(period)}.{space}" for space in spaces])
            await self._kv.put(calendar.place, b"%d" % (period + 1))

    async def _spaces(self, calendar: _Calendar, period: int) -> list[str]:
        """Their hashes."""
        return [key.rpartition(".")[2] for key in await self._kv.keys(calendar.notes(period))]


def _is_reasoning(key: str) -> bool:
    return key.startswith(f"{CONTENT}.") and read_key(key).kind == REASONING
