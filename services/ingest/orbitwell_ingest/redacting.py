"""Secrets that a log already holds: finding them, and replacing what holds them by masked copies."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal

import msgspec
from msgspec.structs import replace

from orbitwell_common.domain.ids import derived_id, new_id
from orbitwell_common.domain.patches import patched
from orbitwell_common.domain.records import Memory
from orbitwell_common.events import Event
from orbitwell_common.events import memories as events
from orbitwell_common.events.dreams import DraftWritten
from orbitwell_common.events.reflection import DiaryPosted, ReminderSet, StatusUpdated
from orbitwell_common.log.port import Stream
from orbitwell_common.log.reading import events_of
from orbitwell_common.messages.erasing import StoredSecret
from orbitwell_common.messages.reads import Live
from orbitwell_common.runtime.node import Node
from orbitwell_common.text.masked import masked_record, unrevealing
from orbitwell_common.text.moments import split_moments
from orbitwell_common.text.screen import Screen
from orbitwell_common.text.secrets import MASK, mask
from orbitwell_ingest.erasure import Eraser, tombstones
from orbitwell_ingest.state import IngestState, link_id

Kind = Literal["memory", "turn", "other"]

_STREAMS: tuple[Stream, ...] = ("facts", "observations")
_READ_AT_ONCE = 500
_AROUND = 80
# Like memories, these are written on purpose.
_DELIBERATE = (ReminderSet, StatusUpdated, DiaryPosted, DraftWritten)


@dataclass
class Survey:
    found: dict[str, StoredSecret] = field(default_factory=dict)
    turns: dict[str, events.TurnRecorded] = field(default_factory=dict)
    """Those that hold one, masked."""
    observations: list[int] = field(default_factory=list)
    _screens: defaultdict[str, Screen] = field(default_factory=lambda: defaultdict(Screen))

    def read(self, stream: Stream, logged: list[tuple[int, Event]]) -> None:
        for seq, event in logged:
            if isinstance(event, events.TurnRecorded):
                self._read_turn(event)
            elif (shown := _first_masked(msgspec.to_builtins(event, builtin_types=(bytes,)))) is None:
                continue
            elif stream == "observations":
                self.observations.append(seq)
                self._note(f"observation-{seq}", "other", shown)
            else:
                owned = type(event).__module__ == events.__name__ or isinstance(event, _DELIBERATE)
                self._note(event.content_of()[0], "memory" if owned else "other", shown)

    def _read_turn(self, event: events.TurnRecorded) -> None:
        turn, screen = event.turn, self._screens[event.turn.conversation_id]
        text = (screen.said if turn.role == "user" else screen.replied)(turn.text)
        if not screen.tainted:
            del self._screens[turn.conversation_id]
        if (safe := replace(masked_record(replace(turn, text="")), text=text)) != turn:
            key = event.key if turn.ref else derived_id(turn.id)
            self.turns[turn.id] = replace(event, turn=safe, moments=split_moments(text), key=key)
            self._note(turn.id, "turn", text)

    def _note(self, id: str, kind: Kind, text: str) -> None:
        start = max(0, text.find(MASK) - _AROUND)
        self.found[id] = StoredSecret(id=id, kind=kind, text="…" * (start > 0) + text[start : start + 2 * _AROUND])


def _first_masked(data: object) -> str | None:
    """The first text in it that holds a secret, masked."""
    waiting = [data]
    while waiting:
        if isinstance(value := waiting.pop(), str) and (safe := mask(value)) != value:
            return safe
        waiting += value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ()
    return None


async def survey(node: Node[IngestState], space: str) -> Survey:
    found = Survey()
    for stream in _STREAMS:
        logged: list[tuple[int, Event]] = []
        async for seq, envelope in events_of(node.host.log, stream, space):
            if envelope.event.content_of() and not isinstance(envelope.event, events.TextEmbedded):
                logged.append((seq, envelope.event))
            if len(logged) == _READ_AT_ONCE:
                await asyncio.to_thread(found.read, stream, logged)
                logged = []
        await asyncio.to_thread(found.read, stream, logged)
    return found


async def erase_secrets(
    node: Node[IngestState], eraser: Eraser, space: str, *, with_memories: bool
) -> list[StoredSecret]:
    found = await survey(node, space)
    chosen = {id: each for id, each in found.found.items() if with_memories or each.kind != "memory"}
    state = await node.view(space)
    renamed = {id: new_id() for id in chosen if id in state.items}
    # What hides a turn may go with it, such as a rejected proposal, so its copy has to be withheld.
    shown = await node.host.bus.ask(space, Live(tuple(found.turns), quoting=True))
    copies = await _memory_copies(node, space, renamed) | {
        id: [replace(event, turn=replace(event.turn, id=renamed[id], sources=_moved(event.turn.sources, renamed)))]
        + ([] if id in shown else [events.TurnsWithheld((renamed[id],))])
        for id, event in found.turns.items()
        if id in renamed and event.moments
    }

    def replacing(state: IngestState) -> tuple[list[Event], None]:
        going = {id for id in chosen if id not in state.tombstones and not id.startswith("observation-")}
        fresh = [event for id, copy in copies.items() if id in going for event in copy]
        # A relation is folded only once both of its ends are there.
        fresh.sort(key=lambda event: isinstance(event, events.MemoriesRelated))
        return [*fresh, *tombstones(state, going)], None

    await node.commit(space, replacing)
    await node.host.log.destroy("observations", found.observations)
    await eraser.finish(space)
    return list(chosen.values())


def _moved(ids: tuple[str, ...], renamed: dict[str, str]) -> tuple[str, ...]:
    return tuple(renamed.get(id, id) for id in ids)


async def _memory_copies(node: Node[IngestState], space: str, renamed: dict[str, str]) -> dict[str, list[Event]]:
    """For each memory, the events that make its masked copy, with its comments and relations."""
    first: dict[str, events.MemoryRemembered] = {}
    memories: dict[str, Memory] = {}
    attached: defaultdict[str, dict[str, Event]] = defaultdict(dict)
    state = await node.view(space)
    async for _, envelope in events_of(node.host.log, "facts", space):
        match event := envelope.event:
            case events.MemoryRemembered(memory) if memory.id in renamed:
                first[memory.id], memories[memory.id] = event, memory
            case events.MemoryEdited(id, changes) if id in memories:
                memories[id] = patched(memories[id], changes.made_to(memories[id].kind, memories[id].expires_at))
            case events.CommentAdded(comment) if comment.memory_id in renamed and comment.id in state.comments:
                copy = replace(masked_record(comment), id=new_id(), memory_id=renamed[comment.memory_id])
                attached[comment.memory_id][comment.id] = events.CommentAdded(copy)
            case events.MemoriesRelated(link) if link.id in state.links:
                source, target = _moved((link.source, link.target), renamed)
                for id in islice(filter(renamed.__contains__, (link.source, link.target)), 1):
                    moved = replace(link, id=link_id(source, target, link.type), source=source, target=target)
                    attached[id][link.id] = events.MemoriesRelated(masked_record(moved))
    copies: dict[str, list[Event]] = {}
    for id, memory in memories.items():
        safe = masked_record(memory)
        tags, sources = unrevealing(safe.tags, memory.text, safe.text), _moved(memory.sources, renamed)
        safe = replace(safe, id=renamed[id], tags=tags, sources=sources)
        if (item := state.items.get(id)) and (moments := split_moments(safe.text)):
            forgotten = [events.MemoryForgotten(safe.id)] if item.forgotten else []
            copies[id] = [replace(first[id], memory=safe, moments=moments), *forgotten, *attached[id].values()]
    return copies
