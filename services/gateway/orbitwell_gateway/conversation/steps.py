"""What is kept of each round, so that any replica can tell which round a turn in a history was. It holds no text."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Generic, TypeVar

import msgspec
from cachetools import LRUCache
from msgspec import Struct

from orbitwell_common.ids import derived_id
from orbitwell_common.kv.content import rounds_prefix
from orbitwell_common.kv.port import KeyValue
from orbitwell_gateway.conversation.history import History, UserTurn

T = TypeVar("T")

_CACHED = 20_000
# After this many turns in a row that never came through the gateway, earlier ones are not looked for.
_STRANGERS = 6
# How far back to follow a history that the provider holds.
_HELD_STEPS = 500


class Step(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One attempt at answering a user turn. It never changes."""

    id: str
    parent: str | None = None
    """The step before it in its history."""
    said: str
    conversation: str
    turn: str
    """The `ref` of the user's turn, which attempts at the same turn share."""
    round: int
    at: datetime
    again: bool = False
    injection: str | None = None
    """The key of what was added to it."""
    cards: tuple[str, ...] = ()
    sources: tuple[str, ...] = ()
    unpacked: bool = False


class Records(Generic[T]):
    """Values of one type under hashed names. Only those that never change may be `cached`."""

    def __init__(self, kv: KeyValue, name: str, kind: type[T], *, cached: bool) -> None:
        self._kv = kv
        self._name = name
        self._decode = msgspec.json.Decoder(kind).decode
        self._cache: LRUCache[tuple[str, str], T] | None = LRUCache(_CACHED) if cached else None

    async def get(self, space: str, names: Iterable[str]) -> dict[str, T]:
        cache, found, missing = self._cache, {}, {}
        for name in names:
            if cache is not None and (value := cache.get((space, name))) is not None:
                found[name] = value
            else:
                missing[self._key(space, name)] = name
        if missing:
            stored = await self._kv.get_many(list(missing))
            found |= self._noted(space, {missing[key]: self._decode(raw) for key, raw in stored.items()})
        return found

    async def put(self, space: str, values: Mapping[str, T]) -> None:
        self._noted(space, values)
        await self._kv.put_many({self._key(space, name): msgspec.json.encode(value) for name, value in values.items()})

    def _noted(self, space: str, values: Mapping[str, T]) -> Mapping[str, T]:
        if self._cache is not None:
            self._cache.update({(space, name): value for name, value in values.items()})
        return values

    def _key(self, space: str, name: str) -> str:
        return f"{rounds_prefix(space)}.{self._name}.{name}"


@dataclass(frozen=True)
class Lineage:
    """What is known of a history."""

    by_index: dict[int, Step] = field(default_factory=dict)
    """The steps of its earlier turns, by each turn's place among the request's items."""
    held: list[Step] = field(default_factory=list)
    """The steps before those, in the part of the history that the provider keeps."""
    attempt: Step | None = None
    """The latest attempt at this same history, unless it opened a conversation that has since gone on."""
    rounds: int = 0
    """How many rounds the session has completed, if the client named one."""

    @property
    def steps(self) -> list[Step]:
        return [*self.held, *(self.by_index[index] for index in sorted(self.by_index))]


class Steps:
    def __init__(self, kv: KeyValue) -> None:
        self._steps = Records(kv, "step", Step, cached=True)
        self._pointers = Records(kv, "pointer", str, cached=False)

    async def trace(self, space: str, session: str | None, history: History, held: str | None) -> Lineage:
        """Each step names the one before it, so a conversation that this replica has seen costs one look-up."""
        earlier, pointers = history.earlier, _Pointers(self._pointers, space, session)
        extra = [history.current.chain if history.current else None, session and "latest", held and _held(held)]
        await pointers.fetch([*filter(None, extra), *(earlier[-1].known_as if earlier else ())])
        by_index = await self._walk(space, earlier, pointers)
        attempt = await self._step(space, pointers.first([history.current.chain])) if history.current else None
        if attempt and attempt.parent is None:
            await pointers.fetch([_followed(attempt)])
            attempt = None if pointers.first([_followed(attempt)]) else attempt
        latest = await self._step(space, pointers.first(["latest"]))
        before: list[Step] = []
        id = pointers.first([_held(held)]) if held else None
        while len(before) < _HELD_STEPS and (step := await self._step(space, id)):
            before.insert(0, step)
            id = step.parent
        return Lineage(by_index, before, attempt, latest.round if latest else 0)

    async def _walk(self, space: str, turns: Sequence[UserTurn], pointers: "_Pointers") -> dict[int, Step]:
        found: dict[int, Step] = {}
        expected, strangers = None, 0
        for position in reversed(range(len(turns))):
            turn, step = turns[position], await self._step(space, expected)
            if step is None or step.said != turn.said:
                if not pointers.has(turn.known_as):
                    batch = turns[max(0, position + 1 - _STRANGERS + strangers) : position + 1]
                    await pointers.fetch([name for each in batch for name in each.known_as])
                step = await self._step(space, pointers.first(turn.known_as))
            if step:
                found[turn.index], expected, strangers = step, step.parent, 0
            elif (strangers := strangers + 1) == _STRANGERS:
                break
        return found

    async def _step(self, space: str, id: str | None) -> Step | None:
        return (await self._steps.get(space, [id])).get(id) if id else None

    async def begin(self, space: str, session: str | None, step: Step, turn: UserTurn, parent: Step | None) -> None:
        """Once the provider has taken the request: a client keeps even a reply that it cut short."""
        await self._steps.put(space, {step.id: step})
        opened = [_followed(parent)] if parent and parent.parent is None else []
        await self._point(space, session, [*turn.names(None), *opened], step)

    async def complete(self, space: str, session: str | None, step: Step, turn: UserTurn, answer: str) -> None:
        names = [name for name in turn.names(answer) if name not in turn.names(None)]
        await self._point(space, session, [*names, "latest"] if session else names, step)

    async def hold(self, space: str, session: str | None, step: Step, ids: Iterable[str]) -> None:
        """Note the ids under which the provider keeps the history up to this step."""
        await self._point(space, session, map(_held, ids), step)

    async def _point(self, space: str, session: str | None, names: Iterable[str], step: Step) -> None:
        await self._pointers.put(space, {derived_id(session, name): step.id for name in names})


class _Pointers:
    """Those that one request has looked up, from a name to the id of a step."""

    def __init__(self, records: Records[str], space: str, session: str | None) -> None:
        self._records, self._space, self._session = records, space, session
        self._ids: dict[str, str | None] = {}

    async def fetch(self, names: Iterable[str]) -> None:
        scoped = {name: derived_id(self._session, name) for name in names}
        stored = await self._records.get(self._space, scoped.values())
        self._ids |= {name: stored.get(key) for name, key in scoped.items()}

    def has(self, names: Iterable[str]) -> bool:
        return all(name in self._ids for name in names)

    def first(self, names: Iterable[str]) -> str | None:
        return next(filter(None, map(self._ids.get, names)), None)


def _followed(step: Step) -> str:
    return f"followed {step.turn}"


def _held(id: str) -> str:
    return f"held {id}"
