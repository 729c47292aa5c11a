"""Memories that were imported before there were projects. Importing their files again must not make twins of them."""

import asyncio
from contextlib import suppress

from msgspec.structs import replace

from orbitwell_common.domain.errors import Forbidden
from orbitwell_common.domain.ids import derived_id
from orbitwell_common.messages.reads import MemoryView
from orbitwell_common.text.secrets import without_private
from orbitwell_importing.asking import Ask, stored_memories
from orbitwell_importing.items import MemoryItem
from orbitwell_importing.labels import labels_in, own_property


class Unlabelled:
    """The space is listed once, when the first memory with a project comes."""

    def __init__(self, ask: Ask, space: str) -> None:
        self._ask = ask
        self._space = space
        self._listing = asyncio.Lock()
        self._listed = False
        self._properties: dict[tuple[str, str], dict[str, str]] = {}
        """By a memory's ref or else its text, and the label that its property would be taken for."""
        self._files: set[str] = set()

    async def as_stored(self, item: MemoryItem) -> MemoryItem:
        """Without its project, if the space has it from a time when that was a property or was not looked for."""
        if (request := item.request).project is None:
            return item
        async with self._listing:
            if not self._listed:
                with suppress(Forbidden):  # a token that may only write
                    await self._list()
                self._listed = True
        texts = filter(None, (request.text, item.body))
        if item.by_folder and any(_file(request.ref, text) in self._files for text in texts):
            return replace(item, request=replace(request, project=None))
        if kept := self._properties.get((_name(request.ref, request.text), request.project)):
            return replace(item, request=replace(request, project=None, extra=(request.extra or {}) | kept))
        return item

    async def _list(self) -> None:
        async for memories in stored_memories(self._ask, self._space):
            await asyncio.to_thread(self._note, memories)

    def _note(self, memories: tuple[MemoryView, ...]) -> None:
        for memory in (each for each in memories if each.project is None):
            if memory.ref:
                self._files.add(_file(memory.ref, memory.text))
            for label in labels_in(memory.extra):
                self._properties[_name(memory.ref, memory.text), label] = own_property(memory.extra)


def _name(ref: str | None, text: str) -> str:
    return derived_id(ref) if ref else _file(None, text)


def _file(ref: str | None, text: str) -> str:
    return derived_id(ref, without_private(text).strip())
