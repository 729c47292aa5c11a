"""Finding the blocks that earlier rounds were given, as far as they may still be shown."""

import asyncio
import html
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

import msgspec
from cachetools import TTLCache

from orbitwell_common.domain.errors import Unavailable
from orbitwell_common.kv.port import KeyValue
from orbitwell_common.text.secrets import mask, without_private
from orbitwell_gateway.chat.conversation.steps import Step
from orbitwell_gateway.chat.exchange import Injection
from orbitwell_gateway.chat.stored_content import StoredContent

_RECENT_BLOCKS, _RECENT_SECONDS = 5000, 600
_SECOND_OPINION_SECONDS = 0.1


class Blocks:
    def __init__(self, kv: KeyValue, stored: StoredContent) -> None:
        self._kv = kv
        self._stored = stored
        self._recent: TTLCache[str, Injection] = TTLCache(_RECENT_BLOCKS, _RECENT_SECONDS)
        """Saves a request to the store for each block. Their sources are still checked every time."""

    def note(self, step: Step, injection: Injection) -> None:
        # One that names no source is known to be erased only by being gone from the store.
        if step.injection and step.sources:
            self._recent[step.injection] = injection

    async def fill(self, space: str, steps: Sequence[Step], shown: dict[str, Injection]) -> None:
        """Put them into `shown`, by the id of the step. If this fails or is cancelled, what it has put there holds.

        Recall decides. Until it does, a block that quotes only memories is shown on ingest's word.
        """
        if not (steps := [step for step in steps if step.injection]):
            return
        decided = asyncio.create_task(self._stored.live(space, _sources(steps)))
        decided.add_done_callback(lambda task: task.cancelled() or task.exception())
        try:
            found = await self._load(steps)
            await asyncio.wait([decided], timeout=_SECOND_OPINION_SECONDS)
            if not decided.done() or decided.exception():
                vouching = asyncio.create_task(self._vouch(space, steps, found, shown))
                try:
                    await asyncio.wait([decided])
                    if decided.exception():
                        await vouching
                finally:
                    vouching.cancel()
            live = decided.result()
        finally:
            decided.cancel()
        shown.clear()
        shown |= _standing(steps, found, live)
        for step in steps:
            if step.id in shown:
                self.note(step, shown[step.id])
            else:
                self._recent.pop(step.injection or "", None)

    async def _vouch(
        self, space: str, steps: Sequence[Step], found: Mapping[str, Injection], shown: dict[str, Injection]
    ) -> None:
        steps = [step for step in steps if step.memories_only]
        with suppress(Unavailable):  # then nobody can say, and nothing is shown
            shown |= _standing(steps, found, await self._stored.live_memories(space, _sources(steps)))

    async def _load(self, steps: Iterable[Step]) -> dict[str, Injection]:
        keys = [step.injection for step in steps if step.injection]
        found = {key: known for key in keys if (known := self._recent.get(key))}
        if missing := [key for key in keys if key not in found]:
            found |= await asyncio.to_thread(_opened, await self._kv.get_many(missing))
        return found


def _sources(steps: Iterable[Step]) -> list[str]:
    return [id for step in steps for id in step.sources]


def _standing(steps: Iterable[Step], found: Mapping[str, Injection], live: set[str]) -> dict[str, Injection]:
    return {
        step.id: found[key] for step in steps if (key := step.injection or "") in found and live >= set(step.sources)
    }


def _opened(stored: Mapping[str, bytes]) -> dict[str, Injection]:
    """An older version may have stored one with a secret. One with a private passage is left out whole."""
    opened = {}
    for key, value in stored.items():
        injection = msgspec.json.decode(value, type=Injection)
        if without_private(plain := html.unescape(injection.block)) == plain:
            block, cards = mask(injection.block), {id: mask(text) for id, text in injection.cards.items()}
            opened[key] = Injection(block, cards, altered=block != injection.block)
    return opened
