"""What the indexes must do.

They know a moment only by its key, and a word only by its hash. They propose candidates; the catalogue scores them,
which is why all adapters rank alike. Repeating a write is harmless, and so is naming a key that is not there.
An adapter whose server is down raises Unavailable.
One on a server is also a SharedIndex, whose writes wait for `commit`.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from orbitwell_common.models.port import Vectors
from orbitwell_common.runtime.stored import Codes
from orbitwell_recall.indexes.keys import Keys

TOKENISER = 2
"""Raise this when the tokeniser or its word lists change, so that stored terms are made again."""

Terms = NDArray[np.int64]
"""The terms of one moment, with repeats."""


class VectorIndex(Protocol):
    """Vectors in named groups. A search sees one group."""

    identity: str
    """Changes when the stored vectors are lost or are another store's, so that they are put again."""

    async def put(self, group: str, keys: Sequence[int], vectors: Vectors) -> None: ...

    async def regroup(self, keys: Sequence[int], group: str) -> None: ...

    async def delete(self, keys: Sequence[int]) -> None: ...

    async def search(
        self, group: str, vector: Vectors, limit: int, among: Collection[int] | None = None
    ) -> dict[int, float]:
        """The nearest keys with their dot products, best first."""

    async def fetch(self, keys: Sequence[int]) -> dict[int, Vectors]: ...

    async def flush(self) -> None:
        """Make all writes so far survive a crash."""

    async def audit(self) -> None:
        """Raise Damaged if it has proved to be."""

    async def clear(self) -> None: ...

    async def aclose(self) -> None: ...


class SpaceText(Protocol):
    """One space's text index. Nothing in it, statistics included, depends on another space."""

    async def put(self, moments: Mapping[int, Terms]) -> None: ...

    async def delete(self, keys: Sequence[int]) -> None: ...

    async def frequencies(self, terms: Sequence[int]) -> list[int]:
        """How many moments hold each term."""

    async def search(self, weights: Mapping[int, float], limit: int, among: Collection[int] | None = None) -> list[int]:
        """The moments whose terms weigh most, best first. A term counts once in a moment."""


class Catalogue(Protocol):
    """What a space's text index had been given when the space was opened. It may also tell of later moments."""

    keys: Keys

    async def holders(self, terms: Sequence[int]) -> tuple[Terms, Codes]:
        """A term and a key for each moment that holds one of these."""

    async def part(self, part: int, parts: int) -> tuple[Terms, Codes]:
        """The same for all terms that leave this remainder."""


class TextIndex(Protocol):
    identity: str

    def space(self, name: str, catalogue: Catalogue | None = None) -> SpaceText:
        """The catalogue is for an adapter that keeps nothing itself."""

    async def clear(self) -> None: ...

    async def aclose(self) -> None: ...
