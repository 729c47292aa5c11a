"""Changes that the fold has made and the indexes have yet to hear of. They are sent in order, and kept on failure."""

from collections import deque
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from orbitwell_common.models.port import Vectors
from orbitwell_recall.indexes.ports import SpaceText, Terms, VectorIndex


@dataclass
class _Additions:
    """A run of puts to one space, which go as one call to each index."""

    group: str
    text: SpaceText
    moments: dict[int, Terms]
    vectors: dict[int, Vectors]


class IndexChanges:
    def __init__(self, vectors: VectorIndex) -> None:
        self._vectors = vectors
        self._waiting: deque[_Additions | Callable[[], Awaitable[None]]] = deque()
        self._last: dict[Callable[[VectorIndex], Awaitable[None]], None] = {}

    def put(self, group: str, text: SpaceText, moments: Mapping[int, Terms], vectors: Mapping[int, Vectors]) -> None:
        last = self._waiting[-1] if self._waiting else None
        if not (isinstance(last, _Additions) and last.group == group and last.text is text):
            self._waiting.append(last := _Additions(group, text, {}, {}))
        last.moments.update(moments)
        last.vectors.update(vectors)

    def drop_terms(self, text: SpaceText, keys: Sequence[int]) -> None:
        self._waiting.append(partial(text.delete, keys))

    def drop_vectors(self, keys: Sequence[int]) -> None:
        self._waiting.append(partial(self._vectors.delete, keys))

    def regroup(self, keys: Sequence[int], group: str) -> None:
        self._waiting.append(partial(self._vectors.regroup, keys, group))

    def afterwards(self, work: Callable[[VectorIndex], Awaitable[None]]) -> None:
        """For work that reads the index. It is done once, however often it is asked for, when the rest is sent."""
        self._last[work] = None

    async def send(self) -> None:
        while self._waiting:
            change = self._waiting[0]
            if isinstance(change, _Additions):
                await change.text.put(change.moments)
                if change.vectors:
                    await self._vectors.put(change.group, list(change.vectors), np.stack(list(change.vectors.values())))
            else:
                await change()
            self._waiting.popleft()
        for work in list(self._last):
            await work(self._vectors)
            del self._last[work]
