"""What a round writes, as values that can wait on a disk, and how each is written. All are safe to repeat."""

from collections.abc import Sequence
from typing import ClassVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from orbitwell_common.events.chat import ContextInjected, ProviderAnswered, RoundCompleted
from orbitwell_common.kv.content import read_key
from orbitwell_common.messages.erasing import ErasedRefs
from orbitwell_common.messages.reminders import CompleteRound
from orbitwell_common.messages.writes import RecordTurns
from orbitwell_common.runtime.host import Host
from orbitwell_gateway.chat.stored_content import StoredContent
from orbitwell_gateway.chat.sweeping import Sweeper

SERVICE = "gateway"

_COUNTED_TURNS = 6

Refs = dict[str, tuple[str, ...]]
"""By conversation, the turns that some words may repeat. The words are left out if one of them has been erased."""


class _Write(Struct, frozen=True, tag=True):
    lane: ClassVar[str]
    """Writes of one lane need the same services, and so wait for the same outages."""

    @property
    def durable(self) -> bool:
        return True


class PutKeys(_Write, frozen=True):
    lane = "keys"

    values: dict[str, bytes]


class Report(_Write, frozen=True):
    lane = "reports"

    answered: ProviderAnswered
    completed: RoundCompleted | None = None


class KeepContent(_Write, frozen=True):
    """Words that quote `sources`."""

    lane = "quotes"

    key: str
    value: bytes
    sources: tuple[str, ...]
    repeats: Refs = {}

    @property
    def durable(self) -> bool:
        """If its key names no source, nothing could tell after a restart that an erasure had called for it."""
        return bool(read_key(self.key).sources)


class KeepContext(_Write, frozen=True):
    lane = "quotes"

    event: ContextInjected


class Recheck(_Write, frozen=True):
    """A source may be erased during a write. If it is live after the write, its eraser will find what was written."""

    lane = "quotes"

    sources: tuple[str, ...]
    written: str | int
    """A key, or the place of an observation."""
    repeats: Refs = {}


class KeepTurns(_Write, frozen=True):
    """`count` and `state` are written once the ids of the turns are known."""

    lane = "turns"

    request: RecordTurns
    repeats: Refs = {}
    """For the reply."""
    count: CompleteRound | None = None
    state: ContextInjected | None = None


class CountRound(_Write, frozen=True):
    lane = "counts"

    request: CompleteRound


Write = PutKeys | Report | KeepContent | KeepContext | Recheck | KeepTurns | CountRound

encode = msgspec.msgpack.encode
decode = msgspec.msgpack.Decoder(Write).decode


class Writer:
    def __init__(self, host: Host, stored: StoredContent) -> None:
        self._host = host
        self._stored = stored
        self._sweeper = Sweeper(host)

    async def write(self, space: str, write: Write) -> Sequence[Write]:
        """Returns the writes that have to follow it."""
        host = self._host
        match write:
            case PutKeys(values):
                for key in values:
                    await self._sweeper.note(key)
                await host.kv.put_many(values)
            case Report(answered, completed):
                for event in filter(None, (answered, completed)):
                    await host.observe(SERVICE, space, event)
            case KeepContent(key, value, sources, repeats) if await self._stands(space, sources, repeats):
                await self._sweeper.note(key)
                await host.kv.swap(key, value, None)
                return [Recheck(sources, key, repeats)]
            case KeepContext(event) if await self._stands(space, event.sources, {}):
                return [Recheck(event.sources, await host.observe(SERVICE, space, event))]
            case Recheck(sources, at, repeats) if not await self._stands(space, sources, repeats):
                await (host.kv.destroy([at]) if isinstance(at, str) else host.log.destroy("observations", [at]))
            case KeepTurns():
                return await self._keep_turns(space, write)
            case CountRound(request):
                await host.bus.ask(space, request)
        return []

    async def _stands(self, space: str, sources: Sequence[str], repeats: Refs) -> bool:
        for conversation, refs in repeats.items():
            if await self._host.bus.ask(space, ErasedRefs(conversation, refs)):
                return False
        return (await self._stored.live(space, sources)).issuperset(sources)

    async def _keep_turns(self, space: str, write: KeepTurns) -> list[Write]:
        bus, request = self._host.bus, write.request
        if not await self._stands(space, (), write.repeats):
            request = replace(request, turns=tuple(turn for turn in request.turns if turn.role == "user"))
        items = (await bus.ask(space, request)).items if request.turns else ()
        ids = tuple(item.id for item in items if item.id)
        own = [item.id for item, turn in zip(items, request.turns, strict=True) if item.id and turn.role == "user"]
        following: list[Write] = []
        if write.count and own:
            following.append(CountRound(replace(write.count, turns=ids[:_COUNTED_TURNS])))
        if write.state and own:
            # The phone's state is as private as the turn that it came with, and is erased with it.
            following.append(KeepContext(replace(write.state, sources=tuple(own))))
        return following
