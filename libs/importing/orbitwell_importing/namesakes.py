"""Telling which stored memory a changed note is a version of, when it does not come from the same place as before.

Many notes are called README.md, so the name alone does not say. The texts have to be alike too.
"""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from msgspec.structs import replace

from orbitwell_common.domain.errors import Forbidden
from orbitwell_common.text.secrets import without_private
from orbitwell_common.text.terms import terms
from orbitwell_importing.asking import Ask, stored_memories
from orbitwell_importing.items import MemoryItem

# The share of their words that two versions of a note have in common, at the least.
_ALIKE = 0.5
# Past so many notes, listing the whole space once is quicker than asking for each.
_ASKED_ONE_BY_ONE = 8


class _Stored(NamedTuple):
    id: str
    text: str
    project: str | None


class Namesakes:
    """The memories that had a note's ref when the import began."""

    def __init__(self, ask: Ask, space: str) -> None:
        self._ask = ask
        self._space = space
        self._listing = asyncio.Lock()
        self._by_ref: dict[str, list[_Stored]] = {}
        self._has_all = False
        self._unchanged: set[str] = set()

    async def has_changed(self, item: MemoryItem) -> bool:
        """Whether the space has memories of its name, and none of them has its text."""
        if not (item.request.version and (ref := item.request.ref)):
            return False
        async with self._listing:
            if not self._has_all and ref not in self._by_ref:
                await self._list(ref if len(self._by_ref) < _ASKED_ONE_BY_ONE else None)
        stored = self._of(item)
        same = {each.id for each in stored if each.text.strip() == _text(item)}
        self._unchanged |= same
        return bool(stored) and not same

    async def _list(self, ref: str | None) -> None:
        found: defaultdict[str, list[_Stored]] = defaultdict(list, {ref: []} if ref else {})
        with suppress(Forbidden):  # a token that may only write
            async for memories in stored_memories(self._ask, self._space, ref):
                for each in memories:
                    if each.ref:
                        found[each.ref].append(_Stored(each.id, each.text, each.project))
        # What this import has stored under a ref since it was asked for is no earlier version.
        self._by_ref, self._has_all = found | self._by_ref, ref is None

    def _of(self, item: MemoryItem) -> list[_Stored]:
        return [each for each in self._by_ref.get(item.request.ref or "", ()) if each.project == item.request.project]

    def paired(self, changed: Sequence[MemoryItem]) -> list[MemoryItem]:
        """Each with the memory that is most like it, of those that no other note has. It needs all of an import's."""
        words = cache(lambda text: frozenset(terms(text)))

        def alike(new: str, old: str) -> float:
            """A note may also have grown to many times its length."""
            shared = 2 * len(words(new) & words(old)) / (len(words(new)) + len(words(old)) or 1)
            return max(shared, _ALIKE * (old in new))

        pairs = [
            (alike(text, stored.text), at, stored.id)
            for at, (item, text) in enumerate(zip(changed, map(_text, changed), strict=True))
            for stored in self._of(item)
            if stored.id not in self._unchanged
        ]
        items, placed, taken = list(changed), set[int](), set[str]()
        for likeness, at, id in sorted(pairs, reverse=True):
            request = items[at].request
            if likeness >= _ALIKE and at not in placed and id not in taken and request.version:
                items[at] = replace(items[at], request=replace(request, version=replace(request.version, of=id)))
                placed.add(at)
                taken.add(id)
        return items


def _text(item: MemoryItem) -> str:
    return without_private(item.request.text).strip()
