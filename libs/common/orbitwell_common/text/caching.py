"""A cache for a function of one text. `lru_cache` counts entries alone, and so would hold any number of bytes."""

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


class _Results(dict[str, T]):
    """It starts afresh when it is full, so that a hit is a plain look-up, which any thread may make."""

    def __init__(self, work: Callable[[str], T], texts: int, characters: int) -> None:
        self._work = work
        self._texts = texts
        self._characters = characters
        self._held = 0

    def __missing__(self, text: str) -> T:
        result = self._work(text)
        if len(text) <= self._characters:
            if len(self) >= self._texts or self._held + len(text) > self._characters:
                self.clear()
                self._held = 0
            self[text] = result
            self._held += len(text)
        return result


def cached(*, texts: int, characters: int) -> Callable[[Callable[[str], T]], Callable[[str], T]]:
    """Keep the results for at most so many texts, of so many characters in all."""
    return lambda work: _Results(work, texts, characters).__getitem__
