"""Giving back the reasoning that clients drop, and removing the reasoning that a provider would now refuse."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

import msgspec
from cachetools import TTLCache
from msgspec import Struct

from orbitwell_common.domain.ids import derived_id
from orbitwell_common.kv.content import space_prefix
from orbitwell_common.kv.port import KeyValue
from orbitwell_gateway.chat.conversation.history import Answered, History, UserTurn
from orbitwell_gateway.chat.conversation.records import Records
from orbitwell_gateway.chat.conversation.screening import Screens, is_clean
from orbitwell_gateway.chat.conversation.steps import Lineage, Step
from orbitwell_gateway.chat.protocols.base import Added, Call, Json, Protocol

THOUGHT = "thought"

_IN_MEMORY_BYTES, _IN_MEMORY_SECONDS = 32 * 1024 * 1024, 86_400
_UNSIGNED = {"reasoning_content", "reasoning"}
_WORDS = {*_UNSIGNED, "thinking", "text", "summary"}


class Thought(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What is noted of a reply that called a tool or reasoned."""

    view: str
    """A hash of the injections that the model could see."""
    model: str
    """A hash of the protocol, the upstream and the model. No other takes this reasoning."""
    key: str | None = None
    """Where the reasoning is kept."""
    fields: tuple[str, ...] = ()
    step: str | None = None
    at: datetime | None = None


_WITHDRAWN = Thought(view="", model="")
"""Stands for one that has gone with its round's blocks. No view is like it."""


@dataclass(frozen=True)
class RestoredReasoning:
    thought: Thought
    reasoning: Json | None


def names_of(base: str, position: int, mark: str, calls: Sequence[Call]) -> list[str]:
    """By its place and what it says; or else by the id of its first call."""
    by_id = [derived_id(base, calls[0].id)] if calls and calls[0].id else []
    return [derived_id(base, position, mark), *by_id]


def base_of(turn: UserTurn, step: Step | None) -> str:
    return step.id if step else turn.chain


class Thoughts:
    def __init__(self, kv: KeyValue) -> None:
        self._kv = kv
        self.records = Records(kv, THOUGHT, Thought)
        self._in_memory: TTLCache[str, bytes] = TTLCache(_IN_MEMORY_BYTES, _IN_MEMORY_SECONDS, getsizeof=len)

    def hold(self, key: str, reasoning: bytes) -> None:
        """Keep reasoning in memory alone."""
        self._in_memory[key] = reasoning

    def forget(self, space: str) -> None:
        for key in [key for key in self._in_memory if key.startswith(f"{space_prefix(space)}.")]:
            self._in_memory.pop(key, None)

    async def recollect(
        self,
        space: str,
        protocol: Protocol,
        body: Json,
        history: History,
        lineage: Lineage,
        model: str,
        *,
        offline: bool,
    ) -> dict[int, RestoredReasoning]:
        """By the place of the assistant message. Reasoning is fetched only where the client has dropped it."""
        items = protocol.items(body)
        names = {
            answer.index: names
            for answer, names in _answers(history, lineage)
            if answer.calls or protocol.is_signed(items[answer.index]) or (body.get("tools") and len(names) == 1)
        }
        stored = await self.records.get(space, [each[0] for each in names.values()], offline=offline)
        stored |= await self.records.get(
            space, [each[-1] for each in names.values() if each[1:] and each[0] not in stored], offline=offline
        )
        thoughts = {
            index: found for index, each in names.items() if (found := stored.get(each[0]) or stored.get(each[-1]))
        }
        packed = (turn for turn in history.earlier if (step := lineage.by_index.get(turn.index)) and step.withdrawn)
        thoughts = {
            each.index: _WITHDRAWN for turn in packed for each in turn.answers if each.index in names
        } | thoughts
        dropped = {
            index: thought.key
            for index, thought in thoughts.items()
            if thought.key and thought.model == model and protocol.lacks(items[index], thought.fields)
        }
        kept = {key: held for key in dropped.values() if (held := self._in_memory.get(key))}
        if not offline and (missing := [key for key in dropped.values() if key not in kept]):
            kept |= await self._kv.get_many(missing)
        reasoning = {index: msgspec.json.decode(kept[key]) for index, key in dropped.items() if key in kept}
        return {index: RestoredReasoning(thought, reasoning.get(index)) for index, thought in thoughts.items()}


def _answers(history: History, lineage: Lineage) -> Iterator[tuple[Answered, list[str]]]:
    for turn in history.earlier:
        step = lineage.by_index.get(turn.index)
        for position, answer in enumerate(turn.answers):
            if step or answer.calls:
                yield answer, names_of(base_of(turn, step), position, answer.mark, answer.calls)


def storable(reasoning: Json, screens: Screens) -> Json | None:
    """As it may be written to a disk, if at all: what is signed or encrypted cannot be masked."""
    if reasoning.keys() <= _UNSIGNED:
        return {name: screens.replied(text) for name, text in reasoning.items()}
    return None if screens.tainted or not all(map(is_clean, _words_in(reasoning))) else reasoning


def _words_in(reasoning: Json) -> Iterator[str]:
    unread: list[tuple[str, object]] = list(reasoning.items())
    while unread:
        name, value = unread.pop()
        if isinstance(value, dict):
            unread += value.items()
        elif isinstance(value, list | tuple):
            unread += ((name, item) for item in value)
        elif isinstance(value, str) and name in _WORDS:
            yield value


class InjectionHashes:
    """Hashes of the injections that a model could see, from the name of each by the place of its turn."""

    def __init__(self, injected: Mapping[int, str]) -> None:
        self._places = sorted(injected)
        self._names = [injected[place] for place in self._places]
        self._hashes: dict[int, str] = {}

    def at(self, index: int) -> str:
        if (count := bisect_left(self._places, index)) not in self._hashes:
            self._hashes[count] = derived_id(self._names[:count])
        return self._hashes[count]


def restore(
    protocol: Protocol, items: list[Json], found: Mapping[int, RestoredReasoning], views: InjectionHashes, model: str
) -> Added:
    """Reasoning from before an injection was withdrawn may quote it, and its signature no longer holds."""
    added: Added = []
    for index, recollection in found.items():
        thought, item = recollection.thought, items[index]
        same_view, own = thought.view == views.at(index), set(item)
        if not same_view:
            protocol.unsign(item)
        kept = recollection.reasoning if same_view else None
        # Only a provider that writes `reasoning_content` may insist on it, and is then content with an empty one.
        wanted = kept or "reasoning_content" in thought.fields
        if thought.key and thought.model == model and wanted and protocol.lacks(item, thought.fields):
            protocol.refill(item, kept)
            added += [(item, name) for name in item if name not in own]
    return added


def unsign_all(protocol: Protocol, body: Json) -> bool:
    """For when the store could not be read, or a client has itself changed what came before a signature."""
    return sum(map(protocol.unsign, _replies(protocol, body))) > 0


def fill_empty(protocol: Protocol, body: Json) -> bool:
    """For a provider that insists on reasoning which is lost."""
    return sum(protocol.refill(item, None) for item in _replies(protocol, body) if "reasoning_content" not in item) > 0


def _replies(protocol: Protocol, body: Json) -> list[Json]:
    return [item for item in protocol.items(body) if item.get("role") == "assistant"]
