"""A set of moments' keys that may be most of a space, and so is an array."""

from collections.abc import Collection, Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from orbitwell_common.runtime.stored import Codes, held_in


class Keys(Collection[int]):
    def __init__(self, keys: Iterable[int] | Codes) -> None:
        """None may be given twice."""
        if isinstance(keys, Keys):
            self.ordered: Codes = keys.ordered
        else:
            self.ordered = np.sort(keys if isinstance(keys, np.ndarray) else np.fromiter(keys, np.int64))

    @classmethod
    def of_moments(cls, firsts: Codes, counts: Codes) -> "Keys":
        """From the first key of each text, and the number of its moments."""
        return cls(np.repeat(firsts - (counts.cumsum() - counts), counts) + np.arange(counts.sum()))

    def __contains__(self, key: object) -> bool:
        return isinstance(key, int) and bool(self.holds(np.array([key]))[0])

    def __iter__(self) -> Iterator[int]:
        keys: list[int] = self.ordered.tolist()
        return iter(keys)

    def __len__(self) -> int:
        return len(self.ordered)

    def holds(self, keys: Codes) -> NDArray[np.bool_]:
        return held_in(self.ordered, keys)

    def only(self, others: Iterable[int] | None) -> "Keys":
        """None stands for all."""
        return self if others is None else Keys(self.ordered[Keys(others).holds(self.ordered)])

    def without(self, others: Iterable[int]) -> "Keys":
        return Keys(self.ordered[~Keys(others).holds(self.ordered)])
