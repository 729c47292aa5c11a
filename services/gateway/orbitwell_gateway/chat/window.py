"""Which of the messages that a client still holds must not be written back: the erased, and the unrecorded."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import suppress

from orbitwell_common.bus.typed import Bus
from orbitwell_common.domain import limits
from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.messages.erasing import ErasedRefs
from orbitwell_common.runtime.worker import spawn
from orbitwell_gateway.chat.conversation.history import History
from orbitwell_gateway.chat.conversation.steps import Lineage, Step

PARTS = 3
"""The most turns that one message becomes."""

HELD = -1
"""The place of whatever only the provider holds."""

Ref = tuple[str, str]
"""A conversation, and the `ref` of a turn in it."""


def reply_ref(step: Step, mark: str) -> str:
    return f"{step.turn}-{mark}"


def part_ref(ref: str, from_end: int) -> str:
    """The last part has the message's own, since it is the one that the next turn follows."""
    return f"{ref}.{from_end}" if from_end else ref


class Window:
    def __init__(self, history: History, lineage: Lineage, step: Step) -> None:
        steps = lineage.by_index | ({history.current.index: step} if history.current else {})
        self.places: dict[Ref, int] = dict(_places(history, lineage, steps))
        """Of each turn that may have been stored, its place among the request's items."""
        self.erased: set[Ref] | None = None if lineage.steps or step.again else set()
        """None until ingest has said."""
        self._unrecorded = {index for index, each in steps.items() if each.recorded is False}
        if any(each.recorded is False or each.tainted for each in lineage.held):
            self._unrecorded.add(HELD)
        self._asking: asyncio.Task[None] | None = None

    @property
    def withheld(self) -> set[int]:
        """As far as is known by now."""
        return self._unrecorded | {self.places[ref] for ref in self.erased or ()}

    def ask(self, bus: Bus, space: str) -> None:
        async def asking() -> None:
            with suppress(Unavailable):  # it is asked again when the reply is written
                groups = by_conversation(self.places).items()
                self.erased = {(id, ref) for id, refs in groups for ref in await bus.ask(space, ErasedRefs(id, refs))}

        if self.erased is None:
            self._asking = spawn(asking())

    async def answer(self, seconds: float) -> None:
        """Wait this long for it. One that is later still counts for the reply."""
        if self._asking:
            await asyncio.wait([self._asking], timeout=seconds)


def by_conversation(refs: Iterable[Ref]) -> dict[str, tuple[str, ...]]:
    groups: dict[str, list[str]] = {}
    for conversation, ref in refs:
        groups.setdefault(conversation, []).append(ref)
    return {conversation: tuple(group) for conversation, group in groups.items()}


def _places(history: History, lineage: Lineage, steps: dict[int, Step]) -> Iterator[tuple[Ref, int]]:
    def parts(step: Step, ref: str, text: str, place: int) -> Iterator[tuple[Ref, int]]:
        # A character has four bytes at most.
        for part in range(PARTS if 4 * len(text) > limits.TEXT_BYTES else 1):
            yield (step.conversation, part_ref(ref, part)), place

    for held in lineage.held:
        yield (held.conversation, held.turn), HELD
    last = history.earlier[-1] if history.earlier else None
    for turn in history.turns:
        if step := steps.get(turn.index):
            yield from parts(step, step.turn, turn.text, turn.index)
            if reply := turn.reply:
                for mark in filter(None, (reply.mark, lineage.reply if turn is last else None)):
                    yield from parts(step, reply_ref(step, mark), reply.text, reply.index)
