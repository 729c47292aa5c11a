"""A vector index in plain arrays, for a store that lasts as long as one request."""

from collections.abc import Collection, Sequence

import numpy as np

from orbitwell_common.models.port import Vectors


class ArrayIndex:
    identity = "arrays"

    def __init__(self) -> None:
        self._points: dict[int, tuple[str, Vectors]] = {}
        self._stacked: dict[str, tuple[list[int], Vectors]] = {}

    async def put(self, group: str, keys: Sequence[int], vectors: Vectors) -> None:
        self._points.update((key, (group, vector)) for key, vector in zip(keys, vectors, strict=True))
        self._stacked.clear()

    async def regroup(self, keys: Sequence[int], group: str) -> None:
        self._points.update((key, (group, vector)) for key, vector in (await self.fetch(keys)).items())
        self._stacked.clear()

    async def delete(self, keys: Sequence[int]) -> None:
        for key in keys:
            self._points.pop(key, None)
        self._stacked.clear()

    async def search(
        self, group: str, vector: Vectors, limit: int, among: Collection[int] | None = None
    ) -> dict[int, float]:
        if group not in self._stacked:
            members = {key: row for key, (home, row) in self._points.items() if home == group}
            self._stacked[group] = list(members), np.array(list(members.values())).reshape(-1, len(vector))
        keys, rows = self._stacked[group]
        scores, wanted = rows @ vector, None if among is None else set(among)
        order = [row for row in np.argsort(-scores).tolist() if wanted is None or keys[row] in wanted]
        return {keys[row]: float(scores[row]) for row in order[:limit]}

    async def fetch(self, keys: Sequence[int]) -> dict[int, Vectors]:
        return {key: self._points[key][1] for key in keys if key in self._points}

    async def flush(self) -> None:
        """Nothing of it is meant to survive."""

    async def audit(self) -> None:
        """It has no file to be damaged."""

    async def clear(self) -> None:
        await self.delete(list(self._points))

    async def aclose(self) -> None:
        """There is nothing to release."""
