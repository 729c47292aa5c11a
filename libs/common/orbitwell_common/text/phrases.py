"""Finding listed words and phrases in a text."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Generic, TypeVar

import regex

from orbitwell_common.records import Span
from orbitwell_common.text.lists import word_list
from orbitwell_common.text.terms import UNSPACED, fold, stem

T = TypeVar("T")

_PIECE = regex.compile(rf"[{UNSPACED}]|[[\p{{L}}\p{{N}}']--[{UNSPACED}]]+", regex.V1)


class Phrases(Generic[T]):
    """Spaced words match whole, and in any inflection unless `exact`. Japanese and Chinese match anywhere."""

    def __init__(self, entries: Iterable[tuple[str, T]], *, exact: bool = False) -> None:
        self._exact = exact
        self._values: dict[tuple[str, ...], list[T]] = {}
        self._longest: dict[str, int] = {}
        for phrase, value in entries:
            pieces = tuple(self._read(piece) for piece in _PIECE.findall(fold(phrase)))
            self._values.setdefault(pieces, []).append(value)
            self._longest[pieces[0]] = max(len(pieces), self._longest.get(pieces[0], 0))

    def _read(self, piece: str) -> str:
        return piece if self._exact else stem(piece) or piece

    def find(self, folded: str) -> Iterator[tuple[Span, list[T]]]:
        """From left to right, the longest phrase at each place, with the values that it was listed under."""
        matches = list(_PIECE.finditer(folded))
        pieces = [self._read(match[0]) for match in matches]
        reached = 0
        for start, piece in enumerate(pieces):
            for end in range(min(len(pieces), start + self._longest.get(piece, 0)), start, -1):
                if start >= reached and (values := self._values.get(tuple(pieces[start:end]))):
                    yield (matches[start].start(), matches[end - 1].end()), values
                    # A word inside a phrase still counts; a character inside a word does not.
                    reached = start + 1 if piece.isascii() else end
                    break

    def occur_in(self, folded: str) -> bool:
        return any(True for _ in self.find(folded))

    def blank(self, folded: str) -> str:
        return blank(folded, [span for span, _ in self.find(folded)])


@cache
def listed(package: str, key: str, *, exact: bool = True) -> Phrases[None]:
    return Phrases(((phrase, None) for phrase in word_list(package, key)), exact=exact)


def blank(text: str, spans: Iterable[Span]) -> str:
    """With spaces in place of these spans, so that all others keep their places."""
    for start, end in spans:
        text = text[:start] + " " * (end - start) + text[end:]
    return text
